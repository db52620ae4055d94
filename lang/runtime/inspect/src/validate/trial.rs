//! Running the subject once, on one execution path, with no effect outside.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fmt, io};

use cg_check::Analysis;
use cg_eval::{Console, Failure, KernelCall, Machine, Options, Value, Watcher};
use cg_kernels::{Inputs, Tensor};
use cg_source::wording::count;
use cg_source::{Code, Diagnostic, Span};
use cg_types::Type;
use rustc_hash::FxHashSet;

use super::agreement::Gauge;
use super::narrow::Narrowing;
use super::rewrite::{Change, Rewritten};
use super::{Ran, Settings, Subject};

/// A loop that converges as written may never end at another precision. So a trial stops at this many times the
/// kernels that it should take, and some.
const OVERRUN: usize = 32;
const SPARE_KERNELS: usize = 100_000;

/// One way to run the subject.
#[derive(Clone)]
pub(super) struct Path {
    pub options: Options,
    pub change: Change,
    pub narrowing: Option<Narrowing>,
}

/// A callback that sees each kernel's inputs and output.
pub(super) type Witness<'a> = &'a mut dyn FnMut(&KernelCall<'_>, &[Tensor], &Tensor);

#[derive(Clone)]
pub(super) struct Trials<'a> {
    pub analysis: Analysis,
    pub settings: &'a Settings,
    subject: &'a Subject,
    most_kernels: usize,
    /// The operations, in the order in which they first run.
    pub spans: Vec<Span>,
    /// Of one run.
    pub flops: f64,
}

impl Path {
    pub fn of(options: Options) -> Path {
        Path { options, change: Change::Nothing, narrowing: None }
    }

    pub fn gauge(&self) -> Gauge {
        Gauge { precision: self.narrowing.as_ref().map(|narrowing| narrowing.precision), ..Gauge::default() }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = if self.options.reference {
            "reference".to_owned()
        } else {
            format!("{}-bit vector", cg_kernels::vector_bits())
        };
        let form = if self.options.optimise { "optimised" } else { "as written" };
        write!(f, "{kernels} kernels, {}, {form}", count(self.options.thread_count(), "thread"))
    }
}

impl<'a> Trials<'a> {
    /// Also gives the outputs of a run as written.
    pub fn start(analysis: &Analysis, subject: &'a Subject, settings: &'a Settings) -> Ran<(Trials<'a>, Vec<Tensor>)> {
        let analysis = analysis.clone();
        let mut trials =
            Trials { analysis, settings, subject, most_kernels: usize::MAX, spans: Vec::new(), flops: 0.0 };
        let (path, mut spans, mut seen) = (trials.as_written(), Vec::new(), FxHashSet::default());
        let mut flops = 0.0;
        let mut note = |call: &KernelCall<'_>, inputs: &[Tensor], output: &Tensor| {
            let shapes = Vec::from_iter(inputs.iter().map(|input| input.shape().to_vec()));
            flops += crate::profile::flops(call.kernel, &shapes, output.shape());
            spans.extend(seen.insert(call.span).then_some(call.span));
        };
        let mut recorder = trials.recorder(&path, Some(&mut note));
        trials.record(&mut recorder)?;
        let Recorder { outputs, kernels_left, .. } = recorder;
        trials.most_kernels = (usize::MAX - kernels_left).saturating_mul(OVERRUN).saturating_add(SPARE_KERNELS);
        Ok((Trials { spans, flops, ..trials }, outputs))
    }

    pub fn as_written(&self) -> Path {
        Path::of(Options { optimise: false, ..self.settings.options })
    }

    /// The outputs, or how the subject fails on this path. The outer error is an interruption.
    pub fn run(&self, path: &Path, witness: Option<Witness<'_>>) -> Ran<Ran<Vec<Tensor>>> {
        let mut recorder = self.recorder(path, witness.map(|witness| witness as Witness<'_>));
        match self.record(&mut recorder) {
            Err(error) if error.code == Code::Interrupted => Err(error),
            ran => Ok(ran.map(|()| recorder.outputs)),
        }
    }

    /// Runs it unwatched at each call, on one machine.
    pub fn repeatedly(&self, options: Options) -> impl FnMut() -> Ran<()> {
        let (path, mut machine) = (Path::of(options), Machine::new(options, self.settings.interrupt.clone()));
        move || self.record_on(&mut machine, &mut Recorder { is_watched: false, ..self.recorder(&path, None) })
    }

    /// The span for a finding that has no single operation as its cause.
    pub fn last_span(&self) -> Span {
        self.spans.last().copied().unwrap_or_else(|| match self.subject {
            Subject::Graph(function, _) => function.body.nodes.last().map_or(Span::default(), |node| node.span),
            Subject::Statements(all) => all.last().map_or(Span::default(), |&last| self.analysis.whole(last)),
        })
    }

    fn recorder<'r>(&self, path: &'r Path, witness: Option<Witness<'r>>) -> Recorder<'r> {
        let (outputs, saved) = Default::default();
        Recorder { path, witness, is_watched: true, kernels_left: self.most_kernels, outputs, saved }
    }

    fn record(&self, recorder: &mut Recorder<'_>) -> Ran<()> {
        self.record_on(&mut Machine::new(recorder.path.options, self.settings.interrupt.clone()), recorder)
    }

    fn record_on(&self, machine: &mut Machine, recorder: &mut Recorder<'_>) -> Ran<()> {
        let change = &recorder.path.change;
        let program = Rewritten::new(&self.analysis, change);
        let admit = |value| change.admit(value).map_err(|error| Failure::from(error).at(self.last_span()).into());
        for (global, value) in &self.settings.given {
            machine.set_global(*global, admit(value)?);
        }
        match self.subject {
            Subject::Graph(function, arguments) => {
                let arguments = arguments.iter().map(admit).collect::<Ran<_>>()?;
                let result = machine.call(&program, &program.rewrite(function.clone()), arguments, recorder)?;
                recorder.keep(&result);
            }
            Subject::Statements(statements) => {
                for statement in cg_eval::schedule(&program, statements) {
                    let (shown, _) = machine.run_scheduled(&program, &statement, recorder)?;
                    recorder.keep(&shown);
                }
            }
        }
        Ok(())
    }
}

struct Recorder<'a> {
    path: &'a Path,
    witness: Option<Witness<'a>>,
    is_watched: bool,
    kernels_left: usize,
    outputs: Vec<Tensor>,
    /// What would be in each file, had it been written.
    saved: BTreeMap<PathBuf, (Value, Type)>,
}

