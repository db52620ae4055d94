//! The slots of a record. A model's weights are thousands of them, and each of its nodes reads one.

use std::ops::Deref;

use super::Slot;

/// So few slots are searched faster than they are sorted.
const FEW: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slots {
    slots: Vec<Slot>,
    /// Their positions in the order of their names, unless they are few.
    by_name: Vec<usize>,
    has_error: bool,
}

impl Slots {
    /// The position of the first with this name.
    pub(super) fn named(&self, name: &str) -> Option<usize> {
        let name_at = |position: usize| self.slots[position].name.as_deref();
        if self.by_name.is_empty() {
            return (0..self.slots.len()).find(|&position| name_at(position) == Some(name));
        }
        let before = self.by_name.partition_point(|&position| name_at(position) < Some(name));
        self.by_name.get(before).copied().filter(|&position| name_at(position) == Some(name))
    }

    pub(super) fn has_error(&self) -> bool {
        self.has_error
    }
}

impl From<Vec<Slot>> for Slots {
    fn from(slots: Vec<Slot>) -> Slots {
        let mut by_name: Vec<usize> = if slots.len() > FEW { (0..slots.len()).collect() } else { Vec::new() };
        by_name.sort_by_key(|&position| slots[position].name.as_deref());
        Slots { has_error: slots.iter().any(|slot| slot.ty.has_error()), by_name, slots }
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
        &self.slots
    }
}

impl<'a> IntoIterator for &'a Slots {
    type Item = &'a Slot;
    type IntoIter = std::slice::Iter<'a, Slot>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
