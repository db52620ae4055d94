//! `cg draw`.

use std::path::Path;

use cg_check::{Analysis, FileId};

use super::program::find_graph;
use super::sources::Sources;
use crate::arguments::Format;
use crate::stop::{Outcome, Stop};

/// A graph with mistakes is drawn with them, and they are reported as well.
pub fn draw(file: &Path, graph: Option<&str>, output: &Path) -> Outcome {
    let mut sources = Sources::new(Format::Text);
    let file = sources.open(file)?;
    let picture = picture(sources.analysis(), file, graph.unwrap_or(super::program::DEFAULT_GRAPH), output)?;
    cg_formats::write_whole(output, picture.as_bytes()).map_err(Stop::failure)?;
    sources.check(file)
}

/// In the format that the extension of `output` names.
pub fn picture(analysis: &Analysis, file: FileId, graph: &str, output: &Path) -> Outcome<String> {
    let Some(format) = cg_draw::Format::of(output) else {
        return Err(Stop::misuse(format!("the output {} must end in .svg, .dot or .mmd", output.display())));
    };
    let (graph, _) = find_graph(analysis, file, graph)?;
    super::spare_inputs(output)?;
    cg_draw::draw(analysis, graph, format).map_err(Stop::failure)
}
