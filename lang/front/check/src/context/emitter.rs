//! The function being built: its values, its open blocks, and which values hold sizes and top-level bindings.

use std::mem;

use cg_ir::{Block, Function, Global, Node, Op, Primitive, ValueId};
use cg_source::{Name, Span, TokenSpan};
use cg_types::{Type, Var};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What an item is checked for. Its interface and its diagnostics are the same either way.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Values are made but no nodes, and a built-in's body is skipped wherever its outcome is known.
    Types,
    #[default]
    Ir,
}

/// Where a value was made. An error follows `sources` back to find where a size or a storage first appeared.
#[derive(Clone)]
pub(crate) struct Origin {
    span: Span,
    sources: SmallVec<[ValueId; 4]>,
    /// A literal takes its storage from the other operand, which is then the better source.
    is_literal: bool,
}

impl Origin {
    pub fn at(span: Span) -> Origin {
        Origin { span, sources: SmallVec::new(), is_literal: false }
    }

    pub fn of_node(op: &Op, inputs: &[ValueId], span: Span) -> Origin {
        let data = match op {
            Op::Primitive(Primitive::Reshape | Primitive::Broadcast | Primitive::Pad | Primitive::Update(_)) => 1,
            Op::Primitive(Primitive::Random(_) | Primitive::Iota) | Op::Dim(_) => 0,
            _ => inputs.len(),
        };
        Origin { span, sources: inputs.iter().take(data).copied().collect(), is_literal: matches!(op, Op::Constant(_)) }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Emitter {
    goal: Goal,
    /// Set under `@nofold`.
    pub nofold: bool,
    types: Vec<Type>,
    origins: Vec<Origin>,
    /// The blocks being built, outermost first.
    open: Vec<Block>,
    /// The value that holds each size at run time.
    sizes: FxHashMap<Var, ValueId>,
    /// The variable for each integer that is computed from data.
    integers: FxHashMap<ValueId, Var>,
    globals: FxHashMap<Global, ValueId>,
    /// Where each reduction that dropped an axis has its `axis`, for the fix that keeps it.
    dropped_axes: FxHashMap<Span, TokenSpan>,
}

impl Emitter {
    pub fn new(goal: Goal) -> Emitter {
        Emitter { goal, open: vec![Block::default()], ..Emitter::default() }
    }

    pub fn goal(&self) -> Goal {
        self.goal
    }

    pub fn define(&mut self, ty: Type, origin: Origin) -> ValueId {
        self.types.push(ty);
        self.origins.push(origin);
        ValueId(self.types.len() as u32 - 1)
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0 as usize]
    }

    pub fn value_count(&self) -> usize {
        self.types.len()
    }

    pub fn push(&mut self, op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>, span: Span) {
        let node = Node { op, inputs, outputs, span, nofold: self.nofold, is_backward: false, inlined: None };
        self.block().nodes.push(node);
    }

    /// The innermost open block.
    pub fn block(&mut self) -> &mut Block {
        self.open.last_mut().expect("the function's own block stays open")
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn open(&mut self, block: Block) {
        self.open.push(block);
    }

    pub fn close(&mut self) -> Block {
        self.open.pop().expect("a block was opened")
    }

    /// Until they are resumed, nodes go to the function's own block.
    pub(super) fn suspend_inner_blocks(&mut self) -> Vec<Block> {
        self.open.split_off(1)
    }

    pub(super) fn resume(&mut self, blocks: Vec<Block>) {
        self.open.extend(blocks);
    }

    pub fn size(&self, var: &Var) -> Option<ValueId> {
        self.sizes.get(var).copied()
    }

    pub fn set_size(&mut self, var: Var, value: ValueId) {
        self.sizes.insert(var, value);
    }

    /// The variable that stands for an `i64` scalar, the same each time.
    pub(super) fn integer(&mut self, value: ValueId, fresh: impl FnOnce() -> Var) -> Var {
        let var = self.integers.entry(value).or_insert_with(fresh);
        self.sizes.insert(var.clone(), value);
        var.clone()
    }

    pub(super) fn global(&self, global: Global) -> Option<ValueId> {
        self.globals.get(&global).copied()
    }

    pub(super) fn set_global(&mut self, global: Global, value: ValueId) {
        self.globals.insert(global, value);
    }

    pub fn global_of(&self, value: ValueId) -> Option<Global> {
        self.globals.iter().find(|(_, held)| **held == value).map(|(global, _)| *global)
    }

    pub fn origin(&self, value: ValueId) -> &Origin {
        &self.origins[value.0 as usize]
    }

    pub fn set_origin(&mut self, value: ValueId, origin: Origin) {
        self.origins[value.0 as usize] = origin;
    }

    /// Follows `value` back through sources whose types are `related`, and gives where the earliest was made.
    pub(super) fn trace_back(&self, mut value: ValueId, related: impl Fn(&Type) -> bool) -> Span {
        // The last operand first: a matrix product has its last size from its right-hand side.
        let sources = |value| self.origin(value).sources.iter().rev().filter(|&&source| related(self.type_of(source)));
        while let Some(&source) = sources(value).min_by_key(|&&source| self.origin(source).is_literal) {
            value = source;
        }
        self.origin(value).span
    }

    pub fn note_dropped_axis(&mut self, reduction: Span, axis: TokenSpan) {
        self.dropped_axes.insert(reduction, axis);
    }

    pub fn dropped_axis(&self, value: ValueId) -> Option<TokenSpan> {
        self.dropped_axes.get(&self.origin(value).span).copied()
    }

    /// Changes the types of the values from the one at `first` on.
    pub fn retype_from(&mut self, first: usize, change: impl Fn(&mut Type)) {
        self.types[first..].iter_mut().for_each(change);
    }

    /// A function of its own for a block that reads nothing from around it. Its values keep their ids.
    pub fn lifted(&self, name: Name, storages: Vec<Var>, mut body: Block) -> Function {
        body.close_composites(self.types.len());
        let defined = body.defined();
        let sizes = self.sizes.iter().filter(|(_, holder)| defined.contains(holder));
        let mut sizes: Vec<_> = sizes.map(|(var, &holder)| (var.clone(), holder)).collect();
        sizes.sort();
        Function { name, storages, body, types: self.types.clone(), sizes }
    }

    pub fn finish(&mut self, name: Name, storages: Vec<Var>, results: Vec<ValueId>) -> Function {
        let mut body = Block { results, ..mem::take(self.block()) };
        body.close_composites(self.types.len());
        let mut sizes: Vec<_> = self.sizes.iter().map(|(var, &holder)| (var.clone(), holder)).collect();
        sizes.sort();
        Function { name, storages, body, types: mem::take(&mut self.types), sizes }
    }
}
