//! Copies a function node by node, and simplifies each on the way. One sweep is enough, as every rule sees inputs that
//! are already as simple as they get.

mod adjoints;
mod checks;
mod fold;
mod identities;
mod infer;
mod inline;
mod records;
mod sizes;
mod source;
mod transposes;

use std::mem;
use std::sync::Arc;

use cg_ir::{Block, Constant, Effect, Function, Inlined, Node, Op, Primitive, Program, ValueId, with_stack};
use cg_kernels::Tensor;
use cg_source::{ItemId, Span};
use cg_types::Type;
pub use fold::evaluate;
use inline::Callees;
pub use inline::INLINED_DEPTH;
use rustc_hash::FxHashMap;
use sizes::Sizes;
use source::Source;

use crate::{Subject, Values, shapes};

struct Simplifier<'a, 'c> {
    values: &'a mut Values<'c>,
    callees: Callees<'a>,
    sizes: Sizes,
    /// The block being made.
    nodes: Vec<Node>,
    /// The operation and the inputs that make a value, if a rule may look through it.
    definitions: FxHashMap<ValueId, (Op, Vec<ValueId>)>,
    /// Those of the node being copied.
    span: Span,
    is_backward: bool,
    inlined: Option<Arc<Inlined>>,
    /// The call whose body is being inlined. A derivative may have inlined further calls in that body.
    call: Option<Arc<Inlined>>,
    /// Whether the node being copied runs just once, in a function that is soon forgotten.
    is_fleeting: bool,
    folded_elements: usize,
}

/// Gives the body, and the functions that were inlined in it.
pub fn simplify(subject: Subject, program: &dyn Program, values: &mut Values) -> (Block, Vec<(ItemId, Arc<Function>)>) {
    let body = &subject.function.body;
    let mut simplifier = Simplifier {
        values,
        callees: Callees::new(program),
        sizes: Sizes::default(),
        nodes: Vec::with_capacity(body.nodes.len()),
        definitions: FxHashMap::default(),
        span: body.nodes.first().map_or_else(Span::default, |node| node.span),
        is_backward: false,
        inlined: None,
        call: None,
        is_fleeting: subject.is_outermost,
        folded_elements: 0,
    };
    let source = &mut Source::new(subject.function, subject.storages);
    let mut parameters = Vec::new();
    for (position, &old) in body.parameters.iter().enumerate() {
        let parameter = simplifier.define(source, old);
        let known = subject.known.get(position).cloned().flatten();
        let value = known.map_or(parameter, |tensor| simplifier.constant(tensor));
        simplifier.bind(source, old, value);
        parameters.push(parameter);
    }
    let results = simplifier.splice(source, body);
    (Block { parameters, nodes: simplifier.nodes, results }, simplifier.callees.consulted)
}

impl Simplifier<'_, '_> {
    /// Adds the nodes of a block to the one being made, and gives its results. Transparent composites are opened.
    fn splice(&mut self, source: &mut Source, block: &Block) -> Vec<ValueId> {
        let outer = (self.span, self.is_backward, self.inlined.clone());
        with_stack(|| block.opened().into_iter().for_each(|node| self.node(source, node)));
        (self.span, self.is_backward, self.inlined) = outer;
        source.copies(&block.results)
    }

    fn block(&mut self, source: &mut Source, block: &Block) -> Block {
        let outer = mem::take(&mut self.nodes);
        self.sizes.enter();
        let parameters = self.define_all(source, &block.parameters);
        let results = self.splice(source, block);
        self.sizes.leave();
        Block { parameters, nodes: mem::replace(&mut self.nodes, outer), results }
    }

    fn loop_block(&mut self, source: &mut Source, block: &Block) -> Block {
        let is_fleeting = mem::take(&mut self.is_fleeting);
        let block = self.block(source, block);
        self.is_fleeting = is_fleeting;
        block
    }

