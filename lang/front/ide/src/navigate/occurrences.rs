//! Every name in an item, with its meaning.
//!
//! The item's [`Resolution`] gives its local names, and the checker's notes give the rest. The checker abandons an
//! expression at its first error and never checks a built-in's body on its own, so a name with no note is looked up.

mod lookup;

use std::collections::HashMap;
use std::rc::Rc;

use cg_check::{Analysis, Contract, FileId, Interface, Signature, Subject};
use cg_resolve::{Binding, BindingKind, Reference, Resolution, Usage};
use cg_source::{ItemId, Name, Span, TokenSpan};
use cg_syntax::ast::{self, Expr, ExprKind, Ident, ItemKind, Node, TypeExpr, TypeKind};
use cg_types::Type;

use super::symbol::{Access, Meaning, Occurrence, Symbol, SymbolKind};

/// In source order.
pub(super) fn occurrences(analysis: &Analysis, item: ItemId) -> Vec<Occurrence> {
    let mut finder = Finder::new(analysis, item);
    finder.item_names();
    finder.resolution.bindings.iter().for_each(|binding| finder.binding(binding));
    finder.resolution.references.iter().for_each(|reference| finder.reference(reference));
    // Children come first, since what follows a dot depends on what precedes it.
    Vec::from_iter(finder.tree.nodes()).into_iter().rev().for_each(|node| finder.member_names(node));
    finder.found.sort_by_key(|occurrence| occurrence.span);
    finder.found
}

struct Finder<'a> {
    analysis: &'a Analysis,
    file: FileId,
    item: ItemId,
    tree: &'a ast::Item,
    resolution: &'a Resolution,
    subjects: HashMap<TokenSpan, &'a Subject>,
    types: HashMap<TokenSpan, &'a Type>,
    /// The meaning of each binding, by its index. An implicit dim has none until the checker is seen to declare it.
    locals: Vec<Option<Resolved<'a>>>,
    /// The names and paths that have been resolved.
    paths: HashMap<TokenSpan, Resolved<'a>>,
    found: Vec<Occurrence>,
}

/// What is known about a name or an expression.
#[derive(Clone, Default)]
struct Resolved<'a> {
    meaning: Option<Meaning>,
    ty: Option<&'a Type>,
    /// Whether it is an assignment's target, or leads to one.
    is_written: bool,
}

impl From<Meaning> for Resolved<'_> {
    fn from(meaning: Meaning) -> Self {
        Resolved { meaning: Some(meaning), ..Resolved::default() }
    }
}

impl<'a> Finder<'a> {
    fn new(analysis: &'a Analysis, item: ItemId) -> Self {
        let notes = analysis.notes(item);
        let named = notes.iter().filter(|note| note.subject != Subject::Expression);
        Finder {
            analysis,
            file: analysis.file_of(item),
            item,
            tree: analysis.tree(item),
            resolution: analysis.resolution(item),
            subjects: named.map(|note| (note.span, &note.subject)).collect(),
            types: notes.iter().filter_map(|note| Some((note.span, note.ty.as_ref()?))).collect(),
            locals: Vec::new(),
            paths: HashMap::new(),
            found: Vec::new(),
        }
    }

    fn own(&self, tokens: TokenSpan, kind: SymbolKind) -> Meaning {
        Meaning::declared(Span { item: self.item, tokens }, kind)
    }

    fn record(&mut self, name: &Name, span: TokenSpan, access: Access, meaning: Option<Meaning>) {
        // A name's span includes any parentheses around it, and a name that the parser made up is not in the text.
        let middle = span.start.midpoint(span.end);
        let span = Span { item: self.item, tokens: TokenSpan { start: middle, end: middle + 1 } };
        if self.analysis.locate(span).text().trim_matches('`') == name {
            self.found.push(Occurrence { span, name: name.clone(), access, meaning });
        }
    }

    fn declare(&mut self, ident: &Ident, meaning: Meaning) {
        self.record(&ident.name, ident.span, Access::Declare, Some(meaning));
    }

