//! The function that takes cotangents back through another, for a host that differentiates a call.

use cg_eval::Value;
use cg_ir::{Block, Builder, Function, Mode, Op, ValueId};
use cg_source::Span;
use cg_types::{Shape, Storage, Type};

/// `output` is like what `function` gives for `given`, to which this adds the cotangents.
pub fn of(function: Function, output: &Value, span: Span, given: &mut Vec<Value>) -> Function {
    let mut build = Builder::new(function.types, function.sizes);
    (build.span, build.is_forward) = (span, true);
    let is_float = |value: &Value| value.as_tensor().is_some_and(|tensor| tensor.dtype().is_float());

    // A derivative is taken with respect to one value, so the floats pass through a tuple.
    let mut parameters = function.body.parameters;
    let (mut inner, mut outer) = (Vec::new(), Vec::new());
    for (parameter, _) in parameters.iter_mut().zip(&*given).filter(|(_, value)| is_float(value)) {
        inner.push(std::mem::replace(parameter, build.define(build.type_of(*parameter).clone())));
        outer.push(*parameter);
    }
    let x = tuple(&mut build, outer);
    inner.into_iter().enumerate().for_each(|(at, inner)| build.push(Op::Slot(at), vec![x], vec![inner]));
    build.extend(function.body.nodes);

    let mut leaves = Vec::new();
    gather(&mut build, function.body.results[0], output, &mut leaves);
    let (results, mut seeds) = (Vec::from_iter(leaves.iter().map(|(leaf, _)| *leaf)), Vec::new());
    for (_, like) in leaves {
        seeds.push(build.define(Type::tensor(Storage::Element(like.dtype()), Shape::fixed(like.shape()))));
        given.push(like.into());
    }
    parameters.extend(&seeds);
    let (y, seed) = (tuple(&mut build, results), tuple(&mut build, seeds));
    let derivative = Op::Derivative { mode: Mode::Reverse, path: Vec::new() };
    let results = vec![build.emit(derivative, vec![y, x, seed], build.type_of(x).tangent())];
    let body = Block { parameters, nodes: build.take_nodes(), results };
    Function { body, types: build.types, sizes: build.sizes, ..function }
}

fn tuple(build: &mut Builder, parts: Vec<ValueId>) -> ValueId {
    let ty = Type::tuple(parts.iter().map(|&part| build.type_of(part).clone()));
    build.emit(Op::Pack, parts, ty)
}

/// The floats in `value`, in order, each with a tensor like it.
fn gather(build: &mut Builder, value: ValueId, like: &Value, leaves: &mut Vec<(ValueId, cg_tensor::Tensor)>) {
    leaves.extend(like.as_tensor().filter(|tensor| tensor.dtype().is_float()).map(|tensor| (value, tensor.clone())));
    for (index, like) in like.as_parts().into_iter().flatten().enumerate() {
        let position = build.integer(index as i64);
        let part = if build.is_list(value) { build.element(value, position) } else { build.slot(value, index) };
        gather(build, part, like, leaves);
    }
}
