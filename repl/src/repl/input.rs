//! Cuts input of any length into what succeeds or fails as one: a command, or the items that share lines.

use std::ops::Range;

use cg_syntax::TokenKind;

use super::commands;

#[derive(Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Where `text` starts in the input.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Command,
    /// One graph, schema, storage, dim or import.
    Definition,
    Code,
}

pub fn pieces(input: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut code, mut offset) = (Vec::new(), 0, 0);
    for line in input.split_inclusive('\n') {
        if is_command(line, &input[code..offset]) {
            cut_code(input, code..offset, &mut pieces);
            pieces.push(Piece { kind: Kind::Command, text: line.trim(), offset });
            code = offset + line.len();
        }
        offset += line.len();
    }
    cut_code(input, code..input.len(), &mut pieces);
    pieces
}

/// Whether the user has yet to finish `input`.
pub fn is_unfinished(input: &str) -> bool {
    pieces(input).last().is_some_and(|last| last.kind != Kind::Command && cg_syntax::is_incomplete(last.text))
}

/// Inside brackets, a line may also start with a colon because it goes on with a slice.
fn is_command(line: &str, code_before: &str) -> bool {
    let Some((name, _)) = commands::split(line) else {
        return commands::asked_about(line).is_some() && !cg_syntax::is_incomplete(code_before);
    };
    commands::names().any(|known| known == name) || !cg_syntax::is_incomplete(code_before)
}

fn cut_code<'a>(input: &'a str, range: Range<usize>, pieces: &mut Vec<Piece<'a>>) {
    let code = &input[range.clone()];
    let items = cg_syntax::cut(code);
    let mut items = items.iter().map(|item| (item, item.range(item.whole()))).peekable();
    let mut start = 0;
    while let Some((first, mut extent)) = items.next() {
        let mut kind = match cg_syntax::key(&first.tokens).0 {
            Some(keyword) if keyword.is_item_keyword() && keyword != TokenKind::Test => Kind::Definition,
            _ => Kind::Code,
        };
        let line_end = |from: usize| code[from..].find('\n').map_or(code.len(), |at| from + at + 1);
        let mut end = line_end(extent.end);
        while let Some((_, next)) = items.next_if(|(_, next)| next.start < end) {
            (kind, extent.end) = (Kind::Code, next.end);
            end = if extent.end < end { end } else { line_end(extent.end) };
        }
        // The comments above it come along, since they may be its documentation.
        let blank: usize =
            code[start..end].split_inclusive('\n').take_while(|line| line.trim().is_empty()).map(str::len).sum();
        pieces.push(Piece { kind, text: code[start + blank..end].trim_end(), offset: range.start + start + blank });
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(input: &str) -> Vec<&str> {
        pieces(input).into_iter().map(|piece| piece.text).collect()
    }

    #[test]
    fn a_line_may_continue_the_one_before() {
        assert_eq!(texts("x\n\n  |> f\nif a { 1 }\nelse { 2 }\n"), ["x\n\n  |> f", "if a { 1 }\nelse { 2 }"]);
        assert_eq!(texts("a; b # both\n\n## Doc.\ndim N = 1\n# end"), ["a; b # both", "## Doc.\ndim N = 1"]);
    }

    #[test]
    fn a_slice_is_not_a_command() {
        assert_eq!(texts("x[\n:n]\n:nonsense\nf(\n:quit\n"), ["x[\n:n]", ":nonsense", "f(", ":quit"]);
    }
}
