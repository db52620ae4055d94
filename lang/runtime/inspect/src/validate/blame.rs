//! Finds the operation at which two runs of the unoptimised graph diverge.
//!
//! The runs go in step, on two threads, so no trace is stored. Not every difference matters: a mask that overflows to
//! `-inf` still masks. So each differing tensor carries the fault that it comes from, and the one that is reported is
//! the earliest that reaches an output.

use std::hash::BuildHasher;
use std::sync::mpsc;
use std::thread;

use cg_eval::{KernelCall, index_of};
use cg_kernels::{Number, Tensor};
use cg_source::Span;
use cg_types::DType;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Ran;
use super::agreement::{Gauge, Share};
use super::trial::{Path, Trials};
use crate::{at_index, subject};

/// An operation that makes its operands' error this many times worse is a fault of its own.
const AMPLIFICATION: f64 = 10.0;
const STACK_BYTES: usize = 64 << 20;

/// An operation whose result differs, though its operands did not, or did by far less.
#[derive(Clone)]
pub(super) struct Fault {
    pub span: Span,
    /// How a message refers to it.
    pub subject: &'static str,
    pub dtype: DType,
    only_widens: bool,
    pub agreeing: Share,
    /// Of the element that differs most.
    pub index: Vec<usize>,
    pub actual: Number,
    /// `None` if even the shapes differ.
    pub expected: Option<(Number, DType)>,
}

#[derive(Clone, Copy)]
struct Taint {
    /// A position in [`Lineage::faults`].
    fault: usize,
    /// The greatest error on the way from there.
    error: f64,
}

#[derive(Default)]
struct Lineage {
    faults: Vec<Fault>,
    /// So that a loop adds each fault once.
    by_span: FxHashMap<(Span, bool), usize>,
    /// By content, which follows a tensor through calls, schemas and globals.
    taints: FxHashMap<u64, Taint>,
    /// What the operands of the current operation bring.
    incoming: Option<Taint>,
    latest: Option<Taint>,
    /// Whether the current kernel is a cast to a wider type.
    is_widening: bool,
}

/// `None` if no single result differs by more than its tolerance.
pub(super) fn first_fault(trials: &Trials<'_>, actual: &Path, expected: &Path) -> Ran<Option<Fault>> {
    let gauge = Gauge { minds_underflow: true, ..actual.gauge() };
    match first_beyond(trials, actual, expected, gauge)? {
        // A cast to a wider type is exact. The digits were lost before it, within a narrower type's tolerance.
        Some(fault) if fault.only_widens => {
            first_beyond(trials, actual, expected, Gauge { standard: Some(fault.dtype), ..gauge })
        }
        fault => Ok(fault),
    }
}

fn first_beyond(trials: &Trials<'_>, actual: &Path, expected: &Path, gauge: Gauge) -> Ran<Option<Fault>> {
    let (sender, receiver) = mpsc::sync_channel::<(Span, Tensor)>(1);
    let other = trials.clone();
    let lead = move || {
        let mut send = |call: &KernelCall<'_>, _: &[Tensor], output: &Tensor| {
            // A failed send means that the other run has ended, which is harmless.
            if call.is_result {
                _ = sender.send((call.span, output.clone()));
            }
        };
        other.run(expected, Some(&mut send)).map(drop)
    };
    thread::scope(|scope| {
        let Ok(leader) = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, lead) else {
            return Ok(None);
        };
        let (mut lineage, mut receiver) = (Lineage::default(), Some(receiver));
        let mut compare = |call: &KernelCall<'_>, inputs: &[Tensor], output: &Tensor| {
            let Some(results) = &receiver else { return };
            lineage.note_operands(call, inputs);
            if call.is_result {
                match results.recv() {
                    Ok((span, expected)) if span == call.span => lineage.note(gauge, call, output, &expected),
                    // They have taken different branches.
                    _ => receiver = None,
                }
            }
        };
        let outputs = trials.run(actual, Some(&mut compare));
        drop(receiver);
        leader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(lineage.blamed(&outputs?.unwrap_or_default()))
    })
}

