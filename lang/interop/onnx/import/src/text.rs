//! The whole file, with a name for each value. It has no indentation, and is formatted once it checks.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use cg_onnx::{ValueId, spelled_name, spelled_text, spelled_tuple};

use crate::FIRST_WORDS;
use crate::known::Known;
use crate::lines::{Line, Lines};
use crate::naming::Wishes;
use crate::term::{Piece, Term};
use crate::weights::{SCHEMA, Weights};

pub struct Text {
    pub source: String,
    /// The first byte of each line of the body, and the nodes that it spells natively.
    natives: Vec<(usize, Vec<ValueId>)>,
}

impl Text {
    pub fn new(known: &Known, lines: Lines, weights: &Weights, model: &str, checkpoint: &str) -> Text {
        let mut source = format!("{FIRST_WORDS}{}\n\n", cg_source::quoted(model).trim_matches('`'));
        source.extend(known.model.description.statement().map(|statement| statement + "\n\n"));
        let mut writer = Writer::new(known, &lines, weights);
        let required = known.model.inputs.iter().filter(|&&id| known.stored(id).is_none());
        let mut ports: Vec<String> = required.map(|&id| writer.port(known, id)).collect();
        if !weights.paths.is_empty() {
            let loaded = writer.scope.for_good("weights");
            _ = writeln!(source, "{}\nlet {loaded}: {SCHEMA} = load({})\n", weights.schemas, spelled_text(checkpoint));
            ports.push(format!("{}: {SCHEMA} = {loaded}", writer.parameters));
        }
        for (id, default) in known.optional_inputs() {
            ports.push(format!("{} = {}", writer.port(known, id), writer.term(&default)));
        }
        let output = |id: ValueId| format!("{}: {}", spelled_name(&known.model[id].name), known.written_type(id));
        let results: Vec<String> = known.model.outputs(&[]).into_iter().map(output).collect();
        _ = write!(source, "graph main({}) -> ({})", ports.join(", "), results.join(", "));
        let requirements: Vec<String> = known.requirements.iter().map(ToString::to_string).collect();
        if !requirements.is_empty() {
            _ = write!(source, " requires {}", requirements.join(", "));
        }
        source += " {\n";
        let mut natives = Vec::new();
        for (number, line) in lines.lines.iter().enumerate() {
            natives.push((source.len(), line.natives.clone()));
            source += &writer.line(number, line);
        }
        Text { source: source + "}\n", natives }
    }

    pub fn nodes_at(&self, byte: usize) -> Vec<ValueId> {
        let before = &self.natives[..self.natives.partition_point(|(start, _)| *start <= byte)];
        before.last().map(|(_, nodes)| nodes.clone()).unwrap_or_default()
    }
}

/// Hands out names. One whose value is not read again may be bound anew, so that each layer has the same ones.
#[derive(Default)]
struct Scope {
    /// The last line that reads each.
    taken: HashMap<String, usize>,
    /// For a name that was in demand, the number that was last put after it.
    numbers: HashMap<String, usize>,
}

impl Scope {
    /// A name to bind on line `from`, and to read until line `until`.
    fn take(&mut self, wish: &str, from: usize, until: usize) -> String {
        const REUSED: usize = 9;
        let is_free = |name: &String| self.taken.get(name).is_none_or(|&last| last <= from);
        let last = self.numbers.entry(wish.to_owned()).or_insert(REUSED);
        let numbers = (2..REUSED).chain(std::iter::repeat_with(|| std::mem::replace(last, *last + 1)));
        let mut names = [wish.to_owned()].into_iter().chain(numbers.map(|number| format!("{wish}_{number}")));
        let name = names.find(is_free).expect("numbers do not run out");
        self.taken.insert(name.clone(), until.max(from + 1));
        name
    }

    fn for_good(&mut self, wish: &str) -> String {
        self.take(wish, 0, usize::MAX)
    }
}

struct Writer<'a> {
    weights: &'a Weights<'a>,
    wishes: &'a Wishes,
    scope: Scope,
    /// Lines count from 1.
    last_reads: HashMap<ValueId, usize>,
    names: HashMap<ValueId, String>,
    /// The name of the port that has the weights.
    parameters: String,
    /// The name that each kind of section has been given, and the section that is bound now.
    aliases: HashMap<&'a str, String>,
    section: Option<&'a (String, String)>,
    depth: usize,
}

