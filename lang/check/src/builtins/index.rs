//! NumPy's indexing, to read and to update.

use cg_ir::{Primitive, ValueId};
use cg_source::{Code, Diagnostic};
use cg_types::{Class, Dim, Extent, Shape, Storage};

use super::domain::{self, Domain};
use super::slice::{self, Reach};
use super::{Bound, Subscript, argument, arrange, broadcast, scan};
use crate::infer::{Checker, Inferred, Known, Number, Operand, Reported, Value, counted, unknown_size};

/// The part of a tensor that subscripts address.
#[derive(Default)]
struct Selection {
    subscripts: Vec<cg_ir::Subscript>,
    inputs: Vec<ValueId>,
    shape: Shape,
}

pub(super) fn read(cx: &mut Checker, of: &Value, subscripts: &[Subscript]) -> Inferred {
    let entries = followed(cx, of, subscripts);
    if let Some(entries) = entries.clone().filter(|_| of.adapts) {
        return Ok(entries);
    }
    let x = indexable(cx, of)?;
    let Selection { subscripts, inputs, shape } = select(cx, &x, subscripts)?;
    let part = cx.primitive(Primitive::Index(subscripts), [vec![x.ir], inputs].concat(), x.storage, shape)?;
    Ok(part.with_known(entries.map_or(Known::Nothing, |entries| entries.known)))
}

/// `of[index]`
pub(super) fn row(cx: &mut Checker, of: &Value, index: i64) -> Inferred {
    read(cx, of, &[Subscript::Value(Bound { value: Value::dim(index.into(), of.span), negated: false })])
}

pub(super) fn update(cx: &mut Checker, of: &Value, subscripts: &[Subscript], part: &Value) -> Inferred {
    let x = indexable(cx, of)?;
    let Selection { subscripts, inputs, shape } = select(cx, &x, subscripts)?;
    let adapted = cx.adapt(part, &x.storage)?;
    let new = domain::held(cx, &adapted)?;
    // A literal has no meaning of its own, so it may stand in a tensor of a declared storage.
    let is_literal = part.ir.is_none() && new.storage == *x.storage.base();
    if !is_literal && !new.storage.flows_into(&x.storage) {
        let message = format!("expected `{}` to put in this tensor, found `{}`", x.storage, new.storage);
        let problem = cx.cite_storage(cx.diagnostic(Code::StorageMismatch, part.span, message), of);
        return cx.fail(cx.offer_conversion(cx.cite_storage(problem, &adapted), &adapted, &x.storage));
    }
    broadcast::stretches_to(cx, &new, &shape, Some(&x))?;
    cx.primitive(Primitive::Update(subscripts), [vec![x.ir, new.ir], inputs].concat(), x.storage, x.shape)
}

pub(super) fn take(cx: &mut Checker, x: &Value, indices: &Value, axis: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Any)?;
    let (x, position) = scan::along(cx, x, axis)?;
    require_known_positions(cx, &x, position, indices)?;
    let positions = domain::tensor(cx, indices, Domain::Integer)?;
    Ok(gathered(cx, &x, position, &positions)?.value())
}

/// `x` with its axis at `position` indexed by `positions`.
pub(super) fn gathered(cx: &mut Checker, x: &Operand, position: usize, positions: &Operand) -> Inferred<Operand> {
    let mut shape = x.shape.clone();
    shape.0.splice(position..=position, positions.shape.0.iter().cloned());
    let shape = argument::with_one_run(cx, shape)?;
    let gather = Primitive::Index(arrange::subscripts(&x.shape, &[position], cg_ir::Subscript::Positions));
    domain::apply(cx, gather, vec![x.ir, positions.ir], &x.storage, shape)
}

/// Holds the least and greatest of some positions that are written out against the axis of `x` at `position`.
pub(super) fn require_known_positions(cx: &mut Checker, x: &Operand, position: usize, indices: &Value) -> Inferred<()> {
    let numbers = indices.numbers().unwrap_or_default().iter().filter_map(Number::as_integer);
    for extreme in [numbers.clone().max(), numbers.min()].into_iter().flatten() {
        let bound = Bound { value: Value::number(Number::integer(extreme), indices.span), negated: false };
        slice::locate(cx, x, position, &bound, Reach::Element)?;
    }
    Ok(())
}

