//! The one conversion between bytes and the protocol's positions, whose columns count UTF-16 code units.

use std::ops::Range;

use tower_lsp::lsp_types::{self as lsp, Position};

#[derive(Debug, PartialEq)]
pub struct Lines {
    /// The bytes of each line, without its ending.
    lines: Vec<Range<usize>>,
    /// Each character that is not ASCII, so that a column is found without reading its line.
    wide: Vec<Wide>,
}

#[derive(Debug, PartialEq)]
struct Wide {
    bytes: Range<usize>,
    /// Counted from the start of the text.
    units: Range<usize>,
}

impl Lines {
    pub fn new(text: &str) -> Lines {
        let (mut lines, mut wide) = (Vec::new(), Vec::<Wide>::new());
        let mut start = 0;
        for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| !(b' '..0xc0).contains(byte)) {
            match byte {
                b'\n' if text[..at].ends_with('\r') => start = at + 1,
                b'\n' | b'\r' => lines.push(std::mem::replace(&mut start, at + 1)..at),
                _ if let Some(character) = text[at..].chars().next().filter(|it| !it.is_ascii()) => {
                    let units = wide.last().map_or(at, |last| last.units.end + (at - last.bytes.end));
                    wide.push(Wide {
                        bytes: at..at + character.len_utf8(),
                        units: units..units + character.len_utf16(),
                    });
                }
                _ => {}
            }
        }
        lines.push(start..text.len());
        Lines { lines, wide }
    }

    /// Updates the index after an edit of the bytes `replaced`. Only the nearby lines of the new `text` are read.
    pub fn edit(&mut self, replaced: Range<usize>, text: &str) {
        let shift = text.len() as isize - self.lines[self.lines.len() - 1].end as isize;
        // With a line to spare on each side, since an edit may join `\r` to `\n`.
        let first = self.line_of(replaced.start).saturating_sub(1);
        let last = (self.line_of(replaced.end) + 1).min(self.lines.len() - 1);
        let (start, end) = (self.lines[first].start, self.lines[last].end);
        let (start_units, end_units) = (self.units_before(start), self.units_before(end));
        let new_end = end.strict_add_signed(shift);
        let fresh = Lines::new(&text[start..new_end]);
        let unit_shift = (start_units + fresh.units_before(new_end - start)) as isize - end_units as isize;

        let moved =
            |range: &Range<usize>, by: isize| range.start.wrapping_add_signed(by)..range.end.wrapping_add_signed(by);
        let moved_wide =
            |wide: &Wide, bytes, units| Wide { bytes: moved(&wide.bytes, bytes), units: moved(&wide.units, units) };
        self.lines[last + 1..].iter_mut().for_each(|line| *line = moved(line, shift));
        self.lines.splice(first..=last, fresh.lines.iter().map(|line| moved(line, start as isize)));
        let [from, to] = [start, end].map(|offset| self.wide.partition_point(|wide| wide.bytes.start < offset));
        self.wide[to..].iter_mut().for_each(|wide| *wide = moved_wide(wide, shift, unit_shift));
        self.wide
            .splice(from..to, fresh.wide.iter().map(|wide| moved_wide(wide, start as isize, start_units as isize)));
    }

    pub fn range(&self, bytes: &Range<usize>) -> lsp::Range {
        lsp::Range { start: self.position(bytes.start), end: self.position(bytes.end) }
    }

    pub fn bytes(&self, range: lsp::Range) -> Range<usize> {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    /// Clamps to the end of the line or the text. A position inside a character moves to its start.
    pub fn offset(&self, position: Position) -> usize {
        let Some(line) = self.lines.get(position.line as usize) else { return self.lines[self.lines.len() - 1].end };
        let units = self.units_before(line.start) + position.character as usize;
        let offset = match self.wide[..self.wide.partition_point(|wide| wide.units.start <= units)].last() {
            Some(wide) if units < wide.units.end => wide.bytes.start,
            Some(wide) => wide.bytes.end + (units - wide.units.end),
            None => units,
        };
        offset.min(line.end)
    }

    fn position(&self, offset: usize) -> Position {
        let line = self.line_of(offset);
        let character = self.units_before(offset) - self.units_before(self.lines[line].start);
        Position { line: line as u32, character: character as u32 }
    }

    fn line_of(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.start <= offset) - 1
    }

    fn units_before(&self, offset: usize) -> usize {
        let last = self.wide[..self.wide.partition_point(|wide| wide.bytes.end <= offset)].last();
        last.map_or(offset, |wide| wide.units.end + (offset - wide.bytes.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "é🙂a\r\n\r→b\nc";

    #[test]
    fn positions_and_offsets_agree() {
        let lines = Lines::new(TEXT);
        for (character, line, column) in [('é', 0, 0), ('🙂', 0, 1), ('a', 0, 3), ('→', 2, 0), ('b', 2, 1), ('c', 3, 0)]
        {
            let (offset, position) = (TEXT.find(character).unwrap(), Position::new(line, column));
            assert_eq!((lines.position(offset), lines.offset(position)), (position, offset));
        }
    }

    #[test]
    fn every_edit_gives_the_lines_of_a_fresh_text() {
        let old = TEXT.repeat(2);
        let boundaries = || (0..=old.len()).filter(|&offset| old.is_char_boundary(offset));
        for (start, end) in
            boundaries().flat_map(|start| boundaries().filter(move |&end| end >= start).map(move |end| (start, end)))
        {
            for typed in ["", "x", "\n", "\r", "🙂\r\n"] {
                let (mut lines, new) = (Lines::new(&old), [&old[..start], typed, &old[end..]].concat());
                lines.edit(start..end, &new);
                assert_eq!(lines, Lines::new(&new), "{new:?}");
            }
        }
    }

    #[test]
    fn stray_positions_are_clamped() {
        let offset = |line, column| Lines::new(TEXT).offset(Position::new(line, column));
        assert_eq!([offset(0, 2), offset(0, 99), offset(1, 1), offset(9, 0), offset(3, u32::MAX)], [2, 7, 9, 16, 16]);
    }
}
