//! The primitives that slide a window over the spatial axes of `[batch, channels, …]`, as ONNX's do.

mod conv;
mod conv_transpose;
mod pool;

pub use conv::Conv;
pub use conv_transpose::ConvTranspose;
pub use pool::{Pool, PoolKind};

use super::SwapAxes;
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Windowed {
    pub op: WindowOp,
    pub window: Window,
    /// Whether dims set it up. Each number in it is then a position in one more input, an `i64` vector that comes last.
    pub is_dynamic: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WindowOp {
    Conv(Conv),
    ConvTranspose(ConvTranspose),
    Pool(Pool),
}

/// One entry for each spatial axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub stride: Vec<usize>,
    pub dilation: Vec<usize>,
    /// Before and after.
    pub padding: Vec<(usize, usize)>,
}

/// Turns the numbers in a [`Windowed`] into sizes. It holds the vector that they are positions in, if there is one.
#[derive(Clone, Copy, Default)]
pub struct Numbers<'a>(pub Option<&'a [Dim]>);

/// How a window moves along one spatial axis.
#[derive(Clone)]
pub struct Slide {
    pub taps: Dim,
    pub stride: Dim,
    pub dilation: Dim,
    pub before: Dim,
    pub after: Dim,
}

impl Numbers<'_> {
    pub fn get(self, number: usize) -> Dim {
        self.0.map_or_else(|| Dim::from(number as i64), |table| table[number].clone())
    }

    pub fn all(self, numbers: &[usize]) -> Vec<Dim> {
        numbers.iter().map(|&number| self.get(number)).collect()
    }
}

impl Slide {
    pub fn span(&self) -> Dim {
        (&self.taps - Dim::from(1)) * &self.dilation + Dim::from(1)
    }

    /// How many windows an axis of this size has. `ceil_mode` adds one that overhangs the end, unless it would start
    /// past the input.
    pub fn windows(&self, size: &Dim, ceil_mode: bool) -> Dim {
        let (one, room) = (Dim::from(1), size + &self.before + &self.after - self.span());
        let last_start = match ceil_mode {
            true => (room + &self.stride - &one).minimum(&(size + &self.before - &one)),
            false => room,
        };
        last_start.floor_div(&self.stride) + one
    }

    /// How far this many windows reach, padding included.
    pub fn reach(&self, windows: &Dim) -> Dim {
        (windows - Dim::from(1)) * &self.stride + self.span()
    }

    /// The size of an axis that has this many windows, and `extra` elements after them.
    pub fn size_with(&self, windows: &Dim, extra: &Dim) -> Dim {
        self.reach(windows) + extra - &self.before - &self.after
    }

    /// [`Slide::windows`], of which there must be one. The first of `cited` is the size of the axis.
    fn fitted(&self, axis: usize, ceil_mode: bool, cited: &[Size], solver: &mut dyn Solver) -> Fit<Dim> {
        let (size, overhang) = (cited[0].1, if ceil_mode { &self.stride - Dim::from(1) } else { Dim::from(0) });
        let fits = Condition::new(self.span(), Relation::Le, size + &self.before + &self.after + overhang);
        let message = format_args!(
            "the window of `{{op}}` spans {{left}} on axis {axis}, but the input has only {{right}} there, with its padding"
        );
        solver.require(fits, Code::ShapeMismatch, cited, message)?;
        Ok(self.windows(size, ceil_mode))
    }
}

impl Window {
    pub fn slide(&self, axis: usize, taps: Dim, numbers: Numbers) -> Slide {
        let (before, after) = self.padding[axis];
        let [stride, dilation, before, after] =
            [self.stride[axis], self.dilation[axis], before, after].map(|number| numbers.get(number));
        Slide { taps, stride, dilation, before, after }
    }

    /// The settings that are not the defaults.
    pub(crate) fn settings(&self, groups: usize) -> Vec<String> {
        let Window { stride, dilation, padding } = self;
        let steps =
            |name: &str, steps: &[usize]| steps.iter().any(|&step| step != 1).then(|| format!("{name} = {steps:?}"));
        let padding = padding.iter().any(|&widths| widths != (0, 0)).then(|| format!("padding = {padding:?}"));
        let groups = (groups != 1).then(|| format!("groups = {groups}"));
        [steps("stride", stride), padding, steps("dilation", dilation), groups].into_iter().flatten().collect()
    }
}

impl Windowed {
    /// The same with the numbers that its positions address in `settings`.
    pub fn with_settings(mut self, settings: &[usize]) -> Windowed {
        let own: Vec<&mut usize> = match &mut self.op {
            WindowOp::Conv(Conv { groups }) => vec![groups],
            WindowOp::ConvTranspose(op) => op.output_padding.iter_mut().chain([&mut op.groups]).collect(),
            WindowOp::Pool(op) => op.kernel.iter_mut().collect(),
        };
        let Window { stride, dilation, padding } = &mut self.window;
        let padding = padding.iter_mut().flat_map(|(before, after)| [before, after]);
        for number in stride.iter_mut().chain(dilation).chain(padding).chain(own) {
            *number = settings[*number];
        }
        Windowed { is_dynamic: false, ..self }
    }

