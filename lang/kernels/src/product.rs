//! Matrix products. The output is cut into tiles, each of which one thread multiplies and finishes in its cache.

mod factor;
mod matrix;
mod packing;
mod registers;
mod tiles;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use cg_types::DType;
pub(crate) use factor::{Factor, STRIP, factor_type, multiply, with_factor};
pub use matrix::Matrix;
use packing::Packed;
pub use packing::Packings;
pub use tiles::{Tile, Tiling};

use crate::epilogue::Ending;
use crate::error::ensure;
use crate::movement::{cast, copy, reshape};
use crate::tensor::{Layout, Shape, broadcast_shapes, checked_bytes};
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

    /// Makes a matrix times a column into a row times a matrix, whose result lies the same way and fills vectors.
    fn upright(self) -> Product {
        match self.sizes() {
            [rows, _, 1] if rows > 1 && self.a.rank() == 2 => {
                Product { a: self.b.transposed(), b: self.a.transposed(), ..self }
            }
            _ => self,
        }
    }

    /// `finish` sees each tile while it is still in the cache.
    fn run<T: Factor>(self, context: &Context, finish: &(dyn Fn(&mut Tile<T>) + Sync)) -> Result<Tensor> {
        let [rows, depth, columns] = self.sizes();
        let Product { a, b, shape } = self;
        let batches = a.len() / (rows * depth);
        // Every strip of `b` reads all of `a`, so that is put in order once.
        let a = if columns <= STRIP || Matrix::<T>::has_packed_rows(&a) { a } else { copy(context, &a, T::DTYPE)? };
        let (tiling, matrix) = (Tiling::for_product(batches, rows, columns), stacked_matrix(&b, 0));
        // One row reads each weight once, so packing would only repay a conversion, or a gather.
        let is_streamed = rows == 1 && Matrix::<T>::view(&b, &matrix).is_some();
        let mut packed = None;
        if batches == 1 && !is_streamed {
            packed = Packed::lasting::<T>(context, &b, &matrix);
            // Tiles can share a packing. A row needs one from the first time on, or it might round differently then.
            if packed.is_none() && (rows == 1 || tiling.height < rows) {
                packed = Some(Packed::new::<T>(context, &b, &matrix)?);
            }
        }
        context.build(T::DTYPE, &shape, |bytes| {
            tiling.run(context, cast_slice_mut(bytes), depth / 16, &|tile| {
                let (mut a_room, mut b_room) = (None, None);
                let part =
                    |stack, axis, range: &Range<usize>| stacked_matrix(stack, tile.batch).narrow(axis, range.clone());
                let left = Matrix::read_rows(context, &a, &part(&a, 0, &tile.rows), &mut a_room)?;
                let right = match &packed {
                    Some(packed) => packed.strip(tile.columns.start, tile.columns.len()),
                    None => Matrix::read(context, &b, &part(&b, 1, &tile.columns), &mut b_room)?,
                };
                multiply(context, left, right, tile.lines)?;
                finish(tile);
                Ok(())
            })
        })
    }
}

/// The layout of one matrix of a stack.
pub fn stacked_matrix(stack: &Tensor, index: usize) -> Layout {
    let (layout, batch) = (stack.layout(), stack.rank() - 2);
    Layout { offset: layout.select(0..batch).position(index), ..layout.select(batch..batch + 2) }
}

pub fn matmul(context: &Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let (dtype, product) = (a.dtype(), Product::new(a, b)?);
    if context.is_reference() || product.a.is_empty() || product.b.is_empty() {
        return reference::matmul(context, &product);
    }
    let product = product.flattened(context)?.upright();
    cast(context, with_factor!(dtype, T => product.run::<T>(context, &|_| ())?), dtype)
}

/// `a @ b` with an epilogue, worked in `f32`.
pub fn linear(context: &Context, a: Tensor, b: Tensor, mut ending: Ending) -> Result<Tensor> {
    ensure!(b.rank() > 1, RankMismatch, "a layer's weights cannot have the shape {:?}", b.shape());
    let (dtype, product) = (a.dtype(), Product::new(a, b)?);
    let finish = ending.prepare(context, &product.shape, product.sizes()[2])?;
    if product.a.is_empty() || product.b.is_empty() {
        return cast(context, finish.of_zeros(context, &product.shape, product.shape.len() - 1)?, dtype);
    }
    let product = product.flattened(context)?;
    let [rows, _, columns] = product.sizes();
    let result = product.run(context, &|tile| {
        for (line, row) in tile.lines.iter_mut().zip(tile.batch * rows + tile.rows.start..) {
            finish.across(line, tile.columns.start, row * columns + tile.columns.start);
        }
    });
    cast(context, result?, dtype)
}
