//! Convolutions and pools, as ONNX's operators wherever runtimes have those for the case.

use cg_ir::{PoolKind, Primitive, Window};
use cg_types::Dim;

use super::resized;
use crate::net::{Attribute, Net, Wire, fixed};

/// How a window slides along one spatial axis.
#[derive(Clone)]
pub(super) struct Slide {
    pub taps: Dim,
    pub stride: Dim,
    pub dilation: Dim,
    pub before: Dim,
    pub after: Dim,
}

impl Slide {
    fn span(&self) -> Dim {
        (&self.taps - Dim::from(1)) * &self.dilation + Dim::from(1)
    }

    /// How many windows an axis of this size has.
    fn windows(&self, size: &Dim) -> Dim {
        (size + &self.before + &self.after - self.span()).floor_div(&self.stride) + Dim::from(1)
    }

    /// How far this many windows reach, padding included.
    fn reach(&self, windows: &Dim) -> Dim {
        (windows - Dim::from(1)) * &self.stride + self.span()
    }
}

/// A windowed primitive with its numbers as dims.
struct Setup<'a> {
    primitive: &'a Primitive,
    /// What the numbers are positions in, if they are.
    table: Option<Vec<Dim>>,
}

impl Setup<'_> {
    fn number(&self, number: usize) -> Dim {
        self.table.as_ref().map_or_else(|| Dim::from(number as i64), |table| table[number].clone())
    }

    fn numbers(&self, numbers: &[usize]) -> Vec<Dim> {
        numbers.iter().map(|&number| self.number(number)).collect()
    }

    /// `None` unless there are taps for each axis of the window, and an image of this rank has as many.
    fn slides(&self, window: &Window, taps: &[Dim], rank: usize) -> Option<Vec<Slide>> {
        let slide = |axis: usize| Slide {
            taps: taps[axis].clone(),
            stride: self.number(window.stride[axis]),
            dilation: self.number(window.dilation[axis]),
            before: self.number(window.padding[axis].0),
            after: self.number(window.padding[axis].1),
        };
        (taps.len() == window.stride.len() && rank == taps.len() + 2).then(|| (0..taps.len()).map(slide).collect())
    }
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
    let windows = slides.iter().zip(&image[2..]).map(|(slide, size)| slide.windows(size));
    [image[0].clone(), channels.clone()].into_iter().chain(windows).collect()
}

impl Net {
    /// It comes with the primitive's own inputs.
    fn setup<'a>(&self, primitive: &'a Primitive, inputs: &'a [Wire]) -> Option<(Setup<'a>, &'a [Wire])> {
        Some(match primitive {
            Primitive::Windowed(primitive) => (Setup { primitive, table: Some(self.dims(inputs[0])?) }, &inputs[1..]),
            _ => (Setup { primitive, table: None }, inputs),
        })
    }

    pub(super) fn lower_windowed(&self, primitive: &Primitive, inputs: &[Wire]) -> Option<Wire> {
        let (setup, inputs) = self.setup(primitive, inputs)?;
        let (x, second, bias) = (inputs[0], inputs.get(1).copied(), inputs.get(2).copied());
        Some(match setup.primitive {
            Primitive::Conv { window, groups } => {
                let slides = setup.slides(window, self.shape(second?).get(2..)?, x.rank)?;
                self.conv(x, second?, bias, &slides, &setup.number(*groups))
            }
            Primitive::ConvTranspose { window, groups, output_padding } => {
                let (own, kernel, groups) = (self.shape(x), self.shape(second?), setup.number(*groups));
                let slides = setup.slides(window, kernel.get(2..)?, x.rank)?;
                let sizes = slides.iter().zip(&own[2..]).zip(setup.numbers(output_padding));
                let sizes =
                    sizes.map(|((slide, size), extra)| slide.reach(size) + extra - &slide.before - &slide.after);
                let shape: Vec<Dim> = [own[0].clone(), &kernel[1] * &groups].into_iter().chain(sizes).collect();
                self.image_of(x, second?, bias, &slides, &groups, &shape)
            }
            Primitive::Pool { kind, kernel, window, ceil_mode } => {
                let mut slides = setup.slides(window, &setup.numbers(kernel), x.rank)?;
                // ONNX's `ceil_mode` has changed its meaning. More padding has one, and is not counted either.
                for slide in slides.iter_mut().filter(|_| *ceil_mode) {
                    slide.after = (&slide.after + &slide.stride).minimum(&slide.span()) - Dim::from(1);
                }
                self.pool(*kind, x, second, &slides)
            }
            _ => return None,
        })
    }

    /// `shape` is that of the input at `operand`.
    pub(super) fn windowed_adjoint(
        &self,
        of: &Primitive,
        operand: usize,
        cotangent: Wire,
        all: &[Wire],
        shape: &[Dim],
    ) -> Option<Wire> {
        let (setup, inputs) = self.setup(of, all)?;
        let operand = operand - (all.len() - inputs.len());
        let other = inputs.get(1 - operand).copied();
        let (window, groups) = match setup.primitive {
            Primitive::Conv { window, groups } | Primitive::ConvTranspose { window, groups, .. } => (window, *groups),
            Primitive::Pool { kernel, window, .. } => {
                let slides = setup.slides(window, &setup.numbers(kernel), shape.len())?;
                return Some(self.unpool(cotangent, other, &slides, shape));
            }
            _ => return None,
        };
        let (other, groups) = (other?, setup.number(groups));
        let kernel = if operand == 0 { self.shape(other) } else { shape.to_vec() };
        let slides = setup.slides(window, kernel.get(2..)?, cotangent.rank)?;
        Some(match (matches!(setup.primitive, Primitive::Conv { .. }), operand) {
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