    /// The item's own name, and those of its slots or graphs.
    fn item_names(&mut self) {
        let tree = self.tree;
        if let Some(ident) = self.analysis.declared_name(self.item) {
            let meaning = self.own(ident.span, SymbolKind::of_item(&tree.kind));
            match tree.kind {
                ItemKind::Impl(_) | ItemKind::Test { .. } => {}
                // Its name may be the stem of its path, which is not a token of its own.
                ItemKind::Import(_) => {
                    let span = Span { item: self.item, tokens: ident.span };
                    self.found.push(Occurrence {
                        span,
                        name: ident.name,
                        access: Access::Declare,
                        meaning: Some(meaning),
                    });
                }
                _ => self.declare(&ident, meaning),
            }
        }
        if let ItemKind::Schema(schema) = &tree.kind {
            schema.slots.iter().for_each(|slot| self.declare(&slot.name, self.own(slot.name.span, SymbolKind::Slot)));
        }
        for ast::Graph { name, .. } in tree.graphs().filter(|_| !matches!(tree.kind, ItemKind::Graph(_))) {
            self.declare(name, self.promised_graph(name.span).unwrap_or(self.own(name.span, SymbolKind::Method)));
        }
    }

    /// The ports and generics of an impl's graph are the same symbols as the contract's.
    fn binding(&mut self, &Binding { ref name, span, kind, .. }: &Binding) {
        let (promised, kind) = match kind {
            BindingKind::PortDim | BindingKind::AnnotationDim => return self.locals.push(None),
            BindingKind::TypeParameter => (self.promised_generic(span, name), SymbolKind::TypeVariable),
            BindingKind::DimParameter => (self.promised_generic(span, name), SymbolKind::Dim),
            BindingKind::Port | BindingKind::GraphPort => {
                (self.promised_graph(span).and_then(|graph| self.port(&graph, name)), SymbolKind::Port)
            }
            BindingKind::Let => (None, SymbolKind::Let),
            BindingKind::Var => (None, SymbolKind::Var),
            BindingKind::Graph => (None, SymbolKind::Graph),
        };
        let access = if promised.is_some() && kind != SymbolKind::Port { Access::Read } else { Access::Declare };
        let meaning = promised.unwrap_or(self.own(span, kind));
        self.record(name, span, access, Some(meaning.clone()));
        self.locals.push(Some(Resolved { ty: self.types.get(&span).copied(), ..meaning.into() }));
    }

    fn reference(&mut self, &Reference { ref name, span, usage, binding, .. }: &Reference) {
        let mut access = if usage == Usage::Write { Access::Write } else { Access::Read };
        if let (Some(Subject::Binding { .. }), Some(id)) = (self.subjects.get(&span), binding) {
            (self.locals[id.index()], access) = (Some(self.own(span, SymbolKind::Dim).into()), Access::Declare);
        }
        let declared = binding.and_then(|id| self.locals[id.index()].clone());
        // The generics that a graph takes from its contract shadow those of the impl.
        let is_generic = binding.is_some_and(|id| {
            matches!(self.resolution[id].kind, BindingKind::TypeParameter | BindingKind::DimParameter)
        });
        let local = declared.clone().filter(|_| !is_generic).or_else(|| self.implicit(span, name)).or(declared);
        let hides_items = |local: &Resolved| match usage {
            Usage::Read | Usage::Write | Usage::Argument => true,
            Usage::Call => matches!(local.ty, Some(Type::Graph(_))),
            Usage::Type => local.meaning.as_ref().is_some_and(|it| it.kind == SymbolKind::TypeVariable),
            Usage::Qualifier => false,
        };
        let outer = || self.noted(span).or_else(|| self.outer(name, usage));
        let resolved = local.clone().filter(hides_items).or_else(outer).or(local).unwrap_or_default();
        self.record(name, span, access, resolved.meaning.clone());
        self.paths.insert(span, Resolved { is_written: usage == Usage::Write, ..resolved });
    }

