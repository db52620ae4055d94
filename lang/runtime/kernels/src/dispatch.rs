//! From an operation of the IR to its kernel.

use cg_ir::{Activation, Native, Primitive, ops};
use cg_tensor::resolve_axis;
use cg_types::DType;
use smallvec::SmallVec;

use crate::arguments::Arguments;
use crate::derived::derived;
use crate::epilogue::Ending;
use crate::movement::{self, along_axis};
use crate::network::Scoring;
use crate::or_zero::product_or_zero;
use crate::window::bytes::{self, Bytes, Rescaling};
use crate::{
    Context, Result, Tensor, adjoint, algebra, bags, create, elementwise, forest, index, matmul, narrow, network,
    quantise, reduce, sort, suppression, window,
};

/// A node's inputs, in the IR's order. The parts of a list count one by one. They are passed by value, so that a kernel
/// can write its result over a tensor that nothing else holds.
pub type Inputs = SmallVec<[Tensor; 3]>;

/// Applies a primitive. `dtype` is the output's element type.
pub fn run(context: &Context, primitive: &Primitive, inputs: Inputs, dtype: DType) -> Result<Tensor> {
    narrow::admit(primitive, &inputs)?;
    let inputs = &mut Arguments::new(inputs);
    match primitive {
        // The `abs` of a variable that may be complex keeps the variable's type.
        Primitive::Unary(op) => movement::cast(context, elementwise::unary(context, *op, inputs.tensor()?)?, dtype),
        Primitive::Binary(op) => elementwise::binary(context, *op, inputs.tensor()?, inputs.tensor()?),
        Primitive::Select => elementwise::select(context, inputs.tensor()?, inputs.tensor()?, inputs.tensor()?),
        Primitive::Cast => narrow::cast(context, inputs.tensor()?, dtype),
        Primitive::Quantise(ops::Quantise(format)) => quantise::quantise(context, inputs.tensor()?, *format),
        Primitive::BitCast => movement::bit_cast(context, inputs.tensor()?, dtype),
        Primitive::StopGradient => inputs.tensor(),

        Primitive::Iota => create::iota(context, inputs.size()?),
        Primitive::Random(distribution) => {
            create::random(context, *distribution, &inputs.shape()?, inputs.integer()? as i64, dtype)
        }

        Primitive::Reduce(ops::Reduce { kind, axes, keepdims }) => {
            reduce::reduce(context, *kind, inputs.tensor()?, axes.as_deref(), *keepdims)
        }
        Primitive::CumSum(ops::CumSum { axis }) => along_axis(inputs.tensor()?, *axis, |x| reduce::cumsum(context, &x)),
        Primitive::ArgSort(ops::ArgSort { axis, descending }) => {
            along_axis(inputs.tensor()?, *axis, |x| sort::argsort(context, &x, *descending, None))
        }
        Primitive::TopK => sort::argsort(context, &inputs.tensor()?, true, Some(inputs.size()?)),
        Primitive::NonZero => index::nonzero(context, inputs.tensor()?),

        Primitive::Shape(ops::ShapeOf { skip_front, skip_back }) => {
            create::shape_of(&inputs.tensor()?, *skip_front, *skip_back)
        }
        Primitive::Size(ops::SizeOf { axis }) => {
            let x = inputs.tensor()?;
            Ok(Tensor::scalar(x.shape()[resolve_axis(*axis, x.rank())?] as i64))
        }
        Primitive::Reshape => movement::reshape(context, inputs.tensor()?, &inputs.shape()?),
        Primitive::Transpose(ops::Transpose(None)) => Ok(inputs.tensor()?.transposed()),
        Primitive::Transpose(ops::Transpose(Some(order))) => inputs.tensor()?.permuted(order),
        Primitive::SwapAxes(ops::SwapAxes(first, second)) => movement::swap_axes(inputs.tensor()?, *first, *second),
        Primitive::Broadcast => movement::broadcast(inputs.tensor()?, &inputs.shape()?),
        Primitive::Concat(ops::Concat { axis }) => movement::concat(context, inputs.rest(), *axis),
        Primitive::Stack(ops::Stack { axis }) => movement::stack(context, inputs.rest(), *axis),
        Primitive::Pad => {
            movement::pad(context, &inputs.tensor()?, &inputs.shape()?, &inputs.shape()?, inputs.tensor()?)
        }

        Primitive::Index(ops::Index(subscripts)) => index::index(context, inputs.tensor()?, subscripts, inputs),
        Primitive::Update(ops::Update(subscripts)) => {
            index::update(context, inputs.tensor()?, inputs.tensor()?, subscripts, inputs)
        }
        Primitive::AddAt(ops::AddAt(subscripts)) => {
            index::add_at(context, inputs.tensor()?, inputs.tensor()?, subscripts, inputs)
        }
        Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis }) => {
            index::take_along_axis(context, &inputs.tensor()?, inputs.tensor()?, *axis)
        }

        Primitive::MatMul => matmul::matmul(context, inputs.tensor()?, inputs.tensor()?),
        Primitive::Linalg(op) => algebra::linalg(context, *op, inputs.rest()),
        Primitive::Fft(ops::Fft { inverse }) => algebra::fft(context, inputs.tensor()?, *inverse),
        Primitive::Windowed(op) => window::run(context, op, inputs),

        Primitive::Adjoint(ops::Adjoint { of, operand }) => {
            adjoint::adjoint(context, of, *operand, inputs.tensor()?, inputs)
        }
        Primitive::OrZero(ops::OrZero(product)) => {
            let (a, b, settings) = (inputs.tensor()?, inputs.tensor()?, inputs.optional());
            product_or_zero(context, a, b, &|a, b| {
                let dtype = a.dtype();
                run(context, product, [a, b].into_iter().chain(settings.clone()).collect(), dtype)
            })
        }
        Primitive::Compact => movement::compact(context, inputs.tensor()?),
        Primitive::SumTo => adjoint::sum_to(context, inputs.tensor()?, &inputs.shape()?),
        Primitive::LastPicks(ops::LastPicks(subscripts)) => index::last_picks(context, subscripts, inputs),
        Primitive::Cofactors(ops::Cofactors { axes }) => {
            adjoint::cofactors(context, inputs.tensor()?, inputs.rest(), axes.as_deref())
        }
    }
}

