//! Calls of ONNX's operators. The body is traced all the same, since it tells the shapes and the constants.

use cg_ir::{Attribute, Block, Composite, Node, Op, Primitive};
use cg_source::limits::OPSETS;
use cg_types::{DType, Dim};
use rustc_hash::FxHashMap;

use super::{Frame, Tracer, Value};
use crate::lower::Given;
use crate::net::{self, Call, Layout, Mark, Origin, Site, Wire};
use crate::schema::is_random;

impl Tracer<'_> {
    pub(super) fn operator(
        &mut self,
        frame: &mut Frame,
        node: &Node,
        composite: &Composite,
        body: &Block,
        inputs: &[Value],
    ) -> Vec<Value> {
        let mark = self.net.mark();
        let mut values = self.block(frame, body, Vec::new());
        let results: Option<Vec<Wire>> = values[..composite.arity].iter().map(Value::wire).collect();
        let Some((name, results)) = composite.name.strip_prefix("onnx.").zip(results) else { return values };
        // A derivative has to read the very numbers that were drawn.
        let is_shared =
            is_random(name) && values[composite.arity..].iter().flat_map(Value::wires).any(|it| !self.is_known(it));
        let call = self.call(frame, name, composite, inputs, &results).filter(|_| !is_shared);
        match call.filter(|call| node.nofold || !self.is_better_opened(call, &results)) {
            Some(call) => self.replace(mark, &call, node.nofold, &mut values, &results),
            None if body.nodes.iter().any(|node| matches!(node.op, Op::Primitive(Primitive::Random(_)))) => {
                let (dtype, opset) = (results[0].dtype, self.net.opset);
                self.net.refuse(format!("drawing `{dtype}` at random cannot be exported at opset {opset}"));
            }
            None => {}
        }
        values
    }

    fn call(
        &self,
        frame: &Frame,
        name: &str,
        composite: &Composite,
        inputs: &[Value],
        results: &[Wire],
    ) -> Option<Call> {
        composite.opsets.as_ref().filter(|opsets| opsets.contains(&self.net.opset.0))?;
        let input = |value: &Value| if let Value::Parts(_) = value { Some(Wire::OMITTED) } else { value.wire() };
        let (inputs, outputs) = (inputs.iter().map(input).collect::<Option<_>>()?, results.iter().map(|it| it.dtype));
        let mut given =
            Given { name, opset: *OPSETS.end(), inputs, attributes: Vec::new(), outputs: outputs.collect() };
        for (name, attribute) in &composite.attributes {
            match (name.as_str(), attribute) {
                ("opset", Attribute::Numbers(all)) if let [cg_ir::Scalar::Int(opset)] = all[..] => {
                    given.opset = opset as i64
                }
                ("outputs", _) => {}
                (name, Attribute::Storage(it)) => {
                    given.attributes.push((name, Attribute::Storage(frame.types.storage(it))))
                }
                (name, other) => given.attributes.push((name, other.clone())),
            }
        }
        self.net.operator_call(given)
    }

    /// Whether it is a constant, or follows from sizes.
    fn is_known(&self, wire: Wire) -> bool {
        self.net.constant(wire).is_some() || self.net.followed(wire).is_some()
    }

    fn is_better_opened(&self, call: &Call, results: &[Wire]) -> bool {
        let is_one_node = || self.net.producer(results[0], call.op).is_some();
        match call.op {
            // Runtimes look for these around an operator, to run it on integers.
            "QuantizeLinear" | "DequantizeLinear" => false,
            op if is_random(op) => false,
            // The body says with 0 and -1 what this shape would compute.
            "Reshape" if matches!(self.net.origin(call.inputs[1]), Origin::Sizes(_)) => true,
            // ONNX's shape inference and its runtimes disagree on `ceil_mode`, which the body spells as padding.
            _ if call.attributes.contains(&("ceil_mode", net::Attribute::Int(1))) && is_one_node() => true,
            _ => results.iter().all(|&result| {
                self.is_known(result) || result == call.inputs.first().copied().unwrap_or(Wire::OMITTED)
            }),
        }
    }

    /// Puts the outputs of `call` in the place of the body's `results`, which are the first of its `values`.
    fn replace(&self, mark: Mark, call: &Call, nofold: bool, values: &mut [Value], results: &[Wire]) {
        let (net, site) = (self.net, self.net.site());
        net.abandon(mark);
        let layout = |&result: &Wire| {
            let shape = net.shape(result).into_iter().map(|size| (!net.is_costly(&size, mark)).then_some(size));
            Layout { dtype: result.dtype, shape: shape.collect(), is_sequence: false }
        };
        net.move_to(Site { is_kept: nofold, ..site.clone() });
        let outputs = net.node(call.op, &call.inputs, &call.attributes, results.iter().map(layout).collect());
        net.move_to(site);

        // A size that later nodes read from the body is read from the outputs instead, or the body would stay.
        let sizes =
            results.iter().zip(&outputs).flat_map(|(&old, &new)| net.shape(old).into_iter().zip(net.shape(new)));
        let sizes: FxHashMap<Dim, Dim> = sizes.filter(|(old, new)| old != new).collect();
        let (own, others) = values.split_at_mut(outputs.len());
        own.iter_mut().zip(outputs).for_each(|(value, output)| *value = Value::Tensor(output));
        for value in others {
            if let Some(wire) = value.wire().filter(|wire| wire.dtype == DType::I64 && wire.rank <= 1)
                && let Some((shape, dims)) = net.fixed_shape(wire).zip(net.dims(wire))
                && dims.iter().any(|dim| sizes.contains_key(dim))
            {
                let dims: Vec<Dim> = dims.iter().map(|dim| sizes.get(dim).unwrap_or(dim).clone()).collect();
                *value = Value::Tensor(net.sizes(&shape, &dims));
            }
        }
    }
}
