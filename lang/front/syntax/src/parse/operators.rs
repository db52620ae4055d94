//! Precedence and the pipe rule. The grammar reads operators as a flat list, so it never backtracks over them.

use cg_source::{Code, Diagnostic, TokenSpan};

use crate::ast::{Arg, BinaryOp, Expr, ExprKind, UnaryOp};

/// Python's, from the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Pipe,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Postfix,
}

impl Precedence {
    pub const COUNT: usize = Precedence::Postfix as usize + 1;

    pub fn of(op: BinaryOp) -> Precedence {
        use BinaryOp::*;
        match op {
            Or => Precedence::Or,
            And => Precedence::And,
            Eq | Ne | Lt | Le | Gt | Ge => Precedence::Comparison,
            BitOr => Precedence::BitOr,
            BitXor => Precedence::BitXor,
            BitAnd => Precedence::BitAnd,
            ShiftLeft | ShiftRight => Precedence::Shift,
            Add | Sub => Precedence::Sum,
            Mul | Div | FloorDiv | Mod | MatMul => Precedence::Product,
            Pow => Precedence::Power,
        }
    }
}

/// An operand, and the prefix operators before it.
pub(super) type Operand = (Vec<(UnaryOp, TokenSpan)>, Expr);

/// An operator that waits for its right operand.
enum Pending {
    Prefix(UnaryOp, TokenSpan),
    Infix(Expr, BinaryOp),
}

impl Pending {
    fn precedence(&self) -> Precedence {
        match self {
            Pending::Prefix(UnaryOp::Not, _) => Precedence::Not,
            Pending::Prefix(..) => Precedence::Sign,
            Pending::Infix(_, op) => Precedence::of(*op),
        }
    }

    fn apply(self, right: Expr) -> Expr {
        match self {
            Pending::Prefix(op, span) => {
                Expr { span: span.to(right.span), kind: ExprKind::Unary { op, operand: Box::new(right) } }
            }
            Pending::Infix(left, op) => Expr { span: left.span.to(right.span), kind: binary(left, op, right) },
        }
    }
}

pub(super) fn associate(first: Operand, rest: Vec<(BinaryOp, Operand)>) -> Expr {
    if first.0.is_empty() && rest.is_empty() {
        return first.1;
    }
    let prefixes = |row: Vec<(UnaryOp, TokenSpan)>| row.into_iter().map(|(op, span)| Pending::Prefix(op, span));
    let mut pending: Vec<Pending> = prefixes(first.0).collect();
    let mut current = first.1;
    for (op, (before, operand)) in rest {
        // `**` is right-associative, and no pending operator binds more tightly.
        while let Some(done) = pending.pop_if(|it| op != BinaryOp::Pow && it.precedence() >= Precedence::of(op)) {
            current = done.apply(current);
        }
        pending.push(Pending::Infix(current, op));
        pending.extend(prefixes(before));
        current = operand;
    }
    pending.into_iter().rfold(current, |right, waiting| waiting.apply(right))
}

fn binary(left: Expr, op: BinaryOp, right: Expr) -> ExprKind {
    let compares = |op| Precedence::of(op) == Precedence::Comparison;
    let continues_chain = compares(op) && bare_operator(&left).is_some_and(|(op, ..)| compares(op));
    match left.kind {
        ExprKind::Binary { op: first_op, left: first, right: middle } if continues_chain => {
            ExprKind::Chain { first, rest: vec![(first_op, *middle), (op, right)] }
        }
        ExprKind::Chain { first, mut rest } if continues_chain => {
            rest.push((op, right));
            ExprKind::Chain { first, rest }
        }
        _ => ExprKind::Binary { op, left: Box::new(left), right: Box::new(right) },
    }
}

/// The binary operator of an expression in no parentheses, with its first and last operands.
fn bare_operator(expr: &Expr) -> Option<(BinaryOp, &Expr, &Expr)> {
    let (op, first, last) = match &expr.kind {
        ExprKind::Binary { op, left, right } => (*op, &**left, &**right),
        ExprKind::Chain { first, rest } => rest.last().map(|(op, last)| (*op, &**first, last))?,
        ExprKind::Unary { operand, .. } if operand.span.end == expr.span.end => return bare_operator(operand),
        _ => return None,
    };
    (first.span.start == expr.span.start).then_some((op, first, last))
}

/// `value |> stage`, where `pipe` is the span of the `|>`.
pub(super) fn pipe(value: Expr, pipe: TokenSpan, stage: Expr) -> Result<Expr, Box<Diagnostic<TokenSpan>>> {
    if let Some(error) = ambiguity(&value, pipe, &stage) {
        return Err(error.into());
    }
    let span = value.span.to(stage.span);
    let (callee, mut args) = match stage.kind {
        ExprKind::Call { callee, args, piped: false } => (callee, args),
        _ => (Box::new(stage), Vec::new()),
    };
    args.insert(0, Arg { name: None, value });
    Ok(Expr { kind: ExprKind::Call { callee, args, piped: true }, span })
}

fn ambiguity(value: &Expr, pipe: TokenSpan, stage: &Expr) -> Option<Diagnostic<TokenSpan>> {
    let operands = |from, pick: for<'a> fn(&'a Expr, &'a Expr) -> &'a Expr| {
        std::iter::successors(Some(from), move |&expr| bare_operator(expr).map(|(_, first, last)| pick(first, last)))
    };
    let source = operands(value, |_, last| last).last()?;
    let target = operands(stage, |first, _| first).last()?;
    let error = |with: &str, help: String, call: &Expr| {
        Diagnostic::new(Code::AmbiguousPipe, pipe, format!("mixing `|>` with {with} needs parentheses"))
            .help(help)
            .surround(source.span.to(call.span), "(", ")")
    };
    if let Some((op, ..)) = bare_operator(value) {
        let op = op.symbol();
        let error = error(&format!("`{op}`"), format!("write `a {op} (b |> f)` or `(a {op} b) |> f`"), target);
        // Either may be meant.
        return Some(Diagnostic { fix: None, ..error });
    }
    if let Some((op, ..)) = bare_operator(stage) {
        let op = op.symbol();
        return Some(error(&format!("`{op}`"), format!("write `(a |> f) {op} b`"), target));
    }
    let selected_from = std::iter::successors(Some(stage), |expr| match &expr.kind {
        ExprKind::Slot { of, .. } | ExprKind::Index { of, .. } => Some(of),
        _ => None,
    });
    let call = selected_from.skip(1).find(|expr| matches!(expr.kind, ExprKind::Call { .. }))?;
    Some(error("a slot or an index of the result", "write `(x |> f(a)).slot`".to_owned(), call))
}
