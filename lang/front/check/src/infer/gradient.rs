//! `grad`, `vjp` and `jvp`. Each becomes one node, which a pass over the IR later replaces.

use cg_ir::{Mode, Op, PathStep, ValueId, with_stack};
use cg_source::{Code, Diagnostic, Name, Span, TokenSpan, quoted};
use cg_syntax::ast::{Arg, Expr, ExprKind};
use cg_types::{Class, Dim, Type};

use super::coerce::Wanted;
use super::slots::Part;
use super::{Checker, Inferred, Value};
use crate::activity::{Barrier, BarrierKind, Request};
use crate::interface::{Signature, Subject};
use crate::{db, names};

/// An expression, read as a path from some value to a part of it.
struct Path {
    root: Value,
    /// Set if the root is a binding.
    binding: Option<Binding>,
    /// `None` once the path indexes into a tensor.
    steps: Option<Vec<PathStep>>,
    indices: Vec<ValueId>,
    part: Value,
    /// How a message names it, if its root is a binding.
    text: String,
    /// The last `fixed` or `aux` port or slot on the path.
    barrier: Option<(Barrier, Option<Span>)>,
}

struct Binding {
    name: Name,
    is_var: bool,
    /// Among the locals, if it is one.
    position: Option<usize>,
}

impl Checker<'_> {
    pub(super) fn derivative(&mut self, graph: &Signature, args: &[Arg]) -> Inferred {
        if let Some(ExprKind::Name(name)) = args.first().map(|arg| &arg.value.kind)
            && self.names_graph(name, args[0].value.span)
        {
            let message = format!("`{}` takes a value and a binding, and `{name}` is a graph", graph.name);
            let problem = self.cx.problem(Code::ForeignSyntax, message);
            return self.cx.fail(problem.help(format!("call it, and name the binding: `grad({name}(x), x)`")));
        }
        let given = self.assign_ports(graph, args)?;
        let (Some(y), Some(x)) = (given[0], given[1]) else { return self.cx.give_up() };
        let (y, x) = (self.path(y), self.path(x));
        let (y, x) = (y?, x?);
        self.cx.name_operation(&graph.name);
        let seed = given.get(2).copied().flatten();
        self.check_result(&y, seed.is_none())?;
        let path = self.check_variable(&x)?;
        self.check_order(&y, &x)?;
        if let Some(binding) = x.binding.as_ref().filter(|_| self.cx.is_written_here()) {
            self.refuse_gradient_across_capture(&binding.name, binding.position)?;
        }

        let (of_y, of_x) = (self.tangent_type(&y.part.ty)?, self.tangent_type(&x.part.ty)?);
        let (mode, seed_type, result) =
            if graph.name == "jvp" { (Mode::Forward, of_x, of_y) } else { (Mode::Reverse, of_y, of_x) };
        let seed = match seed {
            Some(seed) => self.expr(seed, Some(&seed_type))?,
            None => Value::dim(Dim::from(1), self.cx.here),
        };
        let what = format!("`{}` of `{}`", if mode == Mode::Forward { "dx" } else { "dy" }, graph.name);
        let seed = self.coerce(&seed, &seed_type, &Wanted { what: &what, declared: None })?;
        let (y_ir, x_ir) = (self.cx.ir(&y.part)?, self.cx.ir(&x.root)?);
        let inputs = [vec![y_ir, x_ir, self.cx.ir(&seed)?], x.indices.clone()].concat();
        self.request(y_ir, x_ir, &x, path.clone());
        Ok(self.cx.emit(Op::Derivative { mode, path }, inputs, result))
    }

    /// Queues this gradient for activity analysis, which runs once the item's IR is complete.
    fn request(&mut self, y: ValueId, x: ValueId, variable: &Path, path: Vec<PathStep>) {
        let has_lost_text = !db::parsed(self.db, self.home()).diagnostics.is_empty();
        if self.gradients.has_gap || has_lost_text || !self.cx.is_written_here() {
            return;
        }
        self.gradients.uses.requests.push(Request {
            at: self.cx.span(),
            function: None,
            y,
            x,
            global: self.cx.emitter.global_of(x),
            path,
            ty: variable.part.ty.clone(),
            name: variable.text.clone(),
            is_var: variable.binding.as_ref().is_some_and(|binding| binding.is_var),
            warns: !self.cx.diagnostics.allows(Code::UnreachedGradient),
        });
    }

    fn path(&mut self, expr: &Expr) -> Inferred<Path> {
        let of = match &expr.kind {
            ExprKind::Slot { of, .. } if self.module_named(of).is_none() => of,
            ExprKind::Index { of, .. } => of,
            _ => return self.root(expr),
        };
        let mut path = with_stack(|| self.path(of))?;
        let whole = path.part.clone();
        self.at(self.cx.shown(expr.span), |this| {
            let (part, value) = match &expr.kind {
                ExprKind::Slot { name, .. } => {
                    (Part::Slot(this.slot_position(&whole, name)?), this.slot(&whole, name)?)
                }
                ExprKind::Index { subscripts, .. } => {
                    let part = this.subscripts(subscripts).and_then(|it| this.part_named(&whole, it))?;
                    let value = this.read_part(&whole, &part)?;
                    (part, value)
                }
                _ => return this.cx.give_up(),
            };
            this.cx.note(this.cx.here, || (Some(value.ty.clone()), Subject::Expression));
            path.part = Value { span: this.cx.here, ..value };
            this.step(&mut path, &whole.ty, &part);
            Ok(path)
        })
    }

    fn root(&mut self, expr: &Expr) -> Inferred<Path> {
        let root = self.expr(expr, None)?;
        let (binding, text) = match &expr.kind {
            ExprKind::Name(name) => (
                Some(Binding {
                    name: name.clone(),
                    is_var: self.is_var(name, expr.span),
                    position: self.locals.find(name, expr.span),
                }),
                quoted(name),
            ),
            ExprKind::Slot { name, .. } => {
                (Some(Binding { name: name.name.clone(), is_var: false, position: None }), quoted(&name.name))
            }
            _ => (None, String::new()),
        };
        let barrier = root.ir.and_then(|ir| self.gradients.barriers.get(&ir));
        let barrier = barrier.map(|(barrier, declared)| (barrier.clone(), Some(*declared)));
        Ok(Path { part: root.clone(), root, binding, steps: Some(Vec::new()), indices: Vec::new(), text, barrier })
    }

    fn names_graph(&self, name: &Name, span: TokenSpan) -> bool {
        match self.locals.named(name, span) {
            Some(local) => matches!(local.value.ty, Type::Graph(_)),
            None if self.find_binding(name).is_some() => false,
            None => {
                self.find_item(name, names::Namespace::Values).is_some_and(|it| self.kind(it) == names::Kind::Graph)
            }
        }
    }

    fn is_var(&mut self, name: &Name, span: TokenSpan) -> bool {
        match (self.locals.find(name, span), self.find_binding(name)) {
            (Some(position), _) => self.locals[position].var_type.is_some(),
            (None, Some(statement)) => self.export(statement, name, self.cx.here).is_ok_and(|(_, it)| it.mutable),
            (None, None) => false,
        }
    }

    fn step(&mut self, path: &mut Path, whole: &Type, part: &Part) {
        let step = match (part, whole) {
            (&Part::Slot(index), Type::Record(record)) => {
                let key = record.key(index);
                path.text += &format!(".{}", if record.slots[index].name.is_some() { quoted(&key) } else { key });
                let barrier = Barrier::new(BarrierKind::Slot, record.slots[index].role, &record.key(index).into());
                path.barrier = barrier.map(|it| (it, self.slot_span(record, index))).or(path.barrier.take());
                Some(PathStep::Slot(index))
            }
            (Part::Element(index), _) => {
                path.text += &format!("[{}]", index.as_constant().map_or("…".to_owned(), |it| it.to_string()));
                path.indices.push(self.cx.dim_ir(index));
                Some(PathStep::Element)
            }
            _ => None,
        };
        path.steps = path.steps.take().zip(step).map(|(steps, step)| [steps, vec![step]].concat());
    }

    fn refusal(&self, path: &Path, message: String) -> Diagnostic {
        self.cx.diagnostic(Code::InvalidGradient, path.part.span, message)
    }

    fn check_result(&mut self, y: &Path, must_be_scalar: bool) -> Inferred<()> {
        self.check_differentiable(y, "of")?;
        let is_float = y.part.storage().is_some_and(|storage| storage.is(Class::Float));
        if !must_be_scalar || (is_float && y.part.is_scalar()) {
            return Ok(());
        }
        let problem = self.refusal(y, format!("`grad` needs a float scalar, found {}", y.part.described()));
        self.cx.fail(match &y.part.ty {
            _ if is_float => problem.help("reduce it with `sum` or `mean`, or weigh its elements with `vjp`").surround(
                self.cx.span_of(y.part.span),
                "sum(",
                ")",
            ),
            Type::Record(record) if !record.slots.is_empty() => {
                problem.help(format!("pick the slot that holds the loss, as in `.{}`", record.key(0)))
            }
            _ => problem,
        })
    }

    fn check_variable(&mut self, x: &Path) -> Inferred<Vec<PathStep>> {
        let help = match (&x.binding, &x.steps) {
            (Some(_), Some(steps)) => return self.check_differentiable(x, "with respect to").map(|()| steps.clone()),
            (Some(_), None) => "take it with respect to the whole tensor, and index the result",
            (None, _) => "name this value with `let`, and compute the result from that name",
        };
        let message = "a gradient is taken with respect to a binding: a name, or a path of slots from one";
        self.cx.fail(self.refusal(x, message.to_owned()).help(help))
    }

    /// `relation` is "of" or "with respect to".
    fn check_differentiable(&mut self, path: &Path, relation: &str) -> Inferred<()> {
        let value = &path.part;
        let is_complex = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.storage.is(Class::Complex));
        let problem = match &path.barrier {
            Some((barrier, declared)) => {
                let problem = self.refusal(path, format!("no gradient can be taken {relation} {barrier}"));
                let problem = declared.iter().fold(problem, |problem, &at| problem.label(at, "declared here"));
                problem.help(format!("no gradient crosses it: if one should, take away the `{}`", barrier.role.word()))
            }
            None if value.ty.may_hold_float() => return Ok(()),
            None if value.ty.any(is_complex) => {
                let message = format!("no gradient can be taken {relation} complex values, and this is `{}`", value.ty);
                self.refusal(path, message).help("keep the real and the imaginary parts as floats")
            }
            None => {
                let wanted = if relation == "of" && self.cx.operation == "grad" { "a float scalar" } else { "floats" };
                let message = format!("a gradient is taken {relation} {wanted}, found {}", value.described());
                self.cx.cite_storage(self.refusal(path, message), value)
            }
        };
        self.cx.fail(problem)
    }

    /// Refuses a result that was computed before the latest assignment to the `var`.
    fn check_order(&mut self, y: &Path, x: &Path) -> Inferred<()> {
        let (Some(result), Some(var @ Binding { is_var: true, .. })) = (&y.binding, &x.binding) else { return Ok(()) };
        if !y.root.ir.zip(x.root.ir).is_some_and(|(y, x)| y != x && self.is_no_later(y, x)) {
            return Ok(());
        }
        let message = format!("`{}` was computed before the latest assignment to `{}`", result.name, var.name);
        let help = format!("take the gradient before `{}` is assigned, or compute `{}` again", var.name, result.name);
        self.cx.fail(self.refusal(y, message).help(help))
    }

    /// Whether the binding `a` got its value no later than `b`.
    fn is_no_later(&self, a: ValueId, b: ValueId) -> bool {
        let moment = |value: ValueId| self.gradients.assigned_with.get(&value).copied().unwrap_or(value);
        match (self.cx.emitter.global_of(a), self.cx.emitter.global_of(b)) {
            (Some(a), Some(b)) => {
                a.statement == b.statement
                    || names::is_above(self.db, self.db.item(a.statement), self.db.item(b.statement))
            }
            (None, None) => moment(a) <= moment(b),
            (a, _) => a.is_some(),
        }
    }
}
