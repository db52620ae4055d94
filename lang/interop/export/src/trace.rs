//! Runs the IR on wires in place of tensors. Calls are followed, and records and lists taken apart, as it goes.

mod control;
mod data;
mod form;
mod list;
mod operator;
mod sizes;

use std::rc::Rc;
use std::sync::Arc;

use cg_check::Analysis;
use cg_ir::{BinaryOp, Block, Constant, Effect, Function, Global, Node, Op, Primitive, Program, ValueId, with_stack};
use cg_kernels::Tensor;
use cg_source::{Code, Diagnostic, ItemId, Name, Span};
use cg_transform::derivative;
use cg_types::{DType, Storage, Substitution, Type};
pub use data::{Evaluator, part};
use list::List;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::net::{Net, Site, Wire};

/// The most nodes of the IR that are run, counting each call and each attempt at a loop's body.
const STEPS: usize = 2_000_000;

#[derive(Clone, Default)]
pub enum Value {
    Tensor(Wire),
    /// The scalar that a derivative has one arm of a branch give, where only the other arm has something to hand on.
    Filler(Wire),
    /// A record, a list whose elements are at hand, or `none`, which has no parts.
    Parts(Rc<Vec<Value>>),
    List(Rc<List>),
    Text(Name),
    /// What follows from something that was refused, or not looked at.
    #[default]
    Unknown,
}

impl Value {
    fn wire(&self) -> Option<Wire> {
        if let Value::Tensor(wire) | Value::Filler(wire) = self { Some(*wire) } else { None }
    }

    pub fn wires(&self) -> Vec<Wire> {
        match self {
            Value::Parts(parts) => parts.iter().flat_map(Value::wires).collect(),
            Value::List(list) => list.columns.clone(),
            _ => self.wire().into_iter().collect(),
        }
    }

    /// The same value, where it stands for one of type `wanted`.
    fn standing_for(self, own: &Type, wanted: &Type) -> Value {
        let is_scalar = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.shape.is_scalar());
        match self {
            Value::Tensor(wire) if is_scalar(own) && !is_scalar(wanted) => Value::Filler(wire),
            other => other,
        }
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(parts: I) -> Value {
        Value::Parts(Rc::new(parts.into_iter().collect()))
    }
}

pub struct Tracer<'a> {
    net: &'a Net,
    program: &'a dyn Program,
    /// Without it, globals and files are known only by their types.
    evaluator: Option<data::Evaluator<'a>>,
    /// With their derivatives expanded.
    instances: FxHashMap<(ItemId, Vec<Storage>), Arc<Function>>,
    globals: FxHashMap<Global, Value>,
    operations: FxHashSet<Span>,
    steps: usize,
}

struct Frame<'f> {
    function: &'f Function,
    types: Substitution,
    values: Vec<Value>,
    /// The values that are the defaults of the model's ports.
    defaults: &'f [(Name, ValueId)],
}

impl Frame<'_> {
    fn get(&self, values: &[ValueId]) -> Vec<Value> {
        values.iter().map(|value| self.values[value.0 as usize].clone()).collect()
    }

    fn set(&mut self, ids: &[ValueId], values: Vec<Value>) {
        ids.iter().zip(values).for_each(|(id, value)| self.values[id.0 as usize] = value);
    }

    fn type_of(&self, value: ValueId) -> Type {
        self.types.ty(self.function.type_of(value))
    }

    fn dtype(&self, value: ValueId) -> Option<DType> {
        self.types.storage(&self.function.type_of(value).as_tensor()?.storage).dtype()
    }
}

