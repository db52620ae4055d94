//! How a shape holds its sizes.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Extent;

/// A copy-on-write vector, since the checker clones types far more often than it builds them.
#[derive(Clone, Default)]
pub struct Extents(Option<Arc<Vec<Extent>>>);

impl Extents {
    pub(super) fn new(extents: Vec<Extent>) -> Extents {
        Extents((!extents.is_empty()).then(|| Arc::new(extents)))
    }
}

impl Deref for Extents {
    type Target = Vec<Extent>;

    fn deref(&self) -> &Vec<Extent> {
        static NONE: Vec<Extent> = Vec::new();
        self.0.as_deref().unwrap_or(&NONE)
    }
}

impl DerefMut for Extents {
    fn deref_mut(&mut self) -> &mut Vec<Extent> {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl FromIterator<Extent> for Extents {
    fn from_iter<I: IntoIterator<Item = Extent>>(extents: I) -> Extents {
        Extents::new(extents.into_iter().collect())
    }
}

impl IntoIterator for Extents {
    type Item = Extent;
    type IntoIter = std::vec::IntoIter<Extent>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().into_iter()
    }
}

impl<'a> IntoIterator for &'a Extents {
    type Item = &'a Extent;
    type IntoIter = std::slice::Iter<'a, Extent>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Extents {
    fn eq(&self, other: &Extents) -> bool {
        std::ptr::eq(&**self, &**other) || **self == **other
    }
}

impl Eq for Extents {}

impl Hash for Extents {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
