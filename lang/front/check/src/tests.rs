//! What fixtures cannot show: which queries an edit reruns, the labels and fixes of diagnostics, and limits.

mod explanations;
mod goals;
mod incremental;
mod layers;
mod limits;
mod revisions;
mod session;

use std::path::Path;

use cg_source::{Diagnostic, Location, Severity};
use cg_types::Header;

use crate::{FileId, Host, Workspace};

struct NoFiles;

impl Host for NoFiles {
    fn read_source(&self, _: &Path) -> Result<String, String> {
        Err("there is no such file".into())
    }

    fn read_header(&self, _: &Path) -> Result<Header, String> {
        Err("there is no such file".into())
    }
}

fn write(workspace: &mut Workspace, path: &str, text: &str) -> FileId {
    workspace.set_text(Path::new(path), text.to_owned())
}

/// Errors and warnings.
fn problems(text: &str) -> Vec<Diagnostic<Location>> {
    let mut workspace = Workspace::new(NoFiles);
    let file = write(&mut workspace, "main.cg", text);
    workspace.analysis().diagnostics(file).into_iter().filter(|it| it.severity() != Severity::Hint).collect()
}

#[track_caller]
fn the_problem(text: &str) -> Diagnostic<Location> {
    let mut all = problems(text);
    assert_eq!(all.len(), 1, "{:#?}", all.iter().map(|it| &it.message).collect::<Vec<_>>());
    all.remove(0)
}

#[test]
fn the_prelude_has_no_mistakes() {
    let workspace = Workspace::new(NoFiles);
    let analysis = workspace.analysis();
    assert_eq!(analysis.diagnostics(analysis.prelude()).first().map(|it| (&it.message, it.at.text())), None);
}

#[test]
fn the_operators_are_read_only_once_mentioned_and_have_no_mistakes() {
    let mut workspace = Workspace::new(NoFiles);
    write(&mut workspace, "main.cg", "let onnx_like = 1");
    assert_eq!(workspace.analysis().operators(), None);
    write(&mut workspace, "main.cg", "onnx.Add(1, 2)");
    let analysis = workspace.analysis();
    let operators = analysis.operators().expect("mentioned");
    assert_eq!(analysis.diagnostics(operators).first().map(|it| (&it.message, it.at.text())), None);
}
