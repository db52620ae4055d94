//! Names that are unique in a model, and that tell a reader where a node comes from.

use std::sync::Arc;

use cg_check::Analysis;
use cg_kernels::{Number, Tensor};
use rustc_hash::FxHashMap;

use crate::net::{Node, Wire};

/// The most characters of source in a node's doc string.
const QUOTED: usize = 120;

pub struct Names<'a> {
    analysis: &'a Analysis,
    wires: FxHashMap<Wire, String>,
    /// Each name that is taken, with the last suffix that was tried on it.
    taken: FxHashMap<String, usize>,
    /// For each source, by its address, where its lines start.
    lines: FxHashMap<usize, Vec<usize>>,
}

/// A short constant goes by its value, as in `i64([0, 0, 12, 32])`.
pub fn of_literal(tensor: &Tensor) -> String {
    let spelled = |number: Number| match number {
        Number::Int(value) => value.to_string(),
        Number::Bool(value) => value.to_string(),
        _ if tensor.dtype().size() <= 4 => format!("{:?}", number.to_f64() as f32),
        _ => format!("{:?}", number.to_f64()),
    };
    let elements = || tensor.numbers().map(spelled).collect::<Vec<_>>().join(", ");
    match (tensor.rank(), tensor.len()) {
        (0, _) => format!("{}({})", tensor.dtype(), elements()),
        (1, 0..=8) => format!("{}([{}])", tensor.dtype(), elements()),
        _ => "constant".to_owned(),
    }
}

impl Names<'_> {
    pub fn new(analysis: &Analysis) -> Names<'_> {
        let mut names =
            Names { analysis, wires: Default::default(), taken: Default::default(), lines: Default::default() };
        names.give(Wire::OMITTED, "");
        names
    }

    pub fn of(&self, wire: Wire) -> Option<&str> {
        self.wires.get(&wire).map(String::as_str)
    }

    pub fn give(&mut self, wire: Wire, name: &str) {
        self.taken.entry(name.to_owned()).or_insert(1);
        self.wires.insert(wire, name.to_owned());
    }

    /// Takes `wanted`, with a number after it if need be.
    pub fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.get_mut(wanted).expect("it was the first to be tried");
            *suffix += 1;
            name = format!("{wanted}#{suffix}");
        }
        self.taken.insert(name.clone(), 1);
        name
    }

    /// Its name, as in `linear/line43/MatMul` or `main/line2/check: assertion failed`, and a doc string that quotes the source.
    pub fn of_node(&mut self, node: &Node) -> (String, String) {
        let at = self.analysis.locate(node.site.span);
        let starts = (self.lines.entry(Arc::as_ptr(&at.source).addr()))
            .or_insert_with(|| at.source.text.match_indices('\n').map(|(offset, _)| offset + 1).collect());
        let line = 1 + starts.partition_point(|&start| start <= at.range.start);
        let file = at.source.path.file_name().unwrap_or_default().to_string_lossy();
        let text: String = at.text().chars().take(QUOTED).take_while(|&it| it != '\n' && it != '\r').collect();
        let graph = if node.site.graph.is_empty() { String::new() } else { format!("{}/", node.site.graph) };
        let role = match &node.site.check {
            Some(check) => {
                format!("check: {}", check.chars().take(QUOTED).filter(|it| !it.is_control()).collect::<String>())
            }
            None => node.call.op.to_owned(),
        };
        (self.unique(&format!("{graph}line{line}/{role}")), format!("{file}:{line}: {text}"))
    }
}
