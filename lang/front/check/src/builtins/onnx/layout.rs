//! The operators that give a tensor's elements another layout, with exact sizes.

use cg_ir::{Primitive, ops};
use cg_source::{Code, limits};
use cg_types::{Condition, Dim, Extent, Relation, Shape, Var, VarKind};

use super::clamp::{self, is_of_sizes};
use super::{given, intrinsics, rank};
use crate::builtins::domain::{self, Domain};
use crate::builtins::slice::{self, Bound, Position, Range};
use crate::builtins::{argument, broadcast, index, join, matmul, reshape, rule};
use crate::context::propagate::{self, Entry};
use crate::context::{Context, Inferred, Number, Operand, Value, counted};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value], outputs: usize) -> Option<Inferred> {
    Some(match (name, args) {
        ("Concat", [parts, axis]) => concat(cx, parts, axis),
        ("Split", [x, sizes, axis, count]) => split(cx, [x, sizes, axis, count], outputs),
        ("Gather", [x, indices, axis]) => gather(cx, x, indices, axis),
        ("MatMul", [a, b]) => matmul(cx, a, b),
        ("Expand", [x, shape]) => expand(cx, x, shape),
        ("_reversed_axes", [x]) => reversed_axes(cx, x),
        ("_reshape", [x, shape, allowzero]) => reshape(cx, x, shape, allowzero),
        ("_clamped", [x, axis, start, end, step]) => clamp::clamped(cx, x, axis, [start, end, step]),
        _ => return None,
    })
}

fn is_unranked(x: &Value) -> bool {
    x.shape().is_some_and(Shape::is_unranked)
}

fn matmul(cx: &mut Context, a: &Value, b: &Value) -> Inferred {
    let is_batch = |x: &Value| x.shape().is_some_and(|shape| shape.0.len() > 2);
    if is_unranked(b) || is_unranked(a) && is_batch(b) {
        // Either may turn out to be a vector.
        let [a, b] = domain::tensors(cx, [a, b], Domain::Number, None)?;
        return cx.primitive(Primitive::MatMul, vec![a.ir, b.ir], a.storage, Shape::new(vec![Extent::wildcard()]));
    }
    let a = rank::with_axes(cx, a, &[-1])?;
    matmul::matmul(cx, &a, b)
}

/// `Reshape`, if it is known which entries of `shape` are 0 or -1; otherwise `none`.
fn reshape(cx: &mut Context, x: &Value, shape: &Value, allowzero: &Value) -> Inferred {
    let is_plain = |number: &Number| match number {
        Number::Int(dim) => is_of_sizes(dim) || cx.proves(dim, Relation::Ge, &Dim::from(1)),
        _ => true,
    };
    let Some(numbers) = shape.numbers().filter(|numbers| numbers.iter().all(is_plain)) else {
        return Ok(Value::none(cx.here));
    };
    let (mut x, mut numbers) = (x.clone(), numbers.to_vec());
    let copies_sizes = argument::constant(cx, allowzero, "`allowzero`")? == 0;
    let ranked = x.shape().and_then(Shape::dims).unwrap_or_default();
    for (axis, number) in numbers.iter_mut().enumerate().rev() {
        if let Number::Int(size) = number
            && size.as_constant().is_none()
        {
            let Some(settled) = settled_entry(cx, size, ranked.get(axis).filter(|_| copies_sizes)) else {
                return Ok(Value::none(cx.here));
            };
            *size = settled;
        }
        if copies_sizes && number.as_integer() == Some(0) {
            x = rank::with_axes(cx, &x, &[axis as i64])?;
            let own = rank::shape_of(cx, &x)?;
            let Some(position) = own.position(axis as i64) else {
                let message =
                    format!("the 0 in entry {axis} of `{}`'s shape copies a size that {own} lacks", cx.operation);
                return cx.fail(cx.cite_type(cx.problem(Code::ReshapeMismatch, message), &x));
            };
            *number = Number::Int(own.size(position).clone());
        }
    }
    reshape::reshape(cx, &x, &Value::vector(numbers.into(), shape.span))
}

/// Resolves a symbolic entry of `Reshape`'s shape, which copies the size `own` if it is 0. `None` if that depends on
/// data.
fn settled_entry(cx: &mut Context, size: &Dim, own: Option<&Dim>) -> Option<Dim> {
    let (one, value) = (Dim::from(1), given::value(cx, size));
    if value == Some(-1) {
        return Some(given::pinned(cx, size, -1));
    }
    let Some(own) = own.filter(|&own| own != size) else { return Some(size.clone()) };
    if value == Some(0) && given::value(cx, own) != Some(0) {
        return Some(given::pinned(cx, size, 0));
    }
    if !cx.proves(size, Relation::Ge, &one) && !cx.proves(size, Relation::Eq, own) {
        if size.has_var(|var| var.name.is_none()) {
            return None;
        }
        let message = format!(
            "`{}` is given {size} as a size, but here that is 0, which without `allowzero` would copy {own}",
            cx.operation
        );
        cx.check_in_run(Condition::new(size.clone(), Relation::Ge, own.minimum(&one)), Code::ReshapeMismatch, &message);
    }
    Some(size.clone())
}

