//! Convolutions and pools, as ONNX has them: channels first.

use cg_ir::{PoolKind, Primitive, ValueId, Window};
use cg_source::Code;
use cg_types::{Condition, Dim, Relation, Shape};

use super::domain::{self, Domain};
use super::{argument, broadcast};
use crate::infer::{Checker, Inferred, Operand, Value, counted};

/// The numbers that set a window up. A primitive is first built with positions in this table in their place.
#[derive(Default)]
pub(super) struct Settings(Vec<Dim>);

impl Settings {
    pub fn add(&mut self, dims: &[Dim]) -> Vec<usize> {
        self.0.extend_from_slice(dims);
        (self.0.len() - dims.len()..self.0.len()).collect()
    }

    fn window(&mut self, stride: &[Dim], padding: &[Dim], dilation: &[Dim]) -> Window {
        let padding = self.add(padding).into_iter().map(|width| (width, width)).collect();
        Window { stride: self.add(stride), dilation: self.add(dilation), padding }
    }

    /// Adds `op` with its numbers put in, or with the table as an input if some are not constants.
    pub fn emit(self, cx: &mut Checker, op: Primitive, inputs: Vec<ValueId>, x: &Operand, shape: Shape) -> Inferred {
        let constants: Option<Vec<usize>> = self.0.iter().map(|dim| dim.as_constant()?.try_into().ok()).collect();
        let (op, inputs) = match constants {
            Some(constants) => (op.with_settings(&constants), inputs),
            None => (Primitive::Windowed(Box::new(op)), [vec![cx.shape_ir(&Shape::of(self.0))?], inputs].concat()),
        };
        cx.primitive(op, inputs, x.storage.clone(), shape)
    }
}

/// The sizes of a batch of images: its batch, its channels, and at least one more.
pub(super) fn image(cx: &mut Checker, x: &Operand) -> Inferred<Vec<Dim>> {
    let sizes = x.shape.dims().filter(|sizes| sizes.len() >= 3);
    sizes.ok_or_else(|| argument::wrong_rank(cx, x, "a batch, channels and spatial axes, as in `[B, C, H, W]`"))
}

/// One integer for all of `axes` spatial axes, or one for each.
fn per_axis(cx: &mut Checker, value: &Value, name: &str, axes: usize, least: i64) -> Inferred<Vec<Dim>> {
    let what = format!("`{name}`");
    let dims = argument::integers(cx, value, &what)?;
    dims.iter().try_for_each(|dim| argument::at_least(cx, dim, least, &what))?;
    if value.is_scalar() {
        return Ok(vec![dims[0].clone(); axes]);
    }
    if dims.len() != axes {
        let (axes, given) = (counted(axes, "spatial axis", "spatial axes"), dims.len());
        let message = format!("{what} takes one integer, or one for each of the input's {axes}, found {given}");
        return cx.fail(cx.diagnostic(Code::RankMismatch, value.span, message));
    }
    Ok(dims)
}

fn require(cx: &mut Checker, condition: Condition, message: &str, cited: &[broadcast::Side]) -> Inferred<()> {
    cx.try_require(condition, Code::ShapeMismatch, message).map_err(|problem| {
        cx.report(cited.iter().fold(*problem, |problem, (owner, size)| cx.cite_size(problem, &owner.value(), size)))
    })
}

pub(super) fn require_room(
    cx: &mut Checker,
    span: &Dim,
    padded: &Dim,
    axis: usize,
    cited: &[broadcast::Side],
) -> Inferred<()> {
    let message = format!(
        "the window of `{}` spans {{left}} on axis {axis}, but the input has only {{right}} there, with its padding",
        cx.operation
    );
    require(cx, Condition::new(span.clone(), Relation::Le, padded.clone()), &message, cited)
}

