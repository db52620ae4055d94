//! Copying a plane into a matrix that has a row for each tap and a column for each window.

use std::ops::Range;

use cg_tensor::try_vec;

use super::{Geometry, Run};
use crate::Result;

/// A shorter run costs more to start than its elements do to copy one by one.
const SHORTEST_RUN: usize = 12;

/// The copies for some of the outputs. They are the same for every plane.
pub struct Unfolding {
    step: usize,
    /// Their `output` is a position in the matrix.
    runs: Vec<Run>,
    /// A position in the matrix, and one in the plane.
    singles: Vec<(usize, usize)>,
}

impl Unfolding {
    pub fn new(geometry: &Geometry, outputs: Range<usize>) -> Result<Unfolding> {
        let (width, step, mut runs) = (outputs.len(), geometry.step(), geometry.runs(outputs)?);
        runs.iter_mut().for_each(|run| run.output += run.tap * width);
        let is_short = |run: &Run| run.len < SHORTEST_RUN;
        let mut singles = try_vec(runs.iter().filter(|run| is_short(run)).map(|run| run.len).sum())?;
        for run in runs.extract_if(.., |run| is_short(run)) {
            singles.extend((0..run.len).map(|at| (run.output + at, run.input + at * step)));
        }
        Ok(Unfolding { step, runs, singles })
    }

    /// Leaves the cells that fall in the padding as they are.
    pub fn apply<T: Copy>(&self, plane: &[T], matrix: &mut [T]) {
        for &(cell, input) in &self.singles {
            matrix[cell] = plane[input];
        }
        for run in &self.runs {
            let (cells, inputs) = (&mut matrix[run.output..][..run.len], &plane[run.input..]);
            match self.step {
                1 => cells.copy_from_slice(&inputs[..run.len]),
                2 => {
                    cells.iter_mut().zip(inputs.as_chunks::<2>().0).for_each(|(cell, pair)| *cell = pair[0]);
                    cells[run.len - 1] = inputs[2 * (run.len - 1)];
                }
                step => cells.iter_mut().enumerate().for_each(|(at, cell)| *cell = inputs[at * step]),
            }
        }
    }
}
