//! Folds dotted names into a tree of schemas and lists, in which equal groups are one schema.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

/// Past this many dots, the rest of a name is one slot.
const DEPTH: usize = 24;

/// `T` is the type of a tensor, or its spelling.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part<'a, T = String> {
    Tensor(&'a T),
    List(Box<Part<'a, T>>, usize),
    /// An index into [`Folded::schemas`].
    Schema(usize),
}

type Slots<'a, T> = Vec<(&'a str, Part<'a, T>)>;

pub struct Folded<'a, T = String> {
    /// Each comes after those that it uses, and the root is last.
    pub schemas: Vec<Slots<'a, T>>,
    indices: HashMap<Slots<'a, T>, usize>,
}

impl<'a, T: Clone + Eq + Hash> Folded<'a, T> {
    /// From each tensor's name and type.
    pub fn new(tensors: &'a [(&'a str, T)]) -> Folded<'a, T> {
        let mut folded = Folded { schemas: Vec::new(), indices: HashMap::new() };
        let root = folded.slots(tensors.iter().map(|(name, ty)| (*name, ty)).collect(), 0);
        folded.schemas.push(root);
        folded
    }

    fn slots(&mut self, tensors: Vec<(&'a str, &'a T)>, depth: usize) -> Slots<'a, T> {
        let whole_names: HashSet<_> = tensors.iter().map(|(name, _)| *name).collect();
        // A group cannot share its name with a tensor, and no slot's name is empty: such names keep their dots.
        let splits = |&(head, rest): &(&str, &str)| {
            depth < DEPTH
                && !whole_names.contains(head)
                && !head.is_empty()
                && !rest.is_empty()
                && !rest.starts_with('.')
        };
        let mut slots = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (name, ty) in tensors {
            match name.split_once('.').filter(splits) {
                Some((head, rest)) => groups.entry(head).or_default().push((rest, ty)),
                None => slots.push((name, Part::Tensor(ty))),
            }
        }
        for (head, members) in groups {
            let members = self.slots(members, depth + 1);
            slots.push((head, self.part(members)));
        }
        slots.sort_by_key(|(name, _)| reading_order(name));
        slots
    }

    fn part(&mut self, slots: Slots<'a, T>) -> Part<'a, T> {
        let repeats =
            |(index, (name, part)): (usize, &(&str, Part<T>))| *name == index.to_string() && *part == slots[0].1;
        if slots.iter().enumerate().all(repeats) {
            return Part::List(Box::new(slots[0].1.clone()), slots.len());
        }
        Part::Schema(*self.indices.entry(slots).or_insert_with_key(|slots| {
            self.schemas.push(slots.clone());
            self.schemas.len() - 1
        }))
    }
}

/// `layer2` before `layer10`, and a weight before its bias.
fn reading_order(name: &str) -> (bool, &str, Option<u64>, &str) {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    (name == "bias", stem, name[stem.len()..].parse().ok(), name)
}
