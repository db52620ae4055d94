//! Convolutions and pools, as ONNX has them: channels first.

use cg_ir::ops::{Conv, ConvTranspose, Numbers, Pool, WindowOp, Windowed};
use cg_ir::{PoolKind, Primitive, Window};
use cg_source::Code;
use cg_types::{Condition, Dim, Relation, Shape};

use super::argument;
use super::domain::{self, Domain};
use super::rule::{self, Argument};
use crate::context::{Context, Inferred, Operand, Value, counted};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    Some(match (name, args) {
        ("conv" | "conv_transpose", [x, w, bias, stride, padding, dilation, groups, output_padding @ ..]) => {
            conv(cx, [x, w, bias], [stride, padding, dilation, groups], output_padding.first())
        }
        ("max_pool" | "avg_pool", [x, kernel, stride, padding, ceil_mode]) => {
            let kind = if name == "max_pool" { PoolKind::Max } else { PoolKind::Average };
            pool(cx, kind, [x, kernel, stride, padding, ceil_mode])
        }
        _ => return None,
    })
}

/// A window's strides, padding and so on. The primitive is first built with positions in this table.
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

    /// Adds the primitive, with the table as an input if some numbers are not constants. `spatial` gives its spatial
    /// sizes where they were asked for, and the padding follows from them.
    pub fn emit(
        self,
        cx: &mut Context,
        op: WindowOp,
        window: Window,
        operands: &[Operand],
        spatial: Option<Vec<Dim>>,
    ) -> Inferred {
        let constants: Option<Vec<usize>> = self.0.iter().map(|dim| dim.as_constant()?.try_into().ok()).collect();
        let (x, mut arguments) = (&operands[0], Argument::tensors(operands));
        let mut op = Windowed { op, window, is_dynamic: true };
        match constants {
            Some(constants) => op = op.with_settings(&constants),
            None => {
                let table = Shape::of(self.0.iter().cloned());
                arguments.push(Argument::Sizes(cx.shape_ir(&table)?, table));
            }
        }
        let Some(spatial) = spatial else {
            return Ok(rule::apply(cx, Primitive::Windowed(op), &arguments, &x.storage)?.value());
        };
        let numbers = Numbers(op.is_dynamic.then_some(&self.0[..]));
        let channels = rule::solve(cx, &arguments, |inputs, solver| op.channels(op.split(inputs).0, numbers, solver))?;
        let shape = Shape::of([x.shape.size(0).clone(), channels].into_iter().chain(spatial));
        cx.primitive(Primitive::Windowed(op), arguments.iter().map(Argument::ir).collect(), x.storage.clone(), shape)
    }
}

/// The sizes of a batch of images: its batch, its channels, and at least one more.
pub(super) fn image(cx: &mut Context, x: &Operand) -> Inferred<Vec<Dim>> {
    let sizes = x.shape.dims().filter(|sizes| sizes.len() >= 3);
    sizes.ok_or_else(|| domain::wrong_rank(cx, x, "a batch, channels and spatial axes, as in `[B, C, H, W]`"))
}

/// One integer for all of `axes` spatial axes, or one for each.
fn per_axis(cx: &mut Context, value: &Value, name: &str, axes: usize, least: i64) -> Inferred<Vec<Dim>> {
    let what = format!("`{name}`");
    let dims = argument::integers(cx, value, &what)?;
    dims.iter().try_for_each(|dim| argument::at_least(cx, dim, least, &what))?;
    if value.is_scalar() {
        return Ok(vec![dims[0].clone(); axes]);
    }
    if dims.len() != axes {
        let (axes, given) = (counted(axes, "spatial axis", "spatial axes"), dims.len());
        let message = format!("{what} takes one integer, or one for each of the input's {axes}, found {given}");
        return cx.error_at(Code::RankMismatch, value.span, message);
    }
    Ok(dims)
}

/// `conv`, or with an `output_padding`, `conv_transpose`.
fn conv(
    cx: &mut Context,
    [x, w, bias]: [&Value; 3],
    [stride, padding, dilation, groups]: [&Value; 4],
    output_padding: Option<&Value>,
) -> Inferred {
    let values: Vec<Value> = [x, w].into_iter().chain(Some(bias).filter(|bias| !bias.is_none())).cloned().collect();
    let operands = domain::all_tensors(cx, &values, Domain::Float, None)?;
    let axes = image(cx, &operands[0])?.len() - 2;
    let stride = per_axis(cx, stride, "stride", axes, 1)?;
    let padding = per_axis(cx, padding, "padding", axes, 0)?;
    let dilation = per_axis(cx, dilation, "dilation", axes, 1)?;
    let extra = output_padding.map(|extra| per_axis(cx, extra, "output_padding", axes, 0)).transpose()?;
    let groups = argument::integer(cx, groups)?;
    argument::at_least(cx, &groups, 1, "`groups`")?;

    let mut settings = Settings::default();
    let (window, groups) = (settings.window(&stride, &padding, &dilation), settings.add(&[groups])[0]);
    let op = match extra {
        None => WindowOp::Conv(Conv { groups }),
        Some(extra) => WindowOp::ConvTranspose(ConvTranspose { groups, output_padding: settings.add(&extra) }),
    };
    settings.emit(cx, op, window, &operands, None)
}

fn pool(cx: &mut Context, kind: PoolKind, [x, kernel, stride, padding, ceil_mode]: [&Value; 5]) -> Inferred {
    let x = domain::tensor(cx, x, if kind == PoolKind::Max { Domain::Real } else { Domain::Float })?;
    let sizes = image(cx, &x)?;
    let axes = sizes.len() - 2;
    let kernel = per_axis(cx, kernel, "kernel", axes, 1)?;
    let stride = per_axis(cx, stride, "stride", axes, 1)?;
    let padding = per_axis(cx, padding, "padding", axes, 0)?;
    let ceil_mode = argument::flag(cx, ceil_mode, "ceil_mode")?;
    let mut settings = Settings::default();
    let window = settings.window(&stride, &padding, &vec![Dim::from(1); axes]);
    let op = WindowOp::Pool(Pool { kind, kernel: settings.add(&kernel), ceil_mode });
    let message = format!("a window of `{}` would hold only padding: {{left}} of it, in {{right}}", cx.operation);
    for (margin, span) in padding.into_iter().zip(kernel) {
        cx.require(Condition::new(margin, Relation::Lt, span), Code::InvalidDim, &message)?;
    }
    let pooled = settings.emit(cx, op, window, &[x], None)?;
    sizes[2..].iter().try_for_each(|size| argument::at_least(cx, size, 1, "each spatial size"))?;
    Ok(pooled)
}
