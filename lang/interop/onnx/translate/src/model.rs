//! A model with its names resolved, its nodes in order, its functions inlined and its scans written as loops.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use cg_types::DType;

use crate::{Carried, Description, Tensor};

#[derive(Clone, Debug)]
pub struct Model {
    pub values: Vec<Value>,
    /// An input that is also a constant has that value unless it is given another.
    pub inputs: Vec<ValueId>,
    pub body: Block,
    /// Before version 4 of the format, every initialiser had to be listed as an input.
    pub lists_all_initializers: bool,
    pub description: Description,
    /// By the titles of nodes.
    pub provenances: HashMap<String, cg_source::Provenance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub usize);

#[derive(Clone, Debug)]
pub struct Value {
    /// The model's own name, which values of different subgraphs may share; or else one that no other value has.
    pub name: String,
    pub declared: Option<Declared>,
    pub constant: Option<Constant>,
}

/// What the model says that a value's type is.
#[derive(Clone, Debug)]
pub struct Declared {
    pub dtype: DType,
    pub shape: Option<Vec<Size>>,
    pub carried: Option<Carried>,
    /// Whether it is a list of such tensors.
    pub is_sequence: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Fixed(i64),
    Named(String),
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Constant {
    /// Its name in the model as a checkpoint, which no other constant has.
    pub key: String,
    pub tensor: Tensor,
    pub is_initializer: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub nodes: Vec<Node>,
    pub results: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// How a message names it, on one line.
    pub title: String,
    pub op: Op,
    pub inputs: Vec<Option<ValueId>>,
    pub outputs: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Its output has the tensor.
    Constant,
    Operator(Operator),
    /// A cg expression, with `{0}`, `{1}`, … for the inputs. One with no output asserts that its two inputs are equal.
    Expression(String),
    /// The list of all the strings in the model.
    Texts(Vec<String>),
    /// (condition)
    If(Box<[Block; 2]>),
    /// (trip count, condition, initial states…), either of the first two being optional. The outputs are the final
    /// states, and then the stack of each row.
    Loop(Box<Loop>),
    /// What cg lacks for this node, each a noun phrase.
    Unsupported(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub name: String,
    pub opset: i64,
    /// With `outputs`, where the node has several.
    pub attributes: Vec<(String, Attribute)>,
}

#[derive(Clone, Debug)]
pub enum Attribute {
    Int(i64),
    Float(f32),
    Text(String),
    Element(DType),
    Tensor(Tensor),
    List(Vec<Attribute>),
}

/// Without a condition it runs for exactly its trip count, which it then has.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The number of the iteration, an `i64` scalar.
    pub index: ValueId,
    pub states: Vec<ValueId>,
    /// Its results are the next states, and then the rows.
    pub body: Block,
    /// Whether to go on, where the body decides that.
    pub condition: Option<ValueId>,
}

impl Index<ValueId> for Model {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl Model {
    /// Its outputs and then `extra`, each once, though a model may list one twice.
    pub fn outputs(&self, extra: &[ValueId]) -> Vec<ValueId> {
        let mut seen = HashSet::new();
        self.body.results.iter().chain(extra).copied().filter(|&id| seen.insert(id)).collect()
    }

    /// Makes `results` its only outputs, and drops all that they do not need.
    pub fn cut_at(&mut self, results: &[ValueId]) {
        self.body.results = results.to_vec();
        let needed = self.body.drop_unread(|_| true);
        self.inputs.retain(|input| self.values[input.0].declared.is_some() || needed.contains(input));
    }

    /// Those that are not inside a branch or a loop.
    pub fn outermost_values(&self) -> impl Iterator<Item = ValueId> {
        self.inputs.iter().chain(self.body.nodes.iter().flat_map(|node| &node.outputs)).copied()
    }
}

impl Node {
    pub fn blocks(&self) -> &[Block] {
        match &self.op {
            Op::If(branches) => &branches[..],
            Op::Loop(repeated) => std::slice::from_ref(&repeated.body),
            _ => &[],
        }
    }

    fn note_reads(&self, read: &mut HashSet<ValueId>) {
        read.extend(self.inputs.iter().flatten());
        if let Op::Loop(repeated) = &self.op {
            read.extend(repeated.condition);
        }
        for block in self.blocks() {
            read.extend(&block.results);
            block.nodes.iter().for_each(|inner| inner.note_reads(read));
        }
    }

    pub fn operator(&self) -> Option<&Operator> {
        if let Op::Operator(operator) = &self.op { Some(operator) } else { None }
    }

    pub fn input(&self, position: usize) -> Option<ValueId> {
        self.inputs.get(position).copied().flatten()
    }
}

impl Block {
    /// Drops each node that `may_go` and that nothing reads. Gives all the values that are still read.
    pub(crate) fn drop_unread(&mut self, may_go: impl Fn(&Node) -> bool) -> HashSet<ValueId> {
        let mut read: HashSet<ValueId> = self.results.iter().copied().collect();
        self.nodes.reverse();
        self.nodes.retain(|node| {
            let stays = !may_go(node) || node.outputs.iter().any(|output| read.contains(output));
            if stays {
                node.note_reads(&mut read);
            }
            stays
        });
        self.nodes.reverse();
        read
    }

    /// Each node, before those that are inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        for node in &self.nodes {
            visit(node);
            node.blocks().iter().for_each(|block| block.walk(visit));
        }
    }
}

impl Operator {
    pub(crate) fn new(name: &str, opset: i64) -> Operator {
        Operator { name: name.to_owned(), opset, attributes: Vec::new() }
    }

    pub(crate) fn with(mut self, name: &str, value: Attribute) -> Operator {
        self.attributes.push((name.to_owned(), value));
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }
}

/// Whether `name` was generated for an unnamed value, such as a loop's counter.
pub fn is_helper(name: &str) -> bool {
    name.starts_with('(') && name.ends_with(')')
}

/// Gives out names that are not in use.
#[derive(Default)]
pub struct Names {
    /// With the last number that was put after each.
    taken: HashMap<String, usize>,
}

impl Names {
    pub fn reserve(&mut self, name: &str) {
        self.taken.entry(name.to_owned()).or_insert(1);
    }

    pub fn fresh(&mut self, wish: &str) -> String {
        let mut name = wish.to_owned();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(wish.to_owned()).and_modify(|number| *number += 1).or_insert(1);
            name = match wish.strip_suffix(')') {
                Some(stem) => format!("{stem} {number})"),
                None => format!("{wish}_{number}"),
            };
        }
        self.reserve(&name);
        name
    }
}
