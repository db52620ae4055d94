//! The derivatives of linear algebra. `t(x)` is a transpose, and `dx` the cotangent of `x`.

use std::cell::RefCell;
use std::ops::{Add, Mul, Sub};

use cg_types::Storage;

use super::Linalg;
use crate::ops::{BinaryOp, Subscript, SwapAxes, UnaryOp};
use crate::rules::*;

/// A batch of matrices that is being built, so that a formula can be written as one. `*` is the matrix product.
#[derive(Clone, Copy)]
struct Matrix<'a, 'b>(ValueId, &'a RefCell<&'b mut Builder>);

pub fn pull_back(op: Linalg, back: &mut Pullback) {
    let (inputs, output, cotangent) = (back.inputs, back.output, back.cotangent);
    let terms: Vec<ValueId> = {
        let build = RefCell::new(&mut *back.build);
        let [a, y, dy] = [inputs[0], output, cotangent].map(|value| Matrix(value, &build));
        let terms = match op {
            Linalg::Solve => {
                let db = a.t().solve(dy);
                vec![(db * y.t()).negated(), db]
            }
            Linalg::Pinv => {
                let (left, right) = (dy.t() * y * y.t(), y.t() * y * dy.t());
                vec![left - a * (y * left) + right - right * y * a - y.t() * dy * y.t()]
            }
            Linalg::Slogdet => {
                let identity = a.masked_like(BinaryOp::Eq, a.filled(1.0));
                vec![a.t().solve(identity).each(BinaryOp::MulOrZero, dy.rows(dy.integer(1), dy.integer(1)))]
            }
            Linalg::Cholesky => {
                let inner = (y.t() * dy).mirrored().halved();
                vec![y.t().solve(y.t().solve(inner).t()).symmetric()]
            }
            Linalg::Qr => vec![qr(a, y, dy)],
            Linalg::Eigh => vec![eigh(a, y, dy)],
            Linalg::Svd => vec![svd(a, y, dy)],
        };
        terms.into_iter().map(|term| term.0).collect()
    };
    inputs.iter().zip(terms).for_each(|(&input, term)| back.give(input, |_| term));
}

fn qr<'a, 'b>(a: Matrix<'a, 'b>, y: Matrix<'a, 'b>, dy: Matrix<'a, 'b>) -> Matrix<'a, 'b> {
    let (m, n) = (a.size(-2), a.size(-1));
    let [(q, r), (dq, dr)] = [y, dy].map(|it| (it.rows(a.integer(0), m), it.rows(m, n)));
    let inner = (r * dr.t() - dq.t() * q).mirrored();
    r.solve((dq + q * inner).t()).t()
}

fn eigh<'a, 'b>(a: Matrix<'a, 'b>, y: Matrix<'a, 'b>, dy: Matrix<'a, 'b>) -> Matrix<'a, 'b> {
    let (one, n) = (a.integer(1), a.size(-1));
    let [(values, v), (dvalues, dv)] = [y, dy].map(|it| (it.rows(a.integer(0), one), it.rows(one, n)));
    let turns = (v.t() * dv).over_gaps(values);
    (v * (turns + turns.masked_like(BinaryOp::Eq, dvalues)) * v.t()).symmetric()
}

fn svd<'a, 'b>(a: Matrix<'a, 'b>, y: Matrix<'a, 'b>, dy: Matrix<'a, 'b>) -> Matrix<'a, 'b> {
    let (one, m, n) = (a.integer(1), a.size(-2), a.size(-1));
    let after = a.1.borrow_mut().binary(BinaryOp::Add, m, one);
    let [(u, s, v), (du, ds, dv)] = [y, dy].map(|it| (it.rows(a.integer(0), m), it.rows(m, one), it.rows(after, n)));
    let (of_u, of_v) = (u.t() * du, v.t() * dv);
    let turns = (of_u - of_u.t()).each(BinaryOp::Mul, s) + (of_v - of_v.t()).each(BinaryOp::Mul, s.t());
    let inner = turns.over_gaps(s.each(BinaryOp::Mul, s)) + turns.masked_like(BinaryOp::Eq, ds);
    // What leaves the span of the thin factors.
    let [beside_u, beside_v] = [du - u * of_u, dv - v * of_v].map(|it| it.each(BinaryOp::DivOrZero, s));
    (u * inner + beside_u) * v.t() + u * beside_v.t()
}

impl Matrix<'_, '_> {
    fn made(self, make: impl FnOnce(&mut Builder) -> ValueId) -> Self {
        Matrix(make(&mut self.1.borrow_mut()), self.1)
    }

    fn integer(self, value: i64) -> ValueId {
        self.1.borrow_mut().integer(value)
    }

    fn size(self, axis: i64) -> ValueId {
        self.1.borrow_mut().size(self.0, axis)
    }

    fn filled(self, value: f64) -> Self {
        self.made(|build| build.filled(value, self.0))
    }

    fn t(self) -> Self {
        self.made(|build| build.apply(Primitive::SwapAxes(SwapAxes(-1, -2)), &[self.0]))
    }

    fn rows(self, start: ValueId, count: ValueId) -> Self {
        self.made(|build| build.slice(self.0, -2, start, count))
    }

    fn solve(self, b: Self) -> Self {
        self.made(|build| build.apply(Primitive::Linalg(Linalg::Solve), &[self.0, b.0]))
    }

    fn each(self, op: BinaryOp, other: Self) -> Self {
        self.made(|build| build.apply(Primitive::Binary(op), &[self.0, other.0]))
    }

    fn negated(self) -> Self {
        self.made(|build| build.unary(UnaryOp::Neg, self.0))
    }

    fn halved(self) -> Self {
        self.made(|build| build.with_number(BinaryOp::Mul, self.0, 0.5))
    }

    fn symmetric(self) -> Self {
        (self + self.t()).halved()
    }

    /// A square matrix of this size that is `values` where `row relation column`, and elsewhere zero.
    fn masked_like(self, relation: BinaryOp, values: Self) -> Self {
        let size = self.size(-1);
        self.made(|build| {
            let columns = build.unranked(Primitive::Iota, vec![size], Storage::I64);
            let rows = build.part(columns, vec![Subscript::Whole, Subscript::NewAxis], &[]);
            let (mask, zero) = (build.binary(relation, rows, columns), build.number(0.0, values.0));
            build.unranked(Primitive::Select, vec![mask, values.0, zero], build.storage(values.0))
        })
    }

    /// Its lower triangle, on both sides of the diagonal.
    fn mirrored(self) -> Self {
        self.masked_like(BinaryOp::Ge, self) + self.masked_like(BinaryOp::Gt, self).t()
    }

    /// Off the diagonal, each element over the difference between its column's and its row's entry in a row of `values`.
    fn over_gaps(self, values: Self) -> Self {
        let gaps = values - values.t() + self.masked_like(BinaryOp::Eq, self.filled(1.0));
        self.masked_like(BinaryOp::Ne, self).each(BinaryOp::DivOrZero, gaps)
    }
}

impl Add for Matrix<'_, '_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.each(BinaryOp::Add, other)
    }
}

impl Sub for Matrix<'_, '_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.each(BinaryOp::Sub, other)
    }
}

impl Mul for Matrix<'_, '_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.made(|build| build.apply(Primitive::MatMul, &[self.0, other.0]))
    }
}