/// Whether [`run_native`] has a kernel for this element type, so that a caller need not keep the inputs for the body.
pub fn has_native(context: &Context, native: &Native, dtype: DType) -> bool {
    !context.is_reference()
        && (dtype.wide() == DType::F32
            || matches!(
                native,
                Native::Chain(_) | Native::ByteProduct | Native::Quantised { .. } | Native::Suppression
            ))
}

/// Applies a composite operation's own kernel, or gives `None` where [`has_native`] is false and its body has to run.
pub fn run_native(context: &Context, native: &Native, mut inputs: Inputs, dtype: DType) -> Result<Option<Tensor>> {
    if !has_native(context, native, dtype) {
        return Ok(None);
    }
    if let Native::Chain(links) = native {
        return movement::cast(context, elementwise::chain(context, links, &mut inputs)?, dtype).map(Some);
    }
    if let Native::Decoding { ref links, weight } = *native {
        let (mut operands, decode) = (inputs.clone(), || elementwise::chain(context, links, &mut inputs));
        return derived(&operands.remove(weight), &operands, links, decode).map(|it| Some(Tensor::clone(&it)));
    }
    let inputs = &mut Arguments::new(inputs);
    match native {
        Native::ByteProduct => return bytes::product(context, Bytes::new(inputs)?, Rescaling::none()).map(Some),
        Native::Quantised { conv, epilogue } => {
            let (factors, rescaling) = (Bytes::new(inputs)?, Rescaling::new(*epilogue, inputs, dtype)?);
            return match conv {
                Some((window, groups)) => bytes::conv(context, factors, window, *groups, rescaling).map(Some),
                None => bytes::product(context, factors, rescaling).map(Some),
            };
        }
        Native::Suppression => return suppression::suppress(context, inputs).map(Some),
        _ => {}
    }
    let x = inputs.tensor()?;
    x.expect_dtype(dtype)?;
    let result = match *native {
        Native::Softmax { axis } => along_axis(x, axis, |x| network::softmax(context, x)),
        Native::LogSoftmax { axis } => along_axis(x, axis, |x| network::log_softmax(context, x)),
        Native::LayerNorm => {
            network::normalize(context, x, inputs.tensor()?, Some(inputs.tensor()?), inputs.number()?.to_f64() as f32)
        }
        Native::RmsNorm => network::normalize(context, x, inputs.tensor()?, None, inputs.number()?.to_f64() as f32),
        Native::Gelu { approximate } => network::activate(context, x, Activation::Gelu { approximate }),
        Native::Relu => network::activate(context, x, Activation::Relu),
        Native::Sigmoid => network::activate(context, x, Activation::Sigmoid),
        Native::Silu => network::activate(context, x, Activation::Silu),
        Native::Attention { causal } => {
            let operands = [x, inputs.tensor()?, inputs.tensor()?];
            network::attention(context, operands, Scoring::Visible { causal }, inputs.optional())
        }
        Native::ScaledAttention => {
            let (operands, scale) = ([x, inputs.tensor()?, inputs.tensor()?], inputs.number()?.to_f64() as f32);
            network::attention(context, operands, Scoring::Added { scale }, inputs.optional())
        }
        Native::Linear { swapped, or_zero, epilogue } => {
            let factor = |it, is_swapped| if is_swapped { movement::swap_axes(it, -1, -2) } else { Ok(it) };
            let (a, b) = (factor(x, swapped[0])?, factor(inputs.tensor()?, swapped[1])?);
            matmul::linear(context, a, b, or_zero, Ending::new(epilogue, inputs, dtype)?)
        }
        Native::Conv { ref window, groups, epilogue } => {
            window::fused_conv(context, (x, inputs.tensor()?, Ending::new(epilogue, inputs, dtype)?), window, groups)
        }
        Native::CodedLinear { bits, may_round } => matmul::coded_linear(context, x, bits, may_round, inputs),
        Native::Bags => bags::bag_sums(context, x, inputs),
        Native::Forest => forest::leaf_sums(context, x, inputs),
        Native::Chain(_)
        | Native::Decoding { .. }
        | Native::ByteProduct
        | Native::Quantised { .. }
        | Native::Suppression => {
            unreachable!("its first input need not be of its own type")
        }
    };
    result.map(Some)
}
