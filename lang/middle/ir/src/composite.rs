//! Operations that are written over others, and keep their names for the consumers that know them.
//!
//! A composite with no kernel is *transparent*: its outputs are the very values that its body defines, so to open it is
//! to put the body's nodes in its place. One whose body has no results is *opaque*: it is an operator of an export's
//! target, which only that export makes and reads.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cg_source::{ItemId, Name};
use cg_types::Storage;

use crate::{Block, Native, Node, Op, Scalar, ValueId, with_stack};

/// What an [`Op::Composite`] says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Composite {
    /// As it is called: `softmax`, `onnx.Resize`.
    pub name: Name,
    pub attributes: Vec<(Name, Attribute)>,
    /// For one of ONNX's operators, the opsets in which this call means what its body does.
    pub opsets: Option<RangeInclusive<i64>>,
    /// How many outputs the operation has. Any after those are steps of its body that later nodes read: sizes, and
    /// what a derivative needs.
    pub arity: usize,
    pub construct: Option<Construct>,
}

/// A form of the language that a transform treats in a way of its own. Its body does the same without that.
#[derive(Clone, Debug, PartialEq)]
pub enum Construct {
    /// The body ends in a loop from 0 that appends one element in each step to an empty list. The steps may run in any
    /// order, or all at once.
    Comprehension,
    /// A derivative runs the body again, and keeps nothing from its first run.
    Recompute,
    /// A composite with this kernel and these inputs, opened for a derivative. That runs the body as for
    /// [`Construct::Recompute`], and closes it again. The body's last node only renames its result.
    Opened(Native),
    /// The derivative is a call of `rule`, which takes the first input and the output's tangent, and gives a tuple with
    /// a tangent for each other input. The attributes are the call's storages.
    Vjp { rule: ItemId },
}

/// A setting that is known when checking. A single value is a list of one.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Numbers(Vec<Scalar>),
    Texts(Vec<Name>),
    Storage(Storage),
}

impl Op {
    pub fn construct(&self) -> Option<&Construct> {
        if let Op::Composite { composite, .. } = self { composite.construct.as_ref() } else { None }
    }

    /// The function that it calls, or that its derivative would.
    pub fn callee(&self) -> Option<ItemId> {
        match (self, self.construct()) {
            (&Op::Call { callee, .. }, _) | (_, Some(&Construct::Vjp { rule: callee })) => Some(callee),
            _ => None,
        }
    }

    /// A composite with one output and a kernel, which holds its settings.
    pub fn with_kernel(name: Name, kernel: Native, body: Block) -> Op {
        let composite = Arc::new(Composite { name, arity: 1, ..Composite::default() });
        Op::Composite { composite, kernel: Some(kernel), body }
    }

    pub fn opaque(name: &str, attributes: Vec<(Name, Attribute)>, arity: usize) -> Op {
        let composite = Arc::new(Composite { name: name.into(), attributes, arity, ..Composite::default() });
        Op::Composite { composite, kernel: None, body: Block::default() }
    }
}

impl Node {
    /// Makes a composite with a kernel into a [`Construct::Opened`].
    pub fn open_kernel(&mut self) {
        let Op::Composite { composite, kernel, body } = &mut self.op else { unreachable!("it has a kernel") };
        Arc::make_mut(composite).construct = kernel.take().map(Construct::Opened);
        let (inputs, outputs) = (std::mem::replace(&mut body.results, self.outputs.clone()), self.outputs.clone());
        let Node { span, is_backward, .. } = *self;
        let rename = Node { op: Op::Retype, inputs, outputs, span, nofold: false, is_backward, inlined: None };
        self.op.blocks_mut().for_each(|body| body.nodes.push(rename.clone()));
    }

    /// The inverse of [`Node::open_kernel`].
    pub fn close_kernel(&mut self) {
        let Op::Composite { composite, kernel, body } = &mut self.op else { unreachable!("it was opened") };
        if let Some(Construct::Opened(native)) = Arc::make_mut(composite).construct.take() {
            (*kernel, body.results) = (Some(native), body.nodes.pop().expect("it renames its result").inputs);
        }
    }

    /// Adds to a transparent composite's outputs the values of its body that are read after it.
    fn expose(&mut self, is_read: &[bool]) {
        let Op::Composite { kernel: None, body, .. } = &mut self.op else { return };
        for node in &mut body.nodes {
            node.expose(is_read);
            let is_new = |value: &&ValueId| is_read[value.0 as usize] && !self.outputs.contains(value);
            body.results.extend(node.outputs.iter().filter(is_new));
        }
        self.outputs.clone_from(&body.results);
    }
}

impl Block {
    /// Its nodes, with each transparent composite opened.
    pub fn opened(&self) -> Vec<&Node> {
        let mut nodes = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            match &node.op {
                Op::Composite { kernel: None, body, .. } => nodes.extend(body.opened()),
                _ => nodes.push(node),
            }
        }
        nodes
    }

    /// Has every transparent composite give all that later nodes read of it, so that whoever makes those nodes need
    /// not care. The function has this many `values`.
    pub fn close_composites(&mut self, values: usize) {
        self.close_backwards(&mut vec![false; values]);
    }

    fn close_backwards(&mut self, is_read: &mut [bool]) {
        self.results.iter().for_each(|result| is_read[result.0 as usize] = true);
        for node in self.nodes.iter_mut().rev() {
            node.expose(is_read);
            node.op.blocks_mut().for_each(|inner| with_stack(|| inner.close_backwards(is_read)));
            node.inputs.iter().for_each(|input| is_read[input.0 as usize] = true);
        }
    }
}
