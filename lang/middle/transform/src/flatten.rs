//! Turns a specialised function into the [ranked core](crate::net), by running it on wires in place of tensors. Records
//! and lists are taken apart on the way, and globals and files become constants.

mod composite;
mod control;
mod form;
mod list;
mod sizes;
mod texts;
mod value;

use std::path::Path;

use cg_ir::{
    BinaryOp, Block, Constant, Effect, Extern, Function, Global, Node, Op, Primitive, TextOp, ValueId, with_stack,
};
use cg_source::{Code, Diagnostic, Name};
use cg_tensor::Tensor;
use cg_types::{DType, Type};
pub use list::LONGEST_PORT;
use list::List;
pub use value::{Value, part};

use crate::net::{Net, Site, Wire};

/// The most nodes that are run, counting each step of an unrolled loop and each attempt at a loop's body.
const STEPS: usize = 2_000_000;

/// Where a value from outside the function is.
pub enum Source<'a> {
    Global(Global),
    File(&'a Path),
}

/// Gives such a value of a type as constants, or `None` to have it known only by the type.
pub type Reader<'a> = dyn FnMut(Source, &Type) -> Option<Value> + 'a;

struct Tracer<'a> {
    net: &'a Net,
    function: &'a Function,
    values: Vec<Value>,
    defaults: &'a [(Name, ValueId)],
    read: &'a mut Reader<'a>,
    steps: usize,
}

/// Adds a function to `net`, and gives its results. Each of `defaults` becomes an input that need not be given.
pub fn flatten(
    net: &Net,
    function: &Function,
    arguments: Vec<Value>,
    defaults: &[(Name, ValueId)],
    read: &mut Reader,
) -> Vec<Value> {
    let values = vec![Value::Unknown; function.types.len()];
    let mut tracer = Tracer { net, function, values, defaults, read, steps: 0 };
    tracer.block(&function.body, arguments).iter().map(|result| tracer.unpacked_fully(result)).collect()
}

