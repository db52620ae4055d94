//! How top-level statements depend on each other.
//!
//! A gradient with respect to a global replays the statements that depend on it. Whatever else those read has to be
//! stored still, though no name may be left for it.

mod needed;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use cg_ir::{Function, Global, Op, Program, with_stack};
use cg_source::ItemId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::can_vary;
use crate::inline::Scope;

pub struct History<'a> {
    program: &'a dyn Program,
    functions: FxHashMap<(Scope, ItemId), Option<Arc<Function>>>,
    reads: FxHashMap<(Scope, ItemId), Rc<Reads>>,
    inputs: FxHashMap<ItemId, Rc<BTreeSet<Global>>>,
    dependences: FxHashMap<(ItemId, Global), bool>,
}

/// Of an item, and the graphs that it calls.
#[derive(Default)]
struct Reads {
    named: BTreeSet<Global>,
    /// Those that it takes a derivative with respect to.
    sources: BTreeSet<Global>,
}

impl<'a> History<'a> {
    pub fn new(program: &'a dyn Program) -> History<'a> {
        let (functions, reads, inputs, dependences) = Default::default();
        History { program, functions, reads, inputs, dependences }
    }

    /// The globals that the gradients in an item, or in a graph that it calls, may read without naming them.
    pub fn replay_inputs(&mut self, item: ItemId) -> BTreeSet<Global> {
        self.inputs_of_replays(None, item)
    }

    /// Whether a gradient might pass from `global` back to `source`.
    pub(super) fn depends(&mut self, global: Global, source: Global) -> bool {
        let statement = global.statement;
        if statement == source.statement || self.program.precedes(statement, source.statement) || !self.can_vary(global)
        {
            return false;
        }
        if let Some(&known) = self.dependences.get(&(statement, source)) {
            return known;
        }
        let depends = with_stack(|| self.reads_from(Some(statement), statement, source));
        self.dependences.insert((statement, source), depends);
        depends
    }

    /// Whether an item reads `source`, or a global that depends on it.
    pub(super) fn reads_from(&mut self, scope: Scope, item: ItemId, source: Global) -> bool {
        self.reads(scope, item).named.iter().any(|&global| global == source || self.depends(global, source))
    }

    pub(crate) fn function(&mut self, scope: Scope, item: ItemId) -> Option<Arc<Function>> {
        let find = || scope.map_or_else(|| self.program.function(item), |it| self.program.function_as_run(it, item));
        self.functions.entry((scope, item)).or_insert_with(find).clone()
    }

    pub(super) fn into_consulted(self) -> Vec<(ItemId, Arc<Function>)> {
        let current = self.functions.into_keys().filter_map(|(_, item)| Some((item, self.program.function(item)?)));
        current.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    fn can_vary(&mut self, global: Global) -> bool {
        let Some(function) = self.function(Some(global.statement), global.statement) else { return false };
        function.body.results.get(global.index as usize).is_some_and(|&result| can_vary(function.type_of(result)))
    }

    /// All that a replay of a statement may read.
    fn inputs(&mut self, statement: ItemId) -> Rc<BTreeSet<Global>> {
        if let Some(inputs) = self.inputs.get(&statement) {
            return inputs.clone();
        }
        let mut inputs = with_stack(|| self.inputs_of_replays(Some(statement), statement));
        inputs.extend(&self.reads(Some(statement), statement).named);
        self.inputs.entry(statement).or_insert(Rc::new(inputs)).clone()
    }

    fn inputs_of_replays(&mut self, scope: Scope, item: ItemId) -> BTreeSet<Global> {
        let (reads, mut inputs) = (self.reads(scope, item), BTreeSet::new());
        for &source in &reads.sources {
            let (mut pending, mut seen) = (Vec::from_iter(reads.named.iter().copied()), FxHashSet::default());
            while let Some(global) = pending.pop() {
                if !self.depends(global, source) {
                    inputs.extend((!reads.named.contains(&global)).then_some(global));
                } else if seen.insert(global.statement) {
                    pending.extend(self.inputs(global.statement).iter());
                }
            }
        }
        inputs
    }

    fn reads(&mut self, scope: Scope, item: ItemId) -> Rc<Reads> {
        if let Some(reads) = self.reads.get(&(scope, item)) {
            return reads.clone();
        }
        let (mut reads, mut callees, mut values) = (Reads::default(), BTreeSet::new(), FxHashMap::default());
        if let Some(function) = self.function(scope, item) {
            function.body.walk(&mut |node| match node.op {
                Op::Global(global) => drop(values.insert(node.outputs[0], global)),
                Op::Derivative { .. } => reads.sources.extend(values.get(&node.inputs[1])),
                _ => callees.extend(node.op.callee()),
            });
        }
        reads.named.extend(values.into_values());
        for callee in callees {
            let own = with_stack(|| self.reads(scope, callee));
            reads.named.extend(&own.named);
            reads.sources.extend(&own.sources);
        }
        self.reads.entry((scope, item)).or_insert(Rc::new(reads)).clone()
    }
}

/// The function of an item, and of each graph that it calls, however indirectly.
pub fn with_callees(program: &dyn Program, item: ItemId) -> FxHashMap<ItemId, Arc<Function>> {
    let (mut functions, mut pending) = (FxHashMap::default(), vec![item]);
    while let Some(item) = pending.pop() {
        if !functions.contains_key(&item)
            && let Some(function) = program.function(item)
        {
            function.body.walk(&mut |node| pending.extend(node.op.callee()));
            functions.insert(item, function);
        }
    }
    functions
}
