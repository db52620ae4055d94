//! `cg fetch`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cg_driver::{Error, Sources};
use cg_formats::hub::HubFile;
use cg_source::wording::count;
use cg_syntax::ast::{ExprKind, ItemKind, Node};

use super::sources::{leak, open_all};
use crate::report::Reporter;
use crate::stop::Outcome;
use crate::terminal::say;

pub fn fetch(paths: &[PathBuf]) -> Outcome {
    let (sources, mut reporter) = (leak(Sources::for_checking()), Reporter::default());
    let (named, programs): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| HubFile::of(path).is_some());
    let mut wanted = BTreeSet::from_iter(named);
    let files = open_all(sources, &programs, &["cg"], &mut reporter);
    let analysis = sources.analysis();
    for &item in files.into_iter().flat_map(|file| analysis.with_imports(file)).flat_map(|file| analysis.items(file)) {
        let tree = analysis.tree(item);
        let imported = if let ItemKind::Import(import) = &tree.kind { Some(&import.path.name) } else { None };
        let strings = tree.nodes().filter_map(|node| match node {
            Node::Expr(expr) if let ExprKind::String(text) = &expr.kind => Some(text),
            _ => None,
        });
        // A string with no extension may be only the start of a path.
        let is_file =
            |path: &PathBuf| HubFile::of(path).is_some_and(|file| file.is_ok_and(|file| file.path.contains('.')));
        wanted.extend(strings.chain(imported).map(|text| PathBuf::from(text.as_str())).filter(is_file));
    }
    for path in &wanted {
        _ = cg_formats::fetch(path).map_err(|error| reporter.fail(Error::unreadable(path, error.reason)));
    }
    reporter.verdict().inspect(|()| say(format!("{} in the cache", count(wanted.len(), "file"))))
}
