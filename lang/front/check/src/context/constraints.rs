//! An item's variables, what is known of them, and what it requires of its callers.

use std::mem;

use cg_source::{ItemId, Name, limits};
use cg_types::{Condition, Facts, Owner, Relation, Type, Var, VarKind, Verdict};

use crate::interface::{Generic, Requirement, RequirementOrigin};
use crate::value::forget;

/// Whether the code being checked runs. Only code that always does may add requirements, and dead code refutes nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reachability {
    #[default]
    Always,
    Sometimes,
    Never,
}

/// What holds at one point in the code.
#[derive(Clone, Default)]
pub(crate) struct Assumptions {
    pub facts: Facts,
    reachability: Reachability,
}

#[derive(Clone)]
pub(crate) struct Constraints {
    item: ItemId,
    var_count: u32,
    /// The variables that callers fill in. Only these may appear in a requirement.
    generics: Vec<Generic>,
    assumptions: Assumptions,
    requirements: Vec<(Requirement, RequirementOrigin)>,
    has_callers: bool,
    is_member_body: bool,
}

pub(crate) struct Snapshot(Facts, usize);

impl Constraints {
    pub fn new(item: ItemId, has_callers: bool) -> Constraints {
        let (generics, assumptions, requirements) = Default::default();
        Constraints { item, var_count: 0, generics, assumptions, requirements, has_callers, is_member_body: false }
    }

    /// Keeps new variables apart from those that checking the item itself made.
    pub fn skip_item_vars(&mut self) {
        self.var_count = u32::MAX / 2;
    }

    pub fn fresh(&mut self, name: Option<Name>, kind: VarKind) -> Var {
        self.var_count += 1;
        Var { name, owner: Owner::Item(self.item), index: self.var_count - 1, kind }
    }

    pub fn var_count(&self) -> u32 {
        self.var_count
    }

    /// `ty` without the variables made since [`Constraints::var_count`] was `mark`.
    pub fn closed(&self, ty: &Type, mark: u32) -> Type {
        forget(ty, |var| var.item() == Some(self.item) && var.index >= mark)
    }

    pub fn generics(&self) -> &[Generic] {
        &self.generics
    }

    pub fn is_generic(&self, var: &Var) -> bool {
        self.generics.iter().any(|generic| generic.var == *var)
    }

    pub fn declare(&mut self, generic: Generic) {
        self.generics.push(generic);
    }

    /// Sorts all but the first `count` generics.
    pub fn sort_generics(&mut self, count: usize, key: impl FnMut(&Generic) -> usize) {
        self.generics[count..].sort_by_cached_key(key);
    }

    pub fn truncate_generics(&mut self, count: usize) {
        self.generics.truncate(count);
    }

    pub fn facts(&self) -> &Facts {
        &self.assumptions.facts
    }

    pub fn assume(&mut self, condition: Condition) {
        self.assumptions.facts.assume(condition);
    }

    pub fn reachability(&self) -> Reachability {
        self.assumptions.reachability
    }

    pub fn set_reachability(&mut self, reachability: Reachability) {
        self.assumptions.reachability = reachability;
    }

    /// The assumptions of nested code that runs only where `conditions` hold, and no more often than `at_most`.
    pub fn given(&self, conditions: Vec<Condition>, at_most: Reachability) -> Assumptions {
        let (mut facts, mut reachability) = (self.facts().clone(), self.reachability().max(at_most));
        for condition in conditions {
            match facts.prove(&condition) {
                Verdict::False => reachability = Reachability::Never,
                Verdict::Unknown => facts.assume(condition),
                Verdict::True => {}
            }
        }
        Assumptions { facts, reachability }
    }

    pub fn replace_assumptions(&mut self, assumptions: Assumptions) -> Assumptions {
        mem::replace(&mut self.assumptions, assumptions)
    }

    pub fn requirements(&self) -> &[(Requirement, RequirementOrigin)] {
        &self.requirements
    }

    /// Whether a condition on `vars` can be left to callers.
    pub fn may_become_requirement(&self, vars: &[Var]) -> bool {
        self.has_callers
            && self.reachability() == Reachability::Always
            && self.requirements.len() < limits::REQUIREMENTS
            && vars.iter().all(|var| self.is_generic(var))
    }

    /// With `may_replace`, it takes the place of a looser bound on the same dim.
    pub fn add(&mut self, requirement: Requirement, origin: RequirementOrigin, may_replace: bool) {
        match self.requirements.iter().position(|(known, _)| may_replace && is_tighter(&requirement, known)) {
            Some(looser) => self.requirements[looser] = (requirement, origin),
            None if self.requirements.iter().any(|(known, _)| *known == requirement) => {}
            None => self.requirements.push((requirement, origin)),
        }
    }

    /// Whether this is the body of a graph of a contract or an impl. Its callers see only the contract, so its
    /// requirements are checked at run time too. They serve to refuse early a binding that refutes them.
    pub fn is_member_body(&self) -> bool {
        self.is_member_body
    }

    pub fn enter_member_body(&mut self) {
        self.is_member_body = true;
    }

    /// Goes on to a graph inside this one. It knows all that is known here, and has generics and callers of its own.
    pub fn enter_local_graph(&mut self) -> Constraints {
        let assumptions = Assumptions { facts: self.facts().clone(), ..Assumptions::default() };
        mem::replace(self, Constraints { var_count: self.var_count, assumptions, ..Constraints::new(self.item, true) })
    }

    pub fn leave_local_graph(&mut self, outer: Constraints) {
        *self = Constraints { var_count: self.var_count, ..outer };
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.facts().clone(), self.requirements.len())
    }

    pub fn roll_back(&mut self, Snapshot(facts, requirements): Snapshot) {
        self.assumptions.facts = facts;
        self.requirements.truncate(requirements);
    }
}

/// Whether both bound one dim by a constant, from the same side, and `new` allows less.
fn is_tighter(new: &Requirement, old: &Requirement) -> bool {
    let (Requirement::Holds(new), Requirement::Holds(old)) = (new, old) else { return false };
    let bounds = new.right.as_constant().zip(old.right.as_constant());
    let is_alike = new.left == old.left && new.relation == old.relation && new.relation != Relation::Ne;
    is_alike && bounds.is_some_and(|(tight, loose)| tight != loose && new.relation.holds(tight, loose))
}
