//! A model applies the same operators to the same types in layer after layer. Where no IR is kept, only the first of
//! such calls is checked, and the others are given its outcome.

use std::sync::Arc;

use cg_ir::{Op, ValueId};
use cg_source::{ItemId, Name};
use cg_syntax::ast::Ident;
use cg_types::{Class, Dim, Facts, Storage, Type};
use rustc_hash::FxHashMap;

use crate::context::propagate::{Entry, entries};
use crate::infer::{Checker, Goal, Inferred, Known, Origin, Reachability, Unit, Value};

pub(super) type Arguments<'a> = Vec<(Option<&'a Ident>, Value)>;

#[derive(Default)]
pub(in crate::infer) struct Outcomes {
    /// The facts under which all of `results` were checked.
    facts: Facts,
    results: FxHashMap<Call, Outcome>,
}

/// A result, and its elements if they are known.
type Outcome = (Value, Option<Arc<[Entry]>>);

/// All that the outcome of a call depends on, besides the facts.
#[derive(PartialEq, Eq, Hash)]
struct Call {
    operator: ItemId,
    arguments: Vec<Argument>,
}

#[derive(PartialEq, Eq, Hash)]
struct Argument {
    name: Option<Name>,
    ty: Type,
    adapts: bool,
    contents: Contents,
}

#[derive(PartialEq, Eq, Hash)]
enum Contents {
    Unknown,
    Numbers(Vec<Element>),
    Traced(Vec<Element>),
    Text(Name),
    Storage(Storage),
}

/// An [`Entry`] that is known, with a float as its bits.
#[derive(PartialEq, Eq, Hash)]
enum Element {
    Bool(bool),
    Whole(Dim),
    Float(u64),
    Fraction(Dim, Dim),
}

fn elements(entries: &[Entry]) -> Option<Vec<Element>> {
    let element = |entry: &Entry| match entry.clone() {
        Entry::Unknown => None,
        Entry::Bool(truth) => Some(Element::Bool(truth)),
        Entry::Whole(dim) => Some(Element::Whole(dim)),
        Entry::Float(value) => Some(Element::Float(value.to_bits())),
        Entry::Fraction(above, below) => Some(Element::Fraction(above, below)),
    };
    entries.iter().map(element).collect()
}

impl Checker<'_> {
    /// Runs `check` on a call that the user wrote, unless one just like it has been checked.
    pub(super) fn memoised(
        &mut self,
        operator: ItemId,
        given: Arguments,
        check: impl FnOnce(&mut Self, Arguments) -> Inferred,
    ) -> Inferred {
        let inputs: Vec<ValueId> = given.iter().filter_map(|(_, value)| value.ir).collect();
        let call = self.repeatable(operator, &given);
        if call.is_some() && self.outcomes.facts != *self.cx.facts() {
            self.outcomes = Outcomes { facts: self.cx.facts().clone(), results: FxHashMap::default() };
        }
        if let Some((first, constants)) = call.as_ref().and_then(|call| self.outcomes.results.get(call)).cloned() {
            let ir = if first.ir.is_some() { self.cx.emit(Op::Pack, inputs, first.ty.clone()).ir } else { None };
            ir.zip(constants).into_iter().for_each(|(ir, entries)| self.cx.set_traced(ir, entries));
            return Ok(Value { ir, span: self.cx.here, ..first });
        }

        let (values, vars, diagnostics) =
            (self.cx.emitter.value_count(), self.cx.constraints.var_count(), self.cx.diagnostics.count());
        let result = check(self, given)?;
        let is_new = |ir: ValueId| ir.0 as usize >= values;
        if let Some(ir) = result.ir.filter(|&ir| is_new(ir)) {
            // A diagnostic traces a size through the operator in one step, memoised or not.
            self.cx.emitter.set_origin(ir, Origin::of_node(&Op::Pack, &inputs, self.cx.span()));
        }
        let Some(call) = call else { return Ok(result) };
        let has_no_effect = self.cx.diagnostics.count() == diagnostics && self.outcomes.facts == *self.cx.facts();
        // A size that the call creates cannot be shared with another call.
        let has_no_new_size = self.cx.constraints.var_count() == vars;
        if has_no_effect && has_no_new_size && result.ir.is_none_or(is_new) && self.contents(&result).is_some() {
            let constants = result.ir.and_then(|ir| self.cx.constants(ir));
            self.outcomes.results.insert(call, (result.clone(), constants));
        }
        Ok(result)
    }

    fn repeatable(&self, operator: ItemId, given: &Arguments) -> Option<Call> {
        let is_graph_body = self.unit == Unit::Graph && self.member.is_none() && self.in_body;
        if self.cx.emitter.goal() != Goal::Types
            || !is_graph_body
            || self.cx.constraints.reachability() != Reachability::Always
        {
            return None;
        }
        let mut arguments = Vec::with_capacity(given.len());
        for (name, value) in given {
            let (name, contents) = (name.map(|ident| ident.name.clone()), self.contents(value)?);
            arguments.push(Argument { name, ty: value.ty.clone(), adapts: value.adapts, contents });
        }
        Some(Call { operator, arguments })
    }

    /// `None` if the outcome may depend on the value's identity, and not only on what is known of it.
    fn contents(&self, value: &Value) -> Option<Contents> {
        match (&value.known, &value.ty, entries(&self.cx, value)) {
            (Known::Text(text), ..) => Some(Contents::Text(text.clone())),
            (Known::Storage(storage), ..) => Some(Contents::Storage(storage.clone())),
            (Known::Numbers(_), _, Some(entries)) => elements(&entries).map(Contents::Numbers),
            (Known::Nothing, _, Some(entries)) => elements(&entries).map(Contents::Traced),
            (Known::Nothing, Type::None, _) => Some(Contents::Unknown),
            (Known::Nothing, Type::Tensor(tensor), _) => {
                // Such integers may become sizes, each with a variable of its own.
                let may_be_sizes = tensor.storage.is(Class::Int) && tensor.shape.0.len() <= 1;
                (!may_be_sizes).then_some(Contents::Unknown)
            }
            _ => None,
        }
    }
}
