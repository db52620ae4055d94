//! Checks. StableHLO cannot stop a call, so one that fails leaves its number, and that spoils every result.

use cg_ir::Node;
use cg_tensor::Number;
use cg_types::DType;

use super::{Operand, Printer};
use crate::stablehlo::text::{Tensor, combiner};

impl Printer<'_> {
    pub(super) fn failure(&mut self) -> Operand {
        self.failure.clone().unwrap_or_else(|| self.number(DType::I32, 0))
    }

    pub(super) fn compare(&mut self, direction: &str, a: &Operand, b: &Operand) -> Operand {
        let direction = format!("comparison_direction = #stablehlo<comparison_direction {direction}>");
        self.step("compare", &direction, &[a.clone(), b.clone()], Tensor::scalar(DType::Bool))
    }

    pub(super) fn is_sound(&mut self, failure: &Operand) -> Operand {
        let zero = self.number(DType::I32, 0);
        self.compare("EQ", failure, &zero)
    }

    pub(super) fn check(&mut self, node: &Node) {
        let mut holds = self.operand(node.inputs[0]);
        if !holds.ty.sizes.is_empty() {
            let (operands, ty) = ([holds, self.number(DType::Bool, 1)], vec![Tensor::scalar(DType::Bool)]);
            let all: &mut dyn FnMut(&mut Self) = &mut |this| this.region(&combiner(Some("and"), DType::Bool));
            holds = self.operation(("reduce", "dimensions = array<i64: 0>"), &operands, ty, &mut [all]).remove(0);
        }
        self.checks.push((self.messages[&node.inputs[1]].to_string(), node.span));
        let operands = [holds, self.number(DType::I32, 0), self.number(DType::I32, self.checks.len() as i128)];
        let own = self.step("select", "", &operands, Tensor::scalar(DType::I32));
        self.failure = Some(self.failure.clone().map_or(own.clone(), |earlier| {
            let is_sound = self.is_sound(&earlier);
            self.step("select", "", &[is_sound, own, earlier], Tensor::scalar(DType::I32))
        }));
    }

    /// After a failure it is NaN, or the integer that is furthest from zero, or `false`.
    pub(super) fn spoiled(&mut self, result: Operand) -> Operand {
        let Some(failure) = self.failure.clone() else { return result };
        let (ty, is_sound) = (result.ty.clone(), self.is_sound(&failure));
        let mark = match ty.dtype.int_range() {
            _ if ty.dtype == DType::Bool => Number::Bool(false),
            Some((least, greatest)) => Number::Int(if least < 0 { least } else { greatest }),
            None => Number::Float(f64::NAN),
        };
        let (mark, axes) =
            (self.constant(&cg_tensor::Tensor::from_number(ty.dtype, mark)), "broadcast_dimensions = array<i64>");
        let marks = match ty.sizes.contains(&None) {
            true => {
                let shape = self.shape_of(&result);
                self.step("dynamic_broadcast_in_dim", axes, &[mark, shape], ty.clone())
            }
            false => self.step("broadcast_in_dim", axes, &[mark], ty.clone()),
        };
        self.step("select", "", &[is_sound, result, marks], ty)
    }

    fn shape_of(&mut self, value: &Operand) -> Operand {
        let vector = |length: usize| Tensor { dtype: DType::I32, sizes: vec![Some(length as i64)] };
        let size = |axis: usize| {
            let axis = format!("dimension = {axis} : i64");
            let size = self.step("get_dimension_size", &axis, std::slice::from_ref(value), Tensor::scalar(DType::I32));
            self.step("reshape", "", &[size], vector(1))
        };
        let sizes = Vec::from_iter((0..value.ty.sizes.len()).map(size));
        self.step("concatenate", "dimension = 0 : i64", &sizes, vector(sizes.len()))
    }
}
