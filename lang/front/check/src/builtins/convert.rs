//! Changing a tensor's element type.

use cg_ir::Primitive;
use cg_source::{Code, TokenSpan};
use cg_types::{BlockFormat, Class, Condition, Container, DType, Extent, Relation, Storage, Type};

use super::domain::{self, Domain};
use super::{container, fold};
use crate::context::{Context, Inferred, Known, Number, Operand, Value, only_rounds};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value], context: Option<&Storage>) -> Option<Inferred> {
    Some(match (name, args) {
        ("cast", [x, dtype]) => cast(cx, x, dtype),
        ("promote", [x, dtype]) => promote(cx, x, dtype),
        ("quantise", [x, format]) => quantise(cx, x, format),
        ("_wide", [x]) => widened(cx, x),
        ("_like", [x, model]) => domain::tensor(cx, model, Domain::Any).and_then(|it| converted(cx, x, &it.storage)),
        ("_scalar_like", [x, model]) => {
            domain::tensor(cx, model, Domain::Any).and_then(|it| scalar(cx, x, &it.storage))
        }
        ("address", [text]) => address(cx, text),
        ("to_memref", [x]) => container::put_in_container(cx, Container::Memref, x, context),
        ("to_vector", [x]) => container::put_in_container(cx, Container::Vector, x, context),
        ("to_tensor", [x]) => container::take_from_container(cx, x),
        _ => return None,
    })
}

/// The element type that an argument such as `f16` names.
pub(super) fn element_type(cx: &mut Context, dtype: &Value) -> Inferred<Storage> {
    let Known::Storage(storage) = &dtype.known else {
        return Err(cx.expected("an element type, such as `f32`", dtype));
    };
    let (code, help) = match storage {
        Storage::Foreign(_) => return Err(cx.no_kernels(storage, dtype.span)),
        _ if storage.container().is_some() => (Code::StorageMismatch, "use `to_memref` or `to_vector`".to_owned()),
        Storage::Element(DType::Quantised) => (Code::StorageMismatch, "use `quantise(x, \"q8_0\")`".to_owned()),
        Storage::Element(_) | Storage::Index | Storage::Var(..) | Storage::Wide(..) => return Ok(storage.clone()),
        Storage::Class(_) => (Code::AbstractStorage, "name a type under it, such as `f32` or `i64`".to_owned()),
        Storage::Declared(_) if storage.is(Class::Tensor) => {
            (Code::StorageMismatch, format!("use `{}`, and then say what it means with `{storage}(…)`", storage.base()))
        }
        _ => (Code::StorageMismatch, "a tensor holds numbers or `bool`s".to_owned()),
    };
    let message = format!("`{}` expects an element type, found `{storage}`", cx.operation);
    cx.fail(cx.diagnostic(code, dtype.span, message).help(help))
}

pub(super) fn to(cx: &mut Context, x: Operand, storage: &Storage) -> Inferred<Operand> {
    if x.storage == *storage {
        return Ok(x);
    }
    Ok(Operand { span: x.span, ..domain::apply(cx, Primitive::Cast, vec![x.ir], storage, x.shape)? })
}

pub(super) fn cast(cx: &mut Context, x: &Value, dtype: &Value) -> Inferred {
    let storage = element_type(cx, dtype)?;
    converted(cx, x, &storage)
}

/// `value` as `storage`, whatever is lost by it.
pub(super) fn converted(cx: &mut Context, value: &Value, storage: &Storage) -> Inferred {
    let may_overflow = |number: &Number| matches!(number, Number::Int(dim) if cx.may_overflow(dim));
    let is_real = storage.is(Class::Float) && value.numbers().is_some_and(|all| all.iter().any(may_overflow));
    let value = cx.adapt(value, if is_real { &Storage::F64 } else { exact_home(value, storage) })?;
    let x = domain::as_declared(cx, &value)?;
    if x.storage.base() == storage {
        return cx.retyped(&value, Type::tensor(storage.clone(), x.shape));
    }
    let result = to(cx, x, storage)?.value();
    cx.propagate_cast(&value, &result);
    Ok(result)
}

