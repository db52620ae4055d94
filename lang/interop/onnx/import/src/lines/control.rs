//! Branches and loops. As everywhere here, each is written from its last line up.

use cg_onnx::{Block, Loop, Node, ValueId, spelled_tuple};
use cg_types::{DType, Dim, Relation};

use super::Planner;
use crate::operand::dtype_argument;
use crate::term::{Level, Piece, Term};

fn phrase<const N: usize>(parts: [Term; N]) -> Term {
    Term::of(Level::Any, parts)
}

impl<'a> Planner<'a> {
    fn inside(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.block, self.blocks);
        self.blocks += 1;
        write(self);
        self.block = outer;
    }

    pub(super) fn branch(&mut self, node: &'a Node, branches: &'a [Block; 2]) {
        let known = self.known;
        let wanted: Vec<usize> = (0..node.outputs.len()).filter(|&at| self.used.contains(&node.outputs[at])).collect();
        for (branch, end) in branches.iter().zip(["} else {", "}"]).rev() {
            self.plain(end);
            self.inside(|this| {
                this.plain(Term::tuple(wanted.iter().map(|&at| known.operand(branch.results[at])).collect()));
                this.nodes(branch);
            });
        }
        let outputs: Vec<ValueId> = wanted.iter().map(|&at| node.outputs[at]).collect();
        let condition = known.item(node.input(0).expect("an `If` has its condition"));
        let line = self.binding("let", &outputs, phrase(["if ".into(), condition, " {".into()]));
        if !outputs.iter().all(|&id| known.has_stated_shape(id)) {
            line.annotation = format!(": {}", spelled_tuple(outputs.iter().map(|&id| known.written_type(id))));
        }
    }

    /// Each output is a `var`, which inside the loop is also the state.
    pub(super) fn repeat(&mut self, node: &'a Node, repeated: &'a Loop) {
        let (known, index) = (self.known, repeated.index);
        let (vars, stacks) = node.outputs.split_at(repeated.states.len());
        let (next, rows) = repeated.body.results.split_at(vars.len());
        let stacks: Vec<_> = stacks.iter().copied().zip(rows).filter(|(stack, _)| self.used.contains(stack)).collect();
        let going = repeated.condition.map(|condition| (self.fresh("going"), condition));
        let is_indexed = |row: ValueId| going.is_none() && known.has_stated_shape(row);
        let limit = node.input(0).map(|count| known.item(count));

        self.plain("}");
        let first = self.lines.len();
        self.inside(|this| {
            if going.is_some() {
                this.plain(phrase([Term::value(index), " += 1".into()]));
            }
            let states = vars.iter().zip(next).map(|(&var, &next)| (Term::value(var), known.operand(next)));
            let decision = going.map(|(going, condition)| (Term::value(going), known.item(condition)));
            let (targets, values): (Vec<_>, Vec<_>) = states.chain(decision).unzip();
            if !targets.is_empty() {
                this.plain(phrase([Term::tuple(targets), " = ".into(), Term::tuple(values)]));
            }
            for &(stack, &row) in stacks.iter().rev() {
                this.plain(this.stacking(stack, row, index, is_indexed(row)));
            }
            this.nodes(&repeated.body);
            repeated.states.iter().rev().for_each(|&state| this.sizes(state));
            if let Some((going, _)) = going {
                let within = limit.clone().map(|limit| Term::value(index).binary("<", limit));
                let test = within.into_iter().fold(Term::value(going), |going, within| going.binary("and", within));
                this.plain(phrase(["while ".into(), test, " {".into()]));
            }
        });
        for piece in self.lines[first..].iter_mut().flat_map(|line| &mut line.term.pieces) {
            if let Piece::Value(id, _) = piece {
                *id = repeated.states.iter().position(|state| state == id).map_or(*id, |at| vars[at]);
            }
        }

        let limit = limit.unwrap_or("0".into());
        if let Some((going, _)) = going {
            self.binding("var", &[index], "0".into());
            self.binding("var", &[going], node.input(1).map_or("true".into(), |condition| known.item(condition)));
        } else {
            self.binding("for", &[index], phrase([Term::call("range", [limit.clone()]), " {".into()]));
        }
        let stated = node.input(0).and_then(|count| known.elements(count)?.pop());
        let is_size = stated.is_some_and(|count| known.proves(&count, Relation::Ge, &Dim::from(0)));
        let count = if is_size { limit } else { Term::call("max", [limit, "0".into()]) };
        for &(stack, &row) in stacks.iter().rev() {
            self.empty_stack(stack, row, is_indexed(row).then(|| count.clone()));
        }
        for (at, (&var, &state)) in vars.iter().zip(&repeated.states).enumerate().rev() {
            let initial = node.input(2 + at).expect("a loop has each of its states");
            let line = self.binding("var", &[var], known.operand(initial));
            if known.ty(state) != known.ty(initial) {
                line.annotation = format!(": {}", known.written_type(state));
            }
        }
    }

    fn stacking(&self, stack: ValueId, row: ValueId, index: ValueId, is_indexed: bool) -> Term {
        let (all, one) = (Term::value(stack), Term::call("unsqueeze", [self.known.operand(row), "0".into()]));
        if is_indexed {
            return phrase([all.index([Term::value(index)]), " = ".into(), self.known.operand(row)]);
        }
        let longer = Term::call("concat", [Term::list([all.clone(), one.clone()])]);
        if self.known.has_stated_shape(row) {
            return phrase([all, " = ".into(), longer]);
        }
        let is_first = Term::value(index).binary("==", "0".into());
        phrase([all, " = if ".into(), is_first, " { ".into(), one, " } else { ".into(), longer, " }".into()])
    }

    /// Without a `count` of rows, it grows.
    fn empty_stack(&mut self, stack: ValueId, row: ValueId, count: Option<Term>) {
        let (known, grows) = (self.known, count.is_none());
        let sizes: Vec<Option<String>> = known.shape(row).iter().flatten().map(|dim| known.stated(dim)).collect();
        let dtype = known.dtype(row).unwrap_or(DType::F32);
        let or = |other: &'static str| sizes.iter().map(move |size| size.as_deref().unwrap_or(other));
        let shape = Term::list([count.unwrap_or("0".into())].into_iter().chain(or("0").map(Term::from)));
        let line = self.binding("var", &[stack], Term::call("zeros", [shape].into_iter().chain(dtype_argument(dtype))));
        if grows {
            line.annotation = format!(": {dtype}[{}]", ["?"].into_iter().chain(or("?")).collect::<Vec<_>>().join(", "));
        }
    }
}
