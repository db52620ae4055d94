//! What is under a cursor.

mod blocks;
mod dims;
mod footprint;
mod written_type;

use std::ops::Range;

use cg_check::{Analysis, FileId, Interface, NameKind, Note, Subject};
use cg_source::{Role, Span, TokenSpan};
use cg_syntax::ast::{self, ItemKind};
use cg_syntax::{Token, TokenKind};
use cg_types::Type;

use crate::describe::{Description, Written, built_in_storage, describe_item, doc_above, doc_of_graph};
use crate::headers::signatures;
use crate::path::words;
use crate::stamped::stamped_port;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hover {
    /// The name or expression that is described.
    pub range: Range<usize>,
    pub description: Description,
}

/// Describes the name at `offset`; on an operator, a bracket or a literal, the smallest expression around it.
pub fn hover(analysis: &Analysis, file: FileId, offset: usize) -> Option<Hover> {
    let span = analysis.span_at(file, offset)?;
    let location = analysis.locate(span);
    let (token, _) = words(location.text()).pop().filter(|_| location.range.contains(&offset))?;
    let cursor = Cursor { analysis, file, span, token };
    let (tokens, description) = match cursor.name() {
        Some(description) => (span.tokens, cursor.with_footprint(description)),
        None => cursor.expression()?,
    };
    let mut description = cursor.written_type().iter().fold(description, Description::with_type);
    description.code.extend(blocks::formats(analysis, span, &cursor.notes()).map(|line| format!("\n{line}")));
    Some(Hover { range: analysis.locate(Span { tokens, ..span }).range, description })
}

struct Cursor<'a> {
    analysis: &'a Analysis,
    file: FileId,
    /// The span of `token`.
    span: Span,
    token: Token,
}

