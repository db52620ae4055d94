//! Building the IR.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cg_ir::{Block, Constant, Function, Node, Op, Primitive, ValueId};
use cg_source::{Code, Name, Span, limits};
use cg_types::{Dim, Shape, Storage, Type, Var, VarKind};

use super::origin::Origin;
use super::{Checker, Goal, Inferred, Known, Operand, Value};

pub(super) struct Builder {
    types: Vec<Type>,
    pub origins: Vec<Origin>,
    /// The blocks being built, outermost first.
    open: Vec<Block>,
    pub nofold: bool,
    /// Those in which the operator being checked would have done the same so far.
    pub opsets: Option<RangeInclusive<i64>>,
    /// The index of each loop around this point. A `while` has none until a random operator asks for it.
    pub steps: Vec<Option<ValueId>>,
}

impl Default for Builder {
    fn default() -> Self {
        let (types, origins, steps) = Default::default();
        Builder { types, origins, open: vec![Block::default()], nofold: false, opsets: None, steps }
    }
}

impl Builder {
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0 as usize]
    }

    /// How many blocks are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn block(&mut self) -> &mut Block {
        self.open.last_mut().expect("the function's own block stays open")
    }

    pub fn define(&mut self, ty: Type, origin: Origin) -> ValueId {
        self.types.push(ty);
        self.origins.push(origin);
        ValueId(self.types.len() as u32 - 1)
    }
}

