//! Layers, written as the optimiser looks for them, and gradients.

use cg_types::DType::Bool;

use super::size::{Size, listed, replaced};
use super::{Program, Rule, Step, Value, mentions};

pub const RULES: &[Rule] = &[linear, conv, conv, conv_transpose, pool, pool, normalise, attention, gradient, gradient];

/// Follows a layer with a residual or an activation, or neither.
fn finish(program: &mut Program, layer: String, x: &Value, shape: &[Size]) -> Option<Step> {
    let step = |text| Step::new(text, x.dtype, shape).rounding();
    Some(match program.random.usize(..4) {
        0 => step(format!("relu({layer})")).kinked(),
        1 => step(format!("gelu({layer})")),
        2 => step(format!("{layer} + {}", program.partner(x.dtype, shape)?.name)),
        _ => step(layer),
    })
}

fn linear(program: &mut Program, x: &Value) -> Option<Step> {
    let (inner, outer) = (x.shape.last().filter(|_| x.dtype.is_float())?.clone(), [program.size()]);
    let (w, bias) = (program.partner(x.dtype, &[inner, outer[0].clone()])?, program.partner(x.dtype, &outer)?.name);
    Some(finish(program, format!("$x @ $y + {bias}"), x, &replaced(&x.shape, x.rank() - 1, &outer))?.with(w, [0]))
}

/// One number for each spatial axis.
struct Window {
    kernel: Vec<i64>,
    stride: Vec<i64>,
    padding: Vec<i64>,
}

impl Window {
    fn over(program: &mut Program, x: &Value) -> Option<Window> {
        let axes = x.shape.get(2..).filter(|axes| !axes.is_empty() && x.dtype.is_float())?;
        let kernel: Vec<i64> = axes.iter().map(|size| program.random.i64(1..=3.min(size.least() + 2))).collect();
        let stride = axes.iter().map(|_| program.random.i64(1..=3)).collect();
        let padding = kernel.iter().map(|kernel| program.random.i64(0..=kernel / 2)).collect();
        Some(Window { kernel, stride, padding })
    }

    /// The result's spatial sizes, if the window fits in every trial.
    fn positions(&self, x: &Value, dilation: i64) -> Option<Vec<Size>> {
        let along = |(axis, size): (usize, &Size)| {
            let room = size.clone() + (2 * self.padding[axis] - dilation * (self.kernel[axis] - 1) - 1);
            (room.least() >= 0).then(|| room / self.stride[axis] + 1)
        };
        x.shape[2..].iter().enumerate().map(along).collect()
    }

    fn weights(&self, channels: [Size; 2]) -> Vec<Size> {
        channels.into_iter().chain(self.kernel.iter().map(|&size| size.into())).collect()
    }

    fn arguments(&self) -> String {
        format!("stride = [{}], padding = [{}]", listed(&self.stride), listed(&self.padding))
    }
}

fn conv(program: &mut Program, x: &Value) -> Option<Step> {
    let (window, dilation, groups) = (Window::over(program, x)?, program.pick(&[1, 1, 2]), program.pick(&[1, 1, 2]));
    let filters = program.size() * groups;
    let shape = [vec![x.shape[0].clone(), filters.clone()], window.positions(x, dilation)?].concat();
    let w = program.partner(x.dtype, &window.weights([filters.clone(), x.shape[1].clone()]))?;
    let bias = if program.random.bool() { program.partner(x.dtype, &[filters])?.name } else { "none".to_owned() };
    let input = if groups == 1 { "$x" } else { "concat([$x, -$x], axis = 1)" };
    let layer = format!("conv({input}, $y, {bias}, {}, dilation = {dilation}, groups = {groups})", window.arguments());
    Some(finish(program, layer, x, &shape)?.with(w, [1]))
}

