//! The transpose of a convolution. The weight is `[inputs, outputs of a group, …]`. (x, w, and perhaps a bias)

use super::{Numbers, Slide};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvTranspose {
    pub groups: usize,
    /// Added to the end of each spatial axis.
    pub output_padding: Vec<usize>,
}

impl ConvTranspose {
    /// The output's size on a spatial axis. The first of `cited` is the input's.
    pub(super) fn size(
        &self,
        axis: usize,
        slide: &Slide,
        numbers: Numbers,
        cited: &[Size],
        solver: &mut dyn Solver,
    ) -> Fit<Dim> {
        let size = slide.size_with(cited[0].1, &numbers.get(self.output_padding[axis]));
        let margins = &slide.before + &slide.after;
        let fits = Condition::new(margins.clone(), Relation::Le, &size + margins);
        let message = format_args!("`{{op}}` would take {{left}} off a size of {{right}}, as padding");
        solver.require(fits, Code::ShapeMismatch, cited, message)?;
        Ok(size)
    }
}
