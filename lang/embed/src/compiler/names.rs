//! The storages, schemas and contracts that a host's bare names mean.

use std::sync::Arc;

use cg_check::{Analysis, Contract, FileId, Interface, Signature};
use cg_source::wording::nearest;
use cg_source::{Code, ItemId, Name};
use cg_types::{Declared, Storage, Type, TypeArgument};
use rustc_hash::FxHashMap;

use crate::Error;

/// Those of the file come first, and then those of the nearest imports.
#[derive(Default)]
pub(super) struct Names {
    storages: Table<Arc<Declared>>,
    schemas: Table<Arc<Signature>>,
    contracts: Table<Arc<Contract>>,
}

type Table<T> = FxHashMap<Name, Vec<(ItemId, T)>>;

impl Names {
    pub fn of(analysis: &Analysis, file: FileId) -> Names {
        let mut names = Names::default();
        for &item in analysis.with_imports(file).into_iter().flat_map(|file| analysis.items(file)) {
            match analysis.interface(item) {
                Interface::Storage(Storage::Declared(it)) => {
                    names.storages.entry(it.name.clone()).or_default().push((item, it.clone()))
                }
                Interface::Schema(it) => names.schemas.entry(it.name.clone()).or_default().push((item, it.clone())),
                Interface::Contract(it) => names.contracts.entry(it.name.clone()).or_default().push((item, it.clone())),
                _ => {}
            }
        }
        names
    }

    /// The program's node of this name and parent, if it has one. It is an error if the name means only other nodes.
    pub fn storage(&self, name: &str, parent: &Storage, graph: &Signature) -> Result<Option<Storage>, Error> {
        let Some(named) = self.storages.get(name) else { return Ok(None) };
        let alike: Vec<_> = named.iter().filter(|(_, node)| node.parent == *parent).cloned().collect();
        choose(&alike, graph).map(|node| Some(Storage::Declared(node.clone()))).ok_or_else(|| {
            let message =
                format!("`{name}` is under `{parent}` in Rust, and under `{}` in the source", named[0].1.parent);
            Error::new(Code::StorageMismatch, message)
        })
    }

    pub fn schema(&self, name: &str, graph: &Signature) -> Result<&Arc<Signature>, Error> {
        find(&self.schemas, "schema", name, graph)
    }

    pub fn contract(&self, name: &str, graph: &Signature) -> Result<&Arc<Contract>, Error> {
        find(&self.contracts, "contract", name, graph)
    }
}

fn find<'a, T>(table: &'a Table<T>, noun: &str, name: &str, graph: &Signature) -> Result<&'a T, Error> {
    table.get(name).and_then(|named| choose(named, graph)).ok_or_else(|| {
        let near = nearest(name, table.keys().map(Name::as_str)).map(|near| format!("; did you mean `{near}`?"));
        Error::new(Code::UnknownName, format!("the program has no {noun} `{name}`{}", near.unwrap_or_default()))
    })
}

/// Where several files declare a name, it means the one that the ports of `graph` have.
fn choose<'a, T>(named: &'a [(ItemId, T)], graph: &Signature) -> Option<&'a T> {
    let is_in_ports = |item| graph.ports.iter().flat_map(|port| &port.ty).any(|ty| mentions(ty, item));
    let chosen = named.iter().find(|(item, _)| named.len() == 1 || is_in_ports(*item));
    chosen.or(named.first()).map(|(_, it)| it)
}

fn mentions(ty: &Type, item: ItemId) -> bool {
    let in_storage =
        |storage: &Storage| storage.ancestry().any(|node| matches!(node, Storage::Declared(it) if it.item == item));
    let in_argument = |argument: &TypeArgument| match argument {
        TypeArgument::Storage(storage) => in_storage(storage),
        TypeArgument::Type(ty) => mentions(ty, item),
        TypeArgument::Dim(_) => false,
    };
    ty.any(|part| {
        let contracts = if let Type::Abstract(slot) = part { &slot.contracts[..] } else { &[] };
        contracts.iter().chain(part.schema()).any(|named| named.item == item)
            || part.as_tensor().is_some_and(|tensor| in_storage(&tensor.storage))
            || part.arguments().any(in_argument)
    })
}
