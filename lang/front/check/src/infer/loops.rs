//! `for` and `while`. A body is checked once, with the `var`s that it assigns known only by their declared types.

use cg_ir::{BinaryOp, Block, Op, Primitive, ValueId};
use cg_source::Code;
use cg_syntax::ast::{self, Arg, Exit, Expr, ExprKind, Pattern};
use cg_types::{Condition, Dim, Relation, Storage, Type, VarKind};

use super::{Checker, Inferred, Known, Number, Origin, Reachability, Reported, Value};
use crate::builtins::{Bound, Subscript};
use crate::names::Namespace;

pub(super) struct Range {
    pub start: Dim,
    pub stop: Dim,
    pub step: Dim,
}

impl Range {
    pub fn up_to(stop: Dim) -> Range {
        Range { start: Dim::from(0), stop, step: Dim::from(1) }
    }
}

/// What messages call a loop's index.
pub(super) fn index_name(pattern: &Pattern, collection: &Option<Value>) -> Option<cg_source::Name> {
    if let (Pattern::Name(ident), None) = (pattern, collection) { Some(ident.name.clone()) } else { None }
}

impl Checker<'_> {
    pub(super) fn for_loop(&mut self, pattern: &Pattern, over: &Expr, body: &ast::Block) -> Inferred<()> {
        if let Some(unrolled) = self.unrolled_loop(pattern, over, body) {
            return unrolled;
        }
        let carried = self.carried(body.span);
        let (range, collection) = self.iteration_over(over);
        let name = index_name(pattern, &collection);
        let may_stop = self.locals.resolution.exits_from(body.span).any(|exit| exit != Exit::Continue);
        let state = self.exits.state().filter(|_| may_stop);
        self.counted_loop_until(&range, name, &carried, state, |this, index| {
            this.with_element(pattern, (collection, over), index, |this| this.loop_body(body))
        })
    }

    /// As [`Checker::iterated`]. After a mistake, the body can still be checked.
    pub(super) fn iteration_over(&mut self, over: &Expr) -> (Range, Option<Value>) {
        let source = self.at(self.cx.shown(over.span), |this| this.iterated(over));
        source.unwrap_or_else(|_| (Range::up_to(Dim::from(1)), Some(Value::error(over.span))))
    }

    /// Runs `check` with `pattern` bound to the element at `index`, or for a `range`, to the index itself.
    pub(super) fn with_element<T>(
        &mut self,
        pattern: &Pattern,
        (collection, written): (Option<Value>, &Expr),
        index: Value,
        check: impl FnOnce(&mut Self) -> Inferred<T>,
    ) -> Inferred<T> {
        let element = match collection {
            None => Ok(index),
            Some(collection) if collection.ty.has_error() => self.cx.give_up(),
            Some(collection) => self.at(self.cx.shown(written.span), |this| {
                this.subscripted(collection, vec![Subscript::Value(Bound { value: index, negated: false })])
            }),
        };
        self.scoped(|this| {
            let bound = this.bind_pattern(pattern, element, None);
            check(this).and_then(|checked| bound.map(|()| checked))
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
    pub(super) fn index_facts(&self, index: &Dim, range: &Range) -> Vec<Condition> {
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

    pub(super) fn counted_loop<E: From<Reported>>(
        &mut self,
        range: &Range,
        index_name: Option<cg_source::Name>,
        carried: &[usize],
        check: impl FnOnce(&mut Self, Value) -> Result<(), E>,
    ) -> Result<(), E> {
        self.counted_loop_until(range, index_name, carried, None, check)
    }

    /// If there is a `state` among the carried `var`s, the loop also ends once that is no longer 0.
    fn counted_loop_until<E: From<Reported>>(
        &mut self,
        range: &Range,
        index_name: Option<cg_source::Name>,
        carried: &[usize],
        state: Option<usize>,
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
        match carried.iter().position(|&position| Some(position) == state) {
            Some(state) => self.close_as_while(body, &inputs, carried, state),
            None => self.close_loop(Op::For { body }, inputs, carried, None),
        }
        checked
    }

    /// From the body and the inputs of a `For`. The index becomes the last of the carried values.
    fn close_as_while(&mut self, mut body: Block, inputs: &[ValueId], carried: &[usize], state: usize) {
        let [start, stop, step, ref initial @ ..] = *inputs else { unreachable!("a range has three parts") };
        let (index, counter) = (body.parameters[0], Type::scalar(Storage::I64));
        body.parameters.rotate_left(1);
        let (mut body, next) = self.inside(body, |this| this.wrapping(BinaryOp::Add, index, step));
        body.results.push(next);
        let (condition, goes_on) = self.inside(Block::default(), |this| {
            let types = this.locals.carried_types(carried).into_iter().chain([counter.clone()]);
            let values: Vec<_> = types.filter_map(|ty| this.cx.parameter(ty, this.cx.span()).ir).collect();
            let (index, zero) = (values[carried.len()], this.cx.dim_ir(&Dim::from(0)));
            let mut test = |op, a, b| {
                this.cx
                    .emit(Op::Primitive(Primitive::Binary(op)), vec![a, b], Type::scalar(Storage::BOOL))
                    .ir
                    .expect("just emitted")
            };
            let (rises, is_below) = (test(BinaryOp::Gt, step, zero), test(BinaryOp::Lt, index, stop));
            let (faces_stop, is_short) = (test(BinaryOp::Eq, rises, is_below), test(BinaryOp::Ne, index, stop));
            let (is_inside, is_running) =
                (test(BinaryOp::And, faces_stop, is_short), test(BinaryOp::Eq, values[state], zero));
            test(BinaryOp::And, is_inside, is_running)
        });
        let condition = Block { results: vec![goes_on], ..condition };
        self.close_loop(Op::While { condition, body }, [initial, &[start]].concat(), carried, Some(counter));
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
            this.loop_condition(condition, body).and_then(|condition| this.cx.ir(&condition))
        });
        self.steps.push(None);
        let (_, mut body, checked) = self
            .inside_assuming(sometimes, Block::default(), |this| this.iteration(&carried, |this| this.loop_body(body)));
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