fn reversed_axes(cx: &mut Context, x: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let unranked = Shape::new(vec![Extent::wildcard()]);
    cx.primitive(Primitive::Transpose(ops::Transpose(None)), vec![x.ir], x.storage, unranked)
}

fn expand(cx: &mut Context, x: &Value, shape: &Value) -> Inferred {
    let (x, shape) = (domain::tensor(cx, x, Domain::Any)?, intrinsics::list(cx, shape)?);
    let target = argument::target(cx, &shape)?;
    let is_ranked = target.shape.rank().is_some();
    let asked = match target.vector {
        None => target.shape,
        // Only a tensor's sizes get variables, so make a view of one element, which costs nothing.
        Some(vector) => {
            let one = cx.operand(&Value::truth(true, cx.here))?;
            domain::apply(cx, Primitive::Broadcast, vec![one.ir, vector.ir], &one.storage, target.shape)?.shape
        }
    };
    let asked = Operand { shape: asked, span: shape.span, ..x.clone() };
    let result = broadcast::common(cx, &[(&x, &x.shape.0), (&asked, &asked.shape.0)])?;
    if is_ranked && x.shape.rank().is_some() || result.vars().all(|var| var != Var::wildcard(VarKind::Run)) {
        let inputs = vec![x.ir, reshape::sizes_ir(cx, &result)?];
        return cx.primitive(Primitive::Broadcast, inputs, x.storage, result);
    }
    // Only a kernel can line up shapes whose ranks are not known.
    let one = cx.operand(&Value::truth(true, cx.here))?;
    let inputs = vec![one.ir, cx.shape_ir(&asked.shape)?];
    let mask = domain::apply(cx, Primitive::Broadcast, inputs, &one.storage, asked.shape)?;
    cx.primitive(Primitive::Select, vec![mask.ir, x.ir, x.ir], x.storage, result)
}

fn gather(cx: &mut Context, data: &Value, indices: &Value, axis: &Value) -> Inferred {
    let (number, indices) = (argument::constant(cx, axis, "its axis")?, intrinsics::integers(cx, indices)?);
    let only = indices.as_number().and_then(Number::as_integer);
    // An entry of a shape needs no node, and may stand beside a run.
    if let (Some(at), 0, Some(_)) = (only, number, data.numbers()) {
        return index::row(cx, &Value { adapts: data.ir.is_none() || data.adapts, ..data.clone() }, at as i64);
    }
    let data = rank::with_axes(cx, data, &[number])?;
    let x = domain::tensor(cx, &data, Domain::Any)?;
    let position = argument::axis(cx, &x, axis)?;
    if only.is_none() {
        index::require_known_positions(cx, &x, position, &indices)?;
        let positions = domain::tensor(cx, &indices, Domain::Integer)?;
        return Ok(index::gathered(cx, &x, position, &positions)?.value());
    }
    let at = slice::locate(cx, &x, position, &Bound { value: indices, negated: false }, Position::Element)?;
    Ok(rule::index_at(cx, &x, &[position], &at)?.value())
}

fn concat(cx: &mut Context, list: &Value, axis: &Value) -> Inferred {
    let mut parts = cx.parts(list)?.unwrap_or_default();
    match parts.iter().find_map(|part| part.shape()?.rank()) {
        _ if !parts.iter().any(is_unranked) => join::concat(cx, list, axis),
        Some(rank) => {
            parts = parts.iter().map(|part| rank::of_rank(cx, part, rank)).collect::<Inferred<_>>()?;
            let list = cx.tuple(parts.into_iter().map(|part| (None, part)).collect())?;
            join::concat(cx, &list, axis)
        }
        None => {
            let (parts, axis) =
                (domain::all_tensors(cx, &parts, Domain::Any, None)?, argument::constant(cx, axis, "its axis")?);
            let (inputs, shape) = (parts.iter().map(|part| part.ir).collect(), Shape::new(vec![Extent::wildcard()]));
            cx.primitive(Primitive::Concat(ops::Concat { axis }), inputs, parts[0].storage.clone(), shape)
        }
    }
}