impl Taint {
    fn join(self, other: Taint) -> Taint {
        Taint { fault: self.fault.min(other.fault), error: self.error.max(other.error) }
    }
}

impl Lineage {
    fn taint_of<'t>(&self, tensors: impl Iterator<Item = &'t Tensor>) -> Option<Taint> {
        let tensors = tensors.take_while(|_| !self.taints.is_empty());
        let taints: Vec<Taint> = tensors.filter_map(|it| self.taints.get(&fingerprint(it)?).copied()).collect();
        let worst = taints.iter().map(|taint| taint.error).fold(0.0, f64::max);
        taints.into_iter().filter(|taint| taint.error * AMPLIFICATION >= worst).reduce(Taint::join)
    }

    fn note_operands(&mut self, call: &KernelCall<'_>, inputs: &[Tensor]) {
        let operands = inputs.iter().zip(call.is_operand).filter(|(_, is_operand)| **is_operand);
        let is_cast = matches!(call.kernel, cg_eval::Kernel::Primitive(cg_ir::Primitive::Cast));
        self.is_widening = is_cast && inputs[0].dtype().is_float() && inputs[0].dtype().size() < call.dtype.size();
        let earlier = self.incoming.filter(|_| !call.is_first);
        self.incoming = self.taint_of(operands.map(|(input, _)| input)).into_iter().chain(earlier).reduce(Taint::join);
    }

    fn note(&mut self, gauge: Gauge, call: &KernelCall<'_>, actual: &Tensor, expected: &Tensor) {
        let (mut worst, mut error, mut good) = (0, 0.0, 0);
        for (position, own) in gauge.errors(actual, expected).enumerate() {
            good += usize::from(own <= 1.0);
            if own > error {
                (worst, error) = (position, own);
            }
        }
        if good == actual.len() {
            return;
        }
        // A wrong `bool` or integer counts as the greatest error, however small that of its operands.
        let is_exact = actual.dtype().int_range().is_some();
        let taint = match self.incoming.filter(|taint| is_exact || error <= taint.error * AMPLIFICATION) {
            Some(taint) if is_exact => taint,
            Some(taint) => Taint { error: taint.error.max(error), ..taint },
            None => {
                let (index, agreeing) = (index_of(worst, actual.shape()), Share { good, total: actual.len() });
                let element = expected.get(&index).filter(|_| expected.shape() == actual.shape());
                let expected = element.map(|element| (element, expected.dtype()));
                let fault = *self.by_span.entry((call.span, call.is_backward)).or_insert_with(|| {
                    let (dtype, actual) =
                        (gauge.dtype(actual), actual.get(&index).expect("the index is one of its own"));
                    self.faults.push(Fault {
                        span: call.span,
                        subject: subject(call.is_backward),
                        dtype,
                        only_widens: self.is_widening,
                        agreeing,
                        index,
                        actual,
                        expected,
                    });
                    self.faults.len() - 1
                });
                Taint { fault, error }
            }
        };
        self.taints.extend(fingerprint(actual).map(|key| (key, taint)));
        self.latest = Some(taint);
    }

    /// Where the runs took different branches, or one failed, the last difference before that is the cause.
    fn blamed(&self, outputs: &[Tensor]) -> Option<Fault> {
        self.taint_of(outputs.iter()).or(self.latest).map(|taint| self.faults[taint.fault].clone())
    }
}

fn fingerprint(tensor: &Tensor) -> Option<u64> {
    Some(FxBuildHasher.hash_one((tensor.dtype(), tensor.shape(), tensor.to_le_bytes().ok()?)))
}

impl Fault {
    /// What each run gives, where `other` names the second.
    pub fn contrast(&self, other: &str) -> String {
        let Some((expected, dtype)) = self.expected else { return format!("it has another shape {other}") };
        let (actual, at) = (self.actual.spelled(self.dtype), at_index(&self.index));
        let Share { good, total } = self.agreeing;
        let extent = if total > 1 { format!(" ({} of {total} elements differ)", total - good) } else { String::new() };
        format!("it gives {actual}{at}, but {} {other}{extent}", expected.spelled(dtype))
    }
}
