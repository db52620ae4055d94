//! Binding a schema to a slot: resolving its impl, and checking that impl's ports against the slot's.

use cg_ir::with_stack;
use cg_source::{Code, Diagnostic, ItemId, Span};
use cg_types::{Class, SchemaName, Storage, Substitution, Type, TypeArgument, Var, Verdict};

use super::bind::{Binder, has_open_argument};
use super::coerce::{Coercion, Refusal};
use super::{Checker, Inferred, Number, Value, unmet};
use crate::db::{self, Module};
use crate::instances::Target;
use crate::interface::{Contract, Generic, Impl, Interface, Requirement, substitution};
use crate::names;

/// The contract that a value implements, with its arguments.
#[derive(Clone)]
pub(super) struct Resolved<'db> {
    pub contract: SchemaName,
    /// The impl and its variables, unless the value is itself a slot.
    pub implementation: Option<(&'db Impl, Substitution)>,
}

impl Resolved<'_> {
    fn leaves_open(&self, var: &Var) -> bool {
        let Some((implementation, values)) = &self.implementation else { return false };
        implementation.generics.iter().any(|own| own.var == *var) && !values.binds(var)
    }

    /// Decides the impl's open variables from what is asked for at these positions of the contract.
    fn narrow<'a>(&mut self, asked: impl Iterator<Item = (usize, &'a TypeArgument)>, value: &Value) {
        let Some((implementation, values)) = &mut self.implementation else { return };
        let mut open = Binder::new(&implementation.generics, false);
        for (index, argument) in asked {
            open.argument(&implementation.contract.arguments[index], argument, value);
        }
        std::mem::swap(values, &mut open.values);
        open.fill_from(values);
        *values = open.values;
        self.contract = values.named(&implementation.contract);
    }
}

fn variables(argument: &TypeArgument) -> Vec<Var> {
    match argument {
        TypeArgument::Dim(dim) => dim.vars(),
        TypeArgument::Storage(storage) => Type::scalar(storage.clone()).vars().into_iter().collect(),
        TypeArgument::Type(ty) => ty.vars().into_iter().collect(),
    }
}

