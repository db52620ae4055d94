//! Declares a host's storages and components to the checker, by writing them as cg source.

use std::path::Path;
use std::sync::Arc;

use cg_check::{Contract, Interface, Signature};
use cg_driver::with_deep_stack;
use cg_source::Code;
use cg_source::wording::listed;
use cg_types::{Storage, Type};

use super::Compiler;
use super::spelling::{Speller, Text, name};
use crate::Error;
use crate::component::{Argument, Header};

impl Compiler {
    /// The program's own node for a portable storage.
    pub(super) fn storage(&mut self, storage: &Storage, graph: &Signature) -> Result<Storage, Error> {
        if let Storage::Contained(container, element) = storage {
            return self.storage(element, graph).map(|element| container.of(element));
        }
        let Storage::Declared(node) = storage else { return Ok(storage.clone()) };
        let parent = self.storage(&node.parent, graph)?;
        if let Some(declared) = self.names.storage(&node.name, &parent, graph)? {
            return Ok(declared);
        }
        let mut speller = Speller::new(self.analysis(), []);
        let item = format!("storage {}: {}\n", name(&node.name)?, speller.storage(&parent)?);
        match self.declare(speller.finish(&item))? {
            Interface::Storage(storage) => Ok(storage),
            _ => unreachable!("a sound `storage` item declares a storage"),
        }
    }

    /// A schema whose one slot holds the component, and which has its impl.
    pub(super) fn component_schema(&mut self, header: &Arc<Header>, graph: &Signature) -> Result<Type, Error> {
        let contract = self.names.contract(&header.contract, graph)?.clone();
        let text = self.implementation(header, &contract, graph)?;
        let Interface::Schema(schema) = self.declare(text)? else {
            unreachable!("a sound `schema` item declares a schema")
        };
        self.components.entry(schema.declared.item).or_insert_with(|| header.clone());
        Ok(schema.output.clone())
    }

    fn implementation(&mut self, header: &Arc<Header>, contract: &Contract, graph: &Signature) -> Result<Text, Error> {
        let parameters: Vec<&str> =
            contract.generics.iter().filter_map(|generic| generic.var.name.as_deref()).collect();
        if let Some(unknown) = header.arguments.keys().find(|given| !parameters.contains(&given.as_str())) {
            let known = if parameters.is_empty() { "none".to_owned() } else { listed(&parameters) };
            let message = format!("the contract `{}` has no parameter `{unknown}`; it has {known}", contract.name);
            return Err(Error::new(Code::BadArguments, message));
        }
        if Storage::named(&header.name).is_some() || parameters.contains(&header.name.as_str()) {
            let message =
                format!("a component cannot be called `{}`: its impl needs that name for something else", header.name);
            return Err(Error::new(Code::DuplicateName, message));
        }
        let stamped = |parameter: &&str| match header.arguments.get(*parameter) {
            Some(Argument::Storage(node)) => self.storage(&node.storage(), graph).map(Some),
            _ => Ok(None),
        };
        let storages: Vec<Option<Storage>> = parameters.iter().map(stamped).collect::<Result<_, _>>()?;

        let mut speller = Speller::new(self.analysis(), parameters.iter().copied().chain([header.name.as_str()]));
        let (mut generics, mut arguments) = (Vec::new(), Vec::new());
        for ((generic, parameter), storage) in contract.generics.iter().zip(parameters).zip(storages) {
            arguments.push(match (header.arguments.get(parameter), storage) {
                (_, Some(storage)) => speller.fix_storage(&generic.var, storage)?,
                (Some(Argument::Dim(size)), _) => speller.fix_dim(&generic.var, *size)?,
                _ => {
                    generics.push(speller.generic(generic)?);
                    name(parameter)?
                }
            });
        }
        let (schema, applied) =
            (name(&header.name)?, speller.item(contract.declared.item, &contract.name)? + &angled(&arguments));
        let mut items =
            format!("schema {schema} {{ component: opaque }}\nimpl{} {applied} for {schema} {{\n", angled(&generics));
        for own in &header.graphs {
            let promised = contract.graphs.iter().find(|promised| promised.name == *own);
            let ports = promised.iter().flat_map(|promised| &promised.ports[1..]).map(|port| name(&port.name));
            items += &format!("    graph {}({}) {{}}\n", name(own)?, ports.collect::<Result<Vec<_>, _>>()?.join(", "));
        }
        Ok(speller.finish(&(items + "}\n")))
    }

    /// Checks `text`, once, and gives what its first item after the imports declares.
    fn declare(&mut self, text: Text) -> Result<Interface, Error> {
        let sources = &mut self.sources;
        let mut check = |text: &Text| {
            let file = sources.add_hosted(Path::new("<Rust>"), text.source.clone(), &text.imports);
            sources.check(file).map_err(Error::of_driver)?;
            let analysis = sources.analysis();
            Ok(analysis.interface(analysis.items(file)[text.imports.len()]).clone())
        };
        self.written.entry(text).or_insert_with_key(|text| with_deep_stack(|| check(text))).clone()
    }
}

pub(super) fn angled(parts: &[String]) -> String {
    if parts.is_empty() { String::new() } else { format!("<{}>", parts.join(", ")) }
}
