//! Trying an `f32` graph at half precision.
//!
//! cg works `f16` and `bf16` in `f32` and rounds each operation's result, so rounding operands and results is the same
//! as retyping the graph. Unlike retyping, it lets any set of operations stay wide.

use cg_eval::{Failure, Kernel, KernelCall};
use cg_ir::Primitive;
use cg_kernels::{Inputs, Tensor};
use cg_source::Span;
use cg_types::DType;
use rustc_hash::FxHashSet;

use super::Ran;

#[derive(Clone)]
pub(super) struct Narrowing {
    pub precision: DType,
    /// The other operations stay `f32`.
    pub spans: FxHashSet<Span>,
}

impl Narrowing {
    pub fn run(&self, call: &KernelCall<'_>, mut inputs: Inputs) -> Ran<Tensor> {
        if !self.spans.contains(&call.span) {
            return call.run(inputs);
        }
        // A scalar that a built-in takes on the way, such as an `eps`, is wide at any precision.
        let rounds_scalars = call.is_result && matches!(call.kernel, Kernel::Primitive(_));
        // Rounding after a gather gives the same result as rounding before it, and the table may be huge.
        let is_rounded_later = call.is_result && call.kernel.only_moves();
        for (input, &is_operand) in inputs.iter_mut().zip(call.is_operand) {
            if is_operand && !is_rounded_later && (rounds_scalars || input.rank() > 0) {
                *input = self.round(call, input.clone())?;
            }
        }
        let output = call.run(inputs)?;
        if call.is_result { self.round(call, output) } else { Ok(output) }
    }

    fn round(&self, call: &KernelCall<'_>, tensor: Tensor) -> Ran<Tensor> {
        if tensor.dtype() != DType::F32 {
            return Ok(tensor);
        }
        let cast = |tensor, dtype| cg_kernels::run(call.context, &Primitive::Cast, Inputs::from_iter([tensor]), dtype);
        let rounded = cast(tensor, self.precision).and_then(|narrow| cast(narrow, DType::F32));
        rounded.map_err(|error| Failure::from(error).at(call.span).into())
    }
}
