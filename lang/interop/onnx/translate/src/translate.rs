//! A [`Model`] as source: one `let` for each node, in a graph marked `@onnx`.
//!
//! Each line's node is recorded as an [`Origin`], for diagnostics. It is also in a comment, for people.

mod control;
mod ports;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use cg_source::{Origin, limits, quoted};

use crate::model::Names;
use crate::{Block, Constant, Declared, Model, Node, Op, Size, ValueId};
use crate::{expression_pieces, spelled_name, spelled_text, spelled_texts, spelled_tuple};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Values of the main graph to give as well as the outputs.
    pub keep: Vec<ValueId>,
    /// For a run, the shape of each tensor that it gives. Of the inputs that have an initialiser, only these are ports.
    pub given: Option<BTreeMap<String, Vec<usize>>>,
    /// For some of the inputs, sizes as source in place of those that the model declares.
    pub sizes: HashMap<ValueId, Vec<String>>,
}

#[derive(Default)]
pub struct Translation {
    pub text: String,
    pub origins: Vec<Origin>,
    /// The value whose name is bound at each of these bytes.
    pub bindings: HashMap<usize, ValueId>,
    /// The dims that were made up for sizes with no name.
    pub unnamed: HashSet<String>,
}

/// `file` is the model's own, from which the source loads its weights. An error is a clause about the model.
pub fn translate(model: &Model, file: &str, options: &Options) -> Result<Translation, String> {
    let mut names = Names::default();
    for value in &model.values {
        names.reserve(&value.name);
    }
    let translation = Translation::default();
    let mut writer = Writer { model, names, ports: HashSet::new(), weights: HashMap::new(), depth: 0, translation };
    writer.weights(file);
    writer.header(options);
    let outputs = model.outputs(&options.keep);
    writer.indented(|this| {
        this.block(&model.body);
        let named = outputs.iter().map(|&id| format!("{0} = {0}", this.name(id)));
        this.line(&format!("({})", named.collect::<Vec<_>>().join(", ")), "");
    });
    writer.line("}", "");
    if writer.translation.text.len() > limits::SOURCE_BYTES { Err(too_large()) } else { Ok(writer.translation) }
}

pub(crate) fn too_large() -> String {
    format!("as source it would be larger than {} MiB, the limit", limits::SOURCE_BYTES >> 20)
}

struct Writer<'a> {
    model: &'a Model,
    names: Names,
    ports: HashSet<ValueId>,
    /// The expression for each constant that is loaded, by its key.
    weights: HashMap<&'a str, String>,
    depth: usize,
    translation: Translation,
}

impl Writer<'_> {
    fn name(&self, id: ValueId) -> String {
        spelled_name(&self.model[id].name)
    }

    fn line(&mut self, text: &str, title: &str) {
        let Translation { text: out, origins, .. } = &mut self.translation;
        let start = out.len();
        _ = write!(out, "{:indent$}{text}", "", indent = 4 * self.depth);
        if !title.is_empty() {
            _ = write!(out, " # {title}");
            let provenance = self.model.provenances.get(title).cloned().unwrap_or_default();
            origins.push(Origin { range: start..out.len(), node: title.to_owned(), provenance });
        }
        out.push('\n');
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    /// A line that has the names of `values`, as a pattern, between `before` and `after`.
    fn binding(&mut self, before: &str, values: &[ValueId], after: &str, title: &str) {
        let names: Vec<String> = values.iter().map(|&id| self.name(id)).collect();
        let mut at = self.translation.text.len() + 4 * self.depth + before.len() + usize::from(values.len() > 1);
        for (&id, name) in values.iter().zip(&names) {
            self.translation.bindings.insert(at, id);
            at += name.len() + ", ".len();
        }
        self.line(&format!("{before}{}{after}", spelled_tuple(names)), title);
    }

    fn bind(&mut self, values: &[ValueId], expression: &str, title: &str) {
        match values {
            [] => self.line(expression, title),
            _ => self.binding("let ", values, &format!(" = {expression}"), title),
        }
    }

    fn weights(&mut self, file: &str) {
        let constants = self.model.values.iter().flat_map(|value| &value.constant);
        let large: Vec<&Constant> = constants.filter(|constant| !constant.tensor.is_small()).collect();
        if large.is_empty() {
            return;
        }
        let weights = quoted(&self.names.fresh("(weights)"));
        self.line("schema Weights {", "");
        for constant in large {
            let slot = spelled_name(&constant.key);
            self.line(&format!("    {slot}: {}", constant.tensor.ty()), "");
            self.weights.insert(&constant.key, format!("{weights}.{slot}"));
        }
        self.line(&format!("}}\n\nlet {weights}: Weights = load({})\n", spelled_text(file)), "");
    }

    fn constant(&self, constant: &Constant) -> String {
        self.weights.get(constant.key.as_str()).cloned().unwrap_or_else(|| constant.tensor.literal())
    }

    fn block(&mut self, block: &Block) {
        block.nodes.iter().for_each(|node| self.node(node));
    }

    fn node(&mut self, node: &Node) {
        let (outputs, title) = (&node.outputs[..], &node.title);
        let inputs: Vec<String> =
            node.inputs.iter().map(|it| it.map_or("none".to_owned(), |id| self.name(id))).collect();
        match &node.op {
            Op::Constant if self.ports.contains(&outputs[0]) => return,
            Op::Constant => {
                let constant = self.model[outputs[0]].constant.as_ref().expect("a constant's output has its tensor");
                let rest = format!(": {} = {}", constant.tensor.ty(), self.constant(constant));
                self.binding("let ", outputs, &rest, title);
            }
            Op::Operator(operator) => {
                let arguments: Vec<String> = inputs.into_iter().chain(operator.named_arguments()).collect();
                self.bind(outputs, &format!("{}({})", operator.callee(), arguments.join(", ")), title);
            }
            Op::Expression(expression) => {
                let pieces =
                    expression_pieces(expression).flat_map(|(at, text)| [at.map_or("", |at| &inputs[at]), text]);
                self.bind(outputs, &pieces.collect::<String>(), title);
            }
            Op::Texts(all) => self.bind(outputs, &spelled_texts(all), title),
            Op::If(branches) => self.branch(node, &inputs[0], branches),
            Op::Loop(repeated) => self.repeat(node, &inputs, repeated),
            Op::Unsupported(lacks) => {
                for (position, lack) in lacks.iter().enumerate() {
                    let spoiled = if position == 0 { outputs } else { &[] };
                    self.bind(spoiled, &format!("_lacks({})", spelled_text(lack)), title);
                }
                return;
            }
        }
        outputs.iter().for_each(|&output| self.check_declaration(output, title));
    }

    /// The names of sizes are left out, since exporters choose them loosely.
    fn check_declaration(&mut self, id: ValueId, title: &str) {
        let Some(Declared { dtype, shape, is_sequence: false, .. }) = &self.model[id].declared else { return };
        // A constant says itself what it is. The generative model builder declares every one a scalar.
        if self.model[id].constant.is_some() {
            return;
        }
        let size = |size: &Size| if let Size::Fixed(size) = size { *size } else { -1 };
        let shape = shape.as_ref().map(|sizes| format!("{:?}", sizes.iter().map(size).collect::<Vec<_>>()));
        let (name, shape) = (spelled_text(&self.model[id].name), shape.as_deref().unwrap_or("none"));
        self.line(&format!("_declared({}, {name}, {dtype}, {shape})", self.name(id)), title);
    }
}