impl Checker<'_> {
    /// Adds a node with one output. Each `?` in the shape of `ty` becomes a fresh size, read from that output.
    pub fn emit(&mut self, op: Op, inputs: Vec<ValueId>, ty: Type) -> Value {
        let output = self.define(ty, Origin::of_node(&op, &inputs, self.span_of(self.here)));
        self.add_node(op, inputs, std::slice::from_ref(&output));
        output
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        self.builder.type_of(value)
    }

    /// Adds a primitive, unless the sizes of its result are past a limit.
    pub fn primitive(&mut self, op: Primitive, inputs: Vec<ValueId>, storage: Storage, shape: Shape) -> Inferred {
        let ty = self.within_limits(Type::tensor(storage, shape))?;
        Ok(self.emit(Op::Primitive(op), inputs, ty))
    }

    /// Adds a node with no output, and gives `()`.
    pub fn effect(&mut self, op: Op, inputs: Vec<ValueId>) -> Value {
        self.emit_many(op, inputs, Vec::new());
        Value::unit(self.here)
    }

    pub(super) fn emit_many(&mut self, op: Op, inputs: Vec<ValueId>, types: Vec<Type>) -> Vec<Value> {
        let origin = Origin::of_node(&op, &inputs, self.span_of(self.here));
        let outputs: Vec<Value> = types.into_iter().map(|ty| self.define(ty, origin.clone())).collect();
        self.add_node(op, inputs, &outputs);
        outputs
    }

    fn add_node(&mut self, op: Op, inputs: Vec<ValueId>, outputs: &[Value]) {
        let assumed = if let [output] = outputs { self.trace_node(&op, &inputs, output) } else { Vec::new() };
        if self.goal == Goal::Ir {
            let (outputs, span) = (outputs.iter().filter_map(|output| output.ir).collect(), self.span_of(self.here));
            let node =
                Node { op, inputs, outputs, span, nofold: self.builder.nofold, is_backward: false, inlined: None };
            self.builder.block().nodes.push(node);
        }
        outputs.iter().for_each(|output| self.read_sizes(output));
        assumed.iter().for_each(|(at, dim)| _ = self.confirm(&outputs[0], *at, dim));
    }

    /// Adds a parameter to the block being built.
    pub(super) fn parameter(&mut self, ty: Type, declared: Span) -> Value {
        let value = self.define(ty, Origin::at(declared));
        self.builder.block().parameters.extend(value.ir);
        self.read_sizes(&value);
        value
    }

    fn define(&mut self, ty: Type, origin: Origin) -> Value {
        let ty = self.open_unknowns(ty);
        let ir = Some(self.builder.define(ty.clone(), origin));
        Value { ty, ir, known: Known::Nothing, adapts: false, span: self.here }
    }

    /// Puts `value` in the IR, at the type that it has with no context.
    pub fn fixed(&mut self, value: &Value) -> Inferred {
        if value.ir.is_some() {
            return Ok(value.clone());
        }
        let fixed = match (&value.known, &value.ty) {
            (Known::Storage(storage), _) => {
                let problem = format!("expected a value, found the storage `{storage}`");
                return self.fail(self.diagnostic(Code::TypeMismatch, value.span, problem));
            }
            (Known::Graph(_), _) => {
                let problem = "a graph in a port can be called or passed on, but not stored or returned";
                return self.fail(self.diagnostic(Code::TypeMismatch, value.span, problem));
            }
            (Known::Numbers(_), Type::Tensor(tensor)) => return self.lower_numbers(value, &tensor.storage),
            (Known::Text(text), ty) => self.emit(Op::Constant(Constant::Text(text.clone())), Vec::new(), ty.clone()),
            (Known::Parts(parts), ty) => {
                let parts = parts.iter().map(|part| self.fixed(part)).collect::<Inferred<Arc<[Value]>>>()?;
                let packed = self.emit(Op::Pack, parts.iter().filter_map(|part| part.ir).collect(), ty.clone());
                return Ok(Value { span: value.span, ..packed.with_known(Known::Parts(parts)) });
            }
            (_, Type::None) => self.emit(Op::Constant(Constant::None), Vec::new(), Type::None),
            _ => return self.give_up(),
        };
        Ok(Value { known: value.known.clone(), span: value.span, ..fixed })
    }

    pub fn ir(&mut self, value: &Value) -> Inferred<ValueId> {
        value.ir.map_or_else(|| Ok(self.fixed(value)?.ir.expect("a fixed value is in the IR")), Ok)
    }

    /// `value` as a tensor of numbers or `bool`s, with its own storage, which may be a declared one.
    pub fn operand(&mut self, value: &Value) -> Inferred<Operand> {
        let fixed = self.fixed(value)?;
        match (fixed.ty, fixed.ir) {
            (Type::Tensor(tensor), Some(ir)) if tensor.storage.is(cg_types::Class::Tensor) => {
                Ok(Operand { ir, storage: tensor.storage, shape: tensor.shape, span: value.span })
            }
            _ => Err(self.expected("a tensor", value)),
        }
    }

    /// Reports that the operation being checked wants `what` in the place of `value`.
    pub fn expected(&mut self, what: &str, value: &Value) -> super::Reported {
        if let Err(reported) = self.refuse_foreign(value) {
            return reported;
        }
        let message = format!("`{}` expects {what}, found {}", self.operation, value.described());
        self.report(self.offer_tensor(self.diagnostic(Code::TypeMismatch, value.span, message), value))
    }

    /// The same value at another type.
    pub fn retyped(&mut self, value: &Value, ty: Type) -> Inferred {
        let value = self.fixed(value)?;
        if value.ty == ty {
            return Ok(value);
        }
        let followed = value.shape().is_some() && value.shape() == ty.as_tensor().map(|tensor| &tensor.shape);
        let retyped = self.emit(Op::Retype, value.ir.into_iter().collect(), ty);
        Ok(Value { known: if followed { value.known } else { Known::Nothing }, span: value.span, ..retyped })
    }

    /// `dim` as an `i64` scalar.
    pub fn dim_ir(&mut self, dim: &Dim) -> ValueId {
        let inputs = self.sizes_ir(&dim.vars());
        match dim.as_var() {
            Some(var) if var.kind != VarKind::Run => {
                self.trace_size(inputs[0], dim);
                inputs[0]
            }
            _ => self.emit(Op::Dim(dim.clone()), inputs, Type::scalar(Storage::I64)).ir.expect("just emitted"),
        }
    }

    /// `shape` as an `i64` vector.
    pub fn shape_ir(&mut self, shape: &Shape) -> Inferred<ValueId> {
        self.ir(&Value::sizes(shape, self.here))
    }

    /// The values that hold these sizes and runs.
    pub(super) fn sizes_ir(&mut self, vars: &[Var]) -> Vec<ValueId> {
        _ = self.check_ranges(vars);
        vars.iter().map(|var| self.sizes.get(var).copied().unwrap_or_else(|| self.top_level_size(var))).collect()
    }

    /// Goes on building `block`, and gives it back.
    pub(super) fn inside<T>(&mut self, block: Block, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        self.builder.open.push(block);
        let result = build(self);
        (self.builder.open.pop().expect("just pushed"), result)
    }

    /// Builds in the function's own block, so that what is built is in scope for all that follows.
    pub(super) fn at_root<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.builder.open.split_off(1);
        let result = build(self);
        self.builder.open.extend(inner);
        result
    }

    /// `ty`, if it is within the limits on types.
    pub(super) fn within_limits(&mut self, ty: Type) -> Inferred<Type> {
        if let Type::Tensor(tensor) = &ty {
            if tensor.shape.0.len() > limits::RANK {
                let problem = format!("rank {} is past the limit of {}", tensor.shape.0.len(), limits::RANK);
                return self.fail(self.problem(Code::LimitExceeded, problem));
            }
            for dim in tensor.shape.0.iter().filter_map(|extent| extent.as_dim()) {
                self.refuse_fault(dim)?;
            }
        } else if ty.node_count() > limits::TYPE_NODES {
            let problem = format!("this type is past the limit of {} nodes", limits::TYPE_NODES);
            return self.fail(self.problem(Code::LimitExceeded, problem));
        }
        Ok(ty)
    }

    /// The finished function, unless anything failed.
    pub(super) fn finish(&mut self, name: Name, results: &[Value]) -> Option<Arc<Function>> {
        let results = results.iter().map(|result| self.ir(result)).collect::<Inferred<_>>().ok()?;
        let mut body = Block { results, ..std::mem::take(self.builder.block()) };
        body.close_composites(self.builder.types.len());
        let storages = self.generics.iter().filter(|it| it.bound.is_some()).map(|it| it.var.clone()).collect();
        let mut types = std::mem::take(&mut self.builder.types);
        if self.instance.is_some() {
            types.iter_mut().for_each(|ty| *ty = self.chosen.ty(ty));
        }
        let mut sizes: Vec<_> = self.sizes.iter().map(|(var, &holder)| (var.clone(), holder)).collect();
        sizes.sort();
        let function = Arc::new(Function { name, storages, body, types, sizes });
        self.gradients.taken.requests.iter_mut().for_each(|request| request.function = Some(function.clone()));
        (!self.failed).then_some(function)
    }
}
