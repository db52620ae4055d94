//! SVG.

use std::collections::HashSet;
use std::fmt::Write;

use crate::layout::{Layout, Place, lay_out};
use crate::{INK, Kind, Node, Picture, RED};

const FONT: f64 = 13.0;
const LINE: f64 = 17.0;
/// The width of a monospace character divided by its height.
const ASPECT: f64 = 0.62;
const LABEL_FONT: f64 = 11.0;
const MARGIN: f64 = 16.0;

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn width_of(text: &str, font: f64) -> f64 {
    text.chars().count() as f64 * font * ASPECT
}

pub fn write(picture: &Picture) -> String {
    let size = |node: &Node| {
        [
            node.lines.iter().map(|line| width_of(line, FONT)).fold(0.0, f64::max) + 20.0,
            node.lines.len() as f64 * LINE + 10.0,
        ]
    };
    // A node has room beside it for the labels under it.
    let mut rooms = Vec::from_iter(picture.nodes.iter().map(size));
    picture
        .edges
        .iter()
        .for_each(|edge| rooms[edge.from][0] = rooms[edge.from][0].max(width_of(&edge.label, LABEL_FONT)));
    let Layout { places, routes } = lay_out(picture, &rooms);
    let (mut shapes, mut labels, mut labelled, mut reach) = (String::new(), String::new(), HashSet::new(), Vec::new());
    let mut counts = vec![0.0; places.len()];
    for (edge, route) in picture.edges.iter().zip(&routes) {
        let ([x, y], colour) = (route[0], picture.colour_of(edge));
        _ = write!(shapes, r#"<path d="M{x:.1} {y:.1}"#);
        for step in route.windows(2) {
            let ([x0, y0], [x1, y1]) = (step[0], step[1]);
            _ = write!(shapes, "C{x0:.1} {y:.1} {x1:.1} {y:.1} {x1:.1} {y1:.1}", y = y0.midpoint(y1));
            reach.push(x1);
        }
        _ = writeln!(shapes, r#"" fill="none" stroke="{colour}" marker-end="url(#head{})"/>"#, &colour[1..]);
        // A value that goes several ways is named once, under the node that makes it.
        if !edge.label.is_empty() && labelled.insert((edge.from, &edge.label)) {
            counts[edge.from] += 1.0;
            let y = y + 4.0 + LABEL_FONT * counts[edge.from];
            _ = writeln!(labels, r#"<text x="{x:.1}" y="{y:.1}" fill="{colour}">{}</text>"#, escaped(&edge.label));
            reach.extend([-0.5, 0.5].map(|side| x + side * width_of(&edge.label, LABEL_FONT)));
        }
    }
    for (node, &place) in picture.nodes.iter().zip(&places) {
        shapes += &boxed(node, place);
        reach.extend([-0.5, 0.5].map(|side| place.x + side * place.width));
    }
    let left = reach.iter().copied().fold(0.0, f64::min) - MARGIN;
    let width = reach.iter().copied().fold(0.0, f64::max) + MARGIN - left;
    let height = places.iter().map(|it| it.y + it.height).fold(0.0, f64::max) + 2.0 * MARGIN;
    let frame = format!(r#"width="{width:.0}" height="{height:.0}""#);
    let heads = [INK, RED].map(|colour| {
        let marker = r#"viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto""#;
        format!(r#"<marker id="head{}" {marker}><path d="M0 0L8 4L0 8z" fill="{colour}"/></marker>"#, &colour[1..])
    });
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" {frame} viewBox="{left:.0} -{MARGIN} {width:.0} {height:.0}" font-family="monospace" font-size="{FONT}" text-anchor="middle">
<title>{}</title>
<defs>{}</defs>
<rect x="{left:.0}" y="-{MARGIN}" {frame} fill="white"/>
{shapes}<g font-size="{LABEL_FONT}" stroke="white" stroke-width="4" paint-order="stroke">
{labels}</g>
</svg>
"#,
        escaped(&picture.title),
        heads.concat(),
    )
}

/// Its attributes are for the script of a page.
fn boxed(node: &Node, Place { x, y, width, height }: Place) -> String {
    let ((fill, outline), module) = (node.kind.colours(), escaped(&node.module).replace('"', "&quot;"));
    let class = match node.kind {
        Kind::Group => "node group",
        Kind::Error => "node error",
        _ => "node",
    };
    let mut text = format!(r#"<g class="{class}" data-module="{module}" data-line="{}">"#, node.line);
    let frame = format!(r#"x="{:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#, x - width / 2.0);
    _ = write!(text, r#"<rect {frame} rx="6" fill="{fill}" stroke="{outline}"/>"#);
    for (row, line) in (1..).zip(&node.lines) {
        _ = write!(
            text,
            r##"<text x="{x:.1}" y="{:.1}" fill="#1f2328">{}</text>"##,
            y + f64::from(row) * LINE,
            escaped(line)
        );
    }
    text + "</g>\n"
}
