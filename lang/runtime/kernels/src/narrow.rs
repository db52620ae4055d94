//! Casts of weights to `f32` that write nothing out, and the few operations that a quantised tensor allows.
//!
//! Such a cast gives a tensor that remembers its source. Products and indexing read that source where it lies.

use std::cmp::Reverse;

use bytemuck::cast_slice_mut;
use cg_ir::Primitive;
use cg_tensor::{Layout, Shape, ensure};
use cg_types::DType;

use crate::movement::copy;
use crate::reader::Reader;
use crate::{Context, Result, Tensor, TensorError};

/// A smaller matrix is quicker to convert than to read narrow.
const WORTH_KEEPING: usize = 1 << 14;

/// `cast`, for a tensor that may be a weight.
pub fn cast(context: &Context, x: Tensor, dtype: DType) -> Result<Tensor> {
    let is_narrow = matches!(x.dtype(), DType::F16 | DType::BF16 | DType::I8 | DType::U8);
    let is_weight = is_narrow && x.rank() > 1 && x.len() >= WORTH_KEEPING && x.is_shared() && dtype == DType::F32;
    if x.format().is_none() && (!is_weight || context.is_reference()) || x.dtype() == dtype {
        return crate::movement::cast(context, x, dtype);
    }
    let mut order = Shape::from_iter(0..x.rank());
    order.sort_by_key(|&axis| (x.shape()[axis] > 1, Reverse(x.layout().strides[axis])));
    let back = Shape::from_iter((0..x.rank()).filter_map(|axis| order.iter().position(|&own| own == axis)));
    let stored = x.permuted(&order)?;
    let wide =
        match stored.layout().is_contiguous() && stored.rank() > 1 && !stored.is_empty() && !context.is_reference() {
            true => stored
                .widened(|x, target| Reader::new(x, x.layout(), DType::F32).read_into(0, cast_slice_mut(target)))?,
            false => copy(context, &stored, DType::F32)?,
        };
    crate::movement::cast(context, wide.permuted(&back)?, dtype)
}

/// Refuses a quantised input to a primitive that would have to read or write its elements.
pub fn admit(primitive: &Primitive, inputs: &[Tensor]) -> Result<()> {
    use Primitive::*;
    let is_view = matches!(primitive, Transpose(_) | SwapAxes(_) | Index(_) | Broadcast | StopGradient | Compact);
    let is_allowed = is_view || matches!(primitive, Cast | Shape(_) | Size(_));
    let has_blocks = || inputs.iter().any(|input| input.dtype() == DType::Quantised);
    ensure!(
        is_allowed || !has_blocks(),
        StorageMismatch,
        "`{}` cannot take a quantised tensor; `cast` it first",
        primitive.name()
    );
    Ok(())
}

/// A quantised tensor of `shape`, from the parts of `x` that are laid out as `part` and begin at `starts`.
pub fn gather_rows(
    context: &Context,
    x: &Tensor,
    part: &Layout,
    starts: impl Iterator<Item = usize>,
    shape: &[usize],
) -> Result<Tensor> {
    let format = x.format().expect("it is quantised");
    let refusal = || {
        TensorError::new(cg_source::Code::Unsupported, "a quantised tensor is indexed by whole rows; `cast` it first")
    };
    if part.shape.last().is_none_or(|width| width % format.elements() != 0) {
        return Err(refusal());
    }
    let len = cg_tensor::checked_bytes(DType::U8, shape)? / format.elements() * format.bytes();
    let bytes = context.build(DType::U8, &[len], |mut target| {
        for offset in starts {
            let view = x.clone().with_layout(Layout { offset, ..part.clone() });
            for row in view.block_rows().ok_or_else(refusal)? {
                target.split_off_mut(..row.len()).expect("the shape counts every row").copy_from_slice(row);
            }
        }
        Ok(())
    })?;
    Tensor::from_blocks(format, shape, bytes)
}
