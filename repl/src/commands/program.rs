//! What `run`, `bench` and `validate` run: a file's statements, or one of its graphs with its inputs.

use cg_check::{Analysis, FileId, Interface, Port, Records};
use cg_driver::{Call, DEFAULT_GRAPH, Error, Graphs, Inputs, Output, Sources};
use cg_eval::{Console, Machine, Scheduled, Value};
use cg_inspect::validate::Subject;
use cg_source::ItemId;
use cg_source::wording::listed;
use cg_syntax::ast::{ItemKind, StatementKind};
use cg_types::Type;

use super::sources::leak;
use super::spare_inputs;
use crate::arguments::{Format, Job, Seeds};
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub struct Program<'a> {
    pub analysis: &'a Analysis,
    pub reporter: Reporter,
    job: &'a Job,
    inputs: Inputs<'a>,
    file: FileId,
    machine: Machine,
    work: Work,
}

enum Work {
    Statements(Vec<Scheduled>),
    Call(Call),
}

impl<'a> Program<'a> {
    /// With `seeds`, a port that has no input is given a seeded one.
    pub fn prepare(job: &'a Job, seeds: Option<&'a Seeds>, format: Format) -> Outcome<Program<'a>> {
        if job.keeps_bindings() {
            return Err(Stop::misuse("only `cg run` can `--keep` a value of a source file"));
        }
        Program::open(Sources::for_running(), job, seeds, format)
    }

    /// For a run whose watcher sees bindings.
    pub fn for_recording(job: &'a Job, records: Records, format: Format) -> Outcome<Program<'a>> {
        Program::open(Sources::for_recording(records), job, None, format)
    }

    fn open(sources: Sources, job: &'a Job, seeds: Option<&'a Seeds>, format: Format) -> Outcome<Program<'a>> {
        if let Some(path) = &job.output {
            let refusal = |reason| Stop::misuse(format!("cannot write the output {}: {reason}", path.display()));
            cg_formats::Format::to_write(path).map_err(refusal)?;
        }
        let (sources, mut reporter) = (leak(sources), Reporter::new(format));
        let inputs = Inputs { by_port: &job.input, by_name: &job.inputs, seeded: seeds.map(|seeds| &seeds.dim[..]) };
        let file = match &*cg_formats::hub::normalised(&job.file) {
            model if cg_onnx::is_model(model) => sources.open_model(model, &job.keep, inputs),
            source => sources.open(source),
        };
        let file = file.map_err(|error| reporter.fail(error))?;
        reporter.checked(sources.check(file))?;
        let (analysis, machine) = (sources.analysis(), Machine::new(job.kernels.into(), crate::summary::interrupt()));
        let mut program =
            Program { analysis, reporter, job, inputs, file, machine, work: Work::Statements(Vec::new()) };
        let statements = analysis.statements(file);
        let is_let = |&statement: &ItemId| matches!(&analysis.tree(statement).kind, ItemKind::Statement(it) if matches!(it.kind, StatementKind::Let { .. }));
        let main = analysis.graph(file, DEFAULT_GRAPH).map(|main| analysis.interface(main));
        // Where the statements only define things, `main` is what there is to run.
        let takes_main = match main.filter(|_| !job.asks_for_graph() && statements.iter().all(is_let)) {
            Some(Interface::Graph(main)) if seeds.is_none() && !main.ports.iter().all(Port::has_default) => {
                let needed =
                    main.ports.iter().filter(|port| !port.has_default()).map(|port| format!("--input {}=…", port.name));
                remark(format!("to run `main` of {}, give {}", job.file.display(), listed(needed)));
                false
            }
            main => main.is_some(),
        };
        if takes_main || job.asks_for_graph() || seeds.is_some_and(|seeds| !seeds.dim.is_empty()) {
            program.choose_graph()?;
        } else {
            program.work = Work::Statements(cg_eval::schedule(analysis, &statements));
        }
        job.output.as_deref().map_or(Ok(()), spare_inputs)?;
        Ok(program)
    }

    fn choose_graph(&mut self) -> Outcome {
        let graph = Graphs::of(self.analysis, self.file).find(self.job.graph.as_deref());
        let call = graph.and_then(|graph| Call::new(self.analysis, &graph, self.inputs, remark));
        self.work = Work::Call(call.map_err(|error| self.reporter.fail(error))?);
        Ok(())
    }

    /// What there is to validate: `main`, where the statements only define things.
    pub fn subject(&mut self) -> Outcome<Subject> {
        let defines = |scheduled: &Scheduled| match self.analysis.interface(scheduled.statement) {
            Interface::Statement(statement) => !statement.exports.is_empty(),
            _ => false,
        };
        if matches!(&self.work, Work::Statements(statements) if statements.iter().all(defines)) {
            self.choose_graph()?;
        }
        Ok(match &self.work {
            Work::Statements(statements) => Subject::Statements(statements.iter().map(|it| it.statement).collect()),
            Work::Call(call) => Subject::Graph(call.entry.function.clone(), call.arguments.clone()),
        })
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.work, Work::Statements(statements) if statements.is_empty())
    }

    /// Statements give their values to `show`, one by one; a graph returns its own.
    pub fn run<C: Console>(&mut self, console: &mut C, show: fn(&mut C, &Value, &Type)) -> Outcome<Option<Output>> {
        let ran = match &self.work {
            Work::Statements(statements) => statements.iter().try_fold(None, |nothing, statement| {
                let ran = self.machine.run_scheduled(self.analysis, statement, console);
                let (value, ty) = ran.map_err(|error| Error::of_run(self.analysis, error))?;
                show(console, &value, &ty);
                Ok(nothing)
            }),
            Work::Call(call) => call.run(self.analysis, &mut self.machine, console).map(Some),
        };
        ran.map_err(|error| self.reporter.fail(error))
    }

    /// Saves a graph's output, if the job names a file for it.
    pub fn save(&self, output: Option<Output>) -> Outcome {
        let Some((output, path)) = output.zip(self.job.output.as_ref()) else { return Ok(()) };
        // The run may have loaded a path that it computed.
        spare_inputs(path)?;
        Ok(output.save(path)?)
    }
}
