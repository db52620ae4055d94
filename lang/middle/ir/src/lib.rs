//! The typed graph and its primitives. Internal to cg, with no stable API.
//!
//! A [`Function`] is in SSA form with nested blocks, and a block may read any value defined before it in a block
//! around it. Sizes are ordinary `i64` values: a generic graph takes its dims as leading parameters, so the symbolic
//! dims in types are never needed to run it. Only element types are left to specialise.

mod builder;
mod composite;
mod external;
mod fused;
pub mod idioms;
mod native;
mod op;
pub mod ops;
pub mod print;
pub mod rules;
mod verify;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use builder::Builder;
use cg_source::{ItemId, Name, Span};
pub use cg_types::Scalar;
use cg_types::{Storage, Substitution, Type, Var};
pub use composite::{Attribute, Composite, Construct};
pub use external::{Extern, TextOp, TokenizerOp};
pub use fused::{Activation, Epilogue, Link};
pub use native::Native;
pub use op::{Check, Constant, Effect, HostGraph, Mode, Op, PathStep, PlotKind};
pub use ops::{BinaryOp, Distribution, PoolKind, Primitive, Reduction, Subscript, UnaryOp, Window};
pub use verify::verify;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub u32);

/// A graph, a test or a top-level statement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// A graph's name, for the chain of calls in an error.
    pub name: Name,
    /// The storage variables in its types, which each [`Op::Call`] fills in.
    pub storages: Vec<Var>,
    /// A graph's parameters are its dims (`i64`) and runs (`i64[?]`), then its ports; it has one result. A statement
    /// has no parameters; its results are the [`Global`]s that it defines, then the value to show, which may be `()`.
    pub body: Block,
    /// The type of each [`ValueId`].
    pub types: Vec<Type>,
    /// The sizes and runs in its types that stand for one thing throughout, each with the value that holds it.
    pub sizes: Vec<(Var, ValueId)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub parameters: Vec<ValueId>,
    pub nodes: Vec<Node>,
    pub results: Vec<ValueId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// Always in the user's source: the nodes of a built-in operation have the place of its call.
    pub span: Span,
    /// Written under `@nofold`: no pass may fold, merge, fuse or drop it.
    pub nofold: bool,
    /// Part of the derivative of what is written at its place.
    pub is_backward: bool,
    /// The call that the optimiser took it out of, which an error still names.
    pub inlined: Option<Arc<Inlined>>,
}

#[derive(Debug, PartialEq)]
pub struct Inlined {
    pub name: Name,
    pub span: Span,
    /// Whether the graph has storage variables, and so counts towards the limit on their levels.
    pub is_generic: bool,
    /// Whether a derivative made the call, as it does of a `@vjp` rule.
    pub is_backward: bool,
    /// The call that this one was in.
    pub outer: Option<Arc<Inlined>>,
}

impl Inlined {
    /// The calls of a node whose own function has been inlined in turn. Only so many are kept.
    pub fn within(own: &Option<Arc<Inlined>>, outer: &Option<Arc<Inlined>>) -> Option<Arc<Inlined>> {
        const MOST: usize = 16;
        if own.is_none() || outer.is_none() {
            return own.clone().or_else(|| outer.clone());
        }
        let calls: Vec<&Inlined> = Inlined::chain(own).take(MOST).collect();
        calls
            .into_iter()
            .rfold(outer.clone(), |outer, call| Some(Arc::new(Inlined { outer, name: call.name.clone(), ..*call })))
    }

    /// From the innermost call outwards.
    pub fn chain(innermost: &Option<Arc<Inlined>>) -> impl Iterator<Item = &Inlined> {
        std::iter::successors(innermost.as_deref(), |call| call.outer.as_deref())
    }
}

/// A top-level binding: one result of a statement. A statement that assigns to a `var` defines a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global {
    pub statement: ItemId,
    pub index: u32,
}

/// Where a running function finds those that it calls, and the statements whose globals it reads.
pub trait Program {
    /// The same `Arc` for as long as the item's meaning is unchanged, or `None` if the item has errors.
    fn function(&self, item: ItemId) -> Option<Arc<Function>>;

    /// Whether one statement is known to stand above another, which spares a search through all that it reads.
    fn precedes(&self, _statement: ItemId, _other: ItemId) -> bool {
        false
    }

    /// A statement, or a graph that it calls, as it was when the statement ran. A gradient replays it so.
    fn function_as_run(&self, _statement: ItemId, item: ItemId) -> Option<Arc<Function>> {
        self.function(item)
    }
}

impl Function {
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0 as usize]
    }

    /// Puts `storages` in for its storage variables.
    pub fn substitution(&self, storages: &[Storage]) -> Substitution {
        let storages = self.storages.iter().cloned().zip(storages.iter().cloned()).collect();
        Substitution { storages, ..Substitution::default() }
    }
}

impl Block {
    /// Visits each node, and those of the blocks inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        for node in &self.nodes {
            visit(node);
            node.op.blocks().for_each(|block| block.walk(visit));
        }
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Node)) {
        for node in &mut self.nodes {
            visit(node);
            node.op.blocks_mut().for_each(|block| block.walk_mut(visit));
        }
    }

    /// The values that it defines, inner blocks included.
    pub fn defined(&self) -> BTreeSet<ValueId> {
        let mut defined = BTreeSet::from_iter(self.parameters.iter().copied());
        self.walk(&mut |node| defined.extend(node.op.blocks().flat_map(|it| &it.parameters).chain(&node.outputs)));
        defined
    }

    /// The values that it reads from the blocks around it.
    pub fn captured(&self) -> BTreeSet<ValueId> {
        let mut read = BTreeSet::from_iter(self.results.iter().copied());
        self.walk(&mut |node| read.extend(node.op.blocks().flat_map(|it| &it.results).chain(&node.inputs)));
        &read - &self.defined()
    }

    /// Puts every value that it defines or reads through `change`.
    pub fn rename(&mut self, change: &mut impl FnMut(ValueId) -> ValueId) {
        self.parameters.iter_mut().chain(&mut self.results).for_each(|value| *value = change(*value));
        for node in &mut self.nodes {
            node.inputs.iter_mut().chain(&mut node.outputs).for_each(|value| *value = change(*value));
            node.op.blocks_mut().for_each(|block| block.rename(change));
        }
    }
}

/// Runs one level of a recursion whose depth the user decides, as by nesting calls, blocks or expressions.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 8 << 20, work)
}
