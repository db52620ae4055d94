//! The lists of the core, each of tensors of one rank. They hold what only the run can count or index.

use cg_ir::{Op, Primitive, ops};
use cg_types::Dim;

use super::{Layout, Net, Wire};

/// Each `layout` is that of an element.
impl Net {
    pub(crate) fn list(&self, elements: &[Wire], layout: Layout) -> Wire {
        let layouts = vec![Layout { is_list: true, ..layout }];
        // An empty list is not shared, as its node does not decide its shape.
        if elements.is_empty() {
            return self.push(Op::Pack, &[], layouts)[0];
        }
        let elements: Vec<Wire> = elements.iter().map(|&element| self.computed(element)).collect();
        self.hoisted(&elements, || self.node(Op::Pack, &elements, layouts)[0])
    }

    pub(crate) fn appended(&self, list: Wire, element: Wire, layout: Layout) -> Wire {
        self.node(Op::Append, &[list, element], vec![Layout { is_list: true, ..layout }])[0]
    }

    pub(crate) fn replaced(&self, list: Wire, index: Wire, element: Wire, layout: Layout) -> Wire {
        self.node(Op::SetElement, &[list, index, element], vec![Layout { is_list: true, ..layout }])[0]
    }

    pub(crate) fn element(&self, list: Wire, index: Wire, layout: Layout) -> Wire {
        self.node(Op::Element, &[list, index], vec![Layout { is_list: false, ..layout }])[0]
    }

    /// A `Concat` or a `Stack` of a list that is not empty.
    pub(crate) fn joined(&self, join: Primitive, list: Wire, shape: Vec<Option<Dim>>) -> Wire {
        self.node(Op::Primitive(join), &[list], vec![Layout { dtype: list.dtype, shape, is_list: false }])[0]
    }

    /// The `length` elements of a list, which may be none, along a new first axis.
    pub(crate) fn stacked(&self, list: Wire, length: &Dim, element: &[Dim]) -> Wire {
        let spare = self.zeros(list.dtype, element);
        let longer = self.appended(list, spare, self.layout(spare));
        let sizes = [length + Dim::from(1)].into_iter().chain(element.iter().cloned()).map(Some).collect();
        self.narrow(self.joined(Primitive::Stack(ops::Stack { axis: 0 }), longer, sizes), 0, &Dim::from(0), length)
    }
}
