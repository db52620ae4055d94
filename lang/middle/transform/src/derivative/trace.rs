//! Opens up whatever may depend on `x`: calls, composite operations and earlier statements.

use cg_ir::{Builder, Construct, Global, Node, Op, Primitive, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId};
use cg_types::Storage;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Derived;
use super::cell::can_vary;
use crate::inline::{Library, Scope, spliced};

pub struct Tracer<'a, 'p> {
    library: &'a mut Library<'p>,
    scope: Scope,
    build: &'a mut Builder,
    source: ValueId,
    /// The global that `source` holds, if it holds one.
    global: Option<Global>,
    /// The values that may depend on `source`.
    varied: FxHashSet<ValueId>,
    /// The nodes of the statements that are replayed, and the results of each.
    replayed: Vec<Node>,
    results: FxHashMap<ItemId, Vec<ValueId>>,
}

impl<'a, 'p> Tracer<'a, 'p> {
    pub fn new(
        library: &'a mut Library<'p>,
        scope: Scope,
        build: &'a mut Builder,
        source: ValueId,
        global: Option<Global>,
    ) -> Self {
        let (varied, results) = (FxHashSet::from_iter([source]), FxHashMap::default());
        Tracer { library, scope, build, source, global, varied, replayed: Vec::new(), results }
    }

    /// The nodes that have to come before all those traced, and the values that may vary.
    pub fn finish(self) -> (Vec<Node>, FxHashSet<ValueId>) {
        (self.replayed, self.varied)
    }

    pub fn trace(&mut self, nodes: &mut Vec<Node>) -> Derived<()> {
        let mut pending: Vec<Node> = nodes.drain(..).rev().collect();
        while let Some(mut node) = pending.pop() {
            if !self.is_touched(&node) {
                nodes.push(node);
                continue;
            }
            if let Some(Construct::Vjp { .. }) = node.op.construct() {
                self.refuse_rule_past_global(&node)?;
                self.vary(&node.outputs[..1]);
                nodes.push(node);
                continue;
            }
            match &mut node.op {
                Op::Call { .. } => {
                    pending.extend(self.library.inline(self.build, self.scope, &node)?.into_iter().rev());
                    continue;
                }
                Op::Composite { kernel: Some(kernel), body, .. }
                    if kernel.derivative(&self.build.storage(node.outputs[0])).is_none() =>
                {
                    // Where the kernel runs, it is quicker than the body, and leaves less to keep.
                    if self.build.storage(node.outputs[0]).wide() == Storage::F32 {
                        node.open_kernel();
                        pending.push(node);
                    } else {
                        pending.extend(spliced(std::mem::take(body), &node).into_iter().rev());
                    }
                    continue;
                }
                Op::Global(global) => {
                    let global = *global;
                    node.inputs = vec![self.computed_again(global, &node)?];
                }
                Op::Composite { kernel: Some(_), .. } => {}
                // It stays around its body, which the sweep will enter.
                Op::Composite { kernel: None, body, .. } => {
                    self.trace(&mut body.nodes)?;
                    nodes.push(node);
                    continue;
                }
                op => {
                    for block in op.blocks_mut() {
                        self.vary(&block.parameters);
                        with_stack(|| self.trace(&mut block.nodes))?;
                    }
                }
            }
            if !matches!(node.op, Op::Detach | Op::Primitive(Primitive::StopGradient)) {
                self.vary(&node.outputs);
            }
            nodes.push(node);
        }
        Ok(())
    }

    /// A rule gives tangents only for ports, so it would lose what passes through a top-level binding.
    fn refuse_rule_past_global(&mut self, node: &Node) -> Derived<()> {
        let Some(body) = node.op.blocks().next() else { return Ok(()) };
        let (ports, varied) = (&node.inputs[1..], std::mem::take(&mut self.varied));
        let reads_varied = body.captured().iter().any(|value| varied.contains(value) && !ports.contains(value));
        let is_touched = body.nodes.iter().any(|inner| self.is_touched(inner));
        self.varied = varied;
        if !reads_varied && !is_touched {
            return Ok(());
        }
        let message = "a gradient cannot reach what a graph with `@vjp` reads from outside its ports";
        Err(Diagnostic::new(Code::InvalidGradient, node.span, message).help("pass that value to a port").into())
    }

    fn vary(&mut self, values: &[ValueId]) {
        self.varied.extend(values.iter().filter(|&&value| can_vary(self.build.type_of(value))));
    }

    /// Whether the node, or anything in it, reads what may vary.
    fn is_touched(&mut self, node: &Node) -> bool {
        let history = &mut self.library.history;
        let reads_global = match (&node.op, self.global) {
            (Op::Global(read), Some(source)) => return *read == source || history.depends(*read, source),
            // An earlier derivative may have linked it to a replay, but no local value reaches a global.
            (Op::Global(_), None) => return false,
            (Op::Composite { kernel: None, body, .. }, _)
                if !node.inputs.iter().any(|it| self.varied.contains(it)) || node.op.callee().is_none() =>
            {
                return body.nodes.iter().any(|it| self.is_touched(it));
            }
            (Op::Call { callee, .. }, Some(source)) => history.reads_from(self.scope, *callee, source),
            _ => false,
        };
        let mut read = node.inputs.iter().chain(node.op.blocks().flat_map(|block| &block.results));
        reads_global
            || read.any(|value| self.varied.contains(value))
            || with_stack(|| node.op.blocks().flat_map(|block| &block.nodes).any(|inner| self.is_touched(inner)))
    }

    /// A global, as computed from the source.
    fn computed_again(&mut self, global: Global, reader: &Node) -> Derived<ValueId> {
        if self.global == Some(global) {
            return Ok(self.source);
        }
        if !self.results.contains_key(&global.statement) {
            let mut body = self.library.replay(self.build, global.statement, reader.span)?;
            with_stack(|| self.trace(&mut body.nodes))?;
            self.replayed.extend(body.nodes);
            self.results.insert(global.statement, body.results);
        }
        Ok(self.results[&global.statement][global.index as usize])
    }
}
