//! A hash of what an item means: its tokens, and those of all that it uses. It is the same in every process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};

use cg_check::{Analysis, FileId};
use cg_source::ItemId;
use cg_syntax::ast::ItemKind;

pub struct Fingerprints<'a> {
    analysis: &'a Analysis,
    known: HashMap<ItemId, u64>,
    /// For each file, a hash of the impls that it sees. No name leads to an impl, so every item counts as using them.
    impls: HashMap<FileId, u64>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        Fingerprints { analysis, known: HashMap::new(), impls: HashMap::new() }
    }

    pub fn of(&mut self, item: ItemId) -> u64 {
        let (analysis, file) = (self.analysis, self.analysis.file_of(item));
        if !self.impls.contains_key(&file) {
            let items = analysis.with_imports(file).into_iter().flat_map(|file| analysis.items(file));
            let impls = items.filter(|&&item| matches!(analysis.tree(item).kind, ItemKind::Impl(_)));
            let hash = hash_of(Vec::from_iter(impls.map(|&item| self.with_uses(item))));
            self.impls.insert(file, hash);
        }
        hash_of((self.with_uses(item), self.impls[&file]))
    }

    fn with_uses(&mut self, item: ItemId) -> u64 {
        // Not by recursion, as a script's statements make a chain as long as the script.
        let mut pending = vec![(item, false)];
        while let Some((next, has_uses)) = pending.pop() {
            if has_uses {
                let uses = Vec::from_iter(self.analysis.uses(next).iter().map(|used| self.known[used]));
                self.known.insert(next, hash_of((self.analysis.tokens(next), uses)));
            } else if let Entry::Vacant(unknown) = self.known.entry(next) {
                // An item in a cycle has errors, so any value will do until its own is known.
                unknown.insert(0);
                pending.push((next, true));
                pending.extend(self.analysis.uses(next).into_iter().map(|used| (used, false)));
            }
        }
        self.known[&item]
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