    fn node(&mut self, source: &mut Source, node: &Node) {
        (self.span, self.is_backward) = (node.span, node.is_backward);
        self.inlined = Inlined::within(&node.inlined, &self.call);
        let inputs = source.copies(&node.inputs);
        if let Some(results) = self.stand_ins(source, node, &inputs) {
            return node.outputs.iter().zip(results).for_each(|(&old, value)| self.bind_retyped(source, old, value));
        }
        let op = match &node.op {
            // The kernel is sure to run.
            Op::Composite { composite, kernel, .. } => {
                Op::Composite { composite: composite.clone(), kernel: kernel.clone(), body: Block::default() }
            }
            Op::If { then, otherwise } => {
                Op::If { then: self.block(source, then), otherwise: self.block(source, otherwise) }
            }
            Op::For { body } => Op::For { body: self.loop_block(source, body) },
            Op::While { condition, body } => {
                Op::While { condition: self.loop_block(source, condition), body: self.loop_block(source, body) }
            }
            Op::Call { callee, storages } => Op::Call { callee: *callee, storages: source.storages(storages) },
            Op::Effect(Effect::Print | Effect::Plot { .. } | Effect::Save { .. }) | Op::Host(_) | Op::Load { .. } => {
                return self.copy_with_types(source, node, inputs);
            }
            op => op.clone(),
        };
        match node.outputs[..] {
            [old] if !node.nofold && !matches!(op, Op::If { .. } | Op::For { .. } | Op::While { .. }) => {
                let inferred = self.inferred_shape(&op, &inputs);
                let ty = source.translated(old, inferred.as_ref(), self.values);
                let value = self.emit(op, inputs, ty);
                self.bind(source, old, value);
            }
            _ => {
                let outputs = self.define_all(source, &node.outputs);
                self.push(op, inputs, outputs, node.nofold);
            }
        }
    }

    /// The values that a node only passes on, if it does no more than that, or than run one known block.
    fn stand_ins(&mut self, source: &mut Source, node: &Node, inputs: &[ValueId]) -> Option<Vec<ValueId>> {
        match &node.op {
            Op::Composite { kernel: Some(kernel), body, .. } => {
                let dtype = source.dtype(node.outputs[0])?;
                (!cg_kernels::has_native(self.values.context, kernel, dtype)).then(|| self.splice(source, body))
            }
            _ if node.nofold => None,
            Op::Retype | Op::Detach | Op::Primitive(Primitive::StopGradient) => Some(inputs.to_vec()),
            Op::Call { callee, storages } => self.inline(*callee, &source.storages(storages), inputs),
            Op::If { then, otherwise } => {
                let taken = if self.values.number(inputs[0])? != 0.0 { then } else { otherwise };
                Some(self.splice(source, taken))
            }
            Op::For { .. } => (!self.values.loop_runs(inputs)?).then(|| inputs[3..].to_vec()),
            Op::Check(check) => self.always_holds(check, inputs).then(Vec::new),
            Op::Constant(Constant::Tensor { shape, elements }) => {
                let tensor = fold::literal(source.dtype(node.outputs[0])?, shape, elements)?;
                Some(vec![self.constant(tensor)])
            }
            op => self.known_part(op, inputs).map(|part| vec![part]),
        }
    }

    /// Copies a node that shows, saves or loads values by their types, which therefore have to be those written.
    fn copy_with_types(&mut self, source: &mut Source, node: &Node, mut inputs: Vec<ValueId>) {
        for (input, &old) in inputs.iter_mut().zip(&node.inputs) {
            let ty = source.declared(old);
            let is_alike = ty.as_tensor().is_some_and(|it| Some(&it.storage) == self.values.storage(*input));
            if !is_alike || matches!(node.op, Op::Host(_)) {
                *input = self.push_one(Op::Retype, vec![*input], ty);
            }
        }
        let outputs: Vec<_> = node.outputs.iter().map(|&old| self.values.define(source.declared(old))).collect();
        self.push(node.op.clone(), inputs, outputs.clone(), node.nofold);
        for (&old, mut value) in node.outputs.iter().zip(outputs) {
            let ty = source.translated(old, None, self.values);
            if ty != *self.values.type_of(value) {
                value = self.push_one(Op::Retype, vec![value], ty);
            }
            self.bind(source, old, value);
        }
    }

