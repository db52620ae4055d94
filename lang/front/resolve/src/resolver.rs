//! The language's scoping rules, as one walk over an item's tree.

use cg_source::{Name, TokenSpan};
use cg_syntax::ast::{
    Argument, Attribute, Block, Exit, Expr, ExprKind, Generic, Graph, Ident, Item, ItemKind, Node, Pattern, Port,
    Statement, StatementKind, TypeExpr, TypeKind,
};
use rustc_hash::FxHashMap;

use crate::{Binding, BindingId, BindingKind, Departure, Reference, Resolution, Section, Usage};

impl Resolution {
    /// Resolves an item, or a part of one in isolation, such as a port's default.
    pub fn of(node: Node) -> Resolution {
        let mut resolver = Resolver { scope_end: u32::MAX, ..Resolver::default() };
        resolver.node(node);
        resolver.resolution.references.sort_by_key(|reference| reference.span.start);
        resolver.resolution.departures.sort_by_key(|departure| departure.at);
        resolver.resolution
    }
}

#[derive(Default)]
struct Resolver {
    resolution: Resolution,
    values: FxHashMap<Name, BindingId>,
    types: FxHashMap<Name, BindingId>,
    /// The bindings in scope, innermost last, each with the one that it shadows.
    open: Vec<(BindingId, Option<BindingId>)>,
    /// The token at which the innermost scope ends.
    scope_end: u32,
    section: Section,
    bodies: Bodies,
}

/// Where the bodies start that an early exit may leave.
#[derive(Clone, Copy, Default)]
struct Bodies {
    of_graph: Option<u32>,
    of_loop: Option<u32>,
}

impl Resolver {
    fn node(&mut self, node: Node) {
        stacker::maybe_grow(512 << 10, 8 << 20, || match node {
            Node::Item(item) => self.item(item),
            Node::Block(block) => self.scoped(block.span.end, |this| this.children(node)),
            Node::Statement(statement) => self.statement(statement),
            Node::Expr(expr) => self.expr(expr),
            Node::Type(ty) => self.ty(ty),
        });
    }

    fn children(&mut self, node: Node) {
        node.each_child(|child| self.node(child));
    }

    fn item(&mut self, item: &Item) {
        match &item.kind {
            ItemKind::Schema(schema) => {
                self.generics(&schema.generics);
                schema.slots.iter().flat_map(|slot| &slot.ty).for_each(|ty| self.ty(ty));
                schema.slots.iter().flat_map(|slot| &slot.default).for_each(|default| self.expr(default));
            }
            ItemKind::Contract(contract) => {
                self.generics(&contract.generics);
                contract.graphs.iter().for_each(|(attributes, _)| self.attributes(attributes));
            }
            ItemKind::Impl(implementation) => {
                self.generics(&implementation.generics);
                self.ty(&implementation.contract);
                self.ty(&implementation.schema);
                implementation.graphs.iter().for_each(|(attributes, _)| self.attributes(attributes));
            }
            ItemKind::Graph(_) => self.attributes(&item.attributes),
            ItemKind::Test { body, .. } => self.body(body),
            _ => self.children(Node::Item(item)),
        }
        item.graphs().for_each(|graph| self.scoped_graph(graph));
    }

    /// `@vjp(rule)` names a graph.
    fn attributes(&mut self, attributes: &[Attribute]) {
        let rules = attributes.iter().filter(|it| it.name.name == "vjp").flat_map(|it| &it.arguments);
        self.in_section(Section::GraphBody, |this| rules.for_each(|it| this.refer(&it.name, it.span, Usage::Call)));
    }

    fn scoped_graph(&mut self, graph: &Graph) {
        self.scoped(graph.body.as_ref().map_or(u32::MAX, |body| body.span.end), |this| this.graph(graph));
    }

    /// That of a graph or a test.
    fn body(&mut self, body: &Block) {
        self.in_bodies(Bodies { of_graph: Some(body.span.start), of_loop: None }, |this| this.node(Node::Block(body)));
    }

    fn loop_body(&mut self, body: &Block) {
        self.in_bodies(Bodies { of_loop: Some(body.span.start), ..self.bodies }, |this| this.node(Node::Block(body)));
    }

