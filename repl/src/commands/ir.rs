//! `cg ir`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cg_check::{Analysis, FileId, Interface};
use cg_driver::{DEFAULT_GRAPH, Error, Graphs};
use cg_eval::{Listed, Machine, Options};
use cg_ir::Global;
use cg_ir::print::Names;
use cg_render::report::Files;
use cg_source::{ItemId, Span, quoted};

use super::sources::open_checked;
use crate::stop::Outcome;
use crate::terminal::say;

pub fn ir(path: &Path, graph: Option<&str>, no_opt: bool) -> Outcome {
    let (analysis, file) = open_checked(path)?;
    let statements = analysis.statements(file);
    let has_main = analysis.graph(file, DEFAULT_GRAPH).is_some();
    let listed = match graph {
        None if !has_main && !statements.is_empty() => Listed::Statements(&statements),
        _ => Listed::Graph(Graphs::of(analysis, file).find(graph)?.declared.item),
    };
    say(listing(analysis, file, listed, no_opt)?.trim_end());
    Ok(())
}

/// Lines outside `file` are given with their paths.
pub fn listing(analysis: &Analysis, file: FileId, listed: Listed, no_opt: bool) -> Outcome<String> {
    let machine = Machine::new(Options { threads: 1, optimise: !no_opt, reference: false }, Arc::default());
    let functions = machine.functions(analysis, listed).map_err(|error| Error::of_run(analysis, error))?;
    let graphs = functions.iter().map(|(item, function)| (*item, quoted(&function.name))).collect();
    let names = SourceNames { analysis, file, graphs, files: RefCell::default() };
    // An impl's graph, or one that is bound to a schema, is no item of a file.
    let items: BTreeSet<_> = analysis.with_imports(file).into_iter().flat_map(|file| analysis.items(file)).collect();
    let texts = functions.iter().map(|(item, function)| {
        let (title, ports) = match items.contains(item).then(|| analysis.interface(*item)) {
            Some(Interface::Statement(_)) => (None, &[][..]),
            Some(Interface::Graph(signature)) => (Some(names.graph(*item)), &signature.ports[..]),
            _ => (Some(names.graph(*item)), &[][..]),
        };
        let ports: Vec<_> = ports.iter().filter(|port| port.dim.is_none()).map(|port| quoted(&port.name)).collect();
        cg_ir::print::function(function, title.as_deref(), &ports, &names)
    });
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

struct SourceNames<'a> {
    analysis: &'a Analysis,
    file: FileId,
    graphs: BTreeMap<ItemId, String>,
    files: RefCell<Files>,
}

impl Names for SourceNames<'_> {
    fn span(&self, span: Span) -> String {
        let (at, mut files) = (self.analysis.locate(span), self.files.borrow_mut());
        let line = files.get(&at.source).lines.position(at.range.start).line;
        let is_here = self.analysis.file_of(span.item) == self.file;
        if is_here { format!("line {line}") } else { format!("line {line} of {}", at.source.path.display()) }
    }

    fn global(&self, global: Global) -> String {
        let Interface::Statement(statement) = self.analysis.interface(global.statement) else { return String::new() };
        statement.exports.get(global.index as usize).map_or_else(String::new, |export| quoted(&export.name))
    }

    fn graph(&self, item: ItemId) -> String {
        self.graphs.get(&item).cloned().unwrap_or_default()
    }
}
