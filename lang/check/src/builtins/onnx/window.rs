//! ONNX's convolutions and pools, whose padding may differ between the ends of an axis, or follow from its size.

use cg_ir::{PoolKind, Primitive, Window};
use cg_source::Code;
use cg_types::{Condition, Dim, Relation, Shape};

use super::means;
use crate::builtins::broadcast::{self, Side};
use crate::builtins::domain::{self, Domain};
use crate::builtins::window::{Settings, channels, image, require_room};
use crate::builtins::{argument, convert};
use crate::infer::{Checker, Inferred, Operand, Value, counted};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    Given,
    /// Enough that the size changes only by the stride. An odd one out goes after the input, or else before it.
    Same {
        upper: bool,
    },
}

/// How a window moves along one spatial axis.
struct Slide {
    size: Dim,
    taps: Dim,
    stride: Dim,
    dilation: Dim,
    before: Dim,
    after: Dim,
}

impl Slide {
    fn span(&self) -> Dim {
        (&self.taps - Dim::from(1)) * &self.dilation + Dim::from(1)
    }

    fn share(&mut self, total: Dim, upper: bool) {
        let less = total.floor_div(&Dim::from(2));
        let more = total - &less;
        (self.before, self.after) = if upper { (less, more) } else { (more, less) };
    }

    /// How far the last of `count` windows reaches past the input and its leading padding.
    fn overhang(&self, count: &Dim) -> Dim {
        ((count - Dim::from(1)) * &self.stride + self.span() - &self.size - &self.before).maximum(&Dim::from(0))
    }

    /// Settles the padding, and gives the number of windows.
    fn count(&mut self, cx: &mut Checker, padding: Padding, ceil: bool, axis: usize, cited: &[Side]) -> Inferred<Dim> {
        let one = Dim::from(1);
        if let Padding::Same { upper } = padding {
            let count = (&self.size + &self.stride - &one).floor_div(&self.stride);
            self.share(self.overhang(&count), upper);
            return Ok(count);
        }
        let (padded, rounding) =
            (&self.size + &self.before + &self.after, Dim::from(i64::from(ceil)) * (&self.stride - &one));
        require_room(cx, &(self.span() - &rounding), &padded, axis, cited)?;
        let last_start = padded - self.span() + rounding;
        // With `ceil_mode`, a window that would start past the input and its leading padding is dropped.
        let last_start = if ceil { last_start.minimum(&(&self.size + &self.before - &one)) } else { last_start };
        Ok(last_start.floor_div(&self.stride) + one)
    }
}

/// An attribute with `count` entries, which are `least` where it is absent.
fn list(cx: &mut Checker, value: &Value, name: &str, count: usize, least: i64) -> Inferred<Vec<Dim>> {
    if value.is_none() {
        return Ok(vec![Dim::from(least); count]);
    }
    let what = format!("`{name}`");
    let dims = argument::integers(cx, value, &what)?;
    if dims.len() != count {
        let (needed, found) = (counted(count, "entry", "entries"), dims.len());
        let message = format!("`{}` needs {needed} in {what} for this input, found {found}", cx.operation);
        return cx.fail(cx.diagnostic(Code::RankMismatch, value.span, message));
    }
    dims.iter().try_for_each(|dim| argument::at_least(cx, dim, least, &what))?;
    Ok(dims)
}

