//! Elementwise operations on one shape, done in one pass over memory.

use std::collections::BTreeMap;

use cg_ir::{BinaryOp, Link, Native, Op, Primitive, UnaryOp, ValueId};
use cg_types::DType;

use super::{Fusion, Region, epilogue};

const LINKS: usize = 64;
/// All of a chain's inputs are in memory at once, so a long sum is cut into several.
const TENSORS: usize = 8;

pub fn fuse(region: &mut Region, result: ValueId) -> Option<Fusion> {
    // Scalars are quicker one by one, in registers.
    if region.values.shape(result)?.is_scalar() {
        return None;
    }
    link(region, result, |_| 0)?;
    let (mut parts, inputs) = gather(region, result);
    let weight = decoded_weight(region, result, &inputs);
    if parts.len() < 2 && weight.is_none() {
        return None;
    }
    parts.reverse();
    let number = |value: ValueId| inputs.iter().chain(&parts).position(|&it| it == value).expect("an input or a part");
    let links: Vec<Link> = parts.iter().map(|&part| link(region, part, number)).collect::<Option<_>>()?;
    let costliest = (0..links.len()).max_by_key(|&position| cost(links[position]))?;
    parts.swap(0, costliest);
    let kernel = if let Some(weight) = weight { Native::Decoding { links, weight } } else { Native::Chain(links) };
    Some(Fusion { parts, kernel, inputs })
}

/// Which input has the bytes of a convolution's weights, if that is the result and the others are only its scales.
fn decoded_weight(region: &Region, result: ValueId, inputs: &[ValueId]) -> Option<usize> {
    let reader = region.node(region.only_reader(result)?)?;
    let is_convolved = matches!(
        reader.op,
        Op::Composite { kernel: Some(Native::Conv { .. }), .. } | Op::Primitive(Primitive::Windowed(_))
    );
    let is_whole = |value: ValueId| region.values.have_same_shape(value, result);
    let weight =
        inputs.iter().position(|&it| matches!(region.values.dtype(it), Some(DType::I8 | DType::U8)) && is_whole(it));
    let is_alone = inputs.iter().filter(|&&it| is_whole(it)).count() == 1;
    weight.filter(|_| is_convolved && is_alone && reader.inputs.get(1) == Some(&result) && region.is_f32(result))
}

/// The parts, from the last to the first, and the inputs. A value is a part if only other parts read it.
fn gather(region: &Region, result: ValueId) -> (Vec<ValueId>, Vec<ValueId>) {
    let (mut parts, mut inputs) = (Vec::new(), Vec::new());
    // How often the chain reads each candidate. Candidates are taken latest first, so that count is then final.
    let mut waiting = BTreeMap::from([((region.position(result), result), region.read_count(result))]);
    while let Some(((_, value), reads)) = waiting.pop_last() {
        let is_tensor = |&&value: &&ValueId| region.values.rank(value) != Some(0);
        let tensors = inputs.iter().chain(waiting.keys().map(|(_, value)| value)).filter(is_tensor).count();
        let is_part = reads == region.read_count(value)
            && region.values.have_same_shape(value, result)
            && parts.len() < LINKS
            && tensors + 1 < TENSORS
            && link(region, value, |_| 0).is_some();
        match region.node(value).filter(|_| is_part) {
            Some(node) => {
                parts.push(value);
                node.inputs.iter().for_each(|&it| *waiting.entry((region.position(it), it)).or_default() += 1);
            }
            None => inputs.push(value),
        }
    }
    inputs.sort();
    (parts, inputs)
}

/// `number` gives the position of an operand in the chain.
fn link(region: &Region, value: ValueId, number: impl Fn(ValueId) -> usize) -> Option<Link> {
    let node = region.node(value)?;
    let real = |value: ValueId| region.values.dtype(value).filter(|dtype| !dtype.is_complex());
    let dtype = real(value).filter(|_| node.inputs.iter().all(|&input| real(input).is_some()))?;
    let operand = |position: usize| number(node.inputs[position]);
    Some(match &node.op {
        Op::Primitive(Primitive::Unary(op)) => Link::Unary(*op, operand(0)),
        Op::Primitive(Primitive::Binary(op)) => Link::Binary(*op, operand(0), operand(1)),
        Op::Primitive(Primitive::Select) => Link::Select(operand(0), operand(1), operand(2)),
        Op::Primitive(Primitive::Cast) => Link::Cast(dtype, operand(0)),
        Op::Composite { kernel: Some(kernel), .. } if dtype.wide() == DType::F32 => {
            Link::Activate(epilogue::activation(kernel)?, operand(0))
        }
        _ => return None,
    })
}

fn cost(link: Link) -> u8 {
    use UnaryOp::*;
    match link {
        Link::Binary(BinaryOp::Pow | BinaryOp::Mod | BinaryOp::FloorDiv, ..) => 3,
        Link::Activate(cg_ir::Activation::Relu, _) => 0,
        Link::Activate(..) | Link::Unary(Exp | Expm1 | Log | Log1p | Sin | Cos | Atan | Tanh | Erf, _) => 2,
        Link::Unary(Sqrt | Rsqrt, _) | Link::Binary(BinaryOp::Div | BinaryOp::DivOrZero, ..) => 1,
        _ => 0,
    }
}