    /// Its inputs without the settings, and those.
    pub fn split<'a, T>(&self, inputs: &'a [T]) -> (&'a [T], Option<&'a T>) {
        let (operands, settings) = inputs.split_at(inputs.len() - usize::from(self.is_dynamic));
        (operands, settings.first())
    }

    /// The part of the shape rule that gives the output's channels. The ranks of `operands` are known to fit.
    pub fn channels(&self, operands: &[Input], numbers: Numbers, solver: &mut dyn Solver) -> Fit<Dim> {
        match &self.op {
            WindowOp::Conv(op) => conv::channels(operands, &numbers.get(op.groups), false, solver),
            WindowOp::ConvTranspose(op) => conv::channels(operands, &numbers.get(op.groups), true, solver),
            WindowOp::Pool(_) => Ok(operands[0].shape.size(1).clone()),
        }
    }

    /// The output's size on a spatial axis.
    fn size(&self, axis: usize, operands: &[Input], numbers: Numbers, solver: &mut dyn Solver) -> Fit<Dim> {
        let size = (0, operands[0].shape.size(axis + 2));
        if let WindowOp::Pool(op) = &self.op {
            let slide = self.window.slide(axis, numbers.get(op.kernel[axis]), numbers);
            return slide.fitted(axis + 2, op.ceil_mode, &[size], solver);
        }
        let taps = operands[1].shape.size(axis + 2);
        at_least(taps, 1, "the size of its kernel", solver)?;
        let (slide, cited) = (self.window.slide(axis, taps.clone(), numbers), [size, (1, taps)]);
        match &self.op {
            WindowOp::ConvTranspose(op) => op.size(axis, &slide, numbers, &cited, solver),
            _ => slide.fitted(axis + 2, false, &cited, solver),
        }
    }
}

impl Operation for Windowed {
    fn name(&self) -> String {
        match &self.op {
            WindowOp::Conv(_) => "conv".into(),
            WindowOp::ConvTranspose(_) => "conv_transpose".into(),
            WindowOp::Pool(op) => op.name().into(),
        }
    }

    fn settings(&self) -> Vec<String> {
        match &self.op {
            _ if self.is_dynamic => Vec::new(),
            WindowOp::Conv(Conv { groups }) | WindowOp::ConvTranspose(ConvTranspose { groups, .. }) => {
                self.window.settings(*groups)
            }
            WindowOp::Pool(op) => op.settings(&self.window),
        }
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let ((operands, settings), rank) = (self.split(inputs), self.window.stride.len() + 2);
        if let Some(wrong) = operands.iter().take(2).position(|operand| operand.shape.rank() != Some(rank)) {
            return Err(solver.reject(Flaw::Rank(wrong), format_args!("a tensor with {rank} axes")));
        }
        let table = match settings.map(|settings| settings.contents.as_ref().and_then(Shape::dims)) {
            Some(None) => return Ok(operands[0].shape.blurred()),
            table => table.flatten(),
        };
        let numbers = Numbers(table.as_deref());
        let mut sizes = vec![operands[0].shape.size(0).clone(), self.channels(operands, numbers, solver)?];
        for axis in 0..rank - 2 {
            sizes.push(self.size(axis, operands, numbers, solver)?);
        }
        Ok(Shape::of(sizes))
    }

    fn effects(&self, site: &Site) -> Effects {
        // Any size of batch will do.
        let image = site.inputs[0].shape.0.get(1..).unwrap_or_default();
        let others_are_checked = site.inputs[1..].iter().all(|input| Site::are_checked(&input.shape.0));
        Effects::guarded_if(!self.is_dynamic && Site::are_checked(image) && others_are_checked)
    }

    fn pull_back(&self, back: &mut Pullback) {
        let (operands, settings) = self.split(back.inputs);
        let mut linear = operands.to_vec();
        match (&self.op, operands) {
            // Once a guide settles which element each window takes, that is linear too.
            (WindowOp::Pool(Pool { kind: PoolKind::Max, .. }), &[x]) => linear.push(x),
            (_, &[_, _, bias]) => {
                linear.pop();
                back.give(bias, |back| {
                    let (swap, storage) = (Primitive::SwapAxes(SwapAxes(1, -1)), back.build.storage(bias));
                    let channels_last = back.build.unranked(swap, vec![back.cotangent], storage);
                    back.summed_to(channels_last, bias)
                });
            }
            _ => {}
        }
        linear.extend(settings);
        back.multilinear(&Primitive::Windowed(self.clone()), &linear);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        if !batch.shares_from(1) {
            return (!self.is_dynamic || batch.shares_from(batch.inputs.len() - 1)).then_some(Batched::OneByOne);
        }
        let x = batch.inputs[0].value;
        let inputs = [&[batch.merged(x)], &batch.values()[1..]].concat();
        let all = batch.build.apply(batch.primitive.clone(), &inputs);
        let (count, rest) = (batch.build.size(x, 1), batch.build.sizes_after(all, 1));
        let shape = batch.build.prefixed(&[batch.size, count], rest);
        batch.give(Primitive::Reshape, vec![all, shape])
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input == 0 || !matches!(self.op, WindowOp::Pool(_))
    }

    fn is_product(&self) -> bool {
        !matches!(self.op, WindowOp::Pool(_))
    }

    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        match self.op {
            WindowOp::Conv(_) => Conv::flops(output, &inputs[1]),
            WindowOp::ConvTranspose(_) => Conv::flops(&inputs[0], &inputs[1]),
            WindowOp::Pool(_) => elements(&inputs[0]).max(elements(output)),
        }
    }
}
