//! Every name in an item, with its meaning.
//!
//! The solver's notes say what a name means. It gives up on an expression at the first mistake, and never reads a
//! built-in's body on its own, so a name that has no note is looked up in the scopes that the walk keeps.

mod bodies;
mod headers;
mod lookup;

use std::collections::HashMap;

use cg_check::{Analysis, FileId, Note, Subject};
use cg_source::{ItemId, Name, Span, TokenSpan};
use cg_syntax::ast::Ident;
use cg_types::Type;

use super::symbol::{Access, Meaning, Occurrence, SymbolKind};

/// In the order of the text.
pub(super) fn occurrences(analysis: &Analysis, item: ItemId) -> Vec<Occurrence> {
    let mut resolver = Resolver::new(analysis, item);
    resolver.item(&analysis.tree(item).kind);
    resolver.found.sort_by_key(|occurrence| occurrence.span);
    resolver.found
}

struct Resolver<'a> {
    analysis: &'a Analysis,
    file: FileId,
    item: ItemId,
    name_notes: HashMap<TokenSpan, &'a Note>,
    noted_types: HashMap<TokenSpan, &'a Type>,
    /// The values that this item declares, by where it does.
    declared: HashMap<TokenSpan, Resolved<'a>>,
    /// Those in scope, innermost last.
    values: Vec<(Name, Resolved<'a>)>,
    type_variables: Vec<(Name, Meaning)>,
    found: Vec<Occurrence>,
}

/// As much as is known of a name or an expression.
#[derive(Clone, Default)]
struct Resolved<'a> {
    meaning: Option<Meaning>,
    ty: Option<&'a Type>,
}

impl From<Meaning> for Resolved<'_> {
    fn from(meaning: Meaning) -> Self {
        Resolved { meaning: Some(meaning), ty: None }
    }
}

impl<'a> Resolver<'a> {
    fn new(analysis: &'a Analysis, item: ItemId) -> Self {
        let notes = analysis.notes(item);
        let named = notes.iter().filter(|note| note.subject != Subject::Expression);
        Resolver {
            analysis,
            file: analysis.file_of(item),
            item,
            name_notes: named.map(|note| (note.span, note)).collect(),
            noted_types: notes.iter().filter_map(|note| Some((note.span, note.ty.as_ref()?))).collect(),
            declared: HashMap::new(),
            values: Vec::new(),
            type_variables: Vec::new(),
            found: Vec::new(),
        }
    }

    fn span_of(&self, span: TokenSpan) -> Span {
        Span { item: self.item, tokens: span }
    }

    fn own(&self, ident: &Ident, kind: SymbolKind) -> Meaning {
        Meaning::declared(self.span_of(ident.span), kind)
    }

    fn record(&mut self, ident: &Ident, access: Access, meaning: Option<Meaning>) {
        // A name's span includes any parentheses around it, and one that the parser made up is not in the text.
        let middle = ident.span.start.midpoint(ident.span.end);
        let span = self.span_of(TokenSpan { start: middle, end: middle + 1 });
        if self.analysis.locate(span).text().trim_matches('`') == ident.name {
            self.found.push(Occurrence { span, name: ident.name.clone(), access, meaning });
        }
    }

    fn declare(&mut self, ident: &Ident, meaning: Meaning) {
        self.record(ident, Access::Declare, Some(meaning));
    }

    /// Declares a value, and brings it into scope.
    fn bind(&mut self, ident: &Ident, meaning: Meaning) -> Resolved<'a> {
        self.declare(ident, meaning.clone());
        let resolved = Resolved { meaning: Some(meaning), ty: self.noted_types.get(&ident.span).copied() };
        self.declared.insert(ident.span, resolved.clone());
        self.values.push((ident.name.clone(), resolved.clone()));
        resolved
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let (values, type_variables) = (self.values.len(), self.type_variables.len());
        walk(self);
        self.values.truncate(values);
        self.type_variables.truncate(type_variables);
    }

    /// Records a use of a name. `look_up` is asked only if the solver left no note.
    fn mention(
        &mut self,
        ident: &Ident,
        access: Access,
        look_up: impl FnOnce(&Self, &Name) -> Option<Resolved<'a>>,
    ) -> Resolved<'a> {
        let noted = match self.name_notes.get(&ident.span).map(|note| &note.subject) {
            // A size is declared by its first use.
            Some(Subject::Binding { .. }) => return self.bind(ident, self.own(ident, SymbolKind::Dim)),
            Some(Subject::Use(span)) if span.item == self.item => self.declared.get(&span.tokens).cloned(),
            Some(Subject::Use(span)) => Some(self.declared_elsewhere(*span).into()),
            Some(Subject::Item(item)) => self.named_item(*item),
            Some(Subject::Graph(graph)) => Some(Meaning::declared(graph.declared, SymbolKind::Method).into()),
            Some(Subject::Expression | Subject::Elements(_) | Subject::Meeting(..)) | None => None,
        };
        let resolved = noted.or_else(|| look_up(self, &ident.name)).unwrap_or_default();
        self.record(ident, access, resolved.meaning.clone());
        resolved
    }
}
