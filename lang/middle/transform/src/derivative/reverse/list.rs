//! The rules of lists.
use cg_ir::{Node, Op, ValueId};

use super::{Cell, Reverse};
use crate::derivative::tangent;

impl Reverse<'_> {
    pub(super) fn list(&mut self, node: &Node) {
        for (slots, cotangent) in self.take_all(node.outputs[0]) {
            self.list_cell(node, &Cell { value: node.outputs[0], slots }, cotangent);
        }
    }

    fn list_cell(&mut self, node: &Node, cell: &Cell, cotangent: ValueId) {
        match (&node.op, &node.inputs[..]) {
            (Op::Pack, elements) => {
                for (position, &element) in elements.iter().enumerate() {
                    self.give(&cell.of(element), |this| {
                        let index = this.build.integer(position as i64);
                        this.build.element(cotangent, index)
                    });
                }
            }
            (Op::Repeat, &[element, count]) => self.amend(&cell.of(element), |this, earlier| {
                let [total] = this.build.fold(count, [earlier], |build, index, [total]| {
                    let term = build.element(cotangent, index);
                    [tangent::sum(build, total, term)]
                });
                total
            }),
            (Op::Element, &[list, index]) => self.amend(&cell.of(list), |this, earlier| {
                let element = this.build.element(earlier, index);
                let total = tangent::sum(this.build, element, cotangent);
                this.build.set_element(earlier, index, total)
            }),
            (Op::SetElement, &[list, index, element]) => {
                self.give(&cell.of(element), |this| this.build.element(cotangent, index));
                self.give(&cell.of(list), |this| {
                    let zeros = this.before(|build| {
                        let replaced = build.element(list, index);
                        tangent::zeros(build, replaced, &cell.slots)
                    });
                    this.build.set_element(cotangent, index, zeros)
                });
            }
            // Nothing else reads a list while it grows, so its cotangent can stay too long.
            (Op::Append, &[list, element]) => {
                self.give(&cell.of(element), |this| {
                    let index = this.before(|build| build.length(list));
                    this.build.element(cotangent, index)
                });
                self.give(&cell.of(list), |_| cotangent);
            }
            (op, _) => unreachable!("{op:?} with these inputs is no operation on a list"),
        }
    }
}
