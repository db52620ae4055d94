//! The functions that are inlined, each with its storages filled in and its own derivatives expanded.

use std::rc::Rc;
use std::sync::Arc;

use cg_ir::{Block, Builder, Function, HostGraph, Node, Op, Program, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Span, limits};
use cg_types::{Owner, Storage, Substitution, Type, Var};
use rustc_hash::FxHashMap;

use super::{Derived, Expander, History, has_derivative, prune};

/// The statement that is being replayed, if one is. Graphs are then found as they were when it ran.
pub type Scope = Option<ItemId>;

/// In it, an [`Op::Global`] may have an input: the same value, computed again so that a gradient can pass through it.
pub struct Instance {
    pub body: Block,
    pub types: Vec<Type>,
    pub sizes: Vec<(Var, ValueId)>,
    pub spare: Vec<bool>,
}

pub struct Library<'a> {
    pub history: History<'a>,
    instances: FxHashMap<(Scope, ItemId, Vec<Storage>), Rc<Instance>>,
}

impl<'a> Library<'a> {
    pub fn new(program: &'a dyn Program) -> Library<'a> {
        Library { history: History::new(program), instances: FxHashMap::default() }
    }

    pub fn instantiate(&mut self, function: &Function, storages: &[Storage], scope: Scope) -> Derived<Instance> {
        let chosen = function.substitution(storages);
        let mut build = Builder::new(function.types.iter().map(|ty| chosen.ty(ty)).collect(), function.sizes.clone());
        let mut body = function.body.clone();
        body.walk_mut(&mut |node| {
            if let Op::Call { storages, .. } = &mut node.op {
                storages.iter_mut().for_each(|storage| *storage = chosen.storage(storage));
            }
        });
        if has_derivative(&body) {
            let mut expander = Expander { library: self, scope, build, open: Vec::new(), asked: Vec::new() };
            with_stack(|| expander.block(&mut body))?;
            build = expander.build;
            body.close_composites(build.types.len());
            prune::prune(&mut body, &build.spare);
        }
        Ok(Instance { body, types: build.types, sizes: build.sizes, spare: build.spare })
    }

    fn instance(&mut self, scope: Scope, item: ItemId, storages: &[Storage], span: Span) -> Derived<Rc<Instance>> {
        let key = (scope, item, storages.to_vec());
        if let Some(instance) = self.instances.get(&key) {
            return Ok(instance.clone());
        }
        let Some(function) = self.history.function(scope, item) else {
            let message = "this cannot run until the errors in it are mended";
            return Err(Diagnostic::new(Code::UnavailableBinding, span, message).into());
        };
        let instance = Rc::new(self.instantiate(&function, storages, scope)?);
        self.instances.insert(key, instance.clone());
        Ok(instance)
    }

    /// An item's body, over new values and sizes.
    fn copy(
        &mut self,
        build: &mut Builder,
        scope: Scope,
        item: ItemId,
        storages: &[Storage],
        at: Span,
    ) -> Derived<Block> {
        let instance = self.instance(scope, item, storages, at)?;
        require_room(build, instance.types.len(), at)?;
        let (first, mut body) = (build.types.len() as u32, instance.body.clone());
        let (mut renaming, mut renamed) = (Substitution::default(), FxHashMap::default());
        for (var, holder) in &instance.sizes {
            let own = Var { owner: Owner::Inliner, index: build.sizes.len() as u32, ..var.clone() };
            renaming.rename(var.clone(), own.clone());
            renamed.insert(var, own.clone());
            build.sizes.push((own, ValueId(first + holder.0)));
        }
        build
            .types
            .extend(instance.types.iter().map(|ty| if renamed.is_empty() { ty.clone() } else { renaming.ty(ty) }));
        // A host is told its sizes by the variables in the types of its ports.
        body.walk_mut(&mut |node| {
            if let Op::Host(graph) = &mut node.op {
                let sizes = graph.sizes.iter().map(|var| renamed.get(var).unwrap_or(var).clone()).collect();
                *graph = Arc::new(HostGraph { name: graph.name.clone(), sizes, ports: graph.ports.clone() });
            }
        });
        build.spare.extend_from_slice(&instance.spare);
        body.rename(&mut |value| ValueId(first + value.0));
        Ok(body)
    }

    /// The nodes that do what a call does.
    pub fn inline(&mut self, build: &mut Builder, scope: Scope, call: &Node) -> Derived<Vec<Node>> {
        let Op::Call { callee, storages } = &call.op else { unreachable!("only a call is inlined") };
        let mut body = self.copy(build, scope, *callee, storages, call.span)?;
        body.walk_mut(&mut |node| node.nofold |= call.nofold);
        Ok(spliced(body, call))
    }

    /// A statement's body, which computes its globals again. It has no effect, no check and no call, and only what is
    /// read from it will run.
    pub fn replay(&mut self, build: &mut Builder, statement: ItemId, span: Span) -> Derived<Block> {
        let first = build.spare.len();
        let mut body = self.copy(build, Some(statement), statement, &[], span)?;
        self.silence(build, Some(statement), &mut body)?;
        build.spare[first..].fill(true);
        Ok(body)
    }

    fn silence(&mut self, build: &mut Builder, scope: Scope, block: &mut Block) -> Derived<()> {
        let mut pending: Vec<Node> = block.nodes.drain(..).rev().collect();
        while let Some(mut node) = pending.pop() {
            if matches!(node.op, Op::Call { .. }) {
                pending.extend(self.inline(build, scope, &node)?.into_iter().rev());
            } else if !node.outputs.is_empty() {
                node.op.blocks_mut().try_for_each(|inner| with_stack(|| self.silence(build, scope, inner)))?;
                node.is_backward |= matches!(node.op, Op::Load { .. });
                block.nodes.push(node);
            }
        }
        Ok(())
    }
}

/// The nodes of `body`, which take their parameters from the inputs of `node` and give its outputs.
pub fn spliced(body: Block, node: &Node) -> Vec<Node> {
    let rename = |(&from, &to): (&ValueId, &ValueId)| Node {
        op: Op::Retype,
        inputs: vec![from],
        outputs: vec![to],
        span: node.span,
        nofold: false,
        is_backward: false,
        inlined: None,
    };
    let (entry, exit) = (node.inputs.iter().zip(&body.parameters), body.results.iter().zip(&node.outputs));
    entry.map(rename).chain(body.nodes).chain(exit.map(rename)).collect()
}

/// Sees that this many more values are within the limit.
pub fn require_room(build: &Builder, more: usize, at: Span) -> Derived<()> {
    if build.types.len() + more <= limits::DERIVATIVE_VALUES {
        return Ok(());
    }
    let message = format!("a gradient through this is past the limit of {} values", limits::DERIVATIVE_VALUES);
    let help = "loops are not unrolled, but calls are, and each order of a derivative about doubles the count";
    Err(Diagnostic::new(Code::LimitExceeded, at, message).help(help).into())
}
