//! `shape` and `reshape`.

use std::collections::BTreeSet;

use cg_ir::{BinaryOp, Primitive, Reduction};
use cg_source::{Code, Diagnostic};
use cg_types::{Condition, Dim, DimFault, Extent, Relation, Shape, Var};

use super::domain::{self, Domain};
use super::operator::arithmetic;
use super::{argument, compare, elementwise, reduce};
use crate::context::{Context, Inferred, Operand, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("shape", [x]) => shape(cx, x),
        ("reshape", [x, shape]) => reshape(cx, x, shape),
        _ => return None,
    })
}

fn shape(cx: &mut Context, x: &Value) -> Inferred {
    match x.shape() {
        Some(shape) if x.adapts && shape.vars().next().is_none() => Ok(Value::sizes(shape, cx.here)),
        Some(shape) if x.storage().is_some_and(|it| it.container().is_some()) => Ok(Value::sizes(shape, cx.here)),
        _ => Ok(Value::sizes(&domain::as_declared(cx, x)?.shape, cx.here)),
    }
}

/// `x` in a shape that is known to have as many elements.
pub(super) fn to(cx: &mut Context, x: &Operand, shape: Shape) -> Inferred<Operand> {
    if x.shape == shape {
        return Ok(x.clone());
    }
    let inputs = vec![x.ir, sizes_ir(cx, &shape)?];
    domain::apply(cx, Primitive::Reshape, inputs, &x.storage, shape)
}

/// `shape` as a vector, unless a size in it has grown too complex to be computed.
pub(super) fn sizes_ir(cx: &mut Context, shape: &Shape) -> Inferred<cg_ir::ValueId> {
    if shape.0.iter().filter_map(Extent::as_dim).any(|size| size.fault() == Some(DimFault::TooComplex)) {
        let message = format!("`{}` would give a size that is past the limits on dims", cx.operation);
        return cx
            .fail(cx.problem(Code::LimitExceeded, message).help("forget the sizes first, as in `x as f32[?, ?]`"));
    }
    cx.shape_ir(shape)
}

pub(super) fn flattened(cx: &mut Context, x: &Operand) -> Inferred<Operand> {
    let count = element_count(cx, &x.shape)?;
    to(cx, x, Shape::of([count]))
}

/// As [`Shape::count`], but a product that is too complex is computed at run time.
fn element_count(cx: &mut Context, shape: &Shape) -> Inferred<Dim> {
    let count = shape.count();
    cx.refuse_fault(&count)?;
    if count.fault().is_none() {
        return Ok(count);
    }
    let sizes = cx.operand(&Value::sizes(shape, cx.here))?;
    let product = reduce::over(cx, Reduction::Prod, &sizes, None, false)?;
    cx.integer(&product.value())
}

pub(super) fn reshape(cx: &mut Context, x: &Value, written: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let target = argument::unchecked_target(cx, written)?;
    let count = element_count(cx, &x.shape)?;
    if let Some(vector) = target.vector {
        let inputs = vec![x.ir, filled_in_the_run(cx, &vector, count)?];
        return cx.primitive(Primitive::Reshape, inputs, x.storage, target.shape);
    }
    let (mut shape, mut open) = (target.shape, None);
    for (position, size) in shape.0.iter().enumerate().filter_map(|(at, extent)| Some((at, extent.as_dim()?))) {
        if size.as_constant() != Some(-1) {
            argument::at_least(cx, size, 0, "each size, but for one -1,")?;
        } else if open.replace(position).is_some() {
            let message = format!("`{}` can work out one size, but {shape} has -1 twice", cx.operation);
            return cx.error_at(Code::ReshapeMismatch, written.span, message);
        }
    }
    match open {
        Some(position) => shape.0[position] = Extent::Dim(missing_size(cx, &x, &count, &shape, position)?),
        None => require_count(cx, &x, &count, &shape)?,
    }
    if cx.is_written_here() || cx.dialect.is_in_operator() && cx.operation == "onnx.Reshape" {
        warn_of_reordering(cx, &x, &shape);
    }
    let inputs = vec![x.ir, sizes_ir(cx, &shape)?];
    cx.primitive(Primitive::Reshape, inputs, x.storage, shape)
}

