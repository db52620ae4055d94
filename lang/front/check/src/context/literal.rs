//! Giving literals the element type that their context asks for.

use std::sync::Arc;

use cg_ir::{Check, Constant, Op, Primitive, Scalar, ValueId, ops};
use cg_source::{Code, Diagnostic};
use cg_types::{Class, Condition, DType, Dim, Relation, Shape, Storage, Type, Verdict};

use super::{Context, Inferred, Known, Number, Value};
use crate::interface::{Requirement, RequirementOrigin, Subject};

/// The most elements of a tensor in the IR that are still tracked one by one.
pub(crate) const MAX_TRACKED: usize = 64;

impl Context<'_> {
    /// Materialises a literal at the element type of `storage`, or at its default if that is not numeric. Any other
    /// value is unchanged. The caller reports a mismatch.
    pub fn adapt(&mut self, value: &Value, storage: &Storage) -> Inferred {
        match storage.base() {
            _ if !value.adapts => Ok(value.clone()),
            Storage::Class(Class::Float | Class::Complex) if value.storage() == Some(&Storage::I64) => {
                self.lower_numbers(value, &Storage::F32)
            }
            Storage::Class(_) => self.materialise(value),
            element if element.is(Class::Num) => self.lower_numbers(value, element),
            _ => self.materialise(value),
        }
    }

    /// Puts a value whose numbers are known in the IR, as `storage`, which each must fit.
    pub(super) fn lower_numbers(&mut self, value: &Value, storage: &Storage) -> Inferred {
        let (Some(numbers), Some(shape)) = (value.numbers(), value.shape()) else { return self.give_up() };
        let span = self.shown(value.span);
        self.at(span, |this| {
            for number in numbers {
                this.require_fit(number, storage, None)?;
            }
            let ty = Type::tensor(storage.clone(), shape.clone());
            this.note(span, || (Some(ty.clone()), Subject::Expression));
            let lowered = match numbers.iter().map(|number| constant(number, storage)).collect::<Option<Arc<_>>>() {
                Some(elements) => {
                    let sizes = shape.dims().unwrap_or_default();
                    let shape = sizes.iter().filter_map(|size| Some(size.as_constant()? as usize)).collect();
                    this.emit(Op::Constant(Constant::Tensor { shape, elements }), Vec::new(), ty)
                }
                None => this.assemble(numbers, storage, shape)?,
            };
            let lowered = Value { span: value.span, ..lowered.with_known(still_known(numbers, storage)) };
            this.note_numbers(&lowered, numbers);
            Ok(lowered)
        })
    }

    /// Builds at run time a literal that has dims in it.
    fn assemble(&mut self, numbers: &[Number], storage: &Storage, shape: &Shape) -> Inferred {
        let has_run = numbers.iter().any(|number| matches!(number, Number::Run(_)));
        let mut parts = Vec::new();
        for number in numbers {
            let mut part = self.lower_number(number, storage)?;
            if shape.is_scalar() {
                return Ok(part);
            }
            if has_run && !matches!(number, Number::Run(_)) {
                part = self.stack_scalars(part.ir.into_iter().collect(), storage, &Shape::fixed(&[1]))?;
            }
            parts.extend(part.ir);
        }
        if has_run {
            return self.primitive(Primitive::Concat(ops::Concat { axis: 0 }), parts, storage.clone(), shape.clone());
        }
        self.stack_scalars(parts, storage, shape)
    }

    pub fn stack_scalars(&mut self, parts: Vec<ValueId>, storage: &Storage, shape: &Shape) -> Inferred {
        let flat = Shape::fixed(&[parts.len()]);
        let stacked = self.primitive(Primitive::Stack(ops::Stack { axis: 0 }), parts, storage.clone(), flat)?;
        if shape.0.len() == 1 {
            return Ok(stacked);
        }
        let inputs = vec![self.ir(&stacked)?, self.shape_ir(shape)?];
        self.primitive(Primitive::Reshape, inputs, storage.clone(), shape.clone())
    }

    fn lower_number(&mut self, number: &Number, storage: &Storage) -> Inferred {
        let (ir, natural, shape) = match number {
            Number::Int(dim) if self.is_computed_in_floats(dim, storage) => {
                (self.real_ir(dim)?, Storage::F64, Shape::default())
            }
            Number::Int(dim) if dim.as_constant().is_none() => (self.dim_ir(dim), Storage::I64, Shape::default()),
            Number::Real(ir) => (*ir, Storage::F64, Shape::default()),
            Number::Run(run) => {
                (self.sizes_ir(std::slice::from_ref(run))[0], Storage::I64, Shape::of([Dim::wildcard()]))
            }
            constant => return self.lower_numbers(&Value::number(constant.clone(), self.here), storage),
        };
        if natural != *storage {
            let cast = self.primitive(Primitive::Cast, vec![ir], storage.clone(), shape)?;
            let may_be_f16 = storage.dtype() == Some(DType::F16) || matches!(storage, Storage::Var(_, Class::Float));
            if let Some(narrowed) = cast.ir.filter(|_| natural == Storage::F64 && may_be_f16 && self.is_written_here())
            {
                self.check_finite(ir, narrowed)?;
            }
            return Ok(cast);
        }
        Ok(Value { ir: Some(ir), ..Value::pending(self.emitter.type_of(ir).clone(), Known::Nothing, self.here) })
    }

    fn is_computed_in_floats(&self, dim: &Dim, storage: &Storage) -> bool {
        self.may_overflow(dim) && (storage.is(Class::Float) || storage.is(Class::Complex))
    }

    /// Requires that `number` fits `storage`. `callee` is the requirement that asks for it, if one does.
    pub fn require_fit(
        &mut self,
        number: &Number,
        storage: &Storage,
        callee: Option<RequirementOrigin>,
    ) -> Inferred<()> {
        // An instance is checked at its actual storages, since a contract states no such requirement.
        let bound = self.type_args.storage(storage);
        let storage = if number.vars().is_empty() && bound.dtype().is_some() { &bound } else { storage };
        let fits = match (number, storage.base()) {
            (Number::Bool(_) | Number::Run(_), _) => true,
            (Number::Int(dim), _) if dim.fault().is_some() => return self.refuse_fault(dim),
            (Number::Int(dim), element)
                if self.is_computed_in_floats(dim, element) && element.dtype() != Some(DType::F16) =>
            {
                true
            }
            (_, element) if let Some(dtype) = element.dtype() => match number {
                Number::Int(dim) if dim.as_constant().is_none() => return self.require_dim_fits(dim, dtype, callee),
                _ => fits(number, dtype),
            },
            (_, Storage::Var(_, bound) | Storage::Wide(_, bound)) => {
                let mut candidates = (DType::ALL.into_iter())
                    .filter(|&dtype| Storage::Element(dtype).is(*bound))
                    .map(|dtype| if matches!(storage, Storage::Wide(..)) { dtype.wide() } else { dtype });
                if candidates.clone().all(|dtype| fits(number, dtype)) {
                    return Ok(());
                }
                if matches!(number, Number::Int(_)) || candidates.any(|dtype| fits(number, dtype)) {
                    return self.defer_fit(number, storage, callee);
                }
                false
            }
            _ => false,
        };
        if fits {
            return Ok(());
        }
        let problem = self.misfit(number, storage);
        self.fail(self.cite_requirement(problem, callee))
    }

    fn misfit(&self, number: &Number, storage: &Storage) -> Diagnostic {
        let problem = self.problem(Code::LiteralOutOfRange, format!("{number} does not fit `{storage}`"));
        match storage.dtype().and_then(DType::int_range) {
            _ if storage.is(Class::Int) && number.is_float() => {
                problem.help(format!("`{storage}` holds whole numbers only: `cast` the other side to a float first"))
            }
            Some((low, high)) => problem.help(format!("`{storage}` holds {low} to {high}")),
            None if storage.dtype() == Some(DType::F16) => problem.help("the largest `f16` is 65504"),
            None => problem.help(format!("it would round to infinity in `{storage}`")),
        }
    }

    fn require_dim_fits(&mut self, dim: &Dim, dtype: DType, callee: Option<RequirementOrigin>) -> Inferred<()> {
        let range = if dtype == DType::F16 { Some((-65504, 65504)) } else { dtype.int_range() };
        let Some((low, high)) = range else { return Ok(()) };
        for (relation, bound) in [(Relation::Ge, low), (Relation::Le, high)] {
            if let Some(bound) = i64::try_from(bound).ok().filter(|&bound| bound != i64::MIN && bound != i64::MAX) {
                let condition = Condition::new(dim.clone(), relation, Dim::from(bound));
                let is_for_callers =
                    self.constraints.may_become_requirement(&dim.vars()) && !self.constraints.is_member_body();
                if is_for_callers && self.facts().prove(&condition) == Verdict::Unknown {
                    self.add_requirement(Requirement::Fits(Number::Int(dim.clone()), Storage::Element(dtype)), callee);
                    continue;
                }
                let message = format!("{{left}} does not fit `{dtype}`");
                let fits = self.try_require(condition, Code::LiteralOutOfRange, &message);
                fits.map_err(|problem| self.report(self.cite_requirement(*problem, callee)))?;
            }
        }
        Ok(())
    }

    /// Requires of callers that `number` fits a storage variable, or checks it at run time where they cannot tell.
    fn defer_fit(&mut self, number: &Number, storage: &Storage, callee: Option<RequirementOrigin>) -> Inferred<()> {
        match number {
            Number::Int(dim)
                if dim.as_constant().is_none()
                    && (self.constraints.is_member_body() || !self.constraints.may_become_requirement(&dim.vars())) =>
            {
                let zero = self.ir(&Value::dim(Dim::from(0), self.here))?;
                let witness = self.primitive(Primitive::Cast, vec![zero], storage.clone(), Shape::default())?;
                let inputs = vec![self.dim_ir(dim), self.ir(&witness)?];
                self.effect(Op::Check(Check::Fits), inputs);
            }
            // Any fraction stands for one whose value is not known.
            Number::Real(_) => self.add_requirement(Requirement::Fits(Number::Float(0.5), storage.clone()), callee),
            _ => self.add_requirement(Requirement::Fits(number.clone(), storage.clone()), callee),
        }
        Ok(())
    }
}

