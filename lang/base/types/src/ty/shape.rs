//! Shapes: sizes, with at most one run among them.

use super::extents::Extents;
use crate::{Dim, Var, VarKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Dim(Dim),
    /// `..S`, or `..` where the variable has no name.
    Run(Var),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub Extents);

impl Extent {
    /// `..`
    pub fn wildcard() -> Extent {
        Extent::Run(Var::wildcard(VarKind::Run))
    }

    pub fn is_wildcard(&self) -> bool {
        match self {
            Extent::Dim(dim) => dim.is_wildcard(),
            Extent::Run(run) => run.is_wildcard(),
        }
    }

    /// Whether it is a run that has no name.
    pub fn is_unranked(&self) -> bool {
        matches!(self, Extent::Run(run) if run.name.is_none())
    }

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

    /// The inverse of [`Shape::fixed`].
    pub fn constants(&self) -> Option<Vec<usize>> {
        self.0.iter().map(|extent| usize::try_from(extent.as_dim()?.as_constant()?).ok()).collect()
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

    /// Whether it has a `..`: an unnamed run, so that its rank is known only at run time.
    pub fn is_unranked(&self) -> bool {
        self.0.iter().any(Extent::is_unranked)
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(Extent::is_wildcard)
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

    /// The size at a position that an axis addresses, which is never a run's.
    pub fn size(&self, position: usize) -> &Dim {
        self.0[position].as_dim().expect("no axis addresses a run")
    }

    /// The same with another size at `position`.
    pub fn resized(&self, position: usize, size: Dim) -> Shape {
        let mut shape = self.clone();
        shape.0[position] = Extent::Dim(size);
        shape
    }

    /// The extents at these positions.
    pub fn permuted(&self, positions: &[usize]) -> Shape {
        Shape(positions.iter().map(|&position| self.0[position].clone()).collect())
    }

    /// Without its first `front` and its last `back` sizes. `None` if those would include its run.
    pub fn between(&self, front: usize, back: usize) -> Option<Shape> {
        let middle = front..self.0.len().checked_sub(back)?;
        let holds_run = self.run().is_none_or(|(position, _)| middle.contains(&position));
        self.0.get(middle).filter(|_| holds_run).map(|extents| Shape::new(extents.to_vec()))
    }

    /// The same rank, with a wildcard for each extent.
    pub fn blurred(&self) -> Shape {
        let blur = |extent: &Extent| extent.as_dim().map_or_else(Extent::wildcard, |_| Extent::Dim(Dim::wildcard()));
        Shape(self.0.iter().map(blur).collect())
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
