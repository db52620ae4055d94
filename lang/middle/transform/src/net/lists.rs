//! The lists of the core, each of tensors of one rank. They hold what only the run can count or index.

use cg_ir::{Op, Primitive, ops};
use cg_types::Dim;

use super::{Layout, Net, Wire};

#[derive(Clone, Copy)]
pub enum ListStep<'a> {
    Of(&'a [Wire]),
    Append {
        list: Wire,
        length: &'a Dim,
        element: Wire,
    },
    Replace {
        list: Wire,
        length: &'a Dim,
        index: Wire,
        element: Wire,
    },
    Element {
        list: Wire,
        length: &'a Dim,
        index: Wire,
    },
    /// A `Concat` or a `Stack` of a list that is not empty, which gives `shape`.
    Join {
        list: Wire,
        length: &'a Dim,
        join: &'a Primitive,
        shape: &'a [Option<Dim>],
    },
}

impl Net {
    /// `layout` is that of an element.
    pub(crate) fn list_step(&self, step: ListStep, layout: Layout) -> Wire {
        if let Some(own) = self.target.list(self, step, &layout) {
            return own;
        }
        let (list, tensor) = (vec![Layout { is_list: true, ..layout.clone() }], Layout { is_list: false, ..layout });
        let outputs = match step {
            // An empty list is not shared, as its node does not decide its shape.
            ListStep::Of([]) => self.push(Op::Pack, &[], list),
            ListStep::Of(elements) => {
                let elements: Vec<Wire> = elements.iter().map(|&element| self.computed(element)).collect();
                self.hoisted(&elements, || self.node(Op::Pack, &elements, list))
            }
            ListStep::Append { list: old, element, .. } => self.node(Op::Append, &[old, element], list),
            ListStep::Replace { list: old, index, element, .. } => {
                self.node(Op::SetElement, &[old, index, element], list)
            }
            ListStep::Element { list, index, .. } => self.node(Op::Element, &[list, index], vec![tensor]),
            ListStep::Join { list, join, shape, .. } => {
                self.node(Op::Primitive(join.clone()), &[list], vec![Layout { shape: shape.to_vec(), ..tensor }])
            }
        };
        outputs[0]
    }

    pub(crate) fn list(&self, elements: &[Wire], layout: Layout) -> Wire {
        self.list_step(ListStep::Of(elements), layout)
    }

    pub(crate) fn appended(&self, list: Wire, length: &Dim, element: Wire, layout: Layout) -> Wire {
        self.list_step(ListStep::Append { list, length, element }, layout)
    }

    /// The `length` elements of a list, which may be none, along a new first axis.
    pub(crate) fn stacked(&self, list: Wire, length: &Dim, element: &[Dim]) -> Wire {
        let (spare, longer) = (self.zeros(list.dtype, element), length + Dim::from(1));
        let list = self.appended(list, length, spare, self.layout(spare));
        let shape = Vec::from_iter([&longer].into_iter().chain(element).cloned().map(Some));
        let join =
            ListStep::Join { list, length: &longer, join: &Primitive::Stack(ops::Stack { axis: 0 }), shape: &shape };
        self.narrow(self.list_step(join, self.layout(spare)), 0, &Dim::from(0), length)
    }
}