impl Cursor<'_> {
    /// The notes whose span holds the cursor, from the smallest outward.
    fn notes(&self) -> Vec<&Note> {
        let notes = self.analysis.notes(self.span.item).iter().rev();
        let mut around: Vec<&Note> = notes.filter(|note| note.span.contains(self.span.tokens)).collect();
        around.sort_by_key(|note| (note.span.end - note.span.start, note.subject == Subject::Expression));
        around
    }

    fn neighbour(&self, step: i32) -> String {
        let start = self.span.tokens.start.saturating_add_signed(step);
        self.analysis.locate(Span { tokens: TokenSpan { start, end: start + 1 }, ..self.span }).text().to_owned()
    }

    fn name(&self) -> Option<Description> {
        if let Some(dim) = self.dim() {
            return Some(Description::undocumented(dim));
        }
        if let Some(port) = self.stamped() {
            return Some(Description::undocumented(port));
        }
        if let Some(declared) = self.declaration() {
            return Some(declared);
        }
        // A dotted name's note may span all of it.
        let is_named = |note: &&Note| note.subject != Subject::Expression && note.span.end == self.span.tokens.end;
        let Some(note) = self.notes().into_iter().find(is_named) else { return self.unnoted_name() };
        let declared = match note.subject {
            Subject::Item(item) => return describe_item(self.analysis, item).map(|it| self.with_result(it)),
            Subject::Graph(ref graph) => {
                return Some(self.with_result(Description {
                    code: format!("graph {graph}"),
                    doc: doc_of_graph(self.analysis, graph),
                }));
            }
            Subject::Use(declared) => declared,
            _ => self.span,
        };
        Some(Description { doc: self.doc_of(declared), ..self.typed(known_type(note)?) })
    }

    fn dim(&self) -> Option<String> {
        let is_label = self.neighbour(-1) == "." || self.neighbour(1) == "=";
        dims::origin(self.analysis, self.span, &self.token.name()).filter(|_| !is_label)
    }

    /// Adds the parameter count and byte size of a schema, or of a value of one.
    fn with_footprint(&self, mut described: Description) -> Description {
        let notes = self.notes();
        let is_named = |note: &&&Note| note.subject != Subject::Expression && note.span.end == self.span.tokens.end;
        let ty = notes.iter().find(is_named).and_then(|note| {
            let Subject::Item(item) = note.subject else { return note.ty.as_ref() };
            let Interface::Schema(general) = self.analysis.interface(item) else { return None };
            let around = notes.iter().find(|note| note.subject == Subject::Expression).and_then(|it| it.ty.as_ref());
            around.filter(|ty| ty.schema().is_some_and(|schema| schema.item == item)).or(Some(&general.output))
        });
        let footprint = ty.filter(|ty| ty.schema().is_some_and(|it| !it.is_tangent)).and_then(footprint::footprint);
        described.code.extend(footprint.or_else(|| self.cost()).map(|line| format!("\n{line}")));
        described
    }

    /// Of the graph whose name is declared at the cursor.
    fn cost(&self) -> Option<String> {
        let Interface::Graph(graph) = self.analysis.interface(self.span.item) else { return None };
        matches!(&self.analysis.tree(self.span.item).kind, ItemKind::Graph(it) if it.name.span == self.span.tokens)
            .then_some(())?;
        footprint::cost(&self.analysis.costs(graph, &[])?[0].1)
    }

    /// A slot or an impl's port, where it is declared or used.
    fn stamped(&self) -> Option<String> {
        let note = self.notes().into_iter().find(|note| note.span == self.span.tokens)?;
        stamped_port(self.analysis, declaration_of(note, self.span)?)
    }

    /// The item's own name, or one of its ports or slots.
    fn declaration(&self) -> Option<Description> {
        let (analysis, item) = (self.analysis, self.span.item);
        let (name, ports): (&ast::Ident, &[ast::Port]) = match &analysis.tree(item).kind {
            ItemKind::Graph(graph) => (&graph.name, &graph.ports),
            ItemKind::Schema(schema) => (&schema.name, &schema.slots),
            ItemKind::Dim { name, .. } | ItemKind::Storage { name, .. } | ItemKind::Alias { name, .. } => (name, &[]),
            _ => return None,
        };
        if name.span == self.span.tokens {
            return describe_item(analysis, item);
        }
        let port = ports.iter().find(|port| port.name.span == self.span.tokens)?;
        let role = match analysis.interface(item) {
            Interface::Schema(schema) if port.roles.is_empty() => slot_role(&schema.output, &port.name.name),
            _ => None,
        };
        let role = role.map_or(String::new(), |role| format!("{} ", role.word()));
        Some(Description { code: role + &Written { analysis, item }.port(port), doc: doc_above(analysis, self.span) })
    }

    /// A name that the checker did not evaluate: one in a type, an argument's, or one in a broken statement.
    fn unnoted_name(&self) -> Option<Description> {
        if self.neighbour(1) == "=" && ["(", ","].contains(&self.neighbour(-1).as_str()) {
            let notes = self.analysis.notes(self.span.item).iter();
            let value =
                notes.filter(|note| note.span.start == self.span.tokens.end + 1).max_by_key(|note| note.span.end);
            return Some(self.typed(known_type(value?)?));
        }
        if !self.token.kind.is_name() || self.neighbour(-1) == "." {
            return None;
        }
        let name = self.token.name();
        // `any` is an operation as well as a storage, but an operation would have had a note.
        built_in_storage(&name).or_else(|| {
            let mut visible = self.analysis.visible_names(self.file, Some(self.span)).into_iter();
            match visible.find(|visible| visible.name == name)?.kind {
                NameKind::Item(item) => describe_item(self.analysis, item),
                NameKind::Local(ty) | NameKind::TopLevel { ty, .. } => (!ty.has_error()).then(|| self.typed(&ty)),
            }
        })
    }

    fn typed(&self, ty: &Type) -> Description {
        let role = self.role().map_or(String::new(), |role| format!("{} ", role.word()));
        Description::undocumented(format!("{role}{}: {ty}", self.token.text))
    }

    /// The role of the slot under the cursor, or the one that is written on the port.
    fn role(&self) -> Option<Role> {
        if self.neighbour(-1) == "." {
            let notes = self.analysis.notes(self.span.item).iter();
            let whole = notes.filter(|note| note.span.end + 1 == self.span.tokens.start).max_by_key(|it| it.span.start);
            return slot_role(whole?.ty.as_ref()?, &self.token.name());
        }
        let declared = self.notes().into_iter().find_map(|note| declaration_of(note, self.span))?;
        let graphs = signatures(self.analysis, declared.item);
        graphs.iter().flat_map(|graph| &graph.ports).find(|port| port.declared == declared)?.role
    }

    /// Adds the type that a generic callee gives in this call.
    fn with_result(&self, mut callee: Description) -> Description {
        let is_called = self.neighbour(1) == "(" || self.neighbour(-1) == "|>";
        let is_call = |note: &&Note| note.subject == Subject::Expression && note.span != self.span.tokens;
        if let Some(result) = self.notes().into_iter().find(is_call).filter(|_| is_called).and_then(known_type)
            && !result.is_unit()
            && !callee.code.lines().any(|line| line.ends_with(&format!("-> {result}")))
        {
            callee.code += &format!("\n# here: {result}");
        }
        callee
    }

    /// A top-level `let` has a doc comment; what is bound inside its value does not share it.
    fn doc_of(&self, declared: Span) -> String {
        match self.analysis.interface(declared.item) {
            Interface::Statement(statement) if statement.exports.iter().any(|export| export.declared == declared) => {
                self.analysis.doc(declared.item).to_owned()
            }
            _ => doc_above(self.analysis, declared),
        }
    }

    fn expression(&self) -> Option<(TokenSpan, Description)> {
        if matches!(self.token.kind, TokenKind::Let | TokenKind::Var | TokenKind::For | TokenKind::While) {
            return None;
        }
        let note = self.notes().into_iter().next()?;
        let ty = known_type(note)?;
        let is_slot = self.neighbour(-1) == "." && note.span.end == self.span.tokens.end;
        Some((note.span, if is_slot { self.typed(ty) } else { Description::undocumented(ty.to_string()) }))
    }
}

/// In a schema, a slot with no role written has the default one.
fn slot_role(owner: &Type, name: &str) -> Option<Role> {
    let Type::Record(record) = owner else { return None };
    let slot = &record.slots[record.position(name)?];
    let default = slot.ty.default_role();
    slot.role.or((record.schema.is_some() && !slot.ty.has_error()).then_some(default))
}

/// Where the name at `span` is declared, if `note` is about a binding or a slot.
fn declaration_of(note: &Note, span: Span) -> Option<Span> {
    match note.subject {
        Subject::Use(declared) => Some(declared),
        Subject::Binding { .. } => Some(span),
        _ => None,
    }
}

fn known_type(note: &Note) -> Option<&Type> {
    note.ty.as_ref().filter(|ty| !ty.has_error())
}
