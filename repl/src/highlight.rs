//! Source text in colour, alone or as the examples in documentation.

use cg_syntax::TokenKind;
use cg_types::Storage;

use crate::terminal::{self, Screen, Style};

pub fn highlight(text: &str, screen: Screen) -> String {
    let (mut painted, mut copied) = (String::new(), 0);
    for (kind, range) in cg_syntax::lex(text) {
        if let Some(style) = style(kind, &text[range.clone()]) {
            painted += &text[copied..range.start];
            copied = range.end;
            painted += &screen.paint(style, &text[range]);
        }
    }
    painted + &text[copied..]
}

/// Markdown, with its fenced examples indented instead.
pub fn prose(markdown: &str, screen: Screen) -> String {
    let (mut lines, mut in_example) = (Vec::new(), false);
    for line in markdown.trim_end().lines() {
        match line.starts_with("```") {
            true => in_example = !in_example,
            false if in_example => lines.push(format!("    {}", highlight(line, screen))),
            false => lines.push(line.to_owned()),
        }
    }
    lines.join("\n")
}

fn style(kind: TokenKind, text: &str) -> Option<Style> {
    match kind {
        TokenKind::String | TokenKind::Mlir | TokenKind::Unterminated => Some(terminal::TEXT),
        TokenKind::FormatHead | TokenKind::FormatMiddle | TokenKind::FormatTail => Some(terminal::TEXT),
        TokenKind::Name if Storage::named(text).is_some() => Some(terminal::TYPE),
        _ if kind == TokenKind::Number || kind.is_literal_word() => Some(terminal::LITERAL),
        _ if kind.is_comment() => Some(terminal::FAINT),
        _ => (kind.is_keyword() || kind == TokenKind::Pipe).then_some(terminal::KEYWORD),
    }
}
