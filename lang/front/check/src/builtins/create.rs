//! Creating tensors from sizes.

use cg_ir::{BinaryOp, Distribution, Primitive, UnaryOp};
use cg_source::Code;
use cg_types::{Class, Condition, Dim, Relation, Storage};

use super::argument::{self, Target};
use super::domain::{self, Domain};
use super::operator::arithmetic;
use super::{compare, convert, elementwise, grow, index, slice};
use crate::context::{Context, Inferred, Number, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value], context: Option<&Storage>) -> Option<Inferred> {
    Some(match (name, args) {
        ("zeros", [shape, dtype]) => filled(cx, shape, 0, (dtype, context)),
        ("ones", [shape, dtype]) => filled(cx, shape, 1, (dtype, context)),
        ("zeros_like", [x, dtype]) => filled_like(cx, x, 0, dtype),
        ("ones_like", [x, dtype]) => filled_like(cx, x, 1, dtype),
        ("full", [shape, value, dtype]) => full(cx, shape, value, (dtype, context)),
        ("arange", [start, stop, step, dtype]) => arange(cx, start, stop, step, (dtype, context)),
        ("linspace", [start, stop, num, endpoint, dtype]) => {
            linspace(cx, [start, stop], num, endpoint, (dtype, context))
        }
        ("normal", [shape, seed, dtype]) => random(cx, Distribution::Normal, shape, seed, (dtype, context)),
        ("uniform", [shape, seed, dtype]) => random(cx, Distribution::Uniform, shape, seed, (dtype, context)),
        ("_created", [x, dtype]) => element_type(cx, (dtype, context), Domain::Any, &Storage::F32)
            .and_then(|storage| convert::converted(cx, x, &storage)),
        _ => return None,
    })
}

/// A `dtype` argument, which may be `none`, and the element type that the surrounding expression expects.
type Dtype<'a> = (&'a Value, Option<&'a Storage>);

/// The element type of what is made: the one named, or else the context's if that is in `domain`, or else `default`.
fn element_type(cx: &mut Context, (dtype, context): Dtype, domain: Domain, default: &Storage) -> Inferred<Storage> {
    if dtype.is_none() {
        return Ok(match context.map(Storage::base).filter(|storage| domain.admits(storage)) {
            Some(Storage::Class(class)) if default.is(*class) => default.clone(),
            Some(Storage::Class(Class::Int)) => Storage::I64,
            Some(Storage::Class(Class::Float)) => Storage::F32,
            Some(Storage::Class(_)) | None => default.clone(),
            Some(concrete) => concrete.clone(),
        });
    }
    if dtype.is_scalar() && dtype.storage() == Some(&Storage::I64) {
        let message = format!("`{}` expects an element type here, found an integer", cx.operation);
        let problem = cx.diagnostic(Code::TypeMismatch, dtype.span, message);
        return cx.fail(problem.help("a shape is one argument, as in `zeros([2, 3])`"));
    }
    let storage = convert::element_type(cx, dtype)?;
    if !domain.admits(&storage) {
        let message = format!("`{}` makes {} here, and so not `{storage}`", cx.operation, domain.described());
        return cx.error_at(Code::StorageMismatch, dtype.span, message);
    }
    Ok(storage)
}

fn spread(cx: &mut Context, value: &Value, target: Target) -> Inferred {
    let value = domain::tensor(cx, value, Domain::Any)?;
    Ok(grow::stretched(cx, &value, target)?.value())
}

fn filled(cx: &mut Context, shape: &Value, with: i64, dtype: Dtype) -> Inferred {
    let target = argument::target(cx, shape)?;
    let storage = element_type(cx, dtype, Domain::Any, &Storage::F32)?;
    let value = convert::converted(cx, &Value::dim(with.into(), cx.here), &storage)?;
    spread(cx, &value, target)
}

