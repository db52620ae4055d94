//! Conditions on dims. Each is proved, refuted, left to the graph's callers, or checked at run time.

use cg_ir::{Check, Op};
use cg_source::{Code, Diagnostic};
use cg_types::{Class, Condition, Dim, Extent, Relation, Shape, Storage, Substitution, Type, Var, Verdict};

use super::{Context, Inferred, Items, Number, Reachability, Value};
use crate::interface::{Note, Requirement, RequirementOrigin, Signature, Subject};

/// Whether `dim` is known only at run time.
fn is_unknown(dim: &Dim) -> bool {
    dim.vars().iter().any(|var| var.name.is_none())
}

/// Keeps the user's own number in a bound: `x[5]` requires `N > 5`, and not `N >= 6`.
fn as_strict_as(simple: Condition, written: Relation) -> Condition {
    let (relation, step) = match (written, simple.relation, simple.right.as_constant()) {
        (Relation::Lt | Relation::Gt, Relation::Ge, Some(bound)) if bound > 1 => (Relation::Gt, -1),
        (Relation::Lt | Relation::Gt, Relation::Le, Some(bound)) if bound < i64::MAX => (Relation::Lt, 1),
        _ => return simple,
    };
    Condition::new(simple.left, relation, simple.right + Dim::from(step))
}

