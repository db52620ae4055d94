//! Reading the arguments that are not data: axes, flags, sizes and shapes.

use cg_ir::ValueId;
use cg_source::{Code, limits};
use cg_types::{Class, Condition, Dim, Extent, Relation, Shape, Storage};

use super::domain::{self, Domain};
use super::{convert, rule};
use crate::context::{Context, Inferred, Number, Operand, Reported, Value, counted, propagate};

/// A shape that an operation is asked for.
pub(super) struct Target {
    pub shape: Shape,
    /// The `i64` vector that holds it, if its sizes are known only at run time.
    pub vector: Option<Operand>,
}

impl Target {
    pub fn ir(&self, cx: &mut Context) -> Inferred<ValueId> {
        self.vector.as_ref().map_or_else(|| cx.shape_ir(&self.shape), |vector| Ok(vector.ir))
    }
}

fn not_constant(cx: &mut Context, value: &Value, what: &str) -> Reported {
    let message = format!("`{}` needs {what} to be a constant", cx.operation);
    let problem = cx.diagnostic(Code::NotConstant, value.span, message);
    cx.report(problem.help("the result's type depends on it, so it must be known when checking"))
}

pub(super) fn flag(cx: &mut Context, value: &Value, name: &str) -> Inferred<bool> {
    match value.as_bool() {
        Some(flag) => Ok(flag),
        None if value.is_scalar() && value.storage() == Some(&Storage::BOOL) => {
            Err(not_constant(cx, value, &format!("`{name}`")))
        }
        None => Err(cx.expected(&format!("`true` or `false` for `{name}`"), value)),
    }
}

pub(super) fn integer(cx: &mut Context, value: &Value) -> Inferred<Dim> {
    if value.as_number().is_some_and(Number::is_float) {
        let message = format!("`{}` expects an integer, found a fraction", cx.operation);
        let problem = cx.diagnostic(Code::TypeMismatch, value.span, message);
        return cx.fail(problem.help("`//` divides integers, and `/` always gives a float"));
    }
    cx.integer(value)
}

pub(super) fn constant(cx: &mut Context, value: &Value, what: &str) -> Inferred<i64> {
    integer(cx, value)?.as_constant().ok_or_else(|| not_constant(cx, value, what))
}

/// An integer that is not negative.
pub(super) fn size(cx: &mut Context, value: &Value, what: &str) -> Inferred<Dim> {
    let size = integer(cx, value)?;
    at_least(cx, &size, 0, what)?;
    Ok(size)
}

pub(super) fn at_least(cx: &mut Context, dim: &Dim, least: i64, what: &str) -> Inferred<()> {
    cx.refuse_fault(dim)?;
    let message = format!("`{}` needs {what} to be at least {least}, found {{left}}", cx.operation);
    cx.require(Condition::new(dim.clone(), Relation::Ge, Dim::from(least)), Code::InvalidDim, &message)
}

/// The entries of a lone integer, or of a vector or tuple of them. `None` for a vector whose elements are unknown.
fn entries(cx: &mut Context, value: &Value) -> Inferred<Option<Vec<Extent>>> {
    let Some(shape) = value.shape() else {
        let Some(parts) = cx.parts(value)? else { return Err(cx.expected("a list of integers", value)) };
        return parts.iter().map(|part| integer(cx, part).map(Extent::Dim)).collect::<Inferred<_>>().map(Some);
    };
    match (shape.rank(), value.numbers()) {
        (Some(0), _) => Ok(Some(vec![Extent::Dim(integer(cx, value)?)])),
        (Some(1), Some(numbers)) => {
            let entry = |number: &Number| match number {
                Number::Run(run) => Ok(Extent::Run(run.clone())),
                other => integer(cx, &Value::number(other.clone(), value.span)).map(Extent::Dim),
            };
            numbers.iter().map(entry).collect::<Inferred<_>>().map(Some)
        }
        (Some(1), None) if value.storage().is_some_and(|storage| storage.is(Class::Int)) => Ok(None),
        _ => Err(cx.expected("a list of integers", value)),
    }
}

/// A lone integer, or a vector or tuple of them whose length is a constant.
pub(super) fn integers(cx: &mut Context, value: &Value, what: &str) -> Inferred<Vec<Dim>> {
    let dims = match entries(cx, value)? {
        Some(entries) => Shape::new(entries).dims(),
        None => elements(cx, value)?,
    };
    dims.ok_or_else(|| not_constant(cx, value, &format!("the length of {what}")))
}

/// A variable for each element of a short integer vector.
fn elements(cx: &mut Context, vector: &Value) -> Inferred<Option<Vec<Dim>>> {
    let length = vector.shape().and_then(|shape| shape.count().as_constant());
    let Some(length) = length.filter(|&length| length <= limits::RANK as i64) else { return Ok(None) };
    let vector = domain::as_declared(cx, vector)?;
    let element = |at: i64| rule::index_at(cx, &vector, &[0], &at.into()).and_then(|it| cx.integer(&it.value()));
    (0..length).map(element).collect::<Inferred<_>>().map(Some)
}

pub(super) fn constants(cx: &mut Context, value: &Value, what: &str) -> Inferred<Vec<i64>> {
    let dims = integers(cx, value, what)?;
    within_rank(cx, dims.len() as i64)?;
    let constants: Option<Vec<i64>> = dims.iter().map(Dim::as_constant).collect();
    constants.ok_or_else(|| not_constant(cx, value, what))
}

