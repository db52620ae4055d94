//! A map that forgets what was put in it inside a block once that block ends.

use std::hash::Hash;

use cg_ir::ValueId;
use rustc_hash::FxHashMap;

pub struct Scoped<K> {
    /// With the depth and the number of the block that each was put in.
    entries: FxHashMap<K, (ValueId, usize, usize)>,
    /// The numbers of the blocks that have not ended, outermost first.
    open: Vec<usize>,
    blocks: usize,
}

impl<K> Default for Scoped<K> {
    fn default() -> Self {
        Scoped { entries: FxHashMap::default(), open: vec![0], blocks: 0 }
    }
}

impl<K: Eq + Hash> Scoped<K> {
    pub fn enter(&mut self) {
        self.blocks += 1;
        self.open.push(self.blocks);
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    pub fn get(&self, key: &K) -> Option<ValueId> {
        let &(value, depth, block) = self.entries.get(key)?;
        (self.open.get(depth) == Some(&block)).then_some(value)
    }

    /// The value that `key` has, which is `value` unless it had one already.
    pub fn get_or_insert(&mut self, key: K, value: ValueId) -> ValueId {
        let depth = self.open.len() - 1;
        let new = (value, depth, self.open[depth]);
        let entry = self.entries.entry(key).or_insert(new);
        if self.open.get(entry.1) != Some(&entry.2) {
            *entry = new;
        }
        entry.0
    }
}
