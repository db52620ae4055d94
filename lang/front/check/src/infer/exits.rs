//! `break`, `continue` and `return`, lowered to the branches and loops that every later pass already knows.
//!
//! An exit sets a hidden `var`, the *state*. What follows a statement that may have done so is under a *guard*: a branch
//! that is taken while the state is 0, and that stays open to the end of the block. A value that only some paths give
//! is delivered to a hidden list, which is empty until then.

use std::mem;

use cg_ir::{BinaryOp, Block, Op, Primitive};
use cg_source::{Code, Name, TokenSpan, limits};
use cg_syntax::ast::{self, Exit, Expr, ExprKind, Statement, StatementKind};
use cg_types::{Condition, Dim, Storage, Type};

use super::coerce::Wanted;
use super::comprehension::OpenList;
use super::{Assumptions, Checker, Inferred, Reachability, Value};

/// What the walk keeps about the early exits of one graph or test.
pub(super) struct Exits {
    /// The position of the state among the locals.
    state: Option<usize>,
    /// Those that code here may deliver to. If it may `return`, the first is the graph's result.
    targets: Vec<Target>,
    /// What holds if the code so far has not been left, or `None` if it always has.
    pub onward: Option<Vec<Condition>>,
    guards: Vec<Guard>,
    /// An `if` that gives a `let` or an assignment its value and may exit, and what follows it in its block.
    awaited: Option<(TokenSpan, TokenSpan)>,
}

struct Target {
    list: OpenList,
    hint: Option<Type>,
    /// What a delivered value must be, and where that was decided.
    ty: Option<(Type, TokenSpan)>,
    what: String,
}

struct Guard {
    is_running: Value,
    carried: Vec<usize>,
    before: Vec<Value>,
    outer: Assumptions,
}

impl Default for Exits {
    fn default() -> Exits {
        Exits { state: None, targets: Vec::new(), onward: Some(Vec::new()), guards: Vec::new(), awaited: None }
    }
}

impl Exits {
    pub fn state(&self) -> Option<usize> {
        self.state
    }

    /// The positions of the hidden `var`s.
    pub fn vars(&self) -> impl Iterator<Item = usize> {
        self.state.into_iter().chain(self.targets.iter().map(|target| target.list.position))
    }

    pub fn rest_after(&mut self, conditional: TokenSpan) -> Option<TokenSpan> {
        self.awaited.take_if(|(awaited, _)| *awaited == conditional).map(|(_, rest)| rest)
    }

    /// Goes on after a branch whose arms end so.
    pub fn join(&mut self, first: Option<Vec<Condition>>, second: Option<Vec<Condition>>) {
        match (first, second, &mut self.onward) {
            (None, None, onward) => *onward = None,
            (Some(only), None, Some(onward)) | (None, Some(only), Some(onward)) => onward.extend(only),
            _ => {}
        }
    }
}

fn as_branch(statement: &Statement) -> Option<(&Expr, &ast::Block, Option<&ast::Block>)> {
    if let StatementKind::Expr(expr) = &statement.kind { parts_of_if(expr) } else { None }
}

fn parts_of_if(expr: &Expr) -> Option<(&Expr, &ast::Block, Option<&ast::Block>)> {
    let ExprKind::If { condition, then, otherwise } = &expr.kind else { return None };
    Some((condition, then, otherwise.as_deref()))
}

fn ends_in_return(block: &ast::Block) -> bool {
    matches!(block.statements.last(), Some(Statement { kind: StatementKind::Exit { kind: Exit::Return, .. }, .. }))
}

