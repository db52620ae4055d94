//! What the grammar records when it fails, and the diagnostic that says it in words.

use cg_source::{Code, Diagnostic, TokenSpan};
use chumsky::DefaultExpected;
use chumsky::error::{Error, LabelError};
use chumsky::span::SimpleSpan;
use chumsky::util::MaybeRef;

use super::atoms::Kinds;
use super::{Lexeme, foreign, span_of};
use crate::TokenKind as T;
use crate::brackets::Brackets;

pub(super) const EXPRESSION: &str = "an expression";
pub(super) const STATEMENT_END: &str = "the end of the statement";

pub(super) enum Problem {
    /// Two expectations read well; any more would be a list of tokens.
    Unexpected {
        at: usize,
        expected: [Option<&'static str>; 2],
    },
    Described(Box<Diagnostic<TokenSpan>>),
}

impl Error<'static, Kinds> for Problem {
    fn merge(mut self, other: Self) -> Self {
        if let (Problem::Unexpected { expected, .. }, Problem::Unexpected { expected: more, .. }) = (&mut self, other) {
            for label in more {
                if let Some(slot) = expected.iter_mut().find(|slot| slot.is_none() || **slot == label) {
                    *slot = label;
                }
            }
        }
        self
    }
}

impl LabelError<'static, Kinds, DefaultExpected<'static, T>> for Problem {
    fn expected_found<E>(_: E, _: Option<MaybeRef<'static, T>>, span: SimpleSpan) -> Self {
        Problem::Unexpected { at: span.start, expected: [None; 2] }
    }
}

impl LabelError<'static, Kinds, &'static str> for Problem {
    fn expected_found<E>(labels: E, _: Option<MaybeRef<'static, T>>, span: SimpleSpan) -> Self
    where
        E: IntoIterator<Item = &'static str>,
    {
        Problem::Unexpected { at: span.start, expected: [labels.into_iter().next(), None] }
    }

    fn label_with(&mut self, label: &'static str) {
        if let Problem::Unexpected { expected, .. } = self {
            *expected = [Some(label), None];
        }
    }
}

pub(super) fn describe(problems: Vec<Problem>, lexemes: &[Lexeme]) -> Vec<Diagnostic<TokenSpan>> {
    if problems.is_empty() {
        return Vec::new();
    }
    let surroundings = Surroundings::new(lexemes);
    // An unterminated string takes the rest of its line, and any `}` there.
    let open_string = lexemes.iter().position(|lexeme| lexeme.token.kind == T::Unterminated);
    let mut end_is_explained = open_string.is_some();
    let mut diagnostics = Vec::new();
    for problem in problems {
        match problem {
            Problem::Described(diagnostic) => diagnostics.push(*diagnostic),
            Problem::Unexpected { at, .. } if at == lexemes.len() && end_is_explained => {}
            Problem::Unexpected { at, expected } => {
                end_is_explained |= at == lexemes.len();
                diagnostics.push(surroundings.describe(at, expected));
            }
        }
    }
    // When the whole item fails, the grammar keeps only its last problem, and the string's own is lost.
    if diagnostics.is_empty() {
        diagnostics.extend(open_string.map(|at| surroundings.describe(at, [None; 2])));
    }
    diagnostics
}

struct Surroundings<'a> {
    lexemes: &'a [Lexeme],
    brackets: Brackets,
    /// For each lexeme and for the end, the innermost bracket that is open just before it.
    enclosing: Vec<Option<usize>>,
}

impl<'a> Surroundings<'a> {
    fn new(lexemes: &'a [Lexeme]) -> Self {
        let mut brackets = Brackets::new(lexemes.len());
        let mut enclosing = vec![None];
        for (index, lexeme) in lexemes.iter().enumerate() {
            if lexeme.token.kind == T::Newline {
                brackets.abandon_groups();
            }
            brackets.feed(index, lexeme.token.kind);
            enclosing.push(brackets.innermost());
        }
        Surroundings { lexemes, brackets, enclosing }
    }

    fn kind(&self, index: usize) -> T {
        self.lexemes.get(index).map_or(T::Newline, |lexeme| lexeme.token.kind)
    }

