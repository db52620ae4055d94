//! ONNX's convolutions and pools, whose padding may differ between the ends of an axis, or follow from its size.

use cg_ir::ops::{Conv, ConvTranspose, Pool, Slide, WindowOp};
use cg_ir::{PoolKind, Primitive, Window};
use cg_source::Code;
use cg_types::{Dim, Shape};

use super::rank;
use crate::builtins::domain::{self, Domain};
use crate::builtins::rule::{self, Argument};
use crate::builtins::window::{Settings, image};
use crate::builtins::{argument, convert};
use crate::context::{Context, Inferred, Operand, Value, counted};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("Conv" | "ConvTranspose", _) => conv(cx, args, Domain::Float),
        ("_integer_conv", _) => conv(cx, args, Domain::Integer),
        ("_pool", _) => pool(cx, args),
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    Given,
    /// Enough that the size changes only by the stride. An odd one out goes after the input, or else before it.
    Same {
        upper: bool,
    },
}

/// Divides the padding of an axis between its ends.
fn share(slide: &mut Slide, total: Dim, upper: bool) {
    let total = total.maximum(&Dim::from(0));
    let less = total.floor_div(&Dim::from(2));
    let more = total - &less;
    (slide.before, slide.after) = if upper { (less, more) } else { (more, less) };
}

/// Settles padding that follows from the sizes, and gives the number of windows on each axis.
fn pad_to_same(slides: &mut [Slide], sizes: &[Dim], padding: Padding) -> Option<Vec<Dim>> {
    let Padding::Same { upper } = padding else { return None };
    let settle = |(slide, size): (&mut Slide, &Dim)| {
        let count = (size + &slide.stride - Dim::from(1)).floor_div(&slide.stride);
        share(slide, slide.reach(&count) - size, upper);
        count
    };
    Some(slides.iter_mut().zip(sizes).map(settle).collect())
}

/// An attribute with `count` entries, which are `least` where it is absent.
fn list(cx: &mut Context, value: &Value, name: &str, count: usize, least: i64) -> Inferred<Vec<Dim>> {
    if value.is_none() {
        return Ok(vec![Dim::from(least); count]);
    }
    let what = format!("`{name}`");
    let dims = argument::integers(cx, value, &what)?;
    if dims.len() != count {
        let (needed, found) = (counted(count, "entry", "entries"), dims.len());
        let message = format!("`{}` needs {needed} in {what} for this input, found {found}", cx.operation);
        return cx.error_at(Code::RankMismatch, value.span, message);
    }
    dims.iter().try_for_each(|dim| argument::at_least(cx, dim, least, &what))?;
    Ok(dims)
}

/// `attributes` are `strides`, `dilations`, `pads` and `auto_pad`.
fn slides(cx: &mut Context, taps: &[Dim], attributes: &[Value]) -> Inferred<(Vec<Slide>, Padding)> {
    let (axes, auto_pad) = (taps.len(), &attributes[3]);
    let strides = list(cx, &attributes[0], "strides", axes, 1)?;
    let dilations = list(cx, &attributes[1], "dilations", axes, 1)?;
    let mut pads = list(cx, &attributes[2], "pads", 2 * axes, 0)?;
    let mode = auto_pad.as_text().map(|text| text.as_str());
    let padding = match mode {
        Some("NOTSET" | "" | "VALID") => Padding::Given,
        Some("SAME_UPPER" | "SAME_LOWER") => Padding::Same { upper: mode == Some("SAME_UPPER") },
        _ => {
            let message = format!("the `auto_pad` of `{}` is NOTSET, VALID, SAME_UPPER or SAME_LOWER", cx.operation);
            return cx.error_at(Code::BadArguments, auto_pad.span, message);
        }
    };
    if !matches!(mode, Some("NOTSET" | "")) {
        pads.fill(Dim::from(0));
    }
    let slide = |axis: usize| Slide {
        taps: taps[axis].clone(),
        stride: strides[axis].clone(),
        dilation: dilations[axis].clone(),
        before: pads[axis].clone(),
        after: pads[axes + axis].clone(),
    };
    Ok(((0..axes).map(slide).collect(), padding))
}

