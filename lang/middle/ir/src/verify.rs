//! Checks the IR's invariants, so that a faulty pass is named by a test and not by a wrong number further on.

use std::sync::LazyLock;

use cg_types::{Dim, Extent, Shape, Type};

use crate::rules::{Evident, Input};
use crate::{Block, Node, Op, Primitive, ValueId, with_stack};

/// `.cargo/config.toml` sets the variable for the tests.
static IS_ON: LazyLock<bool> = LazyLock::new(|| cfg!(debug_assertions) && std::env::var_os("CG_VERIFY").is_some());

/// Panics if `pass` has left a function's body malformed. It does nothing outside the tests.
pub fn verify(body: &Block, types: &[Type], pass: &str) {
    if *IS_ON && let Err(flaw) = first_flaw(body, types) {
        panic!("the IR is malformed after {pass}: {flaw}");
    }
}

fn first_flaw(body: &Block, types: &[Type]) -> Checked {
    Verifier { types, states: vec![State::Undefined; types.len()] }.block(body)
}

type Checked = Result<(), String>;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    InScope,
    OutOfScope,
}

struct Verifier<'a> {
    types: &'a [Type],
    states: Vec<State>,
}

impl Verifier<'_> {
    fn define(&mut self, values: &[ValueId]) -> Checked {
        values.iter().try_for_each(|value| match self.states.get_mut(value.0 as usize) {
            Some(state @ State::Undefined) => {
                *state = State::InScope;
                Ok(())
            }
            Some(_) => Err(format!("{value:?} is defined twice")),
            None => Err(format!("{value:?} has no type")),
        })
    }

    fn read(&self, values: &[ValueId]) -> Checked {
        let unseen = values.iter().find(|value| self.states.get(value.0 as usize) != Some(&State::InScope));
        unseen.map_or(Ok(()), |value| Err(format!("{value:?} is read where it is not defined")))
    }

    fn block(&mut self, block: &Block) -> Checked {
        self.define(&block.parameters)?;
        for node in &block.nodes {
            self.node(node).map_err(|flaw| format!("{flaw}, in the node for {:?}", node.outputs))?;
        }
        self.read(&block.results)?;
        let own = block.parameters.iter().chain(block.nodes.iter().flat_map(|node| &node.outputs));
        own.for_each(|value| self.states[value.0 as usize] = State::OutOfScope);
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Checked {
        self.read(&node.inputs)?;
        if let Op::Composite { kernel: None, body, .. } = &node.op
            && !body.results.is_empty()
        {
            // Its outputs are the very values that its body defines.
            self.block(body)?;
            node.outputs.iter().for_each(|output| self.states[output.0 as usize] = State::InScope);
            return if node.outputs == body.results {
                Ok(())
            } else {
                Err("its outputs are not its body's".to_owned())
            };
        }
        node.op.blocks().try_for_each(|block| with_stack(|| self.block(block)))?;
        self.define(&node.outputs)?;
        let (inputs, outputs) = (node.inputs.len(), node.outputs.len());
        let is =
            |block: &Block, parameters, results| (block.parameters.len(), block.results.len()) == (parameters, results);
        let adds_up = match &node.op {
            Op::If { then, otherwise } => inputs == 1 && is(then, 0, outputs) && is(otherwise, 0, outputs),
            Op::For { body } => inputs == 3 + outputs && is(body, 1 + outputs, outputs),
            Op::While { condition, body } => inputs == outputs && is(condition, inputs, 1) && is(body, inputs, outputs),
            Op::Check(_) | Op::Effect(_) => outputs == 0,
            Op::Dim(dim) => inputs == dim.vars().len() && outputs == 1,
            Op::Composite { composite, .. } => outputs == composite.arity,
            _ => outputs == 1,
        };
        match &node.op {
            _ if !adds_up => Err("its inputs, outputs and blocks do not add up".to_owned()),
            Op::Primitive(primitive) => self.primitive(primitive, node),
            _ => Ok(()),
        }
    }

    /// Holds the output's type against the shape rule. Code that never runs may fail the rule's obligations.
    fn primitive(&self, primitive: &Primitive, node: &Node) -> Checked {
        let shape = |value: &ValueId| self.types[value.0 as usize].as_tensor().map(|tensor| &tensor.shape);
        let declared = shape(&node.outputs[0]).ok_or("a primitive gives no tensor")?;
        let input = |value| shape(value).filter(|shape| !shape.has_wildcard()).cloned().map(Input::from);
        let inputs: Option<Vec<Input>> = node.inputs.iter().map(input).collect();
        match inputs.and_then(|inputs| Evident::proved(|solver| primitive.shape(&inputs, solver))) {
            Some(inferred) if contradict(&inferred, declared) => {
                Err(format!("`{}` gives {inferred}, but its type says {declared}", primitive.name()))
            }
            _ => Ok(()),
        }
    }
}

fn contradict(a: &Shape, b: &Shape) -> bool {
    let constant = |extent: &Extent| extent.as_dim().and_then(Dim::as_constant);
    let differ = |(a, b)| constant(a).zip(constant(b)).is_some_and(|(a, b)| a != b);
    a.rank().zip(b.rank()).is_some_and(|(own, other)| own != other || a.0.iter().zip(&b.0).any(differ))
}

#[cfg(test)]
mod tests {
    use cg_types::Storage;

    use super::*;
    use crate::Builder;

    /// What is wrong with `[2, 3] @ [3, 4]` once it has been through `spoil`.
    fn flaw(spoil: impl FnOnce(&mut Block, &mut Vec<Type>)) -> String {
        let matrix = |sizes: &[usize]| Type::tensor(Storage::F32, Shape::fixed(sizes));
        let mut build = Builder::default();
        let parameters = vec![build.define(matrix(&[2, 3])), build.define(matrix(&[3, 4]))];
        let product = build.emit(Op::Primitive(Primitive::MatMul), parameters.clone(), matrix(&[2, 4]));
        let mut body = Block { parameters, nodes: build.take_nodes(), results: vec![product] };
        spoil(&mut body, &mut build.types);
        first_flaw(&body, &build.types).err().unwrap_or_default()
    }

    #[test]
    fn each_broken_invariant_is_named() {
        assert_eq!(flaw(|_, _| ()), "");
        assert!(flaw(|body, _| body.nodes.clear()).contains("is read where it is not defined"));
        assert!(flaw(|body, _| body.nodes.push(body.nodes[0].clone())).contains("is defined twice"));
        assert!(flaw(|body, _| body.nodes[0].outputs.clear()).contains("do not add up"));
        assert!(flaw(|_, types| types[2] = types[0].clone()).contains("gives [2, 4], but its type says [2, 3]"));
    }
}
