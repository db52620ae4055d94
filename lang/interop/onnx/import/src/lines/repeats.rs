//! Turns the lines that repeat for each element of a list of weights into one local graph, and a loop or some calls.
//!
//! An element's lines are those that read its weights, and those that follow from them alone. As many of these as are
//! alike in every element make the graph. What they read from outside is a port if it differs from one to the next.

use std::collections::{BTreeMap, HashMap, HashSet};

use cg_onnx::ValueId;

use super::{Line, Lines};
use crate::known::Known;
use crate::naming::{Wish, Wishes};
use crate::term::{Level, Piece, Term};
use crate::weights::{Element, Weights};

/// Fewer lines are no clearer in a graph.
const LEAST_LINES: usize = 3;

/// `None` if nothing repeats.
pub fn fold_repeats(known: &Known, Lines { lines, wishes }: Lines, weights: &Weights) -> Option<Lines> {
    let next_id = wishes.keys().map(|id| id.0 + 1).fold(known.next_id(), usize::max);
    let mut folder = Folder { known, weights, lines, wishes, next_id };
    let elements = weights.paths.values().flat_map(|path| &path.elements).filter(|it| it.length > 1 && it.index == 0);
    // An outer list comes before those inside it, whose lines it then takes.
    let lists: BTreeMap<&str, &Element> = elements.map(|it| (it.list.as_str(), it)).collect();
    let folded = lists.into_values().filter(|list| folder.fold(list).is_some()).count();
    (folded > 0).then_some(Lines { lines: folder.lines, wishes: folder.wishes })
}

struct Folder<'a> {
    known: &'a Known<'a>,
    weights: &'a Weights<'a>,
    lines: Vec<Line>,
    wishes: Wishes,
    next_id: usize,
}