/// `conv`, or with an `output_padding`, `conv_transpose`.
pub(super) fn conv(
    cx: &mut Checker,
    [x, w, bias]: [&Value; 3],
    [stride, padding, dilation]: [&Value; 3],
    groups: &Value,
    output_padding: Option<&Value>,
) -> Inferred {
    let values: Vec<Value> = [x, w].into_iter().chain(Some(bias).filter(|bias| !bias.is_none())).cloned().collect();
    let operands = domain::all_tensors(cx, &values, Domain::Float, None)?;
    let (x, w, one, two) = (&operands[0], &operands[1], Dim::from(1), Dim::from(2));
    let input = image(cx, x)?;
    let Some(kernel) = w.shape.dims().filter(|kernel| kernel.len() == input.len()) else {
        return Err(argument::wrong_rank(cx, w, &format!("a weight with as many axes as `{}`", x.ty())));
    };
    let axes = input.len() - 2;
    let stride = per_axis(cx, stride, "stride", axes, 1)?;
    let padding = per_axis(cx, padding, "padding", axes, 0)?;
    let dilation = per_axis(cx, dilation, "dilation", axes, 1)?;
    let extra = output_padding.map(|extra| per_axis(cx, extra, "output_padding", axes, 0)).transpose()?;
    let groups = argument::integer(cx, groups)?;
    argument::at_least(cx, &groups, 1, "`groups`")?;

    let mut sizes = vec![input[0].clone(), channels(cx, &operands, &groups, extra.is_some())?];
    for axis in 0..axes {
        let (size, taps) = (&input[axis + 2], &kernel[axis + 2]);
        argument::at_least(cx, taps, 1, "the size of its kernel")?;
        let (span, margins) = ((taps - &one) * &dilation[axis] + &one, &two * &padding[axis]);
        let cited = [(x, size), (w, taps)];
        sizes.push(match &extra {
            None => {
                require_room(cx, &span, &(size + &margins), axis + 2, &cited)?;
                (size + margins - span).floor_div(&stride[axis]) + &one
            }
            Some(extra) => {
                let full = (size - &one) * &stride[axis] + span + &extra[axis];
                let message = "`conv_transpose` would take {left} off a size of {right}, as padding";
                require(cx, Condition::new(margins.clone(), Relation::Le, full.clone()), message, &cited)?;
                full - margins
            }
        });
    }
    let mut settings = Settings::default();
    let (window, groups) = (settings.window(&stride, &padding, &dilation), settings.add(&[groups])[0]);
    let op = match extra {
        None => Primitive::Conv { window, groups },
        Some(extra) => Primitive::ConvTranspose { window, groups, output_padding: settings.add(&extra) },
    };
    settings.emit(cx, op, operands.iter().map(|operand| operand.ir).collect(), x, Shape::of(sizes))
}

/// Holds the weight and any bias against the input's channels, and gives the output's.
pub(super) fn channels(cx: &mut Checker, operands: &[Operand], groups: &Dim, transposed: bool) -> Inferred<Dim> {
    let (x, w, name) = (&operands[0], &operands[1], cx.operation.clone());
    let (whole, grouped) = (argument::size_at(&w.shape, 0), argument::size_at(&w.shape, 1) * groups);
    let (taken, given) = if transposed { (whole, &grouped) } else { (&grouped, whole) };
    let in_groups = if groups.as_constant() == Some(1) { String::new() } else { format!(", in {groups} groups") };
    let message = format!(
        "`{name}` is given {{left}} channels in {}, but the weight {} takes {{right}}{in_groups}",
        x.shape, w.shape
    );
    broadcast::same_size(cx, (x, argument::size_at(&x.shape, 1)), (w, taken), &message)?;
    let message = format!("`{name}` cannot share the weight's {whole} channels equally among {groups} groups");
    require(cx, Condition::new(whole.modulo(groups), Relation::Eq, Dim::from(0)), &message, &[(w, whole)])?;
    let Some(bias) = operands.get(2) else { return Ok(given.clone()) };
    if bias.shape.rank() != Some(1) {
        return Err(argument::wrong_rank(cx, bias, "a vector as its bias"));
    }
    let message = format!("`{name}` gives {{left}} channels, but its bias has {{right}}");
    broadcast::same_size(cx, (w, given), (bias, argument::size_at(&bias.shape, 0)), &message)
}

pub(super) fn pool(
    cx: &mut Checker,
    kind: PoolKind,
    x: &Value,
    [kernel, stride, padding]: [&Value; 3],
    ceil_mode: &Value,
) -> Inferred {
    let x = domain::tensor(cx, x, if kind == PoolKind::Max { Domain::Real } else { Domain::Float })?;
    let mut sizes = image(cx, &x)?;
    let (axes, one) = (sizes.len() - 2, Dim::from(1));
    let kernel = per_axis(cx, kernel, "kernel", axes, 1)?;
    let stride = per_axis(cx, stride, "stride", axes, 1)?;
    let padding = per_axis(cx, padding, "padding", axes, 0)?;
    let ceil_mode = argument::flag(cx, ceil_mode, "ceil_mode")?;
    for (axis, size) in sizes[2..].iter_mut().enumerate() {
        let (span, step, margin) = (&kernel[axis], &stride[axis], &padding[axis]);
        let message = format!("a window of `{}` would hold only padding: {{left}} of it, in {{right}}", cx.operation);
        cx.require(Condition::new(margin.clone(), Relation::Lt, span.clone()), Code::InvalidDim, &message)?;
        let padded = &*size + margin + margin;
        require_room(cx, span, &padded, axis + 2, &[(&x, size)])?;
        argument::at_least(cx, size, 1, "each spatial size")?;
        // The furthest that a window may start, which is never past the input and its leading padding.
        let last_start = match ceil_mode {
            true => (padded - span + step - &one).minimum(&(&*size + margin - &one)),
            false => padded - span,
        };
        *size = last_start.floor_div(step) + &one;
    }
    let mut settings = Settings::default();
    let window = settings.window(&stride, &padding, &vec![one; axes]);
    let op = Primitive::Pool { kind, kernel: settings.add(&kernel), window, ceil_mode };
    settings.emit(cx, op, vec![x.ir], &x, Shape::of(sizes))
}