impl Recorder<'_> {
    fn keep(&mut self, value: &Value) {
        self.outputs.extend(value.as_tensor().cloned());
        value.as_parts().into_iter().flatten().for_each(|part| self.keep(part));
    }
}

impl Console for Recorder<'_> {
    fn print(&mut self, values: &[(Value, Type)], _: &str) -> io::Result<()> {
        values.iter().for_each(|(value, _)| self.keep(value));
        Ok(())
    }

    fn plot(&mut self, plot: &cg_eval::Plot) -> Result<(), String> {
        self.outputs.extend(plot.tensors().cloned());
        Ok(())
    }

    fn save(&mut self, path: PathBuf, value: Value, ty: &Type) -> Result<(), Failure> {
        self.keep(&value);
        self.saved.insert(path, (value, ty.clone()));
        Ok(())
    }

    fn load(&mut self, path: PathBuf, ty: &Type, known: Option<&cg_types::Json>) -> Result<Value, Failure> {
        match self.saved.get(&path) {
            None => Ok(self.path.change.admit(&cg_eval::load_known(&path, ty, known)?)?),
            Some((value, saved)) if saved.schema().map(|it| it.item) == ty.schema().map(|it| it.item) => {
                Ok(value.clone())
            }
            Some((_, saved)) => {
                let message = format!("validation writes no file, so it cannot load a saved `{saved}` as a `{ty}`");
                Err(Failure { code: Code::Unsupported, message })
            }
        }
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        if self.is_watched { Some(self) } else { None }
    }
}

impl Watcher for Recorder<'_> {
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Ran<Tensor> {
        let overrun = || Diagnostic::new(Code::LimitExceeded, call.span, "the loop around this does not end");
        self.kernels_left = self.kernels_left.checked_sub(1).ok_or_else(overrun)?;
        let witnessed = self.witness.is_some().then(|| inputs.clone());
        let output = match &self.path.narrowing {
            Some(narrowing) => narrowing.run(call, inputs)?,
            None => call.run(inputs)?,
        };
        if let (Some(witness), Some(inputs)) = (&mut self.witness, witnessed) {
            witness(call, &inputs, &output);
        }
        Ok(output)
    }
}
