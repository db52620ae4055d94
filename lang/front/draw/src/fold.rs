//! Closes a model's modules below some depth, and folds layers that repeat into one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cg_check::Cost;

use crate::{Edge, Kind, Node, Picture};

/// Unless a depth is asked for, modules are opened while the picture has no more nodes than this.
const PAGE: usize = 48;

pub struct Modules<'a> {
    picture: &'a Picture,
    costs: HashMap<String, Cost>,
    /// The numbered modules that have the same parts as the one before them, and no mistake.
    repeats: HashSet<&'a str>,
}

/// A module and those around it, from the outermost. A number belongs to the name before it.
fn levels(module: &str) -> impl Iterator<Item = &str> {
    let starts_level = |&at: &usize| !module[at + 1..].starts_with(|it: char| it.is_ascii_digit());
    let ends = module.match_indices('.').map(|(at, _)| at).filter(starts_level).chain([module.len()]);
    ends.filter(|&end| end > 0).map(|end| &module[..end])
}

fn numbered(module: &str) -> Option<(&str, usize)> {
    module.rsplit_once('.').and_then(|(list, number)| Some((list, number.parse().ok()?)))
}

impl<'a> Modules<'a> {
    pub fn of(picture: &'a Picture, costs: Vec<(String, Cost)>) -> Modules<'a> {
        let (mut parts, mut faulty) = (BTreeMap::<_, BTreeSet<_>>::new(), HashSet::new());
        for node in &picture.nodes {
            for level in levels(&node.module) {
                parts.entry(level).or_default().insert(&node.module[level.len()..]);
                faulty.extend((node.kind == Kind::Error).then_some(level));
            }
        }
        let repeats = |module: &&str| {
            let before = numbered(module).and_then(|(list, number)| Some(format!("{list}.{}", number.checked_sub(1)?)));
            let is_alike = before.is_some_and(|it| parts.get(it.as_str()) == parts.get(module));
            is_alike && parts[module].len() > 1 && !faulty.contains(module)
        };
        Modules {
            picture,
            repeats: parts.keys().copied().filter(repeats).collect(),
            costs: costs.into_iter().skip(1).collect(),
        }
    }

    /// The depth at which nothing is closed or folded.
    pub fn deepest(&self) -> usize {
        let most = self.picture.nodes.iter().map(|node| levels(&node.module).count()).max().unwrap_or(0);
        most + usize::from(!self.repeats.is_empty())
    }

    pub fn fitting_depth(&self) -> usize {
        (0..=self.deepest()).take_while(|&depth| self.folded(depth).nodes.len() <= PAGE).last().unwrap_or(0)
    }

    /// The closed module that a node is in.
    fn group(&self, node: &'a Node, depth: usize, folds: bool) -> Option<&'a str> {
        levels(&node.module)
            .enumerate()
            .find(|(at, level)| *at == depth || folds && self.repeats.contains(level))
            .map(|it| it.1)
    }

    pub fn folded(&self, depth: usize) -> Picture {
        let (folds, mut picture) =
            (depth < self.deepest(), Picture { title: self.picture.title.clone(), ..Picture::default() });
        let groups = Vec::from_iter(self.picture.nodes.iter().map(|node| (self.group(node, depth, folds), node)));
        let goes_on = |a: &str, b: &str| {
            a == b || self.repeats.contains(b) && numbered(a).map(|it| it.0) == numbered(b).map(|it| it.0)
        };
        let mut places = Vec::new();
        // Only neighbours are joined, so every edge still leads to a later node.
        for run in groups.chunk_by(|a, b| a.0.zip(b.0).is_some_and(|(a, b)| goes_on(a, b))) {
            places.extend(run.iter().map(|_| picture.nodes.len()));
            picture.nodes.push(match (run[0].0, run[run.len() - 1].0) {
                (Some(first), Some(last)) if run.len() > 1 => self.closed(first, last, run.iter().map(|it| it.1)),
                _ => run[0].1.clone(),
            });
        }
        let mut seen = HashSet::new();
        for edge in &self.picture.edges {
            let (from, to) = (places[edge.from], places[edge.to]);
            if from != to && (!folds || seen.insert((from, to))) {
                picture.edges.push(Edge { from, to, label: edge.label.clone() });
            }
        }
        picture
    }

    fn closed(&self, first: &str, last: &str, mut nodes: impl Iterator<Item = &'a Node> + Clone) -> Node {
        // The module around it tells one `output` from another.
        let name = &first[Vec::from_iter(levels(first)).iter().nth_back(2).map_or(0, |outer| outer.len() + 1)..];
        let range = numbered(first).zip(numbered(last)).map(|(a, b)| (a.1, b.1)).filter(|(a, b)| a < b);
        let mut lines =
            vec![range.map_or(name.to_owned(), |(a, b)| format!("{name} to {b}: {} alike, each", b - a + 1))];
        for (figure, unit) in
            self.costs.get(first).into_iter().flat_map(|it| [(&it.parameters, "parameters"), (&it.flops, "FLOPs")])
        {
            lines.extend(
                Cost::known(figure)
                    .filter(|it| it.as_constant() != Some(0))
                    .map(|it| crate::trace::shortened(&format!("{unit}: {it}"))),
            );
        }
        let fault = nodes.clone().find(|node| node.kind == Kind::Error);
        lines.extend(fault.into_iter().flat_map(|node| node.lines.clone()));
        let (kind, line) = (fault.map_or(Kind::Group, |_| Kind::Error), fault.or(nodes.next()).map_or(1, |it| it.line));
        Node { lines, kind, module: first.to_owned(), line }
    }
}
