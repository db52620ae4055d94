//! Elementwise kernels. An operation is a [`Loop`] over packed tiles, and a [`Program`] runs one or a chain of them.

mod binary;
mod program;
mod unary;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cg_ir::{BinaryOp, Link, UnaryOp};
use cg_tensor::{Shape, broadcast_shapes, ensure};
use cg_types::DType;
use program::Program;
use smallvec::SmallVec;

use crate::convert::domain;
use crate::error::undefined_op;
use crate::reader::TILE;
use crate::simd::vectorized;
use crate::{Context, Element, Number, Result, Tensor};

const MOST_OPERANDS: usize = 3;

/// The operands of a loop: aligned, and with as many elements as its output. Those that it does not take are empty.
type Tiles<'a> = [&'a [u8]; MOST_OPERANDS];

type Apply = fn(Tiles, &mut [u8]) -> Result<()>;

#[derive(Clone, Copy)]
struct Loop {
    inputs: [DType; MOST_OPERANDS],
    output: DType,
    apply: Apply,
}

/// A loop from an expression in one or two operands. It is compiled for each instruction set unless it is marked
/// `scalar`, which is for expressions that cannot be vectorised anyway.
macro_rules! each {
    (scalar |$($x:ident),+: $T:ty| -> $U:ty { $value:expr }) => {
        Loop::new::<$T, $U>(|tiles, output| {
            each!(@ tiles, output, $($x),+: $T, $U, $value);
            Ok(())
        })
    };
    (|$($x:ident),+: $T:ty| -> $U:ty { $value:expr }) => {
        Loop::new::<$T, $U>(|tiles, output| {
            $crate::simd::vectorized(#[inline(always)] || each!(@ tiles, output, $($x),+: $T, $U, $value));
            Ok(())
        })
    };
    (@ $tiles:ident, $output:ident, $x:ident: $T:ty, $U:ty, $value:expr) => {
        $crate::elementwise::map_tile::<$T, $U>($tiles, $output, #[inline(always)] |$x| $value)
    };
    (@ $tiles:ident, $output:ident, $a:ident, $b:ident: $T:ty, $U:ty, $value:expr) => {
        $crate::elementwise::zip_tiles::<$T, $U>($tiles, $output, #[inline(always)] |$a, $b| $value)
    };
}

use each;

#[inline(always)]
fn map_tile<T: Pod, U: Pod>([x, ..]: Tiles, output: &mut [u8], function: impl Fn(T) -> U) {
    for (output, &x) in cast_slice_mut(output).iter_mut().zip(cast_slice(x)) {
        *output = function(x);
    }
}

#[inline(always)]
fn zip_tiles<T: Pod, U: Pod>([a, b, _]: Tiles, output: &mut [u8], function: impl Fn(T, T) -> U) {
    for ((output, &a), &b) in cast_slice_mut(output).iter_mut().zip(cast_slice(a)).zip(cast_slice(b)) {
        *output = function(a, b);
    }
}

fn select_tiles<T: Pod>([condition, a, b]: Tiles, output: &mut [u8]) -> Result<()> {
    let choices = condition.iter().zip(cast_slice::<u8, T>(a).iter().zip(cast_slice::<u8, T>(b)));
    vectorized(
        #[inline(always)]
        || {
            for (output, (&condition, (&a, &b))) in cast_slice_mut(output).iter_mut().zip(choices) {
                *output = std::hint::select_unpredictable(condition != 0, a, b);
            }
        },
    );
    Ok(())
}

pub fn unary(context: &Context, op: UnaryOp, x: Tensor) -> Result<Tensor> {
    let (kernel, dtype) = unary_loop(context, op, x.dtype())?;
    kernel.run(context, &mut [x], dtype)
}

pub fn binary(context: &Context, op: BinaryOp, a: Tensor, b: Tensor) -> Result<Tensor> {
    let (kernel, dtype) = binary_loop(context, op, [a.dtype(), b.dtype()], Some(&b))?;
    kernel.run(context, &mut [a, b], dtype)
}

pub fn select(context: &Context, condition: Tensor, a: Tensor, b: Tensor) -> Result<Tensor> {
    let (kernel, dtype) = select_loop([condition.dtype(), a.dtype(), b.dtype()])?;
    kernel.run(context, &mut [condition, a, b], dtype)
}

pub fn chain(context: &Context, links: &[Link], inputs: &mut [Tensor]) -> Result<Tensor> {
    // Only a cast reads a quantised input.
    for x in inputs.iter_mut().filter(|x| x.format().is_some()) {
        *x = crate::movement::copy(context, x, DType::F32)?;
    }
    let mut program = Program::new(inputs);
    let mut values: SmallVec<[usize; 16]> = (0..inputs.len()).collect();
    for &link in links {
        let dtype = |operand: usize| program.dtype(values[operand]);
        let ((kernel, dtype), operands): (_, &[usize]) = match link {
            Link::Unary(op, x) => (unary_loop(context, op, dtype(x))?, &[values[x]]),
            Link::Binary(op, a, b) => {
                (binary_loop(context, op, [a, b].map(dtype), inputs.get(b))?, &[values[a], values[b]])
            }
            Link::Select(condition, a, b) => {
                (select_loop([condition, a, b].map(dtype))?, &[values[condition], values[a], values[b]])
            }
            Link::Activate(activation, x) => {
                ensure!(dtype(x).wide() == DType::F32, Unsupported, "{activation:?} has no kernel for {}", dtype(x));
                values.push(program.activate(activation, values[x]));
                continue;
            }
            Link::Cast(dtype, x) => {
                values.push(program.cast(values[x], dtype));
                continue;
            }
        };
        values.push(program.apply(kernel, operands, dtype));
    }
    program.run(context, inputs, values[values.len() - 1], &common_shape(inputs)?)
}

fn common_shape(operands: &[Tensor]) -> Result<Shape> {
    operands.iter().try_fold(Shape::new(), |shape, operand| broadcast_shapes(&shape, operand.shape()))
}

/// With the element type of its result, as are those below.
fn unary_loop(context: &Context, op: UnaryOp, dtype: DType) -> Result<(Loop, DType)> {
    let kernel = unary::find(op, working_type(context, dtype)).ok_or_else(|| undefined_op(op, dtype))?;
    let output = match op {
        UnaryOp::IsNan | UnaryOp::IsInf => DType::Bool,
        UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag => dtype.real(),
        _ => dtype,
    };
    Ok((kernel, output))
}

/// `b` is the second operand, if that is at hand.
fn binary_loop(
    context: &Context,
    op: BinaryOp,
    [dtype, other]: [DType; 2],
    b: Option<&Tensor>,
) -> Result<(Loop, DType)> {
    ensure!(other == dtype, StorageMismatch, "expected {dtype}, found {other}");
    let domain = working_type(context, dtype);
    let exponent = b.filter(|_| op == BinaryOp::Pow).and_then(Tensor::item);
    let kernel =
        exponent.and_then(|exponent| binary::small_power(exponent, domain)).or_else(|| binary::find(op, domain));
    let kernel = kernel.ok_or_else(|| undefined_op(op, dtype))?;
    Ok((kernel, if kernel.output == DType::Bool { DType::Bool } else { dtype }))
}

fn select_loop(inputs @ [condition, dtype, other]: [DType; 3]) -> Result<(Loop, DType)> {
    ensure!(condition == DType::Bool, StorageMismatch, "expected bool, found {condition}");
    ensure!(other == dtype, StorageMismatch, "expected {dtype}, found {other}");
    let apply = match dtype.size() {
        1 => select_tiles::<u8>,
        2 => select_tiles::<u16>,
        4 => select_tiles::<u32>,
        8 => select_tiles::<u64>,
        _ => select_tiles::<[u64; 2]>,
    };
    Ok((Loop { inputs, output: dtype, apply }, dtype))
}

/// One operation on two numbers of the type that the reference path holds `dtype` in.
pub fn combine(op: BinaryOp, dtype: DType, a: Number, b: Number) -> Result<Number> {
    let kernel = binary::find(op, exact_type(dtype)).ok_or_else(|| undefined_op(op, dtype))?;
    kernel.apply_once([a, b].into_iter())
}

fn working_type(context: &Context, dtype: DType) -> DType {
    if context.is_reference() { exact_type(dtype) } else { domain(dtype) }
}

/// The reference path works in double precision, and rounds once.
fn exact_type(dtype: DType) -> DType {
    if dtype.is_float() { DType::F64 } else { domain(dtype) }
}

impl Loop {
    fn new<T: Element, U: Element>(apply: Apply) -> Loop {
        Loop { inputs: [T::DTYPE; _], output: U::DTYPE, apply }
    }

    fn run(self, context: &Context, operands: &mut [Tensor], dtype: DType) -> Result<Tensor> {
        if operands.iter().all(|operand| operand.rank() == 0) {
            let numbers = operands.iter().map(|operand| operand.number_at(operand.layout().offset));
            return Ok(Tensor::from_number(dtype, self.apply_once(numbers)?));
        }
        if let Some(tiles) = self.as_tiles(operands).filter(|_| self.output == dtype && !context.is_reference()) {
            return context.build(dtype, operands[0].shape(), |output| (self.apply)(tiles, output));
        }
        let shape = common_shape(operands)?;
        if context.is_reference() {
            let layouts = operands.iter().map(|operand| operand.layout().broadcast(&shape));
            let layouts = layouts.collect::<Result<Vec<_>>>()?;
            return context.tabulate(dtype, &shape, &mut |index| {
                self.apply_once(operands.iter().zip(&layouts).map(|(x, layout)| x.number_at(layout.position(index))))
            });
        }
        let mut program = Program::new(operands);
        let result = program.apply(self, &[0, 1, 2][..operands.len()], dtype);
        program.run(context, operands, result, &shape)
    }

    /// Small operands that the loop can take as they are. For these, setting up would cost more than the work.
    fn as_tiles(self, operands: &[Tensor]) -> Option<Tiles<'_>> {
        let mut tiles = Tiles::default();
        for ((tile, x), wanted) in tiles.iter_mut().zip(operands).zip(self.inputs) {
            let is_tile = x.dtype() == wanted && x.shape() == operands[0].shape() && x.layout().is_contiguous();
            *tile = (is_tile && x.len() <= TILE / 4).then(|| x.elements().ok())??;
        }
        Some(tiles)
    }

    fn apply_once(self, operands: impl Iterator<Item = Number>) -> Result<Number> {
        let (mut inputs, mut output) = ([[0u64; 2]; MOST_OPERANDS], [0u64; 2]);
        let mut tiles = Tiles::default();
        for (at, (number, input)) in operands.zip(&mut inputs).enumerate() {
            let input = &mut cast_slice_mut(input)[..self.inputs[at].size()];
            number.write(self.inputs[at], input);
            tiles[at] = input;
        }
        let output = &mut cast_slice_mut(&mut output)[..self.output.size()];
        (self.apply)(tiles, output)?;
        Ok(Number::read(self.output, output))
    }
}