impl<'a> Writer<'a> {
    fn new(known: &Known, lines: &'a Lines, weights: &'a Weights) -> Writer<'a> {
        let numbered = lines.lines.iter().zip(1..);
        let last_reads: HashMap<_, _> =
            numbered.flat_map(|(line, at)| line.term.values().map(move |id| (id, at))).collect();
        let (mut scope, mut names) = (Scope::default(), HashMap::new());
        known.dims.iter().flat_map(|dim| &dim.name).for_each(|name| _ = scope.for_good(name));
        for &id in known.model.inputs.iter().filter(|&&id| known.constant(id).is_none()) {
            let name = scope.take(&known.model[id].name, 0, last_reads.get(&id).copied().unwrap_or(0));
            names.insert(id, spelled_name(&name));
        }
        // An input `p.1` would be taken for a slot of `p`.
        let is_taken = known.model.inputs.iter().any(|&id| known.model[id].name.starts_with("p."));
        let wish = if is_taken { "parameters" } else { "p" };
        let parameters = if weights.paths.is_empty() { String::new() } else { scope.for_good(wish) };
        let read = lines.lines.iter().flat_map(|line| line.term.weights());
        let kinds: HashSet<&str> = read.filter_map(|id| Some(&weights.paths[&id].section.as_ref()?.0[..])).collect();
        let mut kinds: Vec<&str> = kinds.into_iter().collect();
        kinds.sort_unstable();
        let aliases = kinds.into_iter().map(|kind| (kind, scope.for_good(kind))).collect();
        Writer {
            weights,
            wishes: &lines.wishes,
            scope,
            last_reads,
            names,
            parameters,
            aliases,
            section: None,
            depth: 0,
        }
    }

    fn port(&self, known: &Known, input: ValueId) -> String {
        format!("{}: {}", self.names[&input], known.written_type(input))
    }

    fn line(&mut self, position: usize, line: &Line) -> String {
        let mut text = String::new();
        let section = line.term.weights().find_map(|id| self.weights.paths[&id].section.as_ref());
        if let Some((kind, way)) = section.filter(|_| self.depth == 0 && section != self.section) {
            let gap = if position == 0 { "" } else { "\n" };
            _ = writeln!(text, "{gap}let {} = {}{way}", self.aliases[kind.as_str()], self.parameters);
            self.section = section;
        }
        let term = self.term(&line.term);
        if let Some(("graph", Some(id))) = line.binding.as_ref().map(|(word, values)| (*word, values[0])) {
            let name = self.scope.for_good(&self.wishes[&id].name);
            self.names.insert(id, name.clone());
            let ports =
                Vec::from_iter(line.ports.iter().map(|(id, ty)| format!("{}: {ty}", self.bind(*id, position + 1))));
            // In the first column, it would end `main`.
            _ = write!(text, "\n    graph {name}({}) ", ports.join(", "));
        } else if let Some((word, values)) = &line.binding {
            let pattern =
                spelled_tuple(values.iter().map(|id| id.map_or("_".to_owned(), |id| self.bind(id, position + 1))));
            _ = write!(text, "{word} {pattern}{} {} ", line.annotation, if *word == "for" { "in" } else { "=" });
        }
        self.depth = self.depth + usize::from(term.ends_with('{')) - usize::from(term.starts_with('}'));
        text + &term + "\n"
    }

    fn bind(&mut self, id: ValueId, line: usize) -> String {
        let name = self.scope.take(&self.wishes[&id].name, line, self.last_reads.get(&id).copied().unwrap_or(0));
        self.names.insert(id, name.clone());
        name
    }

    fn term(&self, term: &Term) -> String {
        term.pieces.iter().map(|piece| self.piece(piece)).collect()
    }

    fn piece(&self, piece: &Piece) -> String {
        match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(id, _) => self.names[id].clone(),
            Piece::Weights => self.parameters.clone(),
            Piece::Weight(id) => {
                let path = &self.weights.paths[id];
                match &path.section {
                    Some(section) if self.section == Some(section) => self.aliases[&section.0[..]].clone() + &path.rest,
                    section => format!("{}{}{}", self.parameters, section.as_ref().map_or("", |it| &it.1), path.rest),
                }
            }
        }
    }
}
