//! One thread's products, as passes of the innermost loops. The order of each sum depends only on which is chosen.

use bytemuck::cast_slice;

use super::accumulator::Kernel;
use super::dots::Dots;
use super::grid::Strided;
use super::registers::{PanelProduct, TALLEST};
use super::{Accumulator, Grid, Lines, Listed, Matrix, Starts};
use crate::reader::pieces;
use crate::{Context, Result};

/// The columns of a strip: four of the widest vectors.
pub const STRIP: usize = 64;
/// Rows are padded to a multiple of this, so that they can be read in whole vectors.
pub const WIDEST_VECTOR: usize = 16;
/// A product with no more rows than this takes as long as reading its right factor.
pub const FEW: usize = TALLEST;

/// The rows of a panel, whose products are added up before they join the rest of a sum.
pub const fn panel_depth<T>() -> usize {
    const PANEL_BYTES: usize = 32 << 10;
    PANEL_BYTES / size_of::<T>() / STRIP
}

/// Writes `a @ b` in the way that suits their shapes.
pub fn multiply<T: Accumulator>(context: &Context, a: Matrix<T>, b: Matrix<T>, target: &mut Lines<T>) -> Result<()> {
    if a.column_stride == 1 && b.row_stride == 1 && suits_dots(a.rows, b.rows, b.columns) {
        by_dots(context, a, b, target)
    } else {
        by_panels(context, a.into(), b, target)
    }
}

pub fn suits_dots(rows: usize, depth: usize, columns: usize) -> bool {
    rows.min(columns) <= FEW && depth >= WIDEST_VECTOR * rows.min(columns)
}

/// The rows of `a` and the columns of `b` are packed.
pub fn by_dots<T: Accumulator>(context: &Context, a: Matrix<T>, b: Matrix<T>, target: &mut Lines<T>) -> Result<()> {
    for depths in pieces(0..b.rows, 32 * panel_depth::<T>()) {
        context.poll()?;
        let (adds, target) = (depths.start > 0, target.part(0..a.rows, 0..b.columns));
        Dots { a: a.slice_columns(depths.clone()), b: b.slice_rows(depths).transposed(), target, adds }.dispatch();
    }
    Ok(())
}

/// Takes `b` a panel at a time, which stays in the L1 cache while every row of `a` passes over it.
pub fn by_panels<T: Accumulator, S: Starts>(
    context: &Context,
    a: Grid<T, S>,
    b: Matrix<T>,
    target: &mut Lines<T>,
) -> Result<()> {
    // Few rows do not repay copying a panel whose rows are merely far apart.
    let is_near = b.column_stride == 1 && (b.row_stride <= STRIP || a.rows.count() <= 2 * FEW);
    in_panels(context, a, b, target, [panel_depth::<T>(), STRIP], is_near)
}

/// Reads `b` in its own order, several whole rows at once, which is how memory is quickest. `a` has few rows.
pub fn by_streams<T: Accumulator>(context: &Context, a: Matrix<T>, b: Matrix<T>, target: &mut Lines<T>) -> Result<()> {
    const STREAMS: usize = 8;
    in_panels(context, a.into(), b, target, [STREAMS, b.columns], b.column_stride == 1)
}

fn in_panels<T: Accumulator, S: Starts>(
    context: &Context,
    a: Grid<T, S>,
    b: Matrix<T>,
    target: &mut Lines<T>,
    [depth, width]: [usize; 2],
    is_near: bool,
) -> Result<()> {
    let (mut room, rows) = (None, a.rows.count());
    for columns in pieces(0..b.columns, width) {
        let padded = columns.len().next_multiple_of(WIDEST_VECTOR);
        for depths in pieces(0..b.rows, depth) {
            context.poll()?;
            let (mut panel, mut ahead) = (b.slice_columns(columns.clone()).slice_rows(depths.clone()), 0);
            // The lanes past the end of a row are thrown away, so they may hold anything, but they have to be there.
            if !is_near || panel.items.len() < (panel.rows - 1) * panel.row_stride + padded {
                let len = depth.min(b.rows) * width.min(b.columns).next_multiple_of(WIDEST_VECTOR);
                let room = match &mut room {
                    Some(room) => room,
                    empty => empty.insert(context.scratch::<T>(len)?),
                };
                panel = panel.copy_to(room.items_mut(), padded);
            } else if panel.row_stride <= STRIP {
                // Such panels lie end to end.
                ahead = panel.rows * panel.row_stride;
            }
            let (starts, adds) = (Strided::new(panel.rows, panel.row_stride), depths.start > 0);
            let (a, target) = (Grid { columns: a.columns.slice(depths), ..a }, target.part(0..rows, columns.clone()));
            PanelProduct { a, panel: panel.items, starts, target, adds, ahead }.dispatch();
        }
    }
    Ok(())
}

/// The right factor's rows start at `starts` in `items`, and can be read in whole vectors. They may overlap.
pub fn by_taps<T: Accumulator>(
    context: &Context,
    a: Matrix<T>,
    items: &[T],
    starts: Listed,
    target: &mut Lines<T>,
) -> Result<()> {
    for depths in pieces(0..a.columns, panel_depth::<T>()) {
        context.poll()?;
        let (adds, target) = (depths.start > 0, target.part(0..a.rows, 0..target.width()));
        let (a, starts) = (a.slice_columns(depths.clone()).into(), starts.slice(depths));
        PanelProduct { a, panel: cast_slice(items), starts, target, adds, ahead: 0 }.dispatch();
    }
    Ok(())
}
