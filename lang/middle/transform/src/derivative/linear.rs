//! Whether a rule that was given with `@vjp` is linear in its tangent. Only then does its transpose push forward.

use cg_ir::{BinaryOp, Block, Node, Op, Primitive, Reduction, UnaryOp, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId};
use rustc_hash::FxHashSet;

use super::history::History;
use crate::Derived;
use crate::inline::Scope;

/// Refuses the first step that is not linear, in the rule of `node` or of any node inside it.
pub fn require_linear_rules(history: &mut History, scope: Scope, node: &Node) -> Derived<()> {
    if let Some(rule) = node.op.construct().and(node.op.callee()) {
        return call(history, scope, rule, &[false, true]).map(drop);
    }
    let mut inner = node.op.blocks().flat_map(|block| &block.nodes);
    inner.try_for_each(|node| with_stack(|| require_linear_rules(history, scope, node)))
}

/// Whether the result depends on the inputs that are marked as `carrying` the tangent.
fn call(history: &mut History, scope: Scope, callee: ItemId, carrying: &[bool]) -> Derived<bool> {
    let Some(function) = history.function(scope, callee) else { return Ok(true) };
    let parameters = function.body.parameters.iter().rev().zip(carrying.iter().rev());
    let carriers = parameters.filter(|(_, carries)| **carries).map(|(&parameter, _)| parameter).collect();
    Walk { history, scope, carriers }.block(&function.body)
}

struct Walk<'a, 'p> {
    history: &'a mut History<'p>,
    scope: Scope,
    carriers: FxHashSet<ValueId>,
}

impl Walk<'_, '_> {
    fn block(&mut self, block: &Block) -> Derived<bool> {
        for node in &block.nodes {
            if with_stack(|| self.node(node))? {
                self.carriers.extend(&node.outputs);
            }
        }
        Ok(block.results.iter().any(|result| self.carriers.contains(result)))
    }

    fn node(&mut self, node: &Node) -> Derived<bool> {
        let carrying = Vec::from_iter(node.inputs.iter().map(|input| self.carriers.contains(input)));
        let mut carries = carrying.contains(&true);
        match &node.op {
            Op::Primitive(Primitive::Shape(_) | Primitive::Size(_)) | Op::Length => return Ok(false),
            Op::Primitive(primitive) if carries && !is_linear(primitive, &carrying) => {
                let message = "`jvp` needs a rule that is linear in its tangent, and this step is not";
                return Err(Diagnostic::new(Code::InvalidGradient, node.span, message).into());
            }
            Op::Call { callee, .. } if carries => return call(self.history, self.scope, *callee, &carrying),
            Op::For { body } | Op::While { body, .. } if carries || self.block(body)? => {
                self.carriers.extend(body.parameters.iter().rev().take(node.outputs.len()));
            }
            _ => {}
        }
        for block in node.op.blocks() {
            carries |= self.block(block)?;
        }
        Ok(carries)
    }
}

fn is_linear(primitive: &Primitive, carrying: &[bool]) -> bool {
    use BinaryOp::*;
    match primitive {
        Primitive::Unary(op) => matches!(op, UnaryOp::Neg | UnaryOp::Real | UnaryOp::Imag | UnaryOp::Conj),
        Primitive::Binary(Add | Sub) => true,
        Primitive::Binary(Mul | MulOrZero) => !(carrying[0] && carrying[1]),
        Primitive::Binary(Div | DivOrZero) => !carrying[1],
        Primitive::Reduce(reduce) => matches!(reduce.kind, Reduction::Sum | Reduction::Mean),
        Primitive::Linalg(_) => !carrying[0],
        Primitive::Binary(_) => false,
        _ if primitive.is_product() => !(carrying[0] && carrying[1]),
        _ => primitive.gradient_barrier().is_none(),
    }
}
