//! A checked call of a graph on tensors from files, and its output.

use std::path::Path;

use cg_check::{Analysis, Entry, Signature};
use cg_eval::{Console, Machine, Value};
use cg_kernels::Tensor;
use cg_source::Name;
use cg_source::wording::listed;
use cg_types::{RESULT, Shape, Storage, Type, dotted};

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

/// That of statements, which give nothing.
impl Default for Output {
    fn default() -> Output {
        Output { value: Value::from_iter([]), ty: Type::unit(), name: String::new() }
    }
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
        let output = Output::of(value, output.clone());
        Ok(Output { name: output_name.as_ref().map_or(output.name, Name::to_string), ..output })
    }
}

impl Output {
    pub fn of(value: Value, ty: Type) -> Output {
        Output { value, name: if ty.is_named_tuple() { "" } else { RESULT }.to_owned(), ty }
    }

    /// Its tensors, by the names that a file gives them.
    pub fn tensors(&self) -> Vec<(String, Tensor)> {
        fn gather(name: String, value: &Value, ty: &Type, all: &mut Vec<(String, Tensor)>) {
            all.extend(value.as_tensor().map(|tensor| (name.clone(), tensor.clone())));
            for (index, part) in value.as_parts().into_iter().flatten().enumerate() {
                match ty {
                    Type::Record(record) => {
                        gather(dotted(&name, record.key(index)), part, &record.slots[index].ty, all)
                    }
                    Type::List(element, _) => gather(dotted(&name, index), part, element, all),
                    _ => {}
                }
            }
        }
        let mut all = Vec::new();
        gather(self.name.clone(), &self.value, &self.ty, &mut all);
        all
    }

    /// Makes it a tuple that also has these tensors.
    pub fn extend(&mut self, more: Vec<(String, Tensor)>) {
        let mut parts: Vec<(Name, Type, Value)> = match (&self.ty, self.value.as_parts()) {
            (Type::Record(record), Some(parts)) if self.name.is_empty() || parts.is_empty() => {
                let part =
                    |(at, part): (usize, &Value)| (record.key(at).into(), record.slots[at].ty.clone(), part.clone());
                parts.iter().enumerate().map(part).collect()
            }
            _ => vec![(self.name.as_str().into(), self.ty.clone(), self.value.clone())],
        };
        for (name, tensor) in more {
            if parts.iter().all(|part| part.0 != name) {
                let ty = Type::tensor(Storage::Element(tensor.dtype()), Shape::fixed(tensor.shape()));
                parts.push((name.into(), ty, tensor.into()));
            }
        }
        let ty = Type::named_tuple(parts.iter().map(|(name, ty, _)| (name.clone(), ty.clone())));
        *self = Output { value: parts.into_iter().map(|part| part.2).collect(), ty, name: String::new() };
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        cg_eval::save_named(path, &self.name, &self.value, &self.ty).map_err(Error::failure)
    }
}
