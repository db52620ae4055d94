//! Replaces each [`Op::Derivative`] by the nodes that compute it, and batches the comprehensions on the way.
//!
//! For one derivative, the nodes that follow `x` are traced, which inlines the calls that may depend on it. The tensors
//! that lie on a way from `x` to `y` are active, and one sweep in reverse gives each its cotangent. Nothing in a
//! function runs twice: its loops and branches hand on what the sweep will read. What comes out is ordinary IR, so a
//! later derivative sweeps over an earlier one, and forward mode is the reverse of the reverse.

mod activity;
mod cell;
mod history;
mod linear;
mod reverse;
mod share;
mod tangent;
mod trace;

use std::mem;
use std::sync::Arc;

use activity::Activity;
use cg_ir::{Block, Builder, Construct, Function, Mode, Node, Op, PathStep, Program, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Span};
use cg_types::Storage;
pub use history::{History, with_callees};
use reverse::Reverse;
use trace::Tracer;

use crate::Derived;
use crate::batch::Columns;
use crate::inline::{Library, Scope};

/// A function with no derivative and no storage variable left in it.
pub struct Expansion {
    pub function: Function,
    /// It was made from these, and so is out of date once one of them has changed.
    pub consulted: Vec<(ItemId, Arc<Function>)>,
}

/// `None` if there is nothing to expand. There is a storage for each of the function's variables.
pub fn expand(function: &Function, storages: &[Storage], program: &dyn Program) -> Derived<Option<Expansion>> {
    if !needs_expanding(&function.body) {
        return Ok(None);
    }
    let mut library = Library::new(program);
    let instance = library.instantiate(function, storages, None)?;
    refuse_repeated_effects(&instance.body, &instance.spare)?;
    let function = instance.into_function(function.name.clone());
    cg_ir::verify(&function.body, &function.types, "differentiation");
    Ok(Some(Expansion { function, consulted: library.history.into_consulted() }))
}

/// A replay leaves out effects, but it cannot do without a result that only one can give.
fn refuse_repeated_effects(body: &Block, spare: &[bool]) -> Derived<()> {
    let mut outcome = Ok(());
    body.walk(&mut |node| match &node.op {
        Op::Host(graph) if spare[node.outputs[0].0 as usize] => {
            let message = format!("a gradient would have to call the Rust component `{}` again", graph.name);
            let help = "take the gradient in the graph or the statement that makes the call";
            outcome = Err(Diagnostic::new(Code::Unsupported, node.span, message).help(help).into());
        }
        _ => {}
    });
    outcome
}

/// Expands the derivatives in a body whose storages are filled in.
pub(crate) fn expand_in(body: &mut Block, build: Builder, library: &mut Library, scope: Scope) -> Derived<Builder> {
    if !needs_expanding(body) {
        return Ok(build);
    }
    let mut expander =
        Expander { library, scope, build, open: Vec::new(), asked: Vec::new(), columns: Columns::default() };
    with_stack(|| expander.block(body))?;
    body.close_composites(expander.build.types.len());
    crate::prune::prune(body, &expander.build.spare);
    Ok(expander.build)
}

fn needs_expanding(body: &Block) -> bool {
    let mut found = false;
    body.walk(&mut |node| found |= matches!(node.op, Op::Derivative { .. }) || is_comprehension(node));
    found
}

fn is_comprehension(node: &Node) -> bool {
    node.op.construct() == Some(&Construct::Comprehension)
}

/// The derivative of `y` with respect to the tensors of `x` that lie under `slots`.
#[derive(Clone)]
struct Question {
    y: ValueId,
    x: ValueId,
    slots: Vec<usize>,
    span: Span,
}

/// A block around the node being expanded, as far as it has got.
struct Open {
    parameters: Vec<ValueId>,
    nodes: Vec<Node>,
}

