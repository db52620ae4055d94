//! Reads and writes of one element, which a scalar loop makes at every step. Anything else, and anything that fails, is
//! left to the kernels.

use cg_ir::{Primitive, Subscript, ops};
use smallvec::SmallVec;

use super::Frame;
use crate::Value;
use crate::held::{Bare, Held};
use crate::plan::Operand;

pub(super) fn access(primitive: &Primitive, inputs: &[Operand], frame: &mut Frame) -> Option<Held> {
    match (primitive, inputs) {
        (Primitive::Index(ops::Index(subscripts)), [whole, positions @ ..]) => {
            let tensor = frame.peek(whole).as_value()?.as_tensor()?;
            let element = Bare::from_number(tensor.dtype(), tensor.get(&index(subscripts, positions, frame)?)?)?;
            if let Operand::Move(register) = whole {
                frame.release(&[*register]);
            }
            Some(Held::Scalar(element))
        }
        (Primitive::Update(ops::Update(subscripts)), [whole @ Operand::Move(register), element, positions @ ..]) => {
            let Held::Scalar(element) = *frame.peek(element) else { return None };
            let index = index(subscripts, positions, frame)?;
            let Value::Tensor(tensor) = frame.at(*register).as_value_mut()? else { return None };
            tensor.set(&index, element.to_number()).then(|| frame.read(whole))
        }
        _ => None,
    }
}

fn index(subscripts: &[Subscript], positions: &[Operand], frame: &Frame) -> Option<SmallVec<[usize; 4]>> {
    if subscripts.iter().any(|subscript| *subscript != Subscript::At) {
        return None;
    }
    positions.iter().map(|position| frame.peek(position).int().ok()?.try_into().ok()).collect()
}
