//! The walk over items, their headers, and types.

use std::rc::Rc;

use cg_check::{Contract, Interface};
use cg_syntax::ast::{self, Argument, Ident, ItemKind, TypeExpr, TypeKind};
use cg_types::VarKind;

use super::{Resolved, Resolver};
use crate::navigate::symbol::{Access, Meaning, Occurrence, Symbol, SymbolKind};

impl<'a> Resolver<'a> {
    pub(super) fn item(&mut self, item: &ItemKind) {
        if let Some(ident) = self.analysis.declared_name(self.item) {
            let meaning = Some(self.own(&ident, SymbolKind::of_item(item)));
            match item {
                ItemKind::Impl(_) | ItemKind::Test { .. } => {}
                ItemKind::Import(_) => {
                    let span = self.span_of(ident.span);
                    self.found.push(Occurrence { span, name: ident.name, access: Access::Declare, meaning });
                }
                _ => self.record(&ident, Access::Declare, meaning),
            }
        }
        match item {
            ItemKind::Import(_) | ItemKind::Error { .. } => {}
            ItemKind::Dim { value, .. } => _ = self.expr(value),
            ItemKind::Storage { parent: ty, .. } | ItemKind::Alias { target: ty, .. } => _ = self.ty(ty),
            ItemKind::Schema(schema) => self.schema(schema),
            ItemKind::Contract(contract) => self.contract(contract),
            ItemKind::Impl(implementation) => self.implementation(implementation),
            ItemKind::Graph(graph) => {
                self.generics(&graph.generics);
                self.graph(graph, None);
            }
            ItemKind::Test { body, .. } => self.block(body),
            ItemKind::Statement(statement) => self.statement(statement),
        }
    }

    fn schema(&mut self, schema: &ast::Schema) {
        self.generics(&schema.generics);
        for slot in &schema.slots {
            self.declare(&slot.name, self.own(&slot.name, SymbolKind::Slot));
            slot.ty.iter().for_each(|ty| _ = self.ty(ty));
            self.exprs(&slot.default);
        }
    }

    fn contract(&mut self, contract: &ast::Contract) {
        self.generics(&contract.generics);
        for (_, graph) in &contract.graphs {
            self.declare(&graph.name, self.own(&graph.name, SymbolKind::Method));
            self.scoped(|this| {
                this.generics(&graph.generics);
                this.graph(graph, None);
            });
        }
    }

    fn implementation(&mut self, written: &ast::Impl) {
        let analysis = self.analysis;
        self.generics(&written.generics);
        let named = self.ty(&written.contract).meaning.and_then(|meaning| meaning.span());
        let contract = named.and_then(|span| match analysis.interface(span.item) {
            Interface::Contract(contract) => Some(&**contract),
            _ => None,
        });
        self.ty(&written.schema);
        let schema = self.noted_types.get(&written.schema.span).copied();
        self.values.push(("self".into(), Resolved { meaning: None, ty: schema }));
        for (_, graph) in &written.graphs {
            self.scoped(|this| {
                let promised = contract.and_then(|contract| this.stamp(contract, &graph.name));
                this.declare(&graph.name, promised.clone().unwrap_or(this.own(&graph.name, SymbolKind::Method)));
                for ast::Generic { name, bound } in &graph.generics {
                    this.mention(name, Access::Read, |this, name| this.type_variable(name).or(this.local(name)));
                    bound.iter().for_each(|bound| _ = this.ty(bound));
                }
                this.graph(graph, promised.as_ref());
            });
        }
    }

    /// Brings the variables of the contract's graph of this name into scope, and gives that graph.
    fn stamp(&mut self, contract: &Contract, name: &Ident) -> Option<Meaning> {
        let promised = contract.graphs.iter().find(|promised| promised.name == name.name)?;
        // Its own come after the contract's and `Self`.
        for generic in promised.generics.iter().skip(contract.generics.len() + 1) {
            let Some(name) = generic.var.name.clone() else { continue };
            if matches!(generic.var.kind, VarKind::Storage | VarKind::Type) {
                self.type_variables.push((name, Meaning::declared(generic.declared, SymbolKind::TypeVariable)));
            } else {
                self.values.push((name, Meaning::declared(generic.declared, SymbolKind::Dim).into()));
            }
        }
        Some(Meaning::declared(promised.declared, SymbolKind::Method))
    }

