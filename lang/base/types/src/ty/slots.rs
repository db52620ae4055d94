//! The slots of a record. A model's weights are thousands of them, and each of its nodes reads one.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Slot, Type};
use crate::Var;

/// Up to this many slots, a linear search beats building an index.
const FEW: usize = 32;

#[derive(Clone, Default)]
pub struct Slots(Arc<Shared>);

/// Caches the properties of the slots, so that deeply nested schemas are not walked repeatedly.
#[derive(Default)]
struct Shared {
    slots: Vec<Slot>,
    /// The positions sorted by name. It is empty for up to [`FEW`] slots.
    by_name: Vec<usize>,
    has_error: bool,
    may_hold_float: OnceLock<bool>,
    node_count: OnceLock<usize>,
    vars: OnceLock<Vec<Var>>,
    hash: OnceLock<u64>,
    tangent: OnceLock<Slots>,
}

impl Slots {
    /// The position of the first with this name.
    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        let (name_at, by_name) = (|position: usize| self[position].name.as_deref(), &self.0.by_name);
        if by_name.is_empty() {
            return (0..self.len()).find(|&position| name_at(position) == Some(name));
        }
        let before = by_name.partition_point(|&position| name_at(position) < Some(name));
        by_name.get(before).copied().filter(|&position| name_at(position) == Some(name))
    }

    fn types(&self) -> impl Iterator<Item = &Type> {
        self.iter().map(|slot| &slot.ty)
    }

    pub(super) fn has_error(&self) -> bool {
        self.0.has_error
    }

    pub(super) fn may_hold_float(&self) -> bool {
        *self.0.may_hold_float.get_or_init(|| self.types().any(Type::may_hold_float))
    }

    pub(super) fn node_count(&self) -> usize {
        *self.0.node_count.get_or_init(|| self.types().map(Type::node_count).sum())
    }

    /// Each variable once, in order of appearance.
    pub(super) fn vars(&self) -> &[Var] {
        self.0.vars.get_or_init(|| {
            let mut seen = std::collections::BTreeSet::new();
            self.types().flat_map(Type::vars).filter(|var| seen.insert(var.clone())).collect()
        })
    }

    pub(super) fn tangent(&self, make: impl FnOnce() -> Slots) -> Slots {
        self.0.tangent.get_or_init(make).clone()
    }
}

impl From<Vec<Slot>> for Slots {
    fn from(slots: Vec<Slot>) -> Slots {
        let mut by_name: Vec<usize> = if slots.len() > FEW { (0..slots.len()).collect() } else { Vec::new() };
        by_name.sort_by_key(|&position| slots[position].name.as_deref());
        let has_error = slots.iter().any(|slot| slot.ty.has_error());
        Slots(Arc::new(Shared { slots, by_name, has_error, ..Shared::default() }))
    }
}

impl PartialEq for Slots {
    fn eq(&self, other: &Slots) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.slots == other.0.slots
    }
}

impl Eq for Slots {}

impl Hash for Slots {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(*self.0.hash.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            self.0.slots.hash(&mut hasher);
            hasher.finish()
        }));
    }
}

impl fmt::Debug for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.slots.fmt(f)
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Slots {
        Vec::from_iter(slots).into()
    }
}

impl Deref for Slots {
    type Target = [Slot];

    fn deref(&self) -> &[Slot] {
        &self.0.slots
    }
}

impl<'a> IntoIterator for &'a Slots {
    type Item = &'a Slot;
    type IntoIter = std::slice::Iter<'a, Slot>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