    /// A new value with the type of an old one.
    fn define(&mut self, source: &mut Source, old: ValueId) -> ValueId {
        let ty = source.translated(old, None, self.values);
        self.values.define(ty)
    }

    fn define_all(&mut self, source: &mut Source, olds: &[ValueId]) -> Vec<ValueId> {
        let define = |&old: &ValueId| {
            let value = self.define(source, old);
            self.bind(source, old, value);
            value
        };
        olds.iter().map(define).collect()
    }

    /// Has `value` stand for `old`. If the type of `old` says more of its shape, as it may after a check, that is kept.
    fn bind_retyped(&mut self, source: &mut Source, old: ValueId, mut value: ValueId) {
        if source.is_tensor(old) {
            let actual = self.values.shape(value).cloned();
            let ty = source.translated(old, actual.as_ref(), self.values);
            if !actual.is_some_and(|it| shapes::is_constant(&it) || ty.as_tensor().is_some_and(|ty| ty.shape == it)) {
                value = self.push_one(Op::Retype, vec![value], ty);
            }
        }
        self.bind(source, old, value);
    }

    fn bind(&mut self, source: &mut Source, old: ValueId, value: ValueId) {
        source.bind(old, value, |var| self.sizes.held_by(value, var, self.values));
    }

    /// The value of a node with one output, by the first rule that applies.
    fn emit(&mut self, op: Op, inputs: Vec<ValueId>, ty: Type) -> ValueId {
        let simpler = (self.folded(&op, &inputs, &ty))
            .or_else(|| self.known_size(&op, &inputs))
            .or_else(|| self.repacked(&op, &inputs, &ty))
            .or_else(|| {
                let Op::Primitive(primitive) = &op else { return None };
                (self.identity(primitive, &inputs, &ty))
                    .or_else(|| self.without_transposition(primitive, &inputs, &ty))
                    .or_else(|| self.adjoint_as_product(primitive, &inputs, &ty))
            });
        simpler.unwrap_or_else(|| {
            let value = self.values.define(ty);
            self.sizes.follow(&op, &inputs, value, self.values);
            if matches!(op, Op::Primitive(_) | Op::Pack | Op::Repeat) {
                self.definitions.insert(value, (op.clone(), inputs.clone()));
            }
            self.push(op, inputs, vec![value], false);
            value
        })
    }

    fn primitive(&mut self, primitive: Primitive, inputs: Vec<ValueId>, ty: Type) -> ValueId {
        self.emit(Op::Primitive(primitive), inputs, ty)
    }

    /// The primitive that makes a value, and its inputs.
    fn made_by(&self, value: ValueId) -> Option<(&Primitive, &[ValueId])> {
        if let (Op::Primitive(primitive), inputs) = self.definitions.get(&value)? {
            Some((primitive, inputs))
        } else {
            None
        }
    }

    fn constant(&mut self, tensor: Tensor) -> ValueId {
        let (value, op) = self.values.define_constant(tensor);
        self.push(op, Vec::new(), vec![value], false);
        value
    }

    fn push_one(&mut self, op: Op, inputs: Vec<ValueId>, ty: Type) -> ValueId {
        let value = self.values.define(ty);
        self.push(op, inputs, vec![value], false);
        value
    }

    fn push(&mut self, op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>, nofold: bool) {
        let (span, is_backward, inlined) = (self.span, self.is_backward, self.inlined.clone());
        self.nodes.push(Node { op, inputs, outputs, span, nofold, is_backward, inlined });
    }
}
