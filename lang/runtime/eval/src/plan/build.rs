//! From a function of the IR to its plan.

use cg_ir::{self as ir, BinaryOp, Check, Constant, Function, Global, Node, Op, Primitive, ValueId, with_stack};
use cg_kernels::{Context, Tensor};
use cg_types::{DType, Storage, Substitution, Type};
use rustc_hash::FxHashMap;

use super::{Action, Block, Call, Compute, Effect, Known, Operand, Plan, Register, Step, liveness, paths};
use crate::Value;
use crate::failure::{Failure, Outcome};
use crate::held::Held;

enum Lowered {
    /// The node needs no step: it is an alias, or its body is planned instead.
    Values(Vec<Operand>),
    Action(Action),
}

pub(crate) struct Planner<'a> {
    context: &'a Context,
    function: &'a Function,
    types: Substitution,
    operands: Vec<Option<Operand>>,
    globals: FxHashMap<Global, Register>,
    /// For each register, the number of loops around its definition.
    depths: Vec<usize>,
    depth: usize,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a Context, function: &'a Function, storages: &[Storage]) -> Planner<'a> {
        Planner {
            context,
            function,
            types: function.substitution(storages),
            operands: vec![None; function.types.len()],
            globals: FxHashMap::default(),
            depths: Vec::new(),
            depth: 0,
        }
    }

    /// After the function's parameters, the plan takes the globals that are `handed_over`, to change them in place.
    pub fn plan(mut self, handed_over: &[Global]) -> Plan {
        let mut parameters = self.registers(&self.function.body.parameters);
        for &global in handed_over {
            let register = self.register();
            self.globals.insert(global, register);
            parameters.push(register);
        }
        let mut body = self.block(&self.function.body, parameters);
        liveness::mark(&mut body, &self.depths);
        Plan { name: self.function.name.clone(), registers: self.depths.len(), body }
    }

    fn register(&mut self) -> Register {
        self.depths.push(self.depth);
        self.depths.len() - 1
    }

    fn registers(&mut self, values: &[ValueId]) -> Vec<Register> {
        let registers: Vec<Register> = values.iter().map(|_| self.register()).collect();
        self.define(values.iter(), registers.iter().copied().map(Operand::Copy));
        registers
    }

    fn define<'v>(&mut self, values: impl Iterator<Item = &'v ValueId>, operands: impl IntoIterator<Item = Operand>) {
        for (value, operand) in values.zip(operands) {
            self.operands[value.0 as usize] = Some(operand);
        }
    }

    fn operands(&self, values: &[ValueId]) -> Vec<Operand> {
        let operand = |value: &ValueId| self.operands[value.0 as usize].clone().expect("a value is defined before use");
        values.iter().map(operand).collect()
    }

    fn type_of(&self, value: ValueId) -> Type {
        self.types.ty(self.function.type_of(value))
    }

    fn dtype(&self, value: ValueId) -> Outcome<DType> {
        let tensor = self.function.type_of(value).as_tensor();
        tensor
            .and_then(|tensor| self.types.storage(&tensor.storage).dtype())
            .ok_or_else(|| Failure::expected("a tensor"))
    }

    fn block(&mut self, block: &ir::Block, parameters: Vec<Register>) -> Block {
        let mut steps = Vec::new();
        let results = self.inline(block, &mut steps);
        Block { parameters, released: Vec::new(), steps: paths::arrange(steps), results }
    }

    /// Adds a block's steps to `steps`, and gives its results.
    fn inline(&mut self, block: &ir::Block, steps: &mut Vec<Step>) -> Vec<Operand> {
        with_stack(|| block.nodes.iter().for_each(|node| self.node(node, steps)));
        self.operands(&block.results)
    }

    fn node(&mut self, node: &Node, steps: &mut Vec<Step>) {
        let mut inputs = self.operands(&node.inputs);
        let action = match self.lower(node, &mut inputs, steps) {
            Ok(Lowered::Values(results)) => return self.define(node.outputs.iter(), results),
            Ok(Lowered::Action(action)) => action,
            Err(failure) => Effect::Fail(failure).into(),
        };
        let (outputs, released) = (self.registers(&node.outputs), Vec::new());
        let Node { span, is_backward, .. } = *node;
        steps.push(Step { action, inputs, outputs, released, span, is_backward, inlined: node.inlined.clone() });
    }

    fn constant(&self, constant: &Constant, value: ValueId) -> Outcome<Held> {
        Ok(match constant {
            Constant::Tensor { shape, elements } => Tensor::from_scalars(self.dtype(value)?, shape, elements)?.into(),
            Constant::Text(text) => Value::Text(text.clone()).into(),
            Constant::None => Value::None.into(),
        })
    }

    /// Changes `inputs` to those that the action takes.
    fn lower(&mut self, node: &Node, inputs: &mut Vec<Operand>, steps: &mut Vec<Step>) -> Outcome<Lowered> {
        let values = |values| Ok(Lowered::Values(values));
        Ok(Lowered::Action(match &node.op {
            Op::Retype | Op::Detach | Op::Primitive(Primitive::StopGradient) => return values(std::mem::take(inputs)),
            Op::Derivative { .. } | Op::Unbound => {
                return Err(Failure::expected("a function whose derivatives are expanded"));
            }
            Op::Constant(constant) => {
                return values(vec![Operand::constant(self.constant(constant, node.outputs[0])?)]);
            }
            Op::Dim(dim) => Compute::Dim(dim.clone(), dim.vars()).into(),
            Op::Global(global) => match self.globals.get(global) {
                Some(&register) => return values(vec![Operand::Copy(register)]),
                None => Action::Global(*global),
            },
            Op::Primitive(Primitive::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne)))
                if self.dtype(node.inputs[0]).is_err() =>
            {
                Compute::SameText(*op == BinaryOp::Eq).into()
            }
            Op::Primitive(primitive) => Compute::Kernel(primitive.clone(), self.dtype(node.outputs[0])?).into(),
            Op::Composite { kernel, body, .. } => match (kernel, self.dtype(node.outputs[0])) {
                (Some(kernel), Ok(dtype)) if cg_kernels::has_native(self.context, kernel, dtype) => {
                    Compute::Native(kernel.clone(), dtype).into()
                }
                _ => return values(self.inline(body, steps)),
            },

            Op::Pack => Compute::Pack.into(),
            Op::Repeat => Compute::Repeat.into(),
            Op::Length => Compute::Length.into(),
            Op::Element => Compute::Part { take: false }.into(),
            Op::SetElement => Compute::SetPart.into(),
            Op::Append => Compute::Append.into(),
            Op::Slot(index) | Op::SetSlot(index) => {
                inputs.insert(1, Operand::constant(*index as i64));
                if matches!(node.op, Op::Slot(_)) {
                    Compute::Part { take: false }.into()
                } else {
                    Compute::SetPart.into()
                }
            }

            Op::Call { callee, storages } => Action::Call(Call {
                callee: *callee,
                storages: storages.iter().map(|storage| self.types.storage(storage)).collect(),
                known: inputs.iter().map(|input| Known::of(input.as_constant().filter(|_| !node.nofold)?)).collect(),
            }),
            Op::If { then, otherwise } => {
                Action::If { then: self.block(then, Vec::new()), otherwise: self.block(otherwise, Vec::new()) }
            }
            Op::For { body } => Action::For(self.in_loop(|planner| {
                let parameters = planner.registers(&body.parameters);
                planner.block(body, parameters)
            })),
            Op::While { condition, body } => self.in_loop(|planner| {
                let parameters = planner.registers(&body.parameters);
                planner.define(condition.parameters.iter(), parameters.iter().copied().map(Operand::Copy));
                Action::While { condition: planner.block(condition, Vec::new()), body: planner.block(body, parameters) }
            }),

            Op::Check(Check::Holds { condition, code, message }) => Effect::Holds {
                condition: condition.clone(),
                vars: condition.vars(),
                code: *code,
                message: message.clone(),
            }
            .into(),
            Op::Check(Check::Shape { run, wanted }) => Effect::HasShape { run: *run, wanted: wanted.clone() }.into(),
            Op::Check(Check::Fits) => {
                inputs.truncate(1);
                Effect::Fits(self.dtype(node.inputs[1])?).into()
            }
            Op::Check(Check::Steady) => Effect::Steady.into(),
            Op::Effect(ir::Effect::Print) => {
                Effect::Print(node.inputs[1..].iter().map(|&input| self.type_of(input)).collect()).into()
            }
            Op::Effect(ir::Effect::Plot { kind, folder }) => {
                Effect::Plot { kind: *kind, folder: folder.clone(), ty: self.type_of(node.inputs[1]) }.into()
            }
            Op::Effect(ir::Effect::Bind(name)) => Effect::Bind(name.clone()).into(),
            Op::Effect(ir::Effect::Assert) => Effect::Assert.into(),
            Op::Effect(ir::Effect::AssertClose) => Effect::AssertClose.into(),
            Op::Effect(ir::Effect::Save { folder }) => {
                Effect::Save { folder: folder.clone(), ty: self.type_of(node.inputs[1]) }.into()
            }
            Op::Host(graph) => {
                let values = node.inputs[graph.sizes.len()..].iter().chain(&node.outputs);
                Compute::Host { graph: graph.clone(), types: values.map(|&it| self.type_of(it)).collect() }.into()
            }
            Op::Extern(function) => Compute::Extern(function.clone()).into(),
            Op::Load { folder, known } => {
                Compute::Load { folder: folder.clone(), known: known.clone(), ty: self.type_of(node.outputs[0]) }.into()
            }
        }))
    }

    fn in_loop<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let planned = plan(self);
        self.depth -= 1;
        planned
    }
}
