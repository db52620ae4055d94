//! Tensors, lists and tuples that are written out.

use std::sync::Arc;

use cg_ir::Op;
use cg_source::{Code, TokenSpan};
use cg_syntax::ast::{Arg, Expr, ExprKind};
use cg_types::{Class, Condition, Dim, Relation, Shape, Storage, Type};

use super::coerce::{Coercion, Refusal, Wanted};
use super::{Checker, Inferred, Known, MAX_TRACKED, Number, Value};

/// Brackets whose elements have been checked, before it is known whether they are a tensor or a list.
enum Nest {
    Leaf(Value),
    Brackets(Vec<Nest>, TokenSpan),
}

impl Nest {
    /// Its shape as a tensor, if it is evenly nested and every leaf is a scalar.
    fn shape(&self) -> Option<Vec<usize>> {
        match self {
            Nest::Leaf(value) => (value.is_scalar() && value.storage()?.is(Class::Tensor)).then(Vec::new),
            Nest::Brackets(parts, _) => {
                let inner = parts.first().map_or(Some(Vec::new()), Nest::shape)?;
                let is_even = parts.iter().skip(1).all(|part| part.shape().as_ref() == Some(&inner));
                is_even.then(|| [vec![parts.len()], inner].concat())
            }
        }
    }

    fn leaves(self, into: &mut Vec<Value>) {
        match self {
            Nest::Leaf(value) => into.push(value),
            Nest::Brackets(parts, _) => parts.into_iter().for_each(|part| part.leaves(into)),
        }
    }
}

