//! Shapes: sizes, with at most one run among them.

use super::extents::Extents;
use crate::{Dim, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Dim(Dim),
    /// `..S`, or `..` where the variable has no name.
    Run(Var),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub Extents);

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
        Shape(Extents::new(extents))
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
