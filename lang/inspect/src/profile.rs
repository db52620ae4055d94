//! The time and the arithmetic of each operation.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use cg_eval::{Kernel, KernelCall, Watcher};
use cg_ir::{Native, Primitive};
use cg_kernels::{Inputs, Tensor};
use cg_source::{Diagnostic, Place};

#[derive(Default)]
pub struct Profile {
    pub costs: BTreeMap<Place, Cost>,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    pub flops: f64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.time += other.time;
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
        *self.costs.entry(call.place).or_default() += Cost { time, flops: flops(call.kernel, &shapes, output.shape()) };
        Ok(output)
    }
}

fn count(shape: &[usize]) -> f64 {
    shape.iter().map(|&size| size as f64).product()
}

/// The size of an axis that is counted from the end, starting at 0.
fn from_end(shape: &[usize], back: usize) -> f64 {
    shape.iter().rev().nth(back).map_or(1.0, |&size| size as f64)
}

/// Two for each term of a product, and one for each element of any other arithmetic.
fn flops(kernel: Kernel<'_>, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
    let primitive = match kernel {
        _ if kernel.only_moves() => return 0.0,
        Kernel::Primitive(primitive) => primitive,
        Kernel::Native(Native::Linear { swapped, .. }) => {
            return 2.0 * count(output) * from_end(&inputs[0], swapped[0].into());
        }
        Kernel::Native(Native::Conv { .. }) => return window_flops(output, &inputs[1]),
        Kernel::Native(Native::Chain(links)) => return links.len() as f64 * count(output),
        Kernel::Native(Native::Attention { .. } | Native::ScaledAttention) => {
            let (queries, keys) = (count(&output[..output.len() - 1]), from_end(&inputs[1], 1));
            return 2.0 * queries * keys * (from_end(&inputs[0], 0) + from_end(output, 0));
        }
        Kernel::Native(_) => return count(output),
    };
    match primitive {
        Primitive::MatMul => 2.0 * count(output) * from_end(&inputs[0], 0),
        Primitive::Conv { .. } => window_flops(output, &inputs[1]),
        Primitive::ConvTranspose { .. } => window_flops(&inputs[0], &inputs[1]),
        Primitive::Windowed(inner) => flops(Kernel::Primitive(inner), &inputs[1..], output),
        Primitive::OrZero(product) => flops(Kernel::Primitive(product), inputs, output),
        // As much work as what it transposes, whose output has the shape of the cotangent.
        Primitive::Adjoint { of, operand } => {
            let mut forward = inputs[1..].to_vec();
            forward[*operand] = output.to_vec();
            flops(Kernel::Primitive(of), &forward, &inputs[0])
        }
        Primitive::AddAt(_) => count(&inputs[1]),
        _ => inputs.iter().map(|shape| count(shape)).fold(count(output), f64::max),
    }
}

/// Each element of `image` meets one filter of `weights`.
fn window_flops(image: &[usize], weights: &[usize]) -> f64 {
    2.0 * count(image) * count(&weights[1..])
}
