//! The registers of one call.

use std::mem;

use crate::held::Held;
use crate::plan::{Operand, Register};

pub(super) struct Frame(Vec<Held>);

impl Frame {
    pub fn new(registers: usize) -> Frame {
        Frame(std::iter::repeat_with(Held::default).take(registers).collect())
    }

    /// Leaves the value where it is, even at its last use: for scalars, which hold no memory.
    #[inline]
    pub fn peek<'a>(&'a self, operand: &'a Operand) -> &'a Held {
        match operand {
            Operand::Constant(held) => held,
            Operand::Copy(register) | Operand::Move(register) => &self.0[*register],
        }
    }

    #[inline]
    pub fn read(&mut self, operand: &Operand) -> Held {
        match (self.peek(operand), operand) {
            (Held::Scalar(bare), _) => Held::Scalar(*bare),
            (_, Operand::Move(register)) => mem::take(&mut self.0[*register]),
            (held, _) => held.clone(),
        }
    }

    #[inline]
    pub fn at(&mut self, register: Register) -> &mut Held {
        &mut self.0[register]
    }

    #[inline]
    pub fn release(&mut self, registers: &[Register]) {
        for &register in registers {
            self.0[register] = Held::Empty;
        }
    }

    #[inline]
    pub fn send(&mut self, operands: &[Operand], passing: &mut Vec<Held>) {
        for operand in operands {
            passing.push(self.read(operand));
        }
    }

    /// Takes the last values that were sent.
    #[inline]
    pub fn receive(&mut self, registers: &[Register], passing: &mut Vec<Held>) {
        for &register in registers.iter().rev() {
            self.0[register] = passing.pop().expect("as many values are sent as are received");
        }
    }
}
