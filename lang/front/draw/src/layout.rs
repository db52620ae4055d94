//! Places nodes in rows, each centred on one axis, so that a chain runs straight down. An edge that passes a row goes
//! around it, in a lane on the right.

use crate::Picture;

const GAP: f64 = 24.0;
/// It has room for an edge's label.
const ROW_GAP: f64 = 44.0;
const LANE: f64 = 12.0;

/// Its middle across, its top, its width and its height.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

pub struct Layout {
    pub places: Vec<Place>,
    /// For each edge, the points that it passes through.
    pub routes: Vec<Vec<[f64; 2]>>,
}

/// `sizes` has the width and the height of each node.
pub fn lay_out(picture: &Picture, sizes: &[[f64; 2]]) -> Layout {
    let (mut ranks, mut sources) = (vec![0; sizes.len()], vec![Vec::new(); sizes.len()]);
    picture.edges.iter().for_each(|edge| sources[edge.to].push(edge.from));
    for node in 0..sizes.len() {
        ranks[node] = sources[node].iter().map(|&source| ranks[source] + 1).max().unwrap_or(0);
    }
    // A port or a weight stands just above its first reader.
    let mut first_reads = vec![usize::MAX; sizes.len()];
    picture.edges.iter().for_each(|edge| first_reads[edge.from] = first_reads[edge.from].min(ranks[edge.to]));
    let mut rows = vec![Vec::new(); ranks.iter().max().map_or(0, |last| last + 1)];
    for node in 0..sizes.len() {
        if sources[node].is_empty() && first_reads[node] < usize::MAX {
            ranks[node] = first_reads[node] - 1;
        }
        rows[ranks[node]].push(node);
    }

    // Of each row: its right edge, its top and its bottom.
    let (mut places, mut frames, mut y) = (vec![Place::default(); sizes.len()], Vec::new(), 0.0);
    for row in &mut rows {
        let pull =
            |node: usize| sources[node].iter().map(|&it| places[it].x).sum::<f64>() / sources[node].len().max(1) as f64;
        row.sort_by(|&a, &b| pull(a).total_cmp(&pull(b)));
        let mut x = -(row.iter().map(|&node| sizes[node][0] + GAP).sum::<f64>() - GAP) / 2.0;
        for &node in &*row {
            let [width, height] = sizes[node];
            (places[node], x) = (Place { x: x + width / 2.0, y, width, height }, x + width + GAP);
        }
        let bottom = y + row.iter().map(|&node| sizes[node][1]).fold(0.0, f64::max);
        row.iter().for_each(|&node| places[node].height = bottom - y);
        frames.push([x - GAP, y, bottom]);
        y = bottom + ROW_GAP;
    }

    // The shortest edges get the inner lanes. Those from one node share theirs.
    let mut order = Vec::from_iter(0..picture.edges.len());
    order.sort_by_key(|&at| ranks[picture.edges[at].to] - ranks[picture.edges[at].from]);
    let (mut routes, mut users) = (vec![Vec::new(); order.len()], vec![None; rows.len()]);
    for at in order {
        let edge = &picture.edges[at];
        let (from, to, passed) = (places[edge.from], places[edge.to], ranks[edge.from] + 1..ranks[edge.to]);
        routes[at].push([from.x, from.y + from.height]);
        if !passed.is_empty() {
            let needed = |row: usize| frames[row][0] + if users[row] == Some(edge.from) { 0.0 } else { LANE };
            let x = passed.clone().map(needed).fold(0.0, f64::max);
            routes[at].extend([[x, frames[passed.start][1]], [x, frames[passed.end - 1][2]]]);
            passed.for_each(|row| (frames[row][0], users[row]) = (x, Some(edge.from)));
        }
        let [above, _] = routes[at][routes[at].len() - 1];
        routes[at].push([to.x + (above - to.x).clamp(-to.width, to.width) / 4.0, to.y]);
    }
    Layout { places, routes }
}
