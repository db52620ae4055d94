//! What follows a memref's element: strides or an affine map, and a memory space.

use cg_source::limits;

use super::Parsed;
use super::attribute::{Attribute, Usage};
use super::cursor::Cursor;
use crate::affine::{Expr, Operator};
use crate::ty::commas;

/// One result of an affine map, as it is being read.
struct Scope<'a> {
    names: &'a [(&'a str, Expr)],
    /// Simplifying takes more than linear time in their number.
    operators: usize,
}

impl<'a> Cursor<'a> {
    /// The layout and the memory space, each unless it is the default. `rank` is `None` for an unranked memref.
    pub(super) fn layout_and_space(&mut self, rank: Option<usize>) -> Parsed<Vec<String>> {
        let (mut layout, mut space) = (None, None);
        while self.eat(",") {
            let (start, attribute) = (self.mark(), self.attribute()?);
            match attribute.usage {
                _ if space.is_some() => return Err(self.error_at(start, "nothing follows a memref's memory space")),
                Usage::Layout { .. } if rank.is_none() => {
                    return Err(self.error_at(start, "an unranked memref has no layout"));
                }
                Usage::Layout { rank, is_default } => {
                    layout = Some((start, rank, (!is_default).then_some(attribute.text)))
                }
                Usage::Space { is_default } => space = Some((!is_default).then(|| attribute.into_brief())),
                Usage::Nothing => {
                    return Err(self.error_at(
                        start,
                        format!("`{}` is no layout or memory space that MLIR knows", attribute.text),
                    ));
                }
            }
        }
        match (layout, rank) {
            (Some((start, found, _)), Some(rank)) if found != rank => {
                Err(self.error_at(start, format!("the memref has rank {rank}, but its layout has rank {found}")))
            }
            (layout, _) => Ok(layout.and_then(|(.., text)| text).into_iter().chain(space.flatten()).collect()),
        }
    }

    /// `<[4, 1], offset: ?>`
    pub(super) fn strided(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let (strides, mut offset) = (self.list("[", "]", Cursor::stride)?, None);
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            offset = Some(self.stride()?).filter(|offset| offset != "0");
        }
        self.expect(">")?;
        let offset = offset.map(|offset| format!(", offset: {offset}")).unwrap_or_default();
        let usage = Usage::Layout { rank: strides.len(), is_default: false };
        Ok(Attribute::new(format!("strided<[{}]{offset}>", commas(strides)), usage))
    }

    fn stride(&mut self) -> Parsed<String> {
        self.count_node()?;
        if self.eat("?") {
            return Ok("?".to_owned());
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        Ok((sign * self.small_natural()?).to_string())
    }

    /// `<(i, j)[n] -> (i * n + j)>`
    pub(super) fn affine_map(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let mut names = Vec::new();
        let dims = self.declare(["(", ")"], Expr::Dim, &mut names)?;
        let symbols =
            if self.peek() == Some('[') { self.declare(["[", "]"], Expr::Symbol, &mut names)? } else { Vec::new() };
        self.expect("->")?;
        let results = self.list("(", ")", |this| this.sum(&mut Scope { names: &names, operators: 0 }))?;
        self.expect(">")?;
        let usage = Usage::Layout { rank: dims.len(), is_default: results == dims };
        let symbols = if symbols.is_empty() { String::new() } else { format!("[{}]", commas(symbols)) };
        Ok(Attribute::new(format!("affine_map<({}){symbols} -> ({})>", commas(dims), commas(results)), usage))
    }

    fn declare(
        &mut self,
        [open, close]: [&str; 2],
        variable: fn(usize) -> Expr,
        names: &mut Vec<(&'a str, Expr)>,
    ) -> Parsed<Vec<Expr>> {
        let first = names.len();
        self.list(open, close, |this| {
            this.count_node()?;
            let (start, name) = (this.mark(), this.word().ok_or_else(|| this.expected("a name"))?);
            if names.iter().any(|(known, _)| *known == name) {
                return Err(this.error_at(start, format!("`{name}` is named twice")));
            }
            let variable = variable(names.len() - first);
            names.push((name, variable.clone()));
            Ok(variable)
        })
    }

    fn sum(&mut self, scope: &mut Scope<'_>) -> Parsed<Expr> {
        let mut sum = self.product(scope)?;
        loop {
            let start = self.mark();
            let term = if self.eat("+") {
                self.product(scope)?
            } else if self.eat("-") {
                let term = self.product(scope)?;
                self.apply(start, Operator::Mul, [term, Expr::Constant(-1)], scope)?
            } else {
                return Ok(sum);
            };
            sum = self.apply(start, Operator::Add, [sum, term], scope)?;
        }
    }

    fn product(&mut self, scope: &mut Scope<'_>) -> Parsed<Expr> {
        let mut left = self.operand(scope)?;
        loop {
            let (start, divisions) = (self.mark(), [Operator::FloorDiv, Operator::CeilDiv, Operator::Mod]);
            let operator = self.eat("*").then_some(Operator::Mul);
            let Some(operator) = operator.or_else(|| divisions.into_iter().find(|it| self.eat_word(it.spelling())))
            else {
                return Ok(left);
            };
            let right = self.operand(scope)?;
            if right.has_dim() && (operator != Operator::Mul || left.has_dim()) {
                return Err(self.error_at(start, format!("`{}` by a dimension is not affine", operator.spelling())));
            }
            left = self.apply(start, operator, [left, right], scope)?;
        }
    }

    fn operand(&mut self, scope: &mut Scope<'_>) -> Parsed<Expr> {
        let start = self.mark();
        self.nested(|this| match this.word() {
            Some(name) => {
                let known = scope.names.iter().find(|(known, _)| *known == name).map(|(_, variable)| variable.clone());
                known.ok_or_else(|| this.error_at(start, format!("the map has no `{name}`")))
            }
            None if this.eat("(") => this.sum(scope).and_then(|inner| this.expect(")").map(|()| inner)),
            None if this.eat("-") => {
                let operand = this.operand(scope)?;
                this.apply(start, Operator::Mul, [operand, Expr::Constant(-1)], scope)
            }
            None => this.small_natural().map(Expr::Constant),
        })
    }

    fn apply(&self, at: usize, operator: Operator, [left, right]: [Expr; 2], scope: &mut Scope<'_>) -> Parsed<Expr> {
        scope.operators += 1;
        if scope.operators > limits::NESTING {
            return Err(self.past_limit(at, "an affine expression", limits::NESTING, "operators"));
        }
        operator.apply(&left, &right).ok_or_else(|| self.past_limit(at, "a constant", 64, "bits"))
    }
}
