//! The effects of any node. Those of a primitive or a kernel come from its own rule.

use cg_ir::rules::{Effects, Site};
use cg_ir::{Node, Op, Primitive, with_stack};

use crate::Values;

pub fn of(node: &Node, values: &Values) -> Effects {
    let inside = || {
        let nodes = node.op.blocks().flat_map(|block| &block.nodes);
        with_stack(|| nodes.map(|inner| of(inner, values)).fold(Effects::Guarded, Effects::max))
    };
    match &node.op {
        _ if node.nofold => Effects::Observable,
        Op::Constant(_) | Op::Detach | Op::Pack | Op::Slot(_) | Op::SetSlot(_) | Op::Length | Op::Append => {
            Effects::None
        }
        Op::Dim(_) | Op::Retype => Effects::Guarded,
        Op::Primitive(primitive) => of_primitive(primitive, node, values).unwrap_or(Effects::MayFail),
        Op::Composite { kernel: Some(kernel), .. } => {
            let shapes: Option<Vec<_>> = node.inputs.iter().map(|&input| values.shape(input)).collect();
            shapes.map_or(Effects::MayFail, |shapes| kernel.effects(&shapes))
        }
        Op::Extern(function) => function.effects(),
        Op::If { .. } => inside(),
        Op::For { .. } if values.integer(node.inputs[2]).is_some_and(|step| step != 0) => inside(),
        Op::Global(_) | Op::Repeat | Op::Element | Op::SetElement | Op::Check(_) => Effects::MayFail,
        _ => Effects::Observable,
    }
}

/// `None` if it takes a list.
fn of_primitive(primitive: &Primitive, node: &Node, values: &Values) -> Option<Effects> {
    let inputs: Option<Vec<_>> = node.inputs.iter().map(|&it| values.input(it, values.constant_sizes(it))).collect();
    Some(primitive.effects(&Site { primitive, inputs: &inputs?, output: values.shape(node.outputs[0])? }))
}
