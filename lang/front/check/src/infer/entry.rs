//! A call of one graph on tensors from files. It is checked like any other call, at their sizes.

pub(super) mod open;

use std::collections::BTreeMap;
use std::sync::Arc;

use cg_ir::Function;
use cg_source::{Code, Diagnostic, ItemId, Name};
use cg_types::{Dim, Document, Shape, Substitution, TensorInfo, Type, has_part};

use super::bind::Binder;
use super::{Checker, Inferred, Value, listed};
use crate::db::{self, Db};
use crate::interface::{Interface, Port, Signature};

#[derive(Clone, Debug, Default)]
pub struct EntryInputs {
    /// By port name; the tensors of a schema port by dotted name, as in `p.layers.0.w`.
    pub tensors: BTreeMap<String, TensorInfo>,
    /// The values of those that are integer scalars, for ports such as `H: dim`.
    pub integers: BTreeMap<String, i64>,
    /// By port name: the inputs that are no tensor files. Text on the command line is one.
    pub documents: BTreeMap<String, Document>,
}

impl EntryInputs {
    pub fn fills(&self, port: &Port) -> bool {
        match port.ty {
            _ if self.documents.contains_key(port.name.as_str()) => true,
            Some(Type::Tensor(_)) => self.tensors.contains_key(port.name.as_str()),
            _ => has_part(&self.tensors, &port.name),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Not generic. It takes `ports`, and has one result.
    pub function: Arc<Function>,
    /// The ports that the inputs fill, at their sizes. Dims and defaults are inside the function.
    pub ports: Vec<(Name, Type)>,
    pub output: Type,
    pub output_name: Option<Name>,
}

pub(crate) fn check_entry(db: &dyn Db, graph: ItemId, inputs: &EntryInputs) -> Result<Entry, Vec<Diagnostic>> {
    let mut checker = Checker::for_call(db, graph);
    let entry = match db::interface(db, db.item(graph)) {
        Interface::Graph(signature) => {
            checker.at(signature.declared.tokens, |checker| checker.entry(signature, inputs)).ok()
        }
        _ => None,
    };
    entry.ok_or(checker.cx.diagnostics.take())
}

impl Checker<'_> {
    fn entry(&mut self, graph: &Signature, inputs: &EntryInputs) -> Inferred<Entry> {
        let is_given = |port: &&Port| inputs.fills(port);
        let missing = graph.ports.iter().filter(|port| !is_given(port) && port.default.is_none());
        let missing: Vec<String> = missing.map(|port| format!("`{port}`")).collect();
        if !missing.is_empty() {
            let problem =
                self.cx.problem(Code::BadArguments, format!("`{}` has no input for {}", graph.name, listed(missing)));
            let problem = problem.help(
                "give each with `--input NAME=FILE` or `--input NAME=VALUE`, or all in one file with `--inputs FILE`",
            );
            return self.cx.fail(problem);
        }

        let mut sizes = Binder::new(&graph.generics, false);
        for port in graph.ports.iter().filter(is_given) {
            let Some(ty) = &port.ty else { continue };
            match self.at(port.declared.tokens, |this| this.found_for(port, inputs))? {
                Some(found) => self.bind_from_document(&mut sizes, ty, &found),
                None => self.bind_from_file(&mut sizes, ty, &port.name, &inputs.tensors),
            }
            if let (Some(var), Some(&size)) = (&port.dim, inputs.integers.get(port.name.as_str())) {
                sizes.values.dims.insert(var.clone(), Dim::from(size));
            }
        }
        let (mut binder, mut values, mut ports) = (Binder::new(&graph.generics, false), Vec::new(), Vec::new());
        for port in &graph.ports {
            let value = is_given(&port)
                .then(|| self.at(port.declared.tokens, |this| this.input(port, &sizes, inputs)))
                .transpose()?;
            ports
                .extend(value.iter().filter(|_| port.dim.is_none()).map(|value| (port.name.clone(), value.ty.clone())));
            values.push(value.map(|value| self.bind_port(&mut binder, graph, port, value)).transpose()?);
        }
        let bound = self.complete(graph, binder, values, &Substitution::default())?;
        let result = self.call_graph(graph, &bound)?;
        let function = self.finish(Name::default(), std::slice::from_ref(&result)).ok_or(super::Reported)?;
        Ok(Entry { function, ports, output: result.ty, output_name: graph.output_name.clone() })
    }

    /// The type of the port's document, if it is given one.
    fn found_for(&mut self, port: &Port, inputs: &EntryInputs) -> Inferred<Option<Type>> {
        let document = inputs.documents.get(port.name.as_str());
        document
            .map(|document| self.found_in(document, port.ty.as_ref(), &format!("the input for `{}`", port.name)))
            .transpose()
    }

    fn input(&mut self, port: &Port, sizes: &Binder<'_>, inputs: &EntryInputs) -> Inferred {
        if let (Some(_), Some(&size)) = (&port.dim, inputs.integers.get(port.name.as_str())) {
            return Ok(Value::dim(Dim::from(size), self.cx.here));
        }
        let mut ty = sizes.so_far(port.ty.as_ref().unwrap_or(&Type::Error));
        if let Some(found) = self.found_for(port, inputs)? {
            // The call checks a tensor's sizes, and that a tokenizer keeps the port's contract.
            if matches!(ty, Type::Abstract(_))
                || matches!((&ty, &found), (Type::Tensor(own), Type::Tensor(it)) if own.storage == it.storage)
            {
                return Ok(self.cx.parameter(found, port.declared));
            }
            self.check_against_document(&ty, &found, "the input")?;
            return Ok(self.cx.parameter(ty, port.declared));
        }
        // A size such as `2 * H` may depend on a default, so it is checked by the call.
        if let (Type::Tensor(tensor), Some(info)) = (&mut ty, inputs.tensors.get(port.name.as_str()))
            && tensor.shape.vars().next().is_some()
        {
            tensor.shape = Shape::fixed(&info.shape);
        }
        self.check_against_file(&ty, &port.name, Some(port.declared), &inputs.tensors, "the input")?;
        Ok(self.cx.parameter(ty, port.declared))
    }
}
