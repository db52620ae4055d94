//! Convolutions and pools, as ONNX's operators wherever runtimes have those for the case.

use cg_ir::ops::{Conv, ConvTranspose, Numbers, Pool, Slide, WindowOp, Windowed};
use cg_ir::{PoolKind, Window};
use cg_types::Dim;

use super::resized;
use crate::net::{Attribute, Net, Wire, fixed};

/// `None` unless there are taps for each axis of the window, and an image of this rank has as many.
fn slides(window: &Window, taps: &[Dim], rank: usize, numbers: Numbers) -> Option<Vec<Slide>> {
    let slide = |(axis, taps): (usize, &Dim)| window.slide(axis, taps.clone(), numbers);
    (taps.len() == window.stride.len() && rank == taps.len() + 2).then(|| taps.iter().enumerate().map(slide).collect())
}

fn constants<'a>(dims: impl Iterator<Item = &'a Dim>) -> Option<Attribute> {
    dims.map(Dim::as_constant).collect::<Option<_>>().map(Attribute::Ints)
}

/// `None` unless they are all constants.
fn attributes(slides: &[Slide]) -> Option<Vec<(&'static str, Attribute)>> {
    let pads = slides.iter().map(|slide| &slide.before).chain(slides.iter().map(|slide| &slide.after));
    let mut attributes = vec![
        ("kernel_shape", constants(slides.iter().map(|slide| &slide.taps))?),
        ("strides", constants(slides.iter().map(|slide| &slide.stride))?),
        ("pads", constants(pads)?),
    ];
    if slides.iter().any(|slide| !super::is(&slide.dilation, 1)) {
        attributes.push(("dilations", constants(slides.iter().map(|slide| &slide.dilation))?));
    }
    Some(attributes)
}

/// The shape of what windows over an image give.
fn features_shape(image: &[Dim], channels: &Dim, slides: &[Slide]) -> Vec<Dim> {
    let windows = slides.iter().zip(&image[2..]).map(|(slide, size)| slide.windows(size, false));
    [image[0].clone(), channels.clone()].into_iter().chain(windows).collect()
}

