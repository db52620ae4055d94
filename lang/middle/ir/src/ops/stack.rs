//! Joins tensors of one shape along a new axis. (parts…), or (list)

use crate::Subscript;
use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub axis: i64,
}

impl Operation for Stack {
    fn name(&self) -> String {
        "stack".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("axis = {}", self.axis)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let mut shape = common(inputs, None, solver)?;
        let count = inputs[0].length.clone().unwrap_or(Dim::from(inputs.len() as i64));
        let place = if self.axis < 0 { self.axis + shape.0.len() as i64 + 1 } else { self.axis };
        shape.0.insert(place.clamp(0, inputs[0].shape.0.len() as i64) as usize, Extent::Dim(count));
        position(&shape, self.axis, solver)?;
        Ok(shape)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        fold.joined(self.axis)
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::guarded_if(site.inputs_are_checked())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let cotangent = back.cotangent;
        let layer = |build: &mut Builder, index| build.part(cotangent, Subscript::At.along(self.axis), &[index]);
        for (position, &input) in back.inputs.iter().enumerate() {
            back.give(input, |back| {
                if back.build.is_list(input) {
                    let count = back.before(|build| build.length(input));
                    return back.build.tabulate(back.build.type_of(input).tangent(), count, layer);
                }
                let index = back.build.integer(position as i64);
                layer(back.build, index)
            });
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let parts = batch.all_stretched();
        batch.give(Primitive::Stack(Stack { axis: Batch::axis(self.axis) }), parts)
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], _: &TensorType) -> Option<ValueId> {
        let layers: Vec<ValueId> = inputs.iter().map(|&part| build.unsqueeze(part, self.axis)).collect();
        Some(build.apply(Primitive::Concat(super::Concat { axis: self.axis }), &layers))
    }
}
