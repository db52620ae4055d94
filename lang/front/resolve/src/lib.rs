//! Name resolution within one item: the binding that each name refers to. Internal to cg, with no stable API.
//!
//! A [`Resolution`] depends only on the item's tree, so an edit elsewhere never invalidates it. A name that the item
//! does not bind is *free*, and is looked up in the module.

mod resolver;
#[cfg(test)]
mod tests;

use cg_source::{Name, TokenSpan};
use cg_syntax::ast::Exit;
pub use resolver::lone_dims;

/// An index into one item's [`Resolution::bindings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BindingId(u32);

impl BindingId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub struct Binding {
    pub name: Name,
    pub span: TokenSpan,
    pub kind: BindingKind,
    /// From where it comes into scope to the end of that scope, even if it is shadowed earlier.
    pub visible: TokenSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindingKind {
    /// A generic with a bound, as in `<T: float>`.
    TypeParameter,
    /// A generic with none, as in `<N>`.
    DimParameter,
    /// The first `N` in port types such as `x: f32[N]`. It yields to a `dim` of the module, and in an impl to a variable
    /// of the contract.
    PortDim,
    /// The `K` of `let x: f32[K] = …`. It yields to any meaning that the name has outside the item.
    AnnotationDim,
    Port,
    /// A port whose written type is a graph's.
    GraphPort,
    /// A graph that is declared in a body.
    Graph,
    /// Bound by `let` or `for`.
    Let,
    Var,
}

/// A use of a name. Slots, named arguments and the members of imports depend on types, so they are not references.
#[derive(Debug)]
pub struct Reference {
    pub name: Name,
    pub span: TokenSpan,
    pub usage: Usage,
    pub section: Section,
    /// `None` for a free name.
    pub binding: Option<BindingId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Read,
    /// The root of an assignment's target.
    Write,
    /// Its binding hides an item of the same name only if it holds a graph.
    Call,
    Type,
    /// A bare name between `<` and `>`, which may be a type or a dim.
    Argument,
    /// The `layers` of the type `layers.Dense`.
    Qualifier,
}

/// The part of an item that a reference is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Section {
    /// The bounds of generics, and the types of ports.
    PortTypes,
    GraphBody,
    #[default]
    Other,
}

/// A `break`, `continue` or `return` that has something to leave.
#[derive(Debug)]
struct Departure {
    kind: Exit,
    at: u32,
    /// Where the body that it leaves starts.
    body: u32,
}

#[derive(Debug, Default)]
pub struct Resolution {
    pub bindings: Vec<Binding>,
    /// In source order. An implicit dim's declaration is also its first reference.
    pub references: Vec<Reference>,
    /// In source order.
    departures: Vec<Departure>,
    /// The source map: for each token, the binding of the name that starts there.
    by_token: Vec<Option<BindingId>>,
}

impl Resolution {
    /// The binding that the name at `span` declares or refers to.
    pub fn binding_at(&self, span: TokenSpan) -> Option<BindingId> {
        *self.by_token.get(span.start as usize)?
    }

    /// The references that assign, inside `span`, to a name from outside it: one for each name, in alphabetical order.
    pub fn assigned_in(&self, span: TokenSpan) -> Vec<&Reference> {
        let first = self.references.partition_point(|reference| reference.span.start < span.start);
        let inside = self.references[first..].iter().take_while(|reference| reference.span.start < span.end);
        let is_outer = |reference: &Reference| {
            self.may_be_free(reference) || reference.binding.is_some_and(|id| self[id].visible.start < span.start)
        };
        let mut assigned: Vec<_> = inside.filter(|it| it.usage == Usage::Write && is_outer(it)).collect();
        assigned.sort_by_key(|reference| &reference.name);
        assigned.dedup_by(|a, b| a.name == b.name);
        assigned
    }

    /// The early exits in `span` that leave it, or the body that it is.
    pub fn exits_from(&self, span: TokenSpan) -> impl Iterator<Item = Exit> {
        let first = self.departures.partition_point(|departure| departure.at < span.start);
        let inside = self.departures[first..].iter().take_while(move |departure| departure.at < span.end);
        inside.filter(move |departure| departure.body <= span.start).map(|departure| departure.kind)
    }

    /// Whether `reference` may name a top-level binding.
    pub fn may_be_free(&self, reference: &Reference) -> bool {
        reference.binding.is_none_or(|id| self[id].kind == BindingKind::AnnotationDim)
    }
}

impl std::ops::Index<BindingId> for Resolution {
    type Output = Binding;

    fn index(&self, id: BindingId) -> &Binding {
        &self.bindings[id.index()]
    }
}