/// The type in which to materialise a literal before a cast to `storage`: that one if it fits, or else a lossless one.
fn exact_home<'a>(value: &Value, storage: &'a Storage) -> &'a Storage {
    let numbers = value.numbers().unwrap_or_default();
    let fits = |number: &Number| match (storage.dtype(), number) {
        (Some(dtype), _) if dtype.is_float() => number.as_float().is_some_and(|number| dtype.holds(number)),
        (Some(DType::U64), Number::Int(_) | Number::Big(_)) => number.as_integer().is_some_and(|whole| whole >= 0),
        _ => false,
    };
    let big = numbers.iter().any(|number| matches!(number, Number::Big(_)));
    match () {
        () if numbers.iter().all(fits) && storage.is(Class::Num) => storage,
        () if fold::has_fraction(value) => &Storage::F64,
        () if big => &Storage::Element(DType::U64),
        () => &Storage::I64,
    }
}

fn promote(cx: &mut Context, value: &Value, dtype: &Value) -> Inferred {
    let storage = element_type(cx, dtype)?;
    let value = cx.adapt(value, &storage)?;
    let x = domain::viewed(cx, &value)?;
    let keeps_all = members(&x.storage).all(|from| members(&storage).all(|to| from.promotes_to(to)));
    if x.storage == storage || keeps_all {
        return converted(cx, &value, &storage);
    }
    let message = format!("`promote` keeps every value, but not every `{}` survives in `{storage}`", x.storage);
    let problem = cx.cite_storage(cx.problem(Code::LossyPromotion, message), &value);
    let problem = problem.help(format!("`cast(…, {storage})` converts it, and may change values"));
    // The name is the first token only in a plain call, where the operand is the third.
    let name = TokenSpan { start: cx.here.start, end: cx.here.start + 1 };
    let is_plain = cx.is_written_here() && value.span.start == name.start + 2;
    cx.fail(if is_plain && only_rounds(&x.storage, &storage) {
        problem.replace(cx.span_of(name), "cast")
    } else {
        problem
    })
}

fn quantise(cx: &mut Context, x: &Value, format: &Value) -> Inferred {
    let is_named = |it: &BlockFormat| format.as_text().is_some_and(|name| name.eq_ignore_ascii_case(it.name()));
    let Some(format) = BlockFormat::PLAIN.into_iter().find(is_named) else {
        let formats = crate::wording::listed(BlockFormat::PLAIN.map(|format| format!("\"{format}\"")));
        let problem = cx.diagnostic(Code::BadArguments, format.span, format!("`quantise` makes the formats {formats}"));
        return cx.fail(problem.help("for the K formats, save the weights in `f32` and run `llama-quantize`"));
    };
    let x = domain::tensor(cx, x, Domain::Float)?;
    let Some(Extent::Dim(width)) = x.shape.0.last() else { return Err(domain::wrong_rank(cx, &x, "rows")) };
    let rest = Condition::new(width.modulo(&(format.elements() as i64).into()), Relation::Eq, 0.into());
    let message = format!("{format} needs rows of whole blocks of {}, and these have {width}", format.elements());
    cx.require(rest, Code::ShapeMismatch, &message)?;
    let x = to(cx, x, &Storage::F32)?;
    cx.primitive(Primitive::Quantise(cg_ir::ops::Quantise(format)), vec![x.ir], Storage::QUANTISED, x.shape)
}

/// The element types that `storage` may turn out to be.
fn members(storage: &Storage) -> impl Iterator<Item = DType> {
    DType::ALL.into_iter().filter(move |&dtype| match storage {
        Storage::Var(_, bound) | Storage::Wide(_, bound) => Storage::Element(dtype).is(*bound),
        Storage::Element(DType::Quantised) => dtype == DType::F32,
        concrete => concrete.dtype() == Some(dtype),
    })
}

/// `x` in the type that its sums are accumulated in.
fn widened(cx: &mut Context, x: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let wide = x.storage.wide();
    Ok(to(cx, x, &wide)?.value())
}

/// Any real scalar, as `storage`.
pub(super) fn scalar(cx: &mut Context, value: &Value, storage: &Storage) -> Inferred {
    if !(value.adapts && value.is_scalar()) {
        let x = domain::tensor(cx, value, Domain::Real)?;
        if !x.shape.is_scalar() {
            return Err(domain::wrong_rank(cx, &x, "a scalar"));
        }
    }
    converted(cx, value, storage)
}

/// Where `x` is not zero.
pub(super) fn truth(cx: &mut Context, x: &Value) -> Inferred<Operand> {
    let x = domain::tensor(cx, x, Domain::Any)?;
    to(cx, x, &Storage::BOOL)
}

fn address(cx: &mut Context, text: &Value) -> Inferred {
    if text.storage() != Some(&Storage::String) {
        return Err(cx.expected("a string", text));
    }
    cx.retyped(text, Type::scalar(Storage::Address))
}
