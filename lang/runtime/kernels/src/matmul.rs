//! Matrix products. The output is cut into tiles, each of which one thread multiplies and finishes in its cache.

mod accumulator;
mod coded;
mod dots;
mod grid;
mod lanes;
mod matrix;
mod multiply;
mod narrow;
mod packing;
mod registers;
mod stacks;
mod tiles;
mod words;

pub(crate) use accumulator::{Accumulator, factor_type, with_factor};
use bytemuck::cast_slice_mut;
use cg_tensor::{Shape, broadcast_shapes, checked_bytes, ensure};
use cg_types::DType;
pub use grid::{Grid, Listed, Starts};
pub use matrix::{Matrix, Stack, Unaligned};
pub use multiply::{FEW, STRIP, WIDEST_VECTOR, by_panels, by_taps, multiply};
pub use narrow::coded_linear;
pub use packing::Packed;
pub use stacks::band_height;
use stacks::multiply_stacks;
pub use tiles::{Lines, Strips, Tile, Tiling};
pub use words::{Packing, Pairs, Quads, Word};

use crate::epilogue::{Channels, Ending};
use crate::movement::{cast, copy, reshape};
use crate::or_zero::{reworked_matmul, shows_finite_factors};
use crate::{Context, Result, Tensor, reference};

/// Two factors as stacks of matrices, `[..batch, rows, depth]` and `[..batch, depth, columns]`.
pub struct Product {
    pub a: Tensor,
    pub b: Tensor,
    /// Of the result, which lacks the axes that were added to vectors.
    pub shape: Shape,
}

impl Product {
    fn new(a: Tensor, b: Tensor) -> Result<Product> {
        b.expect_dtype(a.dtype())?;
        let (left, right) = (a.shape(), b.shape());
        ensure!(a.rank() > 0 && b.rank() > 0, RankMismatch, "`@` cannot take a scalar, and has {left:?} and {right:?}");
        let (a_batch, b_batch) = (a.rank().saturating_sub(2), b.rank().saturating_sub(2));
        let (depth, other) = (left[a.rank() - 1], right[b_batch]);
        ensure!(depth == other, ShapeMismatch, "cannot multiply {left:?} by {right:?}: {depth} is not {other}");
        let batch = broadcast_shapes(&left[..a_batch], &right[..b_batch])?;
        let (rows, columns) = ((a.rank() > 1).then(|| left[a_batch]), right.get(b_batch + 1).copied());
        let shape: Shape = batch.iter().copied().chain(rows).chain(columns).collect();
        checked_bytes(a.dtype(), &shape)?;

        let mut b_layout = b.layout().clone();
        if columns.is_none() {
            b_layout.push(1, 0);
        }
        let stacked = |matrix: [usize; 2]| batch.iter().copied().chain(matrix).collect::<Shape>();
        let a_layout = a.layout().broadcast(&stacked([rows.unwrap_or(1), depth]))?;
        let b_layout = b_layout.broadcast(&stacked([depth, columns.unwrap_or(1)]))?;
        Ok(Product { a: a.with_layout(a_layout), b: b.with_layout(b_layout), shape })
    }

    /// Rows, depth and columns.
    pub fn sizes(&self) -> [usize; 3] {
        let last = self.a.rank() - 1;
        [self.a.shape()[last - 1], self.a.shape()[last], self.b.shape()[last]]
    }

    /// Makes a batch that shares its right factor into one tall product.
    fn flattened(self, context: &Context) -> Result<Product> {
        let ([_, depth, _], batch) = (self.sizes(), self.b.rank() - 2);
        if batch == 0 || self.b.layout().axes().take(batch).any(|(size, stride)| size > 1 && stride != 0) {
            return Ok(self);
        }
        let (rows, matrix) = (self.a.len() / depth, self.b.layout().select(batch..batch + 2));
        Ok(Product { a: reshape(context, self.a, &[rows, depth])?, b: self.b.with_layout(matrix), shape: self.shape })
    }

    /// Rewrites matrix times column as row times matrix. The result has the same layout, and vectorises better.
    fn upright(self) -> Product {
        match self.sizes() {
            [rows, _, 1] if rows > 1 && self.a.rank() == 2 => {
                Product { a: self.b.transposed(), b: self.a.transposed(), ..self }
            }
            _ => self,
        }
    }
}

pub fn matmul(context: &Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let (dtype, product) = (a.dtype(), Product::new(a, b)?);
    if context.is_reference() || product.a.is_empty() || product.b.is_empty() {
        return reference::matmul(context, &product);
    }
    let product = product.flattened(context)?.upright();
    if product.b.source().is_some() {
        return narrow::multiply(context, product, &|_| ());
    }
    cast(context, with_factor!(dtype, T => multiply_stacks::<T>(context, product, &|_| ())?), dtype)
}

/// `a @ b` with an epilogue, worked in `f32`. See [`cg_ir::Native::Linear`].
pub fn linear(context: &Context, a: Tensor, b: Tensor, or_zero: bool, mut ending: Ending) -> Result<Tensor> {
    ensure!(b.rank() > 1, RankMismatch, "a layer's weights cannot have the shape {:?}", b.shape());
    let factors = or_zero.then(|| (a.clone(), b.clone()));
    let (dtype, product) = (a.dtype(), Product::new(a, b)?);
    let columns = product.sizes()[2];
    let finish = ending.prepare(context, &product.shape, columns)?;
    if product.a.is_empty() || product.b.is_empty() {
        return cast(context, finish.of_zeros(context, &product.shape, product.shape.len() - 1)?, dtype);
    }
    let mut result = narrow::multiply(context, product.flattened(context)?, &|tile| {
        finish.apply(&mut tile.lines, Channels::Across(tile.columns.start), tile.position);
    })?;
    // With no activation, a sum that is not finite stays so through the epilogue.
    if let Some((a, b)) = factors
        && !shows_finite_factors(&result, a.rank())?
    {
        result = copy(context, &reworked_matmul(context, a, b)?, DType::F32)?;
        let sums = cast_slice_mut(result.elements_mut().expect("a new copy has one owner"));
        finish.apply(&mut Lines::new(sums, columns), Channels::Across(0), 0);
    }
    cast(context, result, dtype)
}
