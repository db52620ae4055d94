//! The reverse of a graph that has `@vjp` or `@recompute`, or a kernel.

use cg_ir::{Attribute, Block, Node, Op, ValueId};
use cg_source::ItemId;
use cg_types::Type;
use rustc_hash::FxHashMap;

use super::Reverse;
use crate::Derived;
use crate::derivative::tangent;

impl Reverse<'_> {
    pub(super) fn by_given_rule(&mut self, node: &Node, rule: ItemId) -> Derived<()> {
        let (Op::Composite { composite, .. }, [environment, ports @ ..]) = (&node.op, &node.inputs[..]) else {
            unreachable!("a rule has an environment")
        };
        let cotangents = self.take_all(node.outputs[0]);
        if cotangents.is_empty() {
            return Ok(());
        }
        let seed = tangent::tangent(self.build, node.outputs[0], &cotangents);
        let storages = composite
            .attributes
            .iter()
            .filter_map(|(_, it)| if let Attribute::Storage(it) = it { Some(it.clone()) } else { None });
        let ty = Type::tuple(ports.iter().map(|&port| self.build.type_of(port).tangent()));
        let tangents =
            self.build.emit(Op::Call { callee: rule, storages: storages.collect() }, vec![*environment, seed], ty);
        for (position, &port) in ports.iter().enumerate() {
            let tangent = self.build.slot(tangents, position);
            self.seed(port, tangent);
        }
        Ok(())
    }

    /// The sweep reads a second copy of the body, which runs just before it. The first then keeps nothing for it.
    pub(super) fn recomputed(&mut self, node: &mut Node) -> Derived<()> {
        let Op::Composite { body, .. } = &mut node.op else { unreachable!("a construct is a composite") };
        let earlier = self.build.take_nodes();
        self.sweep(&mut body.nodes)?;
        let mut backward = Block { nodes: self.build.swap_nodes(earlier), ..Block::default() };
        let mut again = Block { nodes: body.nodes.clone(), ..Block::default() };
        drop_effects(&mut again);
        let mut copies: FxHashMap<ValueId, ValueId> =
            again.defined().into_iter().map(|it| (it, self.build.define_like(it))).collect();
        // Otherwise the optimiser would see that the two copies are the same, and merge them.
        let nofold = std::mem::replace(&mut self.build.nofold, true);
        for value in again
            .captured()
            .into_iter()
            .filter(|&value| !backward.nodes.is_empty() && self.activity.passes_through(value))
        {
            copies.insert(value, self.build.emit(Op::Retype, vec![value], self.build.type_of(value).clone()));
        }
        self.build.nofold = nofold;
        for block in [&mut again, &mut backward] {
            block.rename(&mut |value| copies.get(&value).copied().unwrap_or(value));
        }
        again.walk_mut(&mut |node| node.is_backward = true);
        self.build.extend(again.nodes.into_iter().chain(backward.nodes));
        Ok(())
    }
}

/// What prints or checks has had its turn.
fn drop_effects(block: &mut Block) {
    block.nodes.retain(|node| !node.outputs.is_empty());
    block.nodes.iter_mut().flat_map(|node| node.op.blocks_mut()).for_each(drop_effects);
}
