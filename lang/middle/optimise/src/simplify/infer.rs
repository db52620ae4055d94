//! The shape of a node's output, from its inputs. It fills in what the written type leaves open: a `?` whose size is
//! now known, and the nodes that a derivative makes.

use cg_ir::rules::Evident;
use cg_ir::{Op, ValueId};
use cg_types::{Dim, Shape};

use super::Simplifier;

impl Simplifier<'_, '_> {
    pub(super) fn inferred_shape(&self, op: &Op, inputs: &[ValueId]) -> Option<Shape> {
        match op {
            Op::Primitive(primitive) => {
                let input = |&it: &ValueId| self.values.input(it, self.sizes.contents(it, self.values));
                let shape = Evident::assumed(primitive, &inputs.iter().map(input).collect::<Option<Vec<_>>>()?)?;
                let is_negative = |size: &Dim| size.as_constant().is_some_and(i64::is_negative);
                (!shape.has_wildcard() && !shape.0.iter().filter_map(|it| it.as_dim()).any(is_negative))
                    .then_some(shape)
            }
            Op::Composite { kernel: Some(kernel), .. } if kernel.keeps_shape() => self.values.shape(inputs[0]).cloned(),
            _ => None,
        }
    }
}
