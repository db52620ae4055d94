//! Primitives, evaluated on what is known of small operands.

use std::sync::Arc;

use cg_ir::{BinaryOp, Primitive, Reduction, Subscript, ValueId, ops};
use cg_types::{Class, Shape};

use super::{Entry, small};
use crate::infer::Checker;

struct Small {
    sizes: Vec<usize>,
    entries: Arc<[Entry]>,
    is_float: bool,
}

impl Small {
    fn of(cx: &Checker, value: ValueId) -> Option<Small> {
        let tensor = cx.type_of(value).as_tensor()?;
        let sizes = small(&tensor.shape)?;
        let unknown = || vec![Entry::Unknown; sizes.iter().product()].into();
        let entries = cx.traced.get(&value).cloned().unwrap_or_else(unknown);
        Some(Small { sizes, entries, is_float: tensor.storage.is(Class::Float) })
    }

    /// For each axis, the offsets of its positions.
    fn steps(&self) -> Vec<Vec<usize>> {
        let stride = |axis: usize| self.sizes[axis + 1..].iter().product::<usize>();
        (0..self.sizes.len()).map(|axis| (0..self.sizes[axis]).map(|at| at * stride(axis)).collect()).collect()
    }

    fn picked(&self, steps: &[Vec<usize>]) -> Vec<Entry> {
        offsets(steps).into_iter().map(|offset| self.entries[offset].clone()).collect()
    }

    fn stretched(&self, sizes: &[usize]) -> Option<Vec<Entry>> {
        let mut steps = vec![vec![0]; sizes.len().checked_sub(self.sizes.len())?];
        steps.extend(self.steps());
        for (steps, &size) in steps.iter_mut().zip(sizes).filter(|(steps, size)| steps.len() != **size) {
            *steps = (steps.len() == 1).then(|| vec![0; size])?;
        }
        Some(self.picked(&steps))
    }

    fn integers(&self) -> Option<Vec<i64>> {
        self.entries.iter().map(|entry| entry.as_dim()?.as_constant()).collect()
    }

    fn position(&self, axis: i64) -> Option<usize> {
        Shape::fixed(&self.sizes).position(axis)
    }
}

/// Every sum of one step from each axis, row-major.
fn offsets(steps: &[Vec<usize>]) -> Vec<usize> {
    steps.iter().fold(vec![0], |so_far, steps| {
        so_far.iter().flat_map(|offset| steps.iter().map(move |step| offset + step)).collect()
    })
}

/// The elements of the output of `op`, whose shape is `sizes`.
pub(super) fn primitive(cx: &Checker, op: &Primitive, inputs: &[ValueId], sizes: &[usize]) -> Option<Vec<Entry>> {
    let input = |index: usize| Small::of(cx, *inputs.get(index)?);
    let entries = match op {
        Primitive::Iota => (0..sizes[0] as i64).map(|at| Entry::Whole(at.into())).collect(),
        _ if !inputs.iter().any(|input| cx.traced.contains_key(input)) => return None,
        Primitive::Cast | Primitive::Reshape | Primitive::StopGradient => cx.traced.get(&inputs[0])?.to_vec(),
        Primitive::Unary(op) => {
            let x = input(0)?;
            x.entries.iter().map(|entry| entry.unary(*op, x.is_float, &cx.facts)).collect()
        }
        Primitive::Binary(op) => {
            let (a, b) = (input(0)?, input(1)?);
            let pairs = a.stretched(sizes)?.into_iter().zip(b.stretched(sizes)?);
            pairs.map(|(left, right)| Entry::binary(*op, &left, &right, a.is_float, &cx.facts)).collect()
        }
        Primitive::Select => {
            let [conditions, a, b] = [0, 1, 2].map(|index| input(index)?.stretched(sizes));
            let choose = |(condition, (a, b))| match condition {
                Entry::Bool(false) => b,
                _ if condition == Entry::Bool(true) || a == b => a,
                _ => Entry::Unknown,
            };
            conditions?.into_iter().zip(a?.into_iter().zip(b?)).map(choose).collect()
        }
        Primitive::Broadcast => input(0)?.stretched(sizes)?,
        Primitive::Transpose(ops::Transpose(Some(order))) => {
            let x = input(0)?;
            let steps = x.steps();
            x.picked(&order.iter().map(|&axis| steps[axis].clone()).collect::<Vec<_>>())
        }
        Primitive::Reduce(ops::Reduce { kind, axes, .. }) => reduced(cx, &input(0)?, *kind, axes.as_deref())?,
        Primitive::Concat(ops::Concat { axis }) | Primitive::Stack(ops::Stack { axis }) => {
            let parts = (0..inputs.len()).map(input).collect::<Option<Vec<_>>>()?;
            let rows: usize = sizes[..Shape::fixed(sizes).position(*axis)?].iter().product();
            let row = |row: usize, part: &Small| {
                let width = part.entries.len() / rows;
                part.entries[row * width..][..width].to_vec()
            };
            (0..rows).flat_map(|at| parts.iter().flat_map(move |part| row(at, part))).collect()
        }
        Primitive::Index(ops::Index(subscripts)) => {
            let x = input(0)?;
            x.picked(&addressed(cx, &x, subscripts, &inputs[1..])?)
        }
        Primitive::Update(ops::Update(subscripts)) => {
            let (x, part) = (input(0)?, input(1)?);
            let (mut entries, steps) = (x.entries.to_vec(), addressed(cx, &x, subscripts, &inputs[2..])?);
            let places = offsets(&steps);
            let part = (part.entries.len() == 1 || part.entries.len() == places.len()).then_some(part.entries)?;
            places.into_iter().zip(part.iter().cycle()).for_each(|(place, entry)| entries[place] = entry.clone());
            entries
        }
        _ => return None,
    };
    // Code that never runs may have sizes that disagree.
    (entries.len() == sizes.iter().product::<usize>()).then_some(entries)
}