/// `outputs` is 0 where the call does not say.
fn split(cx: &mut Context, [x, sizes, axis, count]: [&Value; 4], outputs: usize) -> Inferred {
    let number = argument::constant(cx, axis, "its axis")?;
    let x = rank::with_axes(cx, x, &[number])?;
    let x = domain::tensor(cx, &x, Domain::Any)?;
    let position = argument::axis(cx, &x, axis)?;
    let whole = x.shape.size(position);
    let sizes = match (sizes.is_none(), count.is_none()) {
        (false, true) => listed_sizes(cx, &x, whole, sizes, outputs)?,
        (true, true) => equal_sizes(cx, &x, whole, outputs as i64)?,
        (true, false) => {
            let count = argument::constant(cx, count, "`num_outputs`")?;
            nearly_equal_sizes(cx, whole, count)?
        }
        (false, false) => {
            let message = format!("`{}` takes `split` or `num_outputs`, and not both", cx.operation);
            return cx.error(Code::BadArguments, message);
        }
    };
    let (mut start, mut parts) = (Dim::from(0), Vec::new());
    for count in sizes {
        let range = Range { start: start.clone(), count, step: Dim::from(1) };
        parts.push((None, range.of(cx, &x, position)?.value()));
        start = running_total(cx, start + range.count)?;
    }
    cx.tuple(parts)
}

/// A sum of many sizes that only the run knows would grow too complex to follow, so it becomes one such size.
fn running_total(cx: &mut Context, total: Dim) -> Inferred<Dim> {
    if total.vars().len() < limits::DIM_TERMS / 4 {
        return Ok(total);
    }
    let computed = cx.dim_ir(&total);
    let unknown = cx.emit(cg_ir::Op::Retype, vec![computed], cg_types::Type::scalar(cg_types::Storage::I64));
    cx.integer(&unknown)
}

fn listed_sizes(cx: &mut Context, x: &Operand, whole: &Dim, sizes: &Value, outputs: usize) -> Inferred<Vec<Dim>> {
    let sizes = intrinsics::list(cx, sizes)?;
    let length = rank::shape_of(cx, &sizes)?.count();
    let count = parts_allowed(cx, length.as_constant().unwrap_or(outputs as i64))?;
    let message = format!("`{}` has {{right}} outputs, but `split` has {{left}} sizes", cx.operation);
    cx.require(Condition::new(length, Relation::Eq, count.into()), Code::ShapeMismatch, &message)?;
    let (entries, mut listed, mut total) = (propagate::entries(cx, &sizes), Vec::new(), Dim::from(0));
    for at in 0..count {
        let size = match entries.as_ref().and_then(|entries| entries.get(at as usize)).and_then(Entry::as_dim) {
            Some(size) => size.clone(),
            None => index::row(cx, &sizes, at).and_then(|size| cx.integer(&size))?,
        };
        argument::at_least(cx, &size, 0, "each size in `split`")?;
        total = running_total(cx, total + &size)?;
        listed.push(size);
    }
    let message =
        format!("the sizes in `split` add up to {{right}}, but `{}` is given {{left}} in {}", cx.operation, x.shape);
    rule::same_size(cx, (x, whole), (x, &total), &message)?;
    Ok(listed)
}

fn parts_allowed(cx: &mut Context, count: i64) -> Inferred<i64> {
    if !(1..limits::TYPE_NODES as i64).contains(&count) {
        let message = format!("`{}` makes from 1 to {} parts, not {count}", cx.operation, limits::TYPE_NODES - 1);
        return cx.fail(cx.problem(Code::BadArguments, message).help("say how many, with `outputs = …`"));
    }
    Ok(count)
}

fn equal_sizes(cx: &mut Context, x: &Operand, whole: &Dim, count: i64) -> Inferred<Vec<Dim>> {
    let parts = Dim::from(parts_allowed(cx, count)?);
    let wanted = counted(count as usize, "part", "equal parts");
    let message = format!("`{}` cannot cut the size {whole} into {wanted}", cx.operation);
    let divides = Condition::new(whole.modulo(&parts), Relation::Eq, Dim::from(0));
    if let Err(problem) = cx.try_require(divides, Code::ShapeMismatch, &message) {
        return cx.fail(cx.cite_size(*problem, &x.value(), whole));
    }
    Ok(vec![whole.floor_div(&parts); count as usize])
}

/// Only the last may be smaller.
fn nearly_equal_sizes(cx: &mut Context, whole: &Dim, count: i64) -> Inferred<Vec<Dim>> {
    let others = Dim::from(parts_allowed(cx, count)? - 1);
    let size = cx.facts().simplify(&(whole + &others).floor_div(&count.into()));
    let message = format!("`{}` cannot cut {{right}} into {count} parts: all but the last take {{left}}", cx.operation);
    cx.require(Condition::new(&size * &others, Relation::Le, whole.clone()), Code::ShapeMismatch, &message)?;
    let last = whole - &size * others;
    Ok(std::iter::repeat_n(size, count as usize - 1).chain([last]).collect())
}
