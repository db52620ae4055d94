//! Lists, as tensors with a row for each element. The printer knows how many rows each has room for.

use cg_ir::{Op, Primitive, ops};
use cg_transform::net::{Layout, ListStep, Wire, fixed};
use cg_types::{Dim, Shape};

use super::Lowering;

/// (rows)
pub const LIST: &str = "list";
/// (list, row, where each of its axes starts…)
pub const APPEND: &str = "append";
pub const REPLACE: &str = "replace";

impl Lowering<'_> {
    pub(super) fn list(&self, step: ListStep, layout: &Layout) -> Wire {
        let (dtype, as_list) = (layout.dtype, vec![Layout { is_list: true, ..layout.clone() }]);
        let Some(element) = layout.shape.iter().cloned().collect::<Option<Vec<Dim>>>() else {
            self.refuse(
                "this cannot be exported: a list, or what a gradient keeps of each step, has tensors of several shapes",
            );
            let output = match step {
                ListStep::Element { .. } => Layout { is_list: false, ..layout.clone() },
                ListStep::Join { shape, .. } => Layout { dtype, shape: shape.to_vec(), is_list: false },
                _ => as_list[0].clone(),
            };
            return self.push(Op::Unbound, &[], vec![output])[0];
        };
        let with_first = |first: &Dim, rest: &[Dim]| [std::slice::from_ref(first), rest].concat();
        let (origin, steps) = (fixed(&vec![0; element.len()]), vec![1; element.len() + 1]);
        let rows = |list, start: &Dim, count: &Dim| {
            self.slice(list, &with_first(start, &origin), &steps, &with_first(count, &element))
        };
        let position = |index, length| self.dim(self.within_axis(index, length));
        let put = |step, list, index: &Dim, row| {
            let starts = with_first(index, &origin).into_iter().map(|start| self.scalar(&start));
            let row = self.reshape(row, &with_first(&Dim::from(1), &element));
            self.node(
                Op::opaque(step, Vec::new(), 1),
                &Vec::from_iter([list, row].into_iter().chain(starts)),
                as_list.clone(),
            )[0]
        };
        match step {
            ListStep::Of(all) => {
                let rows = match all {
                    [] => self.zeros(dtype, &with_first(&Dim::from(0), &element)),
                    _ => self.apply(Primitive::Stack(ops::Stack { axis: 0 }), all, dtype),
                };
                self.push(Op::opaque(LIST, Vec::new(), 1), &[rows], as_list.clone())[0]
            }
            ListStep::Append { list, length, element } => put(APPEND, list, length, element),
            ListStep::Replace { list, length, index, element } => put(REPLACE, list, &position(index, length), element),
            ListStep::Element { list, length, index } => {
                self.reshape(rows(list, &position(index, length), &Dim::from(1)), &element)
            }
            ListStep::Join { list, length, join, shape } => {
                let (Primitive::Stack(ops::Stack { axis }) | Primitive::Concat(ops::Concat { axis })) = join else {
                    unreachable!("it joins")
                };
                let shape = Vec::from_iter(shape.iter().flatten().cloned());
                let mut order = Vec::from_iter(1..=element.len());
                order.insert(Shape::of(shape.clone()).position(*axis).unwrap_or(0), 0);
                self.reshape(self.transpose(rows(list, &Dim::from(0), length), order), &shape)
            }
        }
    }
}
