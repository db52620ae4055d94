//! The kinds of token, and the classes that they fall into.

use cg_source::Name;
use logos::Logos;

use crate::ast::BinaryOp;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token {
    pub kind: TokenKind,
    /// As written, with any quotes.
    pub text: Name,
}

impl Token {
    pub(crate) fn new(kind: TokenKind, text: &str) -> Token {
        // `Name::new` first asks whether the text is indentation, which no token is.
        const INLINE_BYTES: usize = 23;
        Token { kind, text: if text.len() <= INLINE_BYTES { Name::new_inline(text) } else { text.into() } }
    }

    /// The name that this token spells, without its backticks.
    pub fn name(&self) -> Name {
        match self.kind {
            TokenKind::QuotedName => cg_source::unquoted(&self.text),
            _ => self.text.clone(),
        }
    }
}

/// A spelling from another language has the kind of its cg equivalent: `&&` is an `And`, and is reported by its text.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[logos(skip r"[ \t\f\u{feff}]+")]
#[rustfmt::skip]
pub enum TokenKind {
    #[regex(r"[_\p{XID_Start}]\p{XID_Continue}*")] Name,
    #[regex(r"`[^`\r\n]+`")] QuotedName,
    /// The pattern finds only the start: [`lex`](crate::lex) reads the rest, which depends on what came before.
    #[regex("[0-9]")] Number,
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*""#)] #[regex(r"'([^'\\\r\n]|\\[^\r\n])*'")] String,
    /// `f"text {`, `} text {` and `} text"`. The last two start with the format of the hole that they close, as in
    /// `:.3f} text"`. An f-string with no hole is a `String`.
    FormatHead,
    FormatMiddle,
    FormatTail,
    #[regex(r#"mlir"([^"\\\r\n]|\\[^\r\n])*""#)] Mlir,
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*\\?"#)] #[regex(r"`[^`\r\n]*", allow_greedy = true)] Unterminated,
    #[regex(r"#[^\r\n]*", allow_greedy = true)] Comment,
    DocComment,
    /// `// text`, `/* text */` or `#[attribute]`.
    #[token("/*")] ForeignComment,
    #[regex(r"\r\n|\n|\r")] Newline,
    /// A character that means nothing in cg.
    Unknown,

    #[token("import")] Import,
    #[token("dim")] Dim,
    #[token("storage")] Storage,
    #[token("schema")] Schema,
    #[token("contract")] Contract,
    #[token("impl")] Impl,
    #[token("graph")] Graph,
    /// `test` before a string.
    Test,
    /// `diff`, `fixed` or `aux` before a name.
    Role,
    #[token("requires")] Requires,
    #[token("let")] Let,
    #[token("var")] Var,
    #[token("for")] For,
    #[token("in")] In,
    #[token("while")] While,
    #[token("if")] If,
    #[token("else")] Else,
    #[token("as")] As,
    #[token("and")] #[token("&&")] And,
    #[token("or")] #[token("||")] Or,
    #[token("not")] #[token("!")] Not,
    #[token("true")] True,
    #[token("false")] False,
    #[token("none")] None,
    #[token("inf")] Inf,
    #[token("nan")] Nan,
    #[token("pi")] Pi,
    #[token("return")] Return,
    #[token("break")] Break,
    #[token("continue")] Continue,

    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    /// A `<` or `>` around generics, as [`cut`](crate::cut) tells them from comparisons.
    OpenAngle,
    CloseAngle,
    #[token(",")] Comma,
    #[token(":")] Colon,
    #[token(";")] Semicolon,
    #[token(".")] Dot,
    #[token("..")] DotDot,
    #[token("...")] Ellipsis,
    #[token("?")] Question,
    #[token("->")] Arrow,
    #[token("|>")] Pipe,
    #[token("=")] Assign,
    /// A compound assignment, such as `+=`.
    #[regex(r"(\+|-|\*|/|//|%|\*\*|@|&|\||\^|<<|>>)=")] OperatorAssign,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("//")] SlashSlash,
    #[token("%")] Percent,
    #[token("**")] StarStar,
    #[token("@")] At,
    #[token("&")] Ampersand,
    #[token("|")] Bar,
    #[token("^")] Caret,
    #[token("~")] Tilde,
    #[token("<<")] ShiftLeft,
    #[token(">>")] ShiftRight,
    #[token("==")] Equal,
    #[token("!=")] NotEqual,
    #[token("<")] Less,
    #[token("<=")] LessEqual,
    #[token(">")] Greater,
    #[token(">=")] GreaterEqual,
}

