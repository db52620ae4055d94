//! Spellings from Python and Rust: each is reported once, and handed to the grammar as cg spells it.

use cg_source::{Code, Diagnostic, Edit, TokenSpan};

use super::Lexeme;
use crate::{Token, TokenKind as T};

pub(super) fn respelling(span: TokenSpan, written: &str, spelling: &str) -> Diagnostic<TokenSpan> {
    Diagnostic::new(Code::ForeignSyntax, span, format!("cg writes `{written}` as `{spelling}`"))
        .help(format!("write `{spelling}`"))
        .replace(span, spelling)
}

pub(super) fn translate(tokens: &[Token]) -> (Vec<Lexeme>, Vec<Diagnostic<TokenSpan>>) {
    let mut translator = Translator { tokens, lexemes: Vec::with_capacity(tokens.len()), ..Translator::default() };
    let mut index = 0;
    while index < tokens.len() {
        index += translator.translate(index);
    }
    (translator.lexemes, translator.diagnostics)
}

#[derive(Default)]
struct Translator<'a> {
    tokens: &'a [Token],
    lexemes: Vec<Lexeme>,
    diagnostics: Vec<Diagnostic<TokenSpan>>,
    /// For each open block, the diagnostic of any `:` that opened it, whose fix must also insert the `}`.
    blocks: Vec<Option<usize>>,
    /// The diagnostic of a `def` or `elif` whose block has not opened yet. A `:` there joins that diagnostic.
    foreign_header: Option<usize>,
}

