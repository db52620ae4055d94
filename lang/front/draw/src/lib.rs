//! A graph as a picture. Internal to cg, with no stable API.
//!
//! The picture is of the graph as it is written, and not of its IR, so that it can show a graph with errors in it.

mod dot;
mod mermaid;
mod model;
mod svg;
mod trace;

use cg_check::Analysis;
use cg_source::{ItemId, Role};

/// Laying out more than this takes long, and gives nothing that can be read.
const MOST_NODES_IN_SVG: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Svg,
    Dot,
    Mermaid,
}

impl Format {
    pub fn of(path: &std::path::Path) -> Option<Format> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "svg" => Some(Format::Svg),
            "dot" | "gv" => Some(Format::Dot),
            "mmd" | "mermaid" => Some(Format::Mermaid),
            _ => None,
        }
    }
}

/// An error is a sentence for the user.
pub fn draw(analysis: &Analysis, graph: ItemId, format: Format) -> Result<String, String> {
    let picture = trace::picture(analysis, graph).ok_or("only a graph can be drawn")?;
    match (format, picture.nodes.len()) {
        (Format::Svg, count) if count > MOST_NODES_IN_SVG => {
            Err(format!("this graph has {count} nodes, and the limit for SVG is {MOST_NODES_IN_SVG}; `.dot` has none"))
        }
        (Format::Svg, _) => Ok(svg::write(&picture)),
        (Format::Dot, _) => Ok(dot::write(&picture)),
        (Format::Mermaid, _) => Ok(mermaid::write(&picture)),
    }
}

#[derive(Default)]
struct Picture {
    title: String,
    nodes: Vec<Node>,
    /// Each goes from an earlier node to a later one.
    edges: Vec<Edge>,
}

struct Node {
    lines: Vec<String>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// An input, an output, or a slot of an input.
    Port(Role),
    Operation,
    /// A loop, a branch, or a top-level binding.
    Frame,
    Error,
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
}

const INK: &str = "#57606a";
const RED: &str = "#cf222e";

impl Kind {
    /// The fill and the outline.
    fn colours(self) -> (&'static str, &'static str) {
        match self {
            Kind::Port(Role::Diff) => ("#dafbe1", "#1a7f37"),
            Kind::Port(Role::Fixed) => ("#ddf4ff", "#0969da"),
            Kind::Port(Role::Aux) => ("#fff8c5", "#9a6700"),
            Kind::Operation => ("#ffffff", INK),
            Kind::Frame => ("#eaeef2", INK),
            Kind::Error => ("#ffebe9", RED),
        }
    }
}

impl Picture {
    /// An edge into an error is red too.
    fn colour_of(&self, edge: &Edge) -> &'static str {
        if self.nodes[edge.to].kind == Kind::Error { RED } else { INK }
    }
}