fn require_count(cx: &mut Context, x: &Operand, count: &Dim, shape: &Shape) -> Inferred<()> {
    let wanted = element_count(cx, shape)?;
    let name = cx.operation.clone();
    let message = |left: &str, right: &str| {
        format!("`{name}` cannot change the number of elements: {} has {left}, and {shape} has {right}", x.shape)
    };
    if *count == wanted || cx.equate(count, &wanted, Code::ReshapeMismatch, &message("{left}", "{right}")).is_some() {
        return Ok(());
    }
    let problem = cx.problem(Code::ReshapeMismatch, message(&count.to_string(), &wanted.to_string()));
    let problem = cite_sizes(cx, problem, x, shape);
    let mended = (0..shape.0.len()).rev().find_map(|position| {
        shape.0[position].as_dim()?;
        let size = count.exact_div(&shape.resized(position, Dim::from(1)).count())?;
        Some(shape.resized(position, size))
    });
    cx.fail(match mended {
        Some(mended) => problem.help(format!("{mended} would fit, and -1 stands for whatever size is left")),
        None => problem,
    })
}

/// Labels `x`, and the origin of the last of its sizes that `shape` does not have.
fn cite_sizes(cx: &Context, problem: Diagnostic, x: &Operand, shape: &Shape) -> Diagnostic {
    match x.shape.0.iter().rev().filter(|extent| !shape.0.contains(extent)).find_map(Extent::as_dim) {
        Some(size) => cx.cite_size(problem, &x.value(), size),
        None => cx.cite_type(problem, &x.value()),
    }
}

/// The size that the -1 at `position` stands for.
fn missing_size(cx: &mut Context, x: &Operand, count: &Dim, shape: &Shape, position: usize) -> Inferred<Dim> {
    let others = element_count(cx, &shape.resized(position, Dim::from(1)))?;
    let exact =
        count.exact_div(&others).or_else(|| cx.facts().simplify(count).exact_div(&cx.facts().simplify(&others)));
    if let Some(size) = exact {
        let simpler = cx.facts().simplify(&size);
        return Ok(if simpler.vars().len() < size.vars().len() { simpler } else { size });
    }
    let start = format!("`{}` cannot work out the -1 in {shape}", cx.operation);
    let nonzero = Condition::new(others.clone(), Relation::Ge, Dim::from(1));
    cx.require(nonzero, Code::ReshapeMismatch, &format!("{start}, whose other sizes multiply to 0"))?;
    // A size that both sides have cancels, so that `[N, D]` to `[N, -1, 4]` asks only for `D % 4 == 0`.
    let kept = shape.0.iter().filter_map(Extent::as_dim).filter(|size| size.as_constant().is_none());
    let (dividend, divisor) = kept.fold((count.clone(), others.clone()), |(dividend, divisor), size| {
        dividend.exact_div(size).zip(divisor.exact_div(size)).unwrap_or((dividend, divisor))
    });
    let divides = Condition::new(dividend.modulo(&divisor), Relation::Eq, Dim::from(0));
    let message = match count.vars().iter().chain(&others.vars()).all(|var| var.name.is_some()) {
        true => format!("{start}: {} has {count} elements, which is no multiple of {others}", x.shape),
        false => format!("{start}: its other sizes do not divide the elements, and leave {{left}} over"),
    };
    if let Err(problem) = cx.try_require(divides, Code::ReshapeMismatch, &message) {
        return cx.fail(cite_sizes(cx, *problem, x, shape));
    }
    Ok(cx.facts().simplify(&dividend.floor_div(&divisor)))
}

/// A vector of sizes known only at run time, with any -1 worked out. The kernel checks that they fit.
fn filled_in_the_run(cx: &mut Context, sizes: &Operand, count: Dim) -> Inferred<cg_ir::ValueId> {
    let [minus_one, one, count] = [Dim::from(-1), Dim::from(1), count].map(|dim| Value::dim(dim, cx.here));
    let is_open = compare::compare(cx, BinaryOp::Eq, &sizes.value(), &minus_one)?;
    let given = elementwise::select(cx, &is_open, &one, &sizes.value(), None)?;
    let given = cx.operand(&given)?;
    let others = reduce::over(cx, Reduction::Prod, &given, None, false)?.value();
    let others = arithmetic(cx, BinaryOp::Maximum, &others, &one)?;
    let missing = arithmetic(cx, BinaryOp::FloorDiv, &count, &others)?;
    let filled = elementwise::select(cx, &is_open, &missing, &sizes.value(), None)?;
    cx.ir(&filled)
}

