//! What makes, moves and picks elements.

use cg_onnx::{Attribute, Element, spelled_text};
use cg_types::{DType, Dim, Relation};

use crate::call::Call;
use crate::operand::dtype_argument;
use crate::term::{Level, Term};

pub fn rule(call: Call) -> Option<Term> {
    let (known, x) = (call.known, call.operand(0)?);
    let (before, after) = (known.shape(call.input(0)?)?, known.shape(call.output())?);
    let sizes = || call.sizes(&after);
    let all = || Some(call.inputs()?.into_iter().map(|input| known.operand(input)));
    match call.operator.name.as_str() {
        "Reshape" | "Flatten" => Some(Term::call("reshape", [x, sizes()?])),
        "Expand" if call.stretches(&before, &after) => Some(Term::call("broadcast_to", [x, sizes()?])),
        "ConstantOfShape" => filled(call, sizes()?),
        "Squeeze" | "Unsqueeze" => {
            let axes = call.constants("axes", 1).filter(|axes| !axes.is_empty())?;
            Some(Term::call(&call.operator.name.to_lowercase(), [x, Term::integers(&axes)]))
        }
        "Transpose" => Some(transpose(x, &call.positions(&call.ints("perm").unwrap_or_default())?)),
        "Concat" => Some(Term::call("concat", [Term::list(all()?), axis(call.int("axis", 0))])),
        "Tile" => Some(Term::call("tile", [x, call.sizes(&known.elements(call.input(1)?)?)?])),
        "Einsum" => {
            // Checking then shows the sizes of an index to be equal, or sends the node back.
            let is_settled = |dim: &Dim| dim.as_constant() != Some(1) && known.stated(dim).is_some();
            let is_settled = |input| known.shape(input).is_some_and(|dims| dims.iter().all(is_settled));
            let never_stretches = call.inputs()?.into_iter().all(is_settled);
            let equation = spelled_text(call.text("equation").filter(|_| never_stretches && sizes().is_some())?);
            Some(Term::call("einsum", [equation.into()].into_iter().chain(all()?)))
        }
        "Range" => range(call),
        "Gather" => gather(call, x),
        "Slice" => slice(call, x, &before),
        "Pad" => pad(call, x, before.len()),
        _ => None,
    }
}

fn axis(axis: i64) -> Term {
    Term::named("axis", axis.to_string())
}

fn filled(call: Call, sizes: Term) -> Option<Term> {
    let (dtype, value) = match call.operator.attribute("value") {
        Some(Attribute::Tensor(tensor)) => (tensor.dtype, tensor.item()?),
        _ => (DType::F32, Element::Int(0)),
    };
    let (function, value) = match value.spelled(dtype).as_str() {
        "0" | "0.0" | "false" => ("zeros", None),
        "1" | "1.0" | "true" => ("ones", None),
        other => ("full", Some(other.into())),
    };
    Some(Term::call(function, [Some(sizes), value, dtype_argument(dtype)].into_iter().flatten()))
}

fn transpose(x: Term, order: &[usize]) -> Term {
    let moved: Vec<usize> = (0..order.len()).filter(|&at| order[at] != at).collect();
    match moved[..] {
        _ if order.is_empty() || order == [1, 0] => Term::call("transpose", [x]),
        [a, b] => Term::call("swapaxes", [x, a.to_string().into(), b.to_string().into()]),
        _ => Term::call("transpose", [x, format!("{order:?}").into()]),
    }
}

fn range(call: Call) -> Option<Term> {
    let known = call.known;
    let [start, stop, step] = [0, 1, 2].map(|position| known.elements(call.input(position)?)?.pop());
    let (start, stop) = (start?, stop?);
    let is_plain = step?.as_constant() == Some(1) && known.dtype(call.output())? == DType::I64;
    let from = call.dim(&start).filter(|_| is_plain && known.proves(&start, Relation::Le, &stop))?;
    let bounds = [from, call.dim(&stop)?].into_iter().skip(usize::from(start.as_constant() == Some(0)));
    Some(Term::call("arange", bounds.chain(dtype_argument(DType::I64))))
}

