//! Blocks, branches and loops.

use cg_ir::with_stack;
use cg_source::{Code, Diagnostic, Span, TokenSpan};

use super::{Frame, Ran, Run, element, in_step};
use crate::brake::{Keeper, Stopped};
use crate::failure::{Failure, Outcome};
use crate::held::Held;
use crate::plan::{Action, Block, Compute, Step};
use crate::scalar;

/// Progress is reported after each of this many steps, and from then on after every [`PROGRESS_STRIDE`].
const FIRST_STEPS: u64 = 4096;
const PROGRESS_STRIDE: u64 = 64;

impl Run<'_> {
    /// Its parameters are in their registers already. Its results are left in `passing`.
    pub(super) fn block(&mut self, block: &Block, frame: &mut Frame) -> Ran<()> {
        frame.release(&block.released);
        if self.is_watched { self.watched_steps(block, frame) } else { self.steps(block, frame) }?;
        frame.send(&block.results, &mut self.passing);
        Ok(())
    }

    fn steps(&mut self, block: &Block, frame: &mut Frame) -> Ran<()> {
        for step in &block.steps {
            let bare =
                |position| if let Held::Scalar(it) = frame.peek(&step.inputs[position]) { Some(*it) } else { None };
            if let Action::Compute(Compute::Kernel(primitive, dtype)) = &step.action
                && let Some(result) = scalar::apply(primitive, *dtype, bare)
                    .map(Held::Scalar)
                    .or_else(|| element::access(primitive, &step.inputs, frame))
            {
                *frame.at(step.outputs[0]) = result;
            } else {
                self.step(step, frame)?;
            }
            frame.release(&step.released);
        }
        Ok(())
    }

    pub(super) fn step(&mut self, step: &Step, frame: &mut Frame) -> Ran<()> {
        let calls = self.calls;
        let inlined = |error| in_step(error, step, calls);
        let here = |failure: Failure| inlined(Box::new(failure.at(step.span)));
        self.poll(step.span).map_err(inlined)?;
        match &step.action {
            Action::Compute(compute) => {
                *frame.at(step.outputs[0]) = self.compute(compute, step, frame).map_err(here)?;
                return Ok(());
            }
            Action::Effect(effect) => return self.effect(effect, &step.inputs, frame).map_err(here),
            Action::Global(global) => {
                let value = self.global(*global, step.span).map_err(inlined)?;
                self.passing.push(value.into());
            }
            Action::Call(call) => {
                frame.send(&step.inputs, &mut self.passing);
                self.call(call, step).map_err(inlined)?;
            }
            Action::If { then, otherwise } => {
                let branch = if frame.peek(&step.inputs[0]).truth().map_err(here)? { then } else { otherwise };
                with_stack(|| self.block(branch, frame))?;
            }
            Action::For(body) => {
                let (start, stride, count) = range(step, frame).map_err(here)?;
                frame.send(&step.inputs[3..], &mut self.passing);
                self.repeat(step, Some((start, stride, count)), |run, done| {
                    if done < count {
                        frame.receive(&body.parameters[1..], &mut run.passing);
                        *frame.at(body.parameters[0]) = start.wrapping_add(stride.wrapping_mul(done as i64)).into();
                        run.block(body, frame)?;
                    }
                    Ok(done < count)
                })?;
            }
            Action::While { condition, body } => {
                frame.send(&step.inputs, &mut self.passing);
                self.repeat(step, None, |run, _| {
                    frame.receive(&body.parameters, &mut run.passing);
                    run.block(condition, frame)?;
                    let continues = run.passing.pop().unwrap_or_default().truth().map_err(here)?;
                    if continues {
                        run.block(body, frame)?;
                    } else {
                        run.passing.extend(body.parameters.iter().map(|&carried| std::mem::take(frame.at(carried))));
                    }
                    Ok(continues)
                })?;
            }
        }
        frame.receive(&step.outputs, &mut self.passing);
        Ok(())
    }

    /// Calls `advance` with the number of steps made so far, until it says that there was no other to make. Between
    /// steps, what the loop carries is at the top of `passing`.
    fn repeat(
        &mut self,
        step: &Step,
        range: Option<(i64, i64, u64)>,
        mut advance: impl FnMut(&mut Self, u64) -> Ran<bool>,
    ) -> Ran<()> {
        let shows_progress = std::mem::replace(&mut self.shows_progress, false);
        let is_this = |&mut (span, _): &mut (Span, _)| shows_progress && span == step.span && !step.is_backward;
        let mut keeper = self.braked.take_if(is_this).map(|(_, brake)| Keeper::new(brake));
        let (base, total) = (self.passing.len() - step.outputs.len(), range.map(|(.., count)| count));
        let (mut stopped, depth) = (None, self.loops.len());
        self.loops.push(0);
        let mut ran: Ran<()> = with_stack(|| {
            let mut done = 0;
            while advance(self, done).map_err(|error| in_loop(error, step, done, range))? {
                done += 1;
                self.loops[depth] = done;
                let is_due = done < FIRST_STEPS || done % PROGRESS_STRIDE == 0;
                if let Some(keeper) = &mut keeper
                    && keeper.stops_after(done, &self.passing[base..], is_due)
                {
                    stopped = Some(done);
                    break;
                }
                self.poll(step.span)?;
                if shows_progress && is_due {
                    self.console.progress(done, total);
                }
            }
            Ok(())
        });
        self.loops.truncate(depth);
        if let Some(mut keeper) = keeper {
            if ran.as_ref().is_err_and(|error| error.code == Code::Interrupted)
                && let Some((steps, carried)) = keeper.kept.take()
            {
                self.passing.truncate(base);
                self.passing.extend(carried);
                (stopped, ran) = (Some(steps), Ok(()));
            }
            keeper.finish(stopped.is_some());
            self.stopped = stopped.map(|steps| Stopped::after(steps, range));
        }
        self.shows_progress = shows_progress;
        if shows_progress {
            self.console.progress_end();
        }
        ran
    }

    pub(super) fn poll(&self, span: Span) -> Ran<()> {
        self.machine.context.poll().map_err(|error| Failure::from(error).at(span).into())
    }
}

/// Says in which step of a loop an assertion failed. The loops in a built-in operation are at the error's own place.
fn in_loop(error: Box<Diagnostic>, step: &Step, done: u64, range: Option<(i64, i64, u64)>) -> Box<Diagnostic> {
    if error.code != Code::AssertionFailed || error.at == step.span || step.is_backward {
        return error;
    }
    let index = range.map(|(start, stride, _)| start.wrapping_add(stride.wrapping_mul(done as i64)));
    let index = index.filter(|&index| index != done as i64).map(|index| format!(", where the index is {index}"));
    let keyword = Span { tokens: TokenSpan { end: step.span.tokens.start + 1, ..step.span.tokens }, ..step.span };
    error.label(keyword, format!("in step {done}, counting from 0{}", index.unwrap_or_default())).into()
}

/// A `for` loop's first index, its stride and its number of steps.
fn range(step: &Step, frame: &Frame) -> Outcome<(i64, i64, u64)> {
    let input = |position: usize| frame.peek(&step.inputs[position]).int();
    let (start, stop, stride) = (input(0)?, input(1)?, input(2)?);
    if stride == 0 {
        return Err(Failure::new(Code::BadArguments, "the step of a range cannot be 0"));
    }
    let distance = if (start < stop) == (stride > 0) { start.abs_diff(stop) } else { 0 };
    Ok((start, stride, distance.div_ceil(stride.unsigned_abs())))
}
