//! Branches and loops.

use super::Writer;
use crate::{Block, Loop, Node, spelled_name, spelled_tuple};
use cg_types::spelled_type;

impl Writer<'_> {
    pub(super) fn branch(&mut self, node: &Node, condition: &str, branches: &[Block; 2]) {
        self.bind(&node.outputs, &format!("if _item({condition}) {{"), &node.title);
        for (branch, end) in branches.iter().zip(["} else {", "}"]) {
            self.indented(|this| {
                this.block(branch);
                this.line(&spelled_tuple(branch.results.iter().map(|&id| this.name(id))), &node.title);
            });
            self.line(end, &node.title);
        }
    }

    pub(super) fn repeat(&mut self, node: &Node, inputs: &[String], repeated: &Loop) {
        let title = &node.title;
        let (next, rows) = repeated.body.results.split_at(repeated.states.len());
        let index = self.name(repeated.index);
        let states: Vec<String> = (2..inputs.len()).map(|at| self.carried(node, at, &inputs[at])).collect();
        let stacks: Vec<String> = rows.iter().map(|_| self.var("(rows)", "none", title)).collect();
        let mut count = "none".to_owned();
        let going = if repeated.condition.is_some() {
            let initial = if node.input(1).is_some() { format!("_item({})", inputs[1]) } else { "true".to_owned() };
            let going = self.var("(going)", &initial, title);
            self.binding("var ", &[repeated.index], " = 0", title);
            let within =
                if node.input(0).is_some() { format!(" and {index} < _item({})", inputs[0]) } else { String::new() };
            self.line(&format!("while {going}{within} {{"), title);
            Some(going)
        } else {
            count = spelled_name(&self.names.fresh("(count)"));
            self.line(&format!("let {count} = _trips({})", inputs[0]), title);
            self.binding("for ", &[repeated.index], &format!(" in range({count}) {{"), title);
            None
        };
        self.indented(|this| {
            repeated.states.iter().zip(&states).for_each(|(&id, state)| this.bind(&[id], state, title));
            this.block(&repeated.body);
            for (state, &id) in states.iter().zip(next) {
                this.line(&format!("{state} = {}", this.name(id)), title);
            }
            for (stack, &id) in stacks.iter().zip(rows) {
                this.line(&format!("{stack} = _with_row({stack}, {}, {index}, {count})", this.name(id)), title);
            }
            if let Some((going, condition)) = going.as_ref().zip(repeated.condition) {
                this.line(&format!("{going} = _item({})", this.name(condition)), title);
                this.line(&format!("{index} += 1"), title);
            }
        });
        self.line("}", title);
        let stacks = stacks.into_iter().map(|stack| if going.is_some() { format!("{stack}[:{index}]") } else { stack });
        node.outputs.iter().zip(states.into_iter().chain(stacks)).for_each(|(&id, it)| self.bind(&[id], &it, title));
    }

    /// A loop may add tensors of any shape to a sequence, whatever was declared of the first.
    fn carried(&mut self, node: &Node, input: usize, initial: &str) -> String {
        let declared = node.input(input).and_then(|id| self.model[id].declared.as_ref());
        match declared.filter(|it| it.is_sequence).map(|it| spelled_type(it.dtype, &[".."])) {
            Some(element) => self.var("(carried)", &format!("{initial} as [{element}; ?]"), &node.title),
            None => self.var("(carried)", initial, &node.title),
        }
    }

    fn var(&mut self, wish: &str, initial: &str, title: &str) -> String {
        let name = spelled_name(&self.names.fresh(wish));
        self.line(&format!("var {name} = {initial}"), title);
        name
    }
}