/// In ONNX any position may count from the end. In cg, one does if it is a negative constant or is written `-e`.
fn subscript(call: Call, position: &Dim) -> Option<Term> {
    let is_from_front = || call.known.proves(position, Relation::Ge, &Dim::from(0));
    call.dim(position).filter(|term| position.as_constant().is_some() || (is_from_front() && !term.starts_with_minus()))
}

fn gather(call: Call, x: Term) -> Option<Term> {
    let (known, indices, position) = (call.known, call.input(1)?, call.position(call.int("axis", 0))?);
    if known.rank(indices)? == 0 {
        let index = subscript(call, known.elements(indices)?.first()?)?;
        return Some(x.index(std::iter::repeat_n(":".into(), position).chain([index])));
    }
    match position == 0 && known.literal(indices).is_none() {
        true => Some(x.index([known.operand(indices)])),
        false => Some(Term::call("take", [x, known.operand(indices), axis(position as i64)])),
    }
}

fn slice(call: Call, x: Term, shape: &[Dim]) -> Option<Term> {
    let (known, zero) = (call.known, Dim::from(0));
    let (starts, ends) = (call.list("starts", 1)?, call.list("ends", 2)?);
    let (axes, steps) = (call.positions(&call.constants("axes", 3)?)?, call.constants("steps", 4)?);
    let mut subscripts = vec![None; shape.len()];
    for (at, (start, end)) in starts.iter().zip(&ends).enumerate() {
        let position = axes.get(at).copied().unwrap_or(at);
        let (size, step) = (shape.get(position)?, steps.get(at).copied().unwrap_or(1));
        // A bound as it is written, and counted from the front. It must not need clamping.
        let bound = |bound: &Dim, default: &Dim| {
            let is_far = bound.as_constant().is_some_and(|bound| bound >= i32::MAX.into());
            let place = match () {
                () if is_far || known.proves(bound, Relation::Ge, size) => size.clone(),
                () if bound.as_constant().is_some_and(|bound| bound < 0) => size + bound,
                () => bound.clone(),
            };
            let is_inside = known.proves(&zero, Relation::Le, &place) && known.proves(&place, Relation::Le, size);
            let written =
                if place == *default { "".into() } else { subscript(call, if place == *size { size } else { bound })? };
            is_inside.then_some((written, place))
        };
        let ((from, first), (until, last)) = (bound(start, &zero)?, bound(end, size)?);
        if step < 1 || !known.proves(&first, Relation::Le, &last) {
            return None;
        }
        if step == 1 && first == zero && last == *size {
            continue;
        }
        let step = if step == 1 { String::new() } else { format!(":{step}") };
        subscripts[position] = Some(Term::of(Level::Any, [from, ":".into(), until, step.into()]));
    }
    let Some(last) = subscripts.iter().rposition(Option::is_some) else { return Some(x) };
    Some(x.index(subscripts.into_iter().take(last + 1).map(|subscript| subscript.unwrap_or(":".into()))))
}

fn pad(call: Call, x: Term, rank: usize) -> Option<Term> {
    let (known, pads) = (call.known, call.list("pads", 1)?);
    let is_plain = call.text("mode").is_none_or(|mode| mode == "constant") && call.input(3).is_none();
    if !is_plain || pads.len() != 2 * rank || !pads.iter().all(|pad| known.proves(pad, Relation::Ge, &Dim::from(0))) {
        return None;
    }
    let value = match call.input(2) {
        Some(value) => Some(known.scalar(value)?),
        None => call.operator.attribute("value").map(|value| value.to_string().into()),
    };
    Some(Term::call("pad", [x, call.sizes(&pads[..rank])?, call.sizes(&pads[rank..])?].into_iter().chain(value)))
}

/// Into parts of one size.
pub fn split(call: Call) -> Option<Term> {
    let (known, parts) = (call.known, &call.node.outputs);
    let is_even = parts.iter().all(|&part| known.has_stated_shape(part) && known.ty(part) == known.ty(parts[0]));
    let arguments = [call.operand(0)?, parts.len().to_string().into(), axis(call.int("axis", 0))];
    (call.operator.name == "Split" && is_even).then(|| Term::call("split", arguments))
}
