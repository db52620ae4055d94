//! What goes to each port of a graph: a literal, a document, or tensors from a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cg_check::{EntryInputs, Port, Signature};
use cg_eval::Value;
use cg_formats::read_header;
use cg_kernels::Number;
use cg_source::Name;
use cg_source::wording::listed;
use cg_types::{Document, Header, RESULT, Storage, TensorInfo, Type};

use crate::{Error, Result, literal};

/// Where the arguments of a call come from.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    /// Files or literals that each fill one port.
    pub by_port: &'a [(String, PathBuf)],
    /// Files whose tensors fill the ports of their names. A later file wins.
    pub by_name: &'a [PathBuf],
    /// If set, the other ports get made-up inputs, with these sizes for their dims.
    pub seeded: Option<&'a [(String, i64)]>,
}

impl Inputs<'_> {
    /// The shape of each tensor, by port. A file that cannot be read is left for [`Bindings::new`] to report.
    pub(crate) fn shapes(self) -> BTreeMap<String, Vec<usize>> {
        let mut shapes = BTreeMap::new();
        for tensors in self.by_name.iter().flat_map(|path| read_header(path).map(tensors_in)) {
            shapes.extend(tensors.into_iter().map(|(name, info)| (name, info.shape)));
        }
        for (port, path) in self.by_port {
            let mut all = read_header(path).map(tensors_in).unwrap_or_default();
            let info = all.remove(port).or_else(|| all.into_values().next());
            shapes.insert(port.clone(), info.map(|info| info.shape).unwrap_or_default());
        }
        shapes
    }
}

/// The one tensor of an npy file has the empty name.
fn tensors_in(header: Header) -> BTreeMap<String, TensorInfo> {
    match header {
        Header::Single(info) => BTreeMap::from([(String::new(), info)]),
        Header::Named(tensors) => tensors,
        Header::Document(document) => {
            let info = |ty: Type| {
                Some(TensorInfo::new(Ok(ty.as_tensor()?.storage.dtype()?), ty.as_tensor()?.shape.constants()?))
            };
            document.ty(None).ok().and_then(info).map(|info| (String::new(), info)).into_iter().collect()
        }
        Header::Pending => BTreeMap::new(),
    }
}

#[derive(Default)]
pub(crate) struct Bindings<'a> {
    /// What the checker compares with the ports.
    pub described: EntryInputs,
    origins: BTreeMap<Name, Origin<'a>>,
}

enum Origin<'a> {
    Literal(Value),
    /// With its name in that file, which is empty if it is the whole file.
    File(&'a Path, String),
}