    fn describe(&self, at: usize, expected: [Option<&'static str>; 2]) -> Diagnostic<TokenSpan> {
        let span = span_of(self.lexemes, at..self.lexemes.len().min(at + 1));
        let text = self.lexemes.get(at).map_or("", |lexeme| &lexeme.token.text);
        let found = match self.kind(at) {
            T::Unterminated => return unterminated(text, span),
            T::Unknown => return unknown_character(text, span),
            T::SlashSlash if !self.follows(T::As, at) => return foreign::comment(text, span),
            T::Newline => "the end of the line".to_owned(),
            T::CloseBrace if text.is_empty() => "the end of the block".to_owned(),
            T::String | T::FormatHead | T::Mlir => "a string".to_owned(),
            T::FormatMiddle | T::FormatTail => "the end of a hole in an f-string".to_owned(),
            T::QuotedName => text.to_owned(),
            _ => format!("`{text}`"),
        };
        let message = match expected {
            [Some(first), Some(second)] => format!("expected {first} or {second}, found {found}"),
            [Some(only), None] => format!("expected {only}, found {found}"),
            _ => format!("did not expect {found} here"),
        };
        let error = |span, message| Diagnostic::new(Code::SyntaxError, span, message);
        let Some(opener) = self.enclosing[at].filter(|&it| self.kind(it) != T::OpenBrace || at == self.lexemes.len())
        else {
            return Diagnostic { help: self.help(at, expected), ..error(span, message) };
        };
        let Lexeme { token: bracket, span: bracket_span } = &self.lexemes[opener];
        if self.brackets.partner(opener).is_none() {
            return error(*bracket_span, format!("this `{}` is never closed", bracket.text)).label(span, message);
        }
        let diagnostic = Diagnostic { help: self.help(at, expected), ..error(span, message) };
        let is_mistyped_closer =
            matches!((bracket.kind, self.kind(at)), (T::OpenParen, T::CloseBracket) | (T::OpenBracket, T::CloseParen));
        if is_mistyped_closer { diagnostic.label(*bracket_span, "to close this") } else { diagnostic }
    }

    fn help(&self, at: usize, expected: [Option<&'static str>; 2]) -> Option<String> {
        let expects = |what| expected.contains(&Some(what));
        let before = at.checked_sub(1).map_or(T::Newline, |before| self.kind(before));
        let help = match self.kind(at) {
            kind if kind.is_closer() && self.brackets.partner(at).is_none() => "no bracket is open for this to close",
            _ if expects(STATEMENT_END) && self.follows(T::SlashSlash, at) => {
                "`//` is floor division; a comment starts with `#`"
            }
            _ if before.is_item_keyword() && expects(STATEMENT_END) => {
                "items belong at the top level of a file; inside a body, `let` names a value or a size"
            }
            _ if before == T::Import => "a file is imported by its path: `import \"layers.cg\"`",
            T::If if before.ends_operand() && expects("`]`") => {
                "a choice is written `if condition { a } else { b }`; to filter, use a mask, as in `x[x > 0]`"
            }
            T::If if before.ends_operand() => "a choice is written `if condition { a } else { b }`",
            T::For if before.ends_operand() => {
                "a comprehension is `[e for x in xs]`, with one `for`; nest them for more"
            }
            T::Assign if expects("`{`") => "`==` compares",
            T::OpenBrace if before.is_name() && expects(STATEMENT_END) => {
                "a schema value is made by a call: `Dense(w = …, b = …)`"
            }
            T::Comma if expects(STATEMENT_END) && self.follows_generic(at) => {
                "a call takes no `<…>`, as its arguments decide the sizes; to state them, write `let a: Dense<16, 4> = …`"
            }
            T::OpenBrace if self.follows(T::Impl, at) && !self.follows(T::For, at) => {
                "an impl gives a schema a contract's graphs, as in `impl Layer for Dense { … }`; a helper is a plain graph"
            }
            T::Colon if expects("`{`") && self.follows(T::Contract, at) => {
                "a contract does not extend another; ask for both where it is used, as in `<M: Big + Small>`"
            }
            T::Comma if expects(STATEMENT_END) => "a tuple needs parentheses: `(a, b)`",
            T::Comma if expects("`=`") => "a tuple is taken apart in parentheses: `let (a, b) = …`",
            T::Newline | T::Semicolon if expects("`=`") => "a name gets its value where it is declared",
            T::Else if expects(EXPRESSION) => "`else` must follow the `}` of an `if`",
            kind if matches!(before, T::Newline | T::OpenBrace) || at == 0 => (kind == T::Dot
                || kind.binary_op().is_some())
            .then_some("the line above ended its statement: to go on, end it with the operator, or use parentheses")?,
            kind if kind.binary_op().is_some() && before.ends_operand() && self.follows(T::As, at) => {
                "`as` binds last, so it needs parentheses here: `(x as f32[N]) + y`"
            }
            _ => return None,
        };
        Some(help.to_owned())
    }

    /// Whether `at` comes just after something like `Dense<16`.
    fn follows_generic(&self, at: usize) -> bool {
        at >= 3 && self.kind(at - 2) == T::Less && self.lexemes[at - 3].token.text.starts_with(char::is_uppercase)
    }

    /// Whether `earlier` stands before `at` in its statement.
    fn follows(&self, earlier: T, at: usize) -> bool {
        let statement = (0..at).rev().map(|index| self.kind(index));
        statement
            .take_while(|kind| !matches!(kind, T::Newline | T::Semicolon | T::OpenBrace))
            .any(|kind| kind == earlier)
    }
}

fn unterminated(text: &str, span: TokenSpan) -> Diagnostic<TokenSpan> {
    let (what, quote) = if text.starts_with('`') { ("quoted name", "a backtick") } else { ("string", "`\"`") };
    Diagnostic::new(Code::SyntaxError, span, format!("this {what} is never closed"))
        .help(format!("end it with {quote} on the same line"))
}

fn unknown_character(text: &str, span: TokenSpan) -> Diagnostic<TokenSpan> {
    let character = text.chars().next().unwrap_or_default();
    let message = match character {
        _ if character.is_ascii_graphic() => format!("`{character}` has no meaning here"),
        _ => format!("`{}` (U+{:04X}) has no meaning here", character.escape_debug(), character as u32),
    };
    let error = Diagnostic::new(Code::SyntaxError, span, message);
    match character {
        '\\' => error.help("a statement goes on to the next line after an operator, or inside parentheses"),
        '\'' | '“' | '”' | '‘' | '’' => error.help("a string is written between two `\"`"),
        '−' | '–' => error.help("write `-`").replace(span, "-"),
        '×' => error.help("write `*`").replace(span, "*"),
        _ if character.is_whitespace() => error.help("write a plain space").replace(span, " "),
        _ => error,
    }
}
