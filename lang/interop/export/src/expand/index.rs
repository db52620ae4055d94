//! Reading parts of a tensor, by NumPy's rules.

use cg_ir::Subscript;
use cg_transform::net::Wire;
use cg_types::{DType, Dim};

use super::Basis;

/// What subscripts do to one axis of the tensor, after each `none` has added its own.
pub enum Cut {
    Whole,
    Slice {
        start: Dim,
        count: Dim,
        step: Dim,
    },
    /// A scalar, or a tensor of `i64` positions.
    Pick(Wire),
}

pub trait Indexing: Basis {
    fn lower_nonzero(&self, x: Wire) -> Wire {
        let columns = self.mask_positions(self.convert(x, DType::Bool));
        self.narrow(self.swap(columns, 0, 1), 1, &Dim::from(0), &Dim::from(x.rank as i64))
    }

    /// A row for each axis. A scalar counts as a vector.
    fn mask_positions(&self, mask: Wire) -> Wire {
        self.true_positions(if mask.rank == 0 { self.unsqueeze(mask, 0) } else { mask })
    }

    /// `x` with its new axes, and a cut for each axis that it then has.
    fn cuts(&self, x: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<(Wire, Vec<Cut>)> {
        let (mut arguments, mut rest) = (arguments.iter().copied(), None);
        // Each with whether its axis is new, and whether the program gives its positions.
        let mut cuts = Vec::new();
        for subscript in subscripts {
            match subscript {
                Subscript::Rest => rest = Some(cuts.len()),
                Subscript::Whole | Subscript::NewAxis => {
                    cuts.push((Cut::Whole, *subscript == Subscript::NewAxis, false))
                }
                Subscript::Slice => {
                    let mut next = || arguments.next().map(|it| self.dim(it));
                    cuts.push((Cut::Slice { start: next()?, count: next()?, step: next()? }, false, false));
                }
                Subscript::At | Subscript::Positions => {
                    cuts.push((Cut::Pick(arguments.next()?), false, true));
                }
                Subscript::Mask => {
                    let mask = arguments.next()?;
                    let rows = self.mask_positions(mask);
                    let row = |axis| self.gather(rows, 0, self.integer(DType::I64, axis as i128));
                    cuts.extend((0..mask.rank.max(1)).map(|axis| (Cut::Pick(row(axis)), mask.rank == 0, false)));
                }
            }
        }
        let unnamed = x.rank.checked_sub(cuts.iter().filter(|(_, is_new, _)| !is_new).count())?;
        let rest = rest.unwrap_or(cuts.len());
        cuts.splice(rest..rest, (0..unnamed).map(|_| (Cut::Whole, false, false)));
        let mut sizes = self.shape(x).into_iter();
        let shape = cuts.iter().map(|(_, is_new, _)| if *is_new { Some(Dim::from(1)) } else { sizes.next() });
        let x = self.reshape(x, &shape.collect::<Option<Vec<_>>>()?);
        let checked = |((cut, _, is_given), size)| match cut {
            Cut::Pick(positions) if is_given => Cut::Pick(self.checked(positions, &size)),
            cut => cut,
        };
        Some((x, cuts.into_iter().zip(self.shape(x)).map(checked).collect()))
    }

    fn lower_index(&self, x: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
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
}

impl<T: Basis> Indexing for T {}