fn reduced(cx: &Checker, x: &Small, kind: Reduction, axes: Option<&[i64]>) -> Option<Vec<Entry>> {
    let (op, neutral) = match kind {
        _ if x.is_float => return None,
        Reduction::Sum => (BinaryOp::Add, Entry::Whole(0.into())),
        Reduction::Prod => (BinaryOp::Mul, Entry::Whole(1.into())),
        Reduction::Any => (BinaryOp::Or, Entry::Bool(false)),
        Reduction::All => (BinaryOp::And, Entry::Bool(true)),
        Reduction::Max => (BinaryOp::Maximum, Entry::Unknown),
        Reduction::Min => (BinaryOp::Minimum, Entry::Unknown),
        Reduction::Mean | Reduction::ArgMax | Reduction::ArgMin => return None,
    };
    let is_reduced = |position| axes.is_none_or(|axes| axes.iter().any(|&axis| x.position(axis) == Some(position)));
    let steps = |reduced: bool| {
        let steps = x.steps().into_iter().enumerate().filter(|(position, _)| is_reduced(*position) == reduced);
        offsets(&steps.map(|(_, steps)| steps).collect::<Vec<_>>())
    };
    let terms = steps(true);
    let total = |start: usize| {
        let terms = terms.iter().map(|offset| x.entries[start + offset].clone());
        terms.reduce(|a, b| Entry::binary(op, &a, &b, false, &cx.facts)).unwrap_or(neutral.clone())
    };
    Some(steps(false).into_iter().map(total).collect())
}

/// For each axis of `x`, the offsets of the positions that the subscripts address.
fn addressed(cx: &Checker, x: &Small, subscripts: &[Subscript], inputs: &[ValueId]) -> Option<Vec<Vec<usize>>> {
    let count = |kinds: &[Subscript]| subscripts.iter().filter(|subscript| kinds.contains(subscript)).count();
    // Several picks at once go in pairs, and may move to the front.
    if count(&[Subscript::Positions]) > 0 && count(&[Subscript::Positions, Subscript::At]) > 1 {
        return None;
    }
    let rest = (x.sizes.len() + count(&[Subscript::NewAxis, Subscript::Rest])).checked_sub(subscripts.len())?;
    let (mut steps, mut axis) = (x.steps(), 0);
    let mut inputs = inputs.iter().map(|&input| Small::of(cx, input)?.integers());
    for subscript in subscripts {
        let positions: Vec<i64> = match subscript {
            Subscript::NewAxis => continue,
            Subscript::Whole | Subscript::Rest => {
                axis += if *subscript == Subscript::Rest { rest } else { 1 };
                continue;
            }
            Subscript::At => inputs.next()??,
            Subscript::Positions => {
                let size = x.sizes[axis] as i64;
                inputs.next()??.into_iter().map(|at| if at < 0 { at + size } else { at }).collect()
            }
            Subscript::Slice => {
                let (start, count, step) = (inputs.next()??[0], inputs.next()??[0], inputs.next()??[0]);
                let count = Some(count).filter(|&count| count <= x.sizes[axis] as i64)?;
                (0..count).map(|at| at.checked_mul(step)?.checked_add(start)).collect::<Option<_>>()?
            }
            Subscript::Mask => return None,
        };
        let step = |at: i64| steps[axis].get(usize::try_from(at).ok()?).copied();
        steps[axis] = positions.into_iter().map(step).collect::<Option<_>>()?;
        axis += 1;
    }
    Some(steps)
}
