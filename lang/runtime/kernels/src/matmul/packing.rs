//! Packs a weight in the order that matmul reads it, and caches that from its second use on.

use std::ops::Range;
use std::sync::Arc;

use cg_tensor::{Block, lock};

use super::{Accumulator, Matrix, STRIP, Stack};
use crate::{Context, Result};

const MOST_VIEWS: usize = 256;

/// A matrix as strips that lie end to end, each in row-major order.
pub struct Packed {
    block: Arc<Block>,
    depth: usize,
}

impl Packed {
    /// One matrix of a stack, packed, if it has been seen before or if this matmul `uses` each strip often.
    pub fn worthwhile<T: Accumulator>(
        context: &Context,
        stack: &Stack,
        batch: usize,
        uses: usize,
    ) -> Result<Option<Packed>> {
        // A packed copy would be the widened weight, written out.
        if stack.tensor.source().is_some() {
            return Ok(None);
        }
        let block = match Packed::cached::<T>(context, stack, batch) {
            None if uses > 2 => Some(Packed::pack::<T>(context, stack, batch)?),
            cached => cached,
        };
        Ok(block.map(|block| Packed { block, depth: stack.layout(batch).shape[0] }))
    }

    /// The cache only saves time, so running out of memory here is no error.
    fn cached<T: Accumulator>(context: &Context, stack: &Stack, batch: usize) -> Option<Arc<Block>> {
        let (b, matrix) = (stack.tensor, &stack.layout(batch));
        let mut views = lock(b.packings()?);
        if let Some((_, packed)) = views.iter_mut().find(|(layout, _)| layout == matrix) {
            *packed =
                packed.take().or_else(|| Packed::pack::<T>(context, stack, batch).ok().inspect(|_| b.release_pages()));
            return packed.clone();
        }
        // There is room for the whole buffer and its transpose. Further views, as of a sliding window, start afresh.
        let noted = views.iter().map(|(layout, _)| layout.len()).sum::<usize>() + matrix.len();
        if views.len() == MOST_VIEWS || noted * b.dtype().size() > 2 * b.buffer().len() {
            views.clear();
        }
        views.push((matrix.clone(), None));
        None
    }

    fn pack<T: Accumulator>(context: &Context, b: &Stack, batch: usize) -> Result<Arc<Block>> {
        let matrix = b.layout(batch);
        let (mut block, depth) = (context.block::<T>(matrix.len())?, matrix.shape[0]);
        context.for_each_chunk(block.items_mut::<T>(), depth * STRIP, matrix.len(), &|strip, room| {
            let width = room.len() / depth;
            b.read(context, batch, [0..depth, strip * STRIP..strip * STRIP + width], &mut None)?.copy_to(room, width);
            Ok(())
        })?;
        Ok(Arc::new(block))
    }

    pub fn strip<T: Accumulator>(&self, columns: Range<usize>) -> Matrix<'_, T> {
        Matrix::row_major(&self.block.items()[columns.start * self.depth..columns.end * self.depth], columns.len())
    }
}
