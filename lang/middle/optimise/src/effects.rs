//! The effects of any node. Those of a primitive come from its own rule.

use cg_ir::rules::{Effects, Evident, Site};
use cg_ir::{Native, Node, Op, Primitive, ValueId, with_stack};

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
        Op::Composite { kernel: Some(kernel), .. } => of_native(kernel, &node.inputs, node.outputs[0], values),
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

fn of_native(kernel: &Native, inputs: &[ValueId], output: ValueId, values: &Values) -> Effects {
    match (kernel, inputs) {
        (Native::Attention { .. }, &[q, k, _, mask]) => {
            let fits = || {
                let (mut scores, keys) = (values.shape(q)?.clone(), &values.shape(k)?.0);
                *scores.0.last_mut()? = keys.iter().nth_back(1)?.clone();
                Some(Evident::broadcast([&scores, values.shape(mask)?])? == scores)
            };
            Effects::guarded_if(fits() == Some(true))
        }
        (Native::Softmax { axis } | Native::LogSoftmax { axis }, _) => {
            Effects::none_if(values.shape(output).and_then(|shape| shape.position(*axis)).is_some())
        }
        (Native::Gelu { .. } | Native::Relu | Native::Sigmoid | Native::Silu, _) => Effects::None,
        _ => Effects::Guarded,
    }
}
