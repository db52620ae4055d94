//! NumPy's indexing, to read and to update.

use cg_ir::{Primitive, ops};
use cg_source::{Code, Diagnostic, TokenSpan};
use cg_types::{Class, Dim, Storage};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::slice::{self, Bound, Position};
use crate::context::{Context, Inferred, Known, Number, Operand, Reported, Value, counted};

#[expect(clippy::large_enum_variant, reason = "a few exist at a time, while one expression is checked")]
pub(crate) enum Subscript {
    /// An integer, a tensor of them, a mask, or `none`.
    Value(Bound),
    Slice {
        start: Option<Bound>,
        stop: Option<Bound>,
        step: Option<Value>,
        span: TokenSpan,
    },
    Ellipsis(TokenSpan),
}

/// Subscripts as the IR has them, and their inputs.
#[derive(Default)]
struct Selection {
    subscripts: Vec<cg_ir::Subscript>,
    inputs: Vec<Selector>,
}

enum Selector {
    Tensor(Operand),
    Integer(Argument<'static>),
}

impl Selection {
    /// Its inputs, after `operands`.
    fn arguments<'a>(&'a self, operands: &[&'a Operand]) -> Vec<Argument<'a>> {
        let own = self.inputs.iter().map(|input| match input {
            Selector::Tensor(tensor) => Argument::Tensor(tensor),
            Selector::Integer(integer) => integer.clone(),
        });
        operands.iter().copied().map(Argument::Tensor).chain(own).collect()
    }
}

pub(crate) fn read(cx: &mut Context, of: &Value, subscripts: &[Subscript]) -> Inferred {
    let entries = known_elements(cx, of, subscripts);
    if let Some(entries) = entries.clone().filter(|_| of.adapts) {
        return Ok(entries);
    }
    let x = indexable(cx, of)?;
    let selection = select(cx, &x, subscripts)?;
    let index = Primitive::Index(ops::Index(selection.subscripts.clone()));
    let part = rule::apply(cx, index, &selection.arguments(&[&x]), &x.storage)?;
    Ok(part.value().with_known(entries.map_or(Known::Nothing, |entries| entries.known)))
}

/// `of[index]`
pub(crate) fn row(cx: &mut Context, of: &Value, index: i64) -> Inferred {
    read(cx, of, &[Subscript::Value(Bound { value: Value::dim(index.into(), of.span), negated: false })])
}

pub(crate) fn update(cx: &mut Context, of: &Value, subscripts: &[Subscript], part: &Value) -> Inferred {
    let x = indexable(cx, of)?;
    let selection = select(cx, &x, subscripts)?;
    let adapted = cx.adapt(part, &x.storage)?;
    let new = domain::as_declared(cx, &adapted)?;
    // A literal has no meaning of its own, so it may stand in a tensor of a declared storage.
    let is_literal = part.ir.is_none() && new.storage == *x.storage.base();
    if !is_literal && !new.storage.flows_into(&x.storage) {
        let message = format!("expected `{}` to put in this tensor, found `{}`", x.storage, new.storage);
        let problem = cx.cite_storage(cx.diagnostic(Code::StorageMismatch, part.span, message), of);
        return cx.fail(cx.offer_conversion(cx.cite_storage(problem, &adapted), &adapted, &x.storage));
    }
    let update = Primitive::Update(ops::Update(selection.subscripts.clone()));
    Ok(rule::apply(cx, update, &selection.arguments(&[&x, &new]), &x.storage)?.value())
}

/// `x` with its axis at `position` indexed by `positions`.
pub(super) fn gathered(cx: &mut Context, x: &Operand, position: usize, positions: &Operand) -> Inferred<Operand> {
    let gather = Primitive::Index(ops::Index(rule::subscripts(&x.shape, &[position], cg_ir::Subscript::Positions)));
    rule::apply(cx, gather, &Argument::tensors([x, positions]), &x.storage)
}

/// Checks the least and the greatest of some constant indices against the axis of `x` at `position`.
pub(super) fn require_known_positions(cx: &mut Context, x: &Operand, position: usize, indices: &Value) -> Inferred<()> {
    let numbers = indices.numbers().unwrap_or_default().iter().filter_map(Number::as_integer);
    for extreme in [numbers.clone().max(), numbers.min()].into_iter().flatten() {
        let bound = Bound { value: Value::number(Number::integer(extreme), indices.span), negated: false };
        slice::locate(cx, x, position, &bound, Position::Element)?;
    }
    Ok(())
}

fn indexable(cx: &mut Context, of: &Value) -> Inferred<Operand> {
    if of.storage().is_some_and(domain::holds_elements) {
        return domain::as_declared(cx, of);
    }
    cx.name_operation("[…]");
    cx.refuse_foreign(of)?;
    let message = format!("only a tensor or a list can be indexed, and this is {}", of.described());
    // No edit would do where it is being assigned to.
    cx.fail(Diagnostic { fix: None, ..cx.offer_tensor(cx.diagnostic(Code::TypeMismatch, of.span, message), of) })
}

/// A constant index or slice of an `i64` vector whose elements are known, such as a shape.
fn known_elements(cx: &Context, of: &Value, subscripts: &[Subscript]) -> Option<Value> {
    let numbers = of.numbers().filter(|_| of.storage() == Some(&Storage::I64))?;
    let ([subscript], Some(1)) = (subscripts, of.shape()?.rank()) else { return None };
    let run = numbers.iter().position(|number| matches!(number, Number::Run(_)));
    let constant = |value: &Value| i64::try_from(value.as_number()?.as_integer()?).ok();
    // The offset of the entry that a bound addresses. One on the far side of a run has none.
    let gap = |bound: &Bound| {
        let index = constant(&bound.value).filter(|&index| index < 0 || !bound.negated)?;
        let gap = usize::try_from(if index < 0 { index + numbers.len() as i64 } else { index }).ok()?;
        (gap <= numbers.len() && run.is_none_or(|run| (index < 0) == (gap > run))).then_some(gap)
    };
    match subscript {
        Subscript::Value(index) => {
            let entry = numbers.get(gap(index).filter(|&gap| Some(gap) != run)?)?;
            Some(Value::number(entry.clone(), cx.here))
        }
        Subscript::Slice { start, stop, step, .. } => {
            let range = start.as_ref().map_or(Some(0), gap)?..stop.as_ref().map_or(Some(numbers.len()), gap)?;
            let mut entries = numbers.get(range)?.to_vec();
            match step.as_ref().map_or(Some(1), constant)? {
                1 => {}
                -1 if start.is_none() && stop.is_none() && run.is_none() => entries.reverse(),
                _ => return None,
            }
            Some(Value::vector(entries.into(), cx.here))
        }
        Subscript::Ellipsis(_) => None,
    }
}

fn is_mask(value: &Value) -> bool {
    value.storage().map(Storage::base) == Some(&Storage::BOOL)
}

/// How many entries of the shape a subscript uses up, not counting what `...` stands for.
fn width(subscript: &Subscript) -> usize {
    match subscript {
        Subscript::Value(Bound { value, .. }) if value.is_none() => 0,
        Subscript::Value(Bound { value, .. }) if is_mask(value) => value.shape().map_or(0, |shape| shape.0.len()),
        Subscript::Value(_) | Subscript::Slice { .. } => 1,
        Subscript::Ellipsis(_) => 0,
    }
}

/// How many entries of the shape of `x` are left for `...`, written or not.
fn rest_width(cx: &mut Context, x: &Operand, subscripts: &[Subscript]) -> Inferred<usize> {
    let mut ellipses = subscripts.iter().filter(|subscript| matches!(subscript, Subscript::Ellipsis(_)));
    if let Some(&Subscript::Ellipsis(second)) = ellipses.nth(1) {
        return cx.error_at(Code::RankMismatch, second, "an index has at most one `...`");
    }
    let used: usize = subscripts.iter().map(width).sum();
    x.shape.0.len().checked_sub(used).ok_or_else(|| match x.shape.rank() {
        Some(rank) => {
            let message = format!("`{}` has {}, but this indexes {used}", x.ty(), counted(rank, "axis", "axes"));
            cx.report(cx.cite_type(cx.problem(Code::RankMismatch, message), &x.value()))
        }
        None => into_run(cx, x),
    })
}

fn into_run(cx: &mut Context, x: &Operand) -> Reported {
    let message = format!("this indexes an axis that `{}` may not have", x.ty());
    let problem = cx.cite_type(cx.problem(Code::RankMismatch, message), &x.value());
    cx.report(problem.help(match x.shape.run() {
        Some((_, run)) if run.name.is_some() => format!("step over `{run}` with `...`, as in `x[..., 0]`"),
        _ => domain::UNRANKED.to_owned(),
    }))
}

fn select(cx: &mut Context, x: &Operand, subscripts: &[Subscript]) -> Inferred<Selection> {
    let rest = rest_width(cx, x, subscripts)?;
    let (mut selection, mut position) = (Selection::default(), 0);
    for subscript in subscripts {
        selection.subscripts.push(match subscript {
            Subscript::Ellipsis(_) => cg_ir::Subscript::Rest,
            Subscript::Value(Bound { value, .. }) if value.is_none() => cg_ir::Subscript::NewAxis,
            Subscript::Value(Bound { value, .. }) if is_mask(value) => {
                selection.inputs.push(Selector::Tensor(domain::tensor(cx, value, Domain::Bool)?));
                cg_ir::Subscript::Mask
            }
            _ if x.shape.0[position].as_dim().is_none() => return Err(into_run(cx, x)),
            Subscript::Slice { start: None, stop: None, step: None, .. } => cg_ir::Subscript::Whole,
            Subscript::Slice { start, stop, step, span } => {
                let bounds = [start.as_ref(), stop.as_ref()];
                let range = cx.at(*span, |cx| slice::range(cx, x, position, bounds, step.as_ref()))?;
                selection.inputs.extend(range.arguments(cx)?.map(Selector::Integer));
                cg_ir::Subscript::Slice
            }
            Subscript::Value(Bound { value, .. }) if !value.storage().is_some_and(|it| it.is(Class::Int)) => {
                return Err(not_an_index(cx, value));
            }
            Subscript::Value(index) if index.value.is_scalar() => {
                let at = slice::locate(cx, x, position, index, Position::Element)?;
                let ir = cx.ir(&Value::dim(at.clone(), cx.here))?;
                selection.inputs.push(Selector::Integer(Argument::integer(ir, at)));
                cg_ir::Subscript::At
            }
            Subscript::Value(Bound { value, .. }) => {
                require_known_positions(cx, x, position, value)?;
                selection.inputs.push(Selector::Tensor(domain::tensor(cx, value, Domain::Integer)?));
                cg_ir::Subscript::Positions
            }
        });
        position += if matches!(subscript, Subscript::Ellipsis(_)) { rest } else { width(subscript) };
    }
    Ok(selection)
}

fn not_an_index(cx: &mut Context, value: &Value) -> Reported {
    let message = format!("expected an integer, a tensor of them or a mask as an index, found {}", value.described());
    let problem = cx.diagnostic(Code::TypeMismatch, value.span, message);
    cx.report(match value.adapts && value.is_scalar() {
        true => problem.help("`//` divides integers, and `/` always gives a float"),
        false => cx.offer_conversion(problem, value, &Storage::I64),
    })
}

/// `0..count`, as `i64`.
pub(crate) fn iota(cx: &mut Context, count: &Dim) -> Inferred<Operand> {
    let count = Argument::integer(cx.dim_ir(count), count.clone());
    rule::apply(cx, Primitive::Iota, &[count], &Storage::I64)
}
