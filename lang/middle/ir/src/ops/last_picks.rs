//! Whether each element that [`Index`](super::Index) would read is read for the last time, as `bool`s that broadcast to
//! them all. (the shape of x, the subscripts' inputs…)

use super::Subscript;
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LastPicks(pub Vec<Subscript>);

impl Operation for LastPicks {
    fn name(&self) -> String {
        "last_picks".into()
    }

    fn shape(&self, _: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(Shape::new(vec![Extent::wildcard()]))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, _: &mut Pullback) {}
}
