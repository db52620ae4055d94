//! Scaled dot-product attention, on a block of one head's queries at a time, so that the scores stay in the cache.

use bytemuck::cast_slice_mut;
use cg_source::Code;
use cg_types::DType;

use super::rows::softmax;
use crate::error::ensure;
use crate::movement::{broadcast, cast};
use crate::product::{Matrix, Tile, Tiling, multiply, stacked_matrix};
use crate::reader::{Reader, Rooms};
use crate::simd::vectorized;
use crate::tensor::{Shape, broadcast_shapes};
use crate::{Context, KernelError, Result, Tensor};

const QUERIES_TO_A_TASK: usize = 128;

/// How the products of queries and keys become scores.
#[derive(Clone, Copy, PartialEq)]
pub enum Scoring {
    /// They are scaled by the root of their length, and a `bool` mask or causality hides some.
    Visible { causal: bool },
    /// They are scaled, and a float mask is added.
    Added { scale: f32 },
}

/// Stacks of matrices, with the same leading axes.
struct Attention {
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    scoring: Scoring,
    queries: usize,
    keys: usize,
}

pub fn attention(context: &Context, [q, k, v]: [Tensor; 3], scoring: Scoring, mask: Option<Tensor>) -> Result<Tensor> {
    let dtype = q.dtype();
    k.expect_dtype(dtype)?;
    v.expect_dtype(dtype)?;
    let shapes = [q.shape(), k.shape(), v.shape()];
    let [Some((q_heads, &[queries, depth])), Some((k_heads, &[keys, k_depth])), Some((v_heads, &[v_keys, width]))] =
        shapes.map(<[usize]>::split_last_chunk)
    else {
        let message = format!("queries, keys and values need at least two axes, but have the shapes {shapes:?}");
        return Err(KernelError::new(Code::RankMismatch, message));
    };
    ensure!(depth == k_depth, ShapeMismatch, "queries of size {depth} cannot be compared to keys of size {k_depth}");
    ensure!(keys == v_keys, ShapeMismatch, "there are {keys} keys, but {v_keys} values");
    let heads = broadcast_shapes(&broadcast_shapes(q_heads, k_heads)?, v_heads)?;
    let is_added = matches!(scoring, Scoring::Added { .. });
    let mask_heads = mask.as_ref().filter(|_| is_added).and_then(|mask| mask.shape().split_last_chunk::<2>());
    let heads = broadcast_shapes(&heads, mask_heads.map_or(&[], |(heads, _)| heads))?;
    let stacked = |matrix: [usize; 2]| heads.iter().copied().chain(matrix).collect::<Shape>();
    let mask = mask.map(|mask| {
        mask.expect_dtype(if is_added { dtype } else { DType::Bool })?;
        let layout = mask.layout().broadcast(&stacked([queries, keys]))?;
        Ok(mask.with_layout(layout))
    });
    let attention = Attention {
        q: broadcast(q, &stacked([queries, depth]))?,
        k: broadcast(k, &stacked([keys, depth]))?,
        v: broadcast(v, &stacked([keys, width]))?,
        mask: mask.transpose()?,
        scoring,
        queries,
        keys,
    };
    let result = context.build(DType::F32, &stacked([queries, width]), |bytes| {
        ensure!(depth > 0 || is_added, InvalidDim, "queries and keys of size 0 cannot be scaled");
        let tiling = Tiling { rows: queries, columns: width, height: QUERIES_TO_A_TASK.min(queries), width };
        tiling.run(context, cast_slice_mut(bytes), keys, &|tile| attention.attend(context, tile))
    });
    cast(context, result?, dtype)
}

impl Attention {
    /// How many of the first keys a query may see, as far as causality goes.
    fn horizon(&self, query: usize) -> usize {
        if self.scoring == (Scoring::Visible { causal: true }) {
            (query + 1 + self.keys).saturating_sub(self.queries)
        } else {
            self.keys
        }
    }

    fn attend(&self, context: &Context, tile: &mut Tile<f32>) -> Result<()> {
        let keys = self.horizon(tile.rows.end - 1);
        if keys == 0 {
            tile.lines.iter_mut().for_each(|line| line.fill(0.0));
            return Ok(());
        }
        let [mut q_room, mut k_room, mut v_room] = [None, None, None];
        let part = |stack, rows| stacked_matrix(stack, tile.batch).narrow(0, rows);
        let mut scores = context.scratch::<f32>(tile.rows.len() * keys)?;
        let (scores, depth) = (scores.items_mut::<f32>(), self.q.shape()[self.q.rank() - 1]);
        if depth == 0 {
            scores.fill(0.0);
        } else {
            let q = Matrix::<f32>::read_rows(context, &self.q, &part(&self.q, tile.rows.clone()), &mut q_room)?;
            let k = Matrix::<f32>::read(context, &self.k, &part(&self.k, 0..keys), &mut k_room)?.transposed();
            multiply(context, q, k, &mut scores.chunks_exact_mut(keys).collect::<Vec<_>>())?;
        }
        match self.scoring {
            Scoring::Visible { .. } => self.weigh(scores, tile, (depth as f32).sqrt().recip()),
            Scoring::Added { scale } => self.weigh_added(scores, tile, scale),
        }
        let v = Matrix::<f32>::read(context, &self.v, &part(&self.v, 0..keys), &mut v_room)?;
        multiply(context, Matrix::row_major(scores, keys), v, tile.lines)
    }

    fn weigh_added(&self, scores: &mut [f32], tile: &Tile<f32>, scale: f32) {
        let mask = self.mask.as_ref().map(|mask| Reader::new(mask, &stacked_matrix(mask, tile.batch), DType::F32));
        let mut rooms = Rooms::default();
        for (query, scores) in tile.rows.clone().zip(scores.chunks_exact_mut(self.keys)) {
            scores.iter_mut().for_each(|score| *score *= scale);
            if let Some(mask) = &mask {
                let terms: &[f32] =
                    bytemuck::cast_slice(mask.read(query * self.keys..(query + 1) * self.keys, &mut rooms));
                scores.iter_mut().zip(terms).for_each(|(score, term)| *score += term);
            }
        }
        softmax(scores, self.keys, 1.0);
    }

    /// Turns the scores of the tile's queries into weights, which are 0 for the keys that a query may not see.
    fn weigh(&self, scores: &mut [f32], tile: &Tile<f32>, scale: f32) {
        let mask = self.mask.as_ref().map(|mask| Reader::new(mask, &stacked_matrix(mask, tile.batch), DType::Bool));
        let (keys, mut rooms, mut blind) = (scores.len() / tile.rows.len(), Rooms::default(), Vec::new());
        for (row, scores) in scores.chunks_exact_mut(keys).enumerate() {
            let query = tile.rows.start + row;
            let (past, future) = scores.split_at_mut(self.horizon(query));
            future.fill(f32::NEG_INFINITY);
            let flags = query * self.keys..query * self.keys + past.len();
            if past.is_empty() || mask.as_ref().is_some_and(|mask| !hide(past, mask.read(flags, &mut rooms))) {
                blind.push(row);
            }
        }
        softmax(scores, keys, scale);
        blind.into_iter().for_each(|row| scores[row * keys..][..keys].fill(0.0));
    }
}

/// Gives whether any score is left.
fn hide(scores: &mut [f32], visible: &[u8]) -> bool {
    vectorized(
        #[inline(always)]
        || {
            for (score, &visible) in scores.iter_mut().zip(visible) {
                *score = std::hint::select_unpredictable(visible != 0, *score, f32::NEG_INFINITY);
            }
        },
    );
    visible.iter().any(|&flag| flag != 0)
}
