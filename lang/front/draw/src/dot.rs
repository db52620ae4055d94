//! Graphviz's language.

use crate::Picture;

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n"))
}

pub fn write(picture: &Picture) -> String {
    let mut text = format!("digraph {} {{\n", quoted(&picture.title));
    text += "    node [shape=box, style=\"filled,rounded\", fontname=monospace]\n    edge [fontname=monospace]\n";
    for (index, node) in picture.nodes.iter().enumerate() {
        let (label, (fill, outline)) = (quoted(&node.lines.join("\n")), node.kind.colours());
        text += &format!("    n{index} [label={label}, fillcolor=\"{fill}\", color=\"{outline}\"]\n");
    }
    for edge in &picture.edges {
        let (label, colour) = (quoted(&edge.label), picture.colour_of(edge));
        text += &format!(
            "    n{} -> n{} [label={label}, color=\"{colour}\", fontcolor=\"{colour}\"]\n",
            edge.from, edge.to
        );
    }
    text + "}\n"
}
