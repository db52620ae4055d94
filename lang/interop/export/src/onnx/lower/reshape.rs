//! Reshaping, around the sizes that mean something else in ONNX.

use cg_types::Dim;

use super::{Lowering, Wire, fixed, int, is, product, resized};

/// The axes that `long` has beyond `short`, if they are all of size 1.
fn inserted_axes(short: &[Dim], long: &[Dim]) -> Option<Vec<usize>> {
    let mut rest = short.iter().peekable();
    let axes: Vec<usize> = (0..long.len()).filter(|&axis| rest.next_if_eq(&&long[axis]).is_none()).collect();
    (rest.next().is_none() && !axes.is_empty() && axes.iter().all(|&axis| is(&long[axis], 1))).then_some(axes)
}

impl Lowering<'_> {
    /// In ONNX's shapes, 0 stands for the input's size on that axis, and -1 for whatever is left.
    pub(super) fn lower_reshape(&self, x: Wire, shape: &[Dim]) -> Wire {
        let own = self.shape(x);
        if let Some(axes) = inserted_axes(&own, shape) {
            return self.over_axes("Unsqueeze", x, &axes, &[], shape.to_vec());
        }
        if let Some(axes) = inserted_axes(shape, &own) {
            return self.over_axes("Squeeze", x, &axes, &[], shape.to_vec());
        }
        let node = |x, sizes: &[Dim]| self.op("Reshape", &[x, self.vector(sizes)], &[], shape.to_vec());
        let is_positive = |axis: usize| self.is_at_least(&shape[axis], 1);
        let is_copied = |axis: usize| own.get(axis) == Some(&shape[axis]);
        let (mut sizes, mut computed) = (shape.to_vec(), Vec::new());
        for axis in (0..shape.len()).filter(|&axis| shape[axis].as_constant().is_none_or(|size| size == 0)) {
            if is_copied(axis) { sizes[axis] = Dim::from(0) } else { computed.push(axis) }
        }
        match computed[..] {
            [only] if (0..shape.len()).all(|axis| axis == only || is_positive(axis)) => {
                node(x, &resized(sizes, only, Dim::from(-1)))
            }
            // Beside a size that may be 0, onnxruntime would put a -1 for one that is computed.
            _ if computed.is_empty() || (0..shape.len()).all(is_positive) => node(x, &sizes),
            _ if self.opset.0 >= 14 => {
                self.op("Reshape", &[x, self.vector(shape)], &[int("allowzero", 1)], shape.to_vec())
            }
            // So each size that is 0 is first made so in the input.
            _ => {
                let column = resized(fixed(&vec![1; shape.len()]), 0, product(&own));
                let signs: Vec<Dim> = shape.iter().map(|size| size.minimum(&Dim::from(1))).collect();
                let emptied = resized(signs.clone(), 0, column[0].clone());
                node(self.op("Expand", &[self.lower_reshape(x, &column), self.vector(&signs)], &[], emptied), shape)
            }
        }
    }
}
