//! Lines and columns of a source.

use std::ops::Range;
use std::sync::Arc;

use cg_source::Source;

/// Characters are counted ahead for every so many bytes, so that a column on a very long line is found quickly.
const STRIDE: usize = 1024;

/// Both count from 1, and the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

pub struct Lines {
    source: Arc<Source>,
    starts: Vec<usize>,
    characters_before_stride: Vec<usize>,
}

impl Lines {
    pub fn new(source: Arc<Source>) -> Lines {
        let starts = [0].into_iter().chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let totals = source.text.as_bytes().chunks(STRIDE).scan(0, |total, chunk| {
            *total += characters(chunk);
            Some(*total)
        });
        Lines { starts, characters_before_stride: [0].into_iter().chain(totals).collect(), source }
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset);
        Position { line, column: self.characters_before(offset) - self.characters_before(self.starts[line - 1]) + 1 }
    }

    pub fn characters_before(&self, offset: usize) -> usize {
        let rest = &self.source.text.as_bytes()[offset - offset % STRIDE..offset];
        self.characters_before_stride[offset / STRIDE] + characters(rest)
    }

    /// `range` grown to whole lines, without the last one's line feed.
    pub fn around(&self, range: &Range<usize>) -> Range<usize> {
        let end = self.starts.get(self.position(range.end).line).map_or(self.source.text.len(), |next| next - 1);
        self.starts[self.position(range.start).line - 1]..end
    }
}

fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_on_lines_of_any_length() {
        let text = format!("a\r\n{}x\n", "🦀é".repeat(700));
        let at = text.find('x').unwrap();
        let lines = Lines::new(Arc::new(Source::new("a.cg", text)));
        assert_eq!(lines.position(at), Position { line: 2, column: 1401 });
        assert_eq!(lines.position(at + 2), Position { line: 3, column: 1 });
        assert_eq!(lines.around(&(at..at)), 3..at + 1);
    }
}