/// A reshape never moves an element, so one that seems to reorder named dims probably lacks a transpose.
fn warn_of_reordering(cx: &mut Context, x: &Operand, new: &Shape) {
    let old = &x.shape;
    let mut rest = old.0.iter().skip(old.0.iter().zip(&new.0).take_while(|(old, new)| old == new).count());
    let moves_only_constants = rest.all(|extent| extent.as_dim().and_then(Dim::as_constant).is_some());
    if old.vars().chain(new.vars()).any(|var| var.name.is_none()) {
        return;
    }
    let change =
        if moves_only_constants { around(old, new) } else { crossed(old, new).or_else(|| displaced(cx, old, new)) };
    let Some(change) = change else { return };
    let message = format!("this `{}` from {old} to {new} {change}, but it moves no elements", cx.operation);
    let warning = cx.cite_type(cx.problem(Code::ReorderingReshape, message), &x.value());
    cx.diagnostics.warn(warning.help("the counts agree, so a `transpose` or `swapaxes` is probably missing before it"));
}

/// Constants may agree by chance, so only heads count: `[H, T, D]` against `[T, H * D]`, after the same leading axes.
fn around(old: &Shape, new: &Shape) -> Option<String> {
    const NARROWEST_HEAD: usize = 8;
    let (long, short) = if old.0.len() > new.0.len() { (old, new) } else { (new, old) };
    let front = long.0.len().checked_sub(3).filter(|&front| short.0.get(..front) == long.0.get(..front))?;
    let (long, short) = (long.between(front, 0)?.constants()?, short.between(front, 0)?.constants()?);
    let (&[heads, length, head], &[rows, width]) = (&long[..], &short[..]) else { return None };
    let is_plain = heads > 1 && length > 1 && heads != length && head >= NARROWEST_HEAD && front > 0;
    (is_plain && rows == length && width == heads * head).then(|| format!("takes the {heads} past the {length}"))
}

/// Two names that come in one order before, and in the other after.
fn crossed(old: &Shape, new: &Shape) -> Option<String> {
    let only_position = |shape: &Shape, var: &Var| {
        let mut found = shape.0.iter().enumerate().filter(|(_, extent)| extent.vars().contains(var));
        found.next().filter(|_| found.next().is_none()).map(|(position, _)| position)
    };
    let vars: BTreeSet<Var> = old.vars().collect();
    let placed: Vec<_> =
        vars.iter().filter_map(|var| Some((var, only_position(old, var)?, only_position(new, var)?))).collect();
    placed.iter().find_map(|a| {
        let b = placed.iter().find(|b| a.1 < b.1 && a.2 > b.2)?;
        Some(format!("puts {} before {}", b.0, a.0))
    })
}

/// A named size that both shapes have, but with different numbers of elements on either side of it.
fn displaced(cx: &Context, old: &Shape, new: &Shape) -> Option<String> {
    let sides = |shape: &Shape, extent: &Extent| -> Vec<[Dim; 2]> {
        let positions = (0..shape.0.len()).filter(|&position| shape.0[position] == *extent);
        positions.map(|at| [&shape.0[..at], &shape.0[at + 1..]].map(|side| Shape::new(side.to_vec()).count())).collect()
    };
    let agree = |a: &[Dim; 2], b: &[Dim; 2]| {
        a.iter().zip(b).any(|(a, b)| a.fault().or(b.fault()).is_some() || cx.proves(a, Relation::Eq, b))
    };
    let moved = old.0.iter().filter(|extent| !extent.vars().is_empty()).find(|extent| {
        let (before, after) = (sides(old, extent), sides(new, extent));
        !after.is_empty() && !before.iter().any(|a| after.iter().any(|b| agree(a, b)))
    })?;
    Some(format!("puts {moved} in another place"))
}