    fn in_bodies(&mut self, bodies: Bodies, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.bodies, bodies);
        walk(self);
        self.bodies = outer;
    }

    /// All are declared first, since a bound may name a later one: `<M: Layer<N>, N>`.
    fn generics(&mut self, generics: &[Generic]) {
        for Generic { name, bounds } in generics {
            let is_dim = bounds.first().is_none_or(TypeExpr::is_dim_word);
            self.bind(name, if is_dim { BindingKind::DimParameter } else { BindingKind::TypeParameter }, name.span.end);
        }
        self.port_types(generics.iter().flat_map(|generic| &generic.bounds));
    }

    fn port_types<'a>(&mut self, types: impl Iterator<Item = &'a TypeExpr>) {
        self.in_section(Section::PortTypes, |this| types.filter(|ty| !ty.is_dim_word()).for_each(|ty| this.ty(ty)));
    }

    /// A `dim` port is in scope in every port's type. Any other port comes into scope after its own default.
    fn graph(&mut self, graph: &Graph) {
        let is_dim = |port: &Port| port.ty.as_ref().is_some_and(TypeExpr::is_dim_word);
        self.generics(&graph.generics);
        graph.ports.iter().filter(|port| is_dim(port)).for_each(|port| self.port(port));
        self.port_types(graph.ports.iter().flat_map(|port| &port.ty));
        for port in &graph.ports {
            port.default.iter().for_each(|default| self.expr(default));
            if !is_dim(port) {
                self.port(port);
            }
        }
        graph.output.iter().for_each(|output| self.ty(output));
        graph.requires.iter().for_each(|requirement| self.expr(requirement));
        self.in_section(Section::GraphBody, |this| graph.body.iter().for_each(|body| this.body(body)));
    }

    fn port(&mut self, port: &Port) {
        let takes_graph = port.ty.as_ref().is_some_and(|ty| matches!(ty.kind, TypeKind::Graph { .. }));
        self.bind(&port.name, if takes_graph { BindingKind::GraphPort } else { BindingKind::Port }, port.name.span.end);
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Let { mutable, pattern, ty, value } => {
                self.expr(value);
                if let Some(ty) = ty {
                    lone_dims(ty).iter().for_each(|dim| self.bind_if_free(dim, BindingKind::AnnotationDim));
                    self.ty(ty);
                }
                self.pattern(pattern, if *mutable { BindingKind::Var } else { BindingKind::Let }, statement.span.end);
            }
            StatementKind::Assign { target, value, .. } => {
                self.target(target);
                self.expr(value);
            }
            StatementKind::For { pattern, over, body } => {
                self.expr(over);
                self.scoped(body.span.end, |this| {
                    this.pattern(pattern, BindingKind::Let, body.span.start);
                    this.loop_body(body);
                });
            }
            StatementKind::While { condition, body } => {
                self.expr(condition);
                self.loop_body(body);
            }
            &StatementKind::Exit { kind, ref value } => {
                let body = if kind == Exit::Return { self.bodies.of_graph } else { self.bodies.of_loop };
                self.resolution.departures.extend(body.map(|body| Departure { kind, at: statement.span.start, body }));
                value.iter().for_each(|value| self.expr(value));
            }
            StatementKind::Graph(graph) => {
                self.attributes(&statement.attributes);
                self.scoped_graph(graph);
                self.bind(&graph.name, BindingKind::Graph, statement.span.end);
            }
            StatementKind::Expr(_) => self.children(Node::Statement(statement)),
        }
    }

    fn pattern(&mut self, pattern: &Pattern, kind: BindingKind, from: u32) {
        pattern.names().into_iter().for_each(|ident| self.bind(ident, kind, from));
    }

    fn target(&mut self, target: &Expr) {
        match &target.kind {
            ExprKind::Name(name) => self.refer(name, target.span, Usage::Write),
            ExprKind::Tuple(parts) => {
                let is_skipped = |part: &Expr| matches!(&part.kind, ExprKind::Name(name) if name == "_");
                parts.iter().filter(|part| !is_skipped(&part.value)).for_each(|part| self.target(&part.value));
            }
            ExprKind::Slot { of, .. } => self.target(of),
            ExprKind::Index { of, subscripts } => {
                self.target(of);
                subscripts.iter().flat_map(|subscript| subscript.exprs()).for_each(|index| self.expr(index));
            }
            _ => self.expr(target),
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Name(name) => self.refer(name, expr.span, Usage::Read),
            ExprKind::Run(Some(run)) => self.refer(&run.name, run.span, Usage::Read),
            ExprKind::Call { callee, args, .. } if let ExprKind::Name(name) = &callee.kind => {
                self.refer(name, callee.span, Usage::Call);
                args.iter().for_each(|arg| self.node(Node::Expr(&arg.value)));
            }
            ExprKind::Comprehension { element, pattern, over } => {
                self.node(Node::Expr(over));
                self.scoped(expr.span.end, |this| {
                    this.pattern(pattern, BindingKind::Let, expr.span.start);
                    this.in_bodies(Bodies::default(), |this| this.node(Node::Expr(element)));
                });
            }
            _ => self.children(Node::Expr(expr)),
        }
    }

    fn ty(&mut self, ty: &TypeExpr) {
        let TypeKind::Named { module, name, arguments, shape } = &ty.kind else { return self.children(Node::Type(ty)) };
        match module {
            Some(module) => self.refer(&module.name, module.span, Usage::Qualifier),
            None => self.refer(&name.name, name.span, Usage::Type),
        }
        for argument in arguments {
            match argument {
                Argument::Type(ty) if let Some(bare) = ty.bare_name() => {
                    self.refer(&bare.name, bare.span, Usage::Argument)
                }
                Argument::Type(ty) => self.ty(ty),
                Argument::Dim(expr) => self.expr(expr),
            }
        }
        shape.iter().flatten().for_each(|size| self.expr(size));
    }

    fn refer(&mut self, name: &Name, span: TokenSpan, usage: Usage) {
        if self.section == Section::PortTypes && matches!(usage, Usage::Read | Usage::Argument) {
            self.bind_if_free(&Ident { name: name.clone(), span }, BindingKind::PortDim);
        }
        let (first, second) =
            if usage == Usage::Type { (&self.types, &self.values) } else { (&self.values, &self.types) };
        let binding = first.get(name).or_else(|| second.get(name)).copied();
        binding.inspect(|&id| self.map(span, id));
        self.resolution.references.push(Reference { name: name.clone(), span, usage, section: self.section, binding });
    }

    fn bind_if_free(&mut self, ident: &Ident, kind: BindingKind) {
        if !self.values.contains_key(&ident.name) && !self.types.contains_key(&ident.name) {
            self.bind(ident, kind, ident.span.end);
        }
    }

    /// Brings `ident` into scope from the token `from`.
    fn bind(&mut self, ident: &Ident, kind: BindingKind, from: u32) {
        let id = BindingId(self.resolution.bindings.len() as u32);
        let visible = TokenSpan { start: from, end: self.scope_end };
        self.resolution.bindings.push(Binding { name: ident.name.clone(), span: ident.span, kind, visible });
        self.map(ident.span, id);
        let shadowed = self.namespace(kind).insert(ident.name.clone(), id);
        self.open.push((id, shadowed));
    }

    fn map(&mut self, span: TokenSpan, id: BindingId) {
        let (by_token, token) = (&mut self.resolution.by_token, span.start as usize);
        by_token.resize(by_token.len().max(token + 1), None);
        by_token[token] = Some(id);
    }

    fn namespace(&mut self, kind: BindingKind) -> &mut FxHashMap<Name, BindingId> {
        if kind == BindingKind::TypeParameter { &mut self.types } else { &mut self.values }
    }

    /// Runs `walk` in a scope that ends at the token `end`.
    fn scoped(&mut self, end: u32, walk: impl FnOnce(&mut Self)) {
        let (mark, outer_end) = (self.open.len(), std::mem::replace(&mut self.scope_end, end));
        walk(self);
        self.scope_end = outer_end;
        for (id, shadowed) in self.open.split_off(mark).into_iter().rev() {
            let (name, kind) = (self.resolution[id].name.clone(), self.resolution[id].kind);
            match shadowed {
                Some(outer) => self.namespace(kind).insert(name, outer),
                None => self.namespace(kind).remove(&name),
            };
        }
    }

    fn in_section(&mut self, section: Section, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.section, section);
        walk(self);
        self.section = outer;
    }
}

/// The names that stand alone as a size or a length in a `let`'s annotation, and so may be declared by it.
pub fn lone_dims(ty: &TypeExpr) -> Vec<Ident> {
    let mut dims = Vec::new();
    let takes_arguments = matches!(ty.kind, TypeKind::Named { .. });
    Node::Type(ty).each_child(|child| match child {
        _ if matches!(ty.kind, TypeKind::Graph { .. }) => {}
        Node::Expr(Expr { kind: ExprKind::Name(name), span }) => dims.push(Ident { name: name.clone(), span: *span }),
        Node::Type(inner) => match inner.bare_name() {
            Some(bare) if takes_arguments && cg_types::Storage::named(&bare.name).is_none() => dims.push(bare.clone()),
            _ => dims.extend(lone_dims(inner)),
        },
        _ => {}
    });
    dims
}
