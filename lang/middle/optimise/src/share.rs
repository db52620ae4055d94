//! Computes once what several nodes compute alike. If it fails, it still fails first at the same place.

use cg_ir::{Block, Global, Native, Node, Op, Primitive, ValueId, with_stack};
use cg_types::{Dim, Storage};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::Values;
use crate::scoped::Scoped;

#[derive(PartialEq, Eq, Hash)]
enum Operation {
    /// Its shape and its bytes.
    Constant(Vec<usize>, Vec<u8>),
    Dim(Dim),
    Global(Global),
    Primitive(Primitive),
    Native(Native),
    Slot(usize),
    Element,
    Length,
}

type Expression = (Operation, SmallVec<[ValueId; 4]>, Option<Storage>);

struct Sharer<'a> {
    values: &'a Values<'a>,
    computed: Scoped<Expression>,
    /// For each value, the one that stands for it.
    originals: Vec<ValueId>,
    /// The wholes in which a part is replaced. The last read of that part takes it out to be changed in place, so that
    /// read has to stay.
    assigned: FxHashSet<ValueId>,
}

pub fn subexpressions(body: &mut Block, values: &Values) {
    let mut assigned = FxHashSet::default();
    body.walk(&mut |node| assigned.extend(matches!(node.op, Op::SetSlot(_) | Op::SetElement).then(|| node.inputs[0])));
    let originals = (0..values.count() as u32).map(ValueId).collect();
    Sharer { values, computed: Scoped::default(), originals, assigned }.block(body);
}

impl Sharer<'_> {
    fn block(&mut self, block: &mut Block) {
        self.computed.enter();
        block.nodes.retain_mut(|node| self.is_first_of_its_kind(node));
        self.rename(&mut block.results);
        self.computed.leave();
    }

    fn rename(&self, values: &mut [ValueId]) {
        values.iter_mut().for_each(|value| *value = self.originals[value.0 as usize]);
    }

    fn is_first_of_its_kind(&mut self, node: &mut Node) -> bool {
        let operation = self.operation(node);
        self.rename(&mut node.inputs);
        node.op.blocks_mut().for_each(|inner| with_stack(|| self.block(inner)));
        let Some(operation) = operation else { return true };
        let output = node.outputs[0];
        let expression = (operation, node.inputs[..].into(), self.values.storage(output).cloned());
        let original = self.computed.get_or_insert(expression, output);
        self.originals[output.0 as usize] = original;
        original == output
    }

    fn operation(&self, node: &Node) -> Option<Operation> {
        Some(match &node.op {
            _ if node.nofold => return None,
            Op::Slot(_) | Op::Element if self.assigned.contains(&node.inputs[0]) => return None,
            Op::Constant(_) => {
                let tensor = self.values.constant(node.outputs[0])?;
                Operation::Constant(tensor.shape().to_vec(), tensor.to_le_bytes().ok()?.into_owned())
            }
            Op::Dim(dim) => Operation::Dim(dim.clone()),
            Op::Global(global) => Operation::Global(*global),
            Op::Primitive(primitive) => Operation::Primitive(primitive.clone()),
            Op::Composite { kernel: Some(kernel), .. } => Operation::Native(kernel.clone()),
            Op::Slot(index) => Operation::Slot(*index),
            Op::Element => Operation::Element,
            Op::Length => Operation::Length,
            _ => return None,
        })
    }
}
