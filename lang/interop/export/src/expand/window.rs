//! Which of a format's operators a convolution, a pool or the transpose of one comes to.

use cg_ir::Primitive;
use cg_ir::ops::{Conv, ConvTranspose, Numbers, Slide, WindowOp, Windowed};
use cg_transform::net::{Wire, fixed, resized};
use cg_types::Dim;

use super::{Basis, Unfolding};

pub trait Windows: Basis {
    /// How the window moves, and how many groups there are. `weights` is the shape of a convolution's.
    fn slides(&self, of: &Windowed, inputs: &[Wire], weights: &[Dim]) -> Option<(Vec<Slide>, Dim)> {
        let table = of.split(inputs).1.map_or(Some(None), |&settings| self.dims(settings).map(Some))?;
        let numbers = Numbers(table.as_deref());
        let (taps, groups) = match &of.op {
            WindowOp::Conv(Conv { groups }) | WindowOp::ConvTranspose(ConvTranspose { groups, .. }) => {
                (weights.get(2..)?.to_vec(), numbers.get(*groups))
            }
            WindowOp::Pool(pool) => (numbers.all(&pool.kernel), Dim::from(1)),
        };
        Some((taps.into_iter().enumerate().map(|(axis, taps)| of.window.slide(axis, taps, numbers)).collect(), groups))
    }

    fn lower_windowed(&self, of: &Windowed, inputs: &[Wire], shape: Vec<Dim>) -> Option<Wire> {
        let [x, second, bias] = [0, 1, 2].map(|position| of.split(inputs).0.get(position).copied());
        let (mut slides, groups) = self.slides(of, inputs, &self.shape(second.or(x)?))?;
        Some(match &of.op {
            WindowOp::Conv(_) => self.conv(x?, second?, bias, &slides, &groups, &shape),
            WindowOp::ConvTranspose(_) => self.image_of(x?, second?, bias, &slides, &groups, &shape),
            WindowOp::Pool(pool) => {
                // More padding does what `ceil_mode` does, and is not counted either.
                for slide in slides.iter_mut().filter(|_| pool.ceil_mode) {
                    slide.after = (&slide.after + &slide.stride).minimum(&slide.span()) - Dim::from(1);
                }
                self.pool(pool.kind, x?, second, &slides, shape)
            }
        })
    }

    /// `inputs` are the adjoint's, and `shape` is that of the operand that it leads back to.
    fn windowed_adjoint(&self, of: &Windowed, operand: usize, inputs: &[Wire], shape: &[Dim]) -> Option<Wire> {
        let (cotangent, (operands, settings)) = (inputs[0], of.split(&inputs[1..]));
        let other = operands.get(1 - operand).copied();
        let weights = other.filter(|_| operand == 0).map_or(shape.to_vec(), |weights| self.shape(weights));
        let (slides, groups) = self.slides(of, inputs, &weights)?;
        if let WindowOp::Pool(_) = of.op {
            return Some(self.unpool(cotangent, other, &slides, shape));
        }
        let product = |[cotangent, other]: [Wire; 2]| match (&of.op, operand) {
            // Output padding may have left room for more windows than there were features.
            (&WindowOp::ConvTranspose(ConvTranspose { groups, .. }), 0) => {
                let conv = Primitive::Windowed(Windowed { op: WindowOp::Conv(Conv { groups }), ..of.clone() });
                let inputs: Vec<Wire> = [cotangent, other].into_iter().chain(settings.copied()).collect();
                self.crop(self.apply(conv, &inputs, other.dtype), &fixed(&vec![0; shape.len()]), shape)
            }
            (WindowOp::ConvTranspose(_), _) => self.weights_of(cotangent, other, &slides, &groups, shape),
            (_, 0) => self.image_of(cotangent, other, None, &slides, &groups, shape),
            _ => self.weights_of(other, cotangent, &slides, &groups, shape),
        };
        Some(self.or_zero([cotangent, other?], &product))
    }

    fn with_bias(&self, x: Wire, bias: Option<Wire>) -> Wire {
        let column = resized(fixed(&vec![1; x.rank - 1]), 0, self.shape(x)[1].clone());
        bias.map_or(x, |bias| self.add(x, self.reshape(bias, &column)))
    }
}

impl<T: Basis> Windows for T {}