fn within_rank(cx: &mut Context, rank: i64) -> Inferred<i64> {
    if rank > limits::RANK as i64 {
        return cx.error(Code::LimitExceeded, format!("rank {rank} is past the limit of {}", limits::RANK));
    }
    Ok(rank)
}

/// A shape in which a size may still be negative.
pub(super) fn unchecked_target(cx: &mut Context, value: &Value) -> Inferred<Target> {
    if let Some(entries) = entries(cx, value)? {
        within_rank(cx, entries.len() as i64)?;
        return Ok(Target { shape: with_one_run(cx, Shape::new(entries))?, vector: None });
    }
    let vector = domain::tensor(cx, value, Domain::Integer)?;
    let shape = match vector.shape.count().as_constant() {
        Some(rank) => {
            let size = |at| propagate::known_size(cx, value, at as usize).unwrap_or_else(Dim::wildcard);
            let shape = Shape::of((0..rank.min(limits::RANK as i64)).map(size));
            within_rank(cx, rank).map(|_| shape)?
        }
        None => Shape::new(vec![Extent::wildcard()]),
    };
    Ok(Target { shape, vector: Some(convert::to(cx, vector, &Storage::I64)?) })
}

pub(super) fn target(cx: &mut Context, value: &Value) -> Inferred<Target> {
    let target = unchecked_target(cx, value)?;
    for size in target.shape.0.iter().filter_map(Extent::as_dim).filter(|_| target.vector.is_none()) {
        at_least(cx, size, 0, "each size")?;
    }
    Ok(target)
}

fn with_one_run(cx: &mut Context, shape: Shape) -> Inferred<Shape> {
    if shape.0.iter().filter(|extent| extent.as_dim().is_none()).count() > 1 {
        let message = format!("`{}` would give the shape {shape}, but a shape has at most one run", cx.operation);
        return cx.error(Code::RankMismatch, message);
    }
    Ok(shape)
}

/// The position in `x`'s shape that one axis addresses.
pub(super) fn axis(cx: &mut Context, x: &Operand, axis: &Value) -> Inferred<usize> {
    let number = constant(cx, axis, "its axis")?;
    x.shape.position(number).ok_or_else(|| no_axis(cx, x, number, axis, 0))
}

/// The positions that an axis or a list of them addresses, in the order given.
pub(super) fn axes(cx: &mut Context, x: &Operand, axes: &Value) -> Inferred<Vec<usize>> {
    let mut positions = Vec::new();
    for number in constants(cx, axes, "each axis")? {
        let position = x.shape.position(number).ok_or_else(|| no_axis(cx, x, number, axes, 0))?;
        if positions.contains(&position) {
            return Err(repeated_axis(cx, number, axes));
        }
        positions.push(position);
    }
    Ok(positions)
}

/// The shape of `x` with a 1 inserted at each of the axes `numbers` of the result, and their positions in order.
pub(super) fn new_axes(
    cx: &mut Context,
    x: &Operand,
    numbers: &[i64],
    written: &Value,
) -> Inferred<(Shape, Vec<usize>)> {
    let rank = (x.shape.0.len() + numbers.len()) as i64;
    let mut places: Vec<(i64, i64)> = numbers.iter().map(|&it| (if it < 0 { it + rank } else { it }, it)).collect();
    places.sort_unstable();
    if let Some(pair) = places.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(repeated_axis(cx, pair[1].1, written));
    }
    if let Some(&(_, number)) = places.iter().find(|(position, _)| !(0..rank).contains(position)) {
        return Err(no_axis(cx, x, number, written, numbers.len()));
    }
    let mut shape = x.shape.clone();
    places.iter().for_each(|&(position, _)| shape.0.insert(position as usize, Extent::Dim(1.into())));
    let position = |&(_, number): &(i64, i64)| {
        shape.position(number).ok_or_else(|| no_axis(cx, x, number, written, numbers.len()))
    };
    let positions = places.iter().map(position).collect::<Inferred<_>>()?;
    Ok((shape, positions))
}

fn repeated_axis(cx: &mut Context, number: i64, written: &Value) -> Reported {
    let message = format!("`{}` is given axis {number} twice", cx.operation);
    cx.report(cx.diagnostic(Code::InvalidAxis, written.span, message))
}

/// Reports an axis that `x` would not have, even with `added` new ones.
pub(super) fn no_axis(cx: &mut Context, x: &Operand, number: i64, written: &Value, added: usize) -> Reported {
    let verb = if added == 0 { "find" } else { "add" };
    let message = format!("`{}` cannot {verb} axis {number} in `{}`", cx.operation, x.ty());
    let problem = cx.cite_type(cx.diagnostic(Code::InvalidAxis, written.span, message), &x.value());
    let rank = x.shape.0.len() + added;
    let help = match x.shape.run() {
        Some((_, run)) if run.name.is_none() => domain::UNRANKED.to_owned(),
        Some((_, run)) => format!("axes address only the dims outside `{run}`, each counted from its own end"),
        None if rank == 0 => "a scalar has no axes".to_owned(),
        None => {
            let owner = if added == 0 { "it" } else { "the result" };
            format!("{owner} has {}: 0 to {}, or -{rank} to -1", counted(rank, "axis", "axes"), rank - 1)
        }
    };
    cx.report(problem.help(help))
}

/// The sizes of a tensor whose rank has to be known.
pub(super) fn ranked(cx: &mut Context, x: &Operand) -> Inferred<Vec<Dim>> {
    x.shape.dims().ok_or_else(|| domain::wrong_rank(cx, x, "a tensor of known rank"))
}
