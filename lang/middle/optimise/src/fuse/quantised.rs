//! Hands a product or a convolution of quantised operands to the integer kernel, with the steps that finish it.
//!
//! The operands are dequantised, as in ONNX's QDQ models, or only centred, as in `QLinearConv`. The sums are exact.

use cg_ir::BinaryOp::{Add, Div, Mul, Sub};
use cg_ir::idioms::Graph;
use cg_ir::ops::{Conv, SwapAxes, WindowOp, Windowed};
use cg_ir::{Epilogue, Native, Primitive, UnaryOp, ValueId};
use cg_kernels::Tensor;
use cg_types::{DType, Extent, Shape, Storage, Type};

use super::epilogue::{Found, before_swap, combination};
use super::{Fusion, Region, channelwise};
use crate::shapes;

/// So many products of centred bytes cannot overflow an `i32`.
const DEEPEST: i64 = i32::MAX as i64 / (255 * 255);

/// `(cast(bytes) - zero) * scale`
#[derive(Clone, Copy)]
struct Operand {
    bytes: ValueId,
    zero: Option<ValueId>,
    scale: Option<ValueId>,
}

pub fn fuse(region: &mut Region, product: ValueId) -> Option<Fusion> {
    let (conv, inputs) = match (region.native(product), region.primitive(product)) {
        (Some((Native::ByteProduct, inputs)), _) | (_, Some((Primitive::MatMul, inputs))) => (None, inputs),
        (
            _,
            Some((
                Primitive::Windowed(Windowed { op: WindowOp::Conv(Conv { groups }), window, is_dynamic: false }),
                inputs,
            )),
        ) => (Some((window.clone(), *groups)), inputs),
        _ => return None,
    };
    let ([a, b], own_bias) = match *inputs {
        [a, b, a_zero, b_zeros] => {
            ([(a, a_zero), (b, b_zeros)].map(|(bytes, zero)| Operand { bytes, zero: Some(zero), scale: None }), None)
        }
        _ => (factors(region, [inputs[0], inputs[1]], conv.is_some())?, inputs.get(2).copied()),
    };
    let axis = region.values.shape(product)?.position(if conv.is_some() { 1 } else { -1 })?;
    // The places before the scale are taken, as the kernel has none.
    let mut found = Found { parts: vec![product], axis, terms: [None, None, Some(product), None, None] };
    let mut bias = None;
    if region.is_f32(product) {
        found.terms[3] = match (a.scale, b.scale) {
            (Some(a), Some(b)) => Some(region.combined(Mul, a, b)?),
            (a, b) => a.or(b),
        };
        found.terms[4] = own_bias;
    } else {
        a.scale.or(b.scale).is_none().then_some(())?;
        bias = own_bias.or_else(|| take_bias(region, &mut found));
        found.parts.extend(cast_to(region, found.result(), &[DType::F32]));
    }
    let (mut residual, mut activation, mut rounding) = (None, None, [None; 2]);
    if region.is_f32(found.result()) {
        if found.terms[4].is_none() {
            channelwise::take(region, &mut found);
        }
        residual = found.take_residual(region);
        activation = found.take_activation(region);
        rounding = take_rounding(region, &mut found).unwrap_or_default();
    }
    let mut inputs = vec![a.bytes, b.bytes];
    inputs.extend([a.zero, b.zero, bias].map(|it| it.unwrap_or_else(|| region.constant(Tensor::scalar(0i32)))));
    let floats = [(found.terms[3], 1.0), (found.terms[4], -0.0), (rounding[0], 1.0), (rounding[1], 0.0)];
    inputs.extend(floats.map(|(given, neutral)| given.unwrap_or_else(|| region.scalar(neutral))));
    inputs.extend(residual);
    let epilogue = Epilogue { residual: residual.is_some(), activation, ..Epilogue::default() };
    Some(Fusion { parts: found.parts, kernel: Native::Quantised { conv, epilogue }, inputs })
}

