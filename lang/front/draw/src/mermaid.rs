//! A Mermaid flowchart.

use crate::{Picture, RED};

/// A label is read as HTML and as Markdown, so their special characters become numeric entities.
fn escaped(text: &str) -> String {
    let escape = |c: char| if "\"#&<>`*_\\$%|:".contains(c) { format!("#{};", u32::from(c)) } else { c.to_string() };
    // A colon can name an icon, as in `fa:fa-user`, unless a space follows it.
    text.split(": ").map(|part| part.chars().map(escape).collect::<String>()).collect::<Vec<_>>().join(": ")
}

pub fn write(picture: &Picture) -> String {
    let mut text = "flowchart TD\n".to_owned();
    for (index, node) in picture.nodes.iter().enumerate() {
        let (lines, (fill, outline)) = (node.lines.iter().map(|line| escaped(line)), node.kind.colours());
        text += &format!("    n{index}(\"{}\")\n", lines.collect::<Vec<_>>().join("<br>"));
        text += &format!("    style n{index} fill:{fill},stroke:{outline},color:#1f2328\n");
    }
    for (index, edge) in picture.edges.iter().enumerate() {
        let label = if edge.label.is_empty() { String::new() } else { format!("|\"{}\"|", escaped(&edge.label)) };
        text += &format!("    n{} -->{label} n{}\n", edge.from, edge.to);
        if picture.colour_of(edge) == RED {
            text += &format!("    linkStyle {index} stroke:{RED},color:{RED}\n");
        }
    }
    text
}
