//! A checked call of a graph on tensors from files, and its output.

use std::path::Path;

use cg_check::{Analysis, Entry, Signature};
use cg_eval::{Console, Machine, Value};
use cg_source::Name;
use cg_source::wording::listed;
use cg_types::{RESULT, Type};

use crate::inputs::Bindings;
use crate::{Error, Inputs, Result, seeds};

pub struct Call {
    pub entry: Entry,
    pub arguments: Vec<Value>,
}

pub struct Output {
    pub value: Value,
    pub ty: Type,
    /// Empty for a tuple whose parts have names.
    name: String,
}

impl Call {
    /// Checks the inputs' headers against the ports, then loads them. `remark` is told of any that is unused or made up.
    pub fn new(analysis: &Analysis, graph: &Signature, inputs: Inputs, remark: fn(String)) -> Result<Call> {
        let mut bindings = Bindings::new(graph, inputs, remark)?;
        if let Some(dims) = inputs.seeded {
            seeds::describe(graph, dims, &mut bindings.described)?;
        }
        let entry = analysis.entry(graph.declared.item, &bindings.described).map_err(Error::Diagnostics)?;
        let seeded: Vec<_> =
            entry.ports.iter().map(|(port, _)| port).filter(|port| !bindings.has_input(port)).collect();
        if !seeded.is_empty() {
            remark(format!("using seeded inputs for {}", listed(seeded)));
        }
        let mut seed = 0;
        let argument = |(port, ty): &(Name, Type)| match bindings.has_input(port) {
            true => bindings.load(port, ty),
            false => seeds::value(ty, &mut seed),
        };
        Ok(Call { arguments: entry.ports.iter().map(argument).collect::<Result<_>>()?, entry })
    }

    pub fn run(&self, analysis: &Analysis, machine: &mut Machine, console: &mut dyn Console) -> Result<Output> {
        let Entry { function, output, output_name, .. } = &self.entry;
        let value = machine.call(analysis, function, self.arguments.clone(), console);
        let value = value.map_err(|error| Error::of_run(analysis, error))?;
        let name = output_name.as_deref().unwrap_or(if output.is_named_tuple() { "" } else { RESULT });
        Ok(Output { value, ty: output.clone(), name: name.to_owned() })
    }
}

impl Output {
    pub fn save(&self, path: &Path) -> Result<()> {
        cg_eval::save_named(path, &self.name, &self.value, &self.ty).map_err(Error::failure)
    }
}
