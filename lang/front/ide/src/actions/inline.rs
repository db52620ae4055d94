//! Writes a `let`'s expression in the place of each use of its name.

use std::collections::BTreeSet;

use cg_check::{Analysis, FileId, Subject};
use cg_resolve::Usage;
use cg_source::{ItemId, Location, Span};
use cg_syntax::ast::{Expr, ExprKind, ItemKind, Node, Pattern, StatementKind, Subscript};

use super::{Action, derivatives, line_end, line_start};
use crate::navigate::{Access, highlights};

/// A call of one of these may give something else, or do something, each time.
const EFFECTS: [&str; 9] = ["print", "plot", "save", "load", "exists", "files", "read_line", "has_line", "assert"];

pub(super) fn inline(analysis: &Analysis, file: FileId, offset: usize) -> Option<Action> {
    let (declared, uses): (Vec<_>, Vec<_>) =
        highlights(analysis, file, offset).into_iter().partition(|it| it.access == Access::Declare);
    let ([declared], [.., last]) = (&declared[..], &uses[..]) else { return None };
    let Span { item, tokens: name } = analysis.span_at(file, declared.at.range.start)?;
    let (statement, value) = analysis.tree(item).nodes().find_map(|node| match node {
        Node::Statement(statement) => match &statement.kind {
            StatementKind::Let { mutable: false, pattern: Pattern::Name(it), ty: None, value } if it.span == name => {
                Some((statement, value))
            }
            _ => None,
        },
        _ => None,
    })?;
    let whole = analysis.locate(Span { item, tokens: statement.span });
    let is_marked = !statement.attributes.is_empty()
        || analysis.whole(item).tokens.end == statement.span.end && statement.span.start > 0;
    let is_target = derivatives::around(analysis, item).iter().any(|it| it.target == Span { item, tokens: name });
    if is_marked || is_target || !means_the_same(analysis, Span { item, tokens: value.span }, &last.at) {
        return None;
    }
    let written = analysis.locate(Span { item, tokens: value.span });
    let mut edits = vec![(removed(&whole), String::new())];
    for used in &uses {
        let is_bare = binds_tightly(value) || stands_alone(analysis, analysis.span_at(file, used.at.range.start)?);
        edits.push((
            used.at.range.clone(),
            if is_bare { written.text().to_owned() } else { format!("({})", written.text()) },
        ));
    }
    Some(Action { title: format!("Inline `{}`", declared.at.text()), resolves: None, edits })
}

/// Whether the expression at `value` has no effect, and no name in it is assigned later or bound again before `last`.
fn means_the_same(analysis: &Analysis, value: Span, last: &Location) -> bool {
    let own = analysis.resolution(value.item).references.iter().filter(|it| value.tokens.contains(it.span));
    let (names, end) = (Vec::from_iter(own.clone().map(|it| &it.name)), analysis.locate(value).range.end);
    let is_script = matches!(analysis.tree(value.item).kind, ItemKind::Statement(_));
    let disturbs = |&item: &ItemId| {
        let (resolution, start) =
            (analysis.resolution(item), |tokens| analysis.locate(Span { item, tokens }).range.start);
        let mut written =
            resolution.references.iter().filter(|it| it.usage == Usage::Write && names.contains(&&it.name));
        let mut bound = resolution.bindings.iter().filter(|it| names.contains(&&it.name));
        written.any(|it| start(it.span) >= end) || bound.any(|it| (end..=last.range.start).contains(&start(it.visible)))
    };
    let items = analysis.items(analysis.file_of(value.item)).iter().filter(|&&item| is_script || item == value.item);
    !own.into_iter().any(|it| it.usage == Usage::Write || EFFECTS.contains(&&*it.name))
        && !items.into_iter().any(disturbs)
        && !calls_effects(analysis, value)
}

/// Whether a graph of the user's that the expression may call has an effect.
fn calls_effects(analysis: &Analysis, value: Span) -> bool {
    let notes = analysis.notes(value.item).iter().filter(|it| value.tokens.contains(it.span));
    let mut pending =
        Vec::from_iter(notes.filter_map(|it| if let Subject::Item(item) = it.subject { Some(item) } else { None }));
    let mut seen = BTreeSet::new();
    while let Some(item) = pending.pop() {
        let is_run = matches!(analysis.tree(item).kind, ItemKind::Graph(_) | ItemKind::Import(_));
        if is_run && !analysis.is_built_in(analysis.file_of(item)) && seen.insert(item) {
            if analysis.resolution(item).references.iter().any(|it| it.name != "assert" && EFFECTS.contains(&&*it.name))
            {
                return true;
            }
            pending.extend(analysis.uses(item));
        }
    }
    false
}

fn binds_tightly(value: &Expr) -> bool {
    use ExprKind::{As, Binary, Call, Chain, If, Unary};
    !matches!(
        value.kind,
        Binary { .. } | Unary { .. } | Chain { .. } | As { .. } | If { .. } | Call { piped: true, .. }
    )
}

/// Whether the name at `span` is a whole statement, value, argument or subscript.
fn stands_alone(analysis: &Analysis, span: Span) -> bool {
    let is_it = |expr: &Expr| expr.span == span.tokens;
    analysis.tree(span.item).nodes().any(|node| match node {
        Node::Statement(statement) => matches!(&statement.kind,
            StatementKind::Expr(value) | StatementKind::Let { value, .. } | StatementKind::Assign { value, .. } if is_it(value)),
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Call { args, piped, .. } => args.iter().skip(usize::from(*piped)).any(|arg| is_it(&arg.value)),
            ExprKind::Tuple(parts) => parts.iter().any(|part| is_it(&part.value)),
            ExprKind::Brackets(parts) => parts.iter().any(is_it),
            ExprKind::Index { subscripts, .. } => subscripts.iter().any(|it| matches!(it, Subscript::Expr(it) if is_it(it))),
            _ => false,
        },
        _ => false,
    })
}

/// The statement with its line, if it has that to itself, and otherwise with its `;`. A comment stays.
fn removed(statement: &Location) -> std::ops::Range<usize> {
    let (text, range) = (&statement.source.text, &statement.range);
    let (start, end) = (line_start(text, range.start), line_end(text, range.end));
    if text[start..range.start].trim().is_empty() && text[range.end..end].trim().is_empty() {
        return start..text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    }
    range.start..end - text[range.end..end].trim_start_matches([' ', ';']).len()
}
