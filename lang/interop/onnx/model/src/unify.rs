//! Unifies the sizes of a model's inputs that an exporter named apart, but that the graph needs to be equal.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Mutex;

use cg_check::Workspace;
use cg_formats::Disk;
use cg_onnx::{Options, Size, Translation, ValueId, spelled_name};
use cg_source::Diagnostic;
use cg_tensor::lock;
use cg_types::{Dim, Var};

use crate::{ModelFile, Solution};

/// Each round checks the graph, and may find equalities that the last round's names hid.
const ROUNDS: usize = 8;

/// The latest result for each model, with a hash of all that it depends on. The server and the REPL read a model again
/// at every save and every `import`.
static UNIFIED: Mutex<BTreeMap<PathBuf, (u64, Options)>> = Mutex::new(BTreeMap::new());

/// How informative a name is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// The model gives none.
    Unnamed,
    /// An exporter's, such as `unk__6`; or a formula, which to ONNX is only a name, and is often not quite true.
    Invented,
    Chosen,
}

fn is_invented(name: &str) -> bool {
    const STEMS: [&str; 5] = ["unk__", "unk_", "DynamicDimension.", "_dim_", "_dynamic_axes_"];
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    (stem != name && STEMS.iter().any(|it| stem.ends_with(it))) || name.contains(['+', '*', '/', '('])
}

impl ModelFile {
    /// Options that give each size one name. A run does not use them, as there either size may be 1 and broadcast.
    ///
    /// This runs the checker, but only if an input has a size with no real name, and only once for each version of a model.
    pub fn unified(&self) -> Result<Options, String> {
        let declared = |&id: &ValueId| self.model[id].declared.as_ref()?.shape.as_ref();
        let is_open = |size: &Size| *size == Size::Unknown || matches!(size, Size::Named(name) if is_invented(name));
        if !self.model.inputs.iter().filter_map(declared).flatten().any(is_open) {
            return Ok(Options::default());
        }
        let plain = self.translate(&Options::default())?;
        let outputs = Vec::from_iter(self.model.body.results.iter().map(declared));
        let version = BuildHasherDefault::<DefaultHasher>::new().hash_one((&plain.text, &self.model.inputs, outputs));
        if let Some((_, options)) = lock(&UNIFIED).get(&self.path).filter(|(known, _)| *known == version) {
            return Ok(options.clone());
        }
        let options = self.unify(plain)?;
        lock(&UNIFIED).insert(self.path.clone(), (version, options.clone()));
        Ok(options)
    }

    fn unify(&self, mut plain: Translation) -> Result<Options, String> {
        let errors = |solution: &Solution| solution.diagnostics.iter().filter(|it| Diagnostic::is_error(it)).count();
        let (unnamed, workspace) = (std::mem::take(&mut plain.unnamed), &mut Workspace::for_checking(Disk));
        let (mut options, mut solution) = (Options::default(), self.solve_in(workspace, plain)?);
        for _ in 0..ROUNDS {
            let Some(next) = self.joined(&solution, &unnamed) else { break };
            let better = self.solve_in(workspace, self.translate(&next)?)?;
            if errors(&better) > errors(&solution) {
                break;
            }
            (options, solution) = (next, better);
        }
        Ok(options)
    }

    /// The sizes of the ports, if `solution` lets any of their names be replaced.
    fn joined(&self, solution: &Solution, unnamed: &HashSet<String>) -> Option<Options> {
        let ports = solution.main.generics.iter().map(|generic| generic.var.clone()).collect();
        let mut joins = Joins { ports, unnamed, replaced: BTreeMap::new() };
        solution.equalities.iter().for_each(|(a, b)| joins.join(a, b));
        // An output's size is final only once no more sizes are joined.
        if joins.replaced.is_empty() {
            for &output in &self.model.body.results {
                let declared = self.model[output].declared.as_ref().and_then(|declared| declared.shape.as_ref());
                let both = declared.zip(solution.dims(output)).filter(|(declared, dims)| declared.len() == dims.len());
                for (size, dim) in both.iter().flat_map(|(declared, dims)| declared.iter().zip(dims)) {
                    if let Size::Named(name) = size {
                        joins.restate(dim, name, solution);
                    }
                }
            }
        }
        let spelled = |dim: &Dim| {
            let dim = joins.resolved(dim);
            dim.as_var().and_then(|var| var.name.as_deref()).map_or_else(|| dim.to_string(), spelled_name)
        };
        let sizes =
            self.model.inputs.iter().filter_map(|&id| Some((id, solution.dims(id)?.iter().map(spelled).collect())));
        (!joins.replaced.is_empty()).then(|| Options { sizes: sizes.collect(), ..Options::default() })
    }
}

struct Joins<'a> {
    /// In the order that they are declared.
    ports: Vec<Var>,
    unnamed: &'a HashSet<String>,
    /// No replacement has a replaced name in it.
    replaced: BTreeMap<Var, Dim>,
}

impl Joins<'_> {
    fn resolved(&self, dim: &Dim) -> Dim {
        dim.substitute(&mut |var| self.replaced.get(var).cloned())
    }

    fn worth(&self, name: &str) -> Worth {
        match () {
            () if self.unnamed.contains(name) => Worth::Unnamed,
            () if is_invented(name) => Worth::Invented,
            () => Worth::Chosen,
        }
    }

    fn worth_of(&self, dim: &Dim) -> Worth {
        dim.as_var().and_then(|var| var.name.as_deref()).map_or(Worth::Chosen, |name| self.worth(name))
    }

    fn join(&mut self, a: &Dim, b: &Dim) {
        let mut pair = [self.resolved(a), self.resolved(b)];
        let is_of_ports = |dim: &Dim| !dim.vars().is_empty() && dim.vars().iter().all(|var| self.ports.contains(var));
        if pair.iter().all(is_of_ports) {
            // Of two equally informative names, the earlier stays.
            pair.sort_by_key(|dim| (self.worth_of(dim), std::cmp::Reverse(dim.as_var().map(|var| var.index))));
            self.replace(&pair[0], &pair[1]);
        }
    }

    /// An output is declared with the size `name`, and has the size `dim`.
    fn restate(&mut self, dim: &Dim, name: &str, solution: &Solution) {
        let Some(var) = self.resolved(dim).as_var().filter(|var| self.ports.contains(var)).cloned() else { return };
        let is_free = || solution.main.ports.iter().all(|port| port.name != name);
        match self.ports.iter().find(|port| port.name.as_deref() == Some(name)).cloned() {
            Some(port) => self.join(dim, &Dim::var(port)),
            None if self.worth(name) > self.worth_of(&Dim::var(var.clone())) && is_free() => {
                let renamed = Var { name: Some(name.into()), ..var.clone() };
                self.ports.push(renamed.clone());
                self.replace(&Dim::var(var), &Dim::var(renamed));
            }
            None => {}
        }
    }

    fn replace(&mut self, old: &Dim, new: &Dim) {
        let is_replaceable = |var: &&Var| self.worth_of(old) < Worth::Chosen && !new.vars().contains(var);
        let Some(var) = old.as_var().filter(is_replaceable) else { return };
        for dim in self.replaced.values_mut() {
            *dim = dim.substitute(&mut |other| (other == var).then(|| new.clone()));
        }
        self.replaced.insert(var.clone(), new.clone());
    }
}
