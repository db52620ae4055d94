//! Positions and ranges along one axis, and their bounds. Nothing is clamped.

use cg_ir::{Primitive, Subscript, ops};
use cg_source::Code;
use cg_types::{Condition, Dim, Relation, VarKind};

use super::argument;
use super::rule::{self, Argument};
use crate::context::{Context, Inferred, Operand, Value};

pub(crate) struct Bound {
    /// Of the whole expression, its sign included.
    pub value: Value,
    /// Written `-e`, and so counted from the end.
    pub negated: bool,
}

pub(super) struct Range {
    pub start: Dim,
    pub count: Dim,
    pub step: Dim,
}

impl Range {
    pub fn arguments<'a>(&self, cx: &mut Context) -> Inferred<[Argument<'a>; 3]> {
        let mut argument = |dim: &Dim| Ok(Argument::integer(cx.ir(&Value::dim(dim.clone(), cx.here))?, dim.clone()));
        Ok([argument(&self.start)?, argument(&self.count)?, argument(&self.step)?])
    }

    /// This range of the axis of `x` at `position`.
    pub fn of(&self, cx: &mut Context, x: &Operand, position: usize) -> Inferred<Operand> {
        let arguments = Vec::from_iter([Argument::Tensor(x)].into_iter().chain(self.arguments(cx)?));
        let view = Primitive::Index(ops::Index(rule::subscripts(&x.shape, &[position], Subscript::Slice)));
        rule::apply(cx, view, &arguments, &x.storage)
    }
}

/// Whether a bound has to address an element, or may also be the end of the axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Element,
    Boundary,
}

/// Where `bound` is on the axis of `x` at `position`, counted from the front.
pub(super) fn locate(cx: &mut Context, x: &Operand, position: usize, bound: &Bound, kind: Position) -> Inferred<Dim> {
    let (value, size, zero) = (argument::integer(cx, &bound.value)?, x.shape.size(position), Dim::from(0));
    let (what, within) = match kind {
        Position::Element => ("index", Relation::Lt),
        Position::Boundary => ("slice position", Relation::Le),
    };
    let outside = format!("is out of bounds for axis {}, whose size is {{right}}", x.shape.axis(position));
    let from_end = bound.negated || cx.proves(&value, Relation::Lt, &zero);
    let conditions = if from_end {
        let sign = format!("this {what} is written to count from the end, but it is {{left}}");
        let range = Condition::new(-&value, Relation::Le, size.clone());
        [(Condition::new(value.clone(), within, zero), sign), (range, format!("{what} -{{left}} {outside}"))]
    } else {
        let sign = format!("{what} {{left}} is negative: only one written `-e` counts from the end");
        let range = Condition::new(value.clone(), within, size.clone());
        [(Condition::new(value.clone(), Relation::Ge, zero), sign), (range, format!("{what} {{left}} {outside}"))]
    };
    for (condition, message) in conditions {
        if let Err(problem) = cx.try_require(condition, Code::IndexOutOfBounds, &message) {
            let problem = cx.cite_size(*problem, &x.value(), size);
            let help = "bounds are never clamped: write `min(…)` where that is meant";
            return cx.fail(if kind == Position::Boundary { problem.help(help) } else { problem });
        }
    }
    Ok(if from_end { size + value } else { value })
}

/// `start:stop:step` on the axis of `x` at `position`.
pub(super) fn range(
    cx: &mut Context,
    x: &Operand,
    position: usize,
    [start, stop]: [Option<&Bound>; 2],
    step: Option<&Value>,
) -> Inferred<Range> {
    let size = x.shape.size(position);
    let step = step.map_or(Ok(Dim::from(1)), |step| argument::integer(cx, step))?;
    let backwards = descends(cx, &step)?;
    let mut locate =
        |bound: Option<&Bound>, kind, default| bound.map_or(Ok(default), |bound| locate(cx, x, position, bound, kind));
    if backwards {
        let start = locate(start, Position::Element, size - Dim::from(1))?;
        let stop = locate(stop, Position::Boundary, Dim::from(-1))?;
        Ok(Range { count: count(cx, &stop, &start, &-&step)?, start, step })
    } else {
        let (start, stop) =
            (locate(start, Position::Boundary, Dim::from(0))?, locate(stop, Position::Boundary, size.clone())?);
        Ok(Range { count: count(cx, &start, &stop, &step)?, start, step })
    }
}

/// Whether a step goes backwards. One whose sign is not known has to go forwards.
pub(super) fn descends(cx: &mut Context, step: &Dim) -> Inferred<bool> {
    let zero = Dim::from(0);
    let backwards = cx.proves(step, Relation::Le, &zero);
    let (relation, message) = match backwards {
        true => (Relation::Lt, "a step cannot be 0"),
        false => (Relation::Gt, "a step whose sign is not known when checking must be positive, but this is {left}"),
    };
    cx.require(Condition::new(step.clone(), relation, zero), Code::InvalidDim, message)?;
    Ok(backwards)
}

/// How many positions there are from `low` up to `high`, a positive `step` apart.
pub(super) fn count(cx: &mut Context, low: &Dim, high: &Dim, step: &Dim) -> Inferred<Dim> {
    let (distance, zero) = (high - low, Dim::from(0));
    cx.refuse_fault(&distance)?;
    let distance = if cx.proves(&distance, Relation::Ge, &zero) {
        distance
    } else if cx.proves(&distance, Relation::Le, &zero) {
        zero
    } else if !cx.dialect.allows_empty_ranges()
        && distance.vars().iter().all(|var| var.name.is_some() && var.kind != VarKind::Integer)
    {
        // So that `x[1:-1]` has the size `N - 2`, which a signature can state.
        let ordered = Condition::new(low.clone(), Relation::Le, high.clone());
        cx.require(ordered, Code::IndexOutOfBounds, "this range ends before it starts: {left} is past {right}")?;
        distance
    } else {
        distance.maximum(&zero)
    };
    Ok(match distance.exact_div(step) {
        Some(count) => count,
        None => (distance - Dim::from(1)).floor_div(step) + Dim::from(1),
    })
}
