//! A list is a tensor with rows to spare. With no capacity it has just one, so it is never empty: IREE takes a tensor
//! that starts empty to stay so, through any loop.

use cg_ir::Node;
use cg_types::DType;

use super::{Operand, Printer};
use crate::stablehlo::lower::{APPEND, LIST};
use crate::stablehlo::text::{Tensor, array, combiner, scatter_numbers};

impl Printer<'_> {
    /// A new list takes its rows; the others take the list, a row, and where each axis of the row goes.
    pub(super) fn list(&mut self, node: &Node, step: &str) -> Operand {
        let (operands, ty) = (self.operands(&node.inputs), self.type_of(node.outputs[0]));
        if step == LIST {
            let spare = ty.sizes[0].zip(operands[0].ty.sizes[0]).map_or(1, |(capacity, rows)| capacity - rows);
            let list = self.lengthened(operands[0].clone(), spare);
            return self.retyped(list, &ty);
        }
        if ty.sizes[0].is_some() {
            return self.step("dynamic_update_slice", "", &operands, ty);
        }
        let (list, row) = (operands[0].clone(), operands[1].clone());
        let list = if step == APPEND { self.lengthened(list, 1) } else { list };
        let at = self.step("reshape", "", &operands[2..3], Tensor { dtype: DType::I64, sizes: vec![Some(1); 2] });
        let numbers = format!("scatter_dimension_numbers = {}", scatter_numbers(1, 1, ty.sizes.len()));
        let replace = combiner(None, ty.dtype);
        self.operation(("scatter", &numbers), &[list, at, row], vec![ty], &mut [&mut |this| this.region(&replace)])
            .remove(0)
    }

    fn lengthened(&mut self, list: Operand, rows: i64) -> Operand {
        let (mut ty, zero) = (list.ty.clone(), self.number(list.ty.dtype, 0));
        ty.sizes[0] = ty.sizes[0].map(|own| own + rows);
        let [none, high] =
            [0, rows].map(|first| array((0..ty.sizes.len()).map(|axis| if axis == 0 { first } else { 0 })));
        let widths = format!("edge_padding_low = {none}, edge_padding_high = {high}, interior_padding = {none}");
        self.step("pad", &widths, &[list, zero], ty)
    }
}
