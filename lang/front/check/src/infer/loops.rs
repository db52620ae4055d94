//! `for` and `while`. A body is checked once, with the `var`s that it assigns known only by their declared types.

use cg_ir::{BinaryOp, Block, Op, Primitive, ValueId};
use cg_source::Code;
use cg_syntax::ast::{self, Arg, Expr, ExprKind, Pattern};
use cg_types::{Condition, Dim, Relation, Storage, Type, VarKind};

use super::{Checker, Inferred, Known, Number, Origin, Reachability, Reported, Value};
use crate::builtins::{Bound, Subscript};
use crate::names::Namespace;

struct Range {
    start: Dim,
    stop: Dim,
    step: Dim,
}

impl Range {
    fn up_to(stop: Dim) -> Range {
        Range { start: Dim::from(0), stop, step: Dim::from(1) }
    }
}

impl Checker<'_> {
    pub(super) fn for_loop(&mut self, pattern: &Pattern, over: &Expr, body: &ast::Block) -> Inferred<()> {
        if let Some(unrolled) = self.unrolled_loop(pattern, over, body) {
            return unrolled;
        }
        let carried = self.carried(body.span);
        let source = self.at(self.cx.shown(over.span), |this| this.iterated(over));
        let (range, collection) =
            source.unwrap_or_else(|_| (Range::up_to(Dim::from(1)), Some(Value::error(over.span))));
        let name = match (pattern, &collection) {
            (Pattern::Name(ident), None) => Some(ident.name.clone()),
            _ => None,
        };
        self.counted_loop(&range, name, &carried, |this, index| {
            let element = match collection {
                None => Ok(index),
                Some(collection) if collection.ty.has_error() => this.cx.give_up(),
                Some(collection) => this.at(this.cx.shown(over.span), |this| {
                    this.subscripted(collection, vec![Subscript::Value(Bound { value: index, negated: false })])
                }),
            };
            this.scoped(|this| {
                let bound = this.bind_pattern(pattern, element, None);
                this.block(body, None).and(bound)
            })
        })
    }

    /// The range of a `for`, and the collection that it indexes, if any.
    fn iterated(&mut self, over: &Expr) -> Inferred<(Range, Option<Value>)> {
        if let ExprKind::Call { callee, args, .. } = &over.kind
            && let ExprKind::Name(name) = &callee.kind
            && name == "range"
            && self.defined(self.module(), name, Namespace::Values).is_none()
        {
            return Ok((self.range(args)?, None));
        }
        let collection = self.expr(over, None).and_then(|collection| self.cx.materialise(&collection))?;
        let length = match &collection.ty {
            Type::List(_, length) => Some(length),
            other => other.as_tensor().and_then(|tensor| tensor.shape.0.first()?.as_dim()),
        };
        let Some(length) = length.cloned() else {
            let message =
                format!("`for` goes through a `range`, a list or a tensor's rows, found {}", collection.described());
            let problem = self.cx.problem(Code::TypeMismatch, message);
            return self.cx.fail(match collection.ty == Type::scalar(Storage::I64) {
                true => problem.help("to count, write `range(…)`").surround(self.cx.span(), "range(", ")"),
                false => problem,
            });
        };
        Ok((Range::up_to(length), Some(collection)))
    }

    fn range(&mut self, args: &[Arg]) -> Inferred<Range> {
        if args.iter().any(|arg| arg.name.is_some()) || !(1..=3).contains(&args.len()) {
            let message = "`range` takes `(stop)`, `(start, stop)` or `(start, stop, step)`";
            return self.cx.error(Code::BadArguments, message);
        }
        let mut bounds = Vec::new();
        for arg in args {
            let bound = self.expr(&arg.value, None)?;
            self.cx.name_operation("range");
            bounds.push(self.cx.integer(&bound)?);
        }
        let step = bounds.get(2).cloned().unwrap_or(Dim::from(1));
        let is_nonzero = Condition::new(step.clone(), Relation::Ne, Dim::from(0));
        self.cx.require(is_nonzero, Code::BadArguments, "the step of a `range` cannot be 0")?;
        Ok(match &bounds[..] {
            [start, stop, ..] => Range { start: start.clone(), stop: stop.clone(), step },
            _ => Range::up_to(bounds.remove(0)),
        })
    }

    /// What holds of a loop's index.
    fn index_facts(&self, index: &Dim, range: &Range) -> Vec<Condition> {
        let zero = Dim::from(0);
        let (from, until) = match () {
            () if self.cx.proves(&range.step, Relation::Gt, &zero) => (Relation::Ge, Relation::Lt),
            () if self.cx.proves(&range.step, Relation::Lt, &zero) => (Relation::Le, Relation::Gt),
            () => return Vec::new(),
        };
        vec![
            Condition::new(index.clone(), from, range.start.clone()),
            Condition::new(index.clone(), until, range.stop.clone()),
        ]
    }

    fn counted_loop<E: From<Reported>>(
        &mut self,
        range: &Range,
        index_name: Option<cg_source::Name>,
        carried: &[usize],
        check: impl FnOnce(&mut Self, Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut inputs = vec![self.cx.dim_ir(&range.start), self.cx.dim_ir(&range.stop), self.cx.dim_ir(&range.step)];
        inputs.extend(self.carried_ir(carried)?);
        let var = self.cx.constraints.fresh(index_name, VarKind::Integer);
        let index = Dim::var(var.clone());
        let assumptions = self.cx.constraints.given(self.index_facts(&index, range), Reachability::Always);
        let (_, body, checked) = self.inside_assuming(assumptions, Block::default(), |this| {
            let counter = this.cx.parameter(Type::scalar(Storage::I64), this.cx.span());
            counter.ir.into_iter().for_each(|ir| this.cx.emitter.set_size(var.clone(), ir));
            this.steps.push(counter.ir);
            this.iteration(carried, |this| check(this, counter.with_known(Known::Numbers([Number::Int(index)].into()))))
        });
        self.steps.pop();
        self.close_loop(Op::For { body }, inputs, carried, None);
        checked
    }

    /// Emits a loop that runs `check` on each element of a list.
    pub(super) fn for_each_element<E: From<Reported>>(
        &mut self,
        list: &Value,
        check: impl FnOnce(&mut Self, Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let Type::List(_, length) = &list.ty else { return Ok(()) };
        self.counted_loop(&Range::up_to(length.clone()), None, &[], |this, index| {
            let element = this.cx.integer(&index).and_then(|index| this.cx.element_at(list, &index))?;
            check(this, element)
        })
    }

    /// Emits a loop that folds `next` over the indices below `count`.
    pub(super) fn fold_up_to(
        &mut self,
        count: &Dim,
        start: Value,
        next: impl FnOnce(&mut Self, &Dim, Value) -> Inferred,
    ) -> Inferred {
        self.scoped(|this| {
            let (position, ty) = (this.locals.len(), start.ty.clone());
            this.locals.provide(cg_source::Name::default(), start, this.cx.span(), Some(ty));
            this.counted_loop(&Range::up_to(count.clone()), None, &[position], |this, index| {
                let (index, so_far) = (this.cx.integer(&index)?, this.locals[position].value.clone());
                this.locals[position].value = next(this, &index, so_far)?;
                Ok(())
            })
            .map(|()| this.locals[position].value.clone())
        })
    }

    pub(super) fn while_loop(&mut self, condition: &Expr, body: &ast::Block) -> Inferred<()> {
        if !self.carried(condition.span).is_empty() {
            return self.cx.unsupported(self.cx.shown(condition.span), "assigning in the condition of a `while`");
        }
        let carried = self.carried(body.span);
        let mut inputs = self.carried_ir(&carried)?;
        let sometimes = self.cx.constraints.given(Vec::new(), Reachability::Sometimes);
        let (_, test, tested) = self.inside_assuming(sometimes.clone(), Block::default(), |this| {
            this.carried_parameters(&carried);
            this.condition(condition).and_then(|condition| this.cx.ir(&condition))
        });
        self.steps.push(None);
        let (_, mut body, checked) = self.inside_assuming(sometimes, Block::default(), |this| {
            this.iteration(&carried, |this| this.block(body, None).map(drop))
        });
        let mut condition = Block { results: tested.into_iter().collect(), ..test };
        let step = self.steps.pop().flatten();
        if let Some(step) = step {
            let [zero, one] = [0, 1].map(|number| self.cx.dim_ir(&Dim::from(number)));
            let next = |this: &mut Self| this.wrapping(BinaryOp::Add, step, one);
            let (counted, next) = self.inside(body, next);
            body = counted;
            inputs.push(zero);
            condition.parameters.push(self.new_step());
            body.parameters.push(step);
            body.results.push(next);
        }
        self.close_loop(Op::While { condition, body }, inputs, &carried, step.map(|_| Type::scalar(Storage::I64)));
        tested.and(checked)
    }

    fn new_step(&mut self) -> ValueId {
        self.cx.emitter.define(Type::scalar(Storage::I64), Origin::at(self.cx.span()))
    }

    fn wrapping(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        let result = self.cx.emit(Op::Primitive(Primitive::Binary(op)), vec![a, b], Type::scalar(Storage::I64));
        result.ir.expect("just emitted")
    }

    /// `_stepped(seed)`
    pub(super) fn stepped(&mut self, seed: &Value) -> Inferred {
        const ODD: i64 = 0x2545_f491_4f6c_dd1d;
        let mut seed = self.cx.materialise(seed)?;
        for depth in 0..self.steps.len() {
            let step = self.steps[depth].unwrap_or_else(|| self.new_step());
            self.steps[depth] = Some(step);
            let (earlier, factor) = (self.cx.ir(&seed)?, self.cx.dim_ir(&Dim::from(ODD)));
            let spread = self.wrapping(BinaryOp::Mul, earlier, factor);
            seed = Value { ir: Some(self.wrapping(BinaryOp::Xor, spread, step)), known: Known::Nothing, ..seed };
        }
        Ok(seed)
    }

    fn carried_ir(&mut self, carried: &[usize]) -> Inferred<Vec<ValueId>> {
        self.locals.carried_values(carried).iter().map(|value| self.cx.ir(value)).collect()
    }

    fn carried_parameters(&mut self, carried: &[usize]) {
        let values =
            self.locals.carried_types(carried).into_iter().map(|ty| self.cx.parameter(ty, self.cx.span())).collect();
        self.set_carried(carried, values);
    }

    /// Builds a body that takes the carried values and gives their next.
    fn iteration<E: From<Reported>>(
        &mut self,
        carried: &[usize],
        check: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.carried_parameters(carried);
        check(self)?;
        self.cx.emitter.block().results = self.carried_ir(carried)?;
        Ok(())
    }

    fn close_loop(&mut self, op: Op, inputs: Vec<ValueId>, carried: &[usize], counter: Option<Type>) {
        let mut outputs =
            self.cx.emit_many(op, inputs, self.locals.carried_types(carried).into_iter().chain(counter).collect());
        outputs.truncate(carried.len());
        self.set_carried(carried, outputs);
    }
}
