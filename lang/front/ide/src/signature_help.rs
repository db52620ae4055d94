//! The ports of the call under a cursor, with the sizes that its earlier arguments decide.

use std::ops::Range;

use cg_check::{Analysis, FileId, Interface, NameKind, Port, Signature, Subject};
use cg_source::{Span, quoted};
use cg_syntax::TokenKind;
use cg_syntax::ast::{self, ExprKind, ItemKind, Node};
use cg_types::{Dim, Substitution, Type};

use crate::call::{Argument, Call, code_before};
use crate::describe::doc_of_graph;
use crate::headers::{point, signature_around};
use crate::methods::contracts;
use crate::path::{Path, Word, type_of};
use crate::solve::Matcher;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureHelp {
    /// `dense(x: f32[5, 8], p: Dense<8, O>) -> f32[5, O]`
    pub label: String,
    /// The bytes of each port in the label.
    pub ports: Vec<Range<usize>>,
    /// The port that the cursor's argument fills.
    pub active: Option<usize>,
    pub doc: String,
}

pub fn signature_help(analysis: &Analysis, file: FileId, offset: usize) -> Option<SignatureHelp> {
    let span = analysis.span_at(file, offset.checked_sub(1)?)?;
    let words = code_before(analysis, span, offset);
    let call = Call::around(analysis, file, span, &words)?;
    let values = Caller { analysis, file, span }.solve(&call);
    let callee = &call.callee;

    let (mut label, mut ports) = (format!("{}(", quoted(&callee.name)), Vec::new());
    for port in call.ports() {
        label += if ports.is_empty() { "" } else { ", " };
        let start = label.len();
        let mut instantiated = port.clone();
        instantiated.ty = port.ty.as_ref().map(|ty| values.ty(ty));
        label += &instantiated.to_string();
        label.extend(default_of(analysis, callee, port).map(|default| format!(" = {default}")));
        ports.push(start..label.len());
    }
    label.push(')');
    if !callee.output.is_unit() && !callee.output.has_error() {
        label += &format!(" -> {}", values.ty(&callee.output));
    }
    let active = call.port_of(call.arguments.len() - 1);
    Some(SignatureHelp { label, ports, active, doc: doc_of_graph(analysis, callee) })
}

fn default_of(analysis: &Analysis, callee: &Signature, port: &Port) -> Option<String> {
    let item = callee.declared.item;
    let written: &[ast::Port] = match &analysis.tree(item).kind {
        ItemKind::Schema(schema) => &schema.slots,
        _ => &analysis.tree(item).graphs().nth(callee.member.unwrap_or(0))?.ports,
    };
    let default = written.iter().find(|it| it.name.name == port.name)?.default.as_ref()?;
    Some(analysis.locate(Span { item, tokens: default.span }).text().to_owned())
}

struct Caller<'a> {
    analysis: &'a Analysis,
    file: FileId,
    span: Span,
}

impl Caller<'_> {
    /// Skips the argument under the cursor, so that its port still shows the expected type.
    fn solve(&self, call: &Call) -> Substitution {
        let mut matcher = Matcher::new(&call.callee.generics);
        if let (Some(receiver), Some(own)) = (&call.receiver, call.callee.ports.first().and_then(|it| it.ty.as_ref())) {
            matcher.ty(own, receiver);
        }
        for (index, argument) in call.arguments[..call.arguments.len() - 1].iter().enumerate() {
            let Some(port) = call.port_of(index).map(|position| &call.ports()[position]) else { continue };
            if let Some(var) = &port.dim {
                self.size(argument.value).inspect(|size| matcher.dim(&Dim::var(var.clone()), size));
            } else if let (Some(pattern), Some(actual)) = (&port.ty, self.ty(argument)) {
                matcher.ty(pattern, &actual);
                if let Type::Abstract(slot) = pattern
                    && let Some(wanted) = slot.contracts.first()
                    && let Some(implemented) =
                        contracts(self.analysis, self.file, &actual).iter().find(|it| it.item == wanted.item)
                {
                    matcher.arguments(&wanted.arguments, &implemented.arguments);
                }
            }
        }
        matcher.values
    }

    /// A literal has no type of its own until the call is complete.
    fn ty(&self, argument: &Argument) -> Option<Type> {
        let is_literal = |(token, _): &Word| matches!(token.kind, TokenKind::Number | TokenKind::Minus);
        if argument.value.iter().all(is_literal) {
            return None;
        }
        self.noted(argument).or_else(|| self.named(argument)).filter(|ty| !ty.has_error())
    }

    /// What the checker found, if the statement parses.
    fn noted(&self, argument: &Argument) -> Option<Type> {
        let (item, end) = (self.span.item, argument.value.last()?.1.end);
        let span = self.analysis.tree(item).nodes().find_map(|node| {
            let Node::Expr(ast::Expr { kind: ExprKind::Call { args, .. }, .. }) = node else { return None };
            args.iter().map(|arg| arg.value.span).find(|span| point(self.analysis, item, span.end) == end)
        })?;
        let mut notes = self.analysis.notes(item).iter();
        notes.rfind(|note| note.span == span && note.subject == Subject::Expression)?.ty.clone()
    }

    /// The type of a path of names and slots, which needs no tree.
    fn named(&self, argument: &Argument) -> Option<Type> {
        let path = Path::ending(argument.value)?;
        let is_whole = match argument.value[..path.start].last() {
            Some((before, _)) => argument.is_piped && before.kind != TokenKind::Pipe,
            None => true,
        };
        // A call's result type would still contain its callee's generics.
        let has_call = argument.value[path.start..].iter().any(|(token, _)| token.kind == TokenKind::OpenParen);
        let found = path.resolve(self.analysis, self.file, Some(self.span)).filter(|_| is_whole && !has_call)?;
        type_of(&found.kind).cloned()
    }

    /// A number, or the name of a dim.
    fn size(&self, value: &[Word]) -> Option<Dim> {
        if let [(token, _)] = value {
            if token.kind == TokenKind::Number {
                return token.text.parse::<i64>().ok().map(Dim::from);
            }
            let generics = signature_around(self.analysis, self.span).into_iter().flat_map(|it| &it.generics);
            if let Some(var) = generics.map(|generic| &generic.var).find(|var| var.name == Some(token.name())) {
                return Some(Dim::var(var.clone()));
            }
        }
        let path = Path::ending(value).filter(|path| path.start == 0)?;
        let NameKind::Item(item) = path.resolve(self.analysis, self.file, Some(self.span))?.kind else { return None };
        if let Interface::Dim(size) = self.analysis.interface(item) { Some(Dim::from(*size)) } else { None }
    }
}
