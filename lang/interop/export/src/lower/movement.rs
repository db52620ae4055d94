//! Shapes: making, stretching, joining and cutting them.

use cg_ir::{Primitive, ops};
use cg_types::{DType, Dim};

use super::{is, resized};
use crate::net::{Attribute, Net, Wire, fixed};

/// The steps of other lowerings.
impl Net {
    pub fn reshape(&self, x: Wire, shape: &[Dim]) -> Wire {
        self.apply(Primitive::Reshape, &[x, self.vector(shape)], x.dtype)
    }

    pub fn flatten(&self, x: Wire) -> Wire {
        self.reshape(x, &[super::product(&self.shape(x))])
    }

    pub(super) fn unsqueeze(&self, x: Wire, axis: usize) -> Wire {
        let mut shape = self.shape(x);
        shape.insert(axis, Dim::from(1));
        self.reshape(x, &shape)
    }

    pub(super) fn transpose(&self, x: Wire, order: Vec<usize>) -> Wire {
        self.apply(Primitive::Transpose(ops::Transpose(Some(order))), &[x], x.dtype)
    }

    pub(super) fn swap(&self, x: Wire, a: i64, b: i64) -> Wire {
        self.apply(Primitive::SwapAxes(ops::SwapAxes(a, b)), &[x], x.dtype)
    }

    pub(super) fn broadcast(&self, x: Wire, shape: &[Dim]) -> Wire {
        self.apply(Primitive::Broadcast, &[x, self.vector(shape)], x.dtype)
    }

    pub fn zeros(&self, dtype: DType, shape: &[Dim]) -> Wire {
        self.broadcast(self.integer(dtype, 0), shape)
    }

    pub(super) fn iota(&self, count: &Dim) -> Wire {
        self.apply(Primitive::Iota, &[self.scalar(count)], DType::I64)
    }

    pub(super) fn concat(&self, parts: &[Wire], axis: usize) -> Wire {
        self.apply(Primitive::Concat(ops::Concat { axis: axis as i64 }), parts, parts[0].dtype)
    }

    pub(super) fn pad(&self, x: Wire, low: &[Dim], high: &[Dim], value: Wire) -> Wire {
        self.apply(Primitive::Pad, &[x, self.vector(low), self.vector(high), value], x.dtype)
    }
}

/// The axes that `long` has beyond `short`, if they are all of size 1.
fn inserted_axes(short: &[Dim], long: &[Dim]) -> Option<Vec<usize>> {
    let mut rest = short.iter().peekable();
    let axes: Vec<usize> = (0..long.len()).filter(|&axis| rest.next_if_eq(&&long[axis]).is_none()).collect();
    (rest.next().is_none() && !axes.is_empty() && axes.iter().all(|&axis| is(&long[axis], 1))).then_some(axes)
}

impl Net {
    pub(super) fn lower_iota(&self, count: &Dim) -> Wire {
        let range = [&Dim::from(0), count, &Dim::from(1)].map(|bound| self.scalar(bound));
        self.op("Range", &range, &[], vec![count.clone()])
    }

    /// In ONNX's shapes, 0 stands for the input's size on that axis, and -1 for whatever is left.
    pub(super) fn lower_reshape(&self, x: Wire, shape: &[Dim]) -> Wire {
        let own = self.shape(x);
        if let Some(axes) = inserted_axes(&own, shape) {
            return self.over_axes(("Unsqueeze", 13), x, &axes, &[], shape.to_vec());
        }
        if let Some(axes) = inserted_axes(shape, &own) {
            return self.over_axes(("Squeeze", 13), x, &axes, &[], shape.to_vec());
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
                self.op("Reshape", &[x, self.vector(shape)], &[("allowzero", Attribute::Int(1))], shape.to_vec())
            }
            // So each size that is 0 is first made so in the input.
            _ => {
                let column = resized(fixed(&vec![1; shape.len()]), 0, super::product(&own));
                let signs: Vec<Dim> = shape.iter().map(|size| size.minimum(&Dim::from(1))).collect();
                let emptied = resized(signs.clone(), 0, column[0].clone());
                node(self.op("Expand", &[self.lower_reshape(x, &column), self.vector(&signs)], &[], emptied), shape)
            }
        }
    }

    pub(super) fn lower_transpose(&self, x: Wire, order: &[usize]) -> Wire {
        if order.is_empty() {
            return x;
        }
        let own = self.shape(x);
        let shape = order.iter().map(|&axis| own[axis].clone()).collect();
        self.op("Transpose", &[x], &[("perm", Attribute::counts(order.iter().copied()))], shape)
    }

    pub(super) fn lower_broadcast(&self, x: Wire, shape: &[Dim]) -> Option<Wire> {
        let x = self.producer(x, "Expand").map_or(x, |earlier| earlier.inputs[0]);
        (x.rank <= shape.len()).then(|| self.op("Expand", &[x, self.vector(shape)], &[], shape.to_vec()))
    }

    pub(super) fn lower_concat(&self, parts: &[Wire], axis: usize) -> Option<Wire> {
        let length = parts.iter().try_fold(Dim::from(0), |sum, &part| Some(sum + self.shape(part).get(axis)?))?;
        Some(self.op("Concat", parts, &[Attribute::axis(axis)], resized(self.shape(parts[0]), axis, length)))
    }

    pub(super) fn lower_stack(&self, parts: &[Wire], axis: usize) -> Option<Wire> {
        let layers = parts.iter().map(|&part| (part.rank == parts[0].rank).then(|| self.unsqueeze(part, axis)));
        Some(self.concat(&layers.collect::<Option<Vec<_>>>()?, axis))
    }

    pub(super) fn lower_pad(&self, x: Wire, low: &[Dim], high: &[Dim], value: Wire) -> Option<Wire> {
        if x.rank == 0 {
            return Some(x);
        }
        let shape = self.shape(x).iter().zip(low).zip(high).map(|((size, low), high)| size + low + high).collect();
        let inputs = [x, self.vector(&[low, high].concat()), value];
        (low.len() == x.rank && high.len() == x.rank).then(|| self.op("Pad", &inputs, &[], shape))
    }
}
