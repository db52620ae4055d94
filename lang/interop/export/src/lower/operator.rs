//! A call of one of ONNX's operators, in the form that the target opset has for it.

use cg_ir::{Attribute as Setting, Scalar};
use cg_kernels::Tensor;
use cg_types::{DType, Dim};
use rustc_hash::FxHashMap;

use crate::net::{Attribute, Call, Net, Wire};
use crate::schema::{Formal, Schema};

/// A call as it is written, in its own opset.
pub struct Given<'a> {
    pub name: &'a str,
    pub opset: i64,
    pub inputs: Vec<Wire>,
    pub attributes: Vec<(&'a str, Setting)>,
    pub outputs: Vec<DType>,
}

fn attribute(setting: &Setting, kind: &str) -> Option<Attribute> {
    let int = |number: &Scalar| if let Scalar::Int(value) = *number { value.try_into().ok() } else { None };
    let float = |number: &Scalar| match *number {
        Scalar::Float(value) => Some((value as f32).to_bits()),
        _ => int(number).map(|value: i64| (value as f32).to_bits()),
    };
    Some(match (kind, setting) {
        ("int", Setting::Numbers(all)) if let [only] = &all[..] => Attribute::Int(int(only)?),
        ("int", Setting::Storage(storage)) => Attribute::Int(cg_onnx::element_code(storage.dtype()?).into()),
        ("ints", Setting::Numbers(all)) => Attribute::Ints(all.iter().map(int).collect::<Option<_>>()?),
        ("float", Setting::Numbers(all)) if let [only] = &all[..] => Attribute::Float(float(only)?),
        ("floats", Setting::Numbers(all)) => Attribute::Floats(all.iter().map(float).collect::<Option<_>>()?),
        ("string", Setting::Texts(all)) if let [only] = &all[..] => Attribute::Text(only.clone()),
        ("strings", Setting::Texts(all)) => Attribute::Texts(all.clone()),
        _ => return None,
    })
}

fn is_default(attribute: &Attribute, default: &str) -> bool {
    match attribute {
        Attribute::Int(value) => default.parse() == Ok(*value),
        Attribute::Float(bits) => default.parse().map(f32::to_bits) == Ok(*bits),
        Attribute::Text(text) => *text == default,
        _ => false,
    }
}

/// The formal for each position, of which the last may take any number.
fn formals(all: &[Formal]) -> impl Iterator<Item = &Formal> {
    all.iter().chain(all.last().filter(|last| last.is_variadic).into_iter().cycle())
}

impl Net {
    /// `None` unless the target opset has the operator with these attributes and element types.
    pub fn operator_call(&self, mut given: Given) -> Option<Call> {
        let (source, target) = (Schema::at(given.name, given.opset)?, Schema::at(given.name, self.opset.0)?);
        let (mut inputs, mut attributes) = (given.inputs, Vec::new());

        // Over the opsets, some attributes have become inputs.
        let room = formals(&target.inputs).take(inputs.len()).count();
        for (position, input) in (room..).zip(inputs.split_off(room)).filter(|(_, input)| *input != Wire::OMITTED) {
            let (name, tensor) = (source.inputs.get(position)?.name, self.constant(input)?);
            let whole =
                |number: f64| if input.dtype.is_float() { Scalar::Float(number) } else { Scalar::Int(number as i128) };
            let numbers = tensor.numbers().map(|number| whole(number.to_f64())).collect();
            target.attribute(name)?;
            given.attributes.push((name, Setting::Numbers(numbers)));
        }
        inputs.resize(inputs.len().max(target.inputs.len()), Wire::OMITTED);
        for (name, setting) in &given.attributes {
            let own = target.attribute(name).or(source.attribute(name))?;
            match (attribute(setting, own.kind)?, target.inputs.iter().position(|input| input.name == *name)) {
                (Attribute::Ints(all), _) if all.is_empty() && *name == "axes" && given.name.starts_with("Reduce") => {}
                (Attribute::Ints(all), _) if all.is_empty() => return None,
                (value, _) if target.attribute(name).is_some() => attributes.push((own.name, value)),
                (Attribute::Ints(all), Some(position)) => inputs[position] = self.integers(&all),
                (Attribute::Int(value), Some(position)) => inputs[position] = self.integer(DType::I64, value.into()),
                (Attribute::Float(bits), Some(position)) => {
                    inputs[position] = self.literal(Tensor::scalar(f32::from_bits(bits)));
                }
                (value, _) if is_default(&value, own.default?) => {}
                _ => return None,
            }
        }
        match given.name {
            // It used to count its outputs by itself.
            "Split" if self.opset.0 >= 18 && inputs[1] == Wire::OMITTED => {
                attributes.retain(|(name, _)| *name != "num_outputs");
                attributes.push(("num_outputs", Attribute::Int(given.outputs.len() as i64)));
            }
            // It used to take an empty tensor for an input that is left out.
            "Resize" if self.opset.0 < 13 => {
                let empty = self.zeros(DType::F32, &[Dim::from(0)]);
                inputs[1..3].iter_mut().filter(|it| **it == Wire::OMITTED).for_each(|it| *it = empty);
            }
            _ => {}
        }
        let mut inputs = self.typed(target, inputs, &given.outputs)?;
        while inputs.pop_if(|input| *input == Wire::OMITTED).is_some() {}
        Some(Call { op: target.name, inputs, attributes })
    }

    /// The inputs as the schema wants them. A literal in the source has yet to take its element type from the others.
    fn typed(&self, schema: &Schema, inputs: Vec<Wire>, outputs: &[DType]) -> Option<Vec<Wire>> {
        let is_literal =
            |wire: Wire| !self.is_named(wire) && (self.constant(wire).is_some() || self.followed(wire).is_some());
        let required = schema.outputs.iter().filter(|output| !output.is_optional).count();
        if outputs.len() < required || formals(&schema.outputs).nth(outputs.len() - 1).is_none() {
            return None;
        }
        let given = || formals(&schema.inputs).zip(inputs.iter().copied()).filter(|(_, it)| *it != Wire::OMITTED);
        let computed = given().filter(|(_, it)| !is_literal(*it)).map(|(formal, it)| (formal, it.dtype));
        let mut chosen = FxHashMap::default();
        for (formal, dtype) in computed.chain(formals(&schema.outputs).zip(outputs.iter().copied())) {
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
