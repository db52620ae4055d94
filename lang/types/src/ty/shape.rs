//! Shapes: sizes, with at most one run among them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::{Dim, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Dim(Dim),
    /// `..S`, or `..` where the variable has no name.
    Run(Var),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub Extents);

/// A vector that is copied only when it is written to, since the solver clones a type far more often than it makes one.
#[derive(Clone, Default)]
pub struct Extents(Option<Arc<Vec<Extent>>>);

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
        Shape::new(extents.into_iter().collect()).0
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

impl Extent {
    pub fn as_dim(&self) -> Option<&Dim> {
        match self {
            Extent::Dim(dim) => Some(dim),
            Extent::Run(_) => None,
        }
    }

    pub fn vars(&self) -> Vec<Var> {
        match self {
            Extent::Dim(dim) => dim.vars(),
            Extent::Run(run) => vec![run.clone()],
        }
    }
}

impl Shape {
    pub fn new(extents: Vec<Extent>) -> Shape {
        Shape(Extents((!extents.is_empty()).then(|| Arc::new(extents))))
    }

    pub fn of(dims: impl IntoIterator<Item = Dim>) -> Shape {
        Shape(dims.into_iter().map(Extent::Dim).collect())
    }

    pub fn fixed(sizes: &[usize]) -> Shape {
        Shape::of(sizes.iter().map(|&size| Dim::from(size as i64)))
    }

    pub fn is_scalar(&self) -> bool {
        self.0.is_empty()
    }

    /// The run, and its position.
    pub fn run(&self) -> Option<(usize, &Var)> {
        self.0.iter().enumerate().find_map(|(position, extent)| match extent {
            Extent::Run(run) => Some((position, run)),
            Extent::Dim(_) => None,
        })
    }

    /// Whether it has a `..`: a run that has no name, and so a rank that only the run knows.
    pub fn is_unranked(&self) -> bool {
        self.run().is_some_and(|(_, run)| run.name.is_none())
    }

    /// `None` where there is a run.
    pub fn rank(&self) -> Option<usize> {
        self.run().is_none().then_some(self.0.len())
    }

    /// `None` where there is a run.
    pub fn dims(&self) -> Option<Vec<Dim>> {
        self.0.iter().map(|extent| extent.as_dim().cloned()).collect()
    }

    /// The position that `axis` addresses. Each side of a run is counted from its own end.
    pub fn position(&self, axis: i64) -> Option<usize> {
        let position = usize::try_from(if axis < 0 { axis + self.0.len() as i64 } else { axis }).ok()?;
        let reachable = self.run().is_none_or(|(run, _)| if axis < 0 { position > run } else { position < run });
        (reachable && position < self.0.len()).then_some(position)
    }

    /// The axis that addresses `position`: the inverse of [`Shape::position`].
    pub fn axis(&self, position: usize) -> i64 {
        let from_end = self.run().is_some_and(|(run, _)| position > run);
        position as i64 - if from_end { self.0.len() as i64 } else { 0 }
    }

    /// The number of elements.
    pub fn count(&self) -> Dim {
        self.0.iter().fold(Dim::from(1), |count, extent| match extent {
            Extent::Dim(dim) => &count * dim,
            Extent::Run(run) => &count * &Dim::product(run.clone()),
        })
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.0.iter().flat_map(Extent::vars)
    }
}
