//! The steps that enter no block and call nothing.

use std::io;
use std::sync::Arc;

use cg_kernels::Inputs;
use cg_source::Code;
use cg_types::{Var, locate};

use super::{Frame, Run};
use crate::failure::{Failure, Outcome};
use crate::held::{Bare, Held};
use crate::plan::{Compute, Effect, Operand, Step};
use crate::sizes::{self, Sizes};
use crate::value::not_parts;
use crate::{Kernel, Plot, Value, assertion, external};

impl Run<'_> {
    // Neither is inlined, so that their locals take no stack in a deep chain of calls.
    #[inline(never)]
    pub(super) fn compute(&mut self, compute: &Compute, step: &Step, frame: &mut Frame) -> Outcome<Held> {
        let (context, inputs) = (&self.machine.context, &step.inputs[..]);
        Ok(match compute {
            Compute::Kernel(primitive, dtype) => {
                Kernel::Primitive(primitive).run(context, tensors(inputs, frame)?, *dtype)?.into()
            }
            Compute::Native(native, dtype) => {
                Kernel::Native(native).run(context, tensors(inputs, frame)?, *dtype)?.into()
            }
            Compute::Dim(dim, vars) => sizes(vars, inputs, frame)?.of(dim)?.into(),
            Compute::SameText(equal) => {
                let (a, b) = (frame.read(&inputs[0]), frame.read(&inputs[1]));
                Held::Scalar(Bare::Bool((a.text()? == b.text()?) == *equal))
            }

            Compute::Same => frame.read(&inputs[0]),
            Compute::Pack => Value::from_iter(inputs.iter().map(|input| frame.read(input).into_value())).into(),
            Compute::Repeat => frame.read(&inputs[0]).into_value().repeated(frame.peek(&inputs[1]).int()?)?.into(),
            Compute::Length => {
                (frame.read(&inputs[0]).into_value().as_parts().ok_or_else(not_parts)?.len() as i64).into()
            }
            Compute::Part { take } => part(&inputs[0], frame.peek(&inputs[1]).int()?, *take, frame)?.into(),
            Compute::SetPart => {
                let mut whole = frame.read(&inputs[0]).into_value();
                whole.set_part(frame.peek(&inputs[1]).int()?, frame.read(&inputs[2]).into_value())?;
                whole.into()
            }
            Compute::Append => {
                let mut list = frame.read(&inputs[0]).into_value();
                list.append(frame.read(&inputs[1]).into_value())?;
                list.into()
            }
            Compute::Host { graph, types } => self.host(graph, types, inputs, frame)?,
            Compute::Extern(function) if step.is_backward && function.is_input() => {
                let message = "a gradient would have to ask for this again; bind it in a `let` of its own";
                return Err(Failure::new(Code::InvalidGradient, message));
            }
            Compute::Extern(function) => external::call(function, &values(inputs, frame), self.console)?.into(),
            Compute::Load { folder, known, ty } => {
                let path = locate(folder, frame.read(&inputs[0]).text()?);
                let value = self.console.load(path.clone(), ty, known.as_ref())?;
                if self.may_be_replayed || step.is_backward {
                    self.machine.versions.note(step.span, &path, &value, step.is_backward)?;
                }
                value.into()
            }
        })
    }

    #[inline(never)]
    pub(super) fn effect(&mut self, effect: &Effect, inputs: &[Operand], frame: &mut Frame) -> Outcome<()> {
        let unwritten = |error: io::Error| Failure::new(Code::WriteFailed, format!("cannot write the output: {error}"));
        let mut input = |position: usize| frame.read(&inputs[position]);
        match effect {
            Effect::Holds { condition, vars, code, message } => {
                sizes(vars, inputs, frame)?.require(condition, *code, message)
            }
            Effect::HasShape { run, wanted } => {
                sizes::require_shape(&input(0).into_tensor()?, &input(1).into_tensor()?, *run, wanted)
            }
            Effect::Fits(dtype) => sizes::require_fit(input(0).int()?, *dtype),
            Effect::Steady => sizes::require_steady(&input(0).into_tensor()?, &input(1).into_tensor()?),
            Effect::Print(types) => {
                let (end, values) = (input(0), (1..).map(|position| input(position).into_value()));
                let values: Vec<_> = types.iter().cloned().zip(values).map(|(ty, value)| (value, ty)).collect();
                self.console.print(&values, end.text()?).map_err(unwritten)
            }
            Effect::Plot { kind, folder, ty } => {
                let plot = Plot::new(*kind, folder, ty, &values(inputs, frame))?;
                self.console.plot(&plot).map_err(|message| Failure::new(Code::WriteFailed, message))
            }
            Effect::Assert => assertion::all_true(&input(0).into_tensor()?, &values(&inputs[1..], frame)),
            Effect::AssertClose => {
                let [actual, expected] = [input(0).into_tensor()?, input(1).into_tensor()?];
                let (rtol, atol) = (input(2).float()?, input(3).float()?);
                let compared = assertion::all_close(&self.machine.context, actual, expected, rtol, atol);
                compared.map_err(|failure| match inputs.get(4).and_then(|it| frame.peek(it).text().ok()) {
                    Some(message) => Failure { message: format!("{message}: {}", failure.message), ..failure },
                    None => failure,
                })
            }
            Effect::Save { folder, ty } => {
                self.console.save(locate(folder, input(0).text()?), input(1).into_value(), ty)
            }
            // Only a watcher has a use for it.
            Effect::Bind(_) => Ok(()),
            Effect::Fail(failure) => Err(failure.clone()),
        }
    }
}

fn values(operands: &[Operand], frame: &mut Frame) -> Vec<Value> {
    operands.iter().map(|operand| frame.read(operand).into_value()).collect()
}

fn tensors(operands: &[Operand], frame: &mut Frame) -> Outcome<Inputs> {
    let mut tensors = Inputs::new();
    for operand in operands {
        push_tensors(frame.read(operand), &mut tensors)?;
    }
    Ok(tensors)
}

/// A kernel takes the elements of a list one by one.
pub(super) fn push_tensors(input: Held, tensors: &mut Inputs) -> Outcome<()> {
    match input.into_value() {
        Value::Parts(parts) => {
            for part in Arc::unwrap_or_clone(parts) {
                tensors.push(part.into_tensor()?);
            }
        }
        value => tensors.push(value.into_tensor()?),
    }
    Ok(())
}

fn sizes<'a>(vars: &'a [Var], operands: &[Operand], frame: &Frame) -> Outcome<Sizes<'a>> {
    Sizes::new(vars, operands.iter().map(|operand| frame.peek(operand)))
}

fn part(whole: &Operand, index: i64, take: bool, frame: &mut Frame) -> Outcome<Value> {
    match (whole, take) {
        (Operand::Move(_), _) => frame.read(whole).into_value().take_part(index),
        (Operand::Copy(register), true) if let Held::Value(whole) = frame.at(*register) => whole.take_part(index),
        _ if let Held::Value(whole) = frame.peek(whole) => whole.part(index).cloned(),
        _ => Err(not_parts()),
    }
}