/// The first has one zero point and one scale. The second may have one for each filter or column.
fn factors(region: &mut Region, [a, b]: [ValueId; 2], is_conv: bool) -> Option<[Operand; 2]> {
    let dtype = region.values.dtype(a).filter(|it| matches!(it, DType::F32 | DType::I32))?;
    let stored = before_swap(region, b).filter(|_| !is_conv);
    let (left, mut right) = (operand(region, a, None)?, stored.unwrap_or(b));
    let (shape, axis) = (region.values.shape(right)?.clone(), usize::from(!is_conv && stored.is_none()));
    shape.rank().filter(|&rank| is_conv || rank == 2)?;
    let sizes = shape.0.iter().enumerate().filter(|(at, _)| *at != axis).map(|(_, it)| it.as_dim()?.as_constant());
    let depth = sizes.into_iter().try_fold(1i64, |depth, size| depth.checked_mul(size?));
    (dtype == DType::I32 || depth? <= DEEPEST).then_some(())?;
    let weights = operand(region, right, Some(axis))?;
    right = weights.bytes;
    if stored.is_some() {
        let turned = Type::tensor(Storage::Element(region.values.dtype(right)?), shape.permuted(&[1, 0]));
        right = region.compute(Primitive::SwapAxes(SwapAxes(-1, -2)), vec![right], turned);
    }
    Some([left, Operand { bytes: right, ..weights }])
}

/// Its zero point and its scale may vary along `axis` alone.
fn operand(region: &Region, value: ValueId, axis: Option<usize>) -> Option<Operand> {
    let shape = region.values.shape(value)?;
    let fits = |setting: ValueId| {
        region.values.shape(setting).is_some_and(|own| match axis {
            Some(axis) => channelwise::is_per_channel(own, shape, axis),
            None => is_single(own),
        })
    };
    let centred = |value: ValueId, scale| {
        let (widened, zero) = region.binary(Sub, value).map_or((value, None), |(x, zero)| (x, Some(zero)));
        let (Primitive::Cast, &[bytes]) = region.primitive(widened)? else { return None };
        let dtype = region.values.dtype(bytes).filter(|it| matches!(it, DType::U8 | DType::I8))?;
        let is_zero_point = zero.is_none_or(|zero| fits(zero) && holds_only(region, zero, dtype));
        (is_zero_point && region.values.shape(bytes) == Some(shape)).then_some(Operand { bytes, zero, scale })
    };
    let mut scaled = region.either_way(Mul, value).filter(|&(_, scale)| fits(scale));
    scaled.find_map(|(rest, scale)| centred(rest, Some(scale))).or_else(|| centred(value, None))
}

fn is_single(shape: &Shape) -> bool {
    shape.0.iter().all(|extent: &Extent| shapes::is_one(extent))
}

/// Whether each element of a value is one that `dtype` has.
fn holds_only(region: &Region, value: ValueId, dtype: DType) -> bool {
    if let (Some(constant), Some((least, most))) = (region.values.constant(value), dtype.int_range()) {
        return constant
            .numbers()
            .map(|it| it.to_f64())
            .all(|it| it.fract() == 0.0 && (least..=most).contains(&(it as i128)));
    }
    matches!(region.primitive(value), Some((Primitive::Cast, &[source])) if region.values.dtype(source) == Some(dtype))
}

fn take_bias(region: &Region, found: &mut Found) -> Option<ValueId> {
    let next = combination(region, found.result()).filter(|next| next.op == Add)?;
    channelwise::is_per_channel(region.values.shape(next.other)?, region.values.shape(next.result)?, found.axis).then(
        || {
            found.parts.push(next.result);
            next.other
        },
    )
}

/// The only reader of a value, if that casts it to one of these types.
fn cast_to(region: &Region, value: ValueId, dtypes: &[DType]) -> Option<ValueId> {
    let reader = region.only_reader(value).filter(|&it| matches!(region.primitive(it), Some((Primitive::Cast, _))))?;
    dtypes.contains(&region.values.dtype(reader)?).then_some(reader)
}

/// The step and the zero point of `cast(round(y / step) + zero)` to bytes.
fn take_rounding(region: &Region, found: &mut Found) -> Option<[Option<ValueId>; 2]> {
    let mut parts = vec![found.result()];
    let take = |parts: &mut Vec<ValueId>, op| {
        let next = combination(region, parts[parts.len() - 1]).filter(|next| next.op == op && !next.is_reversed)?;
        is_single(region.values.shape(next.other)?).then(|| parts.push(next.result)).map(|()| next.other)
    };
    let step = take(&mut parts, Div);
    parts.push(region.only_reader(parts[parts.len() - 1]).filter(|&it| region.unary(UnaryOp::Round, it).is_some())?);
    let zero = take(&mut parts, Add);
    parts.push(cast_to(region, parts[parts.len() - 1], &[DType::U8, DType::I8])?);
    found.parts.extend(&parts[1..]);
    Some([step, zero])
}