    fn generics(&mut self, generics: &[ast::Generic]) {
        // A contract's arguments may name variables that are written after it.
        let mut order = Vec::from_iter(generics);
        order.sort_by_key(|generic| generic.bound.as_ref().is_some_and(|bound| bound.bare_name().is_none()));
        for ast::Generic { name, bound } in order {
            match bound.as_ref().filter(|bound| !bound.is_dim_word()) {
                None => _ = self.bind(name, self.own(name, SymbolKind::Dim)),
                Some(bound) => {
                    self.ty(bound);
                    let variable = self.own(name, SymbolKind::TypeVariable);
                    self.declare(name, variable.clone());
                    self.type_variables.push((name.name.clone(), variable));
                }
            }
        }
    }

    /// All that follows its generics. In an impl, `promised` is the contract's graph.
    fn graph(&mut self, graph: &ast::Graph, promised: Option<&Meaning>) {
        let bind = |this: &mut Self, port: &ast::Port| {
            let stamped = promised.and_then(|promised| this.port(promised, &port.name.name));
            this.bind(&port.name, stamped.unwrap_or(this.own(&port.name, SymbolKind::Port)));
        };
        // Dim ports first, as any port's type may name one.
        let (dims, others): (Vec<_>, Vec<_>) =
            graph.ports.iter().partition(|port| port.ty.as_ref().is_some_and(TypeExpr::is_dim_word));
        dims.iter().for_each(|port| bind(self, port));
        others.iter().flat_map(|port| &port.ty).for_each(|ty| _ = self.ty(ty));
        others.iter().for_each(|port| bind(self, port));
        self.exprs(graph.ports.iter().flat_map(|port| &port.default));
        graph.output.iter().for_each(|output| _ = self.ty(output));
        self.exprs(&graph.requires);
        graph.body.iter().for_each(|body| self.block(body));
    }

    /// Gives what its name means, if it has one.
    pub(super) fn ty(&mut self, ty: &TypeExpr) -> Resolved<'a> {
        match &ty.kind {
            TypeKind::Named { module, name, arguments, shape } => {
                let named = match module {
                    Some(module) => {
                        let import = self.mention(module, Access::Read, Self::import_named);
                        self.mention(name, Access::Read, |this, name| this.member(&import, name))
                    }
                    // Between `<` and `>` it may be a dim.
                    None => self.mention(name, Access::Read, |this, it| this.type_named(it).or_else(|| this.value(it))),
                };
                for argument in arguments {
                    match argument {
                        Argument::Type(ty) => self.ty(ty),
                        Argument::Dim(expr) => self.expr(expr),
                    };
                }
                self.exprs(shape.iter().flatten());
                return named;
            }
            TypeKind::Tuple(fields) => {
                self.fields(fields.iter().map(|field| &field.name));
                fields.iter().for_each(|field| _ = self.ty(&field.ty));
            }
            TypeKind::List { element, length } => {
                self.ty(element);
                self.expr(length);
            }
            TypeKind::Graph { inputs, output } => inputs.iter().chain([&**output]).for_each(|ty| _ = self.ty(ty)),
            TypeKind::Mlir(_) | TypeKind::Error => {}
        }
        Resolved::default()
    }

    pub(super) fn fields<'t>(&mut self, names: impl Iterator<Item = &'t Option<Ident>> + Clone) {
        let tuple: Rc<[_]> = names.clone().map(|ident| ident.as_ref().map(|ident| ident.name.clone())).collect();
        for ident in names.flatten() {
            let symbol = Symbol::Field { tuple: tuple.clone(), name: ident.name.clone() };
            self.declare(ident, Meaning { symbol, kind: SymbolKind::Slot });
        }
    }
}