fn window(settings: &mut Settings, slides: &[Slide]) -> Window {
    let mut add = |pick: fn(&Slide) -> &Dim| settings.add(&slides.iter().map(pick).cloned().collect::<Vec<_>>());
    let padding = add(|slide| &slide.before).into_iter().zip(add(|slide| &slide.after)).collect();
    Window { stride: add(|slide| &slide.stride), dilation: add(|slide| &slide.dilation), padding }
}

/// `Conv`, or with two more arguments `ConvTranspose`, in the order of their ports.
fn conv(cx: &mut Context, args: &[Value], elements: Domain) -> Inferred {
    let (mut values, [kernel_shape, groups], attributes) = (args[..3].to_vec(), [&args[3], &args[4]], &args[5..9]);
    values.retain(|value| !value.is_none());
    let stated = kernel_shape.numbers().map(|sizes| sizes.len() + 2);
    if let Some(rank) = values[..2].iter().find_map(|value| value.shape()?.rank()).or(stated) {
        for value in values[..2].iter_mut().filter(|value| value.shape().is_some_and(|it| it.run().is_some())) {
            *value = rank::of_rank(cx, value, rank)?;
        }
    }
    let mut operands = domain::all_tensors(cx, &values, elements, None)?;
    let (x, w) = (&operands[0], &operands[1]);
    let input = image(cx, x)?;
    let Some(weight) = w.shape.dims().filter(|weight| weight.len() == input.len()) else {
        return Err(domain::wrong_rank(cx, w, &format!("a weight with as many axes as `{}`", x.ty())));
    };
    let mut taps = weight[2..].to_vec();
    if !kernel_shape.is_none() {
        let message =
            format!("`{}` has {{right}} in `kernel_shape`, but {{left}} in the weight {}", cx.operation, w.shape);
        for (own, stated) in taps.iter_mut().zip(list(cx, kernel_shape, "kernel_shape", input.len() - 2, 1)?) {
            *own = rule::same_size(cx, (w, own), (w, &stated), &message)?;
        }
    }
    taps.iter().try_for_each(|taps| argument::at_least(cx, taps, 1, "the size of its kernel"))?;
    let (mut slides, padding) = slides(cx, &taps, attributes)?;
    let groups = argument::integer(cx, groups)?;
    argument::at_least(cx, &groups, 1, "`group`")?;

    let mut settings = Settings::default();
    let groups = settings.add(&[groups])[0];
    let (op, spatial) = if let [output_padding, output_shape] = &args[9..] {
        let mut extra = list(cx, output_padding, "output_padding", slides.len(), 0)?;
        let spatial = pad_transposed(cx, &mut slides, &input[2..], padding, &mut extra, output_shape)?;
        (WindowOp::ConvTranspose(ConvTranspose { groups, output_padding: settings.add(&extra) }), spatial)
    } else {
        (WindowOp::Conv(Conv { groups }), pad_to_same(&mut slides, &input[2..], padding))
    };
    let window = window(&mut settings, &slides);
    operands[1].shape = Shape::of(weight[..2].iter().cloned().chain(taps));
    settings.emit(cx, op, window, &operands, spatial)
}

