//! `cg draw`.

use std::path::Path;

use cg_check::{Analysis, FileId};
use cg_driver::{Graphs, Sources};

use super::sources::leak;
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};

/// A graph with mistakes is drawn with them, and they are reported as well.
pub fn draw(file: &Path, graph: Option<&str>, output: &Path, depth: Option<usize>) -> Outcome {
    let sources = leak(Sources::for_running());
    let file = sources.open(file)?;
    let picture = picture(sources.analysis(), file, graph, output, depth)?;
    cg_formats::write_whole(output, picture.as_bytes()).map_err(Stop::failure)?;
    Reporter::default().checked(sources.check(file))
}

/// In the format that the extension of `output` names.
pub fn picture(
    analysis: &Analysis,
    file: FileId,
    graph: Option<&str>,
    output: &Path,
    depth: Option<usize>,
) -> Outcome<String> {
    let Some(format) = cg_draw::Format::of(output) else {
        return Err(Stop::misuse(format!("the output {} must end in .html, .svg, .dot or .mmd", output.display())));
    };
    let graph = Graphs::of(analysis, file).find(graph)?;
    super::spare_inputs(output)?;
    cg_draw::draw(analysis, graph.declared.item, format, depth).map_err(Stop::failure)
}