/// The nodes that follow a question's `x`, taken out of the innermost open blocks.
struct Region {
    stretches: Vec<Vec<Node>>,
    /// What stands for `x`, which is another value if it is a global.
    source: ValueId,
    activity: Activity,
}

struct Expander<'a, 'p> {
    library: &'a mut Library<'p>,
    scope: Scope,
    build: Builder,
    open: Vec<Open>,
    /// Those asked so far, each with the depth of the block that defines its `x`.
    asked: Vec<(Question, usize)>,
    columns: Columns,
}

impl Expander<'_, '_> {
    fn block(&mut self, block: &mut Block) -> Derived<()> {
        self.open.push(Open { parameters: block.parameters.clone(), nodes: Vec::new() });
        for mut node in mem::take(&mut block.nodes) {
            if let Op::Derivative { mode, path } = &node.op {
                self.derivative(&node, *mode, path)?;
                continue;
            }
            let earlier = self.asked.len();
            node.op.blocks_mut().try_for_each(|inner| with_stack(|| self.block(inner)))?;
            let carried = match &node.op {
                Op::For { body } | Op::While { body, .. } => Some((body.parameters.clone(), node.span)),
                _ => None,
            };
            self.columns.see(&mut node, &mut self.build);
            let batched =
                is_comprehension(&node).then(|| self.columns.batch(&node, &mut self.build, self.library, self.scope));
            self.innermost().extend(batched.flatten().unwrap_or(vec![node]));
            carried.map_or(Ok(()), |(carried, span)| self.refuse_feedback(earlier, &carried, span))?;
        }
        block.nodes = self.open.pop().expect("just pushed").nodes;
        Ok(())
    }

    fn innermost(&mut self) -> &mut Vec<Node> {
        &mut self.open.last_mut().expect("a block is open").nodes
    }

    fn flush(&mut self) {
        let nodes = self.build.take_nodes();
        self.innermost().extend(nodes);
    }

    fn derivative(&mut self, node: &Node, mode: Mode, path: &[PathStep]) -> Derived<()> {
        let [y, x, seed, ref indices @ ..] = node.inputs[..] else { unreachable!("a derivative has three inputs") };
        let slot = |step: &PathStep| if let PathStep::Slot(index) = step { Some(*index) } else { None };
        let question = Question { y, x, slots: path.iter().filter_map(slot).collect(), span: node.span };
        self.asked.push((question.clone(), self.definition(x).0));
        self.build.nofold = node.nofold;
        let first = self.first_after(x);
        let result = match mode {
            Mode::Reverse => self.pull_back(&question, (path, indices), seed, mode)?,
            // A pullback is linear in its seed, so its own pullback, from any seed at all, pushes forward.
            Mode::Forward => {
                self.build.span = node.span;
                let zero = tangent::tangent(&mut self.build, y, &[]);
                let any_seed = self.build.emit(Op::Retype, vec![zero], self.build.type_of(y).tangent());
                self.flush();
                let pulled = self.pull_back(&question, (path, indices), any_seed, mode)?;
                let transposed = Question { y: pulled, x: any_seed, slots: Vec::new(), span: node.span };
                self.pull_back(&transposed, (&[], &[]), seed, Mode::Reverse)?
            }
        };
        let nodes = &mut self.open.last_mut().expect("a block is open").nodes;
        share::share(&mut nodes[first..], &self.build);
        nodes.push(Node { op: Op::Retype, inputs: vec![result], ..node.clone() });
        Ok(())
    }

    /// The cotangent of the part of `x` that a path and its indices lead to.
    fn pull_back(
        &mut self,
        question: &Question,
        path: (&[PathStep], &[ValueId]),
        seed: ValueId,
        purpose: Mode,
    ) -> Derived<ValueId> {
        let mut region = self.region(question)?;
        for node in region.stretches.iter().flatten().filter(|_| purpose == Mode::Forward) {
            linear::require_linear_rules(&mut self.library.history, self.scope, node)?;
        }
        self.build.span = question.span;
        let mut reverse = Reverse::new(&mut self.build, &region.activity);
        reverse.seed(question.y, seed);
        region.stretches.iter_mut().rev().try_for_each(|nodes| reverse.sweep(nodes))?;
        let cotangents = reverse.take_all(region.source);
        self.restore(region);
        self.build.span = question.span;
        let result = tangent::tangent_of_part(&mut self.build, question.x, path, cotangents);
        self.flush();
        Ok(result)
    }