/// What a piece means within one element's lines.
#[derive(PartialEq)]
enum Meaning<'a> {
    Same(&'a Piece),
    Weight(&'a str),
    Inner((usize, usize)),
    Outer,
}

fn bound(line: &Line) -> &[Option<ValueId>] {
    line.binding.as_ref().map_or(&[], |(_, values)| values)
}

fn line(binding: Option<(&'static str, Vec<ValueId>)>, parts: impl IntoIterator<Item = Term>) -> Line {
    let binding = binding.map(|(word, values)| (word, values.into_iter().map(Some).collect()));
    let term = Term::of(Level::Any, parts);
    Line {
        binding,
        annotation: String::new(),
        term,
        ports: Vec::new(),
        natives: Vec::new(),
        block: 0,
        is_movable: false,
    }
}

impl<'a> Folder<'a> {
    fn fresh(&mut self, name: &str) -> ValueId {
        self.next_id += 1;
        self.wishes.insert(ValueId(self.next_id - 1), Wish::made_up(name));
        ValueId(self.next_id - 1)
    }

    fn element(&self, weight: ValueId, list: &Element) -> Option<&'a Element> {
        self.weights.paths[&weight].elements.iter().find(|it| it.list == list.list)
    }

    /// The positions of each element's lines.
    fn members(&self, list: &Element) -> Vec<Vec<usize>> {
        // `usize::MAX` stands for whatever comes after the list.
        let (mut members, mut owners) = (vec![Vec::new(); list.length], HashMap::new());
        for (at, line) in self.lines.iter().enumerate() {
            let inherited = line.term.values().filter_map(|id| owners.get(&id).copied()).max();
            let own = line.term.weights().map(|id| self.element(id, list).map_or(usize::MAX, |it| it.index));
            let is_plain = line.block == 0 && line.annotation.is_empty() && matches!(line.binding, Some(("let", _)));
            let is_before = inherited.is_none() && line.term.weights().all(|id| self.element(id, list).is_none());
            let Some(owner) = own.chain(inherited).max().filter(|_| !is_before) else { continue };
            let owner = if is_plain && !line.term.pieces.contains(&Piece::Weights) { owner } else { usize::MAX };
            members.get_mut(owner).into_iter().for_each(|lines| lines.push(at));
            owners.extend(bound(line).iter().flatten().map(|&id| (id, owner)));
        }
        members
    }

    /// How many of the first lines are alike in every element.
    fn likeness(&self, list: &Element, members: &[Vec<usize>]) -> usize {
        let meanings = |(index, lines): (usize, &Vec<usize>)| {
            let places = self.places(lines);
            let meaning = |piece| match piece {
                &Piece::Value(id, _) => places.get(&id).map_or(Meaning::Outer, |&place| Meaning::Inner(place)),
                &Piece::Weight(id) if let Some(it) = self.element(id, list).filter(|it| it.index == index) => {
                    Meaning::Weight(&it.rest)
                }
                piece => Meaning::Same(piece),
            };
            Vec::from_iter(lines.iter().map(|&at| Vec::from_iter(self.lines[at].term.pieces.iter().map(meaning))))
        };
        let all = Vec::from_iter(members.iter().enumerate().map(meanings));
        all.iter().map(|own| own.iter().zip(&all[0]).take_while(|(a, b)| a == b).count()).min().unwrap_or(0)
    }

    /// For each value that these lines bind, which of them does, and where in its pattern.
    fn places(&self, lines: &[usize]) -> HashMap<ValueId, (usize, usize)> {
        let of_line = |(row, &at): (usize, &usize)| {
            bound(&self.lines[at]).iter().enumerate().filter_map(move |(column, id)| Some(((*id)?, (row, column))))
        };
        lines.iter().enumerate().flat_map(of_line).collect()
    }

    /// The places of the values that other lines read. `None` if one of those comes before an element's last line.
    fn results(&self, members: &[Vec<usize>]) -> Option<Vec<(usize, usize)>> {
        let owner: HashMap<usize, usize> =
            members.iter().enumerate().flat_map(|(index, all)| all.iter().map(move |&at| (at, index))).collect();
        let places = members
            .iter()
            .enumerate()
            .flat_map(|(index, all)| self.places(all).into_iter().map(move |(id, place)| (id, (index, place))));
        let (places, mut results) = (HashMap::<_, _>::from_iter(places), Vec::new());
        for (at, line) in self.lines.iter().enumerate() {
            let moved = owner.get(&at).map_or(at, |&index| members[index][members[index].len() - 1]);
            for &(index, place) in
                line.term.values().filter_map(|id| places.get(&id)).filter(|it| owner.get(&at) != Some(&it.0))
            {
                (moved > *members[index].last()?).then(|| results.push(place))?;
            }
        }
        results.sort_unstable();
        results.dedup();
        Some(results)
    }

    fn fold(&mut self, list: &Element) -> Option<()> {
        let mut members = self.members(list);
        let length = Some(self.likeness(list, &members)).filter(|&length| length >= LEAST_LINES)?;
        members.iter_mut().for_each(|lines| lines.truncate(length));
        let ends = Vec::from_iter(members.iter().map(|lines| lines[length - 1]));
        let (results, inner) = (self.results(&members).filter(|_| ends.is_sorted())?, self.places(&members[0]));
        let output = |lines: &[usize], (row, column): (usize, usize)| *bound(&self.lines[lines[row]]).get(column)?;
        let outputs =
            Vec::from_iter(members.iter().map(|lines| Vec::from_iter(results.iter().map(|&it| output(lines, it)))));
        let returned = outputs[0].iter().copied().collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;

        // Each port, with the value that it has in each call.
        let (layer, graph, mut ports) =
            (self.fresh(&list.noun), self.fresh(&format!("apply_{}", list.noun)), Vec::new());
        let mut body = Vec::from_iter(members[0].iter().map(|&at| self.lines[at].clone()));
        for (row, line) in body.iter_mut().enumerate() {
            let mut pieces = Vec::new();
            for (column, piece) in line.term.pieces.iter().enumerate() {
                let value = |lines: &Vec<usize>| match self.lines[lines[row]].term.pieces[column] {
                    Piece::Value(id, _) => Some(id),
                    _ => None,
                };
                match (piece, members.iter().map(value).collect::<Option<Vec<_>>>()) {
                    (&Piece::Weight(id), _) if let Some(element) = self.element(id, list) => {
                        pieces.extend([Piece::Value(layer, Level::Atom), Piece::Text(element.rest.clone())]);
                    }
                    (&Piece::Value(id, level), Some(given))
                        if !inner.contains_key(&id) && given.iter().any(|&it| it != id) =>
                    {
                        pieces.push(Piece::Value(self.port(&mut ports, given), level));
                    }
                    _ => pieces.push(piece.clone()),
                }
            }
            line.term.pieces = pieces;
        }
        let mut header = line(Some(("graph", vec![graph])), ["{".into()]);
        header.ports.extend(ports.iter().map(|(port, given)| (*port, self.known.written_type(given[0]))));
        header.ports.push((layer, list.ty.clone()));
        let result = match body.pop_if(|last| returned.len() == 1 && bound(last) == [Some(returned[0])]) {
            Some(last) => last.term,
            None => Term::tuple(returned.into_iter().map(Term::value).collect()),
        };
        let definition = [header].into_iter().chain(body).chain([line(None, [result]), line(None, ["}".into()])]);

        let mut replacements =
            HashMap::<usize, Vec<Line>>::from_iter(members.iter().flatten().map(|&at| (at, Vec::new())));
        replacements.insert(ends[0], definition.collect());
        let given = Vec::from_iter(ports.into_iter().map(|(_, given)| given));
        if let Some(looped) = self.looped(list, graph, &given, &outputs, &replacements) {
            replacements.entry(ends[0]).or_default().extend(looped);
        } else {
            for (index, outputs) in outputs.into_iter().enumerate() {
                let element = Term::of(Level::Atom, [whole(list), format!("[{index}]").into()]);
                let mut call = line(None, [call(graph, given.iter().map(|all| all[index]), element)]);
                call.binding = Some(("let", outputs));
                replacements.entry(ends[index]).or_default().push(call);
            }
        }
        let lines = std::mem::take(&mut self.lines).into_iter().enumerate();
        self.lines = lines.flat_map(|(at, line)| replacements.remove(&at).unwrap_or_else(|| vec![line])).collect();
        Some(())
    }

    fn port(&mut self, ports: &mut Vec<(ValueId, Vec<ValueId>)>, given: Vec<ValueId>) -> ValueId {
        if let Some((port, _)) = ports.iter().find(|(_, own)| *own == given) {
            return *port;
        }
        let name =
            self.wishes[&given[0]].name.rsplit('.').next().filter(|_| !ports.is_empty()).unwrap_or("x").to_owned();
        ports.push((self.fresh(&name), given));
        ports[ports.len() - 1].0
    }

    /// A loop, if each call takes just what the one before it gave, and nothing else reads that.
    fn looped(
        &mut self,
        list: &Element,
        graph: ValueId,
        given: &[Vec<ValueId>],
        outputs: &[Vec<Option<ValueId>>],
        replaced: &HashMap<usize, Vec<Line>>,
    ) -> Option<Vec<Line>> {
        let ([given], [Some(last)]) = (given, &outputs.last()?[..]) else { return None };
        let passed: HashSet<ValueId> = given[1..].iter().copied().collect();
        let mut others = self.lines.iter().enumerate().filter(|(at, _)| !replaced.contains_key(at));
        let is_chain = outputs.iter().zip(&given[1..]).all(|(made, next)| made[0] == Some(*next));
        let is_steady = self.known.written_type(given[0]) == self.known.written_type(*last);
        if !is_chain || !is_steady || others.any(|(_, line)| line.term.values().any(|id| passed.contains(&id))) {
            return None;
        }
        let layer = self.fresh(&list.noun);
        self.wishes.insert(*last, Wish::made_up("hidden"));
        Some(vec![
            line(Some(("var", vec![*last])), [Term::value(given[0])]),
            line(Some(("for", vec![layer])), [whole(list), " {".into()]),
            line(None, [Term::value(*last), " = ".into(), call(graph, [*last], Term::value(layer))]),
            line(None, ["}".into()]),
        ])
    }
}

fn whole(list: &Element) -> Term {
    Term { pieces: vec![Piece::Weights, Piece::Text(list.list.clone())], level: Level::Atom }
}

fn call(graph: ValueId, values: impl IntoIterator<Item = ValueId>, element: Term) -> Term {
    let arguments = Term::enclosed("(", values.into_iter().map(Term::value).chain([element]), ")");
    Term::of(Level::Atom, [Term::value(graph), arguments])
}
