//! Reading parts of a tensor, by NumPy's rules.

use cg_ir::{Primitive, Subscript, ops};
use cg_types::{DType, Dim};

use super::{Lowering, Wire, int, is, resized};

/// What subscripts do to one axis of the tensor, after each `none` has added its own.
pub(super) enum Cut {
    Whole,
    Slice {
        start: Dim,
        count: Dim,
        step: Dim,
    },
    /// A scalar, or a tensor of `i64` positions.
    Pick(Wire),
}

impl Lowering<'_> {
    pub(super) fn gather(&self, x: Wire, axis: usize, positions: Wire) -> Wire {
        let index = Primitive::Index(ops::Index(Subscript::Positions.along(axis as i64)));
        let shape = self.infer(&index, &[x, positions]).expect("the tensor has this axis");
        self.op("Gather", &[x, positions], &[int("axis", axis)][..axis.min(1)], shape)
    }

    pub(super) fn lower_nonzero(&self, x: Wire) -> Wire {
        let columns = self.true_positions(self.convert(x, DType::Bool));
        self.narrow(self.swap(columns, 0, 1), 1, &Dim::from(0), &Dim::from(x.rank as i64))
    }

    /// A row for each axis. A scalar counts as a vector.
    fn true_positions(&self, mask: Wire) -> Wire {
        let mask = if mask.rank == 0 { self.unsqueeze(mask, 0) } else { mask };
        self.query("NonZero", &[mask], &[], DType::I64, vec![Dim::from(mask.rank as i64), self.unknown()])
    }

    /// `x` with its new axes, and a cut for each axis that it then has.
    pub(super) fn cuts(&self, x: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<(Wire, Vec<Cut>)> {
        let (mut arguments, mut rest) = (arguments.iter().copied(), None);
        // Each with whether its axis is new.
        let mut cuts = Vec::new();
        for subscript in subscripts {
            match subscript {
                Subscript::Rest => rest = Some(cuts.len()),
                Subscript::Whole | Subscript::NewAxis => cuts.push((Cut::Whole, *subscript == Subscript::NewAxis)),
                Subscript::Slice => {
                    let mut next = || arguments.next().map(|it| self.dim(it));
                    cuts.push((Cut::Slice { start: next()?, count: next()?, step: next()? }, false));
                }
                Subscript::At | Subscript::Positions => {
                    cuts.push((Cut::Pick(self.convert(arguments.next()?, DType::I64)), false));
                }
                Subscript::Mask => {
                    let mask = arguments.next()?;
                    let rows = self.true_positions(mask);
                    let row = |axis| self.gather(rows, 0, self.integer(DType::I64, axis as i128));
                    cuts.extend((0..mask.rank.max(1)).map(|axis| (Cut::Pick(row(axis)), mask.rank == 0)));
                }
            }
        }
        let unnamed = x.rank.checked_sub(cuts.iter().filter(|(_, is_new)| !is_new).count())?;
        let rest = rest.unwrap_or(cuts.len());
        cuts.splice(rest..rest, (0..unnamed).map(|_| (Cut::Whole, false)));
        let mut sizes = self.shape(x).into_iter();
        let shape = cuts.iter().map(|(_, is_new)| if *is_new { Some(Dim::from(1)) } else { sizes.next() });
        let x = self.reshape(x, &shape.collect::<Option<Vec<_>>>()?);
        Some((x, cuts.into_iter().map(|(cut, _)| cut).collect()))
    }

    pub(super) fn lower_index(&self, x: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        let (x, cuts) = self.cuts(x, subscripts, arguments)?;
        let mut x = self.sliced(x, &cuts);
        let pick =
            |(axis, cut): (usize, &Cut)| if let Cut::Pick(positions) = cut { Some((axis, *positions)) } else { None };
        let mut picks: Vec<(usize, Wire)> = cuts.iter().enumerate().filter_map(pick).collect();
        // The picked axes stay in place if their subscripts are adjacent, and otherwise come first.
        let groups = subscripts.split(|subscript| !subscript.is_pick()).filter(|group| !group.is_empty()).count();
        let place = picks.first().filter(|_| groups == 1).map_or(0, |&(axis, _)| axis);
        while let Some(last) = picks.iter().rposition(|(_, positions)| positions.rank == 0) {
            let (axis, position) = picks.remove(last);
            x = self.gather(x, axis, position);
            picks[last..].iter_mut().for_each(|(axis, _)| *axis -= 1);
        }
        let (picked, from, count) = match picks[..] {
            [] => return Some(x),
            [(axis, positions)] => (self.gather(x, axis, positions), axis, positions.rank),
            _ => {
                let picked = self.gather_jointly(x, &picks);
                (picked, 0, picked.rank + picks.len() - x.rank)
            }
        };
        let mut order: Vec<usize> = (0..from).chain(from + count..picked.rank).collect();
        order.splice(place..place, from..from + count);
        Some(self.transpose(picked, order))
    }

    /// The axes of the positions, which broadcast together, come first.
    fn gather_jointly(&self, x: Wire, picks: &[(usize, Wire)]) -> Wire {
        let is_other = |axis: &usize| picks.iter().all(|(picked, _)| picked != axis);
        let x = self.transpose(x, picks.iter().map(|(axis, _)| *axis).chain((0..x.rank).filter(is_other)).collect());
        let common = self.broadcast_shape(picks.iter().map(|&(_, positions)| self.shape(positions)));
        let column = |&(_, positions): &(usize, Wire)| self.unsqueeze(self.broadcast(positions, &common), common.len());
        let positions = self.apply(
            Primitive::Concat(ops::Concat { axis: -1 }),
            &Vec::from_iter(picks.iter().map(column)),
            DType::I64,
        );
        self.op("GatherND", &[x, positions], &[], [&common, &self.shape(x)[picks.len()..]].concat())
    }

    /// One `Slice` for all the axes that it can serve. It wraps and clamps its bounds, so the others are gathered.
    fn sliced(&self, mut x: Wire, cuts: &[Cut]) -> Wire {
        let mut shape = self.shape(x);
        let mut bounds: [Vec<Dim>; 4] = Default::default();
        for (axis, cut) in cuts.iter().enumerate() {
            let Cut::Slice { start, count, step } = cut else { continue };
            let size = std::mem::replace(&mut shape[axis], count.clone());
            let (end, is_whole) = (start + count * step, self.are_equal(count, &size));
            let range = match step.as_constant() {
                Some(1) if is_whole && !self.site().is_kept => continue,
                Some(-1) if is_whole => Some([Dim::from(-1), Dim::from(i64::MIN)]),
                Some(1..) if self.are_equal(&end, &size) => Some([start.clone(), Dim::from(i64::MAX)]),
                Some(1..) => Some([start.clone(), end]),
                Some(_) if self.is_at_least(count, 1) => Some([start.clone(), end - size]),
                _ => None,
            };
            let Some(range) = range.filter(|[_, end]| end.fault().is_none()) else {
                x = self.gather(x, axis, self.add(self.mul(self.iota(count), self.scalar(step)), self.scalar(start)));
                continue;
            };
            let entries = range.into_iter().chain([Dim::from(axis as i64), step.clone()]);
            bounds.iter_mut().zip(entries).for_each(|(all, entry)| all.push(entry));
        }
        if bounds[0].is_empty() {
            return x;
        }
        let given = &bounds[..if bounds[3].iter().all(|step| is(step, 1)) { 3 } else { 4 }];
        let inputs: Vec<Wire> = [x].into_iter().chain(given.iter().map(|it| self.vector(it))).collect();
        self.op("Slice", &inputs, &[], shape)
    }

    /// `GatherElements` does not broadcast.
    pub(super) fn lower_take_along(&self, x: Wire, positions: Wire, axis: usize) -> Wire {
        let own = self.shape(x);
        let shape = self.broadcast_shape([resized(own.clone(), axis, Dim::from(1)), self.shape(positions)]);
        let x = self.broadcast(x, &resized(shape.clone(), axis, own[axis].clone()));
        let positions = self.broadcast(self.convert(positions, DType::I64), &shape);
        self.op("GatherElements", &[x, positions], &[int("axis", axis)], shape)
    }
}
