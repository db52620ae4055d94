//! Orders the reads around an assignment such as `p.layers[i].w[0] = …`, so that each part on the path is read once and
//! last. It can then be taken out of its whole, changed in place, and put back.

use std::collections::BTreeMap;

use cg_ir::with_stack;
use cg_types::Dim;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Compute, Index, Operand, Register, Step};

pub(super) fn arrange(steps: Vec<Step>) -> Vec<Step> {
    let assigned: FxHashSet<Register> = steps.iter().filter_map(assigned_whole).collect();
    if assigned.is_empty() {
        return steps;
    }
    let mut steps = delayed(steps, assigned);
    let mut merger = Merger::default();
    steps.iter_mut().for_each(|step| merger.visit(step));
    steps
}

fn assigned_whole(step: &Step) -> Option<Register> {
    matches!(step.action, Action::Compute(Compute::SetPart)).then(|| step.inputs[0].register())?
}

fn read_whole(step: &Step) -> Option<Register> {
    matches!(step.action, Action::Compute(Compute::Part { .. })).then(|| step.inputs[0].register())?
}

/// Whether it may read registers that are not among its inputs.
fn has_blocks(step: &Step) -> bool {
    matches!(step.action, Action::If { .. } | Action::For(_) | Action::While { .. })
}

/// The target's path is read before the new value is computed, which may read the same wholes. So a read from a whole
/// that is about to be assigned waits until it is needed.
fn delayed(steps: Vec<Step>, mut assigned: FxHashSet<Register>) -> Vec<Step> {
    fn place(step: Step, waiting: &mut BTreeMap<Register, Step>, placed: &mut Vec<Step>) {
        for register in step.inputs.iter().filter_map(Operand::register) {
            if let Some(read) = waiting.remove(&register) {
                with_stack(|| place(read, waiting, placed));
            }
        }
        placed.push(step);
    }
    // Registers are numbered in the order of their steps, so the map keeps that order.
    let (mut waiting, mut placed) = (BTreeMap::new(), Vec::with_capacity(steps.len()));
    for step in steps {
        if read_whole(&step).is_some_and(|whole| assigned.contains(&whole)) {
            waiting.insert(step.outputs[0], step);
            continue;
        }
        if assigned_whole(&step).is_some_and(|whole| assigned.remove(&whole)) || has_blocks(&step) {
            placed.extend(std::mem::take(&mut waiting).into_values());
        }
        place(step, &mut waiting, &mut placed);
    }
    placed.extend(waiting.into_values());
    placed
}

/// Merges equal indexes, and equal reads of a part.
#[derive(Default)]
struct Merger {
    originals: FxHashMap<Register, Register>,
    dims: FxHashMap<(Dim, Vec<Index>), Register>,
    /// The parts of each whole that nothing else may have read since. Merging across such a read would leave no last
    /// one to take the part.
    parts: FxHashMap<Register, FxHashMap<Index, Register>>,
}

impl Merger {
    fn visit(&mut self, step: &mut Step) {
        for input in &mut step.inputs {
            if let Some(&original) = input.register().and_then(|register| self.originals.get(&register)) {
                *input = Operand::Copy(original);
            }
        }
        if let Some(original) = self.first_of_its_kind(step).filter(|&original| original != step.outputs[0]) {
            self.originals.insert(step.outputs[0], original);
            // It stays only if an inner block, or a result, reads it.
            (step.action, step.inputs) = (Compute::Same.into(), vec![Operand::Copy(original)]);
        }
    }

    /// The output of the first step that gives the same value, if it is one to be merged.
    fn first_of_its_kind(&mut self, step: &Step) -> Option<Register> {
        if let Some(whole) = read_whole(step) {
            let (index, parts) = (Index::of(&step.inputs[1])?, self.parts.entry(whole).or_default());
            if parts.keys().next().is_some_and(|&other| other != index && other.may_equal(index)) {
                parts.clear();
            }
            return Some(*parts.entry(index).or_insert(step.outputs[0]));
        }
        if let Action::Compute(Compute::Dim(dim, _)) = &step.action {
            let inputs = step.inputs.iter().map(Index::of).collect::<Option<_>>()?;
            return Some(*self.dims.entry((dim.clone(), inputs)).or_insert(step.outputs[0]));
        }
        if has_blocks(step) {
            self.parts = FxHashMap::default();
        }
        step.inputs.iter().filter_map(Operand::register).for_each(|register| drop(self.parts.remove(&register)));
        None
    }
}
