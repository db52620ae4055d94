//! The shape of a node's output, from its inputs. It fills in what the written type leaves open: a `?` whose size is
//! now known, and the nodes that a derivative makes.

use cg_ir::{Native, Op, Primitive, ValueId};
use cg_types::Shape;

use super::Simplifier;
use super::source::between;
use crate::shapes;

impl Simplifier<'_, '_> {
    pub(super) fn inferred_shape(&self, op: &Op, inputs: &[ValueId]) -> Option<Shape> {
        use Primitive::*;
        let shape = |position: usize| self.values.shape(*inputs.get(position)?);
        let given = |position: usize| {
            let sizes = self.sizes.contents(inputs[position], self.values)?;
            let is_negative =
                |extent: &cg_types::Extent| extent.as_dim().and_then(|it| it.as_constant()?.checked_neg()) > Some(0);
            (!sizes.0.iter().any(is_negative)).then_some(sizes)
        };
        let primitive = match op {
            Op::Primitive(primitive) => primitive,
            Op::Native { kernel: Native::Attention { .. }, .. } => return None,
            Op::Native { .. } => return shape(0).cloned(),
            _ => return None,
        };
        match primitive {
            Unary(_) | Cast | BitCast | Compact | CumSum { .. } | ArgSort { .. } => shape(0).cloned(),
            Update(_) | AddAt(_) | Cofactors { .. } => shape(0).cloned(),
            Binary(_) | Select => shapes::elementwise(self.values, inputs),
            MatMul => shapes::product(shape(0)?, shape(1)?),
            OrZero(product) if **product == MatMul => shapes::product(shape(0)?, shape(1)?),
            Reduce { axes, keepdims, .. } => shapes::reduced(shape(0)?, axes.as_deref(), *keepdims),
            Transpose(_) | SwapAxes(..) => Some(shapes::permuted(shape(0)?, &shapes::order(primitive, shape(0)?)?)),
            Iota | Random(_) => given(0),
            Reshape | Broadcast | SumTo => given(1),
            Adjoint { operand, .. } => given(1 + operand),
            Shape { skip_front, skip_back } => {
                Some(cg_types::Shape::fixed(&[between(shape(0)?, *skip_front, *skip_back)?.rank()?]))
            }
            _ => None,
        }
    }
}
