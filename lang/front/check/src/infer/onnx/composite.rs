//! A call of an operator as one node of the IR, which an export can write as that operator.

use std::mem;
use std::sync::Arc;

use cg_ir::{Attribute, Block, Composite, Node, Op, Scalar, ValueId};
use cg_source::limits::OPSETS;
use cg_syntax::ast::{BinaryOp, Expr, ExprKind};
use cg_types::{Storage, Type};

use super::repeat::Arguments;
use crate::infer::{Checker, Goal, Inferred, Known, Number, Value, fits};
use crate::interface::Signature;

fn attribute(value: &Value) -> Option<Attribute> {
    let scalar = |number: &Number| match number {
        Number::Bool(truth) => Some(Scalar::Int((*truth).into())),
        Number::Float(value) => Some(Scalar::Float(*value)),
        other => other.as_integer().map(Scalar::Int),
    };
    match &value.known {
        Known::Numbers(numbers) => numbers.iter().map(scalar).collect::<Option<_>>().map(Attribute::Numbers),
        Known::Text(text) => Some(Attribute::Texts(vec![text.clone()])),
        Known::Parts(parts) => {
            parts.iter().map(|it| it.as_text().cloned()).collect::<Option<_>>().map(Attribute::Texts)
        }
        Known::Storage(storage) => Some(Attribute::Storage(storage.clone())),
        _ => None,
    }
}

/// Whether it is `none`, or a tensor that can be put in the IR with no error and no new requirement.
fn is_input(value: &Value) -> bool {
    let fits = |number: &Number| match number {
        Number::Bool(_) | Number::Run(_) => true,
        Number::Int(dim) if dim.fault().is_some() => false,
        _ => value.storage().and_then(Storage::dtype).is_some_and(|dtype| fits(number, dtype)),
    };
    value.is_none() || value.shape().is_some() && value.numbers().map_or(value.ir.is_some(), |it| it.iter().all(fits))
}

/// The values of a result, if `body` makes each of them, once.
fn outputs(result: &Value, body: &Block) -> Option<Vec<ValueId>> {
    let outputs: Vec<ValueId> = match (&result.ty, &result.known) {
        (Type::Record(_), Known::Parts(parts)) => parts.iter().map(|part| part.ir).collect::<Option<_>>()?,
        _ => vec![result.ir?],
    };
    let made = body.nodes.iter().flat_map(|node| &node.outputs).filter(|value| outputs.contains(value));
    (made.count() == outputs.len()).then_some(outputs)
}

impl<'db> Checker<'db> {
    /// Checks a call, and wraps its nodes in a composite. They stay bare if ONNX has no such node: where an attribute
    /// is not a constant, or an output needs no computing.
    pub(super) fn composite_operator(&mut self, graph: &'db Signature, given: Arguments) -> Inferred {
        if self.cx.emitter.goal() == Goal::Types {
            return self.check_operator(graph, given);
        }
        let outer = self.opsets.replace(OPSETS);
        let (mut body, result) = self.inside(Block::default(), |this| this.check_operator(graph, given.clone()));
        let opsets = mem::replace(&mut self.opsets, outer);

        let inputs = || given.iter().filter(|(name, _)| name.is_none()).map(|(_, value)| value);
        let named = given.iter().filter_map(|(name, value)| Some(((*name)?, value))).filter(|(_, it)| !it.is_none());
        let attributes = named.map(|(ident, value)| Some((ident.name.clone(), attribute(value)?))).collect();
        let outputs = result.as_ref().ok().and_then(|result| outputs(result, &body));
        let (Some(attributes), Some(outputs), true) = (attributes, outputs, inputs().all(is_input)) else {
            self.cx.emitter.block().nodes.append(&mut body.nodes);
            return result;
        };

        // These literals are only for an export: a run drops them, and the solver learns nothing from them.
        let (nofold, in_operator) = (mem::take(&mut self.cx.emitter.nofold), self.cx.dialect.set_in_operator(false));
        let inputs: Inferred<Vec<ValueId>> = inputs().map(|input| self.cx.ir(input)).collect();
        self.cx.emitter.nofold = nofold;
        self.cx.dialect.set_in_operator(in_operator);

        let (name, arity) = (format!("onnx.{}", graph.name).into(), outputs.len());
        let composite = Arc::new(Composite { name, attributes, opsets, arity, construct: None });
        let op = Op::Composite { composite, kernel: None, body: Block { results: outputs.clone(), ..body } };
        let span = self.cx.span();
        let node = Node { op, inputs: inputs?, outputs, span, nofold, is_backward: false, inlined: None };
        self.cx.emitter.block().nodes.push(node);
        result
    }

    /// Where a body asks `opset < 13` or `opset >= 13`, its meaning holds only on that side of 13.
    pub(in crate::infer) fn note_opset(&mut self, written: &Expr, op: BinaryOp, [left, right]: [&Value; 2]) {
        if !matches!(&written.kind, ExprKind::Name(name) if name == "opset") || !self.cx.dialect.is_in_template() {
            return;
        }
        let [opset, change] = [left, right].map(|side| Some(side.as_number()?.as_integer()? as i64));
        let (Some(opsets), Some(opset)) = (&mut self.opsets, opset) else { return };
        *opsets = match (op, change) {
            (BinaryOp::Lt | BinaryOp::Ge, Some(change)) if opset < change => {
                *opsets.start()..=(change - 1).min(*opsets.end())
            }
            (BinaryOp::Lt | BinaryOp::Ge, Some(change)) => change.max(*opsets.start())..=*opsets.end(),
            _ => opset..=opset,
        };
    }
}
