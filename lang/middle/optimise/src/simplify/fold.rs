//! Computes now what depends on constants alone, as long as it is small. What would fail is left to fail if it is
//! reached.

use cg_ir::{Op, Primitive, Scalar, Subscript, ValueId, ops};
use cg_kernels::{Inputs, Tensor};
use cg_source::limits;
use cg_types::{DType, Type};

use super::Simplifier;
use crate::{Values, shapes};

/// The most elements in a constant that is read or made.
const ELEMENTS: usize = 4096;
/// Once a function has made this many in all, only sizes and shapes are folded.
const ELEMENTS_IN_ALL: usize = 1 << 18;

/// A literal that can take part in folding.
pub fn literal(dtype: DType, shape: &[usize], elements: &[Scalar]) -> Option<Tensor> {
    (elements.len() <= ELEMENTS && !dtype.is_complex()).then(|| Tensor::from_scalars(dtype, shape, elements).ok())?
}

/// The output of a node of type `ty`, if it can be a constant.
pub fn evaluate(op: &Op, inputs: &[ValueId], ty: &Type, values: &Values) -> Option<Tensor> {
    let tensor = ty.as_tensor()?;
    let operands = || inputs.iter().map(|&input| values.constant(input).cloned()).collect::<Option<Inputs>>();
    let dtype = tensor.storage.dtype().filter(|&dtype| !dtype.is_complex() && dtype != DType::Quantised)?;
    let is_small = || shapes::count(&tensor.shape).map_or_else(|| cannot_grow(op), |count| count <= ELEMENTS);
    let result = match op {
        // No rule needs its value, and it is quicker to compute again than to store.
        Op::Primitive(Primitive::Random(_)) => return None,
        Op::Primitive(primitive) => {
            cg_kernels::run(values.context, primitive, operands().filter(|_| is_small())?, dtype).ok()?
        }
        Op::Composite { kernel: Some(kernel), .. } => {
            cg_kernels::run_native(values.context, kernel, operands().filter(|_| is_small())?, dtype).ok()??
        }
        _ => return None,
    };
    (result.len() <= ELEMENTS).then_some(result)
}

/// Whether its output is sure to be about as small as its inputs.
fn cannot_grow(op: &Op) -> bool {
    match op {
        Op::Primitive(Primitive::Index(ops::Index(subscripts))) => !subscripts.contains(&Subscript::Positions),
        Op::Primitive(primitive) => {
            matches!(primitive, Primitive::Concat(_) | Primitive::Stack(_) | Primitive::NonZero)
        }
        _ => false,
    }
}

impl Simplifier<'_, '_> {
    pub(super) fn folded(&mut self, op: &Op, inputs: &[ValueId], ty: &Type) -> Option<ValueId> {
        if self.folded_elements > ELEMENTS_IN_ALL && shapes::count(&ty.as_tensor()?.shape)? > limits::RANK {
            return None;
        }
        let result = evaluate(op, inputs, ty, self.values)?;
        self.folded_elements += result.len();
        Some(self.constant(result))
    }
}
