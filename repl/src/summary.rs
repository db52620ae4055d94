//! `--summary`: watches what each name is given in a run, for an editor to show.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cg_check::Analysis;
use cg_eval::{Binding, KernelCall, Value, Watcher};
use cg_ide::{Fingerprints, Held, Summary};
use cg_kernels::{Inputs, Tensor};
use cg_source::{Diagnostic, ItemId, Name, Span};
use cg_tensor::Statistics;

use crate::stop::{Outcome, Stop};

/// The elements that a histogram is drawn from.
const SAMPLE: usize = 256;
/// A course is thinned out when it has this many points.
const POINTS: usize = 48;

pub struct Summariser {
    path: PathBuf,
    tallies: HashMap<(Span, Name), Tally>,
    has_seen_nan: bool,
    has_seen_infinity: bool,
}

#[derive(Default)]
struct Tally {
    roots: BTreeSet<ItemId>,
    times: u64,
    statistics: Statistics,
    first_nan: Option<u64>,
    first_infinity: Option<u64>,
    sample: Vec<f64>,
    /// Every value whose number is a multiple of 2 to the power of `halvings`.
    course: Vec<f64>,
    halvings: u32,
    last: Option<f64>,
}

impl Summariser {
    /// From now on Ctrl-C only sets [`interrupt`], so that a run that is stopped still leaves its summary.
    pub fn new(path: &Path) -> Outcome<Summariser> {
        if path.extension().is_none_or(|extension| extension != "json") {
            return Err(Stop::misuse(format!("the summary {} must end in .json", path.display())));
        }
        let flag = crate::console::INTERRUPT.get_or_init(Arc::default);
        ctrlc::set_handler(|| flag.store(true, Ordering::Relaxed)).map_err(Stop::failure)?;
        Ok(Summariser { path: path.to_owned(), tallies: HashMap::new(), has_seen_nan: false, has_seen_infinity: false })
    }

    pub fn write(self, analysis: &Analysis) -> Outcome {
        let mut fingerprints = Fingerprints::new(analysis);
        let held = |((span, name), tally): ((Span, Name), Tally)| {
            let is_on_course = (tally.times - 1).is_multiple_of(1 << tally.halvings);
            let course = tally.course.into_iter().chain(tally.last.filter(|_| !is_on_course));
            Held {
                place: (fingerprints.of(span.item), span.tokens.start),
                name: name.to_string(),
                roots: tally.roots.into_iter().map(|root| fingerprints.of(root)).collect(),
                times: tally.times,
                spread: tally.statistics.spread().filter(|spread| spread.iter().all(|it| it.is_finite())),
                nans: tally.statistics.nans,
                infinities: tally.statistics.infinities,
                first_nan: tally.first_nan,
                first_infinity: tally.first_infinity,
                sample: tally.sample,
                course: course.map(|value| value.is_finite().then_some(value)).collect(),
            }
        };
        let summary = Summary { values: self.tallies.into_iter().map(held).collect() };
        crate::commands::spare_inputs(&self.path)?;
        cg_formats::write_whole(&self.path, &serde_json::to_vec(&summary).map_err(Stop::failure)?)
            .map_err(Stop::failure)
    }
}

/// The flag that stops a machine.
pub fn interrupt() -> Arc<AtomicBool> {
    crate::console::INTERRUPT.get().cloned().unwrap_or_default()
}

fn gather<'a>(value: &'a Value, tensors: &mut Vec<&'a Tensor>) {
    match value {
        // Reading a weight that stays narrow would cost more than the step that uses it.
        Value::Tensor(tensor) if tensor.format().is_none() && tensor.source().is_none() => tensors.push(tensor),
        Value::Parts(parts) => parts.iter().for_each(|part| gather(part, tensors)),
        _ => {}
    }
}

impl Watcher for Summariser {
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>> {
        call.run(inputs)
    }

    fn binding(&mut self, binding: Binding, value: &Value) {
        let mut tensors = Vec::new();
        gather(value, &mut tensors);
        let elements: usize = tensors.iter().map(|tensor| tensor.len()).sum();
        if elements == 0 {
            return;
        }
        let tally = self.tallies.entry((binding.span, binding.name)).or_default();
        tally.roots.extend(binding.calls.iter().map(|(_, call)| call.item));
        tally.sample.clear();
        for tensor in &tensors {
            tally.statistics.add(tensor);
            tally.sample.extend(tensor.sample((SAMPLE * tensor.len()).div_ceil(elements)).filter(|it| it.is_finite()));
        }
        let first = |count: u64, is_seen: &mut bool| count > 0 && !std::mem::replace(is_seen, true);
        if first(tally.statistics.nans, &mut self.has_seen_nan) {
            tally.first_nan = Some(tally.times);
        }
        if first(tally.statistics.infinities, &mut self.has_seen_infinity) {
            tally.first_infinity = Some(tally.times);
        }
        tally.last = value.as_tensor().filter(|it| it.rank() == 0).and_then(Tensor::item).map(|it| it.to_f64());
        tally.course.extend(tally.last.filter(|_| tally.times.is_multiple_of(1 << tally.halvings)));
        if tally.course.len() > POINTS {
            (tally.course, tally.halvings) = (tally.course.iter().copied().step_by(2).collect(), tally.halvings + 1);
        }
        tally.times += 1;
    }
}
