//! Scaled dot-product attention, on a block of one head's queries at a time, so that the scores stay in the cache.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use cg_source::Code;
use cg_tensor::{Shape, broadcast_shapes, ensure};
use cg_types::DType;

use super::rows::{scale_and_add, softmax};
use crate::matmul::{Lines, Matrix, Stack, Strips, Tiling, multiply};
use crate::movement::{broadcast, cast, copy, swap_axes};
use crate::reader::{Reader, Rooms};
use crate::simd::vectorized;
use crate::{Context, Result, Tensor, TensorError};

/// How the products of queries and keys become scores.
#[derive(Clone, Copy, PartialEq)]
pub enum Scoring {
    /// They are scaled by the root of their length, and a `bool` mask or causality hides some.
    Visible { causal: bool },
    /// They are scaled, and a float mask is added.
    Added { scale: f32 },
}

/// Stacks of matrices, with the same leading axes.
struct Attention<'a> {
    q: Stack<'a>,
    k: Stack<'a>,
    v: Stack<'a>,
    mask: Option<Stack<'a>>,
    scoring: Scoring,
    queries: usize,
    keys: usize,
    depth: usize,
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
        return Err(TensorError::new(Code::RankMismatch, message));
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
    let (mask, mut shape) = (mask.transpose()?, stacked([queries, width]));
    if keys == 0 || shape.contains(&0) {
        return copy(context, &broadcast(Tensor::scalar(0.0f32), &shape)?, dtype);
    }
    ensure!(depth > 0 || is_added, InvalidDim, "queries and keys of size 0 cannot be scaled");
    // With a head size of 0 every score is 0, so single zeros stand in for the vectors.
    let ([q, k], depth) = if depth == 0 { ([0.0f32; 2].map(Tensor::scalar), 1) } else { ([q, k], depth) };
    let (q, k) = (broadcast(q, &stacked([queries, depth]))?, broadcast(k, &stacked([keys, depth]))?);
    let v = broadcast(v, &stacked([keys, width]))?;
    // While decoding, the heads that share their keys and values are like queries of one head, which reads those once.
    let is_shared =
        |x: &Tensor| heads.last().is_some_and(|&count| count > 1) && x.layout().strides[heads.len() - 1] == 0;
    if queries == 1 && mask.is_none() && k.dtype() == dtype && is_shared(&k) && is_shared(&v) {
        let [k, v] = [k, v].map(|x| x.clone().with_layout(x.layout().narrow(heads.len() - 1, 0..1)));
        let scoring = if is_added { scoring } else { Scoring::Visible { causal: false } };
        return swap_axes(attention(context, [swap_axes(q, -3, -2)?, k, v], scoring, None)?, -3, -2);
    }
    let [q_stack, k, v] = [&q, &k, &v].map(Stack::new);
    let attention = Attention { q: q_stack, k, v, mask: mask.as_ref().map(Stack::new), scoring, queries, keys, depth };

    // Heads that were cut from one row of `q` go side by side in the result too, so that joining them is free.
    let (mut order, axis) = ((0..shape.len()).collect::<Shape>(), heads.len());
    let is_side_by_side = axis > 0 && q.layout().strides[axis - 1] < q.layout().strides[axis];
    let abreast = if is_side_by_side { heads[axis - 1] } else { 1 };
    if is_side_by_side {
        shape.swap(axis - 1, axis);
        order.swap(axis - 1, axis);
    }
    let result = context.build(DType::F32, &shape, |bytes| {
        let strips = Strips::Even { columns: abreast * width, width };
        Tiling { rows: queries, height: attention.height(), strips }.run(
            context,
            cast_slice_mut(bytes),
            keys,
            &|mut tile| attention.attend(context, tile.batch * abreast + tile.strip, tile.rows, &mut tile.lines),
        )
    });
    cast(context, result?, dtype)?.permuted(&order)
}

impl Attention<'_> {
    /// The queries in a task. More of them share the cost of transposing the keys, but the scores must fit the cache.
    fn height(&self) -> usize {
        const SCORES: usize = 1 << 16;
        self.queries.div_ceil(self.queries.div_ceil((SCORES / self.keys).clamp(48, 132))).next_multiple_of(6)
    }

    /// How many of the first keys a query may see, as far as causality goes.
    fn horizon(&self, query: usize) -> usize {
        match self.scoring {
            Scoring::Visible { causal: true } => (query + 1 + self.keys).saturating_sub(self.queries),
            _ => self.keys,
        }
    }

    fn attend(&self, context: &Context, head: usize, queries: Range<usize>, output: &mut Lines<f32>) -> Result<()> {
        let (keys, [mut q_room, mut k_room, mut v_room]) = (self.horizon(queries.end - 1).max(1), [None, None, None]);
        let q = self.q.read(context, head, [queries.clone(), 0..self.depth], &mut q_room)?;
        let k = self.k.read(context, head, [0..keys, 0..self.depth], &mut k_room)?;
        let v = self.v.read(context, head, [0..keys, 0..output.width()], &mut v_room)?;
        let mut scores = context.scratch::<f32>(queries.len() * keys)?;
        let scores = scores.items_mut::<f32>();
        multiply(context, q, k.transposed(), &mut Lines::new(scores, keys))?;
        match self.scoring {
            Scoring::Visible { .. } => self.weigh_visible(scores, head, queries),
            Scoring::Added { scale } => self.weigh_added(scores, head, queries, scale),
        }
        multiply(context, Matrix::row_major(scores, keys), v, output)
    }

    fn mask(&self, head: usize, dtype: DType) -> Option<Reader<'_>> {
        self.mask.as_ref().map(|mask| Reader::new(mask.tensor, &mask.layout(head), dtype))
    }

    fn weigh_added(&self, scores: &mut [f32], head: usize, queries: Range<usize>, scale: f32) {
        let (keys, mask, mut rooms) = (self.keys, self.mask(head, DType::F32), Rooms::default());
        // A mask of padding is the same for every query.
        let is_shared = self.mask.as_ref().is_none_or(|mask| mask.layout(head).strides[0] == 0);
        let rows = if is_shared { queries.len() } else { 1 };
        for (query, scores) in queries.zip(scores.chunks_exact_mut(rows * keys)) {
            let terms = mask.as_ref().map(|mask| cast_slice(mask.read(query * keys..(query + 1) * keys, &mut rooms)));
            scale_and_add(scores, scale, terms);
        }
        softmax(scores, keys, 1.0);
    }

    /// The weights are 0 for the keys that a query may not see.
    fn weigh_visible(&self, scores: &mut [f32], head: usize, queries: Range<usize>) {
        let (keys, mask) = (scores.len() / queries.len(), self.mask(head, DType::Bool));
        let (mut rooms, mut blind) = (Rooms::default(), Vec::new());
        for (row, (query, scores)) in queries.zip(scores.chunks_exact_mut(keys)).enumerate() {
            let (past, future) = scores.split_at_mut(self.horizon(query));
            future.fill(f32::NEG_INFINITY);
            let flags = query * self.keys..query * self.keys + past.len();
            if past.is_empty() || mask.as_ref().is_some_and(|mask| !hide(past, mask.read(flags, &mut rooms))) {
                blind.push(row);
            }
        }
        softmax(scores, keys, (self.depth as f32).sqrt().recip());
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
