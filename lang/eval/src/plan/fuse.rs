//! Hands a product, its bias and an activation to one kernel, which finishes each tile while it is in the cache.

use cg_ir::{Activation, BinaryOp, Block, Epilogue, Function, Native, Node, Op, Primitive, UnaryOp};
use cg_types::{DType, Extent};

use super::{Action, Compute, Operand, Step};
use crate::held::{Bare, Held};

/// How many steps back a product is looked for. It moves down to its reader, and its inputs live that much longer.
const REACH: usize = 8;

/// For each value, how many times it is read.
pub(super) fn count_reads(function: &Function) -> Vec<usize> {
    fn count(block: &Block, reads: &mut [usize]) {
        let inputs = block.nodes.iter().flat_map(|node| &node.inputs);
        inputs.chain(&block.results).for_each(|value| reads[value.0 as usize] += 1);
        // Products are fused only where native kernels run, and so their bodies do not.
        let nodes = block.nodes.iter().filter(|node| !matches!(node.op, Op::Native { .. }));
        nodes.flat_map(|node| node.op.blocks()).for_each(|inner| crate::run::with_stack(|| count(inner, reads)));
    }
    let mut reads = vec![0; function.types.len()];
    count(&function.body, &mut reads);
    reads
}

/// Makes `step`, which is `node`'s, start a fused product, or take one over from the `steps` before it. `readers` has
/// the number of reads of each register.
pub(super) fn linear(step: &mut Step, steps: &mut Vec<Step>, node: &Node, function: &Function, readers: &[usize]) {
    let shape = |position: usize| function.type_of(node.inputs[position]).as_tensor().map_or(&[][..], |it| &it.shape.0);
    let mut take_product = |operand: &Operand, most_inputs: usize| {
        let Operand::Copy(register) = *operand else { return None };
        let back = steps.iter().rev().take(REACH).position(|earlier| earlier.outputs == [register])?;
        let position = steps.len() - 1 - back;
        let is_open = matches!(
            steps[position].action,
            Action::Compute(Compute::Native(Native::Linear(Epilogue { activation: None, .. }), _))
        );
        (is_open && steps[position].inputs.len() <= most_inputs && readers[register] == 1)
            .then(|| steps.remove(position))
    };
    let Action::Compute(compute) = &step.action else { return };
    let (product, activation) = match compute {
        Compute::Kernel(Primitive::MatMul, DType::F32) if matches!(shape(1), [.., Extent::Dim(_), Extent::Dim(_)]) => {
            step.action = Compute::Native(Native::Linear(Epilogue::default()), DType::F32).into();
            return;
        }
        Compute::Kernel(Primitive::Binary(BinaryOp::Add), DType::F32) => {
            let with_bias = [(0, 1), (1, 0)].into_iter().find_map(|(product, bias)| {
                let fits = matches!((shape(product), shape(bias)), ([.., columns], [size @ Extent::Dim(_)]) if size == columns);
                let mut product = take_product(step.inputs.get(product).filter(|_| fits)?, 2)?;
                product.inputs.push(step.inputs[bias].clone());
                Some(product)
            });
            (with_bias, None)
        }
        _ => match activation(compute, &step.inputs) {
            Some(activation) => (take_product(&step.inputs[0], 3), Some(activation)),
            None => return,
        },
    };
    if let Some(product) = product {
        let (outputs, is_optional) = (std::mem::take(&mut step.outputs), step.is_optional && product.is_optional);
        let epilogue = Epilogue { shift: product.inputs.len() == 3, activation, ..Epilogue::default() };
        *step = Step {
            action: Compute::Native(Native::Linear(epilogue), DType::F32).into(),
            outputs,
            is_optional,
            ..product
        };
    }
}

/// What the step applies to its first input.
fn activation(compute: &Compute, inputs: &[Operand]) -> Option<Activation> {
    let is_zero = |operand: &Operand| matches!(operand.as_constant(), Some(Held::Scalar(Bare::F32(0.0))));
    match compute {
        Compute::Native(Native::Gelu { approximate }, _) => Some(Activation::Gelu { approximate: *approximate }),
        Compute::Native(Native::Relu, _) => Some(Activation::Relu),
        Compute::Native(Native::Sigmoid, _) => Some(Activation::Sigmoid),
        Compute::Native(Native::Silu, _) => Some(Activation::Silu),
        Compute::Kernel(Primitive::Unary(UnaryOp::Tanh), _) => Some(Activation::Tanh),
        Compute::Kernel(Primitive::Binary(BinaryOp::Maximum), _) if is_zero(&inputs[1]) => Some(Activation::Relu),
        _ => None,
    }
}
