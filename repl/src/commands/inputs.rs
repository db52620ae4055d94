//! Which tensors of which file go to each port of a graph.

use std::collections::BTreeMap;
use std::path::Path;

use cg_check::{Analysis, Entry, EntryInputs, Port, Signature};
use cg_eval::Value;
use cg_kernels::Number;
use cg_source::{ItemId, Name};
use cg_types::{Header, RESULT, Storage, TensorInfo, Type};

use super::seeds;
use crate::arguments::{Job, Seeds};
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;
use crate::wording::listed;

#[derive(Default)]
pub struct Inputs<'a> {
    /// What the solver holds against the ports.
    described: EntryInputs,
    /// For each port, its file and the name that it has there; that is empty where it is the whole file.
    origins: BTreeMap<Name, (&'a Path, String)>,
}

impl<'a> Inputs<'a> {
    /// Reads the headers, and the values only of dims.
    pub fn gather(job: &'a Job, graph: &Signature) -> Outcome<Inputs<'a>> {
        let mut inputs = Inputs::default();
        for (name, path) in &job.input {
            let port = graph.ports.iter().find(|port| port.name == name).ok_or_else(|| unknown_port(graph, name))?;
            if inputs.origins.contains_key(&port.name) {
                return Err(Stop::misuse(format!("the port `{name}` is given twice")));
            }
            let tensors = match cg_formats::read_header(path).map_err(Stop::failure)? {
                Header::Single(info) => BTreeMap::from([(String::new(), info)]),
                Header::Named(tensors) => tensors,
            };
            inputs.assign(port, path, &name_in_own_file(port, path, &tensors)?, &tensors)?;
        }
        let ports: BTreeMap<_, _> = graph.ports.iter().map(|port| (port.name.as_str(), port)).collect();
        for path in job.inputs.iter().rev() {
            let Header::Named(tensors) = cg_formats::read_header(path).map_err(Stop::failure)? else {
                let path = path.display();
                return Err(Stop::misuse(format!(
                    "{path} has no names in it; give it to a port with `--input PORT={path}`"
                )));
            };
            let (mut shares, mut ignored) = (BTreeMap::<_, BTreeMap<_, _>>::new(), Vec::new());
            for (name, info) in tensors {
                match port_for(&name, &ports) {
                    Some(port) => _ = shares.entry(port.name.as_str()).or_default().insert(name, info),
                    None => ignored.push(name),
                }
            }
            for (name, tensors) in shares {
                if !inputs.origins.contains_key(&ports[name].name) {
                    inputs.assign(ports[name], path, name, &tensors)?;
                }
            }
            remark_ignored(graph, path, &ignored);
        }
        Ok(inputs)
    }

    /// Makes up an input for each port that has none.
    pub fn seed(&mut self, graph: &Signature, seeds: &Seeds) -> Outcome {
        seeds::describe(graph, &seeds.dim, &mut self.described)
    }

    /// Checks a call of `graph` on these inputs, and gives its arguments.
    pub fn enter(&self, analysis: &Analysis, graph: ItemId, reporter: &mut Reporter) -> Outcome<(Entry, Vec<Value>)> {
        let entry = analysis.entry(graph, &self.described).map_err(|errors| {
            errors.iter().for_each(|error| reporter.report(error));
            Stop::Failed
        })?;
        let is_seeded = |port: &Name| !self.origins.contains_key(port);
        let seeded: Vec<_> = entry.ports.iter().map(|(port, _)| port).filter(|port| is_seeded(port)).collect();
        if !seeded.is_empty() {
            remark(format!("using seeded inputs for {}", listed(seeded)));
        }
        let mut seed = 0;
        let argument =
            |(port, ty): &(Name, Type)| if is_seeded(port) { seeds::value(ty, &mut seed) } else { self.load(port, ty) };
        let arguments = entry.ports.iter().map(argument).collect::<Outcome<_>>()?;
        Ok((entry, arguments))
    }

    fn assign(&mut self, port: &Port, path: &'a Path, name: &str, tensors: &BTreeMap<String, TensorInfo>) -> Outcome {
        self.origins.insert(port.name.clone(), (path, name.to_owned()));
        for (rest, info) in under(name, tensors) {
            let dotted = if rest.is_empty() { port.name.to_string() } else { format!("{}.{rest}", port.name) };
            self.described.tensors.insert(dotted, info.clone());
        }
        if port.dim.is_some() {
            let size = self.size(port, tensors.get(name))?;
            self.described.integers.insert(port.name.to_string(), size);
        }
        Ok(())
    }

    fn size(&self, port: &Port, info: Option<&TensorInfo>) -> Outcome<i64> {
        let refusal = || Stop::failure(format!("the port `{port}` takes one integer that is not negative"));
        let dtype =
            info.filter(|info| info.shape.is_empty()).and_then(|info| info.dtype.clone().ok()).ok_or_else(refusal)?;
        let value = self.load(&port.name, &Type::scalar(Storage::Element(dtype)))?;
        match value.as_tensor().and_then(|tensor| tensor.item()) {
            Some(Number::Int(size @ 0..)) => i64::try_from(size).map_err(|_| refusal()),
            _ => Err(refusal()),
        }
    }

    fn load(&self, port: &Name, ty: &Type) -> Outcome<Value> {
        let (path, name) = &self.origins[port];
        cg_eval::load_named(path, name, ty).map_err(Stop::failure)
    }
}

/// The port of this name, or else the one that has it as a part. A model may have both `input` and `input.1`.
fn port_for<'a>(name: &str, ports: &BTreeMap<&str, &'a Port>) -> Option<&'a Port> {
    let mut wholes = name.rmatch_indices('.').filter_map(|(dot, _)| ports.get(&name[..dot]));
    ports.get(name).or_else(|| wholes.find(|port| !matches!(port.ty, Some(Type::Tensor(_))))).copied()
}

