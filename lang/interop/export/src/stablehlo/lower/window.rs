//! Convolutions and pools, as StableHLO's own where all sizes are fixed. IREE compiles no others.

use cg_ir::PoolKind;
use cg_ir::ops::Slide;
use cg_transform::net::{Wire, is};
use cg_types::Dim;

use super::reduce::{FULL_PRECISION, padding};
use super::{Lowering, Named, REGION, constants, integer, set};
use crate::expand::Arithmetic;
use crate::stablehlo::text::{array, combiner, joined};

/// How a convolution moves along one axis.
#[derive(Clone, Copy)]
struct Sweep {
    taps: i64,
    stride: i64,
    dilation: i64,
    before: i64,
    /// The gaps that are put between the elements of the image, plus one.
    spacing: i64,
}

fn sweeps(slides: &[Slide]) -> Option<Vec<Sweep>> {
    let sweep = |it: &Slide| {
        let [taps, stride, dilation, before] = [&it.taps, &it.stride, &it.dilation, &it.before].map(Dim::as_constant);
        Some(Sweep { taps: taps?, stride: stride?, dilation: dilation?, before: before?, spacing: 1 })
    };
    slides.iter().map(sweep).collect()
}

impl Sweep {
    fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    /// The padding with which an axis of this size has just so many `windows`.
    fn padding(self, size: i64, windows: i64) -> (i64, i64) {
        (self.before, (windows - 1) * self.stride + self.span() - self.before - ((size - 1) * self.spacing + 1))
    }
}

impl Lowering<'_> {
    pub(super) fn over_windows(&self, op: &str, x: Wire, start: Wire, window: &[Named], shape: &[Dim]) -> Wire {
        self.op(
            "reduce_window",
            &[x, start],
            &[window, &[set(REGION, combiner(Some(op), x.dtype))]].concat(),
            x.dtype,
            shape,
        )
    }

    /// `groups` are of the features, and of the batch.
    fn convolution(&self, [x, weights]: [Wire; 2], sweeps: &[Sweep], groups: [i64; 2], shape: &[Dim]) -> Option<Wire> {
        let (sizes, windows) = (constants(&self.shape(x))?, constants(shape)?);
        self.fixed_shape(weights).filter(|_| sizes.iter().chain(&windows).all(|&size| size > 0))?;
        let (axes, each) = (joined(0..sweeps.len()), |number: fn(&Sweep) -> i64| array(sweeps.iter().map(number)));
        let attributes = [
            set("dimension_numbers", format!("#stablehlo.conv<[b, f, {axes}]x[o, i, {axes}]->[b, f, {axes}]>")),
            set("window_strides", each(|it| it.stride)),
            padding(sweeps.iter().enumerate().map(|(axis, it)| it.padding(sizes[axis + 2], windows[axis + 2]))),
            set("lhs_dilation", each(|it| it.spacing)),
            set("rhs_dilation", each(|it| it.dilation)),
            integer("feature_group_count", groups[0]),
            integer("batch_group_count", groups[1]),
            set("precision_config", FULL_PRECISION),
        ];
        Some(
            self.widened([x, weights], |operands| {
                self.op("convolution", &operands, &attributes, operands[0].dtype, shape)
            }),
        )
    }

    pub(super) fn own_conv(
        &self,
        x: Wire,
        weights: Wire,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Option<Wire> {
        self.convolution([x, weights], &sweeps(slides)?, [groups.as_constant()?, 1], shape)
    }

    /// A convolution of the features, spaced out by the stride, with each group's weights turned round.
    pub(super) fn own_image(
        &self,
        x: Wire,
        weights: Wire,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Option<Wire> {
        let own = self.shape(weights);
        let inputs = own[0].floor_div(groups);
        let turned = self.swap(self.reshape(weights, &[&[groups.clone(), inputs.clone()], &own[1..]].concat()), 1, 2);
        let turned = self.reshape(turned, &[&[groups * &own[1], inputs], &own[2..]].concat());
        let back = |it: Sweep| Sweep { stride: 1, spacing: it.stride, before: it.span() - 1 - it.before, ..it };
        let (sweeps, turned) = (
            Vec::from_iter(sweeps(slides)?.into_iter().map(back)),
            self.reversed(turned, &Vec::from_iter(2..own.len())),
        );
        self.convolution([x, turned], &sweeps, [groups.as_constant()?, 1], shape)
    }

    /// A convolution of the image with the features, in which the batch and the channels have changed places.
    pub(super) fn own_weights(
        &self,
        image: Wire,
        features: Wire,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Option<Wire> {
        let windows = constants(&self.shape(features))?.split_off(2);
        let turned = |(it, taps): (Sweep, i64)| Sweep { taps, stride: it.dilation, dilation: it.stride, ..it };
        let sweeps = Vec::from_iter(sweeps(slides)?.into_iter().zip(windows).map(turned));
        let (operands, shape) = (
            [image, features].map(|it| self.swap(it, 0, 1)),
            [&[shape[1].clone(), shape[0].clone()], &shape[2..]].concat(),
        );
        Some(self.swap(self.convolution(operands, &sweeps, [1, groups.as_constant()?], &shape)?, 0, 1))
    }

    pub(super) fn own_pool(&self, kind: PoolKind, x: Wire, slides: &[Slide], shape: &[Dim]) -> Option<Wire> {
        let (sweeps, sizes, windows) =
            (sweeps(slides)?, constants(&self.shape(x))?.split_off(2), constants(shape)?.split_off(2));
        (!self.shape(x).iter().chain(shape).any(|size| is(size, 0))).then_some(())?;
        let each = |number: fn(&Sweep) -> i64| array([1, 1].into_iter().chain(sweeps.iter().map(number)));
        let widths = sweeps.iter().enumerate().map(|(axis, it)| it.padding(sizes[axis], windows[axis]));
        let window = [
            set("window_dimensions", each(|it| it.taps)),
            set("window_strides", each(|it| it.stride)),
            set("window_dilations", each(|it| it.dilation)),
            padding([(0, 0); 2].into_iter().chain(widths.map(|(before, after)| (before, after.max(0))))),
        ];
        if kind == PoolKind::Max {
            let least = x
                .dtype
                .int_range()
                .map_or(self.number(x.dtype, f64::NEG_INFINITY), |(least, _)| self.integer(x.dtype, least));
            return Some(self.over_windows("maximum", x, least, &window, shape));
        }
        Some(self.widened([x], |[x]| {
            let (zero, plane) =
                (self.integer(x.dtype, 0), |sizes: &[Dim]| [&[Dim::from(1), Dim::from(1)], &sizes[2..]].concat());
            let ones = self.broadcast(self.integer(x.dtype, 1), &plane(&self.shape(x)));
            self.div(
                self.over_windows("add", x, zero, &window, shape),
                self.over_windows("add", ones, zero, &window, &plane(shape)),
            )
        }))
    }
}
