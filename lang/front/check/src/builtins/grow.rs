//! Making a tensor larger: broadcasting, repeating and padding.

use cg_ir::{BinaryOp, Primitive, Reduction, ValueId, ops};
use cg_source::Code;
use cg_types::{Condition, Dim, Extent, Relation, Shape, Storage};

use super::argument::{self, Target};
use super::domain::{self, Domain, apply};
use super::operator::arithmetic;
use super::rule::{self, Argument};
use super::{arrange, compare, convert, index, reduce, reshape, scan};
use crate::context::{Context, Inferred, Operand, Value, counted};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("broadcast_to", [x, shape]) => broadcast_to(cx, x, shape),
        ("tile", [x, reps]) => tile(cx, x, reps),
        ("repeat", [x, repeats, axis]) => repeat(cx, x, repeats, axis),
        ("_pad", [x, low, high, value]) => pad(cx, x, low, high, value),
        _ => return None,
    })
}

fn broadcast_to(cx: &mut Context, x: &Value, shape: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let target = argument::target(cx, shape)?;
    Ok(stretched(cx, &x, target)?.value())
}

pub(super) fn stretched(cx: &mut Context, x: &Operand, target: Target) -> Inferred<Operand> {
    let arguments = [Argument::Tensor(x), Argument::Sizes(target.ir(cx)?, target.shape)];
    rule::apply(cx, Primitive::Broadcast, &arguments, &x.storage)
}

/// `x` with the axis at `position` made `times` as long. The copies are broadcast along a new axis at `copies`, next to
/// it, and the two axes are merged.
fn multiplied(cx: &mut Context, x: &Operand, position: usize, times: &Dim, copies: usize) -> Inferred<Operand> {
    let spaced = arrange::unsqueezed(cx, x, copies)?;
    let shape = spaced.shape.resized(copies, times.clone());
    let copied = stretched(cx, &spaced, Target { shape, vector: None })?;
    reshape::to(cx, &copied, x.shape.resized(position, x.shape.size(position) * times))
}

fn tile(cx: &mut Context, x: &Value, reps: &Value) -> Inferred {
    let mut x = domain::tensor(cx, x, Domain::Any)?;
    for (depth, times) in (1..).zip(argument::integers(cx, reps, "`reps`")?.iter().rev()) {
        argument::at_least(cx, times, 0, "each count")?;
        if x.shape.rank().is_some_and(|rank| rank < depth) {
            x = arrange::unsqueezed(cx, &x, 0)?;
        }
        let axis = -(depth as i64);
        let position = x.shape.position(axis).ok_or_else(|| argument::no_axis(cx, &x, axis, reps, 0))?;
        if times.as_constant() != Some(1) {
            x = multiplied(cx, &x, position, times, position)?;
        }
    }
    cx.retyped(&x.value(), x.ty())
}

fn repeat(cx: &mut Context, x: &Value, repeats: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (x, position) = scan::along(cx, x, axis)?;
    if repeats.is_scalar() {
        let times = argument::size(cx, repeats, "`repeats`")?;
        return Ok(multiplied(cx, &x, position, &times, position + 1)?.value());
    }
    let counts = domain::tensor(cx, repeats, Domain::Integer)?;
    let [Extent::Dim(length)] = &counts.shape.0[..] else {
        return Err(domain::wrong_rank(cx, &counts, "one count, or a vector of them"));
    };
    let message = "`repeat` needs a count for each of the {left} entries along the axis, found {right}";
    rule::same_size(cx, (&x, x.shape.size(position)), (&counts, length), message)?;
    let counts = convert::to(cx, counts, &Storage::I64)?;
    let total = match reduce::known_total(Reduction::Sum, repeats) {
        Some(total) => total,
        None => reduce::over(cx, Reduction::Sum, &counts, None, false).and_then(|sum| cx.integer(&sum.value()))?,
    };
    refuse_negative(cx, &counts)?;
    argument::at_least(cx, &total, 0, "the sum of `repeats`")?;
    let sources = scan::repeated_positions(cx, &counts, &total)?;
    Ok(index::gathered(cx, &x, position, &sources)?.value())
}