fn conv_transpose(program: &mut Program, x: &Value) -> Option<Step> {
    let (window, filters) = (Window::over(program, x)?, program.size());
    let along = |(axis, size): (usize, &Size)| {
        let grown = (size.clone() - 1) * window.stride[axis] + (window.kernel[axis] - 2 * window.padding[axis]);
        (size.least() > 0 && grown.least() > 0).then_some(grown)
    };
    let spatial = x.shape[2..].iter().enumerate().map(along).collect::<Option<_>>()?;
    let w = program.partner(x.dtype, &window.weights([x.shape[1].clone(), filters.clone()]))?;
    let shape = [vec![x.shape[0].clone(), filters], spatial].concat();
    Some(finish(program, format!("conv_transpose($x, $y, {})", window.arguments()), x, &shape)?.with(w, [0]))
}

fn pool(program: &mut Program, x: &Value) -> Option<Step> {
    let window = Window::over(program, x).filter(|_| x.shape[2..].iter().all(|size| size.least() > 0))?;
    let (mut spatial, ceil_mode) = (window.positions(x, 1)?, program.random.bool());
    if ceil_mode {
        for (axis, positions) in spatial.iter_mut().enumerate() {
            let (size, stride, padding) = (x.shape[2 + axis].clone(), window.stride[axis], window.padding[axis]);
            // A window must start before the end of the input.
            let reach = (2 * padding - window.kernel[axis] + stride - 1).min(padding - 1);
            *positions = (size + reach) / stride + 1;
        }
    }
    let shape = [&x.shape[..2], &spatial].concat();
    let arguments = format!("[{}], {}, ceil_mode = {ceil_mode}", listed(&window.kernel), window.arguments());
    let step = |name| Step::new(format!("{name}($x, {arguments})"), x.dtype, &shape);
    Some(if program.random.bool() { step("max_pool").kinked() } else { step("avg_pool").rounding() })
}

/// A small `eps` would magnify rounding errors wherever a row is constant.
fn normalise(program: &mut Program, x: &Value) -> Option<Step> {
    let last = x.rank().checked_sub(1).filter(|_| x.dtype.is_float())?;
    let (text, axis) = match program.random.usize(..3) {
        0 if last > 0 => ("batch_norm($x, $y, @, @, @ * @, eps = 1.0)", 1),
        1 => ("rms_norm($x, $y, eps = 1.0)", last),
        _ => ("layer_norm($x, $y, @, eps = 1.0)", last),
    };
    let (scale, other) =
        (program.partner(x.dtype, &x.shape[axis..=axis])?, program.partner(x.dtype, &x.shape[axis..=axis])?);
    Some(Step::new(text.replace('@', &other.name), x.dtype, &x.shape).rounding().with(scale, [0]))
}

fn attention(program: &mut Program, x: &Value) -> Option<Step> {
    let rows = x.rank().checked_sub(2).filter(|_| x.dtype.is_float())?;
    let keys = program.size();
    let shape = replaced(&x.shape, rows, std::slice::from_ref(&keys));
    let (k, v) = (program.partner(x.dtype, &shape)?, program.partner(x.dtype, &shape)?.name);
    let text = match program.random.usize(..3) {
        0 => format!("softmax(tanh($x) @ swapaxes($y, -1, -2) * 0.5) @ {v}"),
        1 => format!(
            "attention(tanh($x), $y, {v}, mask = {})",
            program.partner(Bool, &[x.shape[rows].clone(), keys])?.name
        ),
        _ => format!("attention(tanh($x), $y, {v}, causal = {})", program.random.bool()),
    };
    Some(Step::new(text, x.dtype, &x.shape).rounding().with(k, [rows + 1]))
}

/// With respect to a value some steps upstream.
fn gradient(program: &mut Program, x: &Value) -> Option<Step> {
    let mut source = x.clone();
    for _ in 0..program.random.usize(1..5) {
        let Some(line) = program.lines.iter().find(|line| line.value.name == source.name).map(|line| line.written())
        else {
            break;
        };
        source = program.find(|value| value.dtype.is_float() && value.name != source.name && mentions(&line, value))?;
    }
    let step = match program.random.usize(..3) {
        0 => Step::new(format!("jvp($x, {0}, cos({0}))", source.name), x.dtype, &x.shape),
        _ => Step::new(format!("grad(sum(sin($x)), {})", source.name), source.dtype, &source.shape),
    };
    (x.dtype.is_float() && x.is_smooth).then(|| step.rounding())
}
