//! What every primitive says about itself, and the helpers that it says it with.

mod batch;
mod effects;
mod entry;
mod evident;
mod fold;
mod pullback;
mod shape;

pub use batch::{Batch, Batched, Operand};
pub(crate) use cg_source::Code;
pub(crate) use cg_types::{Condition, Dim, Extent, Relation, Shape, TensorType};
pub use effects::{Effects, Site};
pub use entry::Entry;
pub use evident::Evident;
pub(crate) use fold::offsets;
pub use fold::{Fold, SMALL, Small};
pub use pullback::{Cotangents, Pullback};
pub use shape::*;

pub(crate) use crate::print::{call, flag, variant};
pub(crate) use crate::{Builder, Primitive, ValueId};

pub trait Operation {
    /// What `cg ir` calls it. That is the language's name where there is one.
    fn name(&self) -> String;

    /// Its attributes as `cg ir` shows them, without those at their defaults.
    fn settings(&self) -> Vec<String> {
        Vec::new()
    }

    fn print(&self, inputs: &[String]) -> String {
        call(&self.name(), inputs, self.settings())
    }

    /// The shape of its output. Whatever it needs of its inputs, it asks of `solver`. A size or a run that the rule
    /// cannot know is [`Dim::wildcard`] or [`Extent::wildcard`].
    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape>;

    fn effects(&self, site: &Site) -> Effects;

    /// The elements of a small output, as far as they follow from those of the inputs. Only what models compute sizes
    /// with needs it.
    fn fold(&self, _fold: &Fold) -> Option<Vec<Entry>> {
        None
    }

    /// Its derivative: gives each input its share of the output's cotangent. A zero cotangent must give zero.
    fn pull_back(&self, back: &mut Pullback);

    /// The same for a whole batch of examples, of which some inputs have one each. `None` if the shape of its output
    /// may differ among them, or a rank that the rule needs is not known.
    fn batch(&self, batch: &mut Batch) -> Option<Batched>;

    /// The same over simpler primitives, for a consumer that lacks this one. Its inputs and its output are ranked.
    fn decompose(&self, _build: &mut Builder, _inputs: &[ValueId], _output: &TensorType) -> Option<ValueId> {
        None
    }

    /// If its derivative is zero everywhere, what a warning about a lost gradient calls it.
    fn gradient_barrier(&self) -> Option<&'static str> {
        None
    }

    /// Whether [`Operation::pull_back`] may give anything to this input.
    fn is_differentiable(&self, _input: usize) -> bool {
        self.gradient_barrier().is_none()
    }

    /// Whether it sums products of the elements of two operands.
    fn is_product(&self) -> bool {
        false
    }

    /// Whether it only views, copies or measures its inputs, and so makes no new number.
    fn only_moves(&self) -> bool {
        false
    }

    /// Two for each term of a product, and one for each element of any other arithmetic.
    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        if self.only_moves() {
            0.0
        } else {
            inputs.iter().map(|shape| elements(shape)).fold(elements(output), f64::max)
        }
    }
}

pub fn elements(shape: &[usize]) -> f64 {
    shape.iter().map(|&size| size as f64).product()
}