fn refuse_negative(cx: &mut Context, counts: &Operand) -> Inferred<()> {
    let is_negative = compare::compare(cx, BinaryOp::Lt, &counts.value(), &Value::dim(0.into(), cx.here))?;
    let is_negative = cx.operand(&is_negative)?;
    let any = reduce::over(cx, Reduction::Any, &is_negative, None, false)?;
    let any = convert::to(cx, any, &Storage::I64)?;
    let none = Condition::new(cx.integer(&any.value())?, Relation::Eq, Dim::from(0));
    cx.require(none, Code::InvalidDim, "`repeat` is given a negative count")
}

/// Each axis that these widths add to, with its size and the two widths.
pub(crate) fn padded_axes(cx: &mut Context, x: &Value, [low, high]: [&Value; 2]) -> Inferred<Vec<(i64, [Dim; 3])>> {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (low, high) = (widths(cx, &x, low, "`low`")?, widths(cx, &x, high, "`high`")?);
    let axis = |position: usize| {
        let [size, low, high] = [&x.shape, &low, &high].map(|shape| shape.0[position].as_dim().cloned());
        Some((x.shape.axis(position), [size?, low?, high?])).filter(|(_, [_, low, high])| low + high != Dim::from(0))
    };
    Ok((0..x.shape.0.len()).filter_map(axis).collect())
}

fn pad(cx: &mut Context, x: &Value, low: &Value, high: &Value, value: &Value) -> Inferred {
    let is_mask = x.storage().map(Storage::base) == Some(&Storage::BOOL);
    let value = if is_mask && value.adapts { convert::converted(cx, value, &Storage::BOOL)? } else { value.clone() };
    let [x, value] = domain::tensors(cx, [x, &value], Domain::Any, None)?;
    if !value.shape.is_scalar() {
        return Err(domain::wrong_rank(cx, &value, "a scalar to pad with"));
    }
    let (low, high) = (widths(cx, &x, low, "`low`")?, widths(cx, &x, high, "`high`")?);
    let mut argument = |widths: Shape| {
        let of_sizes = Shape::of(widths.0.iter().filter_map(Extent::as_dim).cloned());
        Ok(Argument::Sizes(widths_ir(cx, &widths)?, of_sizes))
    };
    let arguments = [Argument::Tensor(&x), argument(low)?, argument(high)?, Argument::Tensor(&value)];
    Ok(rule::apply(cx, Primitive::Pad, &arguments, &x.storage)?.value())
}

/// A width for each size of `x`. Its run, which is never padded, keeps its place among them.
fn widths(cx: &mut Context, x: &Operand, written: &Value, what: &str) -> Inferred<Shape> {
    let mut widths = argument::integers(cx, written, what)?;
    widths.iter().try_for_each(|width| argument::at_least(cx, width, 0, "each width"))?;
    if written.is_scalar() {
        widths = vec![widths[0].clone(); argument::ranked(cx, x)?.len()];
    }
    let sizes = x.shape.0.iter().filter_map(Extent::as_dim).count();
    if widths.len() != sizes {
        let (needed, given) = (counted(sizes, "width", "widths"), widths.len());
        let message = format!("`pad` needs {needed} in {what}, one for each axis of `{}`, found {given}", x.ty());
        let problem = cx.cite_type(cx.diagnostic(Code::RankMismatch, written.span, message), &x.value());
        return cx.fail(match x.shape.run() {
            Some((_, run)) => problem.help(format!("`{run}` is never padded, and takes no width")),
            None => problem,
        });
    }
    let mut widths = Shape::of(widths);
    if let Some((position, run)) = x.shape.run() {
        widths.0.insert(position, Extent::Run(run.clone()));
    }
    Ok(widths)
}

fn widths_ir(cx: &mut Context, widths: &Shape) -> Inferred<ValueId> {
    let Some((position, run)) = widths.run() else { return cx.shape_ir(widths) };
    let run = Value::sizes(&Shape::new(vec![Extent::Run(run.clone())]), cx.here);
    let zeros = arithmetic(cx, BinaryOp::Mul, &run, &Value::dim(0.into(), cx.here))?;
    let [before, after] = [&widths.0[..position], &widths.0[position + 1..]].map(|side| Shape::new(side.to_vec()));
    let inputs = vec![cx.shape_ir(&before)?, cx.ir(&zeros)?, cx.shape_ir(&after)?];
    let length = Shape::of([Dim::wildcard()]);
    Ok(apply(cx, Primitive::Concat(ops::Concat { axis: 0 }), inputs, &Storage::I64, length)?.ir)
}