impl Tracer<'_> {
    fn get(&self, values: &[ValueId]) -> Vec<Value> {
        values.iter().map(|value| self.values[value.0 as usize].clone()).collect()
    }

    fn set(&mut self, ids: &[ValueId], values: Vec<Value>) {
        ids.iter().zip(values).for_each(|(id, value)| self.values[id.0 as usize] = value);
    }

    fn block(&mut self, block: &Block, arguments: Vec<Value>) -> Vec<Value> {
        let (net, function, outer) = (self.net, self.function, self.net.site());
        self.set(&block.parameters, arguments);
        for node in &block.nodes {
            self.steps += 1;
            if self.steps == STEPS + 1 {
                let message = format!("with its loops unrolled, this graph is past the limit of {STEPS} operations");
                net.report(Diagnostic::new(Code::LimitExceeded, node.span, message));
            }
            if self.is_spent() {
                break;
            }
            let stand_ins = || node.outputs.iter().map(|&it| Value::stand_in(net, function.type_of(it))).collect();
            let site = Site { span: node.span, inlined: node.inlined.clone().or(outer.inlined.clone()), ..outer };
            let outputs = net.at(site, || with_stack(|| self.node(node)).unwrap_or_else(stand_ins));
            self.set(&node.outputs, outputs);
        }
        self.get(&block.results)
    }

    fn is_spent(&self) -> bool {
        self.steps > STEPS
    }

    /// `None` if it is refused, or follows from something that was.
    fn node(&mut self, node: &Node) -> Option<Vec<Value>> {
        let (net, function, mut inputs) = (self.net, self.function, self.get(&node.inputs));
        let ty = || function.type_of(node.outputs[0]);
        let dtype = || ty().as_tensor()?.storage.dtype();
        let refuse = |message: &str| {
            net.refuse(message);
            None
        };
        Some(vec![match &node.op {
            Op::Constant(Constant::Tensor { shape, elements }) => {
                let tensor = Tensor::from_scalars(dtype()?, shape, elements);
                Value::Tensor(net.literal(tensor.map_err(|error| net.refuse(error.message)).ok()?))
            }
            Op::Constant(Constant::Text(text)) => Value::Text(text.clone()),
            Op::Constant(Constant::None) => Value::from_iter([]),
            Op::Dim(dim) => Value::Tensor(self.size(dim, &inputs)?),
            Op::Global(global) => (self.read)(Source::Global(*global), ty())?,
            Op::Load { folder, .. } => match &inputs[0] {
                Value::Text(path) => (self.read)(Source::File(&cg_types::locate(folder, path)), ty())?,
                Value::Message(_) => return refuse("a path that only the run knows cannot be exported"),
                _ => return None,
            },
            Op::Extern(Extern::Text(TextOp::Format(_))) => Value::Message("…".into()),
            Op::Extern(Extern::Text(TextOp::Concat)) => {
                let text: String = inputs.iter().map(Value::message).collect::<Option<_>>()?;
                let is_known = inputs.iter().all(|piece| matches!(piece, Value::Text(_)));
                if is_known { Value::Text(text.into()) } else { Value::Message(text.into()) }
            }
            Op::Extern(Extern::Text(TextOp::Positions)) if let Some(found) = self.positions(&inputs) => found,
            Op::Extern(Extern::Text(TextOp::Pick)) if let Some(picked) = self.picked(&inputs) => picked,
            Op::Extern(_) => {
                return refuse(
                    "this cannot be exported: a model has no files or tokenizers, and only looks strings up",
                );
            }
            Op::Retype | Op::Detach => match self.defaults.iter().find(|(_, value)| *value == node.outputs[0]) {
                Some((port, _)) => inputs[0].overridable(net, port, ty()),
                None => inputs.remove(0),
            },
            Op::Primitive(primitive) => Value::Tensor(self.primitive(primitive, &inputs, dtype()?, node.nofold)?),
            Op::Composite { kernel: Some(kernel), body, .. } => return Some(self.native(node, kernel, body, &inputs)),
            Op::Composite { composite, body, .. } => {
                return Some(self.transparent(node, composite.arity, body, &inputs));
            }

            Op::Pack => match ty() {
                Type::Record(record) => (inputs.into_iter().zip(&node.inputs).zip(&record.slots))
                    .map(|((part, &id), slot)| part.standing_for(function.type_of(id), &slot.ty))
                    .collect(),
                _ => Value::from_iter(inputs),
            },
            Op::Slot(index) => self.element(&inputs[0], net.integer(DType::I64, *index as i128))?,
            Op::SetSlot(index) => self.with_element(&inputs[0], net.integer(DType::I64, *index as i128), &inputs[1])?,
            Op::Repeat => self.repeated(&inputs[0], &net.dim(inputs[1].wire()?)),
            Op::Length => Value::Tensor(self.length(&inputs[0])?),
            Op::Element => self.element(&inputs[0], inputs[1].wire()?)?,
            Op::SetElement => self.with_element(&inputs[0], inputs[1].wire()?, &inputs[2])?,
            Op::Append => self.appended(&inputs[0], &inputs[1])?,

            Op::If { then, otherwise } => return self.branch(node, [then, otherwise], &inputs[0]),
            Op::For { body } => return self.counted_loop(node, body, inputs),
            Op::While { condition, body } => return self.conditional_loop(condition, body, inputs),

            Op::Check(check) => return self.check(check, &inputs).map(|()| Vec::new()),
            Op::Effect(Effect::Assert) => {
                let detail = inputs.get(1).and_then(Value::message).map(|text| format!(": {text}")).unwrap_or_default();
                let condition = inputs[0].wire()?;
                net.guard(&format!("assertion failed{detail}"), || condition);
                return Some(Vec::new());
            }
            Op::Effect(Effect::AssertClose) => {
                let operands = inputs[..4].iter().map(Value::wire).collect::<Option<Vec<_>>>()?.try_into().ok()?;
                net.guard("the values differ", || net.are_close(operands));
                return Some(Vec::new());
            }
            Op::Effect(Effect::Bind(_)) => return Some(Vec::new()),
            Op::Effect(Effect::Print) => return refuse("`print` cannot be exported: a model has no effects"),
            Op::Effect(Effect::Plot { .. }) => return refuse("`plot` cannot be exported: a model has no effects"),
            Op::Effect(Effect::Save { .. }) => return refuse("`save` cannot be exported: a model has no effects"),
            Op::Host(graph) => return refuse(&format!("`{}` cannot be exported: it is a Rust component", graph.name)),
            // Of these, only `Unbound` is left in a specialised function.
            Op::Unbound | Op::Call { .. } | Op::Derivative { .. } => {
                return refuse("this cannot be exported until its contract port is given a value");
            }
        }])
    }

    fn primitive(&self, primitive: &Primitive, inputs: &[Value], dtype: DType, nofold: bool) -> Option<Wire> {
        let wires: Vec<Wire> = match (primitive, inputs) {
            (Primitive::Binary(op), [Value::Text(a), Value::Text(b)]) => {
                return Some(self.net.integer(dtype, ((a == b) == (*op == BinaryOp::Eq)).into()));
            }
            (_, [Value::Message(_) | Value::Texts { .. }, _] | [_, Value::Message(_) | Value::Texts { .. }]) => {
                self.net.refuse("a string that only the run knows cannot be exported");
                return None;
            }
            (_, [Value::List(list)]) => return self.joined(primitive, list, dtype),
            (_, [Value::Parts(parts)]) => parts.iter().map(Value::wire).collect::<Option<_>>()?,
            _ => inputs.iter().map(Value::wire).collect::<Option<_>>()?,
        };
        let output = if wires.is_empty() { None } else { self.net.primitive(primitive, &wires, dtype, nofold) };
        output.or_else(|| {
            self.net.refuse("this cannot be exported: the rank of its result is unknown, or its operands cannot fit");
            None
        })
    }
}
