//! Drops the values that are `spare` and that nothing reads, even if a loop carries them: above all, unused tapes.

use cg_ir::{Block, Node, Op, ValueId, with_stack};

pub fn prune(body: &mut Block, spare: &[bool]) {
    let mut live = Live { values: spare.iter().map(|spare| !spare).collect(), has_grown: true };
    live.mark(&body.results);
    // What a loop carries may be found to be read only in the step before.
    while std::mem::take(&mut live.has_grown) {
        live.visit(body);
    }
    live.sweep(body);
}

struct Live {
    values: Vec<bool>,
    has_grown: bool,
}

/// How many of a node's last inputs, and of its blocks' last parameters, it carries to its outputs.
fn carried(node: &Node) -> usize {
    if matches!(node.op, Op::For { .. } | Op::While { .. }) { node.outputs.len() } else { 0 }
}

fn last(values: &[ValueId], count: usize) -> &[ValueId] {
    &values[values.len() - count..]
}

impl Live {
    fn has(&self, value: ValueId) -> bool {
        self.values[value.0 as usize]
    }

    fn mark(&mut self, values: &[ValueId]) {
        for value in values {
            self.has_grown |= !std::mem::replace(&mut self.values[value.0 as usize], true);
        }
    }

    /// Marks each of `values` whose partner among `readers` is live.
    fn mark_for(&mut self, values: &[ValueId], readers: &[ValueId]) {
        for (&value, &reader) in values.iter().zip(readers) {
            if self.has(reader) {
                self.mark(&[value]);
            }
        }
    }

    fn runs(&self, node: &Node) -> bool {
        node.outputs.is_empty() || node.outputs.iter().any(|&output| self.has(output))
    }

    fn visit(&mut self, block: &Block) {
        for node in block.nodes.iter().rev() {
            if !self.runs(node) {
                continue;
            }
            let carried = carried(node);
            if let Op::While { condition, .. } = &node.op {
                self.mark(&condition.results);
            }
            if let Op::Composite { composite, .. } = &node.op {
                self.mark(&node.outputs[..composite.arity]);
            }
            for inner in node.op.blocks() {
                self.mark_for(&inner.results, &node.outputs);
                with_stack(|| self.visit(inner));
                self.mark_for(&node.outputs, last(&inner.parameters, carried));
            }
            let (fixed, initial) = node.inputs.split_at(node.inputs.len() - carried);
            self.mark(fixed);
            self.mark_for(initial, &node.outputs);
        }
    }

    fn sweep(&self, block: &mut Block) {
        block.nodes.retain(|node| self.runs(node));
        for node in &mut block.nodes {
            let is_loop = carried(node) > 0;
            let kept: Vec<bool> = node.outputs.iter().map(|&output| self.has(output)).collect();
            let thin = |values: &mut Vec<ValueId>| {
                let mut flags = std::iter::repeat_n(&true, values.len() - kept.len()).chain(&kept);
                values.retain(|_| flags.next() == Some(&true));
            };
            match &mut node.op {
                Op::If { then, otherwise } => [then, otherwise].into_iter().for_each(|arm| thin(&mut arm.results)),
                Op::Composite { body, .. } if body.results.is_empty() => continue,
                Op::For { body } | Op::While { body, .. } | Op::Composite { body, .. } => thin(&mut body.results),
                _ => continue,
            }
            thin(&mut node.outputs);
            if is_loop {
                thin(&mut node.inputs);
                node.op.blocks_mut().for_each(|inner| thin(&mut inner.parameters));
            }
            node.op.blocks_mut().for_each(|inner| with_stack(|| self.sweep(inner)));
        }
    }
}
