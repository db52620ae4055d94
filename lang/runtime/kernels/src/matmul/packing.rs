//! Keeping a weight in the order that products read it in, once it is seen for a second time.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Accumulator, Matrix, STRIP, Stack};
use crate::memory::{Block, lock};
use crate::tensor::Layout;
use crate::{Context, Result};

const MOST_VIEWS: usize = 256;

/// The views of one buffer that have been right factors. A write to the buffer clears them.
#[derive(Default)]
pub struct Packings(Mutex<Vec<(Layout, Option<Arc<Packed>>)>>);

impl Packings {
    pub fn clear(&mut self) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// A matrix as strips that lie end to end, each in row-major order.
pub struct Packed {
    block: Block,
    depth: usize,
}

impl Packed {
    /// A packing of one matrix of a stack, if it has been asked for before, or if this product `uses` each strip often.
    pub fn worthwhile<T: Accumulator>(
        context: &Context,
        stack: &Stack,
        batch: usize,
        uses: usize,
    ) -> Result<Option<Arc<Packed>>> {
        match Packed::lasting::<T>(context, stack, batch) {
            None if uses > 2 => Packed::new::<T>(context, stack, batch).map(Some),
            lasting => Ok(lasting),
        }
    }

    /// It only saves time, so there is none if memory is short.
    fn lasting<T: Accumulator>(context: &Context, stack: &Stack, batch: usize) -> Option<Arc<Packed>> {
        let (b, matrix) = (stack.tensor, &stack.layout(batch));
        let mut views = lock(&b.packings()?.0);
        if let Some((_, packed)) = views.iter_mut().find(|(layout, _)| layout == matrix) {
            *packed =
                packed.take().or_else(|| Packed::new::<T>(context, stack, batch).ok().inspect(|_| b.release_pages()));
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

    fn new<T: Accumulator>(context: &Context, b: &Stack, batch: usize) -> Result<Arc<Packed>> {
        let matrix = b.layout(batch);
        let (mut block, depth) = (context.scratch::<T>(matrix.len())?, matrix.shape[0]);
        context.for_each_chunk(block.items_mut::<T>(), depth * STRIP, matrix.len(), &|strip, room| {
            let width = room.len() / depth;
            b.read(context, batch, [0..depth, strip * STRIP..strip * STRIP + width], &mut None)?.copy_to(room, width);
            Ok(())
        })?;
        Ok(Arc::new(Packed { block, depth }))
    }

    pub fn strip<T: Accumulator>(&self, columns: Range<usize>) -> Matrix<'_, T> {
        Matrix::row_major(&self.block.items()[columns.start * self.depth..columns.end * self.depth], columns.len())
    }
}
