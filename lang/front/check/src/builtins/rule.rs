//! Applies the primitives' shape rules. Each obligation is proved, left to callers or to the run, or reported.

use cg_ir::rules::{Fit, Flaw, Input, Message, Misfit, Size, Solver};
use cg_ir::{Primitive, Subscript, ValueId, ops};
use cg_source::{Code, Diagnostic};
use cg_types::{Condition, Dim, Extent, Relation, Shape, Storage};

use super::domain;
use super::onnx::stretch;
use crate::context::{Context, Inferred, Operand};

/// An input of a primitive.
#[derive(Clone)]
pub(super) enum Argument<'a> {
    Tensor(&'a Operand),
    /// A list of this many tensors, and one that stands for them all. Its `ir` is the list's.
    List(&'a Operand, Dim),
    /// An `i64` scalar or vector, and its elements.
    Sizes(ValueId, Shape),
}

impl<'a> Argument<'a> {
    pub fn integer(ir: ValueId, value: Dim) -> Argument<'a> {
        Argument::Sizes(ir, Shape::of([value]))
    }

    pub fn tensors(operands: impl IntoIterator<Item = &'a Operand>) -> Vec<Argument<'a>> {
        operands.into_iter().map(Argument::Tensor).collect()
    }

    pub fn ir(&self) -> ValueId {
        match self {
            Argument::Tensor(operand) | Argument::List(operand, _) => operand.ir,
            Argument::Sizes(ir, _) => *ir,
        }
    }

    fn input(&self) -> Input {
        match self {
            Argument::Tensor(operand) => operand.shape.clone().into(),
            Argument::List(part, length) => Input { length: Some(length.clone()), ..part.shape.clone().into() },
            Argument::Sizes(_, sizes) => Input { contents: Some(sizes.clone()), ..Input::default() },
        }
    }
}

/// Adds a primitive, at the shape that its rule gives.
pub(super) fn apply(cx: &mut Context, op: Primitive, arguments: &[Argument], storage: &Storage) -> Inferred<Operand> {
    let shape = solve(cx, arguments, |inputs, solver| op.shape(inputs, solver))?;
    domain::apply(cx, op, arguments.iter().map(Argument::ir).collect(), storage, shape)
}

/// [`apply`], for a primitive that takes one tensor and keeps its storage.
pub(super) fn apply_to(cx: &mut Context, op: Primitive, x: &Operand) -> Inferred<Operand> {
    apply(cx, op, &[Argument::Tensor(x)], &x.storage)
}

/// Runs a rule, or a part of one.
pub(super) fn solve<T>(
    cx: &mut Context,
    arguments: &[Argument],
    rule: impl FnOnce(&[Input], &mut dyn Solver) -> Fit<T>,
) -> Inferred<T> {
    try_solve(cx, arguments, rule).map_err(|problem| cx.report(*problem))
}

/// As [`solve`], but gives the error back, for advice to be added.
pub(super) fn try_solve<T>(
    cx: &mut Context,
    arguments: &[Argument],
    rule: impl FnOnce(&[Input], &mut dyn Solver) -> Fit<T>,
) -> Result<T, Box<Diagnostic>> {
    let inputs: Vec<Input> = arguments.iter().map(Argument::input).collect();
    let mut solver = Reporter { cx, arguments, problem: None };
    rule(&inputs, &mut solver).map_err(|Misfit| solver.problem.expect("only a solver makes a misfit"))
}

struct Reporter<'a, 'db> {
    cx: &'a mut Context<'db>,
    arguments: &'a [Argument<'a>],
    problem: Option<Box<Diagnostic>>,
}

impl<'a> Reporter<'a, '_> {
    fn operand(&self, position: usize) -> &'a Operand {
        match self.arguments[position] {
            Argument::Tensor(operand) | Argument::List(operand, _) => operand,
            Argument::Sizes(..) => unreachable!("a rule cites only tensors"),
        }
    }

    fn worded(&self, message: Message) -> String {
        message.to_string().replace("{op}", &self.cx.operation)
    }

    fn fail(&mut self, problem: Diagnostic, cited: &[Size]) -> Misfit {
        let cite =
            |problem, &(position, size): &Size| self.cx.cite_size(problem, &self.operand(position).value(), size);
        self.problem = Some(Box::new(cited.iter().fold(problem, cite)));
        Misfit
    }
}

impl Solver for Reporter<'_, '_> {
    fn is_one(&self, size: &Dim) -> bool {
        self.cx.proves(size, Relation::Eq, &Dim::from(1))
    }

    fn simplify(&self, size: Dim) -> Dim {
        self.cx.facts().simplify(&size)
    }

    fn equate(&mut self, (a, left): Size, (b, right): Size, message: Message) -> Fit<Dim> {
        if left == right {
            return Ok(left.clone());
        }
        let (message, a, b) = (self.worded(message), self.operand(a), self.operand(b));
        try_same_size(self.cx, (a, left), (b, right), &message).map_err(|problem| self.fail(*problem, &[]))
    }

    fn broadcast(&mut self, (a, left): Size, (b, right): Size, message: Message) -> Fit<Dim> {
        let (message, a, b) = (self.worded(message), self.operand(a), self.operand(b));
        let may_stretch = self.cx.dialect.broadcasts_at_run_time();
        let stretched = may_stretch.then(|| stretch::stretched_size(self.cx, left, right, &message)).flatten();
        let size = stretched.map_or_else(|| try_same_size(self.cx, (a, left), (b, right), &message), Ok);
        size.map_err(|problem| self.fail(with_advice(self.cx, *problem, a, b), &[]))
    }

