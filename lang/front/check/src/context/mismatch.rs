//! The wording and the fixes that every storage mismatch shares.

use cg_source::{Code, Diagnostic, TokenSpan};
use cg_types::{Class, Container, Storage};

use super::{Context, Inferred, Reported, Value};

impl Context<'_> {
    /// Gives the operands of one operation one element type: literals take it, and the others must have it already.
    /// If all are literals they take `context`, where that suits them. Each result is in the IR.
    pub fn unify_storages(&mut self, values: &[Value], context: Option<&Storage>) -> Inferred<Vec<Value>> {
        if let Some(other) = values.iter().find(|value| value.storage().is_none()) {
            return Err(self.expected("a tensor", other));
        }
        let leader = values.iter().find(|value| !value.adapts);
        let default = Value::default_float(values).unwrap_or(Storage::I64);
        let suits = |context: &&Storage| context.is(Class::Num) && (default == Storage::I64 || !context.is(Class::Int));
        let storage = leader.and_then(Value::storage).or(context.filter(suits)).unwrap_or(&default).base().clone();
        let mut unified = Vec::with_capacity(values.len());
        for value in values {
            let value = self.adapt(value, &storage)?;
            if let Some(leader) = leader.filter(|_| value.storage().map(Storage::base) != Some(&storage)) {
                return self.fail(self.mixed_storages(leader, &value));
            }
            unified.push(self.materialise(&value)?);
        }
        Ok(unified)
    }

    /// The error for two operands of different element types. Its fix converts the one that loses nothing by it.
    fn mixed_storages(&self, left: &Value, right: &Value) -> Diagnostic {
        let element = |value: &Value| value.storage().map_or(Storage::Opaque, |storage| storage.base().clone());
        let (a, b) = (element(left), element(right));
        let message = format!("`{}` needs one element type, found `{a}` and `{b}`", self.operation);
        let problem = self.cite_storage(self.cite_storage(self.problem(Code::StorageMismatch, message), left), right);
        if a.promotes_to(&b) || (!b.promotes_to(&a) && !a.is(Class::Float) && b.is(Class::Float)) {
            self.offer_conversion(problem, left, &b)
        } else {
            self.offer_conversion(problem, right, &a)
        }
    }

    /// Says whether `promote`, `cast` or a storage's own name makes `value` a `wanted`, and offers it as the fix.
    pub fn offer_conversion(&self, problem: Diagnostic, value: &Value, wanted: &Storage) -> Diagnostic {
        let Some(found) = value.storage() else { return problem };
        if let Some(foreign) = [found, wanted].into_iter().find(|storage| is_foreign(storage)) {
            return problem.help(format!("`{foreign}` has no kernels here, so nothing converts to it or from it"));
        }
        match (found.container(), wanted.container()) {
            (None, None) => {}
            (Some(_), None) if wanted.is(Class::Tensor) => return self.offer_tensor(problem, value),
            (None, Some(container)) if found.is(Class::Tensor) => {
                return self.offer_container(problem, value, container);
            }
            _ => return problem,
        }
        let wanted = match wanted {
            Storage::Class(Class::Float | Class::Num) => &Storage::F32,
            Storage::Class(Class::Int) => &Storage::I64,
            Storage::Class(_) => return problem,
            concrete => concrete,
        };
        let (element, at) = (wanted.base(), self.span_of(value.span));
        let (help, before, after) = if wanted.flows_into(found) {
            (format!("if it is a `{wanted}`, say so with `{wanted}(…)`"), format!("{wanted}("), ")".to_owned())
        } else if found.base() == element {
            return problem
                .help(format!("`{found}` and `{wanted}` mean different things, and neither flows into the other"));
        } else if !found.is(Class::Tensor) || !element.is(Class::Tensor) {
            return problem;
        } else {
            let (verb, effect) = match found.promotes_to(element) {
                true => ("promote", "keeps every value"),
                false => ("cast", "converts it, and may change values"),
            };
            let (open, close) = if wanted == element { Default::default() } else { (format!("{wanted}("), ")") };
            let help = format!("nothing converts silently: `{verb}(…, {element})` {effect}");
            (help, format!("{open}{verb}("), format!(", {element}){close}"))
        };
        // Only an operand that the user wrote out can be wrapped.
        let wrappable = value.span != self.here || self.is_written_here();
        // A power of integers may wrap before it is converted.
        let may_wrap = found.is(Class::Int) && self.tokens(at).iter().any(|it| matches!(&*it.text, "**" | "<<"));
        if wrappable && !may_wrap && only_rounds(found.base(), element) {
            problem.help(help).surround(at, before, after)
        } else {
            problem.help(help)
        }
    }

    /// Refuses `value` as an operand, if its type is foreign.
    pub fn refuse_foreign(&mut self, value: &Value) -> Inferred<()> {
        let foreign = value.storage().filter(|storage| is_foreign(storage));
        foreign.map_or(Ok(()), |storage| Err(self.no_kernels(storage, value.span)))
    }

    pub fn no_kernels(&mut self, storage: &Storage, span: TokenSpan) -> Reported {
        let message = format!("`{}` cannot work on `{}`, which has no kernels here", self.operation, storage.base());
        self.report(self.diagnostic(Code::Unsupported, span, message).help("a value of it only passes through ports"))
    }

    /// If `value` is in a container, offers to take it out.
    pub fn offer_tensor(&self, problem: Diagnostic, value: &Value) -> Diagnostic {
        let Some(container) = value.storage().and_then(Storage::container) else { return problem };
        let help = format!("a {} is not a tensor: `to_tensor(…)` reads it", container.name());
        problem.help(help).surround(self.span_of(value.span), "to_tensor(", ")")
    }

    fn offer_container(&self, problem: Diagnostic, value: &Value, container: Container) -> Diagnostic {
        let name = container.name();
        let help = format!("nothing converts silently: `to_{name}(…)` makes a {name} of a tensor");
        problem.help(help).surround(self.span_of(value.span), format!("to_{name}("), ")")
    }
}

/// Whether a conversion does no more than round. One that may truncate or wrap is a choice, and so never a fix.
pub(crate) fn only_rounds(from: &Storage, to: &Storage) -> bool {
    let is_narrow = to.dtype().is_some_and(|dtype| dtype.wide() != dtype);
    let to_float = to.is(Class::Float) && (from.is(Class::Float) || (from.is(Class::Int) && !is_narrow));
    from == to || from.promotes_to(to) || to_float || to.is(Class::Complex)
}

pub(crate) fn is_foreign(storage: &Storage) -> bool {
    matches!(storage.base(), Storage::Foreign(_))
}
