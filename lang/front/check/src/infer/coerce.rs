//! Coercing a value to the type of a port, an annotation or a `var`: up the storage tree, with the same sizes.

use cg_source::{Code, Diagnostic, Span};
use cg_types::{Condition, Dim, Extent, Record, Relation, Storage, TensorType, Type, TypeArgument};

use super::bind::align;
use super::{Checker, Inferred, Known, Reachability, Reported, Value, counted};

/// The target of a coercion, for messages.
pub(super) struct Wanted<'a> {
    pub what: &'a str,
    pub declared: Option<Span>,
}

/// Why one type does not coerce to another.
pub(super) struct Mismatch {
    /// The path to the part that differs, as in `.hidden.w`.
    path: String,
    found: Type,
    wanted: Type,
    pub difference: Difference,
}

pub(super) enum Difference {
    Kind,
    Storage(Storage),
    Rank,
    /// The size that was found, and the one that was wanted.
    Size(Dim, Dim),
}

pub(super) enum Refusal {
    /// With the expression at fault, which may be a part of the whole.
    Mismatch(Box<Mismatch>, Option<Box<Value>>),
    Reported,
}

impl From<Reported> for Refusal {
    fn from(_: Reported) -> Refusal {
        Refusal::Reported
    }
}

fn differs<T>(found: &Type, wanted: &Type, difference: Difference) -> Result<T, Refusal> {
    let mismatch = Mismatch { path: String::new(), found: found.clone(), wanted: wanted.clone(), difference };
    Err(Refusal::Mismatch(Box::new(mismatch), None))
}

impl Refusal {
    fn within(mut self, step: impl FnOnce() -> String) -> Refusal {
        if let Refusal::Mismatch(mismatch, _) = &mut self {
            mismatch.path.insert_str(0, &step());
        }
        self
    }
}

/// How a coercion treats sizes whose equality is neither proved nor refuted.
#[derive(Clone, Copy)]
pub(super) struct Coercion<'a> {
    pub what: &'a str,
    /// With `as`, they are checked at run time. Otherwise only a `?` is.
    pub trusting: bool,
}

