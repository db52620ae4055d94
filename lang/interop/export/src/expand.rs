//! The steps that every format writes a primitive in, where none has an operator for the whole of it.
//!
//! A format gives a [`Basis`], and gets each trait here for it.

mod arithmetic;
mod index;
mod quantised;
mod scatter;
mod unfold;
mod window;

use std::ops::Deref;

pub use arithmetic::Arithmetic;
use cg_ir::ops::{Adjoint, Slide};
use cg_ir::{PoolKind, Primitive, Subscript};
use cg_transform::net::{Net, Wire};
use cg_types::{DType, Dim, Shape};
pub use index::{Cut, Indexing};
pub use quantised::{Coded, Decoding};
pub use scatter::{Repeats, Scattering};
pub use unfold::Unfolding;
pub use window::Windows;

pub fn product(sizes: &[Dim]) -> Dim {
    sizes.iter().product()
}

/// A net, with the few operators that differ from one format to the next.
pub trait Basis: Deref<Target = Net> + Sized {
    /// Refuses an element type that the format lacks.
    fn require_type(&self, dtype: DType);

    /// Refuses a port of strings, unless the format has those.
    fn require_strings(&self, port: &str) {
        self.refuse(format!("`{port}` cannot be exported: it holds strings, which only ONNX has"));
    }

    /// The format's own cast, which is cg's unless it takes a float to an integer that cannot hold it.
    fn convert(&self, x: Wire, dtype: DType) -> Wire;

    /// Of a division that truncates.
    fn remainder(&self, a: Wire, b: Wire) -> Wire;

    /// Positions that a program gives for an axis of this size, as `gather` and `scatter` need them.
    fn checked(&self, positions: Wire, size: &Dim) -> Wire;

    /// A row of positions for each axis of a mask, which has some.
    fn true_positions(&self, mask: Wire) -> Wire;

    /// `x` with each [`Cut::Slice`] made.
    fn sliced(&self, x: Wire, cuts: &[Cut]) -> Wire;

    fn gather(&self, x: Wire, axis: usize, positions: Wire) -> Wire;

    /// The axes of the positions, which broadcast together, come first.
    fn gather_jointly(&self, x: Wire, picks: &[(usize, Wire)]) -> Wire;

    fn take_along(&self, x: Wire, positions: Wire, axis: usize) -> Wire;

    /// `x` with each of `values` at its position along `axis`. The two have one shape.
    fn scatter(&self, x: Wire, axis: usize, positions: Wire, values: Wire, repeats: Repeats) -> Wire;

    /// An update, if the format has an operator for these subscripts.
    fn replaced(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire>;

    fn conv(&self, x: Wire, weights: Wire, bias: Option<Wire>, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire;

    /// The transposed convolution that has this shape.
    fn image_of(
        &self,
        x: Wire,
        weights: Wire,
        bias: Option<Wire>,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Wire;

    /// The cotangent of a convolution's weights, which have this shape.
    fn weights_of(&self, image: Wire, features: Wire, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        self.unfolded_weights(image, features, slides, groups, shape)
    }

    fn pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide], shape: Vec<Dim>) -> Wire;

    /// Learns that `values` are the decoded `coded`.
    fn note_coded(&self, _values: Wire, _coded: Coded) {}

    /// An axis that may count from the end.
    fn position(&self, x: Wire, axis: i64) -> Option<usize> {
        Shape::of(self.shape(x)).position(axis)
    }
}

/// A [`Primitive::Adjoint`] with this shape.
pub fn adjoint(net: &impl Basis, adjoint: &Adjoint, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
    match &*adjoint.of {
        Primitive::TakeAlongAxis(it) => {
            Some(net.add_along(inputs[0], inputs[2], net.position(inputs[0], it.axis)?, &shape))
        }
        Primitive::Windowed(op) => net.windowed_adjoint(op, adjoint.operand, inputs, &shape),
        _ => net.decomposed(&Primitive::Adjoint(adjoint.clone()), inputs, dtype, shape),
    }
}