impl Checker<'_> {
    /// With `ragged`, as for `concat([a, b])`, parts of different types are allowed.
    pub(super) fn brackets(&mut self, parts: &[Expr], hint: Option<&Type>, ragged: bool) -> Inferred {
        if parts.iter().any(|part| matches!(part.kind, ExprKind::Run(Some(_)))) {
            return self.sizes_with_runs(parts);
        }
        let nest = self.nest(parts, hint)?;
        self.gather(nest, hint, ragged)
    }

    fn nest(&mut self, parts: &[Expr], hint: Option<&Type>) -> Inferred<Nest> {
        let hint = element_hint(hint);
        // A part that takes its element type from its context takes it from the other parts.
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by_cached_key(|&index| self.takes_context(&parts[index]));
        let mut lead = None;
        let mut nests: Vec<Inferred<Nest>> = parts.iter().map(|_| Err(super::Reported)).collect();
        for index in order {
            let (part, hint) = (&parts[index], hint.or(lead.as_ref()));
            nests[index] = match &part.kind {
                ExprKind::Brackets(inner) if !inner.iter().any(|it| matches!(it.kind, ExprKind::Run(_))) => {
                    self.at(self.cx.shown(part.span), |this| this.nest(inner, hint))
                }
                _ => self.expr(part, hint).map(Nest::Leaf),
            };
            if let (None, Ok(Nest::Leaf(value @ Value { adapts: false, .. }))) = (&lead, &nests[index]) {
                lead = value.storage().cloned().map(Type::scalar);
            }
        }
        Ok(Nest::Brackets(nests.into_iter().collect::<Inferred<_>>()?, self.cx.here))
    }

    fn gather(&mut self, nest: Nest, hint: Option<&Type>, ragged: bool) -> Inferred {
        let shape = nest.shape().filter(|_| !matches!(hint, Some(Type::List(..))));
        match (nest, shape) {
            (Nest::Leaf(value), _) => Ok(value),
            (nest @ Nest::Brackets(_, span), Some(shape)) => {
                let mut scalars = Vec::new();
                nest.leaves(&mut scalars);
                self.at(span, |this| this.tensor_of(&scalars, Shape::fixed(&shape), hint))
            }
            (Nest::Brackets(parts, span), None) => {
                let parts = parts.into_iter().map(|part| self.gather(part, element_hint(hint), false));
                let parts = parts.collect::<Inferred<Vec<Value>>>()?;
                self.at(span, |this| this.list_of(parts, hint, ragged))
            }
        }
    }

    fn tensor_of(&mut self, scalars: &[Value], shape: Shape, hint: Option<&Type>) -> Inferred {
        self.cx.within_limits(Type::tensor(Storage::I64, shape.clone()))?;
        let is_bool = |value: &Value| value.as_bool().is_some();
        if scalars.iter().all(|scalar| scalar.adapts) || scalars.iter().all(is_bool) {
            let numbers = scalars.iter().filter_map(Value::as_number).cloned().collect();
            let literal = Value::literal(numbers, shape, self.cx.here);
            return Ok(Value::default_float(scalars).into_iter().fold(literal, Value::defaulting_to));
        }
        if scalars.len() <= MAX_TRACKED && scalars.iter().all(|scalar| scalar.storage() == Some(&Storage::I64)) {
            let numbers =
                scalars.iter().map(|scalar| self.cx.integer(scalar).map(Number::Int)).collect::<Inferred<_>>()?;
            return Ok(Value { adapts: false, ..Value::literal(numbers, shape, self.cx.here) });
        }
        self.cx.name_operation("[…]");
        let context = self.context(hint);
        let scalars = self.cx.unify_storages(scalars, context.as_ref())?;
        let storage = scalars.first().and_then(Value::storage).map_or(Storage::F32, |storage| storage.base().clone());
        self.cx.stack_scalars(scalars.iter().filter_map(|scalar| scalar.ir).collect(), &storage, &shape)
    }

    /// `[..S, 1]`
    fn sizes_with_runs(&mut self, parts: &[Expr]) -> Inferred {
        let mut extents = Vec::new();
        for part in parts {
            match &part.kind {
                ExprKind::Run(Some(name)) => extents.extend(self.run(name)?),
                _ => extents.push(cg_types::Extent::Dim(self.dim(part)?)),
            }
        }
        Ok(Value::sizes(&Shape::new(extents), self.cx.here))
    }

    fn list_of(&mut self, parts: Vec<Value>, hint: Option<&Type>, ragged: bool) -> Inferred {
        let length = Dim::from(parts.len() as i64);
        let is_uniform = parts.windows(2).all(|pair| pair[0].ty == pair[1].ty);
        if ragged && !is_uniform {
            return self.cx.tuple(parts.into_iter().map(|part| (None, part)).collect());
        }
        let wanted = element_hint(hint).filter(|_| matches!(hint, Some(Type::List(..))));
        // Of two storages, the one that the other flows into decides.
        let is_above =
            |a: &Value, b: &Value| a.storage().zip(b.storage()).is_some_and(|(a, b)| a != b && b.flows_into(a));
        let leader = parts.iter().filter(|part| !part.adapts).reduce(|a, b| if is_above(b, a) { b } else { a });
        let float = Value::default_float(parts.iter());
        let leader = leader.or(parts.iter().find(|part| float.is_some() && part.storage() == float.as_ref()));
        let Some(leader) = leader.or(parts.first()).cloned() else {
            let element = wanted.cloned().unwrap_or(Type::unit());
            return Ok(Value::pending(Type::List(Arc::new(element), length), Known::Parts(Arc::new([])), self.cx.here));
        };
        // Parts that differ may each fit the type that the context asks for, such as `f32[?]`.
        let fits_as_it_is = |ty: &&Type| ty.vars().iter().all(|var| var.name.is_none() || self.has_value(var));
        let element = wanted.filter(|_| !is_uniform).filter(fits_as_it_is).unwrap_or(&leader.ty).clone();
        let parts = parts
            .iter()
            .map(|part| if is_uniform { Ok(part.clone()) } else { self.list_element(part, &element, &leader) });
        let parts = parts.collect::<Inferred<_>>()?;
        let ty = self.cx.within_limits(Type::List(Arc::new(element), length))?;
        Ok(Value::pending(ty, Known::Parts(parts), self.cx.here))
    }

    fn list_element(&mut self, part: &Value, element: &Type, leader: &Value) -> Inferred {
        let what = "this list, whose elements all have one type,";
        match self.try_coerce(part, element, Coercion { what, trusting: false }) {
            Ok(part) => self.cx.retyped(&part, element.clone()),
            Err(Refusal::Reported) => self.cx.give_up(),
            Err(Refusal::Mismatch(mismatch, _)) => {
                let mut problem =
                    self.cx.cite_type(self.mismatch(&mismatch, part, &Wanted { what, declared: None }), leader);
                problem.help.get_or_insert_with(|| "a tuple, `(a, b)`, may hold parts of different types".to_owned());
                self.cx.fail(problem)
            }
        }
    }

    /// `append(list, element)`
    pub(super) fn append(&mut self, list: &Value, element: &Value) -> Inferred {
        let list = self.cx.materialise(list)?;
        let Type::List(ty, length) = &list.ty else {
            let message = format!("`append` expects a list, found {}", list.described());
            let problem = self.cx.diagnostic(Code::TypeMismatch, list.span, message);
            return self
                .cx
                .fail(problem.help("tensors are joined by `concat`; an empty list is `var xs: [T; ?] = []`"));
        };
        let element = self.coerce(element, ty, &Wanted { what: "this list", declared: None })?;
        let (count, element) = (length + Dim::from(1), self.cx.ir(&element)?);
        let longer = Type::List(ty.clone(), count.clone());
        if !ty.may_hold_float() {
            let inputs = vec![self.cx.ir(&list)?, element];
            return Ok(self.cx.emit(Op::Append, inputs, longer));
        }
        let inputs = vec![element, self.cx.dim_ir(&count)];
        let filled = self.cx.emit(Op::Repeat, inputs, longer);
        self.replace_elements(filled, length, |this, index| this.cx.element_at(&list, index))
    }

    /// `[value; count]`
    pub(super) fn repeated(&mut self, value: &Expr, count: &Expr, hint: Option<&Type>) -> Inferred {
        let (value, count) = (self.expr(value, element_hint(hint)), self.dim(count));
        let (mut value, count) = (value?, count?);
        if let Some(storage) = self.context(element_hint(hint)) {
            value = self.cx.adapt(&value, &storage)?;
        }
        let value = self.cx.materialise(&value)?;
        let is_length = Condition::new(count.clone(), Relation::Ge, Dim::from(0));
        self.cx.require(is_length, Code::InvalidDim, "a list cannot have {left} elements")?;
        let inputs = vec![self.cx.ir(&value)?, self.cx.dim_ir(&count)];
        let ty = self.cx.within_limits(Type::List(Arc::new(value.ty), count))?;
        Ok(self.cx.emit(Op::Repeat, inputs, ty))
    }

    pub(super) fn tuple_expr(&mut self, parts: &[Arg], hint: Option<&Type>) -> Inferred {
        self.refuse_duplicates(parts.iter().flat_map(|part| &part.name));

        let values: Vec<Inferred> =
            parts.iter().enumerate().map(|(index, part)| self.expr(&part.value, slot_hint(hint, index))).collect();
        let names = parts.iter().map(|part| part.name.as_ref().map(|ident| ident.name.clone()));
        let parts = names.zip(values).map(|(name, value)| Ok((name, value?))).collect::<Inferred<_>>()?;
        self.cx.tuple(parts)
    }
}

fn element_hint(hint: Option<&Type>) -> Option<&Type> {
    match hint? {
        Type::List(element, _) => Some(element),
        other => Some(other),
    }
}

pub(super) fn slot_hint(hint: Option<&Type>, index: usize) -> Option<&Type> {
    let Type::Record(record) = hint? else { return None };
    record.slots.get(index).map(|slot| &slot.ty)
}
