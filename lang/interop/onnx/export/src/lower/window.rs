//! Convolutions and pools, as ONNX's operators wherever runtimes have those for the case.

use cg_ir::BinaryOp::{Eq, Ne};
use cg_ir::UnaryOp::IsNan;
use cg_ir::ops::{Conv, ConvTranspose, Numbers, Slide, WindowOp, Windowed};
use cg_ir::{PoolKind, Primitive};
use cg_types::Dim;

use super::node::Named;
use super::{Lowering, Wire, fixed, ints, is, resized};

/// `None` unless they are all constants.
fn attributes(slides: &[Slide]) -> Option<Vec<Named>> {
    let each =
        |number: fn(&Slide) -> &Dim| slides.iter().map(|it| number(it).as_constant()).collect::<Option<Vec<_>>>();
    let (pads, dilations) = ([each(|it| &it.before)?, each(|it| &it.after)?].concat(), each(|it| &it.dilation)?);
    let mut attributes =
        vec![ints("kernel_shape", each(|it| &it.taps)?), ints("strides", each(|it| &it.stride)?), ints("pads", pads)];
    attributes.extend(dilations.iter().any(|&it| it != 1).then(|| ints("dilations", dilations)));
    Some(attributes)
}

impl Lowering<'_> {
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

    pub(super) fn lower_windowed(&self, of: &Windowed, inputs: &[Wire], shape: Vec<Dim>) -> Option<Wire> {
        let [x, second, bias] = [0, 1, 2].map(|position| of.split(inputs).0.get(position).copied());
        let (mut slides, groups) = self.slides(of, inputs, &self.shape(second.or(x)?))?;
        Some(match &of.op {
            WindowOp::Conv(_) => self.conv(x?, second?, bias, &slides, &groups, &shape),
            WindowOp::ConvTranspose(_) => self.image_of(x?, second?, bias, &slides, &groups, &shape),
            WindowOp::Pool(pool) => {
                // ONNX's `ceil_mode` has changed its meaning. More padding has one, and is not counted either.
                for slide in slides.iter_mut().filter(|_| pool.ceil_mode) {
                    slide.after = (&slide.after + &slide.stride).minimum(&slide.span()) - Dim::from(1);
                }
                self.pool(pool.kind, x?, second, &slides, shape)
            }
        })
    }

    /// `inputs` are the adjoint's, and `shape` is that of the operand that it leads back to.
    pub(super) fn windowed_adjoint(
        &self,
        of: &Windowed,
        operand: usize,
        inputs: &[Wire],
        shape: &[Dim],
    ) -> Option<Wire> {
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

    /// The attributes of a convolution, if the operator can serve.
    fn conv_attributes(&self, x: Wire, slides: &[Slide], groups: &Dim) -> Option<Vec<Named>> {
        let group = ints("group", [groups.as_constant().filter(|_| self.has("Conv", x.dtype))?]);
        Some(attributes(slides)?.into_iter().chain([group]).collect())
    }

    fn conv(&self, x: Wire, weights: Wire, bias: Option<Wire>, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        match self.conv_attributes(x, slides, groups) {
            Some(attributes) => {
                self.op("Conv", &[&[x, weights], bias.as_slice()].concat(), &attributes, shape.to_vec())
            }
            None => self.with_bias(self.unfolded_conv(x, weights, slides, groups, shape), bias),
        }
    }

    /// The transposed convolution that has this shape.
    fn image_of(
        &self,
        x: Wire,
        weights: Wire,
        bias: Option<Wire>,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Wire {
        let reaches: Vec<Dim> = slides.iter().zip(&self.shape(x)[2..]).map(|(slide, size)| slide.reach(size)).collect();
        let unreached = |axis: usize| &shape[axis + 2] + &slides[axis].before - &reaches[axis];
        // Runtimes take an output padding only below the stride.
        let output_padding = |axis: usize| {
            let extra = (unreached(axis) + &slides[axis].after).as_constant()?;
            (0..slides[axis].stride.as_constant()?).contains(&extra).then_some(extra)
        };
        if let Some(mut attributes) = self.conv_attributes(x, slides, groups)
            && let Some(extras) = (0..slides.len()).map(output_padding).collect::<Option<Vec<_>>>()
        {
            attributes.push(ints("output_padding", extras));
            return self.op("ConvTranspose", &[&[x, weights], bias.as_slice()].concat(), &attributes, shape.to_vec());
        }
        let zero = Dim::from(0);
        let unpadded = |slide: &Slide| Slide { before: zero.clone(), after: zero.clone(), ..slide.clone() };
        let Some(attributes) = self.conv_attributes(x, &slides.iter().map(unpadded).collect::<Vec<_>>(), groups) else {
            return self.with_bias(self.folded_image(x, weights, slides, groups, shape), bias);
        };
        let full = self.op("ConvTranspose", &[x, weights], &attributes, [&shape[..2], &reaches].concat());
        let spatial = |size: &dyn Fn(usize) -> Dim| [fixed(&[0, 0]), (0..slides.len()).map(size).collect()].concat();
        let (none, high) = (spatial(&|_| zero.clone()), spatial(&|axis| unreached(axis).maximum(&zero)));
        let padded = self.pad(full, &none, &high, self.number(x.dtype, 0.0));
        self.with_bias(self.crop(padded, &spatial(&|axis| slides[axis].before.clone()), shape), bias)
    }

    fn pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide], shape: Vec<Dim>) -> Wire {
        let op = if kind == PoolKind::Max { "MaxPool" } else { "AveragePool" };
        let is_usual = |slide: &Slide| {
            let can_dilate = kind == PoolKind::Max || self.opset.0 >= 19;
            self.is_at_least(&(&slide.taps - slide.before.maximum(&slide.after)), 1)
                && (can_dilate || is(&slide.dilation, 1))
        };
        let has_kernel = guide.is_none() && slides.len() <= 3 && slides.iter().all(is_usual) && self.has(op, x.dtype);
        match attributes(slides).filter(|_| has_kernel) {
            // onnxruntime's `MaxPool` skips NaN, and gives the least finite number in place of minus infinity. An `If`
            // would be cheaper, but onnxruntime aborts on one that reads a value which its quantiser has rewritten.
            Some(attributes) if kind == PoolKind::Max && x.dtype.is_float() && self.has_guards => {
                let (pooled, ones) =
                    (|x| self.op(op, &[x], &attributes, shape.clone()), |mask| self.convert(mask, x.dtype));
                // 0 for minus infinity, 2 for NaN, and 1 for any other.
                let rank = pooled(self.add(ones(self.with(Ne, x, f64::NEG_INFINITY)), ones(self.unary(IsNan, x))));
                let greatest = self.unless(self.with(Eq, rank, 0.0), f64::NEG_INFINITY, pooled(x));
                self.unless(self.with(Eq, rank, 2.0), f64::NAN, greatest)
            }
            Some(attributes) => self.op(op, &[x], &attributes, shape),
            None => self.unfolded_pool(kind, x, guide, slides, &shape),
        }
    }
}
