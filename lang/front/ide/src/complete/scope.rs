//! Completion of unqualified names.

use cg_check::{Analysis, FileId, Generic};
use cg_source::Span;
use cg_syntax::{KEYWORDS, TokenKind as T};
use cg_types::{Storage, VarKind};

use super::{Candidate, CandidateKind as Kind, candidate};
use crate::call::{Call, code_before, open_brackets};
use crate::describe::{Description, built_in_storage};
use crate::headers::signature_around;
use crate::path::{Word, spelling, visible_names};

/// The keywords that may start a type or a bound.
const TYPE_WORDS: [&str; 4] = ["dim", "graph", "none", "schema"];

pub(super) fn in_scope(analysis: &Analysis, file: FileId, span: Option<Span>, offset: usize) -> Vec<Candidate> {
    let words = span.map(|span| code_before(analysis, span, offset)).unwrap_or_default();
    let generics = span.and_then(|span| signature_around(analysis, span)).map_or(&[][..], |it| &it.generics);
    let arguments = span.map(|span| named_arguments(analysis, file, span, &words)).unwrap_or_default();
    let mut variables: Vec<Candidate> = generics.iter().filter_map(variable).collect();
    let mut names: Vec<Candidate> =
        visible_names(analysis, file, span).iter().map(|name| candidate(analysis, name, spelling)).collect();
    // The checker binds a dim as a value too.
    for name in names.iter_mut().filter(|name| name.kind == Kind::Value) {
        if let Some(position) = variables.iter().position(|it| it.kind == Kind::Dim && it.text == name.text) {
            *name = variables.remove(position);
        }
    }
    let storages = Storage::built_in().map(|storage| Candidate {
        description: built_in_storage(storage.name()),
        ..Candidate::bare(storage.name(), Kind::Type)
    });
    let keywords = KEYWORDS.iter().map(|&word| Candidate::bare(word, Kind::Keyword));
    let all = arguments.into_iter().chain(variables).chain(names).chain(storages).chain(keywords);
    let all = all.chain(dims_in_header(&words));

    let is_subscript = open_brackets(&words).next().is_some_and(|open| words[open].0.kind == T::OpenBracket);
    let is_in_type = |it: &Candidate| match it.kind {
        Kind::Keyword => TYPE_WORDS.contains(&it.text.as_str()),
        kind => matches!(kind, Kind::Type | Kind::Import),
    };
    match words.last().map(|(token, _)| token.kind) {
        Some(T::Let | T::Var | T::Ellipsis) => Vec::new(),
        Some(T::DotDot) => all.filter(|it| it.kind == Kind::Dim).collect(),
        Some(T::Colon | T::Arrow | T::As) if !is_subscript => all.filter(is_in_type).collect(),
        _ => all.collect(),
    }
}

/// At the start of an argument, the ports that have none yet.
fn named_arguments(analysis: &Analysis, file: FileId, span: Span, words: &[Word]) -> Vec<Candidate> {
    let Some(call) = Call::around(analysis, file, span, words) else { return Vec::new() };
    let Some((_, earlier)) = call.arguments.split_last().filter(|(it, _)| it.name.is_none() && it.value.is_empty())
    else {
        return Vec::new();
    };
    let given: Vec<usize> = (0..earlier.len()).filter_map(|index| call.port_of(index)).collect();
    let open = call.ports().iter().enumerate().filter(|(position, _)| !given.contains(position));
    open.map(|(_, port)| Candidate {
        text: format!("{} = ", cg_source::quoted(&port.name)),
        kind: Kind::Argument,
        description: Some(Description::undocumented(port.to_string())),
    })
    .collect()
}

fn variable(generic: &Generic) -> Option<Candidate> {
    let kind = if matches!(generic.var.kind, VarKind::Storage | VarKind::Type) { Kind::Type } else { Kind::Dim };
    Some(Candidate::bare(spelling(generic.var.name.as_ref()?), kind))
}

/// The names in the shapes and generics of a header that is still being typed, and so has no signature.
fn dims_in_header(words: &[Word]) -> Vec<Candidate> {
    let Some(start) = words.iter().rposition(|(token, _)| matches!(token.kind, T::Graph | T::Schema | T::Impl)) else {
        return Vec::new();
    };
    let is_schema = words[start].0.kind == T::Schema;
    let header: Vec<_> =
        words[start..].iter().map(|(token, _)| token).take_while(|it| is_schema || it.kind != T::OpenBrace).collect();
    let stands_alone = |before: T, after: T| {
        matches!(before, T::OpenBracket | T::Less | T::Comma | T::DotDot | T::Semicolon)
            && matches!(after, T::CloseBracket | T::Greater | T::Comma)
    };
    let dims = header.windows(3).filter(|it| it[1].kind.is_name() && stands_alone(it[0].kind, it[2].kind));
    dims.map(|it| Candidate::bare(it[1].text.as_str(), Kind::Dim)).collect()
}
