//! Assignment to a `var`, or to a part of one. It makes a new value; the evaluator reuses the old one's memory.

use cg_ir::{Op, with_stack};
use cg_source::{Code, Name};
use cg_syntax::ast::{self, BinaryOp, Expr, ExprKind};
use cg_types::Type;

use super::coerce::Wanted;
use super::slots::Part;
use super::{Checker, Inferred, Value};
use crate::builtins;

/// One step from a `var` to the part that is assigned.
struct Step {
    whole: Value,
    part: Part,
}

impl Checker<'_> {
    pub(super) fn assign(&mut self, target: &Expr, op: Option<BinaryOp>, value: &Expr) -> Inferred<()> {
        match (&target.kind, op) {
            (ExprKind::Tuple(parts), None) => {
                let hint = self.names_to_load(parts, value);
                self.expr(value, hint.as_ref()).and_then(|value| self.assign_parts(target, value))
            }
            _ => self.assign_with(target, op, |this, hint| this.expr(value, hint)),
        }
    }

    /// `(model, step) = load(…)` asks the file for the names and the types of those `var`s.
    fn names_to_load(&self, targets: &[ast::Arg], value: &Expr) -> Option<Type> {
        let slot = |target: &ast::Arg| match &target.value.kind {
            ExprKind::Name(name) => Some((name.clone(), self.locals.named(name, target.value.span)?.var_type.clone()?)),
            _ => None,
        };
        let slots = targets.iter().map(slot).collect::<Option<Vec<_>>>();
        slots.filter(|_| self.is_load(value)).map(Type::named_tuple)
    }

    /// `(a, b) = …`, where `_` leaves a part out.
    fn assign_parts(&mut self, target: &Expr, value: Value) -> Inferred<()> {
        match &target.kind {
            ExprKind::Name(name) if name == "_" => Ok(()),
            ExprKind::Tuple(targets) if targets.iter().all(|part| part.name.is_none()) => {
                let parts = self.take_apart(&value, targets.len(), self.cx.shown(target.span))?;
                targets.iter().zip(parts).try_for_each(|(target, part)| self.assign_parts(&target.value, part))
            }
            _ => self.assign_with(target, None, |_, _| Ok(value)),
        }
    }

    fn assign_with(
        &mut self,
        target: &Expr,
        op: Option<BinaryOp>,
        value: impl FnOnce(&mut Self, Option<&Type>) -> Inferred,
    ) -> Inferred<()> {
        let mut steps = Vec::new();
        let walked = self.walk_to(target, op.is_some(), &mut steps);
        let hint = match (&walked, steps.last()) {
            (Ok((var, _)), None) => self.locals[*var].var_type.clone(),
            (Ok(_), Some(step)) => Some(part_type(step)),
            (Err(_), _) => None,
        };
        let value = value(self, hint.as_ref());
        self.gradients.has_gap |= walked.is_err();
        let (var, old) = walked?;
        let assigned = value.and_then(|mut value| {
            if let (Some(op), Some(old)) = (op, old) {
                value = Value { span: self.cx.here, ..self.apply_operator(op, old, value)? };
            }
            let value = steps.into_iter().rev().try_fold(value, |part, step| self.replace_part(step, part))?;
            self.widen(var, &value);
            if let Some(retyped) = self.retype_var(var, &value) {
                return retyped;
            }
            let local = &self.locals[var];
            let (what, declared, ty) = (format!("the `var` `{}`", local.name), local.declared, local.var_type.clone());
            let wanted = Wanted { what: &what, declared: Some(declared) };
            self.coerce(&value, &ty.unwrap_or(Type::Error), &wanted).and_then(|value| self.distinct(value))
        });
        self.gradients.has_gap |= assigned.is_err();
        let local = &mut self.locals[var].value;
        // After a mistake the `var` keeps its type, but its value is unknown.
        *local = assigned.clone().unwrap_or_else(|_| local.clone().with_known(super::Known::Nothing));
        if matches!(target.kind, ExprKind::Name(_)) {
            self.record(var);
        }
        assigned.map(drop)
    }

    /// Follows `target` from its `var`. Gives that local's position and, if `read`, the value that is there now.
    fn walk_to(&mut self, target: &Expr, read: bool, steps: &mut Vec<Step>) -> Inferred<(usize, Option<Value>)> {
        self.at(self.cx.shown(target.span), |this| {
            let (ExprKind::Slot { of, .. } | ExprKind::Index { of, .. }) = &target.kind else {
                let var = this.assignable(target)?;
                return Ok((var, read.then(|| this.expr(target, None)).transpose()?));
            };
            let (var, whole) = with_stack(|| this.walk_to(of, true, steps))?;
            let whole = whole.ok_or(super::Reported)?;
            let part = match &target.kind {
                ExprKind::Slot { name, .. } => Part::Slot(this.slot_position(&whole, name)?),
                ExprKind::Index { subscripts, .. } => {
                    this.subscripts(subscripts).and_then(|it| this.part_named(&whole, it))?
                }
                _ => return this.cx.give_up(),
            };
            let old = read.then(|| this.read_part(&whole, &part)).transpose()?;
            steps.push(Step { whole, part });
            Ok((var, old.map(|old| Value { span: this.cx.here, ..old })))
        })
    }

    fn assignable(&mut self, target: &Expr) -> Inferred<usize> {
        let name: &Name = match &target.kind {
            ExprKind::Name(name) => name,
            ExprKind::Error => return self.cx.give_up(),
            _ => {
                return self.cx.error(Code::NotAssignable, "only a `var`, or a part of one, can be assigned");
            }
        };
        let declared = match (self.locals.find(name, target.span), self.find_binding(name)) {
            (Some(position), _) => match &self.locals[position].var_type {
                Some(Type::Error) => return self.cx.give_up(),
                Some(_) if position < self.enclosure.outer_locals && self.expansion.is_none() => {
                    let problem = self
                        .cx
                        .problem(Code::NotAssignable, format!("a graph cannot assign `{name}`, which is outside it"));
                    return self.cx.fail(problem.help("return the new value instead"));
                }
                Some(_) => return Ok(position),
                None => self.locals[position].declared,
            },
            (None, Some(statement)) => {
                let (_, export) = self.export(statement, name, self.cx.here)?;
                if export.mutable {
                    let message = format!("only the script's own statements can assign `{name}`");
                    let problem = self.cx.problem(Code::NotAssignable, message);
                    let problem = problem.label(export.declared, "declared here").help("return the new value instead");
                    return self.cx.fail(problem);
                }
                export.declared
            }
            (None, None) => return self.cx.fail(self.unknown_target(name)),
        };
        let problem =
            self.cx.problem(Code::NotAssignable, format!("`{name}` is not a `var`, so it cannot be assigned"));
        let help = format!("declare it with `var {name} = …`, or bind the name anew with `let {name} = …`");
        self.cx.fail(problem.label(declared, "bound here").help(help))
    }

    fn replace_part(&mut self, step: Step, part: Value) -> Inferred {
        let ty = part_type(&step);
        let (op, mut inputs, declared) = match (&step.part, &step.whole.ty) {
            (Part::Elements(subscripts), _) => {
                self.cx.name_operation("[…] =");
                return builtins::update(&mut self.cx, &step.whole, subscripts, &part);
            }
            (Part::Slot(index), Type::Record(record)) => {
                (Op::SetSlot(*index), Vec::new(), self.slot_span(record, *index))
            }
            (Part::Slot(_), _) => return self.cx.give_up(),
            (Part::Element(index), _) => (Op::SetElement, vec![self.cx.dim_ir(index)], None),
        };
        let part = self.coerce(&part, &ty, &Wanted { what: "the part that is assigned", declared })?;
        inputs.insert(0, self.cx.ir(&step.whole)?);
        inputs.push(self.cx.ir(&part)?);
        Ok(self.cx.emit(op, inputs, step.whole.ty))
    }
}

/// The type of the part; for a tensor's elements, only its storage is of use.
fn part_type(step: &Step) -> Type {
    match (&step.whole.ty, &step.part) {
        (Type::Record(record), Part::Slot(index)) => record.slots[*index].ty.clone(),
        (Type::List(element, _), _) => Type::clone(element),
        (whole, _) => whole.clone(),
    }
}
