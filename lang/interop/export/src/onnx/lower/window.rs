//! Convolutions and pools, as ONNX's operators wherever runtimes have those for the case.

use cg_ir::BinaryOp::{Eq, Ne};
use cg_ir::PoolKind;
use cg_ir::UnaryOp::IsNan;
use cg_ir::ops::Slide;
use cg_types::Dim;

use super::node::Named;
use super::{Lowering, Wire, fixed, ints, is};
use crate::expand::{Basis, Unfolding, Windows};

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
    /// The attributes of a convolution, if the operator can serve.
    fn conv_attributes(&self, x: Wire, slides: &[Slide], groups: &Dim) -> Option<Vec<Named>> {
        let group = ints("group", [groups.as_constant().filter(|_| self.has("Conv", x.dtype))?]);
        Some(attributes(slides)?.into_iter().chain([group]).collect())
    }

    pub(super) fn lower_conv(
        &self,
        x: Wire,
        weights: Wire,
        bias: Option<Wire>,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Wire {
        match self.conv_attributes(x, slides, groups) {
            Some(attributes) => {
                self.op("Conv", &[&[x, weights], bias.as_slice()].concat(), &attributes, shape.to_vec())
            }
            None => self.with_bias(self.unfolded_conv(x, weights, slides, groups, shape), bias),
        }
    }

    pub(super) fn lower_image(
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

    pub(super) fn lower_pool(
        &self,
        kind: PoolKind,
        x: Wire,
        guide: Option<Wire>,
        slides: &[Slide],
        shape: Vec<Dim>,
    ) -> Wire {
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