    fn stretch(&mut self, (x, size): Size, target: &Dim, owner: Option<usize>, message: Message) -> Fit<()> {
        let message = self.worded(message);
        let stretches =
            self.cx.dialect.broadcasts_at_run_time() && stretch::stretch_to(self.cx, size, target, &message);
        if stretches || self.cx.equate(size, target, Code::ShapeMismatch, &message).is_some() {
            return Ok(());
        }
        let message = message.replace("{left}", &size.to_string()).replace("{right}", &target.to_string());
        let problem = self.cx.cite_type(self.cx.problem(Code::ShapeMismatch, message), &self.operand(x).value());
        Err(self.fail(problem, &Vec::from_iter([(x, size)].into_iter().chain(owner.map(|owner| (owner, target))))))
    }

    fn require(&mut self, condition: Condition, code: Code, cited: &[Size], message: Message) -> Fit<()> {
        let message = self.worded(message);
        self.cx.try_require(condition, code, &message).map_err(|problem| self.fail(*problem, cited))
    }

    fn reject(&mut self, flaw: Flaw, message: Message) -> Misfit {
        let (cx, message) = (&*self.cx, self.worded(message));
        let citing = |problem, positions: &[usize]| {
            positions.iter().fold(problem, |problem, &position| cx.cite_type(problem, &self.operand(position).value()))
        };
        let problem = match flaw {
            Flaw::Rank(position) => domain::rank_problem(cx, self.operand(position), &message),
            Flaw::Ranks(positions) => citing(cx.problem(Code::RankMismatch, message), positions),
            Flaw::Run(positions) => {
                let problem = citing(cx.problem(Code::ShapeMismatch, message), positions)
                    .help("a run broadcasts only against itself, or against nothing");
                match *positions {
                    [a, b] => with_advice(cx, problem, self.operand(a), self.operand(b)),
                    _ => problem,
                }
            }
        };
        self.fail(problem, &[])
    }
}

/// A subscript for each entry of `shape`: `chosen` at `positions`, and elsewhere one that takes everything.
pub(super) fn subscripts(shape: &Shape, positions: &[usize], chosen: Subscript) -> Vec<Subscript> {
    let subscript = |(position, extent): (usize, &Extent)| match extent {
        _ if positions.contains(&position) => chosen,
        Extent::Dim(_) => Subscript::Whole,
        Extent::Run(_) => Subscript::Rest,
    };
    shape.0.iter().enumerate().map(subscript).collect()
}

/// `x` without the axes at `positions`, each indexed by `at`.
pub(super) fn index_at(cx: &mut Context, x: &Operand, positions: &[usize], at: &Dim) -> Inferred<Operand> {
    let mut arguments = vec![Argument::Tensor(x)];
    arguments.extend(positions.iter().map(|_| Argument::integer(cx.dim_ir(at), at.clone())));
    let index = ops::Index(subscripts(&x.shape, positions, Subscript::At));
    apply(cx, Primitive::Index(index), &arguments, &x.storage)
}

/// One of two sizes that have to be equal, and the tensor that it belongs to.
type Side<'a> = (&'a Operand, &'a Dim);

/// Makes two sizes equal. `message` is as for [`Context::require`].
pub(super) fn same_size(cx: &mut Context, left: Side, right: Side, message: &str) -> Inferred<Dim> {
    try_same_size(cx, left, right, message).map_err(|problem| cx.report(*problem))
}

/// As [`same_size`], but gives the error back, for better help to be added.
fn try_same_size(cx: &mut Context, left: Side, right: Side, message: &str) -> Result<Dim, Box<Diagnostic>> {
    let ((a, p), (b, q)) = (left, right);
    if let Some(size) = cx.equate(p, q, Code::ShapeMismatch, message) {
        return Ok(size);
    }
    let message = message.replace("{left}", &p.to_string()).replace("{right}", &q.to_string());
    let problem = cx.cite_size(cx.problem(Code::ShapeMismatch, message), &a.value(), p);
    let problem = cx.cite_size(problem, &b.value(), q);
    Err(Box::new(match cx.proves(p, Relation::Ne, q) {
        true => problem,
        false => problem.help(format!(
            "a graph is checked for all sizes: if these are always equal, write them alike or add `requires {p} == {q}`"
        )),
    }))
}

/// Recognises the usual causes of a mismatch: a dropped axis, and a missing transpose.
fn with_advice(cx: &Context, problem: Diagnostic, a: &Operand, b: &Operand) -> Diagnostic {
    let (short, long) = if a.shape.0.len() < b.shape.0.len() { (a, b) } else { (b, a) };
    let missing = long.shape.0.len() - short.shape.0.len();
    let mut rest = long.shape.0.iter();
    if missing > 0 && short.shape.0.iter().all(|extent| rest.any(|other| other == extent)) {
        if let Some(axis) = cx.emitter.dropped_axis(short.ir) {
            let help = "the reduction dropped an axis: with `keepdims = true` it stays, as 1, and broadcasts";
            return problem.help(help).surround(cx.span_of(axis), "", ", keepdims = true");
        }
        let help = "shapes line up at their ends: add the missing axis with `none` or `unsqueeze`, \
                    or keep a reduced one with `keepdims = true`";
        let problem = problem.help(help);
        return match long.shape.0.starts_with(&short.shape.0) && short.span != cx.here {
            true => problem.surround(cx.span_of(short.span), "(", format!(")[...{}]", ", none".repeat(missing))),
            false => problem,
        };
    }
    if missing == 0 && a.shape.0.iter().eq(b.shape.0.iter().rev()) && a.shape.run().is_none() {
        let problem = problem.help("one is the other's transpose");
        return if b.span == cx.here { problem } else { problem.surround(cx.span_of(b.span), "transpose(", ")") };
    }
    problem
}