/// A misspelt name would otherwise leave a port at its default in silence.
fn remark_ignored(graph: &Signature, path: &Path, names: &[String]) {
    const SHOWN: usize = 4;
    if !names.is_empty() {
        let more = if names.len() > SHOWN { format!(", nor for {} more", names.len() - SHOWN) } else { String::new() };
        let names = listed(names.iter().take(SHOWN).map(|name| name.escape_debug().to_string()));
        remark(format!("`{}` has no port for {names} in {}{more}", graph.name, path.display()));
    }
}

/// The tensors that are `name` or its parts, each with the rest of its name.
fn under<'a>(name: &str, tensors: &'a BTreeMap<String, TensorInfo>) -> impl Iterator<Item = (&'a str, &'a TensorInfo)> {
    tensors.iter().filter_map(move |(key, info)| {
        let rest = key.strip_prefix(name)?;
        Some((if name.is_empty() || rest.is_empty() { rest } else { rest.strip_prefix('.')? }, info))
    })
}

/// A port's own file may hold it under its name, as another run's result, or with no name at all.
fn name_in_own_file(port: &Port, path: &Path, tensors: &BTreeMap<String, TensorInfo>) -> Outcome<String> {
    let is_slot = |name: &str| matches!(&port.ty, Some(Type::Record(record)) if record.position(name).is_some());
    let named =
        [port.name.as_str(), RESULT].into_iter().find(|name| !is_slot(name) && under(name, tensors).next().is_some());
    let has_parts = matches!(port.ty, Some(Type::Record(_) | Type::List(..)));
    match (named, tensors.keys().next()) {
        (Some(name), _) => Ok(name.to_owned()),
        (None, Some(_)) if has_parts => Ok(String::new()),
        (None, Some(only)) if tensors.len() == 1 => Ok(only.clone()),
        _ => Err(Stop::failure(format!("{} has no tensor `{}`", path.display(), port.name))),
    }
}

fn unknown_port(graph: &Signature, name: &str) -> Stop {
    let ports = match graph.ports.is_empty() {
        true => "it has none".to_owned(),
        false => format!("it has {}", listed(graph.ports.iter().map(|port| &port.name))),
    };
    Stop::misuse(format!("`{}` has no port `{name}`; {ports}", graph.name))
}
