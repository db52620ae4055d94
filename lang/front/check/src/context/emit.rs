//! Building the IR.

use std::sync::Arc;

use cg_ir::{Constant, Global, Op, Primitive, ValueId};
use cg_source::{Code, Span, limits};
use cg_types::{Dim, Shape, Storage, Type, Var, VarKind};

use super::emitter::Origin;
use super::{Context, Goal, Inferred, Known, Operand, Value};

impl Context<'_> {
    /// Adds a node with one output. Each `?` in the shape of `ty` becomes a fresh size, read from that output.
    pub fn emit(&mut self, op: Op, inputs: Vec<ValueId>, ty: Type) -> Value {
        let output = self.define(ty, Origin::of_node(&op, &inputs, self.span()));
        self.add_node(op, inputs, std::slice::from_ref(&output));
        output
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

    pub fn emit_many(&mut self, op: Op, inputs: Vec<ValueId>, types: Vec<Type>) -> Vec<Value> {
        let origin = Origin::of_node(&op, &inputs, self.span());
        let outputs: Vec<Value> = types.into_iter().map(|ty| self.define(ty, origin.clone())).collect();
        self.add_node(op, inputs, &outputs);
        outputs
    }

    fn add_node(&mut self, op: Op, inputs: Vec<ValueId>, outputs: &[Value]) {
        let assumed = if let [output] = outputs { self.propagate(&op, &inputs, output) } else { Vec::new() };
        if self.emitter.goal() == Goal::Ir {
            let (outputs, span) = (outputs.iter().filter_map(|output| output.ir).collect(), self.span());
            self.emitter.push(op, inputs, outputs, span);
        }
        outputs.iter().for_each(|output| self.read_sizes(output));
        assumed.iter().for_each(|(at, dim)| _ = self.confirm(&outputs[0], *at, dim));
    }

    /// Adds a parameter to the block being built.
    pub fn parameter(&mut self, ty: Type, declared: Span) -> Value {
        let value = self.define(ty, Origin::at(declared));
        self.emitter.block().parameters.extend(value.ir);
        self.read_sizes(&value);
        value
    }

    fn define(&mut self, ty: Type, origin: Origin) -> Value {
        let ty = self.open_unknowns(ty);
        let ir = Some(self.emitter.define(ty.clone(), origin));
        Value { ty, ir, known: Known::Nothing, adapts: false, span: self.here }
    }

    /// Puts `value` in the IR, at its default type.
    pub fn materialise(&mut self, value: &Value) -> Inferred {
        if value.ir.is_some() {
            return Ok(value.clone());
        }
        let fixed = match (&value.known, &value.ty) {
            (Known::Storage(storage), _) => {
                let problem = format!("expected a value, found the storage `{storage}`");
                return self.error_at(Code::TypeMismatch, value.span, problem);
            }
            (Known::Graph(_) | Known::Closure(_), _) => {
                let problem = "a graph can be called or passed on, but not stored or returned";
                return self.error_at(Code::TypeMismatch, value.span, problem);
            }
            (Known::Json(_), _) => {
                return self.error_at(
                    Code::NotConstant,
                    value.span,
                    "a declaration can read only the numbers and strings of a file",
                );
            }
            (Known::Numbers(_), Type::Tensor(tensor)) => return self.lower_numbers(value, &tensor.storage),
            (Known::Text(text), ty) => self.emit(Op::Constant(Constant::Text(text.clone())), Vec::new(), ty.clone()),
            (Known::Parts(parts), ty) => {
                let parts = parts.iter().map(|part| self.materialise(part)).collect::<Inferred<Arc<[Value]>>>()?;
                let packed = self.emit(Op::Pack, parts.iter().filter_map(|part| part.ir).collect(), ty.clone());
                return Ok(Value { span: value.span, ..packed.with_known(Known::Parts(parts)) });
            }
            (_, Type::None) => self.emit(Op::Constant(Constant::None), Vec::new(), Type::None),
            _ => return self.give_up(),
        };
        Ok(Value { known: value.known.clone(), span: value.span, ..fixed })
    }

    pub fn ir(&mut self, value: &Value) -> Inferred<ValueId> {
        value.ir.map_or_else(|| Ok(self.materialise(value)?.ir.expect("a fixed value is in the IR")), Ok)
    }

    /// `value` as a tensor of numbers or `bool`s, with its own storage, which may be a declared one.
    pub fn operand(&mut self, value: &Value) -> Inferred<Operand> {
        let fixed = self.materialise(value)?;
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
        let value = self.materialise(value)?;
        if value.ty == ty {
            return Ok(value);
        }
        let keeps_shape = value.shape().is_some() && value.shape() == ty.as_tensor().map(|tensor| &tensor.shape);
        let retyped = self.emit(Op::Retype, value.ir.into_iter().collect(), ty);
        Ok(Value { known: if keeps_shape { value.known } else { Known::Nothing }, span: value.span, ..retyped })
    }

    /// `dim` as an `i64` scalar.
    pub fn dim_ir(&mut self, dim: &Dim) -> ValueId {
        let inputs = self.sizes_ir(&dim.vars());
        match dim.as_var() {
            Some(var) if var.kind != VarKind::Run => {
                self.note_size(inputs[0], dim);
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
    pub fn sizes_ir(&mut self, vars: &[Var]) -> Vec<ValueId> {
        _ = self.check_ranges(vars);
        vars.iter().map(|var| self.emitter.size(var).unwrap_or_else(|| self.top_level_size(var))).collect()
    }

    /// `ty`, if it is within the limits on types.
    pub fn within_limits(&mut self, ty: Type) -> Inferred<Type> {
        if let Type::Tensor(tensor) = &ty {
            if tensor.shape.0.len() > limits::RANK {
                let problem = format!("rank {} is past the limit of {}", tensor.shape.0.len(), limits::RANK);
                return self.error(Code::LimitExceeded, problem);
            }
            for dim in tensor.shape.0.iter().filter_map(|extent| extent.as_dim()) {
                self.refuse_fault(dim)?;
            }
        } else if ty.node_count() > limits::TYPE_NODES && !ty.is_flat() {
            let problem = format!("this type is past the limit of {} nodes", limits::TYPE_NODES);
            return self.error(Code::LimitExceeded, problem);
        }
        Ok(ty)
    }

    /// The value of a size that an earlier statement named.
    fn top_level_size(&mut self, size: &Var) -> ValueId {
        let owner = size.item().filter(|&owner| owner != self.item).zip(size.name.as_ref());
        if let Some(global) = owner.and_then(|(owner, name)| self.items.export(owner, name)) {
            return self.global(global, &Type::scalar(Storage::I64)).ir.expect("just emitted");
        }
        // Only a mistake leaves a size with no value. If none has been reported, it is the checker's own.
        if owner.is_none() && !self.diagnostics.has_failed() {
            self.report(self.problem(Code::NotConstant, format!("the size `{size}` is not known here")));
        }
        self.diagnostics.fail_quietly();
        self.emit(Op::Pack, Vec::new(), Type::unit()).ir.expect("just emitted")
    }

    /// A top-level binding. It is read once, in the outermost block, so that it is in scope for all that follows.
    pub fn global(&mut self, global: Global, ty: &Type) -> Value {
        let ir = self.emitter.global(global).unwrap_or_else(|| {
            let inner = self.emitter.suspend_inner_blocks();
            let ir = self.emit(Op::Global(global), Vec::new(), ty.clone()).ir.expect("just emitted");
            self.emitter.resume(inner);
            self.emitter.set_global(global, ir);
            ir
        });
        Value { ir: Some(ir), ..Value::pending(self.emitter.type_of(ir).clone(), Known::Nothing, self.here) }
    }

    /// Makes a declaration the origin of the type of `value`, for diagnostics.
    pub fn declared_at(&mut self, value: &Value, span: Span) {
        value.ir.into_iter().for_each(|ir| self.emitter.set_origin(ir, Origin::at(span)));
    }
}