/// Settles the padding of a `ConvTranspose`. Gives its spatial sizes if they are asked for, which may add to `extra`.
fn pad_transposed(
    cx: &mut Context,
    slides: &mut [Slide],
    sizes: &[Dim],
    padding: Padding,
    extra: &mut [Dim],
    output_shape: &Value,
) -> Inferred<Option<Vec<Dim>>> {
    // Some exporters list the batch and the channels too.
    let listed = output_shape.numbers().map(<[_]>::len).filter(|&length| length == slides.len() + 2);
    let mut asked = list(cx, output_shape, "output_shape", listed.unwrap_or(slides.len()), 0)?;
    let (asked, upper) = (asked.split_off(asked.len() - slides.len()), padding == Padding::Same { upper: true });
    for (axis, (slide, extra)) in slides.iter_mut().zip(extra).enumerate() {
        let full = slide.reach(&sizes[axis]) + &*extra;
        if !output_shape.is_none() {
            share(slide, &full - &asked[axis], upper);
            *extra = &*extra + (&asked[axis] - full).maximum(&Dim::from(0));
        } else if padding != Padding::Given {
            share(slide, full - &sizes[axis] * &slide.stride, upper);
        }
    }
    Ok((!output_shape.is_none()).then_some(asked))
}

/// `_pool`, with its arguments in the order of its ports.
fn pool(cx: &mut Context, args: &[Value]) -> Inferred {
    let (kind, kernel_shape, attributes, guide) =
        (args[1].as_text().map(|it| it.as_str()), &args[2], &args[3..7], &args[8]);
    let mut x = args[0].clone();
    if let (None, Some(axes)) = (rank::shape_of(cx, &x)?.rank(), kernel_shape.numbers()) {
        x = rank::of_rank(cx, &x, axes.len() + 2)?;
    }
    let mut x = domain::tensor(cx, &x, if kind == Some("max") { Domain::Real } else { Domain::Float })?;
    let input = image(cx, &x)?;
    let taps = list(cx, kernel_shape, "kernel_shape", input.len() - 2, 1)?;
    let (mut slides, padding) = slides(cx, &taps, attributes)?;
    let mut ceil_mode = argument::constant(cx, &args[7], "`ceil_mode`")? != 0 && padding == Padding::Given;
    let spatial = pad_to_same(&mut slides, &input[2..], padding);
    if let Some(kind @ ("padded mean" | "full mean")) = kind {
        for (slide, size) in slides.iter_mut().zip(&input[2..]).filter(|_| ceil_mode) {
            // Padding that no window reaches would make room for one that `ceil_mode` has dropped.
            let overhang = (slide.reach(&slide.windows(size, true)) - size - &slide.before).maximum(&Dim::from(0));
            slide.after = if kind == "full mean" { overhang } else { overhang.minimum(&slide.after) };
        }
        ceil_mode &= kind == "padded mean";
        x = padded(cx, x, &mut slides)?;
    }
    let mut settings = Settings::default();
    let kind = if kind == Some("max") { PoolKind::Max } else { PoolKind::Average };
    let op = WindowOp::Pool(Pool { kind, kernel: settings.add(&taps), ceil_mode });
    let window = window(&mut settings, &slides);
    let guide = (!guide.is_none()).then(|| cx.operand(guide)).transpose()?;
    settings.emit(cx, op, window, &Vec::from_iter([x].into_iter().chain(guide)), spatial)
}

/// `x` with the padding of `slides` moved into it, as zeros, so that a mean counts it.
fn padded(cx: &mut Context, x: Operand, slides: &mut [Slide]) -> Inferred<Operand> {
    let zero = Dim::from(0);
    if slides.iter().all(|slide| slide.before == zero && slide.after == zero) {
        return Ok(x);
    }
    let mut widths = |end: fn(&mut Slide) -> &mut Dim| {
        let spatial = slides.iter_mut().map(|slide| std::mem::replace(end(slide), zero.clone()));
        let widths = Shape::of([zero.clone(), zero.clone()].into_iter().chain(spatial));
        Ok(Argument::Sizes(cx.shape_ir(&widths)?, widths))
    };
    let (low, high) = (widths(|slide| &mut slide.before)?, widths(|slide| &mut slide.after)?);
    let fill = convert::converted(cx, &Value::dim(zero, cx.here), &x.storage).and_then(|fill| cx.operand(&fill))?;
    rule::apply(cx, Primitive::Pad, &[Argument::Tensor(&x), low, high, Argument::Tensor(&fill)], &x.storage)
}
