//! A product or a convolution with what follows it: operations on whole channels, a residual and an activation, in that
//! order. A product also takes the transpositions of its factors.

use cg_ir::idioms::Graph;
use cg_ir::ops::{Conv, WindowOp, Windowed};
use cg_ir::{Activation, BinaryOp, Epilogue, Native, Primitive, UnaryOp, ValueId, ops};
use cg_types::Extent;

use super::{Fusion, Region, channelwise};

/// A product, and as much of its epilogue as has been found.
#[derive(Clone)]
pub struct Found {
    /// The last is the result so far.
    pub parts: Vec<ValueId>,
    /// The position of the columns or the channels in its shape.
    pub axis: usize,
    /// The operands of [`Epilogue::TERMS`].
    pub terms: [Option<ValueId>; Epilogue::TERMS.len()],
}

pub fn fuse(region: &mut Region, product: ValueId) -> Option<Fusion> {
    let (primitive, operands) = region.primitive(product).filter(|_| region.is_f32(product))?;
    let (primitive, or_zero) =
        if let Primitive::OrZero(ops::OrZero(of)) = primitive { (&**of, true) } else { (primitive, false) };
    let axis = match (primitive, &region.values.shape(*operands.get(1)?)?.0[..]) {
        (Primitive::MatMul, [.., Extent::Dim(_), Extent::Dim(_)]) => region.values.shape(product)?.position(-1)?,
        (Primitive::Windowed(Windowed { op: WindowOp::Conv(_), is_dynamic: false, .. }), _) if !or_zero => {
            region.values.shape(product)?.position(1)?
        }
        _ => return None,
    };
    let mut found = Found { parts: vec![product], axis, terms: [operands.get(2).copied(), None, None, None, None] };
    channelwise::take(region, &mut found);
    let residual = found.take_residual(region);
    let activation = if or_zero { None } else { found.take_activation(region) };

    let Found { parts, terms, .. } = found;
    let epilogue = Epilogue { terms: terms.map(|term| term.is_some()), residual: residual.is_some(), activation };
    let (kernel, factors) = match primitive {
        Primitive::Windowed(Windowed { op: WindowOp::Conv(Conv { groups }), window, .. }) => {
            (Native::Conv { window: window.clone(), groups: *groups, epilogue }, [operands[0], operands[1]])
        }
        _ => {
            let originals = [0, 1].map(|factor| before_swap(region, operands[factor]));
            let factors = [0, 1].map(|factor| originals[factor].unwrap_or(operands[factor]));
            (Native::Linear { swapped: originals.map(|it| it.is_some()), or_zero, epilogue }, factors)
        }
    };
    let inputs = factors.into_iter().chain(terms.into_iter().flatten()).chain(residual).collect();
    (parts.len() > 1 || factors != operands[..2]).then_some(Fusion { parts, kernel, inputs })
}

/// What a factor was before its last two axes were swapped, if that is how it was made.
pub fn before_swap(region: &Region, factor: ValueId) -> Option<ValueId> {
    let (primitive, inputs) = region.primitive(factor)?;
    let shape = region.values.shape(inputs[0])?;
    (primitive.permutation(shape)? == Primitive::SwapAxes(ops::SwapAxes(-1, -2)).permutation(shape)?)
        .then_some(inputs[0])
}

pub fn activation(kernel: &Native) -> Option<Activation> {
    match kernel {
        Native::Gelu { approximate } => Some(Activation::Gelu { approximate: *approximate }),
        Native::Relu => Some(Activation::Relu),
        Native::Sigmoid => Some(Activation::Sigmoid),
        Native::Silu => Some(Activation::Silu),
        _ => None,
    }
}

/// An operation that combines a value with another and keeps its shape.
pub struct Combination {
    pub op: BinaryOp,
    pub other: ValueId,
    /// Whether the other comes first, and that matters.
    pub is_reversed: bool,
    pub result: ValueId,
}

/// What the only reader of a value does with it.
pub fn combination(region: &Region, value: ValueId) -> Option<Combination> {
    let result = region.only_reader(value).filter(|&result| region.values.have_same_shape(result, value))?;
    let (&Primitive::Binary(op), &[a, b]) = region.primitive(result)? else { return None };
    let is_reversed = b == value && !matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Maximum);
    Some(Combination { op, other: if a == value { b } else { a }, is_reversed, result })
}

impl Found {
    pub fn result(&self) -> ValueId {
        self.parts[self.parts.len() - 1]
    }

    pub fn take_residual(&mut self, region: &mut Region) -> Option<ValueId> {
        let next = combination(region, self.result())?;
        match next.op {
            BinaryOp::Add => {}
            // A step of gradient descent.
            BinaryOp::Sub
                if next.is_reversed
                    && let [.., scale, None] = &mut self.terms =>
            {
                let factor = scale.unwrap_or_else(|| region.scalar(1.0));
                *scale = Some(region.negated(factor));
            }
            _ => return None,
        }
        self.parts.push(next.result);
        Some(next.other)
    }

    pub fn take_activation(&mut self, region: &Region) -> Option<Activation> {
        let result = region.only_reader(self.result())?;
        let activation = match (region.native(result), combination(region, self.result())) {
            (Some((kernel, _)), _) => activation(kernel)?,
            (_, Some(Combination { op: BinaryOp::Maximum, other, .. })) => {
                region.values.number(other).filter(|number| number.to_bits() == 0).map(|_| Activation::Relu)?
            }
            _ => region.unary(UnaryOp::Tanh, result).map(|_| Activation::Tanh)?,
        };
        self.parts.push(result);
        if let (Activation::Relu, Some(cap)) = (activation, combination(region, result))
            && (cap.op, region.values.number(cap.other)) == (BinaryOp::Minimum, Some(6.0))
        {
            self.parts.push(cap.result);
            return Some(Activation::Relu6);
        }
        Some(activation)
    }
}
