//! Stops a run at the first operation that makes a NaN or an infinity out of finite numbers.

use cg_eval::{Kernel, KernelCall, Watcher, index_of};
use cg_ir::{Native, Primitive};
use cg_kernels::{Inputs, Number, Tensor};
use cg_source::{Code, Diagnostic};

use crate::{at_index, is_finite, subject, type_of};

/// An operand with no more elements than this is shown whole.
const SHOWN_ELEMENTS: usize = 8;

#[derive(Default)]
pub struct Trap {
    /// What has gone wrong inside the current operation. It counts only if it shows in a result, since a built-in may
    /// pass through an infinity on purpose.
    suspect: Option<Diagnostic>,
}

impl Watcher for Trap {
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>> {
        if call.is_first {
            self.suspect = None;
        }
        let is_inexact = call.dtype.is_float() || call.dtype.is_complex();
        if !is_inexact || call.kernel.only_moves() && self.suspect.is_none() {
            return call.run(inputs);
        }
        let output = call.run(inputs.clone())?;
        if !output.numbers().all(is_finite) {
            self.suspect = self.suspect.take().or_else(|| fault(call, &inputs, &output));
            if let Some(fault) = self.suspect.take_if(|_| call.is_result) {
                return Err(fault.into());
            }
        }
        Ok(output)
    }
}

/// `None` if the inputs already held a NaN or an infinity.
fn fault(call: &KernelCall<'_>, inputs: &[Tensor], output: &Tensor) -> Option<Diagnostic> {
    let mut faulty = output.numbers().enumerate().filter(|(_, number)| !is_finite(*number));
    let (position, number, operands): (_, _, Vec<String>) = if is_elementwise(call.kernel) {
        faulty.find_map(|(position, number)| {
            let index = index_of(position, output.shape());
            let shown = |input: &Tensor| {
                let element = broadcast_element(input, &index).filter(|&element| is_finite(element))?;
                Some(format!("{} from `{}`", element.spelled(input.dtype()), type_of(input)))
            };
            Some((position, number, inputs.iter().map(shown).collect::<Option<_>>()?))
        })?
    } else {
        let (position, number) = faulty.next().filter(|_| inputs.iter().all(|it| it.numbers().all(is_finite)))?;
        (position, number, inputs.iter().map(summary).collect())
    };
    let (number, at) = (number.spelled(output.dtype()), at_index(&index_of(position, output.shape())));
    let subject = subject(call.is_backward);
    let message = format!("{subject} gives {number}{at}, from finite operands: {}", operands.join(", "));
    Some(Diagnostic::new(Code::NonFinite, call.span, message))
}

fn is_elementwise(kernel: Kernel<'_>) -> bool {
    use Primitive::{Binary, Cast, Select, Unary};
    matches!(kernel, Kernel::Primitive(Unary(_) | Binary(_) | Select | Cast))
        || matches!(kernel, Kernel::Native(Native::Gelu { .. } | Native::Relu | Native::Sigmoid | Native::Silu))
}

fn broadcast_element(tensor: &Tensor, index: &[usize]) -> Option<Number> {
    let own = index[index.len() - tensor.rank()..].iter().zip(tensor.shape());
    tensor.get(&own.map(|(&along, &size)| along.min(size - 1)).collect::<Vec<_>>())
}

fn summary(tensor: &Tensor) -> String {
    let spelled = |number: Number| number.spelled(tensor.dtype());
    if tensor.is_empty() {
        return format!("an empty `{}`", type_of(tensor));
    }
    if tensor.len() <= SHOWN_ELEMENTS {
        let elements = tensor.numbers().map(spelled).collect::<Vec<_>>().join(", ");
        return format!("`{}` holding {elements}", type_of(tensor));
    }
    let by_size = |a: &Number, b: &Number| a.to_f64().total_cmp(&b.to_f64());
    let ends = [tensor.numbers().min_by(by_size), tensor.numbers().max_by(by_size)];
    format!("`{}` from {}", type_of(tensor), ends.into_iter().flatten().map(spelled).collect::<Vec<_>>().join(" to "))
}
