//! The operators of ONNX that the shared expansions are written in.

use cg_ir::ops::Slide;
use cg_ir::{PoolKind, Primitive, Subscript, ops};
use cg_types::{DType, Dim};

use super::{Lowering, Wire, int, is, resized, text};
use crate::expand::{Arithmetic, Basis, Coded, Cut, Repeats, Scattering};

impl Basis for Lowering<'_> {
    fn require_strings(&self, _: &str) {}

    fn require_type(&self, dtype: DType) {
        if dtype.is_complex() {
            self.refuse(format!("`{dtype}` cannot be exported: ONNX has no arithmetic on complex numbers"));
        } else if dtype == DType::BF16 {
            self.require_opset(13, "`bf16`");
        }
    }

    fn convert(&self, x: Wire, dtype: DType) -> Wire {
        if x.dtype == dtype {
            return x;
        }
        self.folded(&Primitive::Cast, &[x], dtype).unwrap_or_else(|| self.cast_node("Cast", x, dtype))
    }

    fn remainder(&self, a: Wire, b: Wire) -> Wire {
        self.op("Mod", &[a, b], &[int("fmod", 1)], self.elementwise_shape(&[a, b]))
    }

    /// ONNX's operators count from the end, and fail outside the axis, as cg does.
    fn checked(&self, positions: Wire, _: &Dim) -> Wire {
        self.convert(positions, DType::I64)
    }

    fn true_positions(&self, mask: Wire) -> Wire {
        self.query("NonZero", &[mask], &[], DType::I64, vec![Dim::from(mask.rank as i64), self.unknown()])
    }

    fn gather(&self, x: Wire, axis: usize, positions: Wire) -> Wire {
        let index = Primitive::Index(ops::Index(Subscript::Positions.along(axis as i64)));
        let shape = self.infer(&index, &[x, positions]).expect("the tensor has this axis");
        self.op("Gather", &[x, positions], &[int("axis", axis)][..axis.min(1)], shape)
    }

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
    fn take_along(&self, x: Wire, positions: Wire, axis: usize) -> Wire {
        let own = self.shape(x);
        let shape = self.broadcast_shape([resized(own.clone(), axis, Dim::from(1)), self.shape(positions)]);
        let x = self.broadcast(x, &resized(shape.clone(), axis, own[axis].clone()));
        let positions = self.broadcast(self.convert(positions, DType::I64), &shape);
        self.op("GatherElements", &[x, positions], &[int("axis", axis)], shape)
    }

    /// `ScatterElements`, since runtimes let the threads of `ScatterND` race where a position is repeated.
    fn scatter(&self, x: Wire, axis: usize, positions: Wire, values: Wire, repeats: Repeats) -> Wire {
        let node = |x, values, attributes: &[_]| {
            self.op("ScatterElements", &[x, positions, values], attributes, self.shape(x))
        };
        if repeats != Repeats::Added {
            return node(x, values, &[int("axis", axis)]);
        }
        self.require_opset(16, "adding at positions that may repeat, as the gradient of a gather or a pool does,");
        // onnxruntime does not add halves.
        self.widened([x, values], |[x, values]| node(x, values, &[int("axis", axis), text("reduction", "add")]))
    }

    fn replaced(&self, x: Wire, value: Wire, subscripts: &[Subscript], arguments: &[Wire]) -> Option<Wire> {
        let (leading, rest) = subscripts.split_at(subscripts.iter().take_while(|it| **it == Subscript::At).count());
        rest.iter().all(|it| matches!(it, Subscript::Whole | Subscript::Rest)).then_some(())?;
        let position = self.unsqueeze(self.vector(&Vec::from_iter(arguments.iter().map(|&it| self.dim(it)))), 0);
        let part = self.unsqueeze(self.fitted(value, self.shape(x).get(leading.len()..)?), 0);
        Some(self.op("ScatterND", &[x, position, part], &[], self.shape(x)))
    }

    fn conv(&self, x: Wire, weights: Wire, bias: Option<Wire>, slides: &[Slide], groups: &Dim, shape: &[Dim]) -> Wire {
        self.lower_conv(x, weights, bias, slides, groups, shape)
    }

    fn image_of(
        &self,
        x: Wire,
        weights: Wire,
        bias: Option<Wire>,
        slides: &[Slide],
        groups: &Dim,
        shape: &[Dim],
    ) -> Wire {
        self.lower_image(x, weights, bias, slides, groups, shape)
    }

    fn pool(&self, kind: PoolKind, x: Wire, guide: Option<Wire>, slides: &[Slide], shape: Vec<Dim>) -> Wire {
        self.lower_pool(kind, x, guide, slides, shape)
    }

    fn note_coded(&self, values: Wire, coded: Coded) {
        self.quantised.borrow_mut().extend((values.rank == 2).then_some((values, coded)));
    }
}
