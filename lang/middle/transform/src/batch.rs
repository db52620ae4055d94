//! Turns the loop of a comprehension into nodes that work on all its elements at once.
//!
//! A value that depends on the loop's index gets a new first axis in each of its tensors. Each primitive has a
//! [rule](cg_ir::rules::Operation::batch) for that. If any node has none, the loop stays as it is. This runs after the
//! derivatives inside the loop are expanded and before those around it, so both kinds are batched.

mod control;
mod form;
mod ranks;

use cg_ir::rules::{Batch, Batched, Operand};
use cg_ir::{Block, Builder, Check, Effect, Node, Op, Primitive, ValueId, ops, with_stack};
use cg_types::{Storage, Type};
use form::Form;
use ranks::Ranks;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::inline::{Library, Scope};

/// The lists that batched comprehensions have given, each with the batch that it was taken apart from.
#[derive(Default)]
pub struct Columns(FxHashMap<ValueId, ValueId>);

impl Columns {
    /// The nodes to put in the place of a comprehension, if it can be batched.
    pub fn batch(
        &mut self,
        node: &Node,
        build: &mut Builder,
        library: &mut Library,
        scope: Scope,
    ) -> Option<Vec<Node>> {
        let Op::Composite { body, .. } = &node.op else { return None };
        let at = body.nodes.iter().rposition(|it| matches!(it.op, Op::For { .. })).filter(|_| !node.nofold)?;
        let (Op::For { body: step }, &[_, count, _, _]) = (&body.nodes[at].op, &body.nodes[at].inputs[..]) else {
            return None;
        };
        let mut step = step.clone();
        let element = step.nodes.remove(step.nodes.iter().rposition(|it| it.outputs == step.results)?).inputs[1];
        // The list's length is read only because its type has a `?`.
        step.nodes.retain(|it| it.inputs != step.parameters[1..] && it.inputs != step.results);
        library.inline_all(build, scope, &mut step, |_| true).ok()?;

        let (list, mut nodes) = (node.outputs[0], body.nodes[..at].to_vec());
        let outer = (build.span, std::mem::replace(&mut build.is_forward, true), std::mem::take(&mut build.nofold));
        build.span = node.span;
        let column = build.within(&mut nodes, |build| self.column(build, &step, element, count));
        let made = column.map(|column| {
            build.within(&mut nodes, |build| {
                let Type::List(ty, _) = build.type_of(list).clone() else { unreachable!("it gives a list") };
                let elements = build.tabulate(Builder::list_of(Type::clone(&ty)), count, |build, index| {
                    form::example(build, column, &ty, index)
                });
                build.push(Op::Retype, vec![elements], vec![list]);
            });
            build.spare[column.0 as usize] = std::mem::replace(&mut build.spare[list.0 as usize], true);
            self.0.insert(list, column);
            nodes
        });
        (build.span, build.is_forward, build.nofold) = outer;
        made
    }

    /// All the elements. If there are none nothing may run, not even what they would share.
    fn column(&self, build: &mut Builder, step: &Block, element: ValueId, size: ValueId) -> Option<ValueId> {
        let (mut then, mut otherwise, span) = (Block::default(), Block::default(), build.span);
        let (column, ty) = build.within(&mut then.nodes, |build| {
            let indices = build.unranked(Primitive::Iota, vec![size], Storage::I64);
            let (forms, ranks, carried) = (
                [(step.parameters[0], Form::Each(indices))].into_iter().collect(),
                Ranks::default(),
                FxHashSet::default(),
            );
            let mut batcher = Batcher { build, columns: self, size, indices, forms, ranks, carried };
            batcher.nodes(&step.nodes)?;
            Some((batcher.each(element)?, batcher.ty(element)))
        })?;
        (build.span, build.is_forward) = (span, true);
        then.results = vec![column];
        otherwise.results = vec![build.within(&mut otherwise.nodes, |build| form::empty(build, &ty))?];
        let has_any = build.with_integer(cg_ir::BinaryOp::Gt, size, 0);
        Some(build.emit(Op::If { then, otherwise }, vec![has_any], form::batched(&ty)))
    }

    /// Follows a column through a renaming, and spares a `stack` of it the work.
    pub fn see(&mut self, node: &mut Node, build: &mut Builder) {
        let Some(&column) = node.inputs.first().and_then(|list| self.0.get(list)) else { return };
        match node.op {
            Op::Retype => {
                self.0.insert(node.outputs[0], column);
                build.spare[node.outputs[0].0 as usize] = true;
            }
            Op::Primitive(Primitive::Stack(ops::Stack { axis: 0 })) => {
                (node.op, node.inputs) = (Op::Retype, vec![column])
            }
            _ => {}
        }
    }
}

struct Batcher<'a> {
    build: &'a mut Builder,
    columns: &'a Columns,
    size: ValueId,
    indices: ValueId,
    /// Of the values that vary. Any other is shared, and keeps its id.
    forms: FxHashMap<ValueId, Form>,
    ranks: Ranks,
    /// The parameters of inner loops that have been found to vary.
    carried: FxHashSet<ValueId>,
}

