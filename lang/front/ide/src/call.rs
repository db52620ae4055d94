//! The call that a cursor is in, found from tokens alone, since one that is being typed has no tree.

use cg_check::{Analysis, FileId, Interface, NameKind, Port, Signature};
use cg_source::{Name, Span};
use cg_syntax::TokenKind as T;
use cg_types::Type;

use crate::methods::methods;
use crate::path::{Path, Word, type_of};

pub(crate) struct Call<'a> {
    pub callee: Signature,
    /// The type of what stands before the dot of a contract's graph.
    pub receiver: Option<Type>,
    /// The arguments up to the one that holds the cursor. A piped value comes first.
    pub arguments: Vec<Argument<'a>>,
}

pub(crate) struct Argument<'a> {
    pub name: Option<Name>,
    /// For what is piped in, every word before the `|>`.
    pub value: &'a [Word],
    pub is_piped: bool,
}

/// The index of each bracket that is still open at the end of `words`, the innermost first.
pub(crate) fn open_brackets(words: &[Word]) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..words.len()).rev().filter(move |&index| {
        let change = nesting(words[index].0.kind);
        let is_open = change > 0 && depth == 0;
        depth = depth.saturating_add_signed(-change);
        is_open
    })
}

fn nesting(kind: T) -> isize {
    match kind {
        T::OpenParen | T::OpenBracket | T::OpenBrace => 1,
        T::CloseParen | T::CloseBracket | T::CloseBrace => -1,
        _ => 0,
    }
}

impl<'a> Call<'a> {
    /// The innermost call that `words` end in. They hold no comments or line ends.
    pub fn around(analysis: &Analysis, file: FileId, span: Span, words: &'a [Word]) -> Option<Call<'a>> {
        let brackets = open_brackets(words).take_while(|&open| words[open].0.kind != T::OpenBrace);
        let mut parens = brackets.filter(|&open| words[open].0.kind == T::OpenParen);
        let (open, path) = parens.find_map(|open| Some((open, Path::ending(&words[..open])?)))?;
        let before = words[..path.start].split_last();
        if before.is_some_and(|((token, _), _)| token.kind == T::Graph) {
            return None;
        }
        let (callee, receiver) = callee(analysis, file, span, &words[path.start..open])?;
        let piped = before.filter(|((token, _), _)| token.kind == T::Pipe);
        let piped = piped.map(|(_, value)| Argument { name: None, value, is_piped: true });

        let mut depth = 0;
        let written = words[open + 1..].split(|(token, _)| {
            depth += nesting(token.kind);
            depth == 0 && token.kind == T::Comma
        });
        let written = written.map(|words| match words {
            [(name, _), (sign, _), value @ ..] if sign.kind == T::Assign => {
                Argument { name: Some(name.name()), value, is_piped: false }
            }
            value => Argument { name: None, value, is_piped: false },
        });
        Some(Call { callee, receiver, arguments: piped.into_iter().chain(written).collect() })
    }

    /// Without `self`.
    pub fn ports(&self) -> &[Port] {
        &self.callee.ports[usize::from(self.receiver.is_some())..]
    }

    /// The index in [`Call::ports`] that an argument fills. After a named argument, a bare one is an unfinished name.
    pub fn port_of(&self, index: usize) -> Option<usize> {
        let (earlier, ports) = (&self.arguments[..index], self.ports());
        if let Some(name) = &self.arguments[index].name {
            return ports.iter().position(|port| port.name == *name);
        }
        let positional = earlier.iter().take_while(|argument| argument.name.is_none()).count();
        let is_named = |port: &Port| earlier.iter().any(|argument| argument.name.as_ref() == Some(&port.name));
        (positional..ports.len()).find(|&position| !is_named(&ports[position]))
    }
}

fn callee(analysis: &Analysis, file: FileId, span: Span, path: &[Word]) -> Option<(Signature, Option<Type>)> {
    let resolved = |path| Some(Path::ending(path)?.resolve(analysis, file, Some(span))?.kind);
    let item = match (path, resolved(path)) {
        (_, Some(NameKind::Item(item))) => item,
        // A binding does not hide a graph from a call, unless it is one.
        ([(name, _)], found) if !matches!(found, Some(NameKind::Local(Type::Graph(_)))) => {
            analysis.graph(file, &name.name()).or_else(|| analysis.graph(analysis.prelude(), &name.name()))?
        }
        ([receiver @ .., _, (name, _)], _) => {
            let receiver = type_of(&resolved(receiver)?)?.clone();
            let method = methods(analysis, file, &receiver).into_iter().find(|graph| graph.name == name.name())?;
            return Some((method, Some(receiver)));
        }
        _ => return None,
    };
    match analysis.interface(item) {
        Interface::Graph(signature) | Interface::Schema(signature) => Some((Signature::clone(signature), None)),
        _ => None,
    }
}

/// The words of the item at `span` that come before `offset`, without comments and line ends.
pub(crate) fn code_before(analysis: &Analysis, span: Span, offset: usize) -> Vec<Word> {
    let item = analysis.locate(analysis.whole(span.item));
    let start = item.range.start;
    let words = crate::path::words(item.source.text.get(start..offset).unwrap_or_default()).into_iter();
    let code = words.filter(|(token, _)| !token.kind.is_comment() && token.kind != T::Newline);
    code.map(|(token, range)| (token, start + range.start..start + range.end)).collect()
}
