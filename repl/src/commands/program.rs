//! What `run`, `bench` and `validate` run: a file's statements, or one of its graphs with its inputs.

use std::path::Path;
use std::sync::Arc;

use cg_check::{Analysis, Entry, FileId, Interface, NameKind, Signature};
use cg_eval::{Console, Machine, Scheduled, Value};
use cg_formats::Contents;
use cg_inspect::validate::Subject;
use cg_source::ItemId;
use cg_types::{RESULT, Type};

use super::inputs::Inputs;
use super::sources::Sources;
use crate::arguments::{Format, Job, Seeds};
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;
use crate::wording::{listed, nearest};

pub const DEFAULT_GRAPH: &str = "main";

pub struct Program {
    pub sources: Sources,
    file: FileId,
    machine: Machine,
    work: Work,
}

enum Work {
    Statements(Vec<Scheduled>),
    Graph(Entry, Vec<Value>),
}

/// What a graph gave.
pub struct Output {
    pub value: Value,
    pub ty: Type,
    /// Empty for a tuple whose parts have their own.
    name: String,
}

impl Program {
    /// With `seeds`, a port that has no input is given a seeded one.
    pub fn prepare(job: &Job, seeds: Option<&Seeds>, format: Format) -> Outcome<Program> {
        if let Some(path) = job.output.as_ref().filter(|path| cg_formats::Format::of(path).is_none()) {
            return Err(Stop::misuse(format!("the output {} must end in .npy, .npz or .safetensors", path.display())));
        }
        let mut sources = Sources::new(format);
        let file = sources.open_for(job, seeds)?;
        sources.check(file)?;
        let analysis = sources.analysis();
        let statements = analysis.statements(file);
        let work = if job.asks_for_graph() || seeds.is_some_and(|seeds| !seeds.dim.is_empty()) {
            graph_work(&mut sources, file, job, seeds)?
        } else {
            if seeds.is_none() && statements.is_empty() && analysis.graph(file, DEFAULT_GRAPH).is_some() {
                remark(format!("{} has no statements; `--graph main` runs that graph", job.file.display()));
            }
            Work::Statements(cg_eval::schedule(analysis, &statements))
        };
        job.output.as_deref().map_or(Ok(()), super::spare_inputs)?;
        Ok(Program { sources, file, machine: Machine::new(job.kernels.into(), Arc::default()), work })
    }

    /// What there is to validate: `main`, where the statements only define things.
    pub fn subject(&mut self, job: &Job, seeds: &Seeds) -> Outcome<Subject> {
        let analysis = self.sources.analysis();
        let defines = |scheduled: &Scheduled| matches!(analysis.interface(scheduled.statement), Interface::Statement(it) if !it.exports.is_empty());
        if matches!(&self.work, Work::Statements(statements) if statements.iter().all(defines)) {
            self.work = graph_work(&mut self.sources, self.file, job, Some(seeds))?;
        }
        Ok(match &self.work {
            Work::Statements(statements) => Subject::Statements(statements.iter().map(|it| it.statement).collect()),
            Work::Graph(entry, arguments) => Subject::Graph(entry.function.clone(), arguments.clone()),
        })
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.work, Work::Statements(statements) if statements.is_empty())
    }

    /// Statements give their values to `show`, one by one; a graph returns its own.
    pub fn run<C: Console>(&mut self, console: &mut C, show: fn(&mut C, &Value, &Type)) -> Outcome<Option<Output>> {
        let analysis = self.sources.analysis();
        let ran = match &self.work {
            Work::Statements(statements) => statements.iter().try_fold(None, |nothing, statement| {
                let (value, ty) = self.machine.run_scheduled(analysis, statement, console)?;
                show(console, &value, &ty);
                Ok(nothing)
            }),
            Work::Graph(entry, arguments) => {
                let value = self.machine.call(analysis, &entry.function, arguments.clone(), console);
                value.map(|value| Some(Output { value, ty: entry.output.clone(), name: output_name(entry) }))
            }
        };
        ran.map_err(|error| self.sources.fail(error))
    }
}

impl Output {
    pub fn save(&self, path: &Path) -> Outcome {
        // The run may have loaded a path that it computed.
        super::spare_inputs(path)?;
        let mut tensors = cg_eval::named_tensors(&self.name, &self.value, &self.ty).map_err(Stop::failure)?;
        let contents = match (cg_formats::Format::of(path), tensors.len()) {
            (Some(cg_formats::Format::Npy), 1) => Contents::Single(tensors.remove(0).1),
            _ => Contents::Named(tensors),
        };
        cg_formats::save(path, &contents).map_err(Stop::failure)
    }
}

fn output_name(entry: &Entry) -> String {
    entry.output_name.as_deref().unwrap_or(if entry.output.is_named_tuple() { "" } else { RESULT }).to_owned()
}

fn graph_work(sources: &mut Sources, file: FileId, job: &Job, seeds: Option<&Seeds>) -> Outcome<Work> {
    let (graph, signature) = find_graph(sources.analysis(), file, job.graph.as_deref().unwrap_or(DEFAULT_GRAPH))?;
    let mut inputs = Inputs::gather(job, &signature)?;
    seeds.map_or(Ok(()), |seeds| inputs.seed(&signature, seeds))?;
    let (entry, arguments) = inputs.enter(&sources.analysis().clone(), graph, &mut sources.reporter)?;
    Ok(Work::Graph(entry, arguments))
}

pub fn find_graph(analysis: &Analysis, file: FileId, name: &str) -> Outcome<(ItemId, Arc<Signature>)> {
    let graph = |kind: NameKind| {
        let NameKind::Item(item) = kind else { return None };
        let Interface::Graph(signature) = analysis.interface(item) else { return None };
        Some((item, signature.clone()))
    };
    let graphs: Vec<_> = analysis.members(file).into_iter().filter_map(|member| graph(member.kind)).collect();
    graphs.iter().find(|(_, signature)| signature.name == name).cloned().ok_or_else(|| {
        let names = || graphs.iter().map(|(_, signature)| signature.name.as_str());
        let advice = match nearest(name, names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if graphs.is_empty() => "it has none at all".to_owned(),
            None => format!("`--graph` can choose among {}", listed(names())),
        };
        Stop::misuse(format!("{} has no graph `{name}`; {advice}", analysis.path(file).display()))
    })
}
