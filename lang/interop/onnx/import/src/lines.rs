//! The lines of the body. They are made from the last to the first, so that only what is used is written.

mod control;
mod inline;
mod repeats;

use std::collections::HashSet;

use cg_onnx::{Block, Node, Op, ValueId, expression_pieces};

pub use repeats::fold_repeats;

use crate::known::Known;
use crate::naming::{Wish, Wishes};
use crate::native::native;
use crate::term::{Level, Term};

#[derive(Clone)]
pub struct Line {
    /// `let`, `var`, `for` or `graph`, and the values that it binds; `None` for one that nothing reads.
    pub binding: Option<(&'static str, Vec<Option<ValueId>>)>,
    /// With its colon.
    pub annotation: String,
    pub term: Term,
    /// Those of a graph, with their types.
    pub ports: Vec<(ValueId, String)>,
    /// The nodes that it has a native spelling for, each by its first output.
    pub natives: Vec<ValueId>,
    /// The block that evaluates it.
    block: usize,
    /// Whether `term` is a whole expression, which could stand where its value is used.
    is_movable: bool,
}

#[derive(Clone)]
pub struct Lines {
    pub lines: Vec<Line>,
    pub wishes: Wishes,
}

/// The nodes in `kept` stay as `onnx.` operators.
pub fn lines(known: &Known, body: &Block, kept: &HashSet<ValueId>, wishes: Wishes) -> Lines {
    let (lines, used, next_id) = (Vec::new(), HashSet::new(), known.next_id());
    let mut planner = Planner { known, kept, wishes, lines, used, next_id, block: 0, blocks: 1 };
    planner.plain(Term::tuple(known.model.outputs(&[]).into_iter().map(|id| known.operand(id)).collect()));
    planner.nodes(body);
    known.model.inputs.iter().rev().for_each(|&input| planner.sizes(input));
    planner.lines.reverse();
    Lines { lines: inline::inlined(planner.lines, &planner.wishes), wishes: planner.wishes }
}

struct Planner<'a> {
    known: &'a Known<'a>,
    kept: &'a HashSet<ValueId>,
    wishes: Wishes,
    /// The last first.
    lines: Vec<Line>,
    /// What those lines read.
    used: HashSet<ValueId>,
    next_id: usize,
    block: usize,
    blocks: usize,
}

impl<'a> Planner<'a> {
    /// Adds a line above the others.
    fn plain(&mut self, term: impl Into<Term>) -> &mut Line {
        let (term, block) = (term.into(), self.block);
        self.used.extend(term.values());
        self.lines.push(Line {
            binding: None,
            annotation: String::new(),
            term,
            ports: Vec::new(),
            natives: Vec::new(),
            block,
            is_movable: false,
        });
        self.lines.last_mut().expect("just pushed")
    }

    fn binding(&mut self, word: &'static str, values: &[ValueId], term: Term) -> &mut Line {
        let values: Vec<_> = values.iter().map(|id| self.used.contains(id).then_some(*id)).collect();
        let line = self.plain(term);
        line.binding = (!values.is_empty()).then_some((word, values));
        line
    }

    fn fresh(&mut self, name: &str) -> ValueId {
        self.next_id += 1;
        self.wishes.insert(ValueId(self.next_id - 1), Wish::made_up(name));
        ValueId(self.next_id - 1)
    }

    fn nodes(&mut self, block: &'a Block) {
        block.nodes.iter().rev().for_each(|node| self.node(node));
    }

    /// Names the sizes that `tensor` is the first to have, where a line below needs them.
    fn sizes(&mut self, tensor: ValueId) {
        for &(size, axis) in self.known.sizes.get(&tensor).into_iter().flatten().rev() {
            if self.used.contains(&size) {
                let term = Term::call("shape", [self.known.operand(tensor)]).index([axis.to_string().into()]);
                self.wishes.insert(size, Wish::made_up("size"));
                self.binding("let", &[size], term).is_movable = true;
            }
        }
    }

    fn are_equal(&self, values: &[Option<ValueId>]) -> bool {
        let elements: Vec<_> = values.iter().map(|&value| self.known.elements(value?)).collect();
        elements.iter().all(|own| own.is_some() && *own == elements[0])
    }

    fn node(&mut self, node: &'a Node) {
        let (known, outputs) = (self.known, &node.outputs);
        outputs.iter().rev().for_each(|&output| self.sizes(output));
        if !outputs.is_empty() && !outputs.iter().any(|output| self.used.contains(output)) {
            return;
        }
        let operands = || node.inputs.iter().map(|input| input.map_or("none".into(), |id| known.operand(id)));
        let (term, is_native) = match &node.op {
            Op::If(branches) => return self.branch(node, branches),
            Op::Loop(repeated) => return self.repeat(node, repeated),
            Op::Constant | Op::Unsupported(_) => return,
            Op::Expression(_) if outputs.is_empty() && self.are_equal(&node.inputs) => return,
            Op::Expression(expression) => {
                let operands: Vec<Term> = operands().map(|operand| operand.at(Level::Atom)).collect();
                let parts = expression_pieces(expression).flat_map(|(input, text)| {
                    input.map(|position| operands[position].clone()).into_iter().chain([text.into()])
                });
                (Term::of(Level::Atom, parts), false)
            }
            Op::Texts(all) => (cg_onnx::spelled_texts(all).into(), false),
            Op::Operator(operator) => {
                let may_be_native = outputs.first().is_some_and(|first| !self.kept.contains(first));
                match known.call(node).filter(|_| may_be_native).and_then(native) {
                    Some(term) => (term, true),
                    None => {
                        let arguments = operands().chain(operator.named_arguments().map(Term::from));
                        (Term::call(&operator.callee(), arguments), false)
                    }
                }
            }
        };
        let line = self.binding("let", outputs, term);
        line.is_movable = outputs.len() == 1;
        line.natives.extend(outputs.first().filter(|_| is_native));
    }
}