fn filled_like(cx: &mut Context, x: &Value, with: i64, dtype: &Value) -> Inferred {
    let x = if dtype.is_none() { domain::tensor(cx, x, Domain::Any)? } else { domain::as_declared(cx, x)? };
    filled(cx, &Value::sizes(&x.shape, x.span), with, (dtype, Some(&x.storage)))
}

fn full(cx: &mut Context, shape: &Value, value: &Value, dtype: Dtype) -> Inferred {
    let target = argument::target(cx, shape)?;
    let storage = match value.storage() {
        Some(own) if !value.adapts => element_type(cx, (dtype.0, None), Domain::Any, own.base())?,
        _ => element_type(cx, dtype, Domain::Any, &Storage::F32)?,
    };
    let value = cx.adapt(value, &storage)?;
    let found = domain::tensor(cx, &value, Domain::Any)?.storage;
    if found != storage {
        let message = format!("`{}` is asked for `{storage}`, but its value is `{found}`", cx.operation);
        let problem = cx.cite_storage(cx.problem(Code::StorageMismatch, message), &value);
        return cx.fail(cx.offer_conversion(problem, &value, &storage));
    }
    spread(cx, &value, target)
}

fn random(cx: &mut Context, distribution: Distribution, shape: &Value, seed: &Value, dtype: Dtype) -> Inferred {
    let target = argument::target(cx, shape)?;
    let storage = element_type(cx, dtype, Domain::Float, &Storage::F32)?;
    let seed = match seed.as_number() {
        Some(Number::Big(seed)) => Dim::from(*seed as i64),
        _ => argument::integer(cx, seed)?,
    };
    let inputs = vec![target.ir(cx)?, cx.dim_ir(&seed)];
    cx.primitive(Primitive::Random(distribution), inputs, storage, target.shape)
}

/// The element type that the ends of a range have of their own, if they are not all literals.
fn own_type(cx: &mut Context, ends: &[Value]) -> Inferred<Option<Storage>> {
    if let Some(other) = ends.iter().find(|end| !end.is_scalar()) {
        return Err(cx.expected("a scalar", other));
    }
    let typed: Vec<Value> = ends.iter().filter(|end| !end.adapts).cloned().collect();
    Ok(domain::all_tensors(cx, &typed, Domain::Real, None)?.pop().map(|end| end.storage))
}

/// An end of a range in `f64`, or as a literal, whose arithmetic is in `f64` too.
fn precise(cx: &mut Context, end: &Value) -> Inferred {
    if end.adapts { Ok(end.clone()) } else { convert::converted(cx, end, &Storage::F64) }
}

/// `start + step * i` for each `i` below `count`, computed in `work`.
fn progression(cx: &mut Context, start: &Value, step: &Value, count: &Dim, work: &Storage) -> Inferred {
    let steps = index::iota(cx, count)?;
    let mut values = convert::to(cx, steps, work)?.value();
    for (op, operand, neutral) in [(BinaryOp::Mul, step, 1), (BinaryOp::Add, start, 0)] {
        if operand.as_number().and_then(Number::as_integer) != Some(neutral) {
            values = arithmetic(cx, op, &values, operand)?;
        }
    }
    Ok(values)
}

fn arange(cx: &mut Context, first: &Value, stop: &Value, step: &Value, dtype: Dtype) -> Inferred {
    let ends = match stop.is_none() {
        true => [Value::dim(0.into(), cx.here), first.clone(), step.clone()],
        false => [first, stop, step].map(Value::clone),
    };
    let own = own_type(cx, &ends)?;
    let is_whole = ends.iter().all(|end| end.storage().is_some_and(|storage| storage.is(Class::Int)));
    let (domain, plain) = if is_whole { (Domain::Number, Storage::I64) } else { (Domain::Fractional, Storage::F32) };
    let default = own.filter(|own| domain.admits(own)).unwrap_or(plain);
    let storage = element_type(cx, dtype, domain, &default)?;
    let values = if is_whole { whole_range(cx, &ends, &storage)? } else { fractional_range(cx, &ends)? };
    convert::converted(cx, &values, &storage)
}