impl<'a> Bindings<'a> {
    /// Reads the headers, and the values only of dims.
    pub fn new(graph: &Signature, inputs: Inputs<'a>, remark: fn(String)) -> Result<Bindings<'a>> {
        let mut bindings = Bindings::default();
        for (name, path) in inputs.by_port {
            let port = graph.ports.iter().find(|port| port.name == name).ok_or_else(|| unknown_port(graph, name))?;
            if bindings.origins.contains_key(&port.name) {
                return Err(Error::Misuse(format!("the port `{name}` is given twice")));
            }
            match path.to_str().map_or(Ok(None), |text| literal::read(port, text))? {
                Some(value) => bindings.assign_literal(port, value)?,
                None => bindings.assign_file(port, path)?,
            }
        }
        let ports: BTreeMap<_, _> = graph.ports.iter().map(|port| (port.name.as_str(), port)).collect();
        for path in inputs.by_name.iter().rev() {
            let Header::Named(tensors) = read_header(path).map_err(Error::failure)? else {
                let path = path.display();
                return Err(Error::Misuse(format!(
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
                if !bindings.origins.contains_key(&ports[name].name) {
                    bindings.assign(ports[name], path, name, &tensors)?;
                }
            }
            remark_ignored(graph, path, &ignored, remark);
        }
        Ok(bindings)
    }

    fn assign_literal(&mut self, port: &Port, value: Value) -> Result<()> {
        let info = value.as_tensor().map(|tensor| TensorInfo::new(Ok(tensor.dtype()), Vec::new()));
        self.origins.insert(port.name.clone(), Origin::Literal(value));
        match info {
            Some(info) => self.describe(port, "", &BTreeMap::from([(String::new(), info)])),
            None => {
                self.described.documents.insert(port.name.to_string(), Document::Text { lines: 1 });
                Ok(())
            }
        }
    }

    fn assign_file(&mut self, port: &Port, path: &'a Path) -> Result<()> {
        match read_header(path).map_err(Error::failure)? {
            Header::Document(document) => {
                self.origins.insert(port.name.clone(), Origin::File(path, String::new()));
                self.described.documents.insert(port.name.to_string(), document);
                Ok(())
            }
            header => {
                let tensors = tensors_in(header);
                self.assign(port, path, &name_in_own_file(port, path, &tensors)?, &tensors)
            }
        }
    }

    pub fn has_input(&self, port: &Name) -> bool {
        self.origins.contains_key(port)
    }

    fn assign(
        &mut self,
        port: &Port,
        path: &'a Path,
        name: &str,
        tensors: &BTreeMap<String, TensorInfo>,
    ) -> Result<()> {
        self.origins.insert(port.name.clone(), Origin::File(path, name.to_owned()));
        self.describe(port, name, tensors)
    }

    fn describe(&mut self, port: &Port, name: &str, tensors: &BTreeMap<String, TensorInfo>) -> Result<()> {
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

    fn size(&self, port: &Port, info: Option<&TensorInfo>) -> Result<i64> {
        let refusal = || Error::Failure(format!("the port `{port}` takes one integer that is not negative"));
        let dtype =
            info.filter(|info| info.shape.is_empty()).and_then(|info| info.dtype.clone().ok()).ok_or_else(refusal)?;
        let value = self.load(&port.name, &Type::scalar(Storage::Element(dtype)))?;
        match value.as_tensor().and_then(|tensor| tensor.item()) {
            Some(Number::Int(size @ 0..)) => i64::try_from(size).map_err(|_| refusal()),
            _ => Err(refusal()),
        }
    }

    pub fn load(&self, port: &Name, ty: &Type) -> Result<Value> {
        match &self.origins[port] {
            Origin::Literal(value) => Ok(value.clone()),
            Origin::File(path, name) if name.is_empty() => cg_eval::load(path, ty).map_err(Error::failure),
            Origin::File(path, name) => cg_eval::load_named(path, name, ty).map_err(Error::failure),
        }
    }
}

/// The port of this name, or else the one that has it as a part. A model may have both `input` and `input.1`.
fn port_for<'a>(name: &str, ports: &BTreeMap<&str, &'a Port>) -> Option<&'a Port> {
    let mut wholes = name.rmatch_indices('.').filter_map(|(dot, _)| ports.get(&name[..dot]));
    ports.get(name).or_else(|| wholes.find(|port| !matches!(port.ty, Some(Type::Tensor(_))))).copied()
}

/// A misspelt name would otherwise leave a port at its default in silence.
fn remark_ignored(graph: &Signature, path: &Path, names: &[String], remark: fn(String)) {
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
fn name_in_own_file(port: &Port, path: &Path, tensors: &BTreeMap<String, TensorInfo>) -> Result<String> {
    let is_slot = |name: &str| matches!(&port.ty, Some(Type::Record(record)) if record.position(name).is_some());
    let named =
        [port.name.as_str(), RESULT].into_iter().find(|name| !is_slot(name) && under(name, tensors).next().is_some());
    let has_parts = matches!(port.ty, Some(Type::Record(_) | Type::List(..)));
    match (named, tensors.keys().next()) {
        (Some(name), _) => Ok(name.to_owned()),
        (None, Some(_)) if has_parts => Ok(String::new()),
        (None, Some(only)) if tensors.len() == 1 => Ok(only.clone()),
        _ => Err(Error::Failure(format!("{} has no tensor `{}`", path.display(), port.name))),
    }
}

fn unknown_port(graph: &Signature, name: &str) -> Error {
    let ports = match graph.ports.is_empty() {
        true => "it has none".to_owned(),
        false => format!("it has {}", listed(graph.ports.iter().map(|port| &port.name))),
    };
    Error::Misuse(format!("`{}` has no port `{name}`; {ports}", graph.name))
}