impl Batcher<'_> {
    /// That of one example.
    fn ty(&self, value: ValueId) -> Type {
        self.ranks.type_of(value, self.build).clone()
    }

    fn varies(&self, value: &ValueId) -> bool {
        self.forms.contains_key(value)
    }

    fn nodes(&mut self, nodes: &[Node]) -> Option<()> {
        with_stack(|| nodes.iter().try_for_each(|node| self.node(node)))
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        (self.build.span, self.build.is_forward) = (node.span, !node.is_backward);
        // An earlier try at a loop's body may have left some.
        node.outputs.iter().for_each(|output| _ = self.forms.remove(output));
        self.ranks.infer(node, self.build);
        match &node.op {
            _ if node.nofold => None,
            Op::Effect(Effect::Print | Effect::Plot { .. } | Effect::Save { .. } | Effect::Bind(_))
            | Op::Host(_)
            | Op::Extern(_)
            | Op::Load { .. } => None,
            Op::If { then, otherwise } => self.branch(node, [then, otherwise]),
            Op::For { body } => self.repetition(node, body, None),
            Op::While { condition, body } => self.repetition(node, body, Some(condition)),
            Op::Composite { kernel, body, .. } => self.composite(node, kernel.as_ref(), body),
            _ if !node.inputs.iter().any(|input| self.varies(input)) => {
                self.build.extend([node.clone()]);
                Some(())
            }
            Op::Primitive(primitive) => self.primitive(node, primitive),
            Op::Dim(_) | Op::Check(Check::Holds { .. } | Check::Fits) | Op::Effect(Effect::AssertClose) => {
                self.one_by_one(node)
            }
            Op::Effect(Effect::Assert) => self.assertion(node),
            // All the examples have one shape.
            Op::Check(Check::Shape { .. }) if !self.varies(&node.inputs[1]) => {
                let first = self.build.integer(0);
                let inputs = self.examples(&node.inputs, first)?;
                self.build.extend([Node { inputs, ..node.clone() }]);
                Some(())
            }
            _ => self.structure(node),
        }
    }

    fn primitive(&mut self, node: &Node, primitive: &Primitive) -> Option<()> {
        let Type::Tensor(output) = self.ty(node.outputs[0]) else { return None };
        let operand = |&input: &ValueId| {
            let (varies, rank) = (self.varies(&input), self.ranks.shape_of(input, self.build).and_then(|it| it.rank()));
            Some(Operand { value: if varies { self.each(input)? } else { input }, varies, rank })
        };
        let inputs = node.inputs.iter().map(operand).collect::<Option<Vec<_>>>()?;
        let (size, indices) = (self.size, self.indices);
        match primitive.batch(&mut Batch {
            build: self.build,
            primitive,
            inputs: &inputs,
            output: &output,
            size,
            indices,
        })? {
            Batched::Each(value) => self.set(node.outputs[0], value),
            Batched::Shared(value) => self.build.push(Op::Retype, vec![value], node.outputs.clone()),
            Batched::OneByOne => self.one_by_one(node)?,
            Batched::Decomposed => {
                let (types, mut steps) = (Vec::from_iter(node.inputs.iter().map(|&it| self.ty(it))), Vec::new());
                self.build.within(&mut steps, |build| {
                    // A shape may have no type of its own, but it is never asked for one.
                    let inputs = Vec::from_iter(node.inputs.iter().zip(types).map(|(&it, ty)| build.retyped(it, ty)));
                    let is_ranked = |&input: &ValueId| {
                        build.storage(input) == Storage::I64 || build.extents(input).rank().is_some()
                    };
                    (inputs.iter().all(is_ranked) && output.shape.rank().is_some()).then_some(())?;
                    let result = primitive.decompose(build, &inputs, &output)?;
                    build.push(Op::Retype, vec![result], node.outputs.clone());
                    Some(())
                })?;
                self.nodes(&steps)?;
            }
        }
        Some(())
    }

    /// Runs a node in a loop of its own. Its output, if it has one, has one shape for all the examples.
    fn one_by_one(&mut self, node: &Node) -> Option<()> {
        let (index, mut body) = (self.build.define_like(self.size), Block::default());
        let outer = self.build.take_nodes();
        let inputs = self.examples(&node.inputs, index);
        body.nodes = self.build.swap_nodes(outer);
        let (inputs, range) = (inputs?, vec![self.build.integer(0), self.size, self.build.integer(1)]);
        let Some(&output) = node.outputs.first() else {
            body.nodes.push(Node { inputs, ..node.clone() });
            self.build.push(Op::For { body: Block { parameters: vec![index], ..body } }, range, Vec::new());
            return Some(());
        };
        let ty = form::vague(&self.ty(output));
        let list = self.build.tabulate(Builder::list_of(ty.clone()), self.size, |build, own| {
            build.push(Op::Retype, vec![own], vec![index]);
            build.extend(body.nodes);
            build.emit(node.op.clone(), inputs, ty.clone())
        });
        let stacked = form::stacked(self.build, list, &ty)?;
        self.set(output, stacked);
        Some(())
    }

    /// All the examples are tested at once. Only if one fails are they gone through, for its message.
    fn assertion(&mut self, node: &Node) -> Option<()> {
        let all = ops::Reduce { kind: ops::Reduction::All, axes: None, keepdims: false };
        let condition = self.each(node.inputs[0])?;
        let holds =
            self.build.emit(Op::Primitive(Primitive::Reduce(all)), vec![condition], Type::scalar(Storage::BOOL));
        let otherwise = Block { nodes: self.nested(|this| this.one_by_one(node))?.0, ..Block::default() };
        self.build.push(Op::If { then: Block::default(), otherwise }, vec![holds], Vec::new());
        Some(())
    }

    /// The nodes that `work` emits, and what it gives.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<(Vec<Node>, T)> {
        let outer = self.build.take_nodes();
        let result = work(self);
        Some(self.build.swap_nodes(outer)).zip(result)
    }
}
