//! The element types that an operation is defined on.

use cg_ir::Primitive;
use cg_source::{Code, Diagnostic};
use cg_types::{Class, Shape, Storage, Type};

use crate::context::{Context, Inferred, Operand, Reported, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Domain {
    Any,
    Number,
    /// All but the complex numbers.
    Ordered,
    Real,
    Fractional,
    Float,
    Bits,
    Integer,
    Bool,
}

impl Domain {
    pub fn admits(self, storage: &Storage) -> bool {
        let is_bool = *storage.base() == Storage::BOOL;
        let is_real = storage.is(Class::Num) && !storage.is(Class::Complex);
        match self {
            Domain::Any => is_bool || storage.is(Class::Num),
            Domain::Number => storage.is(Class::Num),
            Domain::Ordered => is_bool || is_real,
            Domain::Real => is_real,
            Domain::Fractional => storage.is(Class::Float) || storage.is(Class::Complex),
            Domain::Float => storage.is(Class::Float),
            Domain::Bits => is_bool || storage.is(Class::Int),
            Domain::Integer => storage.is(Class::Int),
            Domain::Bool => is_bool,
        }
    }

    pub fn described(self) -> &'static str {
        match self {
            Domain::Any => "numbers or `bool`s",
            Domain::Number => "numbers",
            Domain::Ordered | Domain::Real => "integers or floats",
            Domain::Fractional | Domain::Float => "floats",
            Domain::Bits => "integers or `bool`s",
            Domain::Integer => "integers",
            Domain::Bool => "`bool`s",
        }
    }

    /// What a literal of whole numbers becomes here, where that is not `i64`.
    fn for_literals(self) -> Option<&'static Storage> {
        matches!(self, Domain::Fractional | Domain::Float).then_some(&Storage::F32)
    }
}

/// `value` in the IR, at its built-in element type, which must be in `domain`.
pub(super) fn tensor(cx: &mut Context, value: &Value, domain: Domain) -> Inferred<Operand> {
    let [operand] = tensors(cx, [value], domain, None)?;
    Ok(operand)
}

/// As [`tensor`], for operands that must have one element type. If all are literals, they take `context`.
pub(super) fn tensors<const N: usize>(
    cx: &mut Context,
    values: [&Value; N],
    domain: Domain,
    context: Option<&Storage>,
) -> Inferred<[Operand; N]> {
    // Most operands are in the IR already, and at one element type.
    if let Some(storage @ Storage::Element(_)) = values[0].storage()
        && values.iter().all(|value| value.ir.is_some() && !value.adapts && value.storage() == Some(storage))
        && domain.admits(storage)
    {
        return Ok(values.map(|value| cx.operand(value).expect("a tensor in the IR")));
    }
    let operands = all_tensors(cx, &values.map(Value::clone), domain, context)?;
    Ok(operands.try_into().expect("one operand for each value"))
}

pub(super) fn all_tensors(
    cx: &mut Context,
    values: &[Value],
    domain: Domain,
    context: Option<&Storage>,
) -> Inferred<Vec<Operand>> {
    if let Some(other) = values.iter().find(|value| !value.storage().is_some_and(holds_elements)) {
        return Err(cx.expected("a tensor", other));
    }
    let outside = |value: &&Value| !value.storage().is_some_and(|storage| domain.admits(storage));
    // Where only one side is wrong, the error that names both says more.
    let mut typed = values.iter().filter(|value| !value.adapts).peekable();
    if let Some(first) = typed.peek().copied().filter(|_| typed.all(|value| outside(&value))) {
        return cx.fail(refusal(cx, first, domain));
    }
    let unified = cx.unify_storages(values, context.or(domain.for_literals()))?;
    if let Some(first) = unified.iter().find(outside) {
        return cx.fail(refusal(cx, first, domain));
    }
    if let (Domain::Ordered | Domain::Real, Some(storage)) = (domain, unified.first().and_then(Value::storage)) {
        cx.require_real(storage, None)?;
    }
    let at_base = |operand: Operand| Operand { storage: operand.storage.base().clone(), ..operand };
    unified.iter().map(|value| cx.operand(value).map(at_base)).collect()
}

