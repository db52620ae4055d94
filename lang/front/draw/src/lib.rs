//! A graph as a picture. Internal to cg, with no stable API.
//!
//! The picture is of the graph as it is written, and not of its IR, so that it can show a graph with errors in it.

mod dot;
mod fold;
mod layout;
mod mermaid;
mod model;
mod page;
mod svg;
mod trace;

use cg_check::{Analysis, Cost, Interface};
use cg_source::{ItemId, Role};
use fold::Modules;

/// More than this give nothing that can be read.
const MOST_NODES_IN_SVG: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Svg,
    Dot,
    Mermaid,
}

impl Format {
    pub fn of(path: &std::path::Path) -> Option<Format> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "html" | "htm" => Some(Format::Html),
            "svg" => Some(Format::Svg),
            "dot" | "gv" => Some(Format::Dot),
            "mmd" | "mermaid" => Some(Format::Mermaid),
            _ => None,
        }
    }
}

/// `depth` counts the levels of a model's modules that are open. An error is a sentence for the user.
pub fn draw(analysis: &Analysis, graph: ItemId, format: Format, depth: Option<usize>) -> Result<String, String> {
    let whole = trace::picture(analysis, graph).ok_or("only a graph can be drawn")?;
    let modules = Modules::of(&whole, costs(analysis, graph));
    let depth = depth.unwrap_or_else(|| modules.fitting_depth()).min(modules.deepest());
    let picture = modules.folded(depth);
    match (format, picture.nodes.len()) {
        (Format::Svg | Format::Html, count) if count > MOST_NODES_IN_SVG => {
            Err(format!("this graph has {count} nodes, and the limit for SVG is {MOST_NODES_IN_SVG}; `.dot` has none"))
        }
        (Format::Html, _) => {
            let levels = (0..=modules.deepest()).map(|depth| modules.folded(depth));
            Ok(page::write(levels.take_while(|it| it.nodes.len() <= MOST_NODES_IN_SVG), &whole.title, depth))
        }
        (Format::Svg, _) => Ok(svg::write(&picture)),
        (Format::Dot, _) => Ok(dot::write(&picture)),
        (Format::Mermaid, _) => Ok(mermaid::write(&picture)),
    }
}

fn costs(analysis: &Analysis, graph: ItemId) -> Vec<(String, Cost)> {
    match analysis.interface(graph) {
        Interface::Graph(it) if analysis.is_translation(analysis.file_of(graph)) => {
            analysis.costs(it, &[]).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

#[derive(Default)]
struct Picture {
    title: String,
    nodes: Vec<Node>,
    /// Each goes from an earlier node to a later one.
    edges: Vec<Edge>,
}

#[derive(Clone)]
struct Node {
    lines: Vec<String>,
    kind: Kind,
    /// The dotted name of the model's module that it is in, or that it stands for.
    module: String,
    /// Of the source, from 1.
    line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// An input, an output, or a slot of an input.
    Port(Role),
    Operation,
    /// A loop, a branch, or a top-level binding.
    Frame,
    /// A module that is closed.
    Group,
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
            Kind::Group => ("#fbefff", "#8250df"),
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
