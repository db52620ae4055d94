//! Gathers and scatters. StableHLO clamps a position that is outside its axis, so a program's own are checked first.

use cg_ir::BinaryOp::{And, Ge, Lt};
use cg_ir::{Primitive, Subscript, ops};
use cg_transform::net::{Wire, fixed, is};
use cg_types::{Condition, DType, Dim, Relation};

use super::{Lowering, REGION, set};
use crate::expand::{Basis, Repeats, Scattering};
use crate::stablehlo::is_signed;
use crate::stablehlo::text::{array, combiner, joined, scatter_numbers};

const OUTSIDE: &str = "a position is out of bounds";

impl Lowering<'_> {
    /// Guards that `positions` are in an axis of this size, and counts the negative ones from its end.
    pub(super) fn within_axis(&self, positions: Wire, size: &Dim) -> Wire {
        let may_be_negative = is_signed(positions.dtype);
        let (mut positions, end) = (self.convert(positions, DType::I64), self.scalar(size));
        if let Some(position) = self.followed(positions).filter(|_| positions.rank == 0).map(|mut it| it.remove(0))
            && self.is_at_least(&position, 0)
        {
            self.require(Condition::new(position, Relation::Lt, size.clone()), OUTSIDE);
            return positions;
        }
        if may_be_negative {
            positions = self.select(self.with(Lt, positions, 0.0), self.add(positions, end), positions);
        }
        self.guard(OUTSIDE, || self.binary(And, self.with(Ge, positions, 0.0), self.binary(Lt, positions, end)));
        // A compiler need not clamp, and must not read outside a buffer after a failure.
        let last = self.scalar(&(size - Dim::from(1)));
        self.with(cg_ir::BinaryOp::Maximum, self.binary(cg_ir::BinaryOp::Minimum, positions, last), 0.0)
    }

    /// Coordinates along a new last axis.
    fn points(&self, coordinates: impl Iterator<Item = Wire>, shape: &[Dim]) -> Wire {
        let wider = [shape, &[Dim::from(1)]].concat();
        let columns = Vec::from_iter(coordinates.map(|it| self.stretched(self.unsqueeze(it, it.rank), &wider)));
        self.apply(Primitive::Concat(ops::Concat { axis: -1 }), &columns, DType::I64)
    }

    /// A gather takes slices of a fixed size, so an axis of any other is picked too, from end to end.
    pub(super) fn picked(&self, x: Wire, picks: &[(usize, Wire)]) -> Wire {
        let (own, common) = (self.shape(x), self.broadcast_shape(picks.iter().map(|&(_, it)| self.shape(it))));
        let others = (0..x.rank).filter(|axis| picks.iter().all(|(picked, _)| picked != axis));
        let (whole, loose): (Vec<_>, Vec<_>) = others.clone().partition(|&axis| own[axis].as_constant().is_some());
        let sizes = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| own[axis].clone()));
        let (outer, shape) =
            ([common.clone(), sizes(&loose)].concat(), [common.clone(), sizes(&loose), sizes(&whole)].concat());
        let gathered = if own.iter().chain(&shape).any(|size| is(size, 0)) {
            self.zeros(x.dtype, &shape)
        } else {
            let trailing = fixed(&vec![1; loose.len()]);
            let given = picks.iter().map(|&(_, it)| self.reshape(it, &[self.shape(it), trailing.clone()].concat()));
            let points = match picks {
                // A single coordinate needs no axis of its own.
                [(_, only)] if loose.is_empty() => *only,
                _ => self
                    .points(given.chain((common.len()..outer.len()).map(|axis| self.positions(&outer, axis))), &outer),
            };
            let mut axes = Vec::from_iter(picks.iter().map(|&(axis, _)| axis).chain(loose.iter().copied()));
            let map = joined(&axes);
            axes.sort_unstable();
            let numbers = format!(
                "#stablehlo.gather<offset_dims = [{}], collapsed_slice_dims = [{}], start_index_map = [{map}], index_vector_dim = {}>",
                joined(outer.len()..shape.len()),
                joined(&axes),
                outer.len(),
            );
            let slices = (0..x.rank).map(|axis| own[axis].as_constant().filter(|_| whole.contains(&axis)).unwrap_or(1));
            self.op(
                "gather",
                &[x, points],
                &[set("dimension_numbers", numbers), set("slice_sizes", array(slices))],
                x.dtype,
                &shape,
            )
        };
        let place = |axis: usize| loose.iter().chain(&whole).position(|&it| it == axis).map(|it| common.len() + it);
        self.transpose(gathered, (0..common.len()).chain(others.filter_map(place)).collect())
    }

    /// `x` with each of `values` joined by `op` to the part at its coordinates on the leading axes.
    pub(super) fn scattered(&self, x: Wire, coordinates: &[Wire], values: Wire, op: Option<&str>) -> Wire {
        let outer = &self.shape(values)[..values.rank + coordinates.len() - x.rank];
        if self.shape(values).iter().chain(&self.shape(x)).any(|size| is(size, 0)) {
            return x;
        }
        let numbers = scatter_numbers(coordinates.len(), outer.len(), values.rank);
        let attributes = [set("scatter_dimension_numbers", numbers), set(REGION, combiner(op, x.dtype))];
        self.op(
            "scatter",
            &[x, self.points(coordinates.iter().copied(), outer), values],
            &attributes,
            x.dtype,
            &self.shape(x),
        )
    }

    pub(super) fn scatter_along(&self, x: Wire, axis: usize, positions: Wire, values: Wire, repeats: Repeats) -> Wire {
        let (shape, flat) = (self.shape(values), |it| self.flatten(it));
        let coordinates =
            Vec::from_iter((0..x.rank).map(|it| flat(if it == axis { positions } else { self.positions(&shape, it) })));
        match repeats {
            Repeats::Never => self.scattered(x, &coordinates, flat(values), None),
            Repeats::Added if x.dtype == DType::Bool => self.scattered(x, &coordinates, flat(values), Some("or")),
            Repeats::Added => {
                let wide = |it| self.convert(it, x.dtype.wide());
                self.convert(self.scattered(wide(x), &coordinates, wide(flat(values)), Some("add")), x.dtype)
            }
            // Which of them a device writes last is not defined, so each place first finds its own last.
            Repeats::Last => {
                let none = self.broadcast(self.integer(DType::I64, -1), &self.shape(x));
                let last = self.scattered(none, &coordinates, flat(self.positions(&shape, axis)), Some("maximum"));
                let written = self.take_along(values, self.with(cg_ir::BinaryOp::Maximum, last, 0.0), axis);
                self.select(self.with(Lt, last, 0.0), x, written)
            }
        }
    }

    /// `x[positions] += value` for whole rows, as in the gradient of an embedding.
    pub(super) fn added_to_rows(
        &self,
        x: Wire,
        value: Wire,
        subscripts: &[Subscript],
        arguments: &[Wire],
    ) -> Option<Wire> {
        let ([Subscript::Positions], &[positions], true) = (subscripts, arguments, x.dtype.is_float()) else {
            return None;
        };
        let (own, wide) = (self.shape(x), |it| self.convert(it, x.dtype.wide()));
        let (positions, rows) = (
            self.flatten(self.within_axis(positions, &own[0])),
            self.fitted(value, &[&self.shape(positions), &own[1..]].concat()),
        );
        let rows = self.reshape(rows, &[&self.shape(positions), &own[1..]].concat());
        Some(self.convert(self.scattered(wide(x), &[positions], wide(rows), Some("add")), x.dtype))
    }
}
