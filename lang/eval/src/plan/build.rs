//! From a function of the IR to its plan.

use cg_ir::{self as ir, BinaryOp, Check, Constant, Function, Global, Node, Op, Primitive, ValueId};
use cg_kernels::{Context, Tensor};
use cg_types::{DType, Storage, Substitution, Type};
use rustc_hash::FxHashMap;

use super::{Action, Block, Call, Compute, Effect, Known, Operand, Plan, Register, Step, fold, fuse, liveness, paths};
use crate::Value;
use crate::failure::{Failure, Outcome};
use crate::held::Held;

/// What a plan takes as a parameter.
pub(crate) enum Argument {
    /// The function's next parameter, and its value if that is known.
    Parameter(Option<Held>),
    /// A global that is handed over, so that the statement can change it in place.
    Global(Global),
}

enum Lowered {
    /// The node only stands for other values, or for one of its blocks.
    Values(Vec<Operand>),
    Action(Action),
}

pub(crate) struct Planner<'a> {
    context: &'a Context,
    optimises: bool,
    function: &'a Function,
    types: Substitution,
    /// The function's constants, which all its plans for these element types share.
    constants: &'a mut FxHashMap<ValueId, Held>,
    operands: Vec<Option<Operand>>,
    globals: FxHashMap<Global, Register>,
    /// For each register, the number of loops around its definition.
    depths: Vec<usize>,
    depth: usize,
    /// How many times each value is read, and each register.
    reads: Vec<usize>,
    readers: Vec<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(
        context: &'a Context,
        optimises: bool,
        function: &'a Function,
        storages: &[Storage],
        constants: &'a mut FxHashMap<ValueId, Held>,
    ) -> Planner<'a> {
        let storages = function.storages.iter().cloned().zip(storages.iter().cloned()).collect();
        Planner {
            context,
            optimises,
            function,
            types: Substitution { storages, ..Substitution::default() },
            constants,
            operands: vec![None; function.types.len()],
            globals: FxHashMap::default(),
            depths: Vec::new(),
            depth: 0,
            reads: fuse::count_reads(function),
            readers: Vec::new(),
        }
    }

    pub fn plan(mut self, arguments: impl Iterator<Item = Argument>) -> Plan {
        let mut own = self.function.body.parameters.iter();
        let mut parameters = Vec::new();
        for argument in arguments {
            let register = self.register();
            parameters.push(register);
            match argument {
                Argument::Global(global) => drop(self.globals.insert(global, register)),
                Argument::Parameter(known) => {
                    self.define(own.next().into_iter(), [known.map_or(Operand::Copy(register), Operand::constant)]);
                }
            }
        }
        let mut body = self.block(&self.function.body, parameters);
        liveness::mark(&mut body, &self.depths);
        Plan { name: self.function.name.clone(), registers: self.depths.len(), body }
    }

    fn may_change(&self, node: &Node) -> bool {
        self.optimises && !node.nofold
    }

    fn register(&mut self) -> Register {
        self.depths.push(self.depth);
        self.readers.push(0);
        self.depths.len() - 1
    }

    fn registers(&mut self, values: &[ValueId]) -> Vec<Register> {
        let registers: Vec<Register> = values.iter().map(|_| self.register()).collect();
        self.define(values.iter(), registers.iter().copied().map(Operand::Copy));
        registers
    }

    fn define<'v>(&mut self, values: impl Iterator<Item = &'v ValueId>, operands: impl IntoIterator<Item = Operand>) {
        for (value, operand) in values.zip(operands) {
            if let Operand::Copy(register) = operand {
                self.readers[register] += self.reads[value.0 as usize];
            }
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
        crate::run::with_stack(|| block.nodes.iter().for_each(|node| self.node(node, steps)));
        self.operands(&block.results)
    }

    fn node(&mut self, node: &Node, steps: &mut Vec<Step>) {
        let mut inputs = self.operands(&node.inputs);
        let action = match self.lower(node, &mut inputs, steps) {
            Ok(Lowered::Values(results)) => return self.define(node.outputs.iter(), results),
            Ok(Lowered::Action(action)) => action,
            Err(failure) => Effect::Fail(failure).into(),
        };
        if self.may_change(node)
            && let Some(result) = fold::outcome(self.context, &action, &inputs)
        {
            return self.define(node.outputs.iter(), [Operand::constant(result)]);
        }
        let cannot_fail = matches!(node.op, Op::Slot(_) | Op::SetSlot(_)) || fold::cannot_fail(&action, &inputs);
        let is_optional = cannot_fail && self.may_change(node) && !self.leaves_sizes_to_kernel(node);
        let outputs = self.registers(&node.outputs);
        let mut step = Step {
            action,
            inputs,
            outputs,
            released: Vec::new(),
            place: node.place,
            is_backward: node.is_backward,
            is_optional,
        };
        if self.may_change(node) && !self.context.is_reference() {
            fuse::linear(&mut step, steps, node, self.function, &self.readers);
        }
        steps.push(step);
    }

    fn constant(&mut self, constant: &Constant, value: ValueId) -> Outcome<Held> {
        if let Some(held) = self.constants.get(&value) {
            return Ok(held.clone());
        }
        let held: Held = match constant {
            Constant::Tensor { shape, elements } => Tensor::from_scalars(self.dtype(value)?, shape, elements)?.into(),
            Constant::Text(text) => Value::Text(text.clone()).into(),
            Constant::None => Value::None.into(),
        };
        self.constants.insert(value, held.clone());
        Ok(held)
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
            Op::Native { kernel, body } => match self.dtype(node.outputs[0])? {
                dtype if cg_kernels::has_native(self.context, kernel, dtype) => {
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
                known: inputs
                    .iter()
                    .map(|input| Known::of(input.as_constant().filter(|_| self.may_change(node))?))
                    .collect(),
            }),
            Op::If { then, otherwise } => match inputs[0].as_constant().filter(|_| self.may_change(node)) {
                Some(known) => return values(self.inline(if known.truth()? { then } else { otherwise }, steps)),
                None => Action::If { then: self.block(then, Vec::new()), otherwise: self.block(otherwise, Vec::new()) },
            },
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
                Effect::Print(node.inputs.iter().map(|&input| self.type_of(input)).collect()).into()
            }
            Op::Effect(ir::Effect::Plot) => Effect::Plot.into(),
            Op::Effect(ir::Effect::Assert) => Effect::Assert.into(),
            Op::Effect(ir::Effect::AssertClose) => Effect::AssertClose.into(),
            Op::Effect(ir::Effect::Save { folder }) => {
                Effect::Save { folder: folder.clone(), ty: self.type_of(node.inputs[1]) }.into()
            }
            Op::Host(graph) => {
                let values = node.inputs[graph.sizes.len()..].iter().chain(&node.outputs);
                Compute::Host { graph: graph.clone(), types: values.map(|&it| self.type_of(it)).collect() }.into()
            }
            Op::Load { folder } => Compute::Load { folder: folder.clone(), ty: self.type_of(node.outputs[0]) }.into(),
        }))
    }

    fn in_loop<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let planned = plan(self);
        self.depth -= 1;
        planned
    }

    /// Whether the node brings together tensors with a `?` or a `..`, whose kernel may then be the one to refuse them.
    fn leaves_sizes_to_kernel(&self, node: &Node) -> bool {
        let is_unknown = |&input: &ValueId| {
            let tensor = self.function.type_of(input).as_tensor();
            tensor.is_some_and(|tensor| tensor.shape.vars().any(|var| var.name.is_none()))
        };
        matches!(node.op, Op::Primitive(_) | Op::Native { .. })
            && node.inputs.len() > 1
            && node.inputs.iter().any(is_unknown)
    }
}