impl Net {
    /// A primitive's operands, and its settings if they are an input.
    fn split<'a>(&self, op: &Windowed, inputs: &'a [Wire]) -> Option<(&'a [Wire], Option<Vec<Dim>>)> {
        let (operands, settings) = op.split(inputs);
        settings.map_or(Some(None), |&settings| self.dims(settings).map(Some)).map(|table| (operands, table))
    }

    pub(super) fn lower_windowed(&self, op: &Windowed, inputs: &[Wire]) -> Option<Wire> {
        let (inputs, table) = self.split(op, inputs)?;
        let (window, numbers) = (&op.window, Numbers(table.as_deref()));
        let (x, second, bias) = (inputs[0], inputs.get(1).copied(), inputs.get(2).copied());
        Some(match &op.op {
            WindowOp::Conv(Conv { groups }) => {
                let slides = slides(window, self.shape(second?).get(2..)?, x.rank, numbers)?;
                self.conv(x, second?, bias, &slides, &numbers.get(*groups))
            }
            WindowOp::ConvTranspose(ConvTranspose { groups, output_padding }) => {
                let (own, kernel, groups) = (self.shape(x), self.shape(second?), numbers.get(*groups));
                let slides = slides(window, kernel.get(2..)?, x.rank, numbers)?;
                let sizes = slides.iter().zip(&own[2..]).zip(numbers.all(output_padding));
                let sizes = sizes.map(|((slide, windows), extra)| slide.size_with(windows, &extra));
                let shape: Vec<Dim> = [own[0].clone(), &kernel[1] * &groups].into_iter().chain(sizes).collect();
                self.image_of(x, second?, bias, &slides, &groups, &shape)
            }
            WindowOp::Pool(Pool { kind, kernel, ceil_mode }) => {
                let mut slides = slides(window, &numbers.all(kernel), x.rank, numbers)?;
                // ONNX's `ceil_mode` has changed its meaning. More padding has one, and is not counted either.
                for slide in slides.iter_mut().filter(|_| *ceil_mode) {
                    slide.after = (&slide.after + &slide.stride).minimum(&slide.span()) - Dim::from(1);
                }
                self.pool(*kind, x, second, &slides)
            }
        })
    }

    /// `shape` is that of the input at `operand`.
    pub(super) fn windowed_adjoint(
        &self,
        of: &Windowed,
        operand: usize,
        cotangent: Wire,
        all: &[Wire],
        shape: &[Dim],
    ) -> Option<Wire> {
        let (inputs, table) = self.split(of, all)?;
        let (window, numbers, other) = (&of.window, Numbers(table.as_deref()), inputs.get(1 - operand).copied());
        let groups = match &of.op {
            WindowOp::Conv(Conv { groups }) | WindowOp::ConvTranspose(ConvTranspose { groups, .. }) => *groups,
            WindowOp::Pool(Pool { kernel, .. }) => {
                let slides = slides(window, &numbers.all(kernel), shape.len(), numbers)?;
                return Some(self.unpool(cotangent, other, &slides, shape));
            }
        };
        let (other, groups) = (other?, numbers.get(groups));
        let kernel = if operand == 0 { self.shape(other) } else { shape.to_vec() };
        let slides = slides(window, kernel.get(2..)?, cotangent.rank, numbers)?;
        Some(match (matches!(of.op, WindowOp::Conv(_)), operand) {
            (true, 0) => self.image_of(cotangent, other, None, &slides, &groups, shape),
            (true, _) => self.weights_of(other, cotangent, &slides, &groups, shape),
            // Output padding may have left room for more windows than there were features.
            (false, 0) => {
                self.crop(self.conv(cotangent, other, None, &slides, &groups), &fixed(&vec![0; shape.len()]), shape)
            }
            (false, _) => self.weights_of(cotangent, other, &slides, &groups, shape),
        })
    }

    fn with_bias(&self, x: Wire, bias: Option<Wire>) -> Wire {
        let column = resized(fixed(&vec![1; x.rank - 1]), 0, self.shape(x)[1].clone());
        bias.map_or(x, |bias| self.add(x, self.reshape(bias, &column)))
    }

    /// The attributes of a convolution, if the operator can serve.
    fn conv_attributes(&self, x: Wire, slides: &[Slide], groups: &Dim) -> Option<Vec<(&'static str, Attribute)>> {
        let group = ("group", Attribute::Int(groups.as_constant().filter(|_| self.has("Conv", x.dtype))?));
        Some(attributes(slides)?.into_iter().chain([group]).collect())
    }

    fn conv(&self, x: Wire, weights: Wire, bias: Option<Wire>, slides: &[Slide], groups: &Dim) -> Wire {
        let shape = features_shape(&self.shape(x), &self.shape(weights)[0], slides);
        match self.conv_attributes(x, slides, groups) {
            Some(attributes) => self.op("Conv", &[&[x, weights], bias.as_slice()].concat(), &attributes, shape),
            None => self.with_bias(self.unfolded_conv(x, weights, slides, groups, &shape), bias),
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
            && let Some(extras) = (0..slides.len()).map(output_padding).collect()
        {
            attributes.push(("output_padding", Attribute::Ints(extras)));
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

    fn pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide]) -> Wire {
        let own = self.shape(x);
        let shape = features_shape(&own, &own[1], slides);
        let op = if kind == PoolKind::Max { "MaxPool" } else { "AveragePool" };
        let is_usual = |slide: &Slide| {
            let can_dilate = kind == PoolKind::Max || self.opset.0 >= 19;
            self.is_at_least(&(&slide.taps - slide.before.maximum(&slide.after)), 1)
                && (can_dilate || super::is(&slide.dilation, 1))
        };
        let has_kernel = guide.is_none() && slides.len() <= 3 && slides.iter().all(is_usual) && self.has(op, x.dtype);
        match attributes(slides).filter(|_| has_kernel) {
            Some(attributes) => self.op(op, &[x], &attributes, shape),
            None => self.unfolded_pool(kind, x, guide, slides, &shape),
        }
    }
}
