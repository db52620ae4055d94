//! Applies the primitives' shape rules. Each obligation is proved, left to callers or to the run, or reported.

use cg_ir::rules::{Fit, Flaw, Input, Message, Misfit, Size, Solver};
use cg_ir::{Primitive, ValueId};
use cg_source::{Code, Diagnostic};
use cg_types::{Condition, Dim, Relation, Shape, Storage};

use super::{argument, broadcast, domain, onnx};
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
        broadcast::try_same_size(self.cx, (a, left), (b, right), &message).map_err(|problem| self.fail(*problem, &[]))
    }

    fn broadcast(&mut self, (a, left): Size, (b, right): Size, message: Message) -> Fit<Dim> {
        let (message, a, b) = (self.worded(message), self.operand(a), self.operand(b));
        let stretched = self
            .cx
            .dialect
            .broadcasts_at_run_time()
            .then(|| onnx::stretched_size(self.cx, left, right, &message))
            .flatten();
        let size = stretched.map_or_else(|| broadcast::try_same_size(self.cx, (a, left), (b, right), &message), Ok);
        size.map_err(|problem| self.fail(broadcast::with_advice(self.cx, *problem, a, b), &[]))
    }

    fn stretch(&mut self, (x, size): Size, target: &Dim, owner: Option<usize>, message: Message) -> Fit<()> {
        let message = self.worded(message);
        let stretches = self.cx.dialect.broadcasts_at_run_time() && onnx::stretch_to(self.cx, size, target, &message);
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
            Flaw::Rank(position) => argument::rank_problem(cx, self.operand(position), &message),
            Flaw::Ranks(positions) => citing(cx.problem(Code::RankMismatch, message), positions),
            Flaw::Run(positions) => {
                let problem = citing(cx.problem(Code::ShapeMismatch, message), positions)
                    .help("a run broadcasts only against itself, or against nothing");
                match *positions {
                    [a, b] => broadcast::with_advice(cx, problem, self.operand(a), self.operand(b)),
                    _ => problem,
                }
            }
        };
        self.fail(problem, &[])
    }
}
