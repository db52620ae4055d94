//! Joining tensors, and cutting one into parts.

use cg_ir::{Primitive, ops};
use cg_source::{Code, limits};
use cg_types::{Condition, Dim, Extent, Relation, Shape, Storage, Type};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::slice::{self, Bound, Range};
use super::{argument, index};
use crate::context::{Context, Inferred, Known, Number, Operand, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("concat", [parts, axis]) => concat(cx, parts, axis),
        ("stack", [parts, axis]) => stack(cx, parts, axis),
        ("split", [x, parts, axis]) => split(cx, x, parts, axis),
        _ => return None,
    })
}

/// What is to be joined.
struct Parts {
    /// Each part; or, for a list that is passed whole, one that stands for them all.
    operands: Vec<Operand>,
    /// That of a list that is passed whole.
    length: Option<Dim>,
}

impl Parts {
    fn joined(&self, cx: &mut Context, op: Primitive) -> Inferred {
        let first = &self.operands[0];
        let list = self.length.clone().map(|length| vec![Argument::List(first, length)]);
        Ok(rule::apply(cx, op, &list.unwrap_or_else(|| Argument::tensors(&self.operands)), &first.storage)?.value())
    }
}

/// The parts one by one, where there are few enough. Brackets of scalars have made a tensor, whose rows are its parts.
fn listed(cx: &mut Context, list: &Value) -> Inferred<Option<Vec<Value>>> {
    let Some(shape) = list.shape() else { return cx.parts(list) };
    let rows = shape.0.first().and_then(Extent::as_dim).and_then(Dim::as_constant);
    let Some(rows) = rows.filter(|&rows| rows <= limits::TYPE_NODES as i64) else { return Ok(None) };
    let row = |row: i64| match list.numbers().filter(|_| list.adapts) {
        Some(numbers) => {
            let (width, shape) = (numbers.len() / rows as usize, Shape::new(shape.0[1..].to_vec()));
            let literal = Value::literal(numbers[row as usize * width..][..width].into(), shape, list.span);
            Ok(Value::default_float([list]).into_iter().fold(literal, Value::defaulting_to))
        }
        None => index::row(cx, list, row),
    };
    (0..rows).map(row).collect::<Inferred<_>>().map(Some)
}

fn parts(cx: &mut Context, parts: &Value, values: Option<Vec<Value>>) -> Inferred<Parts> {
    let (operands, length) = match (values, &parts.ty) {
        (Some(values), _) => (domain::all_tensors(cx, &values, Domain::Any, None)?, None),
        (None, Type::List(element, length)) => {
            // The list's own node stands in for a part, whose type is all that is read.
            let part = Value { ty: Type::clone(element), known: Known::Nothing, ..cx.materialise(parts)? };
            (vec![domain::tensor(cx, &part, Domain::Any)?], Some(length.clone()))
        }
        _ => return Err(cx.expected("a list of tensors, as in `[a, b]`", parts)),
    };
    let count = length.clone().unwrap_or(Dim::from(operands.len() as i64));
    let message = format!("`{}` needs at least one tensor", cx.operation);
    cx.require(Condition::new(count, Relation::Ge, Dim::from(1)), Code::BadArguments, &message)?;
    if operands.is_empty() {
        return cx.error(Code::BadArguments, message);
    }
    Ok(Parts { operands, length })
}

pub(super) fn concat(cx: &mut Context, list: &Value, axis: &Value) -> Inferred {
    let values = listed(cx, list)?;
    let first_axis = matches!(axis.as_number().and_then(Number::as_integer), Some(0 | -1));
    let entries =
        values.as_deref().filter(|_| first_axis).and_then(known_elements).map(|it| Value::vector(it.into(), cx.here));
    if let Some(entries) = entries.clone().filter(|_| values.iter().flatten().all(|part| part.adapts)) {
        return Ok(entries);
    }
    let parts = parts(cx, list, values)?;
    let axis = parts.operands[0].shape.axis(argument::axis(cx, &parts.operands[0], axis)?);
    let joined = parts.joined(cx, Primitive::Concat(ops::Concat { axis }))?;
    Ok(joined.with_known(entries.map_or(Known::Nothing, |entries| entries.known)))
}

/// The concatenation of short `i64` vectors whose elements are known.
fn known_elements(parts: &[Value]) -> Option<Vec<Number>> {
    let mut entries = Vec::new();
    for part in parts {
        let is_vector = part.storage() == Some(&Storage::I64) && part.shape()?.rank() == Some(1);
        entries.extend_from_slice(part.numbers().filter(|_| is_vector)?);
    }
    let runs = entries.iter().filter(|entry| matches!(entry, Number::Run(_))).count();
    (!parts.is_empty() && runs <= 1 && entries.len() <= limits::RANK).then_some(entries)
}

fn stack(cx: &mut Context, list: &Value, axis: &Value) -> Inferred {
    let values = listed(cx, list)?;
    let parts = parts(cx, list, values)?;
    let number = argument::constant(cx, axis, "its axis")?;
    argument::new_axes(cx, &parts.operands[0], &[number], axis)?;
    parts.joined(cx, Primitive::Stack(ops::Stack { axis: number }))
}

fn split(cx: &mut Context, x: &Value, parts: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let position = argument::axis(cx, &x, axis)?;
    let ranges = if parts.is_scalar() { equal_parts(cx, &x, position, parts)? } else { cuts(cx, &x, position, parts)? };
    let parts = ranges.iter().map(|range| Ok((None, range.of(cx, &x, position)?.value()))).collect::<Inferred<_>>()?;
    cx.tuple(parts)
}

fn equal_parts(cx: &mut Context, x: &Operand, position: usize, parts: &Value) -> Inferred<Vec<Range>> {
    let (size, parts) = (x.shape.size(position), argument::constant(cx, parts, "the number of parts")?);
    if parts < 1 {
        return cx.error(Code::InvalidDim, format!("`split` makes at least 1 part, not {parts}"));
    }
    if parts >= limits::TYPE_NODES as i64 {
        let message = format!("a tuple of {parts} parts is past the limit of {} nodes in a type", limits::TYPE_NODES);
        return cx.error(Code::LimitExceeded, message);
    }
    let divides = Condition::new(size.modulo(&parts.into()), Relation::Eq, Dim::from(0));
    let message = format!("`split` cannot cut the size {size} into {parts} equal parts: {{left}} would be left over");
    if let Err(problem) = cx.try_require(divides, Code::ShapeMismatch, &message) {
        let problem = problem.help("for unequal parts, list the positions to cut at, as in `split(x, [2, 5])`");
        return cx.fail(cx.cite_size(problem, &x.value(), size));
    }
    let count = size.floor_div(&parts.into());
    Ok((0..parts).map(|part| Range { start: &count * Dim::from(part), count: count.clone(), step: 1.into() }).collect())
}

/// The ranges between the positions in `cuts`.
fn cuts(cx: &mut Context, x: &Operand, position: usize, cuts: &Value) -> Inferred<Vec<Range>> {
    let bound = |cut: Dim| Bound { value: Value::dim(cut, cuts.span), negated: false };
    let bounds: Vec<Bound> = argument::integers(cx, cuts, "`parts`")?.into_iter().map(bound).collect();
    let between = |part: usize| [part.checked_sub(1).map(|before| &bounds[before]), bounds.get(part)];
    (0..=bounds.len()).map(|part| slice::range(cx, x, position, between(part), None)).collect()
}
