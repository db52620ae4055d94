//! What a session that may yet ask for any gradient has to keep.

use std::collections::BTreeSet;
use std::rc::Rc;

use cg_ir::{Global, with_stack};
use cg_source::ItemId;
use rustc_hash::FxHashMap;

use super::History;

/// Some of the named globals, with a bit for each.
type Sources = Vec<u64>;

struct Search<'a, 'p> {
    history: &'a mut History<'p>,
    is_named: &'a dyn Fn(ItemId) -> bool,
    bits: FxHashMap<Global, usize>,
    known: FxHashMap<ItemId, Rc<Sources>>,
    needed: BTreeSet<Global>,
}

impl History<'_> {
    /// The globals that have to be stored for any gradient of what these statements define, with respect to a global
    /// of a statement that `is_named`.
    pub fn inputs_between(
        &mut self,
        statements: impl Iterator<Item = ItemId>,
        is_named: &dyn Fn(ItemId) -> bool,
    ) -> BTreeSet<Global> {
        let (bits, known, needed) = Default::default();
        let mut search = Search { history: self, is_named, bits, known, needed };
        statements.for_each(|statement| drop(search.sources(statement)));
        search.needed
    }
}

impl Search<'_, '_> {
    /// The named globals that a statement's own depend on. One of its inputs is needed if some replay of it would not
    /// compute that input again: if the statement has a source that the input has not.
    fn sources(&mut self, statement: ItemId) -> Rc<Sources> {
        if let Some(sources) = self.known.get(&statement) {
            return sources.clone();
        }
        let defined = self.history.function(Some(statement), statement).map_or(0, |it| it.body.results.len() - 1);
        if !(0..defined as u32).any(|index| self.history.can_vary(Global { statement, index })) {
            return Rc::default();
        }
        let (mut sources, mut inherited) = (Sources::new(), Vec::new());
        for &input in self.history.inputs(statement).iter() {
            let mut own = Rc::default();
            if self.history.can_vary(input) {
                own = with_stack(|| self.sources(input.statement));
                sources.resize(sources.len().max(own.len()), 0);
                sources.iter_mut().zip(own.iter()).for_each(|(word, more)| *word |= more);
                if (self.is_named)(input.statement) {
                    let next = self.bits.len();
                    let bit = *self.bits.entry(input).or_insert(next);
                    sources.resize(sources.len().max(bit / 64 + 1), 0);
                    sources[bit / 64] |= 1 << (bit % 64);
                }
            }
            inherited.push((input, own));
        }
        self.needed.extend(inherited.into_iter().filter(|(_, own)| **own != sources).map(|(input, _)| input));
        self.known.entry(statement).or_insert(Rc::new(sources)).clone()
    }
}