/// `value` in the IR with its own storage, for the operations that a variable bounded by `tensor` or `any` allows.
pub(super) fn as_declared(cx: &mut Context, value: &Value) -> Inferred<Operand> {
    // A literal with a run in it gets its length only once it is in the IR.
    let fixed = value.storage().filter(|storage| holds_elements(storage)).map(|_| cx.materialise(value)).transpose()?;
    match fixed {
        Some(Value { ty: Type::Tensor(tensor), ir: Some(ir), .. }) => {
            Ok(Operand { ir, storage: tensor.storage, shape: tensor.shape, span: value.span })
        }
        _ => Err(cx.expected("a tensor", value)),
    }
}

/// As [`tensor`] for any element type, but it also takes what is or may be quantised.
pub(super) fn viewed(cx: &mut Context, value: &Value) -> Inferred<Operand> {
    match value.storage().map(Storage::base) {
        Some(base @ (Storage::Element(cg_types::DType::Quantised) | Storage::Var(_, Class::Tensor))) => {
            Ok(Operand { storage: base.clone(), ..as_declared(cx, value)? })
        }
        _ => tensor(cx, value, Domain::Any),
    }
}

pub(super) fn holds_elements(storage: &Storage) -> bool {
    storage.is(Class::Tensor) || matches!(storage, Storage::Var(_, Class::Any))
}

/// The error for a tensor whose element type is not in `domain`.
pub(super) fn refusal(cx: &Context, value: &Value, domain: Domain) -> Diagnostic {
    let found = value.storage().unwrap_or(&Storage::Opaque);
    let message = format!("`{}` needs {}, found `{found}`", cx.operation, domain.described());
    let problem = cx.cite_storage(cx.problem(Code::StorageMismatch, message), value);
    match (found, domain) {
        (Storage::Var(_, Class::Any | Class::Tensor), _) => problem.help(format!(
            "`{found}` may be any storage, so it allows only passing, indexing, transposing, `shape` and `cast`: \
             `cast` the value, or bound the variable by `num`, `int` or `float`"
        )),
        _ if *found.base() == Storage::QUANTISED => problem.help(
            "a quantised tensor allows only passing, indexing, transposing, `shape` and `cast`; \
             a product reads `cast(w, f32)` without writing it out",
        ),
        (Storage::Var(_, Class::Num), _) => {
            problem.help(format!("`{found}` may be any number: bound it more tightly, or `cast` the value"))
        }
        _ if found.is(Class::Complex) && domain != Domain::Bool => problem.help("take its `real`, `imag` or `abs`"),
        (_, Domain::Bool) => problem.help("compare it first, as in `x != 0`"),
        (_, Domain::Bits | Domain::Integer) => cx.offer_conversion(problem, value, &Storage::I64),
        _ => cx.offer_conversion(problem, value, &Storage::F32),
    }
}

/// Adds a primitive, and gives its result ready to be the operand of the next.
pub(super) fn apply(
    cx: &mut Context,
    op: Primitive,
    inputs: Vec<cg_ir::ValueId>,
    storage: &Storage,
    shape: Shape,
) -> Inferred<Operand> {
    let result = cx.primitive(op, inputs, storage.clone(), shape)?;
    as_declared(cx, &result)
}

pub(super) const UNRANKED: &str = "its rank is known only at run time: state it first, as in `x as f32[?, ?]`";

/// Reports that the operation wants `what` in the place of a tensor of `x`'s rank.
pub(super) fn wrong_rank(cx: &mut Context, x: &Operand, what: &str) -> Reported {
    cx.report(rank_problem(cx, x, what))
}

pub(super) fn rank_problem(cx: &Context, x: &Operand, what: &str) -> Diagnostic {
    let message = format!("`{}` expects {what}, found `{}`", cx.operation, x.ty());
    let problem = cx.cite_type(cx.problem(Code::RankMismatch, message), &x.value());
    match x.shape.run() {
        Some((_, run)) if run.name.is_none() => problem.help(UNRANKED),
        Some((_, run)) => problem.help(format!("`{run}` may stand for any number of axes, or none")),
        None => problem,
    }
}
