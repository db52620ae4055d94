//! Follows a path such as `model.layers[0].w` through its tokens alone, since code that is being typed has no tree.

use std::ops::Range;

use cg_check::{Analysis, FileId, Interface, NameKind, VisibleName};
use cg_source::{Name, Span};
use cg_syntax::{Token, TokenKind, lex};
use cg_types::Type;

use crate::call::open_brackets;
use crate::headers::signature_around;

pub(crate) type Word = (Token, Range<usize>);

pub(crate) fn words(text: &str) -> Vec<Word> {
    lex(text).map(|(kind, range)| (Token { kind, text: text[range.clone()].into() }, range)).collect()
}

pub(crate) struct Path {
    root: Name,
    steps: Vec<Step>,
    /// The index of its first word.
    pub start: usize,
}

enum Step {
    Member(Name),
    Index,
    Call,
}

impl Path {
    /// The path that `words` end with.
    pub fn ending(words: &[Word]) -> Option<Path> {
        let mut steps = Vec::new();
        let mut last = words.len().checked_sub(1)?;
        loop {
            let token = &words[last].0;
            let (step, first) = match token.kind {
                TokenKind::CloseBracket => (Step::Index, open_brackets(&words[..last]).next()?),
                TokenKind::CloseParen => (Step::Call, open_brackets(&words[..last]).next()?),
                _ if last > 0 && words[last - 1].0.kind == TokenKind::Dot => (Step::Member(token.name()), last - 1),
                _ => {
                    steps.reverse();
                    return token.kind.is_name().then(|| Path { root: token.name(), steps, start: last });
                }
            };
            steps.push(step);
            last = first.checked_sub(1)?;
        }
    }

    /// Whether it is the bare name `onnx`, the namespace of ONNX's operators.
    pub fn is_onnx(&self) -> bool {
        self.root == "onnx" && self.steps.is_empty()
    }

    /// What it names at `span`, or else at the end of `file`.
    pub fn resolve(&self, analysis: &Analysis, file: FileId, span: Option<Span>) -> Option<VisibleName> {
        let root = visible_names(analysis, file, span).into_iter().find(|visible| visible.name == self.root);
        let (root, steps) = match (root, &self.steps[..]) {
            (None, [Step::Member(name), rest @ ..]) if self.root == "onnx" => {
                (analysis.operator_names().into_iter().find(|operator| operator.name == *name)?, rest)
            }
            (root, steps) => (root?, steps),
        };
        steps.iter().try_fold(root, |owner, step| {
            let ty = match (step, &owner.kind) {
                (Step::Member(name), kind) => return members(analysis, kind).into_iter().find(|it| it.name == *name),
                (Step::Call, NameKind::Item(item)) => match analysis.interface(*item) {
                    Interface::Graph(signature) | Interface::Schema(signature) => signature.output.clone(),
                    _ => return None,
                },
                (step, kind) => match (step, type_of(kind)?) {
                    (Step::Index, Type::List(element, _)) => Type::clone(element),
                    (Step::Call, Type::Graph(graph)) => graph.output.clone(),
                    _ => return None,
                },
            };
            Some(VisibleName { name: owner.name, kind: NameKind::Local(ty) })
        })
    }
}

/// As [`Analysis::visible_names`], with the `self` of a contract's or an impl's graph.
pub(crate) fn visible_names(analysis: &Analysis, file: FileId, span: Option<Span>) -> Vec<VisibleName> {
    let graph = span.and_then(|span| signature_around(analysis, span)).filter(|graph| graph.member.is_some());
    let receiver = graph.and_then(|graph| graph.ports.first()?.ty.clone());
    let receiver = receiver.map(|ty| VisibleName { name: "self".into(), kind: NameKind::Local(ty) });
    receiver.into_iter().chain(analysis.visible_names(file, span)).collect()
}

pub(crate) fn type_of(kind: &NameKind) -> Option<&Type> {
    match kind {
        NameKind::Local(ty) | NameKind::TopLevel { ty, .. } => Some(ty),
        NameKind::Item(_) => None,
    }
}

/// What may follow a dot: a value's slots, or the items and `let`s of an import.
pub(crate) fn members(analysis: &Analysis, owner: &NameKind) -> Vec<VisibleName> {
    if let NameKind::Item(item) = owner {
        let mut members = analysis.imported(*item).map(|file| analysis.members(file)).unwrap_or_default();
        members.retain(|member| !matches!(member.kind, NameKind::TopLevel { mutable: true, .. }));
        return members;
    }
    let Some(Type::Record(record)) = type_of(owner) else { return Vec::new() };
    let slots = record.slots.iter().enumerate();
    slots
        .map(|(index, slot)| VisibleName { name: record.key(index).into(), kind: NameKind::Local(slot.ty.clone()) })
        .collect()
}

/// `name` as it is written after a dot, where neither a keyword nor a position needs backticks.
pub(crate) fn member_spelling(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_digit()) { name.to_owned() } else { cg_source::quoted(name) }
}

/// `name` as it is written on its own.
pub(crate) fn spelling(name: &str) -> String {
    let mut words = lex(name);
    match (words.next(), words.next()) {
        (Some((kind, range)), None) if kind.is_name() && range.len() == name.len() => name.to_owned(),
        _ => format!("`{name}`"),
    }
}
