//! The time and the arithmetic of each operation.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use cg_eval::{Kernel, KernelCall, Watcher};

use cg_ir::ops::Conv;
use cg_ir::rules::elements;
use cg_ir::{Native, Primitive};
use cg_kernels::{Inputs, Tensor};
use cg_source::{Diagnostic, Name, Span};

#[derive(Default)]
pub struct Profile {
    pub places: BTreeMap<Span, Cost>,
    pub operations: BTreeMap<String, Cost>,
    /// By the place of the call and the graph that it calls. Each includes the calls inside it.
    pub calls: BTreeMap<(Span, Name), Cost>,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    /// The part of that which went to gradients.
    pub backward: Duration,
    pub flops: f64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.time += other.time;
        self.backward += other.backward;
        self.flops += other.flops;
    }
}

impl Watcher for Profile {
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>> {
        // Only the shapes are kept, so that the kernel can still write over an input.
        let shapes: Vec<Vec<usize>> = inputs.iter().map(|input| input.shape().to_vec()).collect();
        let start = Instant::now();
        let output = call.run(inputs)?;
        let time = start.elapsed();
        let backward = if call.is_backward { time } else { Duration::ZERO };
        let cost = Cost { time, backward, flops: flops(call.kernel, &shapes, output.shape()) };
        *self.places.entry(call.span).or_default() += cost;
        *self.operations.entry(call.kernel.name()).or_default() += cost;
        call.calls.iter().for_each(|(graph, span)| *self.calls.entry((*span, graph.clone())).or_default() += cost);
        Ok(output)
    }
}

/// The size of an axis that is counted from the end, starting at 0.
fn from_end(shape: &[usize], back: usize) -> f64 {
    shape.iter().rev().nth(back).map_or(1.0, |&size| size as f64)
}

/// Two for each term of a product, and one for each element of any other arithmetic.
pub(crate) fn flops(kernel: Kernel<'_>, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
    match kernel {
        Kernel::Primitive(primitive) => primitive.flops(inputs, output),
        Kernel::Native(Native::Linear { swapped, .. }) => {
            2.0 * elements(output) * from_end(&inputs[0], swapped[0].into())
        }
        Kernel::Native(Native::CodedLinear { .. } | Native::ByteProduct | Native::Quantised { conv: None, .. }) => {
            Primitive::MatMul.flops(inputs, output)
        }
        Kernel::Native(Native::Conv { .. } | Native::Quantised { .. }) => Conv::flops(output, &inputs[1]),
        Kernel::Native(Native::Chain(links)) => links.len() as f64 * elements(output),
        Kernel::Native(Native::Attention { .. } | Native::ScaledAttention) => {
            let (queries, keys) = (elements(&output[..output.len() - 1]), from_end(&inputs[1], 1));
            2.0 * queries * keys * (from_end(&inputs[0], 0) + from_end(output, 0))
        }
        Kernel::Native(_) => elements(output),
    }
}
