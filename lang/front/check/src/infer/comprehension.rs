//! `[e for x in xs]`. It is lowered to a loop, which a later pass batches.

use std::sync::Arc;

use cg_ir::{Constant, Construct, Op, Primitive, ValueId, ops};
use cg_source::{Code, Name};
use cg_syntax::ast::{BinaryOp, Expr, Pattern};
use cg_types::{Class, Dim, Relation, Shape, Storage, Type};

use super::loops::{Range, index_name};
use super::{Checker, Inferred, Value};
use crate::builtins::{self, Subscript};

/// A hidden `var` that holds a list, whose elements' type is learnt only while it is being filled.
#[derive(Clone)]
pub(super) struct OpenList {
    /// Among the locals.
    pub position: usize,
    /// It stands in until the list is closed.
    pub ty: Type,
    first_value: usize,
    first_var: u32,
}

impl Checker<'_> {
    pub(super) fn comprehension(
        &mut self,
        element: &Expr,
        pattern: &Pattern,
        over: &Expr,
        hint: Option<&Type>,
    ) -> Inferred {
        if !self.carried(element.span).is_empty() {
            let problem = self.cx.problem(Code::NotAssignable, "a comprehension cannot assign a `var` from outside it");
            return self.cx.fail(problem.help("its elements are independent; a `for` loop can carry a value along"));
        }
        let (range, collection) = self.iteration_over(over);
        let is_plain = range.start == Dim::from(0) && range.step == Dim::from(1);
        let name = index_name(pattern, &collection).filter(|_| is_plain);
        let each = if let Some(Type::List(each, _)) = hint {
            Some(Type::clone(each))
        } else {
            self.context(hint).map(Type::scalar)
        };
        let list = self.tabulated(&self.count_of(&range), name, |this, step| {
            let index = &range.start + this.cx.integer(&step)? * &range.step;
            this.index_facts(&index, &range).into_iter().for_each(|fact| this.cx.constraints.assume(fact));
            let index = if is_plain { step } else { this.cx.materialise(&Value::dim(index, this.cx.here))? };
            let value =
                this.with_element(pattern, (collection, over), index, |this| this.expr(element, each.as_ref()))?;
            this.context(each.as_ref()).map_or(Ok(value.clone()), |storage| this.cx.adapt(&value, &storage))
        })?;
        match &list.ty {
            Type::List(element, count)
                if let Some(scalar) =
                    element.as_tensor().filter(|it| it.shape.is_scalar() && it.storage.is(Class::Tensor))
                    && !matches!(hint, Some(Type::List(..))) =>
            {
                self.vector_of(&list, &scalar.storage, count)
            }
            _ => Ok(list),
        }
    }

    fn count_of(&self, Range { start, stop, step }: &Range) -> Dim {
        let count = match self.cx.proves(step, Relation::Gt, &Dim::from(0)) {
            true => (stop - start + step - Dim::from(1)).floor_div(step),
            false => -(start - stop).floor_div(step),
        };
        if self.cx.proves(&count, Relation::Ge, &Dim::from(0)) { count } else { count.maximum(&Dim::from(0)) }
    }

    /// Unlike `stack`, this takes an empty list too.
    fn vector_of(&mut self, scalars: &Value, storage: &Storage, count: &Dim) -> Inferred {
        let (ty, list) = (Type::tensor(storage.clone(), Shape::of([count.clone()])), self.cx.ir(scalars)?);
        let stacked = |this: &mut Self| {
            this.cx.emit(Op::Primitive(Primitive::Stack(ops::Stack { axis: 0 })), vec![list], ty.clone())
        };
        if self.cx.proves(count, Relation::Gt, &Dim::from(0)) {
            return Ok(stacked(self));
        }
        let [count, zero] = [count.clone(), Dim::from(0)].map(|dim| Value::dim(dim, self.cx.here));
        let has_any = self.operator(BinaryOp::Gt, count, zero).and_then(|it| self.cx.ir(&it))?;
        let empty = Op::Constant(Constant::Tensor { shape: vec![0], elements: [].into() });
        let otherwise = self
            .block_of(|this| Ok(this.cx.emit(empty, Vec::new(), Type::tensor(storage.clone(), Shape::fixed(&[0])))))?;
        let then = self.block_of(|this| Ok(stacked(this)))?;
        Ok(self.cx.emit(Op::If { then, otherwise }, vec![has_any], ty))
    }

    /// A list with an `element` for each index below `count`. No element may depend on another.
    pub(super) fn tabulated(
        &mut self,
        count: &Dim,
        index_name: Option<Name>,
        element: impl FnOnce(&mut Self, Value) -> Inferred,
    ) -> Inferred {
        let mut ty = Type::Error;
        self.construct_of("comprehension", Construct::Comprehension, (Vec::new(), Vec::new()), |this| {
            this.scoped(|this| {
                let list = this.open_list();
                let looped =
                    this.counted_loop(&Range::up_to(count.clone()), index_name, &[list.position], |this, index| {
                        let value = element(this, index).and_then(|value| this.cx.materialise(&value))?;
                        ty = this.element_type(&list, &value.ty);
                        let inputs = [this.locals[list.position].value.ir, value.ir].into_iter().flatten().collect();
                        this.locals[list.position].value = this.cx.emit(Op::Append, inputs, list.ty.clone());
                        Inferred::Ok(())
                    });
                let filled = this.close_list(&list, &ty);
                looped?;
                let ty = this.cx.within_limits(Type::List(Arc::new(ty), count.clone()))?;
                Ok(this.cx.emit(Op::Retype, vec![filled], ty))
            })
        })
    }

    /// `list[a:b]`, `list[mask]` or `list[positions]`.
    pub(super) fn sublist(&mut self, list: &Value, length: &Dim, subscripts: &[Subscript]) -> Inferred {
        let (list, all) = (self.cx.materialise(list)?, builtins::iota(&mut self.cx, length)?);
        let positions = builtins::index(&mut self.cx, &all.value(), subscripts)?;
        let Some([count]) = positions.shape().and_then(Shape::dims).and_then(|dims| <[Dim; 1]>::try_from(dims).ok())
        else {
            return self.cx.error(Code::RankMismatch, "a list takes one index, slice, mask or vector of positions");
        };
        self.tabulated(&count, None, |this, value| {
            let position =
                this.subscripted(positions, vec![Subscript::Value(builtins::Bound { value, negated: false })])?;
            this.cx.integer(&position).and_then(|position| this.cx.element_at(&list, &position))
        })
    }

    pub(super) fn open_list(&mut self) -> OpenList {
        let (first_value, first_var) = (self.cx.emitter.value_count(), self.cx.constraints.var_count());
        let placeholder = Type::named_tuple([(format!("open {first_value}").into(), Type::None)]);
        let (position, ty) = (self.locals.len(), Type::List(Arc::new(placeholder), Dim::wildcard()));
        let empty = self.cx.emit(Op::Pack, Vec::new(), ty.clone());
        self.locals.provide(Name::default(), empty, self.cx.span(), Some(ty.clone()));
        OpenList { position, ty, first_value, first_var }
    }

    /// The type of a value as an element of `list`. A size that was found since it was opened may differ among them.
    pub(super) fn element_type(&self, list: &OpenList, ty: &Type) -> Type {
        self.cx.constraints.closed(ty, list.first_var)
    }

    /// Puts `element` in for the placeholder, and gives the list as it is now.
    pub(super) fn close_list(&mut self, list: &OpenList, element: &Type) -> ValueId {
        let (Type::List(placeholder, _), element) = (&list.ty, Arc::new(element.clone())) else {
            unreachable!("a list")
        };
        self.cx.emitter.retype_from(list.first_value, |ty| match ty {
            Type::List(own, _) if own == placeholder => *own = element.clone(),
            _ => {}
        });
        self.locals[list.position].value.ir.expect("a hidden `var` is in the IR")
    }
}