fn indexable(cx: &mut Checker, of: &Value) -> Inferred<Operand> {
    if of.storage().is_some_and(domain::holds_elements) {
        return domain::held(cx, of);
    }
    cx.announce("[…]");
    cx.refuse_foreign(of)?;
    let message = format!("only a tensor or a list can be indexed, and this is {}", of.described());
    // No edit would do where it is being assigned to.
    cx.fail(Diagnostic { fix: None, ..cx.offer_tensor(cx.diagnostic(Code::TypeMismatch, of.span, message), of) })
}

/// An entry or a slice of an `i64` vector that is followed, such as a shape, where constants pick it out.
fn followed(cx: &Checker, of: &Value, subscripts: &[Subscript]) -> Option<Value> {
    let numbers = of.numbers().filter(|_| of.storage() == Some(&Storage::I64))?;
    let ([subscript], Some(1)) = (subscripts, of.shape()?.rank()) else { return None };
    let run = numbers.iter().position(|number| matches!(number, Number::Run(_)));
    let constant = |value: &Value| i64::try_from(value.as_number()?.as_integer()?).ok();
    // The gap before the entry that a bound addresses. Those on the far side of a run are out of reach.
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
            Some(vector(cx, entries))
        }
        Subscript::Ellipsis(_) => None,
    }
}