/// The words worth completing and highlighting, including those that are keywords only in some positions.
pub const KEYWORDS: &[&str] = &[
    "and", "as", "aux", "break", "continue", "contract", "diff", "dim", "else", "false", "fixed", "for", "graph", "if",
    "impl", "import", "in", "inf", "let", "nan", "none", "not", "or", "pi", "requires", "return", "schema", "storage",
    "test", "true", "var", "while",
];

/// Whether `name` is a keyword or a reserved word wherever it stands, which role words and `test` are not.
pub fn is_keyword(name: &str) -> bool {
    let mut lexer = TokenKind::lexer(name);
    name.starts_with(char::is_alphabetic)
        && lexer.next().is_some_and(|kind| kind.is_ok_and(TokenKind::is_keyword))
        && lexer.slice() == name
}

use TokenKind as T;

impl TokenKind {
    pub fn is_keyword(self) -> bool {
        self.is_item_keyword()
            || self.is_literal_word()
            || matches!(self, T::Role | T::Requires | T::Let | T::Var | T::For | T::In | T::While | T::If | T::Else)
            || matches!(self, T::As | T::And | T::Or | T::Not | T::Return | T::Break | T::Continue)
    }

    pub fn is_item_keyword(self) -> bool {
        matches!(self, T::Import | T::Dim | T::Storage | T::Schema | T::Contract | T::Impl | T::Graph | T::Test)
    }

    pub fn is_literal_word(self) -> bool {
        matches!(self, T::True | T::False | T::None | T::Inf | T::Nan | T::Pi)
    }

    pub fn is_comment(self) -> bool {
        matches!(self, T::Comment | T::DocComment | T::ForeignComment)
    }

    /// An item keyword is an ordinary name wherever it starts no item, as in `sqrt(dim)`.
    pub fn is_name(self) -> bool {
        matches!(self, T::Name | T::QuotedName) || self.is_item_keyword()
    }

    /// What may name a slot.
    pub fn is_word(self) -> bool {
        self.is_name() || self.is_keyword()
    }

    pub(crate) fn ends_operand(self) -> bool {
        self.is_name()
            || self.is_literal_word()
            || self.is_closer()
            || matches!(self, T::Number | T::String | T::FormatTail | T::Mlir | T::Question | T::CloseAngle | T::Var)
    }

    pub(crate) fn is_opener(self) -> bool {
        matches!(self, T::OpenParen | T::OpenBracket | T::OpenBrace)
    }

    pub(crate) fn is_closer(self) -> bool {
        matches!(self, T::CloseParen | T::CloseBracket | T::CloseBrace)
    }

    pub(crate) fn binary_op(self) -> Option<BinaryOp> {
        Some(match self {
            T::Plus => BinaryOp::Add,
            T::Minus => BinaryOp::Sub,
            T::Star => BinaryOp::Mul,
            T::Slash => BinaryOp::Div,
            T::SlashSlash => BinaryOp::FloorDiv,
            T::Percent => BinaryOp::Mod,
            T::StarStar => BinaryOp::Pow,
            T::At => BinaryOp::MatMul,
            T::Ampersand => BinaryOp::BitAnd,
            T::Bar => BinaryOp::BitOr,
            T::Caret => BinaryOp::BitXor,
            T::ShiftLeft => BinaryOp::ShiftLeft,
            T::ShiftRight => BinaryOp::ShiftRight,
            T::Equal => BinaryOp::Eq,
            T::NotEqual => BinaryOp::Ne,
            T::Less => BinaryOp::Lt,
            T::LessEqual => BinaryOp::Le,
            T::Greater => BinaryOp::Gt,
            T::GreaterEqual => BinaryOp::Ge,
            T::And => BinaryOp::And,
            T::Or => BinaryOp::Or,
            _ => return None,
        })
    }
}
