//! The names that a piece of tree uses and does not bind itself.

use std::collections::BTreeSet;

use cg_ir::with_stack;
use cg_source::Name;
use cg_syntax::ast::{
    Arg, Argument, Block, Child, Expr, ExprKind, Generic, Graph, Ident, Item, ItemKind, Pattern, Port, Statement,
    StatementKind, TypeExpr, TypeKind,
};
use rustc_hash::FxHashMap;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Mentions {
    pub reads: BTreeSet<Name>,
    pub assigns: BTreeSet<Name>,
    pub calls: BTreeSet<Name>,
    pub types: BTreeSet<Name>,
    /// Names in a header's types: each is a `dim` constant, or else a variable.
    pub port_dims: BTreeSet<Name>,
    /// The path of each `save`, or `None` for one that is not written out in the call.
    pub saves: BTreeSet<Option<Name>>,
    /// The strings that may be the path of a `load`.
    pub paths: BTreeSet<Name>,
    /// For a contract, what it mentions outside its default bodies.
    pub header: Option<Box<Mentions>>,
}

impl Mentions {
    pub fn of_item(item: &Item) -> Mentions {
        let mut walker = Walker::default();
        match &item.kind {
            ItemKind::Dim { value, .. } => walker.expr(value),
            ItemKind::Storage { parent: ty, .. } | ItemKind::Alias { target: ty, .. } => walker.ty(ty),
            ItemKind::Schema(schema) => walker.header(&schema.generics, &schema.slots),
            ItemKind::Graph(graph) => walker.graph(graph),
            ItemKind::Test { body, .. } => walker.block(body),
            ItemKind::Statement(statement) => walker.statement(statement),
            ItemKind::Contract(contract) => {
                let mut header = Walker { skips_bodies: true, ..Walker::default() };
                header.members(&contract.generics, &contract.graphs);
                walker.members(&contract.generics, &contract.graphs);
                walker.found.header = Some(Box::new(header.found));
            }
            ItemKind::Impl(implementation) => {
                walker.members(&implementation.generics, &implementation.graphs);
                walker.ty(&implementation.contract);
                walker.ty(&implementation.schema);
            }
            ItemKind::Import(_) | ItemKind::Error { .. } => {}
        }
        walker.found
    }

    /// The outer names that these assign, with `bound` in scope.
    pub fn assigned_in<'a>(
        bound: Option<&Pattern>,
        exprs: impl IntoIterator<Item = &'a Expr>,
        blocks: impl IntoIterator<Item = &'a Block>,
    ) -> BTreeSet<Name> {
        let mut walker = Walker::default();
        bound.into_iter().flat_map(Pattern::names).for_each(|ident| walker.bind(&ident.name));
        exprs.into_iter().for_each(|expr| walker.expr(expr));
        blocks.into_iter().for_each(|block| walker.block(block));
        walker.found.assigns
    }
}

/// The names that stand alone as a size or a length in `ty`, where a `let` may give a size its name.
pub(crate) fn lone_dims(ty: &TypeExpr) -> Vec<Ident> {
    let lone = |expr: &Expr| match &expr.kind {
        ExprKind::Name(name) => Some(Ident { name: name.clone(), span: expr.span }),
        _ => None,
    };
    match &ty.kind {
        TypeKind::Named { arguments, shape, .. } => {
            let arguments = arguments.iter().flat_map(|argument| match argument {
                Argument::Type(ty) => match ty.bare_name() {
                    Some(name) if cg_types::Storage::named(&name.name).is_none() => vec![name.clone()],
                    _ => lone_dims(ty),
                },
                Argument::Dim(expr) => lone(expr).into_iter().collect(),
            });
            arguments.chain(shape.iter().flatten().filter_map(lone)).collect()
        }
        TypeKind::Tuple(fields) => fields.iter().flat_map(|field| lone_dims(&field.ty)).collect(),
        TypeKind::List { element, length } => lone_dims(element).into_iter().chain(lone(length)).collect(),
        TypeKind::Graph { .. } | TypeKind::Mlir(_) | TypeKind::Error => Vec::new(),
    }
}

#[derive(Default)]
struct Walker {
    found: Mentions,
    bound: Vec<Name>,
    /// How many times each name is in `bound`.
    depths: FxHashMap<Name, usize>,
    in_header: bool,
    skips_bodies: bool,
    /// The ports that take a graph, which alone of all bindings can be called.
    graph_ports: Vec<Name>,
}

impl Walker {
    fn bind(&mut self, name: &Name) {
        self.bound.push(name.clone());
        *self.depths.entry(name.clone()).or_default() += 1;
    }

    fn is_free(&self, name: &Name) -> bool {
        self.depths.get(name).is_none_or(|&depth| depth == 0)
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let mark = self.bound.len();
        walk(self);
        for name in self.bound.split_off(mark) {
            self.depths.entry(name).and_modify(|depth| *depth -= 1);
        }
    }

    fn read(&mut self, name: &Name) {
        if self.in_header {
            self.found.port_dims.insert(name.clone());
        } else if self.is_free(name) {
            self.found.reads.insert(name.clone());
        }
    }