impl<'a> Tracer<'a> {
    pub fn new(net: &'a Net, program: &'a dyn Program, analysis: Option<&'a Analysis>) -> Tracer<'a> {
        Tracer {
            net,
            program,
            evaluator: analysis.map(data::Evaluator::new),
            instances: FxHashMap::default(),
            globals: FxHashMap::default(),
            operations: FxHashSet::default(),
            steps: 0,
        }
    }

    /// The places where something was computed, or had an effect.
    pub fn into_operations(self) -> FxHashSet<Span> {
        self.operations
    }

    /// A value for each of the function's results.
    pub fn entry(
        &mut self,
        function: &Arc<Function>,
        arguments: Vec<Value>,
        defaults: &[(Name, ValueId)],
    ) -> Vec<Value> {
        match self.expanded(function.clone(), &[]) {
            Some(function) => self.run(&function, &[], arguments, defaults),
            None => vec![Value::Unknown; function.body.results.len()],
        }
    }

    fn expanded(&self, function: Arc<Function>, storages: &[Storage]) -> Option<Arc<Function>> {
        let expansion = derivative::expand(&function, storages, self.program).map_err(|error| self.net.report(*error));
        Some(expansion.ok()?.map_or(function, |expansion| Arc::new(expansion.function)))
    }

    fn run(
        &mut self,
        function: &Function,
        storages: &[Storage],
        arguments: Vec<Value>,
        defaults: &[(Name, ValueId)],
    ) -> Vec<Value> {
        let types = function.substitution(storages);
        let mut frame = Frame { function, types, values: vec![Value::Unknown; function.types.len()], defaults };
        self.block(&mut frame, &function.body, arguments)
    }

    fn block(&mut self, frame: &mut Frame, block: &Block, arguments: Vec<Value>) -> Vec<Value> {
        let outer = self.net.site();
        frame.set(&block.parameters, arguments);
        for node in &block.nodes {
            self.net.move_to(Site { span: node.span, graph: frame.function.name.clone(), ..outer.clone() });
            self.steps += 1;
            if self.is_spent() {
                self.stop();
                break;
            }
            let outputs = with_stack(|| self.node(frame, node));
            let stand_ins = || node.outputs.iter().map(|&output| self.stand_in(&frame.type_of(output))).collect();
            let outputs = outputs.unwrap_or_else(stand_ins);
            frame.set(&node.outputs, outputs);
        }
        self.net.move_to(outer);
        frame.get(&block.results)
    }

    fn is_spent(&self) -> bool {
        self.steps > STEPS
    }

    fn stop(&self) {
        if self.steps == STEPS + 1 {
            let message = format!("with its calls written out, this graph is past the limit of {STEPS} operations");
            self.net.report(Diagnostic::new(Code::LimitExceeded, self.net.site().span, message));
        }
    }

    /// `None` if it is refused, or follows from something that was.
    fn node(&mut self, frame: &mut Frame, node: &Node) -> Option<Vec<Value>> {
        let (net, mut inputs) = (self.net, frame.get(&node.inputs));
        let is_operation = match &node.op {
            Op::Primitive(primitive) => !matches!(primitive, Primitive::Shape(_) | Primitive::Size(_)),
            Op::Composite { kernel, .. } => kernel.is_some(),
            op => matches!(op, Op::Effect(_) | Op::If { .. } | Op::For { .. } | Op::While { .. }),
        };
        self.operations.extend(is_operation.then_some(node.span));
        let refuse = |message: &str| {
            net.refuse(message);
            None
        };
        Some(vec![match &node.op {
            Op::Constant(Constant::Tensor { shape, elements }) => {
                let tensor = Tensor::from_scalars(frame.dtype(node.outputs[0])?, shape, elements);
                Value::Tensor(net.literal(tensor.map_err(|error| net.refuse(error.message)).ok()?))
            }
            Op::Constant(Constant::Text(text)) => Value::Text(text.clone()),
            Op::Constant(Constant::None) => Value::from_iter([]),
            Op::Dim(dim) => Value::Tensor(self.size(dim, &inputs)?),
            Op::Global(global) => self.global(*global, &frame.type_of(node.outputs[0])),
            Op::Load { folder } => self.load(folder, &inputs[0], &frame.type_of(node.outputs[0]))?,
            Op::Retype | Op::Detach => match frame.defaults.iter().find(|(_, value)| *value == node.outputs[0]) {
                Some((port, _)) => self.overridable(port, &inputs[0], &frame.type_of(node.outputs[0])),
                None => inputs.remove(0),
            },
            Op::Primitive(primitive) => {
                Value::Tensor(self.primitive(primitive, &inputs, frame.dtype(node.outputs[0])?, node)?)
            }
            Op::Composite { composite, kernel: None, body } => {
                return Some(self.operator(frame, node, composite, body, &inputs));
            }
            Op::Composite { kernel: Some(kernel), body, .. } => {
                let wires: Option<Vec<Wire>> = inputs.iter().map(Value::wire).collect();
                let site = net.site();
                net.move_to(Site { is_kept: node.nofold, ..site.clone() });
                let native = wires.and_then(|wires| net.native(kernel, &wires));
                net.move_to(site);
                return Some(native.map_or_else(|| self.block(frame, body, Vec::new()), |it| vec![Value::Tensor(it)]));
            }

            Op::Pack => match frame.function.type_of(node.outputs[0]) {
                Type::Record(record) => (inputs.into_iter().zip(&node.inputs).zip(&record.slots))
                    .map(|((part, &id), slot)| part.standing_for(frame.function.type_of(id), &slot.ty))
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

            Op::Call { callee, storages } => {
                let storages: Vec<Storage> = storages.iter().map(|storage| frame.types.storage(storage)).collect();
                let function = self.instance(*callee, &storages)?;
                return Some(self.run(&function, &storages, inputs, &[]));
            }
            Op::If { then, otherwise } => return self.branch(frame, node, [then, otherwise], &inputs[0]),
            Op::For { body } => return self.counted_loop(frame, node, body, inputs),
            Op::While { condition, body } => return self.conditional_loop(frame, condition, body, inputs),

            Op::Check(check) => return self.check(check, &inputs).map(|()| Vec::new()),
            Op::Effect(Effect::Assert) => {
                let detail =
                    if let Some(Value::Text(text)) = inputs.get(1) { format!(": {text}") } else { String::new() };
                let condition = inputs[0].wire()?;
                net.guard(&format!("assertion failed{detail}"), || condition);
                return Some(Vec::new());
            }
            Op::Effect(Effect::AssertClose) => {
                let operands = inputs.iter().map(Value::wire).collect::<Option<Vec<_>>>()?.try_into().ok()?;
                net.guard("the values differ", || net.are_close(operands));
                return Some(Vec::new());
            }
            Op::Effect(Effect::Print) => return refuse("`print` cannot be exported: an ONNX model has no effects"),
            Op::Effect(Effect::Plot) => return refuse("`plot` cannot be exported: an ONNX model has no effects"),
            Op::Effect(Effect::Save { .. }) => {
                return refuse("`save` cannot be exported: an ONNX model has no effects");
            }
            Op::Host(graph) => return refuse(&format!("`{}` cannot be exported: it is a Rust component", graph.name)),
            Op::Derivative { .. } | Op::Unbound => return refuse("this cannot be exported until its slot is bound"),
        }])
    }

    fn instance(&mut self, callee: ItemId, storages: &[Storage]) -> Option<Arc<Function>> {
        let key = (callee, storages.to_vec());
        if !self.instances.contains_key(&key) {
            let Some(function) = self.program.function(callee) else {
                self.net.refuse("this cannot be exported until the errors in it are mended");
                return None;
            };
            self.instances.insert(key.clone(), self.expanded(function, storages)?);
        }
        self.instances.get(&key).cloned()
    }

    fn primitive(&self, primitive: &Primitive, inputs: &[Value], dtype: DType, node: &Node) -> Option<Wire> {
        let wires: Vec<Wire> = match (primitive, inputs) {
            (Primitive::Binary(op), [Value::Text(a), Value::Text(b)]) => {
                return Some(self.net.integer(dtype, ((a == b) == (*op == BinaryOp::Eq)).into()));
            }
            (_, [Value::List(list)]) => return self.joined(primitive, list, dtype),
            (_, [Value::Parts(parts)]) => parts.iter().map(Value::wire).collect::<Option<_>>()?,
            _ => inputs.iter().map(Value::wire).collect::<Option<_>>()?,
        };
        self.net.guard_operands(primitive, &wires);
        self.net.primitive(primitive, &wires, dtype, node.nofold).or_else(|| {
            self.net.refuse("this cannot be exported: the rank of its result is unknown, or its operands cannot fit");
            None
        })
    }
}
