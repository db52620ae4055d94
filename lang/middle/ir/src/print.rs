//! A function of the IR as text: a line for each node, with its type and its place in the source.

mod operation;

use std::fmt::Write;

use cg_source::{ItemId, Span, quoted};
use cg_types::Type;
pub(crate) use operation::{call, flag, variant};

use crate::{Block, Constant, Function, Global, Node, Op, ValueId};

/// Where the comments start, if the code leaves room.
const COMMENT_COLUMN: usize = 80;
/// A constant of no more elements is written where it is read.
const INLINE_ELEMENTS: usize = 8;
/// A longer type of a tuple or a list is cut short.
const TYPE_CHARACTERS: usize = 80;

/// What the IR does not say of itself.
pub trait Names {
    /// Such as `line 3`.
    fn span(&self, span: Span) -> String;

    fn global(&self, global: Global) -> String;

    fn graph(&self, item: ItemId) -> String;
}

/// `ports` names the last parameters. A function with no `title` is a statement.
pub fn function(function: &Function, title: Option<&str>, ports: &[String], names: &dyn Names) -> String {
    let mut listing =
        Listing { function, names, labels: vec![None; function.types.len()], numbered: 0, text: String::new() };
    let parameters = &function.body.parameters;
    for (var, holder) in function.sizes.iter().filter(|(_, holder)| parameters.contains(holder)) {
        listing.labels[holder.0 as usize] = var.name.as_deref().map(quoted);
    }
    for (parameter, port) in parameters.iter().rev().zip(ports.iter().rev()) {
        listing.labels[parameter.0 as usize] = Some(port.clone());
    }
    let head =
        title.map_or("statement {".to_owned(), |title| format!("graph {title}({}) {{", listing.declared(parameters)));
    listing.line(0, &head, None);
    listing.block(&function.body, 1, "return");
    listing.line(0, "}", None);
    listing.text
}

struct Listing<'a> {
    function: &'a Function,
    names: &'a dyn Names,
    /// How each value is written.
    labels: Vec<Option<String>>,
    numbered: usize,
    text: String,
}

impl Listing<'_> {
    fn line(&mut self, depth: usize, code: &str, node: Option<&Node>) {
        let code = "    ".repeat(depth) + code;
        _ = match node {
            Some(node) => {
                let gradient = if node.is_backward { ", gradient" } else { "" };
                writeln!(self.text, "{code:COMMENT_COLUMN$} # {}{gradient}", self.names.span(node.span))
            }
            None => writeln!(self.text, "{code}"),
        };
    }

    fn label(&mut self, value: ValueId) -> String {
        let number = || {
            self.numbered += 1;
            format!("%{}", self.numbered - 1)
        };
        self.labels[value.0 as usize].get_or_insert_with(number).clone()
    }

    fn operands(&mut self, values: &[ValueId]) -> Vec<String> {
        values.iter().map(|&value| self.label(value)).collect()
    }

    fn declared(&mut self, values: &[ValueId]) -> String {
        let declare = |&value: &ValueId| format!("{}: {}", self.label(value), abridged(self.function.type_of(value)));
        values.iter().map(declare).collect::<Vec<_>>().join(", ")
    }

    fn block(&mut self, block: &Block, depth: usize, exit: &str) {
        block.opened().into_iter().for_each(|node| self.node(node, depth));
        let mut results = self.operands(&block.results);
        results.retain(|result| result != "()");
        if !results.is_empty() {
            self.line(depth, &format!("{exit} {}", results.join(", ")), None);
        }
    }

    fn node(&mut self, node: &Node, depth: usize) {
        let inputs = self.operands(&node.inputs);
        if let Some(label) = self.in_place_of_output(node, &inputs) {
            self.labels[node.outputs[0].0 as usize] = Some(label);
            return;
        }
        let mark = if node.nofold { "@nofold " } else { "" };
        let outputs = if node.outputs.is_empty() { String::new() } else { self.declared(&node.outputs) + " = " };
        let open =
            |listing: &mut Self, head: String| listing.line(depth, &format!("{mark}{outputs}{head}"), Some(node));
        match &node.op {
            Op::If { then, otherwise } => {
                open(self, format!("if {} {{", inputs[0]));
                self.block(then, depth + 1, "yield");
                self.line(depth, "} else {", None);
                self.block(otherwise, depth + 1, "yield");
            }
            Op::For { body } => {
                let (index, carried) =
                    (self.label(body.parameters[0]), self.carried(&body.parameters[1..], &inputs[3..]));
                open(self, format!("for {index} in range({}){carried} {{", inputs[..3].join(", ")));
                self.block(body, depth + 1, "yield");
            }
            Op::While { condition, body } => {
                let carried = self.carried(&body.parameters, &inputs);
                for (own, shared) in condition.parameters.iter().zip(self.operands(&body.parameters)) {
                    self.labels[own.0 as usize] = Some(shared);
                }
                open(self, format!("while{carried} {{"));
                self.block(condition, depth + 1, "yield");
                self.line(depth, "} do {", None);
                self.block(body, depth + 1, "yield");
            }
            _ => {
                let code = self.spelled(node, &inputs);
                return open(self, code);
            }
        }
        self.line(depth, "}", None);
    }

    fn spelled(&self, node: &Node, inputs: &[String]) -> String {
        let first = node.inputs.iter().chain(&node.outputs).next().map(|&value| self.function.type_of(value));
        operation::spelled(&node.op, inputs, first, self.names)
    }

    /// What readers show of a node that is no step, and so needs no line.
    fn in_place_of_output(&self, node: &Node, inputs: &[String]) -> Option<String> {
        match &node.op {
            Op::Constant(Constant::Tensor { elements, .. }) if elements.len() > INLINE_ELEMENTS => None,
            Op::Constant(_) => Some(self.spelled(node, inputs)),
            Op::Pack if inputs.is_empty() && self.function.type_of(node.outputs[0]).is_unit() => Some("()".to_owned()),
            Op::Retype | Op::Detach => Some(inputs[0].clone()),
            _ => None,
        }
    }

    fn carried(&mut self, parameters: &[ValueId], initial: &[String]) -> String {
        let pairs: Vec<_> =
            parameters.iter().zip(initial).map(|(&it, first)| format!("{} = {first}", self.label(it))).collect();
        if pairs.is_empty() { String::new() } else { format!(" carrying {}", pairs.join(", ")) }
    }
}

fn abridged(ty: &Type) -> String {
    let text = ty.to_string();
    match text.char_indices().nth(TYPE_CHARACTERS) {
        Some((end, _)) if ty.as_tensor().is_none() => format!("{}…", &text[..end]),
        _ => text,
    }
}
