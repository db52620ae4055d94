//! The steps that enter no block and call nothing.

use std::io;
use std::sync::Arc;

use cg_kernels::Inputs;
use cg_source::Code;
use cg_types::Var;

use super::{Frame, Run};
use crate::failure::{Failure, Outcome};
use crate::held::{Bare, Held};
use crate::plan::{Compute, Effect, Operand, Step};
use crate::sizes::{self, Sizes};
use crate::value::not_parts;
use crate::{Kernel, Value, assertion};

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
            Compute::Load { folder, ty } => {
                let path = folder.join(frame.read(&inputs[0]).text()?);
                let value = self.console.load(path.clone(), ty)?;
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
                let values = types.iter().enumerate().map(|(position, ty)| (input(position).into_value(), ty.clone()));
                self.console.print(&values.collect::<Vec<_>>()).map_err(unwritten)
            }
            Effect::Plot => self.console.plot(&input(0).into_tensor()?).map_err(unwritten),
            Effect::Assert => {
                let (condition, message) = (input(0).into_tensor()?, (inputs.len() > 1).then(|| input(1)));
                assertion::all_true(&condition, message.as_ref().map(Held::text).transpose()?)
            }
            Effect::AssertClose => {
                let (actual, expected) = (input(0).into_tensor()?, input(1).into_tensor()?);
                assertion::all_close(&self.machine.context, actual, expected, input(2).float()?, input(3).float()?)
            }
            Effect::Save { folder, ty } => self.console.save(folder.join(input(0).text()?), input(1).into_value(), ty),
            Effect::Fail(failure) => Err(failure.clone()),
        }
    }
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