/// The literal vector of these numbers, among which there may be a run.
pub(super) fn vector(cx: &Checker, numbers: Vec<Number>) -> Value {
    let has_run = numbers.iter().any(|number| matches!(number, Number::Run(_)));
    let length = if has_run { unknown_size() } else { Dim::from(numbers.len() as i64) };
    Value::literal(numbers.into(), Shape::of([length]), cx.here)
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
fn rest_width(cx: &mut Checker, x: &Operand, subscripts: &[Subscript]) -> Inferred<usize> {
    let mut ellipses = subscripts.iter().filter(|subscript| matches!(subscript, Subscript::Ellipsis(_)));
    if let Some(&Subscript::Ellipsis(second)) = ellipses.nth(1) {
        return cx.fail(cx.diagnostic(Code::RankMismatch, second, "an index has at most one `...`"));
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

fn into_run(cx: &mut Checker, x: &Operand) -> Reported {
    let message = format!("this indexes an axis that `{}` may not have", x.ty());
    let problem = cx.cite_type(cx.problem(Code::RankMismatch, message), &x.value());
    cx.report(problem.help(match x.shape.run() {
        Some((_, run)) if run.name.is_some() => format!("step over `{run}` with `...`, as in `x[..., 0]`"),
        _ => "its rank is known only at run time: state it first, as in `x as f32[?, ?]`".to_owned(),
    }))
}

fn select(cx: &mut Checker, x: &Operand, subscripts: &[Subscript]) -> Inferred<Selection> {
    let rest = rest_width(cx, x, subscripts)?;
    let mut selection = Selection::default();
    // The tensors among the subscripts, and for them and the integers: which subscript, and where in the result.
    let (mut tensors, mut picks) = (Vec::new(), Vec::new());
    let mut position = 0;
    for (index, subscript) in subscripts.iter().enumerate() {
        let is_rest = matches!(subscript, Subscript::Ellipsis(_));
        let extents = &x.shape.0[position..position + if is_rest { rest } else { width(subscript) }];
        let result = &mut selection.shape.0;
        let kind = match subscript {
            Subscript::Ellipsis(_) => {
                result.extend_from_slice(extents);
                cg_ir::Subscript::Rest
            }
            Subscript::Value(Bound { value, .. }) if value.is_none() => {
                result.push(Extent::Dim(Dim::from(1)));
                cg_ir::Subscript::NewAxis
            }
            Subscript::Value(Bound { value, .. }) if is_mask(value) => {
                let mask = mask(cx, x, extents, value)?;
                selection.inputs.push(mask.ir);
                tensors.push(mask);
                cg_ir::Subscript::Mask
            }
            _ if extents[0].as_dim().is_none() => return Err(into_run(cx, x)),
            Subscript::Slice { start: None, stop: None, step: None, .. } => {
                result.extend_from_slice(extents);
                cg_ir::Subscript::Whole
            }
            Subscript::Slice { start, stop, step, span } => {
                let bounds = [start.as_ref(), stop.as_ref()];
                let range = cx.at(*span, |cx| slice::range(cx, x, position, bounds, step.as_ref()))?;
                selection.inputs.extend(range.inputs(cx)?);
                result.push(Extent::Dim(range.count));
                cg_ir::Subscript::Slice
            }
            Subscript::Value(Bound { value, .. }) if !value.storage().is_some_and(|it| it.is(Class::Int)) => {
                return Err(not_an_index(cx, value));
            }
            Subscript::Value(index) if index.value.is_scalar() => {
                let at = slice::locate(cx, x, position, index, Reach::Element)?;
                selection.inputs.push(cx.ir(&Value::dim(at, cx.here))?);
                cg_ir::Subscript::At
            }
            Subscript::Value(Bound { value, .. }) => {
                require_known_positions(cx, x, position, value)?;
                let positions = domain::tensor(cx, value, Domain::Integer)?;
                selection.inputs.push(positions.ir);
                tensors.push(positions);
                cg_ir::Subscript::Positions
            }
        };
        if matches!(kind, cg_ir::Subscript::At | cg_ir::Subscript::Positions | cg_ir::Subscript::Mask) {
            picks.push((index, result.len()));
        }
        selection.subscripts.push(kind);
        position += extents.len();
    }
    selection.shape.0.extend_from_slice(&x.shape.0[position..]);
    // As in NumPy, what tensors pick out stays in place if they stand together, and otherwise goes first.
    let together = picks.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
    let place = picks.first().filter(|_| together).map_or(0, |first| first.1);
    selection.shape.0.splice(place..place, picked(cx, &tensors)?.0);
    Ok(Selection { shape: argument::with_one_run(cx, selection.shape)?, ..selection })
}

fn not_an_index(cx: &mut Checker, value: &Value) -> Reported {
    let message = format!("expected an integer, a tensor of them or a mask as an index, found {}", value.described());
    let problem = cx.diagnostic(Code::TypeMismatch, value.span, message);
    cx.report(match value.adapts && value.is_scalar() {
        true => problem.help("`//` divides integers, and `/` always gives a float"),
        false => cx.offer_conversion(problem, value, &Storage::I64),
    })
}

/// A mask that has to have the shape of `extents`, which are some of the sizes of `x`.
fn mask(cx: &mut Checker, x: &Operand, extents: &[Extent], value: &Value) -> Inferred<Operand> {
    let mask = domain::tensor(cx, value, Domain::Bool)?;
    let message = format!(
        "a mask of shape {} does not fit the axes {} of `{}`",
        mask.shape,
        Shape::new(extents.to_vec()),
        x.ty()
    );
    for pair in mask.shape.0.iter().zip(extents) {
        match pair {
            (Extent::Dim(own), Extent::Dim(size)) => {
                broadcast::same_size(cx, (&mask, own), (x, size), &format!("{message}: {{left}} is not {{right}}"))?;
            }
            (own, run) if own == run => {}
            _ => {
                return cx.fail(cx.cite_type(cx.cite_type(cx.problem(Code::RankMismatch, message), &x.value()), value));
            }
        }
    }
    Ok(mask)
}

/// The shape that tensors of positions broadcast to. A mask counts as a vector whose length only the run knows.
fn picked(cx: &mut Checker, tensors: &[Operand]) -> Inferred<Shape> {
    let (masks, positions): (Vec<_>, Vec<_>) = tensors.iter().partition(|tensor| tensor.storage == Storage::BOOL);
    let parts: Vec<_> = positions.into_iter().map(|tensor| (tensor, &tensor.shape.0[..])).collect();
    let mut shape = broadcast::common(cx, &parts)?;
    if !masks.is_empty() {
        if let Some(Extent::Run(_)) = shape.0.pop() {
            return cx.fail(cx.problem(Code::RankMismatch, "a mask cannot be paired with positions of unknown rank"));
        }
        shape.0.push(Extent::Dim(unknown_size()));
    }
    Ok(shape)
}