    /// The names that depend on types: slots, members of imports, named arguments and the fields of tuples.
    fn member_names(&mut self, node: Node) {
        match node {
            Node::Expr(Expr { kind: ExprKind::Slot { of, name }, span }) => {
                let slot = self.after_dot(of.span, name);
                self.paths.insert(*span, slot);
            }
            Node::Expr(Expr { kind: ExprKind::Index { of, .. }, span }) => {
                let list = self.path(of.span);
                let ty = if let Some(Type::List(element, _)) = list.ty { Some(&**element) } else { None };
                self.paths.insert(*span, Resolved { meaning: None, ty, ..list });
            }
            Node::Expr(Expr { kind: ExprKind::Call { callee, args, .. }, .. }) => {
                let callee = self.path(callee.span).meaning;
                for Ident { name, span } in args.iter().flat_map(|arg| &arg.name) {
                    self.record(name, *span, Access::Read, callee.as_ref().and_then(|callee| self.port(callee, name)));
                }
            }
            Node::Expr(Expr { kind: ExprKind::Tuple(parts), .. }) => self.fields(parts.iter().map(|part| &part.name)),
            Node::Type(TypeExpr { kind: TypeKind::Tuple(fields), .. }) => self.fields(fields.iter().map(|it| &it.name)),
            Node::Type(TypeExpr { kind: TypeKind::Named { module: Some(module), name, .. }, .. }) => {
                self.after_dot(module.span, name);
            }
            _ => {}
        }
    }

    fn path(&self, span: TokenSpan) -> Resolved<'a> {
        let resolved = self.paths.get(&span).cloned().unwrap_or_default();
        Resolved { ty: self.types.get(&span).copied().or(resolved.ty), ..resolved }
    }

    fn after_dot(&mut self, owner: TokenSpan, ident: &Ident) -> Resolved<'a> {
        let owner = self.path(owner);
        let member = self.member(&owner, &ident.name).unwrap_or_default();
        let meaning = self.noted(ident.span).and_then(|noted| noted.meaning).or(member.meaning);
        self.record(
            &ident.name,
            ident.span,
            if owner.is_written { Access::Write } else { Access::Read },
            meaning.clone(),
        );
        Resolved { meaning, ty: member.ty, ..owner }
    }

    fn fields<'t>(&mut self, names: impl Iterator<Item = &'t Option<Ident>> + Clone) {
        let tuple: Rc<[_]> = names.clone().map(|ident| ident.as_ref().map(|ident| ident.name.clone())).collect();
        for ident in names.flatten() {
            let symbol = Symbol::Field { tuple: tuple.clone(), name: ident.name.clone() };
            self.declare(ident, Meaning { symbol, kind: SymbolKind::Slot });
        }
    }

    /// A name that is in scope in an impl's graph without being declared there: `self`, or a generic of the contract.
    fn implicit(&self, span: TokenSpan, name: &Name) -> Option<Resolved<'a>> {
        let ItemKind::Impl(written) = &self.tree.kind else { return None };
        let receiver = || Resolved { ty: self.types.get(&written.schema.span).copied(), ..Resolved::default() };
        self.promised_generic(span, name).map(Resolved::from).or_else(|| (name == "self").then(receiver))
    }

    /// In an impl, the contract and its declaration of the graph that contains `span`.
    fn promised(&self, span: TokenSpan) -> Option<(&'a Contract, &'a Signature)> {
        let ItemKind::Impl(written) = &self.tree.kind else { return None };
        let TypeKind::Named { name, .. } = &written.contract.kind else { return None };
        let Subject::Item(item) = self.subjects.get(&name.span)? else { return None };
        let Interface::Contract(contract) = self.analysis.interface(*item) else { return None };
        let (_, graph) = written.graphs.iter().rfind(|(_, graph)| graph.name.span.start <= span.start)?;
        Some((contract, contract.graphs.iter().find(|promised| promised.name == graph.name.name)?))
    }

    fn promised_graph(&self, span: TokenSpan) -> Option<Meaning> {
        self.promised(span).map(|(_, graph)| Meaning::declared(graph.declared, SymbolKind::Method))
    }

    fn promised_generic(&self, span: TokenSpan, name: &Name) -> Option<Meaning> {
        let (contract, graph) = self.promised(span)?;
        // The graph's own generics follow the contract's and `Self`.
        let generic =
            graph.generics.iter().skip(contract.generics.len() + 1).find(|it| it.var.name.as_ref() == Some(name))?;
        let is_type = matches!(generic.var.kind, cg_types::VarKind::Storage | cg_types::VarKind::Type);
        Some(Meaning::declared(generic.declared, if is_type { SymbolKind::TypeVariable } else { SymbolKind::Dim }))
    }
}
