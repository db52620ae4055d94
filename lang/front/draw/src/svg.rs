//! SVG. The `layout` crate places the nodes and routes the edges, and calls back here to have each drawn.

use layout::core::base::Orientation;
use layout::core::color::Color;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use crate::{INK, Picture, RED};

const FONT: f64 = 13.0;
const LINE: f64 = 17.0;
/// The width of a monospace character divided by its height.
const ASPECT: f64 = 0.62;
/// The font size that the layout is told for edge labels, since it assumes square characters.
const LABEL_WIDTH: usize = 7;
const LABEL_FONT: f64 = 11.0;
const MARGIN: f64 = 16.0;
/// In a larger picture, the search for an order with fewer crossings takes too long.
const UNTANGLED_NODES: usize = 200;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn write(picture: &Picture) -> String {
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    // Its cycle check is exponential in the number of residual connections, and a picture has no cycles.
    graph.dag.set_validate(false);
    let mut handles = Vec::new();
    for node in &picture.nodes {
        let columns = node.lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        let size = Point::new(columns as f64 * FONT * ASPECT + 20.0, node.lines.len() as f64 * LINE + 10.0);
        let (shape, (fill, outline)) = (ShapeKind::new_box(&node.lines.join("\n")), node.kind.colours());
        let paint = format!("fill=\"{fill}\" stroke=\"{outline}\"");
        let look = StyleAttr { font_size: FONT as usize, ..StyleAttr::simple() };
        let element = Element::create_with_properties(shape, look, Orientation::LeftToRight, size, paint);
        handles.push(graph.add_node(element));
    }
    for edge in &picture.edges {
        let mut arrow = Arrow::simple_with_properties(&edge.label, picture.colour_of(edge));
        arrow.look.font_size = LABEL_WIDTH;
        arrow.look.line_color = Color::fast(if picture.colour_of(edge) == RED { "red" } else { "black" });
        graph.add_edge(arrow, handles[edge.from], handles[edge.to]);
    }
    let mut canvas = Canvas {
        low: Point::splat(f64::MAX),
        high: Point::splat(f64::MIN),
        shapes: String::new(),
        words: String::new(),
    };
    graph.do_it(false, picture.nodes.len() > UNTANGLED_NODES, false, &mut canvas);

    let (low, size) =
        (canvas.low.sub(Point::splat(MARGIN)), canvas.high.sub(canvas.low).add(Point::splat(2.0 * MARGIN)));
    let frame = format!("width=\"{:.0}\" height=\"{:.0}\"", size.x, size.y);
    let heads = [INK, RED].map(|colour| {
        let marker = "viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"7\" markerHeight=\"7\" orient=\"auto\"";
        format!("<marker id=\"head{}\" {marker}><path d=\"M0 0L8 4L0 8z\" fill=\"{colour}\"/></marker>\n", &colour[1..])
    });
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {frame} viewBox=\"{x:.0} {y:.0} {:.0} {:.0}\" font-family=\"monospace\" \
         text-anchor=\"middle\">\n<title>{}</title>\n<defs>\n{}</defs>\n\
         <rect x=\"{x:.0}\" y=\"{y:.0}\" {frame} fill=\"white\"/>\n{}{}</svg>\n",
        size.x,
        size.y,
        escaped(&picture.title),
        heads.concat(),
        canvas.shapes,
        canvas.words,
        x = low.x,
        y = low.y,
    )
}

struct Canvas {
    low: Point,
    high: Point,
    shapes: String,
    /// Drawn last, so that no edge crosses them out.
    words: String,
}

impl Canvas {
    fn cover(&mut self, point: Point) {
        self.low = Point::new(self.low.x.min(point.x), self.low.y.min(point.y));
        self.high = Point::new(self.high.x.max(point.x), self.high.y.max(point.y));
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(&mut self, at: Point, size: Point, _: &StyleAttr, paint: Option<String>, _: Option<ClipHandle>) {
        self.cover(at);
        self.cover(at.add(size));
        let place = format!("x=\"{:.1}\" y=\"{:.1}\" width=\"{:.1}\" height=\"{:.1}\"", at.x, at.y, size.x, size.y);
        self.shapes += &format!("<rect {place} rx=\"6\" {}/>\n", paint.unwrap_or_default());
    }

    fn draw_text(&mut self, centre: Point, text: &str, look: &StyleAttr) {
        let is_red = look.line_color.to_web_color() == Color::fast("red").to_web_color();
        let (font, paint) = match look.font_size != FONT as usize {
            true => (
                LABEL_FONT,
                format!(
                    "fill=\"{}\" stroke=\"white\" stroke-width=\"4\" paint-order=\"stroke\"",
                    if is_red { RED } else { INK }
                ),
            ),
            false => (FONT, "fill=\"#1f2328\"".to_owned()),
        };
        let top = centre.y - (text.lines().count() as f64 - 1.0) * LINE / 2.0 + font / 3.0;
        for (row, line) in text.lines().enumerate() {
            let (y, half) = (top + row as f64 * LINE, line.chars().count() as f64 * font * ASPECT / 2.0);
            self.cover(Point::new(centre.x - half, y));
            self.cover(Point::new(centre.x + half, y));
            self.words += &format!(
                "<text x=\"{:.1}\" y=\"{y:.1}\" font-size=\"{font}\" {paint}>{}</text>\n",
                centre.x,
                escaped(line)
            );
        }
    }

    /// The first pair is the start and its control point; each other is a control point and the point that it leads to.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        colour: Option<String>,
        _: &str,
    ) {
        let mut steps = String::new();
        for (index, (a, b)) in path.iter().enumerate() {
            self.cover(if index == 0 { *a } else { *b });
            let (first, second) = [("M", " C"), (" ", " ")].get(index).copied().unwrap_or((" S", " "));
            steps += &format!("{first}{:.1} {:.1}{second}{:.1} {:.1}", a.x, a.y, b.x, b.y);
        }
        let colour = colour.unwrap_or(INK.to_owned());
        self.shapes += &format!(
            "<path d=\"{steps}\" fill=\"none\" stroke=\"{colour}\" marker-end=\"url(#head{})\"/>\n",
            &colour[1..]
        );
    }

    // Only records and circles ask for the rest, and a picture has neither.
    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