impl Context<'_> {
    pub fn proves(&self, left: &Dim, relation: Relation, right: &Dim) -> bool {
        self.facts().proves(left, relation, right)
    }

    /// Requires `condition`. `message` is the error, now or at run time, as a template for [`Condition::explain`].
    pub fn require(&mut self, condition: Condition, code: Code, message: &str) -> Inferred<()> {
        self.try_require(condition, code, message).map_err(|problem| self.report(*problem))
    }

    /// As [`Context::require`], but gives the error back, for labels and help to be added.
    pub fn try_require(&mut self, condition: Condition, code: Code, message: &str) -> Result<(), Box<Diagnostic>> {
        if self.discharge(&condition, code, message) {
            return Ok(());
        }
        Err(Box::new(self.problem(code, condition.explain(message, Dim::clone))))
    }

    /// Constrains two sizes to be equal, and gives the better known of them; or `None`, for the caller to report. In
    /// cg, only a divisibility is left to callers, and only a `?` to run time. `message` is as in `require`.
    pub fn equate(&mut self, left: &Dim, right: &Dim, code: Code, message: &str) -> Option<Dim> {
        if left == right {
            return Some(left.clone());
        }
        self.note_equality(left, right);
        let equality = Condition::new(left.clone(), Relation::Eq, right.clone());
        let equal = match self.facts().prove(&equality) {
            Verdict::True => true,
            _ if self.constraints.reachability() == Reachability::Never => self.discharge(&equality, code, message),
            Verdict::False => false,
            Verdict::Unknown if is_unknown(left) || is_unknown(right) => self.discharge(&equality, code, message),
            Verdict::Unknown if self.dialect.defers_equalities() => self.discharge(&equality, code, message),
            Verdict::Unknown => self.facts().divisibilities(left, right).is_some_and(|conditions| {
                if conditions.iter().all(|condition| self.constraints.may_become_requirement(&condition.vars())) {
                    // `message` speaks of the two sizes, and not of the sides of a divisibility.
                    if self.constraints.is_member_body() {
                        self.check_in_run(equality.clone(), code, message);
                    }
                    conditions.iter().all(|condition| self.discharge(condition, code, &unmet("this", condition)))
                } else {
                    self.discharge(&equality, code, message)
                }
            }),
        };
        equal.then(|| if is_unknown(left) { right.clone() } else { left.clone() })
    }

    /// Proves `condition`, leaves it to callers or checks it at run time, and then assumes it. `false` if it is
    /// refuted.
    fn discharge(&mut self, condition: &Condition, code: Code, message: &str) -> bool {
        self.discharge_with(condition, None, |this| this.check_in_run(condition.clone(), code, message))
    }

    /// `check` emits the run-time check, if one is needed.
    fn discharge_with(
        &mut self,
        condition: &Condition,
        callee: Option<RequirementOrigin>,
        check: impl FnOnce(&mut Self),
    ) -> bool {
        // A dim that is too complex is left to the kernel, which checks its own operands.
        if condition.left.fault().is_some() || condition.right.fault().is_some() {
            return true;
        }
        match self.facts().prove(condition) {
            Verdict::True => return true,
            Verdict::False if self.constraints.reachability() != Reachability::Never => return false,
            Verdict::False | Verdict::Unknown => {}
        }
        let simple = as_strict_as(condition.simplified(), condition.relation);
        let is_requirement = self.constraints.may_become_requirement(&simple.vars());
        if self.dialect.assumes_simplified_form() {
            self.constraints.assume(simple.clone());
        }
        if is_requirement {
            self.add_requirement(Requirement::Holds(simple), callee);
        }
        if !is_requirement || self.constraints.is_member_body() {
            check(self);
        }
        self.constraints.assume(condition.clone());
        true
    }

    /// Checks `condition` at run time, without assuming it.
    pub fn check_in_run(&mut self, condition: Condition, code: Code, message: &str) {
        if condition.left.fault().or(condition.right.fault()).is_none() {
            let inputs = self.sizes_ir(&condition.vars());
            self.effect(Op::Check(Check::Holds { condition, code, message: message.to_owned() }), inputs);
        }
    }

    pub fn add_requirement(&mut self, requirement: Requirement, callee: Option<RequirementOrigin>) {
        let origin = callee.unwrap_or(RequirementOrigin::Line(self.span()));

        let may_replace = self.dialect.keeps_only_tightest_bound() && !self.constraints.is_member_body();
        self.constraints.add(requirement, origin, may_replace);
    }

    /// Requires that `storage` is not complex. For a variable bounded by `num`, each call decides that.
    pub fn require_real(&mut self, storage: &Storage, callee: Option<RequirementOrigin>) -> Inferred<()> {
        match self.type_args.storage(storage).base() {
            Storage::Var(_, Class::Num) | Storage::Wide(_, Class::Num) => {
                self.add_requirement(Requirement::Real(storage.base().clone()), callee);
            }
            complex if complex.is(Class::Complex) => {
                let message = format!("this needs integers or floats, which have an order, found `{complex}`");
                let problem = self.problem(Code::StorageMismatch, message).help("take its `real`, `imag` or `abs`");
                return self.fail(self.cite_requirement(problem, callee));
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks a call against its callee's requirements.
    pub fn meet_requirements(&mut self, callee: &Signature, arguments: &Substitution) -> Inferred<()> {
        for (index, requirement) in callee.requirements.iter().enumerate() {
            let origin = Some(match callee.member.is_some() || callee.declared.item == self.item {
                true => RequirementOrigin::Line(callee.declared),
                false => RequirementOrigin::Callee(callee.declared.item, index),
            });
            match requirement {
                Requirement::Fits(number, storage) => {
                    let number = match number {
                        Number::Int(dim) => Number::Int(arguments.dim(dim)),
                        other => other.clone(),
                    };
                    self.require_fit(&number, &arguments.storage(storage), origin)?;
                }
                Requirement::Real(storage) => self.require_real(&arguments.storage(storage), origin)?,
                Requirement::Holds(general) => {
                    let (name, condition) = (&callee.name, arguments.condition(general));
                    self.refuse_fault(&condition.left)?;
                    self.refuse_fault(&condition.right)?;
                    let message = || unmet(&format!("`{name}`"), general);
                    if !self.discharge_with(&condition, origin, |this| this.check_call(general, arguments, message())) {
                        let message = general.explain(&message(), |dim| arguments.dim(dim));
                        let problem = self.problem(Code::UnmetRequirement, message);
                        return self.fail(self.cite_requirement(problem, origin));
                    }
                }
            }
        }
        Ok(())
    }

    /// Checks a callee's requirement at run time, in the callee's terms, so that a failure can name each size.
    fn check_call(&mut self, general: &Condition, arguments: &Substitution, message: String) {
        let input = |var: Var| match arguments.runs.get(&var) {
            Some(run) => self.shape_ir(run),
            None => Ok(self.dim_ir(&arguments.dim(&Dim::var(var)))),
        };
        if let Ok(inputs) = general.vars().into_iter().map(input).collect::<Inferred<Vec<_>>>() {
            let check = Check::Holds { condition: general.clone(), code: Code::UnmetRequirement, message };
            self.effect(Op::Check(check), inputs);
        }
    }

    pub fn cite_requirement(&self, problem: Diagnostic, origin: Option<RequirementOrigin>) -> Diagnostic {
        cite_requirement(&*self.items, problem, origin)
    }

    /// Checks at run time that a tensor has `shape`.
    pub fn check_shape(&mut self, value: &Value, shape: &Shape, shown: &Type) -> Inferred<()> {
        let run = shape.run().filter(|(_, run)| run.is_wildcard()).map(|(position, _)| position);
        let expected = shape.0.iter().filter_map(|extent| match extent {
            Extent::Run(run) if run.is_wildcard() => None,
            Extent::Dim(dim) if dim.is_wildcard() => Some(Extent::Dim(Dim::from(-1))),
            other => Some(other.clone()),
        });
        let inputs = vec![self.ir(value)?, self.shape_ir(&Shape(expected.collect()))?];
        self.effect(Op::Check(Check::Shape { run, wanted: shown.to_string() }), inputs);
        Ok(())
    }

    /// In a model, notes that every run needs two sizes to be equal, or one of them to be 1.
    pub fn note_equality(&mut self, a: &Dim, b: &Dim) {
        if self.dialect.notes_equalities() && self.constraints.reachability() == Reachability::Always && a != b {
            self.diagnostics.note(|| Note {
                span: self.here,
                ty: None,
                subject: Subject::Equality(a.clone(), b.clone()),
            });
        }
    }
}

/// The message for a requirement that is not met, for [`Condition::explain`] to fill in.
pub(crate) fn unmet(requirer: &str, requirement: &Condition) -> String {
    format!("{requirer} requires `{requirement}`, but here {{sizes}}")
}

/// Labels the line that a requirement comes from. Only an error looks into a callee's body like this.
pub(crate) fn cite_requirement(
    items: &dyn Items,
    problem: Diagnostic,
    mut origin: Option<RequirementOrigin>,
) -> Diagnostic {
    loop {
        match origin {
            Some(RequirementOrigin::Callee(item, index)) => origin = items.requirement_origin(item, index),
            Some(RequirementOrigin::Line(span)) => return problem.label(span, "this is what needs it"),
            None => return problem,
        }
    }
}