impl Translator<'_> {
    fn kind(&self, index: usize) -> T {
        self.tokens.get(index).map_or(T::Newline, |token| token.kind)
    }

    fn keep(&mut self, kind: T, text: &str, span: TokenSpan) {
        self.lexemes.push(Lexeme { token: Token { kind, text: text.into() }, span });
    }

    fn respell(&mut self, kind: T, written: &str, spelling: &str, span: TokenSpan) {
        self.diagnostics.push(respelling(span, written, spelling));
        self.keep(kind, spelling, span);
    }

    /// Returns the number of tokens consumed.
    fn translate(&mut self, index: usize) -> usize {
        let tokens = self.tokens;
        let (token, next) = (&tokens[index], self.kind(index + 1));
        let span = TokenSpan { start: index as u32, end: index as u32 + 1 };
        let previous = self.lexemes.last().map_or(T::Newline, |lexeme| lexeme.token.kind);
        let names_slot = previous == T::Dot || matches!(next, T::Colon | T::Assign);
        match (token.kind, token.text.as_str()) {
            (T::ForeignComment, text) => self.diagnostics.push(comment(text, span)),
            (T::Name, "True") if !names_slot => self.respell(T::True, "True", "true", span),
            (T::Name, "False") if !names_slot => self.respell(T::False, "False", "false", span),
            (T::Name, "None") if previous == T::Arrow => {
                self.respell(T::OpenParen, "None", "()", span);
                self.keep(T::CloseParen, ")", span);
            }
            (T::Name, text @ ("None" | "null")) if !names_slot => self.respell(T::None, text, "none", span),
            (T::And, "&&") => self.word_operator(T::And, "&&", "and", span),
            (T::Or, "||") => self.word_operator(T::Or, "||", "or", span),
            (T::Not, "!") if !previous.ends_operand() => self.word_operator(T::Not, "!", "not", span),
            (T::Schema, "struct") => self.respell(T::Schema, "struct", "schema", span),
            (T::Graph, text @ ("def" | "fn")) => {
                self.foreign_header = Some(self.diagnostics.len());
                self.respell(T::Graph, text, "graph", span);
            }
            (T::Else, "elif") => {
                self.foreign_header = Some(self.diagnostics.len());
                self.respell(T::Else, "elif", "else if", span);
                self.keep(T::If, "if", span);
            }
            (T::Let, _) if self.is_mut(index + 1) => {
                self.respell(T::Var, "let mut", "var", TokenSpan { end: span.end + 1, ..span });
                return 2;
            }
            (T::String, text) if text.starts_with('\'') => self.single_quotes(text, span),
            (T::OpenBrace, text) => self.open_block(text, span),
            (T::CloseBrace, text) => self.close_block(text, span),
            _ => self.lexemes.push(Lexeme { token: token.clone(), span }),
        }
        1
    }

    fn is_mut(&self, index: usize) -> bool {
        let next = self.kind(index + 1);
        self.kind(index) == T::Name && self.tokens[index].text == "mut" && (next.is_name() || next == T::OpenParen)
    }

    /// The fix brings its own spaces, as `a&&b` and `!a` have none.
    fn word_operator(&mut self, kind: T, written: &str, word: &str, span: TokenSpan) {
        let spaced = if kind == T::Not { format!("{word} ") } else { format!(" {word} ") };
        self.diagnostics.push(Diagnostic { fix: None, ..respelling(span, written, word) }.replace(span, spaced));
        self.keep(kind, word, span);
    }

    fn single_quotes(&mut self, text: &str, span: TokenSpan) {
        let mut spelling = String::from('"');
        let mut is_escaped = false;
        for character in text[1..text.len() - 1].chars() {
            if character == '"' && !is_escaped {
                spelling.push('\\');
            }
            spelling.push(character);
            is_escaped = character == '\\' && !is_escaped;
        }
        spelling.push('"');
        let error = Diagnostic::new(Code::ForeignSyntax, span, "cg writes strings in double quotes");
        self.diagnostics.push(error.help(format!("write `{spelling}`")).replace(span, &spelling));
        self.keep(T::String, &spelling, span);
    }

    fn open_block(&mut self, text: &str, span: TokenSpan) {
        let header = self.foreign_header.take();
        let report = (text == ":").then(|| {
            let report = header.unwrap_or_else(|| {
                let error = Diagnostic::new(Code::ForeignSyntax, span, "cg writes a block in braces, not after `:`");
                self.diagnostics.push(error);
                self.diagnostics.len() - 1
            });
            let diagnostic = &mut self.diagnostics[report];
            diagnostic.help = Some(match &diagnostic.help {
                Some(help) => format!("{help}, and put the block between `{{` and `}}`"),
                None => "put the block between `{` and `}`".to_owned(),
            });
            diagnostic.fix.get_or_insert_default().push((span, Edit::Replace(" {".to_owned())));
            report
        });
        self.blocks.push(report);
        self.keep(T::OpenBrace, text, span);
    }

    fn close_block(&mut self, text: &str, span: TokenSpan) {
        if let Some(Some(report)) = self.blocks.pop() {
            self.diagnostics[report].fix.get_or_insert_default().push((span, Edit::Replace(" }".to_owned())));
        }
        self.keep(T::CloseBrace, text, span);
    }
}

pub(super) fn comment(text: &str, span: TokenSpan) -> Diagnostic<TokenSpan> {
    let error = |message: &str| Diagnostic::new(Code::ForeignSyntax, span, message);
    if let Some(attribute) = text.trim_end().strip_prefix("#[").and_then(|rest| rest.strip_suffix(']')) {
        return match attribute {
            "test" => error("cg has no `#[test]`").help("write `test \"name\" { … }`"),
            _ => respelling(span, text.trim_end(), &format!("@{}", attribute.replace('_', "-"))),
        };
    }
    if text == "//" {
        return error("a comment starts with `#`; `//` is floor division").help("write `#`").replace(span, "#");
    }
    let diagnostic =
        error("a comment starts with `#`, and runs to the end of its line").help("start each line with `#`");
    match text.strip_prefix("/*").and_then(|rest| rest.strip_suffix("*/")) {
        Some(inside) => diagnostic.replace(span, format!("# {}", inside.trim().replace('\n', "\n# "))),
        None => diagnostic,
    }
}
