//! Adding a node: in an element type that its operator has, and only if no equal one is in reach.

use cg_types::{DType, Dim};

use super::{Attribute, Attributes, Call, Layout, Net, Node, Origin, Wire};
use crate::opset::Operator;
use crate::schema::is_random;

impl Net {
    pub fn has(&self, op: &str, dtype: DType) -> bool {
        Operator::named(op).carrier(dtype, self.opset).is_some()
    }

    /// A node whose output has the element type of its operands.
    pub fn op(&self, op: &'static str, inputs: &[Wire], attributes: Attributes, shape: Vec<Dim>) -> Wire {
        let dtype = inputs[Operator::named(op).operands[0]].dtype;
        let (inputs, carrier) = self.carried(op, inputs);
        self.convert(self.node(op, &inputs, attributes, vec![Layout::tensor(carrier, shape)])[0], dtype)
    }

    /// A node whose output has an element type of its own.
    pub fn query(
        &self,
        op: &'static str,
        inputs: &[Wire],
        attributes: Attributes,
        dtype: DType,
        shape: Vec<Dim>,
    ) -> Wire {
        self.node(op, &self.carried(op, inputs).0, attributes, vec![Layout::tensor(dtype, shape)])[0]
    }

    /// The inputs, with the operands in a type that the operator has.
    pub fn carried(&self, op: &'static str, inputs: &[Wire]) -> (Vec<Wire>, DType) {
        let operator = Operator::named(op);
        let dtype = inputs[operator.operands[0]].dtype;
        let carrier = operator.carrier(dtype, self.opset).unwrap_or_else(|| {
            let what = format!("`{op}` of `{dtype}`");
            match operator.since(dtype) {
                Some(version) => self.require_opset(version, &what),
                None => self.refuse(format!("{what} cannot be exported")),
            }
            dtype
        });
        let is_operand = |position| carrier != dtype && operator.operands.contains(&position);
        let carry = |(position, &input)| if is_operand(position) { self.convert(input, carrier) } else { input };
        (inputs.iter().enumerate().map(carry).collect(), carrier)
    }

    /// ONNX's `Cast`, which is cg's unless it takes a float to an integer that cannot hold it.
    pub fn convert(&self, x: Wire, dtype: DType) -> Wire {
        if x.dtype == dtype {
            return x;
        }
        self.folded(&cg_ir::Primitive::Cast, &[x], dtype).unwrap_or_else(|| self.cast_node(x, dtype))
    }

    pub fn cast_node(&self, x: Wire, dtype: DType) -> Wire {
        [x.dtype, dtype].into_iter().for_each(|dtype| self.require_type(dtype));
        let to = [("to", Attribute::Int(cg_onnx::element_code(dtype).into()))];
        self.node("Cast", &[x], &to, vec![Layout::tensor(dtype, self.shape(x))])[0]
    }

    /// Adds a node just as it is given, unless an equal one is in reach.
    pub fn node(&self, op: &'static str, inputs: &[Wire], attributes: Attributes, outputs: Vec<Layout>) -> Vec<Wire> {
        let inputs = inputs.iter().map(|&input| self.computed(input)).collect();
        let call = Call { op, inputs, attributes: attributes.to_vec() };
        let state = &mut *self.state.borrow_mut();
        let earlier = state.calls.get(&call).map(|&node| &state.nodes[node].outputs);
        if let Some(outputs) = earlier.filter(|outputs| !state.site.is_kept && state.is_open(outputs[0])) {
            return outputs.clone();
        }
        let (node, block) = (state.nodes.len(), state.home_of(&call));
        let define = |(position, layout)| state.define_as(layout, Origin::Output { node, position }, block);
        let outputs: Vec<Wire> = outputs.into_iter().enumerate().map(define).collect();
        // An empty sequence has a shape that its call does not decide, and a copy exists to be another wire.
        if !state.site.is_kept && !matches!(op, "SequenceEmpty" | "Identity") && !is_random(op) {
            state.calls.insert(call.clone(), node);
        }
        state.blocks[block.0].nodes.push(node);
        state.nodes.push(Node { call, outputs: outputs.clone(), site: state.site.clone() });
        outputs
    }

    /// An operator that took its axes as an attribute before the opset `since`, and takes them as an input from then.
    pub fn over_axes(
        &self,
        (op, since): (&'static str, i64),
        x: Wire,
        axes: &[usize],
        attributes: Attributes,
        shape: Vec<Dim>,
    ) -> Wire {
        let axes: Vec<i64> = axes.iter().map(|&axis| axis as i64).collect();
        match self.opset.0 >= since {
            true => self.op(op, &[x, self.integers(&axes)], attributes, shape),
            false => self.op(op, &[x], &[attributes, &[("axes", Attribute::Ints(axes))]].concat(), shape),
        }
    }
}
