//! Joins tensors along an axis. (parts…), or (list)

use cg_types::{Storage, Type};

use crate::BinaryOp;
use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Concat {
    pub axis: i64,
}

impl Operation for Concat {
    fn name(&self) -> String {
        "concat".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("axis = {}", self.axis)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let position = position(&inputs[0].shape, self.axis, solver)?;
        let shape = common(inputs, Some(position), solver)?;
        let size = |part: &Input| part.shape.size(position) * part.length.clone().unwrap_or(1.into());
        let total = inputs.iter().map(size).fold(Dim::from(0), |total, size| total + size);
        Ok(shape.resized(position, solver.simplify(total)))
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        fold.joined(self.axis)
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::guarded_if(site.inputs_are_checked())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let mut start = back.build.integer(0);
        for &part in back.inputs {
            if back.build.is_list(part) {
                return back.give(part, |back| self.split_like(part, start, back));
            }
            let size = back.before(|build| build.size(part, self.axis));
            back.give(part, |back| back.build.slice(back.cotangent, self.axis, start, size));
            start = back.build.binary(BinaryOp::Add, start, size);
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let parts = batch.all_stretched();
        batch.give(Primitive::Concat(Concat { axis: Batch::axis(self.axis) }), parts)
    }

    fn only_moves(&self) -> bool {
        true
    }
}

impl Concat {
    /// The cotangent, cut into a list of parts with the sizes of those in `list`.
    fn split_like(&self, list: ValueId, start: ValueId, back: &mut Pullback) -> ValueId {
        let (cotangent, ty) = (back.cotangent, Builder::list_of(Type::scalar(Storage::I64)));
        let sizes = back.before(|build| build.map(ty, list, |build, part, _| build.size(part, self.axis)));
        let (count, empty) = (back.build.length(sizes), back.build.empty_list(back.build.type_of(list).tangent()));
        let [parts, _] = back.build.fold(count, [empty, start], |build, index, [parts, start]| {
            let size = build.element(sizes, index);
            let part = build.slice(cotangent, self.axis, start, size);
            [build.append(parts, part), build.binary(BinaryOp::Add, start, size)]
        });
        parts
    }
}