pub(crate) fn fits(number: &Number, dtype: DType) -> bool {
    match (number.as_integer(), dtype.int_range(), number.as_float()) {
        (Some(value), Some((low, high)), _) => (low..=high).contains(&value),
        (_, _, Some(value)) => dtype.holds(value),
        _ if number.is_float() => dtype.int_range().is_none(),
        _ => dtype == DType::I64 || (dtype.int_range().is_none() && dtype != DType::F16),
    }
}

fn constant(number: &Number, storage: &Storage) -> Option<Scalar> {
    match number {
        Number::Bool(value) => Some(Scalar::Bool(*value)),
        Number::Float(value) if storage.is(Class::Int) => Some(Scalar::Int(*value as i128)),
        Number::Float(value) => Some(Scalar::Float(*value)),
        other => other.as_integer().map(Scalar::Int),
    }
}

/// What is still known of a literal's elements once it is a tensor of `storage`.
fn still_known(numbers: &[Number], storage: &Storage) -> Known {
    if numbers.len() > MAX_TRACKED || (*storage != Storage::I64 && *storage != Storage::BOOL) {
        return Known::Nothing;
    }
    let whole = |number: &Number| match number {
        Number::Float(value) => Number::integer(*value as i128),
        other => other.clone(),
    };
    Known::Numbers(numbers.iter().map(whole).collect())
}
