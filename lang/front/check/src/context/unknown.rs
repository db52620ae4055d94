//! Sizes that are known only at run time.
//!
//! In a written type, `?` is a wildcard for any size. A tensor value never has one in its shape: each `?` in a node's
//! output is *opened* into a fresh variable, whose value is read from the tensor. Inside a tuple, schema or list, it
//! stays until the part is taken out. A type that leaves the block that made its variables is *closed*: they become `?`
//! again.

use cg_ir::{Op, Primitive, ops};
use cg_source::Code;
use cg_types::{Dim, DimFault, Extent, Shape, Storage, Type, Var, VarKind};

use super::{Context, Inferred, Number, Value};

pub(crate) fn has_wildcard(ty: &Type) -> bool {
    ty.vars().iter().any(Var::is_wildcard)
}

impl Context<'_> {
    pub(super) fn open_unknowns(&mut self, mut ty: Type) -> Type {
        match &mut ty {
            Type::Tensor(tensor) if tensor.shape.has_wildcard() => {
                for extent in tensor.shape.0.iter_mut() {
                    match extent {
                        Extent::Dim(dim) if dim.is_wildcard() => {
                            *dim = Dim::var(self.constraints.fresh(None, VarKind::Size))
                        }
                        Extent::Run(run) if run.is_wildcard() => *run = self.constraints.fresh(None, VarKind::Run),
                        _ => {}
                    }
                }
            }
            Type::List(_, length) if length.is_wildcard() => {
                *length = Dim::var(self.constraints.fresh(None, VarKind::Size))
            }
            _ => {}
        }
        ty
    }

    /// Reads the new sizes in the type of `value`. Doing so now lets the value be updated in place later.
    pub(super) fn read_sizes(&mut self, value: &Value) {
        let Some(ir) = value.ir else { return };
        let item = self.item;
        let mut read = |var: Option<&Var>, op: Op| {
            let Some(var) = var.filter(|var| var.item() == Some(item) && self.emitter.size(var).is_none()) else {
                return;
            };
            let shape = if var.kind == VarKind::Run { Shape::of([Dim::wildcard()]) } else { Shape::default() };
            let size = self.emit_from(op, ir, Type::tensor(Storage::I64, shape));
            self.emitter.set_size(var.clone(), size);
        };
        match &value.ty {
            Type::Tensor(tensor) => {
                for (position, extent) in tensor.shape.0.iter().enumerate() {
                    let (var, primitive) = match extent {
                        Extent::Dim(dim) => {
                            (dim.as_var(), Primitive::Size(ops::SizeOf { axis: tensor.shape.axis(position) }))
                        }
                        Extent::Run(run) => {
                            let skip_back = tensor.shape.0.len() - position - 1;
                            (Some(run), Primitive::Shape(ops::ShapeOf { skip_front: position, skip_back }))
                        }
                    };
                    read(var, Op::Primitive(primitive));
                }
            }
            Type::List(_, length) => read(length.as_var(), Op::Length),
            _ => {}
        }
    }

    fn emit_from(&mut self, op: Op, input: cg_ir::ValueId, ty: Type) -> cg_ir::ValueId {
        self.emit(op, vec![input], ty).ir.expect("just emitted")
    }

    /// An integer scalar as a dim. One computed from data gets a variable of its own, the same each time.
    pub fn integer(&mut self, value: &Value) -> Inferred<Dim> {
        if !value.is_scalar()
            || !value.storage().is_some_and(|storage| value.adapts || storage.is(cg_types::Class::Int))
        {
            return Err(self.expected("an integer", value));
        }
        if let Some(Number::Int(dim)) = value.as_number() {
            return Ok(dim.clone());
        }
        let value = self.adapt(value, &Storage::I64)?;
        if let Some(whole) = value.as_number().and_then(Number::as_integer) {
            return Ok(Dim::from(whole as i64));
        }
        let mut ir = self.ir(&value)?;
        if value.storage().map(Storage::base) != Some(&Storage::I64) {
            ir = self.emit_from(Op::Primitive(Primitive::Cast), ir, Type::scalar(Storage::I64));
        }
        Ok(Dim::var(self.emitter.integer(ir, || self.constraints.fresh(None, VarKind::Integer))))
    }

    /// A fresh size with the value of `dim`, which hides the formula from the prover.
    pub fn opaque_size(&mut self, dim: &Dim) -> Dim {
        let (ir, var) = (self.dim_ir(dim), self.constraints.fresh(None, VarKind::Size));
        self.emitter.set_size(var.clone(), ir);
        Dim::var(var)
    }

    /// Reports a dim that overflowed or divided by zero. One that is only too complex passes, and becomes `?`.
    pub fn refuse_fault(&mut self, dim: &Dim) -> Inferred<()> {
        match dim.fault() {
            Some(DimFault::Overflow) => self.error(Code::InvalidDim, "this size overflows `i64`"),
            Some(DimFault::DivisionByZero) => self.error(Code::DivisionByZero, "division by zero"),
            Some(DimFault::TooComplex) | None => Ok(()),
        }
    }
}
