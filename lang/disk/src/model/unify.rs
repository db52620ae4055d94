//! Gives one name to the sizes of a model's inputs that an exporter named apart, but that its graph brings together.

use std::collections::{BTreeMap, HashSet};

use cg_onnx::{Options, Size, spelled_name};
use cg_source::Diagnostic;
use cg_types::{Dim, Var};

use super::{ModelFile, Solution};

/// Each round can find meetings that the names of the last one hid.
const ROUNDS: usize = 8;

/// How much a name says.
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
    /// Options under which the types show one name for each size. A run does without them, so that one size may still
    /// be 1 and stretch.
    pub fn unified(&self) -> Result<Options, String> {
        let (model, mut options) = (&self.model, Options::default());
        let sizes = model.inputs.iter().flat_map(|&id| &model[id].declared).flat_map(|it| it.shape.iter().flatten());
        let is_open = |size: &Size| *size == Size::Unknown || matches!(size, Size::Named(name) if is_invented(name));
        if !sizes.into_iter().any(is_open) {
            return Ok(options);
        }
        let unnamed = self.translate(&options)?.unnamed;
        let errors = |solution: &Solution| solution.diagnostics.iter().filter(|it| Diagnostic::is_error(it)).count();
        let mut solution = self.solve(&options)?;
        for _ in 0..ROUNDS {
            let Some(next) = self.joined(&solution, &unnamed) else { break };
            let better = self.solve(&next)?;
            if errors(&better) > errors(&solution) {
                break;
            }
            (options, solution) = (next, better);
        }
        Ok(options)
    }

    /// The sizes of the ports, if `solution` lets any of their names go.
    fn joined(&self, solution: &Solution, unnamed: &HashSet<String>) -> Option<Options> {
        let ports = solution.main.generics.iter().map(|generic| generic.var.clone()).collect();
        let mut joins = Joins { ports, unnamed, replaced: BTreeMap::new() };
        solution.meetings.iter().for_each(|(a, b)| joins.join(a, b));
        // Until nothing more meets, an output's size is not yet what it will be.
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
            // Of two names that say as much, the earlier stays.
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