impl<'db> Checker<'db> {
    /// The impls in `module` for `schema`, of the contract `only` if one is given. A broken impl is `None`.
    pub(super) fn impls_in(
        &self,
        module: Module,
        schema: &SchemaName,
        only: Option<&SchemaName>,
    ) -> Vec<Option<&'db Impl>> {
        let named = names::impls_for(self.db, module, schema.name.clone()).iter();
        let items = named.filter(|(contract, _)| only.is_none_or(|only| only.name == *contract));
        let impls = items.map(|(_, item)| match self.interface(*item) {
            Interface::Impl(implementation) => Some(&**implementation),
            _ => None,
        });
        let is_it = |it: &&Impl| {
            it.schema.schema().is_some_and(|own| own.item == schema.item)
                && only.is_none_or(|only| only.item == it.contract.item)
        };
        impls.filter(|it| it.as_ref().is_none_or(is_it)).collect()
    }

    pub(super) fn module_of(&self, item: ItemId) -> Module {
        self.db.item(item).module(self.db)
    }

    /// Resolves the impl of `wanted` for `value`. The impl's variables that its schema does not decide stay open.
    pub(super) fn resolve_impl(&mut self, value: &Value, wanted: &SchemaName) -> Inferred<Resolved<'db>> {
        let key = (value.ty.clone(), wanted.item);
        if let Some(offer) = self.impls.resolved.as_ref().and_then(|resolved| resolved.get(&key)) {
            return Ok(offer.clone());
        }
        let is_outermost = self.impls.resolved.is_none();
        self.impls.resolved.get_or_insert_default();
        let offer = self.find_impl(value, wanted);
        if is_outermost {
            self.impls.resolved = None;
        } else if let (Some(resolved), Ok(offer)) = (&mut self.impls.resolved, &offer) {
            resolved.insert(key, offer.clone());
        }
        offer
    }

    fn find_impl(&mut self, value: &Value, wanted: &SchemaName) -> Inferred<Resolved<'db>> {
        let found = match (&value.ty, value.ty.schema()) {
            (Type::Abstract(slot), _) => {
                match slot.contracts.iter().find(|own| own.item == wanted.item && !slot.is_tangent) {
                    Some(own) => return Ok(Resolved { contract: own.clone(), implementation: None }),
                    None => None,
                }
            }
            (_, Some(schema)) if !schema.is_tangent => {
                let mut impls = [schema.item, wanted.item]
                    .into_iter()
                    .flat_map(|item| self.impls_in(self.module_of(item), schema, Some(wanted)));
                impls.next()
            }
            _ => None,
        };
        let implementation = match found {
            Some(Some(implementation)) => implementation,
            Some(None) => return self.cx.give_up(),
            None => return self.cx.fail(self.no_impl(value, wanted)),
        };
        for (name, statement) in names::bindings_behind(self.db, self.db.item(implementation.declared.item)) {
            self.read_binding(name, *statement);
        }
        if value.ty.schema().is_some_and(has_open_argument) {
            let message = format!("a contract port needs to know each size of `{}`", value.ty);
            let problem = self.cx.diagnostic(Code::BindingMismatch, value.span, message);
            return self.cx.fail(problem.help("pass the value by itself, or name its sizes in a `let` first"));
        }
        let mut binder = Binder::new(&implementation.generics, false);
        binder.types(&implementation.schema, &value.ty, value);
        with_stack(|| self.settle_contracts(&mut binder).and_then(|()| self.check_bindings(&binder)))?;
        let target = binder.so_far(&implementation.schema);
        match self.conform(&value.ty, None, &target, Coercion { what: "the impl", trusting: false }) {
            Ok(()) => Ok(Resolved {
                contract: binder.values.named(&implementation.contract),
                implementation: Some((implementation, binder.values)),
            }),
            Err(Refusal::Reported) => self.cx.give_up(),
            Err(Refusal::Mismatch(..)) => {
                let label = format!("this impl is only for `{}`", implementation.schema);
                self.cx.fail(self.no_impl(value, wanted).label(implementation.declared, label))
            }
        }
    }

    fn no_impl(&self, value: &Value, wanted: &SchemaName) -> Diagnostic {
        let (ty, contract) = (&value.ty, &wanted.name);
        let mut problem =
            self.cx.diagnostic(Code::MissingImpl, value.span, format!("`{ty}` has no impl of `{contract}`"));
        if let Some(declared) = self.contract_of(wanted).map(|contract| contract.declared) {
            problem = problem.label(declared, "the contract");
        }
        match (ty, ty.schema()) {
            (Type::Abstract(_), _) => problem.help(format!(
                "a port offers only the contract that it is declared with; here that must be `{contract}`"
            )),
            (_, Some(_)) => problem.help(format!("write one: `impl {wanted} for {ty} {{ … }}`")),
            _ => problem.help("only a schema's value can be passed to a contract port"),
        }
    }

    /// Decides variables from the impls of the schemas that are bound so far.
    pub(super) fn bind_contracts(&mut self, binder: &mut Binder<'_>) -> Inferred<()> {
        while let Some((generic, decider)) = binder.next_slot() {
            self.bind_from_impl(binder, generic, &decider)?;
        }
        Ok(())
    }

    /// As [`Checker::bind_contracts`], once all else has been matched. An impl may tie arguments that its schema leaves
    /// open, as `impl<D> Layer<D, D> for Relu` does, so that what is known of one decides another.
    pub(super) fn settle_contracts(&mut self, binder: &mut Binder<'_>) -> Inferred<()> {
        self.bind_contracts(binder)?;
        let decided = |binder: &Binder<'_>| binder.values.dims.len() + binder.values.storages.len();
        while binder.undecided().is_some() {
            let before = decided(binder);
            binder.slots().iter().try_for_each(|(generic, decider)| self.bind_from_impl(binder, generic, decider))?;
            if decided(binder) == before {
                break;
            }
        }
        Ok(())
    }

    /// `values`, with the generics of `general` that its schema arguments' impls decide.
    pub(super) fn implied_arguments(
        &mut self,
        general: &SchemaName,
        generics: &[Generic],
        values: Substitution,
    ) -> Inferred<Substitution> {
        let mut binder = Binder::new(generics, false);
        binder.deciders.extend(values.types.keys().map(|var| (var.clone(), Value::error(self.cx.here))));
        binder.values = values;
        self.settle_contracts(&mut binder)?;
        let Some(open) = binder.undecided() else { return Ok(binder.values) };
        let problem =
            self.cx.problem(Code::UnboundVariable, format!("nothing here decides the `{}` of `{general}`", open.var));
        self.cx.fail(problem.help("write out all of its arguments"))
    }

    fn bind_from_impl(&mut self, binder: &mut Binder<'_>, slot: &Generic, decider: &Value) -> Inferred<()> {
        slot.contracts.iter().try_for_each(|wanted| self.bind_from_contract(binder, wanted, decider))
    }

    fn bind_from_contract(&mut self, binder: &mut Binder<'_>, wanted: &SchemaName, decider: &Value) -> Inferred<()> {
        let is_decided = |argument: &TypeArgument| {
            variables(argument).iter().all(|var| !binder.owns(var) || binder.values.binds(var))
        };
        let known: Vec<bool> = wanted.arguments.iter().map(is_decided).collect();
        let (mut offer, asked) = (self.resolve_impl(decider, wanted)?, binder.values.named(wanted));
        offer.narrow(asked.arguments.iter().enumerate().filter(|(index, _)| known[*index]), decider);
        for (pattern, offered) in wanted.arguments.iter().zip(&offer.contract.arguments) {
            let is_open = variables(offered).iter().any(|var| offer.leaves_open(var));
            match (pattern, offered) {
                // An impl for any tensor decides nothing. The other arguments do, or else any storage will serve.
                (TypeArgument::Storage(pattern), TypeArgument::Storage(Storage::Class(class))) => {
                    binder.literal(pattern, &some_storage(*class));
                }
                (TypeArgument::Storage(pattern), TypeArgument::Storage(Storage::Var(_, class))) if is_open => {
                    binder.literal(pattern, &some_storage(*class));
                }
                _ if is_open => {}
                _ => _ = binder.argument(pattern, offered, decider),
            }
        }
        Ok(())
    }

    /// Checks each bound schema against its slot, now that the slot's arguments are decided.
    pub(super) fn check_bindings(&mut self, binder: &Binder<'_>) -> Inferred<()> {
        for (generic, value) in binder.slots() {
            for wanted in &generic.contracts {
                self.check_binding(&value, &binder.values.named(wanted), generic.declared)?;
            }
        }
        Ok(())
    }

    /// Gives the impl with all its variables decided, or `None` if the value is itself a slot.
    pub(super) fn check_binding(
        &mut self,
        value: &Value,
        wanted: &SchemaName,
        slot: Span,
    ) -> Inferred<Option<(&'db Impl, Substitution)>> {
        let (mut offer, Some(contract)) = (self.resolve_impl(value, wanted)?, self.contract_of(wanted)) else {
            return self.cx.give_up();
        };
        offer.narrow(wanted.arguments.iter().enumerate(), value);
        for ((generic, offered), asked) in
            contract.generics.iter().zip(&offer.contract.arguments).zip(&wanted.arguments)
        {
            if !self.at(value.span, |this| this.argument_fits(contract, generic, offered, asked)) {
                return self.cx.fail(self.refused_binding(value, contract, generic, (&offer, wanted), slot));
            }
        }
        if let Some((implementation, values)) = &offer.implementation {
            self.at(value.span, |this| {
                this.note_use(Target::Binding(implementation.declared.item), values.clone());
                this.meet_needs(implementation, None, values)
            })?;
        }
        Ok(offer.implementation)
    }

    /// The slot's inputs must flow into the impl's, and the impl's outputs into the slot's.
    fn argument_fits(
        &mut self,
        contract: &Contract,
        generic: &Generic,
        offered: &TypeArgument,
        asked: &TypeArgument,
    ) -> bool {
        match (offered, asked) {
            (TypeArgument::Storage(offered), TypeArgument::Storage(asked)) => contract.graphs.iter().all(|graph| {
                (graph.port_with(&generic.var).is_none() || asked.flows_into(offered))
                    && (!graph.gives(&generic.var) || offered.flows_into(asked))
            }),
            (TypeArgument::Dim(offered), TypeArgument::Dim(asked)) => {
                let message = format!("the port's `{}` is {{right}}, but the impl's is {{left}}", generic.var);
                asked.is_wildcard() || self.cx.equate(offered, asked, Code::FailedCheck, &message).is_some()
            }
            (TypeArgument::Type(offered), TypeArgument::Type(asked)) => {
                self.conform(offered, None, asked, Coercion { what: "the port", trusting: false }).is_ok()
            }
            _ => false,
        }
    }

    fn refused_binding(
        &self,
        value: &Value,
        contract: &Contract,
        generic: &Generic,
        (offer, wanted): (&Resolved<'_>, &SchemaName),
        slot: Span,
    ) -> Diagnostic {
        let [own, asked] = [&offer.contract, wanted].map(|it| substitution(&contract.generics, &it.arguments));
        let takes_it = match (own.storages.get(&generic.var), asked.storages.get(&generic.var)) {
            (Some(own), Some(asked)) => asked.flows_into(own),
            _ => false,
        };
        let inputs = contract.graphs.iter().filter(|_| !takes_it).filter_map(|graph| {
            let port = graph.port_with(&generic.var)?;
            Some((format!("the port `{}` of `{}`", port.name, graph.name), port.ty.as_ref()?, port.declared))
        });
        let outputs = contract.graphs.iter().filter(|graph| graph.output.vars().contains(&generic.var));
        let port = inputs
            .chain(outputs.map(|graph| (format!("the output of `{}`", graph.name), &graph.output, graph.declared)))
            .next();
        let detail = port.as_ref().map_or_else(
            || format!("it offers `{}`", offer.contract),
            |(port, ty, _)| {
                format!(
                    "{port} is `{}` in the contract that is asked for, and `{}` in the impl",
                    asked.ty(ty),
                    own.ty(ty)
                )
            },
        );
        let message = format!("`{}` does not fit `{wanted}`: {detail}", value.ty);
        let mut problem = self.cx.diagnostic(Code::BindingMismatch, value.span, message);
        problem = problem.label(port.map_or(contract.declared, |(.., declared)| declared), "the contract's port");
        if let Some((implementation, _)) = &offer.implementation {
            problem = problem.label(implementation.declared, format!("the impl offers `{}`", offer.contract));
        }
        if slot == contract.declared { problem } else { problem.label(slot, format!("the port asks for `{wanted}`")) }
    }

    /// Reports a need of an impl's bodies that `values` refute, so that uses of the result stay quiet. Needs that come
    /// through calls are checked later, by [`unmet_need`](crate::instances::unmet_need).
    pub(super) fn meet_needs(
        &mut self,
        implementation: &Impl,
        member: Option<usize>,
        values: &Substitution,
    ) -> Inferred<()> {
        let item = self.db.item(implementation.declared.item);
        if self.impls.instance.is_none() && names::feeds_impl(self.db, self.db.item(self.item)) {
            return Ok(());
        }
        let is_decided = |var: &Var| {
            values.binds(var) && (member.is_some() || implementation.generics.iter().any(|it| it.var == *var))
        };
        // Lowering an instance must not fail, and the same condition is checked at run time.
        let is_refuted = |this: &Self, condition| {
            this.impls.instance.is_none() && this.cx.facts().prove(&values.condition(condition)) == Verdict::False
        };
        for (_, need, origin) in db::needs(self.db, item).iter().filter(|(own, ..)| member.is_none() || *own == member)
        {
            match need {
                Requirement::Holds(condition)
                    if condition.vars().iter().all(is_decided) && is_refuted(self, condition) =>
                {
                    let message = unmet(&format!("the impl of `{}`", implementation.contract.name), condition);
                    let problem =
                        self.cx.problem(Code::UnmetRequirement, condition.explain(&message, |dim| values.dim(dim)));
                    return self.cx.fail(self.cx.cite_requirement(problem, Some(*origin)));
                }
                Requirement::Real(storage @ (Storage::Var(var, _) | Storage::Wide(var, _)))
                    if is_decided(var) && self.can_answer_for(&values.storage(storage)) =>
                {
                    self.cx.require_real(&values.storage(storage), Some(*origin))?;
                }
                Requirement::Fits(number, storage @ (Storage::Var(var, _) | Storage::Wide(var, _)))
                    if is_decided(var) =>
                {
                    let number =
                        if let Number::Int(dim) = number { Number::Int(values.dim(dim)) } else { number.clone() };
                    if number.vars().is_empty() && self.can_answer_for(&values.storage(storage)) {
                        self.cx.require_fit(&number, &values.storage(storage), Some(*origin))?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a need of `storage` can be decided here, or left to this graph's callers.
    fn can_answer_for(&self, storage: &Storage) -> bool {
        storage.dtype().is_some() || matches!(storage, Storage::Var(var, _) if self.cx.constraints.is_generic(var))
    }

    /// The type whose tangent is `tangent`, where the schema's name shows it.
    pub(super) fn primal(&self, tangent: &Type) -> Type {
        match (tangent, tangent.schema()) {
            (Type::List(element, length), _) => Type::List(self.primal(element).into(), length.clone()),
            (Type::Abstract(schema), _) => {
                Type::Abstract(cg_types::Abstract { is_tangent: false, ..(**schema).clone() }.into())
            }
            (_, Some(name)) => match self.interface(name.item) {
                Interface::Schema(schema) => substitution(&schema.generics, &name.arguments).ty(&schema.output),
                _ => tangent.clone(),
            },
            _ => tangent.clone(),
        }
    }
}

/// A storage under `class`.
fn some_storage(class: Class) -> Storage {
    if class == Class::Float { Storage::F32 } else { Storage::I64 }
}
