//! Fixes that change a declaration: a `let` that is assigned, and an impl that lacks its generics.

use cg_check::{Analysis, Interface, NameKind, Subject};
use cg_source::{Code, Diagnostic, ItemId, Location, Span, TokenSpan};
use cg_syntax::TokenKind;
use cg_syntax::ast::{self, Argument, ItemKind, Node, StatementKind, TypeExpr, TypeKind};

use super::{Action, insertion};
use crate::headers::point;
use crate::path::spelling;

pub(super) fn make_var(analysis: &Analysis, item: ItemId, refusal: &Diagnostic<Location>) -> Option<Action> {
    let (file, declared) = (analysis.file_of(item), &refusal.labels.first()?.at);
    let name =
        analysis.span_at(file, declared.range.start).filter(|_| declared.source.path == refusal.at.source.path)?;
    let statement = analysis.tree(name.item).nodes().find_map(|node| match node {
        Node::Statement(it @ ast::Statement { kind: StatementKind::Let { mutable: false, pattern, .. }, .. }) => {
            pattern.names().iter().any(|bound| bound.span == name.tokens).then_some(it)
        }
        _ => None,
    })?;
    let keyword = TokenSpan { end: statement.span.start + 1, ..statement.span };
    Some(Action {
        title: format!("Make `{}` a `var`", declared.text()),
        resolves: Some((refusal.code, refusal.at.range.clone())),
        edits: vec![(analysis.locate(Span { tokens: keyword, ..name }).range, "var".to_owned())],
    })
}

/// Declares each unknown name among the arguments of the contract and the schema, with the bound that it has there.
/// A schema with no arguments gets its own generics.
pub(super) fn add_generics(analysis: &Analysis, item: ItemId, error: &Diagnostic<Location>) -> Option<Action> {
    let ItemKind::Impl(written) = &analysis.tree(item).kind else { return None };
    if ![Code::UnknownName, Code::InvalidType].contains(&error.code)
        || error.at.range.start > point(analysis, item, written.schema.span.end)
    {
        return None;
    }
    let known = analysis.visible_names(analysis.file_of(item), None);
    let is_type_or_dim =
        |kind: &NameKind| matches!(kind, NameKind::Item(it) if !matches!(analysis.interface(*it), Interface::Graph(_)));
    let is_declared = |name: &str| {
        written.generics.iter().any(|it| it.name.name == name)
            || known.iter().any(|it| it.name == name && is_type_or_dim(&it.kind))
            || cg_types::Storage::named(name).is_some()
    };
    let (mut added, mut edits) = (Vec::<(String, String)>::new(), Vec::new());
    for ty in [&written.schema, &written.contract] {
        let (TypeKind::Named { arguments, .. }, Some(generics)) = (&ty.kind, generics_of(analysis, item, ty)) else {
            continue;
        };
        let given = |argument: &Argument| match argument {
            Argument::Type(ty) => ty.bare_name().map(|it| spelling(&it.name)),
            Argument::Dim(_) => None,
        };
        let names: Vec<_> = match arguments.is_empty() {
            true => generics.iter().map(|(name, _)| Some(name.clone())).collect(),
            false => arguments.iter().map(given).collect(),
        };
        if arguments.is_empty() && !names.is_empty() {
            let all = Vec::from_iter(names.iter().flatten().cloned()).join(", ");
            edits.push(insertion(point(analysis, item, ty.span.end), format!("<{all}>")));
        }
        for (name, (_, bound)) in names.into_iter().zip(generics) {
            let new = name.filter(|name| !is_declared(name) && added.iter().all(|(other, _)| other != name));
            added.extend(new.map(|name| (name, bound)));
        }
    }
    let list = added.into_iter().map(|(name, bound)| name + &bound).reduce(|all, next| format!("{all}, {next}"))?;
    let first = analysis.tokens(item).iter().position(|token| token.kind == TokenKind::Impl)? as u32;
    edits.push(match written.generics.is_empty() {
        true => insertion(point(analysis, item, first + 1), format!("<{list}>")),
        false => insertion(point(analysis, item, written.contract.span.start - 1), format!(", {list}")),
    });
    Some(Action {
        title: format!("Add the generics `{list}`"),
        resolves: Some((error.code, error.at.range.clone())),
        edits,
    })
}

/// The name of each generic of the schema or contract that `ty` names, and its bound with the colon.
fn generics_of(analysis: &Analysis, item: ItemId, ty: &TypeExpr) -> Option<Vec<(String, String)>> {
    let TypeKind::Named { name, .. } = &ty.kind else { return None };
    let named = analysis.notes(item).iter().find_map(|note| match note.subject {
        Subject::Item(named) if note.span == name.span => Some(named),
        _ => None,
    })?;
    let (ItemKind::Schema(ast::Schema { generics, .. }) | ItemKind::Contract(ast::Contract { generics, .. })) =
        &analysis.tree(named).kind
    else {
        return None;
    };
    let bound = |generic: &ast::Generic| {
        let tokens = generic.bounds.first()?.span.to(generic.bounds.last()?.span);
        Some(format!(": {}", analysis.locate(Span { item: named, tokens }).text()))
    };
    Some(generics.iter().map(|it| (spelling(&it.name.name), bound(it).unwrap_or_default())).collect())
}