impl Checker<'_> {
    fn may_leave(&self, span: TokenSpan) -> bool {
        self.locals.resolution.exits_from(span).next().is_some()
    }

    /// The value of the body of a graph or a test. `output` is its declared type, if it has one.
    pub(super) fn body_value(&mut self, body: &ast::Block, output: Option<(&Type, &Wanted)>) -> Inferred {
        match self.may_leave(body.span) {
            true => self.returning(&Vec::from_iter(&body.statements), body.span, output),
            false => self.block(body, output.map(|(ty, _)| ty)),
        }
    }

    /// The value of a body that ends in these statements. As long as each `return` ends an arm of an `if`, the rest is
    /// simply the other arm, and there is no need for a state.
    fn returning(&mut self, statements: &[&Statement], body: TokenSpan, output: Option<(&Type, &Wanted)>) -> Inferred {
        let hint = output.map(|(ty, _)| ty);
        let result = self.scoped(|this| {
            let mut value = Ok(Value::unit(body));
            for (index, statement) in statements.iter().enumerate() {
                let rest = &statements[index + 1..];
                value = match (&statement.kind, as_branch(statement)) {
                    _ if !this.may_leave(statement.span) => this.statement(statement, hint.filter(|_| rest.is_empty())),
                    _ if !statement.attributes.is_empty() => {
                        return this.delivering(&statements[index..], body, output);
                    }
                    (StatementKind::Exit { value, .. }, _) if rest.is_empty() => {
                        value.as_ref().map_or(Ok(Value::unit(statement.span)), |value| this.expr(value, hint))
                    }
                    (_, Some((condition, then, otherwise)))
                        if ends_in_return(then) && this.cx.emitter.depth() < limits::NESTING =>
                    {
                        let others = otherwise.iter().flat_map(|block| &block.statements).chain(rest.iter().copied());
                        let arms = [others.collect(), Vec::from_iter(&then.statements)];
                        let (condition, span) =
                            (this.condition(condition), TokenSpan { start: then.span.start, ..body });
                        return this.at(statement.span, |this| {
                            this.choose(condition, span, hint, &mut |this, outcome, _| {
                                this.returning(&arms[usize::from(outcome)], body, output)
                            })
                        });
                    }
                    _ => return this.delivering(&statements[index..], body, output),
                };
            }
            value
        })?;
        output.map_or(Ok(result.clone()), |(ty, wanted)| self.coerce(&result, ty, wanted))
    }

    fn delivering(&mut self, statements: &[&Statement], body: TokenSpan, output: Option<(&Type, &Wanted)>) -> Inferred {
        let outer = mem::take(&mut self.exits);
        self.exits.state = Some(self.new_state());
        let ty = output.map(|(ty, wanted)| (ty.clone(), wanted.declared.map_or(body, |span| span.tokens)));
        let what = output.map_or("this graph, which has no declared output,", |(_, wanted)| wanted.what).to_owned();
        let target = Target { list: self.open_list(), hint: output.map(|(ty, _)| ty.clone()), ty, what };
        self.exits.targets.push(target);
        let checked = self.leavable(statements, body, Some(0));
        let target = mem::replace(&mut self.exits, outer).targets.remove(0);
        let result = self.delivered(target);
        checked.and(result)
    }

    fn new_state(&mut self) -> usize {
        let (position, zero) = (self.locals.len(), self.code(None));
        self.locals.provide(Name::default(), zero, self.cx.span(), Some(Type::scalar(Storage::I64)));
        position
    }

    /// What the state is once an exit has been taken, or while none has.
    fn code(&mut self, exit: Option<Exit>) -> Value {
        let code = Dim::from(exit.map_or(0, |exit| exit as i64 + 1));
        self.cx.emit(Op::Dim(code), Vec::new(), Type::scalar(Storage::I64))
    }

    fn state_is(&mut self, state: usize, exit: Option<Exit>) -> Value {
        let inputs = [self.locals[state].value.ir, self.code(exit).ir].into_iter().flatten().collect();
        self.cx.emit(Op::Primitive(Primitive::Binary(BinaryOp::Eq)), inputs, Type::scalar(Storage::BOOL))
    }

    /// Goes on from where `exit` leads, if the code in `span` may have taken it.
    fn arrive(&mut self, exit: Exit, span: TokenSpan) {
        let is_taken = self.locals.resolution.exits_from(span).any(|it| it == exit);
        let Some(state) = self.exits.state.filter(|_| is_taken) else { return };
        let inputs = [self.state_is(state, Some(exit)).ir, self.code(None).ir, self.locals[state].value.ir];
        let inputs = inputs.into_iter().flatten().collect();
        self.locals[state].value = self.cx.emit(Op::Primitive(Primitive::Select), inputs, Type::scalar(Storage::I64));
    }

    /// Runs `check` on a loop with this body.
    pub(super) fn with_exits(
        &mut self,
        body: &ast::Block,
        check: impl FnOnce(&mut Self) -> Inferred<()>,
    ) -> Inferred<()> {
        if !self.may_leave(body.span) {
            return check(self);
        }
        self.scoped(|this| {
            let returns = this.locals.resolution.exits_from(body.span).any(|exit| exit == Exit::Return);
            let (state, onward) = (this.exits.state, this.exits.onward.replace(Vec::new()));
            // Only a `return` concerns the code around the loop.
            let hidden = this.exits.targets.split_off(usize::from(returns).min(this.exits.targets.len()));
            if !returns || state.is_none() {
                this.exits.state = Some(this.new_state());
            }
            let checked = check(this);
            this.arrive(Exit::Break, body.span);
            this.exits.targets.extend(hidden);
            (this.exits.state, this.exits.onward) = (state, onward);
            checked
        })
    }

    /// Nothing follows a `while true` that has no `break`.
    pub(super) fn note_endless(&mut self, condition: &Expr, body: &ast::Block) {
        let exits = || self.locals.resolution.exits_from(body.span);
        if condition.kind == ExprKind::Bool(true)
            && exits().any(|it| it == Exit::Return)
            && exits().all(|it| it != Exit::Break)
        {
            self.exits.onward = None;
        }
    }

    pub(super) fn loop_condition(&mut self, condition: &Expr, body: &ast::Block) -> Inferred {
        let Some(state) = self.exits.state.filter(|_| self.may_leave(body.span)) else {
            return self.condition(condition);
        };
        let is_running = self.state_is(state, None);
        self.short_circuit(ast::BinaryOp::And, Ok(is_running), &mut |this| this.condition(condition), &[])
    }

    pub(super) fn loop_body(&mut self, body: &ast::Block) -> Inferred<()> {
        if !self.may_leave(body.span) {
            return self.block(body, None).map(drop);
        }
        let checked = self.leavable(&Vec::from_iter(&body.statements), body.span, None);
        self.arrive(Exit::Continue, body.span);
        checked
    }

    /// The statements of a block that may be left early. Its value goes to `target`, if there is one.
    fn leavable(&mut self, statements: &[&Statement], block: TokenSpan, mut target: Option<usize>) -> Inferred<()> {
        let mark = self.exits.guards.len();
        let checked = self.scoped(|this| {
            let mut value = Ok(Value::unit(TokenSpan { start: block.end.saturating_sub(1), ..block }));
            for (index, statement) in statements.iter().enumerate() {
                let (is_last, guards) = (index + 1 == statements.len(), this.exits.guards.len());
                let (may_leave, rest) =
                    (this.may_leave(statement.span), TokenSpan { start: statement.span.start, ..block });
                let hint = target.filter(|_| is_last).and_then(|target| this.exits.targets[target].hint.clone());
                let spared = this.assigned_only_on_exit(statement);
                let unchanged = this.locals.carried_values(&spared);
                value = match (&statement.kind, as_branch(statement)) {
                    _ if !may_leave => this.statement(statement, hint.as_ref()),
                    (StatementKind::Exit { kind, value }, _) => {
                        this.at_statement(statement, |this| this.exit(*kind, value.as_ref()))
                    }
                    (_, Some(parts)) => {
                        let target = target.take_if(|_| is_last);
                        this.at_statement(statement, |this| this.leavable_if(parts, target))
                    }
                    (StatementKind::Let { value, .. } | StatementKind::Assign { value, .. }, _) => {
                        this.exits.awaited = Some((value.span, rest));
                        this.statement(statement, None)
                    }
                    _ => this.statement(statement, None),
                };
                if may_leave && guards == this.exits.guards.len() && (!is_last || target.is_some()) {
                    this.open_guard(rest)?;
                    spared.into_iter().zip(unchanged).for_each(|(position, value)| this.locals[position].value = value);
                }
            }
            match target.filter(|_| this.exits.onward.is_some()) {
                Some(target) => this.deliver(target, &value?),
                None => value.map(drop),
            }
        });
        while self.exits.guards.len() > mark {
            self.close_guard()?;
        }
        checked
    }

    /// The `var`s that a branch assigns only in an arm that then leaves. To what follows, they have not changed.
    fn assigned_only_on_exit(&self, statement: &Statement) -> Vec<usize> {
        let Some((condition, then, otherwise)) = as_branch(statement) else { return Vec::new() };
        let leaves = |arm: &&ast::Block| {
            matches!(arm.statements.last(), Some(Statement { kind: StatementKind::Exit { .. }, .. }))
        };
        let (leaving, staying): (Vec<_>, Vec<_>) = [then].into_iter().chain(otherwise).partition(leaves);
        let spans = staying.iter().map(|arm| arm.span).chain([condition.span]);
        let changed: Vec<usize> = spans.flat_map(|span| self.carried(span)).chain(self.exits.vars()).collect();
        leaving.iter().flat_map(|arm| self.carried(arm.span)).filter(|var| !changed.contains(var)).collect()
    }

    fn at_statement(&mut self, statement: &Statement, check: impl FnOnce(&mut Self) -> Inferred<()>) -> Inferred {
        let checked = self.with_attributes(&statement.attributes, |this| this.at(statement.span, check));
        checked.map(|()| Value::unit(statement.span)).map_err(|_| self.cx.diagnostics.fail_quietly())
    }

    fn leavable_if(
        &mut self,
        (condition, then, otherwise): (&Expr, &ast::Block, Option<&ast::Block>),
        target: Option<usize>,
    ) -> Inferred<()> {
        let (condition, span) = (self.condition(condition), then.span.to(otherwise.unwrap_or(then).span));
        let chosen = self.choose(condition, span, None, &mut |this, outcome, _| {
            let block = if outcome { Some(then) } else { otherwise };
            let statements = Vec::from_iter(block.iter().flat_map(|block| &block.statements));
            this.leavable(&statements, block.map_or(span, |block| block.span), target).map(|()| Value::unit(span))
        });
        chosen.map(drop)
    }

    /// The value of an `if` that may exit instead. The guard that it opens covers the `rest` of its block.
    pub(super) fn value_or_exit(&mut self, expr: &Expr, rest: TokenSpan, hint: Option<&Type>) -> Inferred {
        let parts = parts_of_if(expr).expect("an `if`");
        let what = "this `if`, whose branches have one type,".to_owned();
        let target = Target { list: self.open_list(), hint: hint.cloned(), ty: None, what };
        self.exits.targets.push(target);
        let checked = self.leavable_if(parts, Some(self.exits.targets.len() - 1));
        let target = self.exits.targets.pop().expect("just pushed");
        self.open_guard(rest)?;
        let value = self.delivered(target);
        checked.and(value)
    }

    fn exit(&mut self, exit: Exit, value: Option<&Expr>) -> Inferred<()> {
        let Some(state) = self.exits.state else { return self.misplaced_exit(exit, self.cx.here) };
        let delivered = match (exit, self.exits.targets.first().map(|result| result.hint.clone())) {
            (Exit::Return, None) => return self.misplaced_exit(exit, self.cx.here),
            (Exit::Return, Some(hint)) => value
                .map_or(Ok(Value::unit(self.cx.here)), |value| self.expr(value, hint.as_ref()))
                .and_then(|value| self.deliver(0, &value)),
            _ => Ok(()),
        };
        (self.locals[state].value, self.exits.onward) = (self.code(Some(exit)), None);
        delivered
    }

    pub(super) fn misplaced_exit(&mut self, exit: Exit, span: TokenSpan) -> Inferred<()> {
        let (word, body) = (exit.word(), if exit == Exit::Return { "graph" } else { "loop" });
        self.cx.fail(match self.may_leave(span) {
            true => (self.cx.problem(Code::SyntaxError, format!("`{word}` cannot leave from inside an expression")))
                .help("make its `if` a statement, or the whole value of a `let`"),
            false => (self.cx.problem(Code::SyntaxError, format!("this `{word}` has no {body} to leave")))
                .help("an exit cannot leave a comprehension, nor a local graph for the code around it"),
        })
    }

    fn deliver(&mut self, target: usize, value: &Value) -> Inferred<()> {
        let Target { list, hint, ty, what } = &self.exits.targets[target];
        let (list, what) = (list.clone(), what.clone());
        let (ty, decided) = match (ty.clone(), self.context(hint.as_ref())) {
            (Some(decided), _) => decided,
            (None, context) => {
                let first = context.map_or(Ok(value.clone()), |storage| self.cx.adapt(value, &storage))?;
                (self.element_type(&list, &first.ty), value.span)
            }
        };
        self.exits.targets[target].ty = Some((ty.clone(), decided));
        let value = self.coerce(value, &ty, &Wanted { what: &what, declared: Some(self.cx.span_of(decided)) })?;
        let inputs = vec![self.cx.ir(&value)?];
        self.locals[list.position].value = self.cx.emit(Op::Pack, inputs, list.ty);
        Ok(())
    }

    fn delivered(&mut self, Target { list, ty, .. }: Target) -> Inferred {
        let ty = ty.map_or(Type::unit(), |(ty, _)| ty);
        let list = self.close_list(&list, &ty);
        if ty.is_unit() {
            return Ok(Value::unit(self.cx.here));
        }
        let inputs = vec![list, self.cx.dim_ir(&Dim::from(0))];
        Ok(self.cx.emit(Op::Element, inputs, ty))
    }

    /// What follows, which is `rest`, runs only if no exit has been taken, and may assume so.
    fn open_guard(&mut self, rest: TokenSpan) -> Inferred<()> {
        if self.cx.emitter.depth() > limits::CHAIN {
            return self.cx.error_at(
                Code::LimitExceeded,
                rest,
                format!("this follows over {} early exits", limits::CHAIN),
            );
        }
        let Some(state) = self.exits.state else { return Ok(()) };
        let (is_running, carried) = (self.state_is(state, None), self.carried(rest));
        let at_most = if self.exits.onward.is_some() { Reachability::Sometimes } else { Reachability::Never };
        let assumptions = self.cx.constraints.given(self.exits.onward.clone().unwrap_or_default(), at_most);
        let (before, outer) =
            (self.locals.carried_values(&carried), self.cx.constraints.replace_assumptions(assumptions));
        self.exits.guards.push(Guard { is_running, carried, before, outer });
        self.cx.emitter.open(Block::default());
        Ok(())
    }

    fn close_guard(&mut self) -> Inferred<()> {
        let Guard { is_running, carried, before, outer } = self.exits.guards.pop().expect("a guard is open");
        // The block's own `var`s have gone out of scope.
        let (carried, before): (Vec<usize>, Vec<Value>) =
            carried.into_iter().zip(before).filter(|(position, _)| *position < self.locals.len()).unzip();
        let after = self.locals.carried_values(&carried).iter().map(|it| self.cx.ir(it)).collect::<Inferred<_>>();
        let taken = self.cx.emitter.close();
        self.cx.constraints.replace_assumptions(outer);
        let skipped =
            Block { results: before.iter().map(|it| self.cx.ir(it)).collect::<Inferred<_>>()?, ..Block::default() };
        let (op, inputs) = (Op::If { then: Block { results: after?, ..taken }, otherwise: skipped }, is_running.ir);
        let outputs = self.cx.emit_many(op, Vec::from_iter(inputs), self.locals.carried_types(&carried));
        self.set_carried(&carried, outputs);
        Ok(())
    }
}