fn whole_range(cx: &mut Context, ends: &[Value; 3], storage: &Storage) -> Inferred {
    let [start, stop, step] = [cx.integer(&ends[0])?, cx.integer(&ends[1])?, cx.integer(&ends[2])?];
    let count = match slice::descends(cx, &step)? {
        true => slice::count(cx, &stop, &start, &-&step)?,
        false => slice::count(cx, &start, &stop, &step)?,
    };
    if *storage != Storage::I64 && count.as_constant() != Some(0) {
        // Both ends have to fit, as literals would. An empty range has no last value, so its first stands in.
        let last = &start + (&count - Dim::from(1)).maximum(&Dim::from(0)) * &step;
        for end in [&start, &last].into_iter().filter(|end| end.fault().is_none()) {
            cx.adapt(&Value::dim(end.clone(), cx.here), storage)?;
        }
    }
    progression(cx, &Value::dim(start, cx.here), &Value::dim(step, cx.here), &count, &Storage::I64)
}

fn fractional_range(cx: &mut Context, ends: &[Value; 3]) -> Inferred {
    let [start, stop, step] = [precise(cx, &ends[0])?, precise(cx, &ends[1])?, precise(cx, &ends[2])?];
    let distance = arithmetic(cx, BinaryOp::Sub, &stop, &start)?;
    let steps = arithmetic(cx, BinaryOp::Div, &distance, &step)?;
    let steps = elementwise::unary(cx, UnaryOp::Ceil, &steps)?;
    let is_finite = match steps.as_number().and_then(Number::as_float) {
        Some(steps) => Dim::from(i64::from(steps.is_finite())),
        None if step.as_number().and_then(Number::as_float) == Some(0.0) => Dim::from(0),
        None => {
            // Only a finite number less itself is zero, and NaN is cast to `true`.
            let steps = convert::converted(cx, &steps, &Storage::F64)?;
            let residue = arithmetic(cx, BinaryOp::Sub, &steps, &steps)?;
            let is_endless = convert::converted(cx, &residue, &Storage::BOOL)?;
            let is_endless = convert::converted(cx, &is_endless, &Storage::I64)?;
            Dim::from(1) - cx.integer(&is_endless)?
        }
    };
    let message = "`arange` needs finite ends, and a step that is not 0";
    cx.require(Condition::new(is_finite, Relation::Eq, Dim::from(1)), Code::InvalidDim, message)?;
    let count = match steps.as_number().and_then(Number::as_float) {
        Some(steps) => Dim::from(steps as i64),
        None => {
            let steps = convert::converted(cx, &steps, &Storage::I64)?;
            cx.integer(&steps)?
        }
    };
    progression(cx, &start, &step, &count.maximum(&Dim::from(0)), &Storage::F64)
}

fn linspace(cx: &mut Context, ends: [&Value; 2], count: &Value, endpoint: &Value, dtype: Dtype) -> Inferred {
    let own = own_type(cx, &ends.map(Value::clone))?.filter(|own| own.is(Class::Float));
    let storage = element_type(cx, dtype, Domain::Fractional, &own.unwrap_or(Storage::F32))?;
    let count = argument::size(cx, count, "`num`")?;
    let gaps = &count - Dim::from(i64::from(argument::flag(cx, endpoint, "endpoint")?));
    let gaps = Value::dim(gaps.maximum(&Dim::from(1)), cx.here);
    let (start, stop) = (precise(cx, ends[0])?, precise(cx, ends[1])?);
    let distance = arithmetic(cx, BinaryOp::Sub, &stop, &start)?;
    let step = arithmetic(cx, BinaryOp::Div, &distance, &gaps)?;
    let values = progression(cx, &start, &step, &count, &Storage::F64)?;
    // Rounding must not move the end.
    let positions = index::iota(cx, &count)?.value();
    let is_end = compare::compare(cx, BinaryOp::Eq, &positions, &gaps)?;
    let values = elementwise::select(cx, &is_end, &stop, &values, None)?;
    convert::converted(cx, &values, &storage)
}