impl Checker<'_> {
    /// `value` at the type `target`.
    pub(super) fn coerce(&mut self, value: &Value, target: &Type, wanted: &Wanted<'_>) -> Inferred {
        self.coerce_as(value, target, wanted, false)
    }

    pub(super) fn coerce_as(&mut self, value: &Value, target: &Type, wanted: &Wanted<'_>, trusting: bool) -> Inferred {
        match self.try_coerce(value, target, Coercion { what: wanted.what, trusting }) {
            Ok(value) => self.cx.retyped(&value, target.clone()),
            Err(Refusal::Reported) => self.cx.give_up(),
            Err(Refusal::Mismatch(mismatch, part)) => {
                self.cx.fail(self.mismatch(&mismatch, part.as_deref().unwrap_or(value), wanted))
            }
        }
    }

    /// Checks that `value` fits `target`. Gives it with its literals adapted, but otherwise at its own type.
    pub(super) fn try_coerce(
        &mut self,
        value: &Value,
        target: &Type,
        coercion: Coercion<'_>,
    ) -> Result<Value, Refusal> {
        if target.has_error() {
            return Err(self.cx.diagnostics.fail_quietly().into());
        }
        self.at(value.span, |this| {
            let value = match (&value.known, target) {
                (Known::Parts(parts), _) if value.ir.is_none() => this.coerce_parts(value, parts, target, coercion)?,
                (_, Type::Tensor(tensor)) => this.cx.adapt(value, &tensor.storage)?,
                _ => value.clone(),
            };
            let value = this.cx.materialise(&value)?;
            this.conform(&value.ty, Some(&value), target, coercion).map_err(|refusal| match refusal {
                Refusal::Mismatch(mismatch, None) => Refusal::Mismatch(mismatch, Some(Box::new(value.clone()))),
                other => other,
            })?;
            Ok(value)
        })
    }

    /// A tuple or list that is written out is coerced part by part, so that its literals adapt.
    fn coerce_parts(
        &mut self,
        whole: &Value,
        parts: &[Value],
        target: &Type,
        coercion: Coercion<'_>,
    ) -> Result<Value, Refusal> {
        let (targets, ty): (Vec<&Type>, Type) = match (&whole.ty, target) {
            (Type::Record(found), Type::Record(wanted)) if same_slots(found, wanted) && found.schema.is_none() => {
                (wanted.slots.iter().map(|slot| &slot.ty).collect(), target.clone())
            }
            (Type::List(_, length), Type::List(element, _)) => {
                (vec![element; parts.len()], Type::List(element.clone(), length.clone()))
            }
            _ => return Ok(whole.clone()),
        };
        let mut coerced = Vec::with_capacity(parts.len());
        for (index, (part, target)) in parts.iter().zip(targets).enumerate() {
            let part =
                self.try_coerce(part, target, coercion).map_err(|refusal| refusal.within(|| step(&ty, index)))?;
            let part = self.cx.retyped(&part, target.clone())?;
            coerced.push(self.through_slot(&ty, index, part)?);
        }
        Ok(Value::pending(ty, Known::Parts(coerced.into()), whole.span))
    }

    /// Checks that `found` fits `target`. `value` is needed if `found` has sizes known only at run time.
    pub(super) fn conform(
        &mut self,
        found: &Type,
        value: Option<&Value>,
        target: &Type,
        coercion: Coercion<'_>,
    ) -> Result<(), Refusal> {
        let needs_value = |ty: &Type| ty.vars().iter().any(|var| var.name.is_none());
        match (found, target) {
            _ if found == target => Ok(()),
            (Type::Tensor(tensor), Type::Tensor(wanted)) => self.conform_tensor(tensor, value, wanted, coercion),
            (Type::Record(record), Type::Record(wanted)) if same_slots(record, wanted) => {
                self.conform_arguments(found, target, coercion)?;
                for (index, (slot, wanted)) in record.slots.iter().zip(&wanted.slots).enumerate() {
                    let value = value.filter(|_| slot.ty != wanted.ty && needs_value(&slot.ty));
                    let part = value.map(|value| self.slot_at(value, index)).transpose()?;
                    let ty = part.as_ref().map_or(&slot.ty, |part| &part.ty);
                    self.conform(ty, part.as_ref(), &wanted.ty, coercion)
                        .map_err(|it| it.within(|| step(target, index)))?;
                }
                Ok(())
            }
            (Type::List(element, length), Type::List(wanted, wanted_length)) => {
                self.conform_size(length, wanted_length, (found, target), "its length", coercion)?;
                match value.filter(|_| element != wanted && needs_value(element)) {
                    Some(list) => {
                        self.for_each_element(list, |this, part| this.conform(&part.ty, Some(&part), wanted, coercion))
                    }
                    None => self.conform(element, None, wanted, coercion),
                }
                .map_err(|refusal| refusal.within(|| "[…]".to_owned()))
            }
            (Type::Abstract(a), Type::Abstract(b)) if a.var == b.var && a.is_tangent == b.is_tangent => Ok(()),
            _ => differs(found, target, Difference::Kind),
        }
    }

    fn conform_arguments(&mut self, found: &Type, target: &Type, coercion: Coercion<'_>) -> Result<(), Refusal> {
        for pair in found.arguments().zip(target.arguments()) {
            match pair {
                (TypeArgument::Dim(size), TypeArgument::Dim(wanted)) if !size.is_wildcard() => {
                    self.conform_size(size, wanted, (found, target), "one of its sizes", coercion)?;
                }
                (TypeArgument::Storage(storage), TypeArgument::Storage(wanted)) if storage != wanted => {
                    return differs(found, target, Difference::Storage(wanted.clone()));
                }
                (TypeArgument::Type(ty), TypeArgument::Type(wanted)) => self.conform(ty, None, wanted, coercion)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn conform_tensor(
        &mut self,
        found: &TensorType,
        value: Option<&Value>,
        wanted: &TensorType,
        coercion: Coercion<'_>,
    ) -> Result<(), Refusal> {
        let (found_ty, target) = (Type::Tensor(found.clone()), Type::Tensor(wanted.clone()));
        if !found.storage.flows_into(&wanted.storage) {
            return differs(&found_ty, &target, Difference::Storage(wanted.storage.clone()));
        }
        let aligned = align(&wanted.shape, &found.shape).filter(|alignment| {
            alignment
                .run
                .as_ref()
                .is_none_or(|(run, sizes)| run.is_wildcard() || *sizes.0 == [Extent::Run((*run).clone())])
        });
        let is_rank_open = found.shape.is_unranked()
            || wanted.shape.run().is_some_and(|(_, run)| run.name.is_none() && !run.is_wildcard());
        match (aligned, value) {
            (Some(alignment), _) => alignment.sizes.into_iter().try_for_each(|(axis, wanted, size)| {
                self.conform_size(size, wanted, (&found_ty, &target), &format!("axis {axis}"), coercion)
            }),
            (None, Some(value))
                if is_rank_open || (coercion.trusting && found.shape.run().or(wanted.shape.run()).is_some()) =>
            {
                Ok(self.cx.check_shape(value, &wanted.shape, &target)?)
            }
            (None, _) => differs(&found_ty, &target, Difference::Rank),
        }
    }

    fn conform_size(
        &mut self,
        size: &Dim,
        wanted: &Dim,
        types: (&Type, &Type),
        which: &str,
        coercion: Coercion<'_>,
    ) -> Result<(), Refusal> {
        if size == wanted || wanted.is_wildcard() {
            return Ok(());
        }
        let message = format!("{} expects `{}`, but {which} is {{left}} and not {{right}}", coercion.what, types.1);
        let holds = if coercion.trusting {
            let equality = Condition::new(size.clone(), Relation::Eq, wanted.clone());
            let outer = self.cx.constraints.reachability();
            self.cx.constraints.set_reachability(outer.max(Reachability::Sometimes));
            let holds = self.cx.try_require(equality, Code::FailedCheck, &message).is_ok();
            self.cx.constraints.set_reachability(outer);
            holds
        } else {
            self.cx.equate(size, wanted, Code::FailedCheck, &message).is_some()
        };
        if holds { Ok(()) } else { differs(types.0, types.1, Difference::Size(size.clone(), wanted.clone())) }
    }

    pub(super) fn mismatch(&self, mismatch: &Mismatch, value: &Value, wanted: &Wanted<'_>) -> Diagnostic {
        let Mismatch { path, found, wanted: target, difference } = mismatch;
        let place = if path.is_empty() { String::new() } else { format!(" at `{path}`") };
        let message = format!("{} expects `{target}`{place}, found `{found}`", wanted.what);
        let problem = |code, detail: &str| self.cx.diagnostic(code, value.span, format!("{message}{detail}"));
        let is_whole = value.ty == *found;
        let problem = match difference {
            Difference::Kind => {
                self.explain_kind(self.cx.cite_type(problem(Code::TypeMismatch, ""), value), found, target)
            }
            Difference::Storage(storage) => {
                let problem = self.cx.cite_storage(problem(Code::StorageMismatch, ""), value);
                if is_whole { self.cx.offer_conversion(problem, value, storage) } else { problem }
            }
            Difference::Rank => {
                let rank = |ty: &Type| ty.as_tensor().and_then(|tensor| tensor.shape.rank());
                let detail = rank(found)
                    .zip(rank(target))
                    .map(|(a, b)| format!(": it has {}, and not {b}", counted(a, "axis", "axes")));
                self.cx.cite_type(problem(Code::RankMismatch, &detail.unwrap_or_default()), value)
            }
            Difference::Size(size, other) => {
                let problem =
                    self.cx.cite_size(problem(Code::ShapeMismatch, &format!(": {size} is not {other}")), value, size);
                match is_whole && is_transpose(found, target) {
                    true => problem.help("it would fit if transposed").surround(
                        self.cx.span_of(value.span),
                        "transpose(",
                        ")",
                    ),
                    false => problem,
                }
            }
        };
        match wanted.declared.filter(|declared| !self.is_built_in(declared.item)) {
            Some(declared) => problem.label(declared, "expected because of this"),
            None => problem,
        }
    }

    fn explain_kind(&self, problem: Diagnostic, found: &Type, target: &Type) -> Diagnostic {
        match (found, target) {
            _ if found.is_unit() => problem.help("a block's value is its last expression, and this has none"),
            _ if found.to_string() == target.to_string() => problem.help("these are two different schemas of one name"),
            (Type::List(..), Type::Tensor(_)) => problem.help("`stack` makes a tensor of a list"),
            _ => problem,
        }
    }
}

/// Whether two records are of one schema, or are tuples whose names do not disagree.
pub(super) fn same_slots(found: &Record, wanted: &Record) -> bool {
    let schema = |record: &Record| record.schema.as_ref().map(|schema| (schema.item, schema.is_tangent));
    let agree = |(a, b): (&cg_types::Slot, &cg_types::Slot)| a.name.is_none() || b.name.is_none() || a.name == b.name;
    schema(found) == schema(wanted)
        && found.slots.len() == wanted.slots.len()
        && found.slots.iter().zip(&wanted.slots).all(agree)
}

fn step(whole: &Type, index: usize) -> String {
    match whole {
        Type::Record(record) => format!(".{}", record.key(index)),
        _ => format!("[{index}]"),
    }
}

fn is_transpose(found: &Type, target: &Type) -> bool {
    let shapes = found.as_tensor().zip(target.as_tensor());
    shapes.is_some_and(|(found, target)| found.shape.0.len() == 2 && found.shape.0.iter().rev().eq(&target.shape.0))
}
