//! The tree of one item. Spans count tokens, so two items that differ only in spacing or comments are equal.
//!
//! Whatever failed to parse is an `Error` node, already reported: later passes keep quiet about it.

mod walk;

use cg_source::{Name, Role, TokenSpan};
pub use walk::Node;

#[derive(Clone, Debug, PartialEq)]
pub struct Ident {
    pub name: Name,
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub attributes: Vec<Attribute>,
    pub kind: ItemKind,
}

/// `@nofold`, or `@allow(two-way-broadcast)`, whose arguments keep their hyphens.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: Ident,
    pub arguments: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ItemKind {
    Import(Import),
    Dim {
        name: Ident,
        value: Expr,
    },
    Storage {
        name: Ident,
        parent: TypeExpr,
    },
    Alias {
        name: Ident,
        target: TypeExpr,
    },
    Schema(Schema),
    Contract(Contract),
    Impl(Impl),
    Graph(Graph),
    Test {
        name: Ident,
        body: Block,
    },
    Statement(Statement),
    /// An item broken beyond use. If it has a name, uses of that name raise no further errors.
    Error {
        name: Option<Ident>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// The string's contents.
    pub path: Ident,
    pub rename: Option<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub slots: Vec<Port>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contract {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub graphs: Vec<(Vec<Attribute>, Graph)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub contract: TypeExpr,
    pub schema: TypeExpr,
    pub graphs: Vec<(Vec<Attribute>, Graph)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub ports: Vec<Port>,
    pub output: Option<TypeExpr>,
    pub requires: Vec<Expr>,
    pub body: Option<Block>,
}

/// `T: float`, or a bare `N`. The keyword in `M: schema` is a bound named `schema`.
#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    pub name: Ident,
    /// Several are contracts, joined by `+`.
    pub bounds: Vec<TypeExpr>,
}

/// A graph's input or a schema's slot.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    /// As written: `diff aux` parses, and the checker refuses it.
    pub roles: Vec<(Role, TokenSpan)>,
    pub name: Ident,
    pub ty: Option<TypeExpr>,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeExpr {
    pub kind: TypeKind,
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    /// `f32`, `T[..S, D]`, `layers.Dense<I, 16>`, `memref<f32[4]>`. The keywords `dim`, `none` and `schema` are names
    /// here.
    Named {
        module: Option<Ident>,
        name: Ident,
        arguments: Vec<Argument>,
        shape: Option<Vec<Expr>>,
    },
    /// `()`, `(f32, i64)` or `(loss: f32)`. A lone unnamed type in parentheses with no comma is that type instead.
    Tuple(Vec<Field>),
    List {
        element: Box<TypeExpr>,
        length: Box<Expr>,
    },
    Graph {
        inputs: Vec<TypeExpr>,
        output: Box<TypeExpr>,
    },
    Mlir(Name),
    Error,
}

/// What stands between `<` and `>`. A bare or dotted name parses as a type; the checker knows if it is a dim.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Type(TypeExpr),
    Dim(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub roles: Vec<(Role, TokenSpan)>,
    pub name: Option<Ident>,
    pub ty: TypeExpr,
}

/// Its value is that of its last statement if that is an expression, and `()` otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Empty at the top level, where the [`Item`] has them.
    pub attributes: Vec<Attribute>,
    pub kind: StatementKind,
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    /// `let`, or `var` if `mutable`. A broken one still binds its names, to an `Error` value.
    Let {
        mutable: bool,
        pattern: Pattern,
        ty: Option<Box<TypeExpr>>,
        value: Expr,
    },
    Assign {
        target: Expr,
        op: Option<BinaryOp>,
        value: Expr,
    },
    For {
        pattern: Pattern,
        over: Expr,
        body: Block,
    },
    While {
        condition: Expr,
        body: Block,
    },
    /// Only a `return` may have a value.
    Exit {
        kind: Exit,
        value: Option<Expr>,
    },
    /// A graph inside a body.
    Graph(Box<Graph>),
    Expr(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Continue,
    Break,
    Return,
}

impl Exit {
    pub fn word(self) -> &'static str {
        match self {
            Exit::Continue => "continue",
            Exit::Break => "break",
            Exit::Return => "return",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// `_` is a name like any other here.
    Name(Ident),
    Tuple(Vec<Pattern>, TokenSpan),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    /// Includes any parentheses around it.
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hole {
    pub value: Expr,
    /// What follows the `:`, if anything.
    pub spec: Name,
    pub after: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Int(i128),
    /// Includes `inf` and `pi`.
    Float(f64),
    /// Separate from `Float`, so that a tree equals itself.
    Nan,
    Bool(bool),
    String(Name),
    /// `f"…"`: the text before the first hole, and each hole with the text after it.
    Format {
        head: Name,
        holes: Vec<Hole>,
    },
    None,
    Name(Name),
    /// `?`, in a shape.
    Unknown,
    /// `..S` or `..`, in a shape or between brackets.
    Run(Option<Ident>),
    Brackets(Vec<Expr>),
    /// `[value; count]`.
    Repeat {
        value: Box<Expr>,
        count: Box<Expr>,
    },
    /// `[element for pattern in over]`.
    Comprehension {
        element: Box<Expr>,
        pattern: Box<Pattern>,
        over: Box<Expr>,
    },
    /// `()`, `(a, b)`, `(a,)` or `(loss = a, n = b)`.
    Tuple(Vec<Arg>),
    /// `a.b`, and `a.0` with the name `0`.
    Slot {
        of: Box<Expr>,
        name: Ident,
    },
    Index {
        of: Box<Expr>,
        subscripts: Vec<Subscript>,
    },
    /// `x |> f(a)` is the call `f(x, a)` with `piped` set, and spans the pipe from `x` on.
    Call {
        callee: Box<Expr>,
        args: Vec<Arg>,
        piped: bool,
    },
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    Binary {
        op: BinaryOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// `a < b <= c`: two comparisons or more in a row.
    Chain {
        first: Box<Expr>,
        rest: Vec<(BinaryOp, Expr)>,
    },
    As {
        value: Box<Expr>,
        ty: Box<TypeExpr>,
    },
    /// `else if` is an `otherwise` block that holds one `If`.
    If {
        condition: Box<Expr>,
        then: Box<Block>,
        otherwise: Option<Box<Block>>,
    },
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub name: Option<Ident>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    /// An index, a tensor of them, a mask, or `none`.
    Expr(Expr),
    Slice {
        start: Option<Expr>,
        stop: Option<Expr>,
        step: Option<Expr>,
        span: TokenSpan,
    },
    Ellipsis(TokenSpan),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Plus,
    Not,
    /// `~`
    Invert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    MatMul,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Mul => "*",
            BinaryOp::Div => "/",
            BinaryOp::FloorDiv => "//",
            BinaryOp::Mod => "%",
            BinaryOp::Pow => "**",
            BinaryOp::MatMul => "@",
            BinaryOp::BitAnd => "&",
            BinaryOp::BitOr => "|",
            BinaryOp::BitXor => "^",
            BinaryOp::ShiftLeft => "<<",
            BinaryOp::ShiftRight => ">>",
            BinaryOp::Eq => "==",
            BinaryOp::Ne => "!=",
            BinaryOp::Lt => "<",
            BinaryOp::Le => "<=",
            BinaryOp::Gt => ">",
            BinaryOp::Ge => ">=",
            BinaryOp::And => "and",
            BinaryOp::Or => "or",
        }
    }
}
