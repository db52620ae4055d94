//! A call of one of ONNX's operators, in the form that the target opset has for it.

use cg_ir::{Attribute, Composite, Node, Op, Primitive, Scalar};
use cg_source::limits::OPSETS;
use cg_tensor::Tensor;
use cg_types::{DType, Dim};
use rustc_hash::FxHashMap;

use super::node::Named;
use super::{Lowering, Wire, int};
use crate::expand::Basis;
use crate::onnx::schema::{Formal, Schema, formals};

impl Lowering<'_> {
    /// See [`cg_transform::net::Target::operator`].
    pub(super) fn operator(&self, node: &Node, inputs: &[Wire], outputs: &[Wire]) -> Option<(Op, Vec<Wire>)> {
        let Op::Composite { composite, body, .. } = &node.op else { return None };
        let (name, (results, others)) = (composite.name.strip_prefix("onnx.")?, outputs.split_at(composite.arity));
        let is_random = Schema::at(name, i64::MAX)?.attribute("seed").is_some();
        // A derivative has to read the very numbers that were drawn.
        let is_shared = is_random && !others.iter().all(|&it| self.is_known(it));
        let call = self.call(name, composite, inputs.to_vec(), results).filter(|_| !is_shared);
        if call.is_none() && body.nodes.iter().any(|node| matches!(node.op, Op::Primitive(Primitive::Random(_)))) {
            self.refuse(format!("drawing `{}` at random cannot be exported at opset {}", results[0].dtype, self.opset));
        }
        let (inputs, attributes) = call?;
        let is_better_opened = match name {
            // Runtimes look for these around an operator, to run it on integers.
            "QuantizeLinear" | "DequantizeLinear" => false,
            _ if is_random || node.nofold => false,
            // The body says with 0 and -1 what this shape would compute.
            "Reshape" if self.is_known(inputs[1]) && self.constant(inputs[1]).is_none() => true,
            // onnxruntime has no recurrent layers with the batch first.
            _ if attributes.contains(&int("layout", 1)) => true,
            "MaxPool" if attributes.contains(&int("ceil_mode", 1)) => may_start_in_padding(&attributes),
            // ONNX's shape inference and its runtimes disagree on `ceil_mode`, which the body spells as padding.
            _ if attributes.contains(&int("ceil_mode", 1)) => {
                matches!(self.definition(results[0]), Some((Primitive::Windowed(_), _)))
            }
            _ => results.iter().all(|result| self.is_known(*result) || inputs.first() == Some(result)),
        };
        (!is_better_opened).then(|| (Op::opaque(name, attributes, results.len()), inputs))
    }

    /// The inputs and attributes of a call, unless the opset lacks the operator with those or with these element types.
    fn call(
        &self,
        name: &str,
        of: &Composite,
        mut inputs: Vec<Wire>,
        results: &[Wire],
    ) -> Option<(Vec<Wire>, Vec<Named>)> {
        of.opsets.as_ref().filter(|opsets| opsets.contains(&self.opset.0))?;
        let (mut given, mut attributes, mut opset) = (Vec::new(), Vec::new(), *OPSETS.end());
        for (key, value) in &of.attributes {
            match (key.as_str(), value) {
                ("opset", Attribute::Numbers(all)) if let [Scalar::Int(own)] = all[..] => opset = own as i64,
                ("outputs", _) => {}
                (key, _) => given.push((key, value.clone())),
            }
        }
        let (source, target) = (Schema::at(name, opset)?, Schema::at(name, self.opset.0)?);

        // Over the opsets, some attributes have become inputs.
        let room = formals(&target.inputs).take(inputs.len()).count();
        for (position, input) in (room..).zip(inputs.split_off(room)).filter(|(_, input)| *input != Wire::OMITTED) {
            let (key, tensor) = (source.inputs.get(position)?.name, self.constant(input)?);
            let whole =
                |number: f64| if input.dtype.is_float() { Scalar::Float(number) } else { Scalar::Int(number as i128) };
            target.attribute(key)?;
            given.push((key, Attribute::Numbers(tensor.numbers().map(|number| whole(number.to_f64())).collect())));
        }
        inputs.resize(inputs.len().max(target.inputs.len()), Wire::OMITTED);
        for (key, value) in given {
            let setting = target.attribute(key).or(source.attribute(key))?;
            let (message, is_list) = (setting.message(&value)?, setting.kind == "ints");
            match target.inputs.iter().position(|input| input.name == key) {
                _ if is_list && message.ints.is_empty() => {
                    (key == "axes" && name.starts_with("Reduce")).then_some(())?
                }
                _ if target.attribute(key).is_some() => attributes.push((key.into(), value)),
                Some(at) if is_list => inputs[at] = self.integers(&message.ints),
                Some(at) if let Some(int) = message.i => inputs[at] = self.integer(DType::I64, int.into()),
                Some(at) if let Some(float) = message.f => inputs[at] = self.literal(Tensor::scalar(float)),
                _ if setting.is_default(&message) => {}
                _ => return None,
            }
        }
        match name {
            // It used to count its outputs by itself.
            "Split" if self.opset.0 >= 18 && inputs[1] == Wire::OMITTED => {
                attributes.retain(|(key, _): &Named| key != "num_outputs");
                attributes.push(int("num_outputs", results.len()));
            }
            // It used to take an empty tensor for an input that is left out.
            "Resize" if self.opset.0 < 13 => {
                let empty = self.zeros(DType::F32, &[Dim::from(0)]);
                inputs[1..3].iter_mut().filter(|it| **it == Wire::OMITTED).for_each(|it| *it = empty);
            }
            _ => {}
        }
        let mut inputs = self.typed(target, inputs, results)?;
        while inputs.pop_if(|input| *input == Wire::OMITTED).is_some() {}
        Some((inputs, attributes))
    }

    /// The inputs as the schema wants them. A literal in the source has yet to take its element type from the others.
    fn typed(&self, schema: &Schema, inputs: Vec<Wire>, outputs: &[Wire]) -> Option<Vec<Wire>> {
        let is_literal = |wire: Wire| !self.is_named(wire) && self.is_known(wire);
        let required = schema.outputs.iter().filter(|output| !output.is_optional).count();
        if outputs.len() < required || formals(&schema.outputs).nth(outputs.len() - 1).is_none() {
            return None;
        }
        let given = || formals(&schema.inputs).zip(inputs.iter().copied()).filter(|(_, it)| *it != Wire::OMITTED);
        let computed = given().filter(|(_, it)| !is_literal(*it)).map(|(formal, it)| (formal, it.dtype));
        let mut chosen = FxHashMap::default();
        for (formal, dtype) in computed.chain(formals(&schema.outputs).zip(outputs.iter().map(|it| it.dtype))) {
            if *chosen.entry(formal.variable).or_insert(dtype) != dtype || !formal.dtypes.contains(&dtype) {
                return None;
            }
        }
        let convert = |(formal, &input): (&Formal, &Wire)| {
            if input == Wire::OMITTED {
                return formal.is_optional.then_some(input);
            }
            let own = [input.dtype, DType::F32].into_iter().find(|dtype| formal.dtypes.contains(dtype));
            let dtype = chosen.get(formal.variable).copied().or(own)?;
            chosen.insert(formal.variable, dtype);
            // An `f32` literal has lost the digits that an `f64` needs.
            let is_exact = dtype == input.dtype || !input.dtype.is_float() || dtype.wide() == DType::F32;
            let input = is_exact.then(|| self.convert(input, dtype))?;
            Some(if formal.is_vector && input.rank == 0 { self.flatten(input) } else { input })
        };
        formals(&schema.inputs).zip(&inputs).map(convert).collect()
    }
}

/// Whether the last window of a pool in `ceil_mode` may start past the image. Only then do runtimes count differently.
fn may_start_in_padding(attributes: &[Named]) -> bool {
    let sizes = |key: &str| match attributes.iter().find(|(own, _)| own == key) {
        Some((_, Attribute::Numbers(all))) => {
            all.iter().filter_map(|it| if let Scalar::Int(size) = it { Some(*size) } else { None }).collect()
        }
        _ => Vec::new(),
    };
    let most = |key, default| sizes(key).into_iter().fold(default, i128::max);
    sizes("kernel_shape").into_iter().any(|taps| taps < most("strides", 1) + most("pads", 0))
}