    /// The depth of the open block that defines `value`, and how many of its nodes it takes to do so.
    fn definition(&self, value: ValueId) -> (usize, usize) {
        let find = |(depth, open): (usize, &Open)| {
            let node = open.nodes.iter().rposition(|node| node.outputs.contains(&value));
            node.map(|position| position + 1).or(open.parameters.contains(&value).then_some(0)).map(|end| (depth, end))
        };
        self.open.iter().enumerate().rev().find_map(find).expect("a value is defined before use")
    }

    /// The position in the innermost block from which its nodes may depend on `value`.
    fn first_after(&self, value: ValueId) -> usize {
        let (depth, end) = self.definition(value);
        let is_global = matches!(self.open[depth].nodes[..end].last(), Some(Node { op: Op::Global(_), .. }));
        if is_global || depth + 1 < self.open.len() { 0 } else { end }
    }

    fn region(&mut self, question: &Question) -> Derived<Region> {
        let (mut depth, mut start) = self.definition(question.x);
        let (mut source, mut global) = (question.x, None);
        // Any statement or graph may read a global, so all the function follows it.
        if let Some(read @ Node { op: Op::Global(it), .. }) = self.open[depth].nodes[..start].last() {
            (source, global) = (self.build.define_like(question.x), Some(*it));
            let first = Node { inputs: Vec::new(), outputs: vec![source], ..read.clone() };
            self.open[0].nodes.insert(0, first);
            (depth, start) = (0, 1);
        }
        let mut stretches = vec![self.open[depth].nodes.split_off(start)];
        stretches.extend(self.open[depth + 1..].iter_mut().map(|open| mem::take(&mut open.nodes)));

        let mut tracer = Tracer::new(self.library, self.scope, &mut self.build, source, global);
        stretches.iter_mut().try_for_each(|nodes| tracer.trace(nodes))?;
        let (replayed, varied) = tracer.finish();
        stretches[0].splice(..0, replayed);
        let activity = Activity::new(&self.build, &varied, &stretches, (source, &question.slots), question.y);
        Ok(Region { stretches, source, activity })
    }

    fn restore(&mut self, region: Region) {
        for (open, nodes) in self.open.iter_mut().rev().zip(region.stretches.into_iter().rev()) {
            open.nodes.extend(nodes);
        }
    }

    /// A derivative inside a loop sees one step of it. That is all there is to see, unless `x` lies outside the loop
    /// and reaches `y` through what the loop carries. The questions from `first` on were asked in this loop.
    fn refuse_feedback(&mut self, first: usize, carried: &[ValueId], span: Span) -> Derived<()> {
        if !carried.iter().any(|&value| cell::can_vary(self.build.type_of(value))) {
            return Ok(());
        }
        let outside = self.asked[first..].iter().filter(|(_, depth)| *depth < self.open.len());
        for question in outside.map(|(question, _)| question.clone()).collect::<Vec<_>>() {
            let region = self.region(&question)?;
            if carried.iter().any(|&value| region.activity.cells(value).next().is_some()) {
                let message = "this gradient would have to pass through the earlier steps of the loop that it is in";
                return Err(Diagnostic::new(Code::Unsupported, question.span, message)
                    .label(span, "a `var` that this loop carries depends on the binding")
                    .help("take the gradient after the loop, or with respect to a copy that a `let` makes inside it")
                    .into());
            }
            self.restore(region);
        }
        Ok(())
    }
}
