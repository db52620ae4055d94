//! Composites, as the target's own operators where it has them.

use cg_ir::{Block, Native, Node};
use cg_types::{DType, Dim};
use rustc_hash::FxHashMap;

use super::{Tracer, Value};
use crate::net::{Layout, Wire};

impl Tracer<'_> {
    pub(super) fn native(&mut self, node: &Node, kernel: &Native, body: &Block, inputs: &[Value]) -> Vec<Value> {
        let (net, wires) = (self.net, inputs.iter().map(Value::wire).collect::<Option<Vec<Wire>>>());
        match wires.and_then(|wires| net.keeping(node.nofold, || net.target.native(net, kernel, &wires))) {
            Some(output) => vec![Value::Tensor(output)],
            None => self.block(body, Vec::new()),
        }
    }

    /// The body is traced even if an operator replaces it, since it tells the shapes and the constants.
    pub(super) fn transparent(&mut self, node: &Node, arity: usize, body: &Block, inputs: &[Value]) -> Vec<Value> {
        let (net, mark) = (self.net, self.net.mark());
        let mut values = self.block(body, Vec::new());
        let input = |value: &Value| if let Value::Parts(_) = value { Some(Wire::OMITTED) } else { value.wire() };
        let inputs: Option<Vec<Wire>> = inputs.iter().map(input).collect();
        let results: Option<Vec<Wire>> = values[..arity].iter().map(Value::wire).collect();
        let Some((inputs, results)) = inputs.zip(results) else { return values };
        let all: Vec<Wire> = values.iter().flat_map(Value::wires).collect();
        let Some((op, inputs)) = net.target.operator(net, node, &inputs, &all) else { return values };

        net.abandon(mark);
        let layout = |&result: &Wire| {
            let shape = net.shape(result).into_iter().map(|size| (!net.is_costly(&size, mark)).then_some(size));
            Layout { dtype: result.dtype, shape: shape.collect(), is_list: false }
        };
        // It is not shared, as it may be random.
        let outputs = net.keeping(node.nofold, || net.push(op, &inputs, results.iter().map(layout).collect()));

        // A size that later nodes read from the body is read from the outputs instead, or the body would stay.
        let sizes =
            results.iter().zip(&outputs).flat_map(|(&old, &new)| net.shape(old).into_iter().zip(net.shape(new)));
        let sizes: FxHashMap<Dim, Dim> = sizes.filter(|(old, new)| old != new).collect();
        for value in &mut values[arity..] {
            if let Some(wire) = value.wire().filter(|wire| wire.dtype == DType::I64 && wire.rank <= 1)
                && let Some((shape, dims)) = net.fixed_shape(wire).zip(net.dims(wire))
                && dims.iter().any(|dim| sizes.contains_key(dim))
            {
                let dims: Vec<Dim> = dims.iter().map(|dim| sizes.get(dim).unwrap_or(dim).clone()).collect();
                *value = Value::Tensor(net.sizes(&shape, &dims));
            }
        }
        values.splice(..arity, outputs.into_iter().map(Value::Tensor));
        values
    }
}
