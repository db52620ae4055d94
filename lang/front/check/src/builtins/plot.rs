//! `plot`, `scatter`, `hist` and `show`.

use std::path::PathBuf;

use cg_ir::{Effect, Op, PlotKind};
use cg_source::Code;
use cg_types::{Class, Dim, Shape, Storage, Type};

use super::domain::{self, Domain};
use super::text;
use crate::context::{Context, Inferred, Value};

/// `folder` is where a relative `to` starts.
pub(crate) fn call(cx: &mut Context, name: &str, args: &[Value], folder: impl FnOnce() -> PathBuf) -> Option<Inferred> {
    let (none, blank) = (&Value::none(cx.here), &Value::text("".into(), cx.here));
    let (kind, inputs) = match (name, args) {
        ("plot", [y, absent, title, xlabel, ylabel, to]) if absent.is_none() => {
            (PlotKind::Lines, [none, y, none, title, xlabel, ylabel, to])
        }
        ("plot", [x, y, title, xlabel, ylabel, to]) => (PlotKind::Lines, [x, y, none, title, xlabel, ylabel, to]),
        ("scatter", [x, y, line, title, xlabel, ylabel, to]) => {
            (PlotKind::Points, [x, y, line, title, xlabel, ylabel, to])
        }
        ("hist", [x, bins, title, xlabel, ylabel, to]) => {
            (PlotKind::Histogram, [none, x, bins, title, xlabel, ylabel, to])
        }
        ("show", [image, title, to]) => (PlotKind::Image, [none, image, none, title, blank, blank, to]),
        _ => return None,
    };
    Some(plot(cx, kind, inputs, folder()))
}

fn plot(
    cx: &mut Context,
    kind: PlotKind,
    [x, series, extra, title, xlabel, ylabel, to]: [&Value; 7],
    folder: PathBuf,
) -> Inferred {
    let x = if x.is_none() && kind != PlotKind::Points { x.clone() } else { vector(cx, x)? };
    let length = x.shape().and_then(|shape| shape.0[0].as_dim());
    let series = match (kind, &series.ty) {
        (PlotKind::Image, _) => picture(cx, series)?,
        (PlotKind::Histogram, Type::Tensor(_)) => domain::tensor(cx, series, Domain::Ordered)?.value(),
        (PlotKind::Lines, Type::Tensor(_)) if x.is_none() => {
            let values = domain::tensor(cx, series, Domain::Ordered)?;
            if !matches!(values.shape.rank(), Some(1 | 2)) {
                return Err(domain::wrong_rank(cx, &values, "a vector or a matrix"));
            }
            values.value()
        }
        _ => curves(cx, series, length)?,
    };
    let extra = match kind {
        PlotKind::Histogram => cx.integer(extra).map(|bins| Value::dim(bins, extra.span))?,
        _ if extra.is_none() => extra.clone(),
        _ => vector(cx, extra).and_then(|line| curves(cx, &line, length))?,
    };
    let mut inputs = vec![cx.ir(&x)?, cx.ir(&series)?, cx.ir(&extra)?];
    for (label, what) in [(title, "its `title`"), (xlabel, "its `xlabel`"), (ylabel, "its `ylabel`")] {
        inputs.push(text::string(cx, label, what)?);
    }
    let is_picture = |path: &str| [".svg", ".png"].iter().any(|end| path.to_ascii_lowercase().ends_with(end));
    if to.as_text().is_some_and(|path| !is_picture(path)) {
        return cx.error_at(Code::BadArguments, to.span, "a plot goes to an .svg or a .png file");
    }
    inputs.push(if to.is_none() { cx.ir(to)? } else { text::string(cx, to, "the path `to`")? });
    Ok(cx.effect(Op::Effect(Effect::Plot { kind, folder }), inputs))
}

fn vector(cx: &mut Context, x: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Ordered)?;
    if x.shape.rank() == Some(1) { Ok(x.value()) } else { Err(domain::wrong_rank(cx, &x, "a vector")) }
}

/// A vector, or a list or a tuple of them. Each has the `length` of x, if there is one.
fn curves(cx: &mut Context, all: &Value, length: Option<&Dim>) -> Inferred {
    let all = if all.shape().is_some() { vector(cx, all)? } else { cx.materialise(all)? };
    let types: Vec<&Type> = match &all.ty {
        Type::Record(record) => record.slots.iter().map(|slot| &slot.ty).collect(),
        Type::List(element, _) => vec![element],
        one => vec![one],
    };
    for ty in types {
        let is_real = |storage: &Storage| storage.is(Class::Tensor) && !storage.is(Class::Complex);
        let dims = ty.as_tensor().filter(|tensor| is_real(&tensor.storage)).and_then(|tensor| tensor.shape.dims());
        let Some([own]) = dims.as_deref() else {
            return Err(cx.expected("a vector, or a list or a tuple of vectors", &all));
        };
        if let Some(length) = length.filter(|_| !own.is_wildcard())
            && cx.equate(length, own, Code::FailedCheck, "`x` has {left} values, but a curve has {right}").is_none()
        {
            return cx.error_at(Code::ShapeMismatch, all.span, format!("`x` has {length} values, but this has {own}"));
        }
    }
    Ok(all)
}

fn picture(cx: &mut Context, image: &Value) -> Inferred {
    let image = domain::tensor(cx, image, Domain::Ordered)?;
    let has_channels = |shape: &Shape| shape.size(2).as_constant().is_none_or(|channels| (1..=4).contains(&channels));
    match image.shape.rank() {
        Some(2) => Ok(image.value()),
        Some(3) if has_channels(&image.shape) => Ok(image.value()),
        _ => Err(domain::wrong_rank(cx, &image, "a picture, `[H, W]` or `[H, W, C]` with 1 to 4 channels last")),
    }
}
