//! Writes a value that is read once where it is read, unless its name says something or the line would be too long.

use std::collections::HashMap;

use cg_onnx::ValueId;

use super::Line;
use crate::naming::{Source, Wishes};
use crate::term::{Piece, Term};

/// Of an expression, leaving room for its `let`.
const WIDTH: usize = 96;
/// The paths are not known yet.
const WEIGHT_WIDTH: usize = 26;

pub fn inlined(lines: Vec<Line>, wishes: &Wishes) -> Vec<Line> {
    let mut reads: HashMap<ValueId, usize> = HashMap::new();
    lines.iter().flat_map(|line| line.term.values()).for_each(|id| *reads.entry(id).or_default() += 1);
    let piece_width = |piece: &Piece| match piece {
        Piece::Text(text) => text.len(),
        Piece::Value(id, _) => wishes.get(id).map_or(0, |wish| wish.name.len()),
        Piece::Weight(_) | Piece::Weights => WEIGHT_WIDTH,
    };
    let width = |term: &Term| term.pieces.iter().map(piece_width).sum::<usize>();

    // The lines that could move, by the value that each binds.
    let mut movable: HashMap<ValueId, usize> = HashMap::new();
    let mut done: Vec<Option<Line>> = Vec::new();
    let count = lines.len();
    for mut line in lines {
        let is_result = done.len() + 1 == count && line.term.pieces.len() == 1;
        let mut room = WIDTH.saturating_sub(width(&line.term));
        for piece in std::mem::take(&mut line.term.pieces) {
            let Piece::Value(id, level) = piece else {
                line.term.pieces.push(piece);
                continue;
            };
            let fits = |earlier: &mut Line| {
                let is_worth_a_name = match wishes[&id].source {
                    Source::Author | Source::Layer => true,
                    Source::Module => earlier.term.weights().next().is_some() || width(&earlier.term) > WIDTH / 2,
                    Source::MadeUp => false,
                };
                let is_short = width(&earlier.term) <= room + piece_width(&piece);
                earlier.block == line.block
                    && (is_result && wishes[&id].source != Source::Layer || (is_short && !is_worth_a_name))
            };
            match movable.get(&id).and_then(|&at| done[at].take_if(fits)) {
                Some(earlier) => {
                    room = (room + piece_width(&piece)).saturating_sub(width(&earlier.term));
                    line.term.pieces.extend(earlier.term.at(level).pieces);
                    line.natives.extend(earlier.natives);
                }
                None => line.term.pieces.push(piece),
            }
        }
        let bound = line.binding.as_ref().filter(|_| line.is_movable).and_then(|(_, values)| values[0]);
        movable.extend(bound.filter(|id| reads.get(id) == Some(&1)).map(|id| (id, done.len())));
        done.push(Some(line));
    }
    done.into_iter().flatten().collect()
}