/// `attributes` are `strides`, `dilations`, `pads` and `auto_pad`.
fn slides(cx: &mut Checker, sizes: &[Dim], taps: &[Dim], attributes: &[Value]) -> Inferred<(Vec<Slide>, Padding)> {
    let (axes, auto_pad) = (sizes.len(), &attributes[3]);
    let strides = list(cx, &attributes[0], "strides", axes, 1)?;
    let dilations = list(cx, &attributes[1], "dilations", axes, 1)?;
    let mut pads = list(cx, &attributes[2], "pads", 2 * axes, 0)?;
    let mode = auto_pad.as_text().map(|text| text.as_str());
    let padding = match mode {
        Some("NOTSET" | "" | "VALID") => Padding::Given,
        Some("SAME_UPPER" | "SAME_LOWER") => Padding::Same { upper: mode == Some("SAME_UPPER") },
        _ => {
            let message = format!("the `auto_pad` of `{}` is NOTSET, VALID, SAME_UPPER or SAME_LOWER", cx.operation);
            return cx.fail(cx.diagnostic(Code::BadArguments, auto_pad.span, message));
        }
    };
    if !matches!(mode, Some("NOTSET" | "")) {
        pads.fill(Dim::from(0));
    }
    let slide = |axis: usize| Slide {
        size: sizes[axis].clone(),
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
pub(super) fn conv(cx: &mut Checker, args: &[Value]) -> Inferred {
    let (mut values, [kernel_shape, groups], attributes) = (args[..3].to_vec(), [&args[3], &args[4]], &args[5..9]);
    values.retain(|value| !value.is_none());
    let stated = kernel_shape.numbers().map(|sizes| sizes.len() + 2);
    if let Some(rank) = values[..2].iter().find_map(|value| value.shape()?.rank()).or(stated) {
        for value in values[..2].iter_mut().filter(|value| value.shape().is_some_and(|it| it.run().is_some())) {
            *value = means::of_rank(cx, value, rank)?;
        }
    }
    let operands = domain::all_tensors(cx, &values, Domain::Float, None)?;
    let (x, w) = (&operands[0], &operands[1]);
    let input = image(cx, x)?;
    let Some(weight) = w.shape.dims().filter(|weight| weight.len() == input.len()) else {
        return Err(argument::wrong_rank(cx, w, &format!("a weight with as many axes as `{}`", x.ty())));
    };
    let mut taps = weight[2..].to_vec();
    if !kernel_shape.is_none() {
        let message =
            format!("`{}` has {{right}} in `kernel_shape`, but {{left}} in the weight {}", cx.operation, w.shape);
        for (own, stated) in taps.iter_mut().zip(list(cx, kernel_shape, "kernel_shape", input.len() - 2, 1)?) {
            *own = broadcast::same_size(cx, (w, own), (w, &stated), &message)?;
        }
    }
    taps.iter().try_for_each(|taps| argument::at_least(cx, taps, 1, "the size of its kernel"))?;
    let (mut slides, padding) = slides(cx, &input[2..], &taps, attributes)?;
    let groups = argument::integer(cx, groups)?;
    argument::at_least(cx, &groups, 1, "`group`")?;

    let mut sizes = vec![input[0].clone(), channels(cx, &operands, &groups, args.len() > 9)?];
    let mut settings = Settings::default();
    let groups = settings.add(&[groups])[0];
    let op = if let [output_padding, output_shape] = &args[9..] {
        let mut extra = list(cx, output_padding, "output_padding", slides.len(), 0)?;
        sizes.extend(transposed_sizes(cx, &mut slides, padding, &mut extra, output_shape)?);
        Primitive::ConvTranspose {
            window: window(&mut settings, &slides),
            groups,
            output_padding: settings.add(&extra),
        }
    } else {
        for (axis, slide) in (2..).zip(&mut slides) {
            sizes.push(slide.count(cx, padding, false, axis, &[(x, &input[axis]), (w, &weight[axis])])?);
        }
        Primitive::Conv { window: window(&mut settings, &slides), groups }
    };
    settings.emit(cx, op, operands.iter().map(|operand| operand.ir).collect(), x, Shape::of(sizes))
}

/// The spatial sizes of a `ConvTranspose`. One that is asked for decides the padding, and may add to `extra`.
fn transposed_sizes(
    cx: &mut Checker,
    slides: &mut [Slide],
    padding: Padding,
    extra: &mut [Dim],
    output_shape: &Value,
) -> Inferred<Vec<Dim>> {
    // Some exporters list the batch and the channels too.
    let listed = output_shape.numbers().map(<[_]>::len).filter(|&length| length == slides.len() + 2);
    let asked = list(cx, output_shape, "output_shape", listed.unwrap_or(slides.len()), 0)?;
    let (asked, zero, mut sizes) = (&asked[asked.len() - slides.len()..], Dim::from(0), Vec::new());
    for ((slide, extra), asked) in slides.iter_mut().zip(extra).zip(asked) {
        let full = (&slide.size - Dim::from(1)) * &slide.stride + slide.span() + &*extra;
        let upper = padding == Padding::Same { upper: true };
        if !output_shape.is_none() {
            slide.share((&full - asked).maximum(&zero), upper);
            *extra = &*extra + (asked - full).maximum(&zero);
            sizes.push(asked.clone());
            continue;
        }
        if padding != Padding::Given {
            slide.share((&full - &slide.size * &slide.stride).maximum(&zero), upper);
        }
        let margins = &slide.before + &slide.after;
        let message = format!("`{}` would take {{left}} off a size of {{right}}, as padding", cx.operation);
        cx.require(Condition::new(margins.clone(), Relation::Le, full.clone()), Code::ShapeMismatch, &message)?;
        sizes.push(full - margins);
    }
    Ok(sizes)
}

/// `_pool`, with its arguments in the order of its ports.
pub(super) fn pool(cx: &mut Checker, args: &[Value]) -> Inferred {
    let (kind, kernel_shape, attributes, guide) =
        (args[1].as_text().map(|it| it.as_str()), &args[2], &args[3..7], &args[8]);
    let mut x = args[0].clone();
    if let (None, Some(axes)) = (means::shape_of(cx, &x)?.rank(), kernel_shape.numbers()) {
        x = means::of_rank(cx, &x, axes.len() + 2)?;
    }
    let mut x = domain::tensor(cx, &x, if kind == Some("max") { Domain::Real } else { Domain::Float })?;
    let input = image(cx, &x)?;
    let taps = list(cx, kernel_shape, "kernel_shape", input.len() - 2, 1)?;
    let (mut slides, padding) = slides(cx, &input[2..], &taps, attributes)?;
    let mut ceil_mode = argument::constant(cx, &args[7], "`ceil_mode`")? != 0 && padding == Padding::Given;
    let mut sizes = input[..2].to_vec();
    for (axis, slide) in (2..).zip(&mut slides) {
        sizes.push(slide.count(cx, padding, ceil_mode, axis, &[(&x, &input[axis])])?);
    }
    if let Some(kind @ ("padded mean" | "full mean")) = kind {
        for (slide, count) in slides.iter_mut().zip(&sizes[2..]).filter(|_| ceil_mode) {
            // Padding that no window reaches would make room for one that `ceil_mode` has dropped.
            let overhang = slide.overhang(count);
            slide.after = if kind == "full mean" { overhang } else { overhang.minimum(&slide.after) };
        }
        ceil_mode &= kind == "padded mean";
        x = padded(cx, x, &mut slides)?;
    }
    let mut settings = Settings::default();
    let kind = if kind == Some("max") { PoolKind::Max } else { PoolKind::Average };
    let op = Primitive::Pool { kind, kernel: settings.add(&taps), window: window(&mut settings, &slides), ceil_mode };
    let mut inputs = vec![x.ir];
    inputs.extend((!guide.is_none()).then(|| cx.ir(guide)).transpose()?);
    settings.emit(cx, op, inputs, &x, Shape::of(sizes))
}

/// `x` with the padding of `slides` moved into it, as zeros, so that a mean counts it.
fn padded(cx: &mut Checker, x: Operand, slides: &mut [Slide]) -> Inferred<Operand> {
    let zero = Dim::from(0);
    if slides.iter().all(|slide| slide.before == zero && slide.after == zero) {
        return Ok(x);
    }
    let (mut low, mut high, mut shape) = (vec![zero.clone(); 2], vec![zero.clone(); 2], x.shape.clone());
    for (axis, slide) in (2..).zip(slides) {
        shape = argument::resized(&shape, axis, &slide.size + &slide.before + &slide.after);
        low.push(std::mem::replace(&mut slide.before, zero.clone()));
        high.push(std::mem::replace(&mut slide.after, zero.clone()));
    }
    let fill = convert::converted(cx, &Value::dim(zero, cx.here), &x.storage)?;
    let inputs = vec![x.ir, cx.shape_ir(&Shape::of(low))?, cx.shape_ir(&Shape::of(high))?, cx.ir(&fill)?];
    domain::apply(cx, Primitive::Pad, inputs, &x.storage, shape)
}
