//! Adding one of ONNX's operators, in an element type that it has in the opset.

use cg_ir::{Attribute, Op, Scalar};
use cg_source::Name;
use cg_types::{DType, Dim, Storage};

use super::{Layout, Lowering, Wire};
use crate::expand::Basis;
use crate::onnx::Opset;
use crate::onnx::schema::{Schema, formals};

pub type Named = (Name, Attribute);

pub fn int(name: &str, value: usize) -> Named {
    ints(name, [value as i64])
}

pub fn ints(name: &str, values: impl IntoIterator<Item = i64>) -> Named {
    (name.into(), Attribute::Numbers(values.into_iter().map(|value| Scalar::Int(value.into())).collect()))
}

pub fn float(name: &str, value: f64) -> Named {
    (name.into(), Attribute::Numbers(vec![Scalar::Float(value)]))
}

pub fn text(name: &str, value: &str) -> Named {
    (name.into(), Attribute::Texts(vec![value.into()]))
}

/// The position of the input that has an operator's element type.
fn first_operand(op: &str) -> usize {
    usize::from(op == "Where")
}

/// The type to compute in: `dtype` itself, or else one that holds all its values.
fn carrier(op: &str, dtype: DType, opset: Opset) -> Option<DType> {
    use DType::*;
    let dtypes = &Schema::at(op, opset.0)?.inputs.get(first_operand(op))?.dtypes;
    let wider = [U8, I32, I64, U64, F32, F64].into_iter().filter(|&wider| dtype.promotes_to(wider));
    let same_bits = (dtype == U64 && matches!(op, "MatMul" | "Neg" | "Where")).then_some(I64);
    [dtype].into_iter().chain(wider).chain(same_bits).find(|dtype| dtypes.contains(dtype))
}

impl Lowering<'_> {
    /// Refuses `what` before the opset `version`.
    pub(super) fn require_opset(&self, version: i64, what: &str) {
        self.opset.require(version, what, self.site().span).into_iter().for_each(|refusal| self.report(refusal));
    }

    pub(super) fn has(&self, op: &str, dtype: DType) -> bool {
        carrier(op, dtype, self.opset).is_some()
    }

    /// A node whose output has the element type of its operands.
    pub(super) fn op(&self, op: &str, inputs: &[Wire], attributes: &[Named], shape: Vec<Dim>) -> Wire {
        let (carried, carrier) = self.carried(op, inputs);
        let output = self.node(op, &carried, attributes, vec![Layout::tensor(carrier, shape)])[0];
        self.convert(output, inputs[first_operand(op)].dtype)
    }

    /// A node whose output has an element type of its own.
    pub(super) fn query(&self, op: &str, inputs: &[Wire], attributes: &[Named], dtype: DType, shape: Vec<Dim>) -> Wire {
        self.node(op, &self.carried(op, inputs).0, attributes, vec![Layout::tensor(dtype, shape)])[0]
    }

    /// The inputs, with the operands in a type that the operator has.
    pub(super) fn carried(&self, op: &str, inputs: &[Wire]) -> (Vec<Wire>, DType) {
        let dtype = inputs[first_operand(op)].dtype;
        let Some((schema, carrier)) = Schema::at(op, self.opset.0).zip(carrier(op, dtype, self.opset)) else {
            let what = format!("`{op}` of `{dtype}`");
            match (self.opset.0..=*Opset::VERSIONS.end()).find(|&it| carrier(op, dtype, Opset(it)).is_some()) {
                Some(version) => self.require_opset(version, &what),
                None => self.refuse(format!("{what} cannot be exported")),
            }
            return (inputs.to_vec(), dtype);
        };
        let carried = formals(&schema.inputs).zip(inputs).map(|(formal, &input)| {
            if input.dtype == dtype && formal.dtypes.contains(&carrier) { self.convert(input, carrier) } else { input }
        });
        (carried.collect(), carrier)
    }

    pub(super) fn node(&self, op: &str, inputs: &[Wire], attributes: &[Named], outputs: Vec<Layout>) -> Vec<Wire> {
        if Schema::at(op, self.opset.0).and_then(|schema| schema.messages(attributes)).is_none() {
            self.refuse(format!("`{op}` with these attributes cannot be exported at opset {}", self.opset));
        }
        self.net.node(Op::opaque(op, attributes.to_vec(), outputs.len()), inputs, outputs)
    }

    pub(super) fn cast_node(&self, op: &str, x: Wire, dtype: DType) -> Wire {
        [x.dtype, dtype].into_iter().for_each(|dtype| self.require_type(dtype));
        let to = ("to".into(), Attribute::Storage(Storage::Element(dtype)));
        self.node(op, &[x], &[to], vec![Layout::tensor(dtype, self.shape(x))])[0]
    }

    /// An operator that takes its axes as an attribute in the earlier opsets, and as an input in the later ones.
    pub(super) fn over_axes(&self, op: &str, x: Wire, axes: &[usize], attributes: &[Named], shape: Vec<Dim>) -> Wire {
        let axes: Vec<i64> = axes.iter().map(|&axis| axis as i64).collect();
        match Schema::at(op, self.opset.0).and_then(|schema| schema.attribute("axes")) {
            Some(_) => self.op(op, &[x], &[attributes, &[ints("axes", axes)]].concat(), shape),
            None => self.op(op, &[x, self.integers(&axes)], attributes, shape),
        }
    }
}
