//! Inlining, for derivatives and for exports. A callee has its storages filled in and its own derivatives expanded.

use std::rc::Rc;
use std::sync::Arc;

use cg_ir::{Attribute, Block, Builder, Function, HostGraph, Inlined, Node, Op, Program, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Name, Span, limits};
use cg_types::{Owner, Storage, Substitution, Type, Var};
use rustc_hash::FxHashMap;

use crate::Derived;
use crate::derivative::{self, History};

/// The statement that is being replayed, if one is. Graphs are then found as they were when it ran.
pub type Scope = Option<ItemId>;

/// In it, an [`Op::Global`] may have an input: the same value, computed again so that a gradient can pass through it.
pub struct Instance {
    pub body: Block,
    pub types: Vec<Type>,
    pub sizes: Vec<(Var, ValueId)>,
    pub spare: Vec<bool>,
}

impl Instance {
    pub fn into_function(mut self, name: Name) -> Function {
        self.body.walk_mut(&mut |node| {
            if matches!(node.op, Op::Global(_)) && !node.inputs.is_empty() {
                node.op = Op::Retype;
            }
        });
        Function { name, storages: Vec::new(), body: self.body, types: self.types, sizes: self.sizes }
    }
}

/// A function with no generics, as one with no calls and no derivatives. Its own values keep their ids, and each node
/// from a callee says which.
pub fn specialise(function: &Function, program: &dyn Program) -> Derived<Function> {
    let mut library = Library::new(program);
    let Instance { mut body, types, sizes, .. } = library.instantiate(function, &[], None)?;
    let mut build = Builder::new(types, sizes);
    library.inline_all(&mut build, None, &mut body, |_| true)?;
    cg_ir::verify(&body, &build.types, "specialising");
    Ok(Instance { body, types: build.types, sizes: build.sizes, spare: build.spare }
        .into_function(function.name.clone()))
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
        let build = Builder::new(function.types.iter().map(|ty| chosen.ty(ty)).collect(), function.sizes.clone());
        let (mut body, is_type) = (function.body.clone(), |it: &(_, Attribute)| matches!(it.1, Attribute::Storage(_)));
        body.walk_mut(&mut |node| match &mut node.op {
            Op::Call { storages, .. } => storages.iter_mut().for_each(|storage| *storage = chosen.storage(storage)),
            Op::Composite { composite, .. } if composite.attributes.iter().any(is_type) => {
                for (_, attribute) in &mut Arc::make_mut(composite).attributes {
                    if let Attribute::Storage(storage) = attribute {
                        *storage = chosen.storage(storage);
                    }
                }
            }
            _ => {}
        });
        let build = derivative::expand_in(&mut body, build, self, scope)?;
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
        let inlined = self.history.function(scope, *callee).map(|it| {
            let (name, is_generic) = (it.name.clone(), !storages.is_empty());
            Arc::new(Inlined {
                name,
                span: call.span,
                is_generic,
                is_backward: call.is_backward,
                outer: call.inlined.clone(),
            })
        });
        body.walk_mut(&mut |node| {
            node.nofold |= call.nofold;
            node.inlined = Inlined::within(&node.inlined, &inlined);
        });
        Ok(spliced(body, call))
    }

    /// A statement's body, which computes its globals again. It has no effect, no check and no call, and only what is
    /// read from it will run.
    pub fn replay(&mut self, build: &mut Builder, statement: ItemId, span: Span) -> Derived<Block> {
        let first = build.spare.len();
        let mut body = self.copy(build, Some(statement), statement, &[], span)?;
        self.inline_all(build, Some(statement), &mut body, |node| !node.outputs.is_empty())?;
        body.walk_mut(&mut |node| node.is_backward |= matches!(node.op, Op::Load { .. } | Op::Extern(_)));
        build.spare[first..].fill(true);
        Ok(body)
    }

    /// Inlines every call, and drops the other nodes that are not `wanted`.
    pub fn inline_all(
        &mut self,
        build: &mut Builder,
        scope: Scope,
        block: &mut Block,
        wanted: fn(&Node) -> bool,
    ) -> Derived<()> {
        let mut pending: Vec<Node> = block.nodes.drain(..).rev().collect();
        while let Some(mut node) = pending.pop() {
            if matches!(node.op, Op::Call { .. }) {
                pending.extend(self.inline(build, scope, &node)?.into_iter().rev());
            } else if wanted(&node) {
                node.op
                    .blocks_mut()
                    .try_for_each(|inner| with_stack(|| self.inline_all(build, scope, inner, wanted)))?;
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
    let message = format!("a gradient or an export of this is past the limit of {} values", limits::DERIVATIVE_VALUES);
    let help = "loops are not unrolled, but calls are, and each order of a derivative about doubles the count";
    Err(Diagnostic::new(Code::LimitExceeded, at, message).help(help).into())
}
