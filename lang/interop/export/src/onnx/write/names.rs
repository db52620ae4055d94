//! Names that are unique in a model, and that tell a reader where a node comes from.

use std::sync::Arc;

use cg_check::Analysis;
use cg_ir::ValueId;
use cg_tensor::{Number, Tensor};
use cg_transform::net::Site;
use rustc_hash::FxHashMap;

/// The most characters of source in a node's doc string.
const QUOTED: usize = 120;

pub struct Names<'a> {
    analysis: &'a Analysis,
    values: FxHashMap<ValueId, String>,
    /// Each name that is taken, with the last suffix that was tried on it.
    taken: FxHashMap<String, usize>,
    /// For each source, by its address, where its lines start.
    lines: FxHashMap<usize, Vec<usize>>,
}

/// A short constant goes by its value, as in `i64([0, 0, 12, 32])`.
pub fn of_literal(tensor: &Tensor) -> Option<String> {
    let spelled = |number: Number| match number {
        Number::Int(value) => value.to_string(),
        Number::Bool(value) => value.to_string(),
        _ if tensor.dtype().size() <= 4 => format!("{:?}", number.to_f64() as f32),
        _ => format!("{:?}", number.to_f64()),
    };
    let elements = || tensor.numbers().map(spelled).collect::<Vec<_>>().join(", ");
    match (tensor.rank(), tensor.len()) {
        (0, _) => Some(format!("{}({})", tensor.dtype(), elements())),
        (1, 0..=8) => Some(format!("{}([{}])", tensor.dtype(), elements())),
        _ => None,
    }
}

impl Names<'_> {
    pub fn new(analysis: &Analysis) -> Names<'_> {
        // The empty name stands for an input that is left out.
        let taken = FxHashMap::from_iter([(String::new(), 1)]);
        Names { analysis, values: Default::default(), taken, lines: Default::default() }
    }

    pub fn of(&self, value: ValueId) -> Option<&str> {
        self.values.get(&value).map(String::as_str)
    }

    /// Has a value be written as `text`. If that is a name, it must have been taken.
    pub fn give(&mut self, value: ValueId, text: &str) {
        self.values.insert(value, text.to_owned());
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.entry(name.to_owned()).or_insert(1);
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

    /// A node's name, as in `linear/line43/MatMul`, and a doc string that quotes the source.
    pub fn of_node(&mut self, site: &Site, role: &str) -> (String, String) {
        let at = self.analysis.locate(site.span);
        let starts = (self.lines.entry(Arc::as_ptr(&at.source).addr()))
            .or_insert_with(|| at.source.text.match_indices('\n').map(|(offset, _)| offset + 1).collect());
        let line = 1 + starts.partition_point(|&start| start <= at.range.start);
        let file = at.source.path.file_name().unwrap_or_default().to_string_lossy();
        let text: String = at.text().chars().take(QUOTED).take_while(|&it| it != '\n' && it != '\r').collect();
        let graph = site.inlined.as_ref().map(|call| format!("{}/", call.name)).unwrap_or_default();
        let role: String = role.chars().take(QUOTED).filter(|it| !it.is_control()).collect();
        (self.unique(&format!("{graph}line{line}/{role}")), format!("{file}:{line}: {text}"))
    }
}
