//! The graphs of a file by name, and the calls of them that have been checked.

use std::path::PathBuf;
use std::sync::Arc;

use cg_check::{Analysis, FileId, Given, Interface, NameKind, Signature};
use cg_ir::Function;
use cg_source::wording::{listed, nearest};
use cg_source::{ItemId, Name};
use rustc_hash::FxHashMap;

use crate::{Error, Result, with_deep_stack};

pub const DEFAULT_GRAPH: &str = "main";

/// The cache is cleared at this many calls, so that sizes which never repeat cannot fill memory.
const CACHED_CALLS: usize = 1024;

/// The type or the size of each argument, by its port.
type Arguments = Vec<(Name, Given)>;

pub struct Graphs {
    pub path: PathBuf,
    by_name: FxHashMap<Name, Arc<Signature>>,
    prepared: FxHashMap<(ItemId, Arguments), Arc<Function>>,
}

impl Graphs {
    pub fn of(analysis: &Analysis, file: FileId) -> Graphs {
        let by_name = analysis.members(file).into_iter().filter_map(|member| {
            let NameKind::Item(item) = member.kind else { return None };
            let Interface::Graph(signature) = analysis.interface(item) else { return None };
            Some((member.name, signature.clone()))
        });
        Graphs { path: analysis.path(file).to_owned(), by_name: by_name.collect(), prepared: FxHashMap::default() }
    }

    /// The graph that was asked for, or else [`DEFAULT_GRAPH`].
    pub fn find(&self, asked: Option<&str>) -> Result<Arc<Signature>> {
        let name = asked.unwrap_or(DEFAULT_GRAPH);
        self.by_name.get(name).cloned().ok_or_else(|| {
            let mut names: Vec<&str> = self.by_name.keys().map(Name::as_str).collect();
            names.sort_unstable();
            let advice = match nearest(name, names.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if names.is_empty() => "it has none at all".to_owned(),
                None if asked.is_none() => format!("`--graph` can choose among {}", listed(names)),
                None => format!("it has {}", listed(names)),
            };
            Error::Misuse(format!("{} has no graph `{name}`; {advice}", self.path.display()))
        })
    }

    /// The function that calls `graph` on a host's arguments. Only the first call with these types runs the checker.
    pub fn prepare(&mut self, analysis: &Analysis, graph: &Signature, arguments: Arguments) -> Result<Arc<Function>> {
        let call = (graph.declared.item, arguments);
        if let Some(function) = self.prepared.get(&call) {
            return Ok(function.clone());
        }
        let function = with_deep_stack(|| analysis.host_call(graph, &call.1));
        let function = function.map_err(|errors| Error::located(analysis, errors))?;
        if self.prepared.len() == CACHED_CALLS {
            self.prepared.clear();
        }
        self.prepared.insert(call, function.clone());
        Ok(function)
    }
}
