//! One backward pass over a plan: it has each value moved or released at its last use, so that a tensor has one owner
//! whenever it can.

use std::mem;

use cg_ir::with_stack;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Block, Compute, Index, Operand, Register, Step};

/// `depths` has, for each register, the number of loops around its definition.
pub(super) fn mark(body: &mut Block, depths: &[usize]) {
    let needs = depths.iter().map(|_| Need::Nothing).collect();
    Liveness { depths, needs, borrowed: Vec::new(), branches: Vec::new() }.block(body);
}

/// Which parts of a register's value are live.
#[derive(Clone, Default)]
enum Need {
    #[default]
    Nothing,
    Parts(FxHashSet<i64>),
    /// The part is about to be replaced.
    AllBut(Index),
    All,
}

struct Liveness<'a> {
    depths: &'a [usize],
    needs: Vec<Need>,
    /// For each loop around here, the registers just outside it that it reads. Its next step may read them again.
    borrowed: Vec<Vec<Register>>,
    /// For each branch around here, what was needed after it of the registers that it touches.
    branches: Vec<FxHashMap<Register, Need>>,
}

impl Liveness<'_> {
    fn is_needed(&self, register: Register) -> bool {
        !matches!(self.needs[register], Need::Nothing)
    }

    fn need(&mut self, register: Register) -> &mut Need {
        if let Some(branch) = self.branches.last_mut() {
            branch.entry(register).or_insert_with(|| self.needs[register].clone());
        }
        &mut self.needs[register]
    }

    /// Steps back over the definition of some registers. Gives those that are dead.
    fn define(&mut self, registers: &[Register]) -> Vec<Register> {
        let unread = registers.iter().copied().filter(|&register| !self.is_needed(register)).collect();
        registers.iter().for_each(|&register| *self.need(register) = Need::Nothing);
        unread
    }

    /// Steps back over a read. Gives the register's liveness to update, unless it is a constant or is borrowed.
    fn read(&mut self, operand: &mut Operand) -> Option<&mut Need> {
        let Operand::Copy(register) = *operand else { return None };
        if let Some(borrowed) = self.borrowed.get_mut(self.depths[register]) {
            borrowed.push(register);
            return None;
        }
        if !self.is_needed(register) {
            *operand = Operand::Move(register);
        }
        Some(self.need(register))
    }

    fn read_whole(&mut self, operands: &mut [Operand]) {
        for operand in operands.iter_mut().rev() {
            if let Some(need) = self.read(operand) {
                *need = Need::All;
            }
        }
    }

    fn block(&mut self, block: &mut Block) {
        self.read_whole(&mut block.results);
        block.steps.reverse();
        with_stack(|| block.steps.retain_mut(|step| self.step(step)));
        block.steps.reverse();
        block.released = self.define(&block.parameters);
    }

    /// Whether the step has to run.
    fn step(&mut self, step: &mut Step) -> bool {
        if matches!(step.action, Action::Compute(Compute::Same)) && !self.is_needed(step.outputs[0]) {
            return false;
        }
        step.released = self.define(&step.outputs);
        match &mut step.action {
            Action::If { then, otherwise } => self.branches(then, otherwise),
            Action::For(body) => self.repeated(&mut step.released, |liveness| liveness.block(body)),
            Action::While { condition, body } => self.repeated(&mut step.released, |liveness| {
                liveness.block(body);
                body.parameters.iter().for_each(|&carried| *liveness.need(carried) = Need::All);
                liveness.block(condition);
                liveness.define(&body.parameters);
            }),
            Action::Compute(Compute::Part { take }) => {
                *take = self.read_part(&mut step.inputs);
                return true;
            }
            Action::Compute(Compute::SetPart) => {
                self.replace_part(&mut step.inputs);
                return true;
            }
            _ => {}
        }
        self.read_whole(&mut step.inputs);
        true
    }

    /// Whether nothing reads this part of the whole again.
    fn read_part(&mut self, inputs: &mut [Operand]) -> bool {
        let index = Index::of(&inputs[1]);
        self.read_whole(&mut inputs[1..]);
        let Some(need) = self.read(&mut inputs[0]) else { return false };
        let is_last;
        (is_last, *need) = match (mem::take(need), index) {
            (Need::Nothing, Some(Index::Constant(part))) => (true, Need::Parts(FxHashSet::from_iter([part]))),
            (Need::Nothing, _) => (true, Need::All),
            (Need::Parts(mut parts), Some(Index::Constant(part))) => (parts.insert(part), Need::Parts(parts)),
            (Need::AllBut(replaced), Some(index)) if replaced == index => (true, Need::All),
            (Need::AllBut(replaced), Some(index)) if !replaced.may_equal(index) => (false, Need::AllBut(replaced)),
            _ => (false, Need::All),
        };
        is_last
    }

    fn replace_part(&mut self, inputs: &mut [Operand]) {
        let index = Index::of(&inputs[1]);
        self.read_whole(&mut inputs[1..]);
        if let Some(need) = self.read(&mut inputs[0]) {
            *need = index.filter(|_| matches!(need, Need::Nothing)).map_or(Need::All, Need::AllBut);
        }
    }

    /// If a value's last use is in one branch, the other branch releases it.
    fn branches(&mut self, then: &mut Block, otherwise: &mut Block) {
        let (in_then, in_otherwise) = (self.branch(then), self.branch(otherwise));
        let only = |these: &FxHashSet<Register>, those| {
            these.difference(those).copied().filter(|&register| !self.is_needed(register)).collect()
        };
        (then.released, otherwise.released) = (only(&in_otherwise, &in_then), only(&in_then, &in_otherwise));
        in_then.union(&in_otherwise).for_each(|&register| *self.need(register) = Need::All);
    }

    /// Gives the registers from outside that the branch reads, and leaves the needs as they were.
    fn branch(&mut self, block: &mut Block) -> FxHashSet<Register> {
        self.branches.push(FxHashMap::default());
        self.block(block);
        let touched = self.branches.pop().into_iter().flatten();
        let restore = |(register, after)| {
            let before = mem::replace(&mut self.needs[register], after);
            (!matches!(before, Need::Nothing)).then_some(register)
        };
        touched.filter_map(restore).collect()
    }

    /// A value that a loop borrows is live until the loop ends.
    fn repeated(&mut self, released: &mut Vec<Register>, visit: impl FnOnce(&mut Self)) {
        self.borrowed.push(Vec::new());
        visit(self);
        for register in self.borrowed.pop().into_iter().flatten() {
            if !self.is_needed(register) {
                released.push(register);
            }
            *self.need(register) = Need::All;
        }
    }
}
