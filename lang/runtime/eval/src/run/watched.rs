//! Running a block for a [`Watcher`](crate::Watcher), which sees every kernel, even on scalars.

use cg_ir::{Inlined, Primitive};
use cg_kernels::Inputs;
use cg_source::{Name, Span};
use cg_types::DType;
use rustc_hash::FxHashSet;

use super::step::push_tensors;
use super::{Frame, Ran, Run, in_step};
use crate::plan::{Action, Block, Compute, Effect, Operand, Register, Step};
use crate::{Binding, Kernel, KernelCall};

/// A kernel's part in the operation that it was written as.
struct Part {
    span: Span,
    is_first: bool,
    is_result: bool,
    /// For each of the step's inputs.
    is_operand: Vec<bool>,
}

impl Run<'_> {
    pub(super) fn watched_steps(&mut self, block: &Block, frame: &mut Frame) -> Ran<()> {
        let mut parts = parts(&block.steps).into_iter().peekable();
        for step in &block.steps {
            match kernel_of(step).and_then(|kernel| Some((kernel, parts.next()?))) {
                Some((kernel, part)) => {
                    self.watched_step(step, kernel, part, frame).map_err(|error| in_step(error, step, self.calls))?
                }
                None if let Action::Effect(Effect::Bind(name)) = &step.action => {
                    self.watched_binding(name, step, frame)
                }
                None => {
                    let goes_on = parts.peek().is_some_and(|next| next.span == step.span);
                    let outer = self.unfinished;
                    self.unfinished = if goes_on { Some(step.span) } else { outer };
                    let ran = self.step(step, frame);
                    self.unfinished = outer;
                    ran?;
                }
            }
            frame.release(&step.released);
        }
        Ok(())
    }

    pub(super) fn enter_inlined(&mut self, step: &Step) {
        let outer = self.watched_calls.len();
        self.watched_calls.extend(Inlined::chain(&step.inlined).map(|call| (call.name.clone(), call.span)));
        self.watched_calls[outer..].reverse();
    }

    fn watched_binding(&mut self, name: &Name, step: &Step, frame: &mut Frame) {
        let outer = self.watched_calls.len();
        self.enter_inlined(step);
        let (calls, steps) = (self.watched_calls.clone(), self.loops.clone());
        self.watched_calls.truncate(outer);
        let value = frame.read(&step.inputs[0]).into_value();
        if let Some(watcher) = self.console.watcher().filter(|_| !step.is_backward) {
            watcher.binding(Binding { name: name.clone(), span: step.span, calls, steps }, &value);
        }
    }

    fn watched_step(
        &mut self,
        step: &Step,
        (kernel, dtype): (Kernel, DType),
        part: Part,
        frame: &mut Frame,
    ) -> Ran<()> {
        self.poll(step.span)?;
        let (mut inputs, mut is_operand) = (Inputs::new(), Vec::new());
        for (input, from_outside) in step.inputs.iter().zip(part.is_operand) {
            push_tensors(frame.read(input), &mut inputs).map_err(|failure| failure.at(step.span))?;
            is_operand.resize(inputs.len(), from_outside);
        }
        let is_inner = self.unfinished == Some(step.span);
        let (is_first, is_result) = (part.is_first && !is_inner, part.is_result && !is_inner);
        let outer = self.watched_calls.len();
        self.enter_inlined(step);
        let (context, calls, is_operand) = (&self.machine.context, &self.watched_calls[..], &is_operand[..]);
        let (span, is_backward) = (step.span, self.is_in_backward_call || step.serves_gradient());
        let call = KernelCall { context, kernel, dtype, span, calls, is_backward, is_first, is_result, is_operand };
        let output = match self.console.watcher() {
            Some(watcher) => watcher.kernel(&call, inputs),
            None => call.run(inputs),
        };
        self.watched_calls.truncate(outer);
        *frame.at(step.outputs[0]) = output?.into();
        Ok(())
    }
}

/// Reading a size is not worth watching.
fn kernel_of(step: &Step) -> Option<(Kernel<'_>, DType)> {
    match &step.action {
        Action::Compute(Compute::Kernel(Primitive::Shape(_) | Primitive::Size(_), _)) => None,
        Action::Compute(Compute::Kernel(primitive, dtype)) => Some((Kernel::Primitive(primitive), *dtype)),
        Action::Compute(Compute::Native(native, dtype)) => Some((Kernel::Native(native), *dtype)),
        _ => None,
    }
}

/// One for each step that has a kernel.
fn parts(steps: &[Step]) -> Vec<Part> {
    let kernels: Vec<&Step> = steps.iter().filter(|step| kernel_of(step).is_some()).collect();
    let consumers = steps.iter().filter(|step| !hands_on(step));
    let used_up: FxHashSet<_> = consumers.flat_map(|step| last_uses(step).map(|it| (step.span, it))).collect();
    let mut parts = Vec::with_capacity(kernels.len());
    for operation in kernels.chunk_by(|a, b| (a.span, a.is_backward) == (b.span, b.is_backward)) {
        let made: FxHashSet<Register> = operation.iter().map(|step| step.outputs[0]).collect();
        let is_operand = |input: &Operand| !matches!(input, Operand::Copy(it) | Operand::Move(it) if made.contains(it));
        parts.extend(operation.iter().enumerate().map(|(position, step)| Part {
            span: step.span,
            is_first: position == 0,
            is_result: position + 1 == operation.len() || !used_up.contains(&(step.span, step.outputs[0])),
            is_operand: step.inputs.iter().map(is_operand).collect(),
        }));
    }
    parts
}

/// Whether its inputs may live on in its output.
fn hands_on(step: &Step) -> bool {
    use Compute::{Dim, Kernel, Native};
    match &step.action {
        Action::Compute(compute) => !matches!(compute, Kernel(..) | Native(..) | Dim(..)),
        action => matches!(action, Action::Call(_)),
    }
}

fn last_uses(step: &Step) -> impl Iterator<Item = Register> {
    let moved = step.inputs.iter().filter_map(|input| if let Operand::Move(it) = input { Some(*it) } else { None });
    moved.chain(step.released.iter().copied())
}