    fn header(&mut self, generics: &[Generic], ports: &[Port]) {
        self.in_header = true;
        generics.iter().flat_map(|generic| &generic.bound).for_each(|bound| self.ty(bound));
        ports.iter().flat_map(|port| &port.ty).for_each(|ty| self.ty(ty));
        self.in_header = false;
        let variables = self.found.port_dims.clone();
        generics.iter().map(|generic| &generic.name.name).chain(&variables).for_each(|name| self.bind(name));
        for port in ports {
            port.default.iter().for_each(|default| self.expr(default));
            self.bind(&port.name.name);
            let takes_graph = port.ty.as_ref().is_some_and(|ty| matches!(ty.kind, TypeKind::Graph { .. }));
            self.graph_ports.extend(takes_graph.then(|| port.name.name.clone()));
        }
    }

    fn graph(&mut self, graph: &Graph) {
        self.header(&graph.generics, &graph.ports);
        graph.output.iter().for_each(|output| self.ty(output));
        graph.requires.iter().for_each(|requirement| self.expr(requirement));
        if let (Some(body), false) = (&graph.body, self.skips_bodies) {
            self.block(body);
        }
        self.graph_ports.clear();
    }

    fn members(&mut self, generics: &[Generic], graphs: &[(Vec<cg_syntax::ast::Attribute>, Graph)]) {
        self.header(generics, &[]);
        graphs.iter().for_each(|(_, graph)| self.scoped(|this| this.graph(graph)));
    }

    fn ty(&mut self, ty: &TypeExpr) {
        match &ty.kind {
            TypeKind::Named { module, name, arguments, shape } => {
                if module.is_none() {
                    self.found.types.insert(name.name.clone());
                }
                for argument in arguments {
                    match argument {
                        Argument::Type(ty) => {
                            self.ty(ty);
                            ty.bare_name().into_iter().for_each(|ident| self.read(&ident.name));
                        }
                        Argument::Dim(expr) => self.expr(expr),
                    }
                }
                shape.iter().flatten().for_each(|size| self.expr(size));
            }
            TypeKind::Tuple(fields) => fields.iter().for_each(|field| self.ty(&field.ty)),
            TypeKind::List { element, length } => {
                self.ty(element);
                self.expr(length);
            }
            TypeKind::Graph { inputs, output } => inputs.iter().chain([&**output]).for_each(|ty| self.ty(ty)),
            TypeKind::Mlir(_) | TypeKind::Error => {}
        }
    }

    fn block(&mut self, block: &Block) {
        self.scoped(|this| block.statements.iter().for_each(|statement| this.statement(statement)));
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Let { pattern, ty, value, .. } => {
                ty.iter().for_each(|ty| self.ty(ty));
                self.expr(value);
                pattern.names().into_iter().for_each(|ident| self.bind(&ident.name));
            }
            StatementKind::Assign { target, value, .. } => {
                self.target(target);
                self.expr(target);
                self.expr(value);
            }
            StatementKind::For { pattern, over, body } => {
                self.expr(over);
                self.scoped(|this| {
                    pattern.names().into_iter().for_each(|ident| this.bind(&ident.name));
                    this.block(body);
                });
            }
            StatementKind::While { condition, body } => {
                self.expr(condition);
                self.block(body);
            }
            StatementKind::Expr(expr) => self.expr(expr),
        }
    }

    fn target(&mut self, target: &Expr) {
        match &target.root().kind {
            ExprKind::Name(name) if self.is_free(name) => _ = self.found.assigns.insert(name.clone()),
            ExprKind::Tuple(parts) => parts.iter().for_each(|part| self.target(&part.value)),
            _ => {}
        }
    }

    fn call(&mut self, name: &Name, args: &[Arg]) {
        if !self.graph_ports.contains(name) || self.depths.get(name) != Some(&1) {
            self.found.calls.insert(name.clone());
        }
        let named = args.iter().find(|arg| arg.name.as_ref().is_some_and(|name| name.name == "path"));
        let path = match named.or(args.first()).map(|arg| &arg.value.kind) {
            Some(ExprKind::String(path)) => Some(path.clone()),
            _ => None,
        };
        match name.as_str() {
            "save" => _ = self.found.saves.insert(path),
            "load" => self.found.paths.extend(path),
            _ => {}
        }
    }

    fn expr(&mut self, expr: &Expr) {
        with_stack(|| match &expr.kind {
            ExprKind::Name(name) | ExprKind::Run(Some(Ident { name, .. })) => self.read(name),
            ExprKind::String(text) if [".npy", ".npz", ".safetensors"].iter().any(|end| text.ends_with(end)) => {
                self.found.paths.insert(text.clone());
            }
            ExprKind::Call { callee, args, .. } if let ExprKind::Name(name) = &callee.kind => {
                self.call(name, args);
                args.iter().for_each(|arg| self.expr(&arg.value));
            }
            _ => expr.each_child(|child| match child {
                Child::Expr(expr) => self.expr(expr),
                Child::Type(ty) => self.ty(ty),
                Child::Block(block) => self.block(block),
            }),
        });
    }
}
