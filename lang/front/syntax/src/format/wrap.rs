//! The line breaks that the formatter adds.

use super::indent::Line;
use super::print::width;
use super::spacing::is_binary;
use super::words::{Holds, Word, holder};
use super::{INDENT, WIDTH};
use crate::TokenKind as T;

/// Brackets with less than this in them are not worth three lines.
const WORTH_OPENING: usize = 16;

/// A block is either on one line, or on lines of its own between its braces.
pub(super) fn open_tall_blocks(words: &mut [Word]) {
    let mut last_break = 0;
    for index in 0..words.len() {
        if words[index].starts_line {
            last_break = index;
        }
        if let Some(opener) = words[index].within.filter(|&opener| opener < last_break)
            && words[index].kind == T::CloseBrace
        {
            words[opener + 1].starts_line = true;
            words[index].starts_line = true;
        }
    }
}

/// Breaks each line that is too long at its outermost level, and says whether there was any that could be broken.
///
/// A line that ends in a comment stays whole, since the comment is about all of it.
pub(super) fn break_long_lines(words: &mut [Word], lines: &[Line]) -> bool {
    let is_long = |line: &&Line| {
        words[line.words.end - 1].comment.is_none() && INDENT * line.level + width(words, line.words.clone()) > WIDTH
    };
    let breaks: Vec<usize> = lines.iter().filter(is_long).flat_map(|line| Long::new(words, line).breaks()).collect();
    breaks.iter().for_each(|&index| words[index].starts_line = true);
    !breaks.is_empty()
}

/// A line that is too long. Each way to break it gives the words that would start new lines.
struct Long<'a> {
    words: &'a [Word<'a>],
    line: &'a Line,
    /// The words that are in no brackets that both open and close on this line.
    outermost: Vec<usize>,
    /// The opener and closer of each outermost pair that has something in it.
    pairs: Vec<(usize, usize)>,
}

impl<'a> Long<'a> {
    fn new(words: &'a [Word<'a>], line: &'a Line) -> Self {
        let (mut outermost, mut pairs) = (Vec::new(), Vec::new());
        let mut index = line.words.start;
        while index < line.words.end {
            outermost.push(index);
            if let Some(group) = words[index].group.filter(|group| group.closer < line.words.end) {
                if group.closer > index + 1 {
                    pairs.push((index, group.closer));
                }
                index = group.closer;
            }
            index += 1;
        }
        Long { words, line, outermost, pairs }
    }

    fn breaks(&self) -> Vec<usize> {
        let ways = [
            Self::blocks,
            Self::requirements,
            Self::separators,
            Self::pipes,
            Self::sufficient_brackets,
            Self::operators,
            Self::widest_brackets,
        ];
        ways.into_iter().map(|way| way(self)).find(|breaks| !breaks.is_empty()).unwrap_or_default()
    }

    /// The outermost words of these kinds, past the first of the line.
    fn find(&self, kinds: &[T]) -> Vec<usize> {
        self.outermost[1..].iter().copied().filter(|&index| kinds.contains(&self.words[index].kind)).collect()
    }

    fn blocks(&self) -> Vec<usize> {
        let blocks = self.pairs.iter().filter(|&&(opener, _)| self.words[opener].kind == T::OpenBrace);
        blocks.flat_map(|&pair| self.open(pair)).collect()
    }

    fn requirements(&self) -> Vec<usize> {
        let is_clause = |&index: &usize| holder(self.words, index) == Holds::Statements;
        let has_clause = self.find(&[T::Requires]).iter().any(is_clause);
        if has_clause { self.find(&[T::Requires, T::OpenBrace]) } else { Vec::new() }
    }

    fn separators(&self) -> Vec<usize> {
        self.fill(self.find(&[T::Comma, T::Semicolon]), self.line.level)
    }

    fn pipes(&self) -> Vec<usize> {
        Some(self.find(&[T::Pipe])).filter(|pipes| pipes.len() > 1).unwrap_or_default()
    }

    fn operators(&self) -> Vec<usize> {
        let operators = || self.outermost.iter().copied().filter(|&index| is_binary(self.words, index));
        let tightness = |index: usize| match self.words[index].kind {
            T::Or => 0,
            T::And => 1,
            T::Equal | T::NotEqual | T::Less | T::LessEqual | T::Greater | T::GreaterEqual => 2,
            T::Bar | T::Caret | T::Ampersand | T::ShiftLeft | T::ShiftRight => 3,
            T::Plus | T::Minus => 4,
            _ => 5,
        };
        let loosest = operators().map(tightness).min();
        self.fill(operators().filter(|&index| Some(tightness(index)) == loosest).collect(), self.line.level + 1)
    }

    fn widest(&self) -> Option<(usize, usize)> {
        let inside = |&(opener, closer): &(usize, usize)| width(self.words, opener + 1..closer);
        self.pairs.iter().copied().rev().max_by_key(inside).filter(|pair| inside(pair) >= WORTH_OPENING)
    }

    fn widest_brackets(&self) -> Vec<usize> {
        self.widest().map(|pair| self.open(pair)).unwrap_or_default()
    }

    /// The widest brackets, if all that is outside them would fit on one line.
    fn sufficient_brackets(&self) -> Vec<usize> {
        let leaves_little = |&(opener, closer): &(usize, usize)| {
            let outside = [self.line.words.start..opener + 1, closer..self.line.words.end];
            INDENT * self.line.level + outside.map(|range| width(self.words, range)).iter().sum::<usize>() <= WIDTH
        };
        self.widest().filter(leaves_little).map(|pair| self.open(pair)).unwrap_or_default()
    }

    /// Gives each element a line, unless all are numbers, which then fill theirs.
    fn open(&self, (opener, closer): (usize, usize)) -> Vec<usize> {
        let words = self.words;
        let is_numeric =
            |word: &Word| matches!(word.kind, T::Number | T::Minus | T::Comma) || word.kind.is_literal_word();
        let is_table = words[opener + 1..closer].iter().all(is_numeric);
        let starts_element = |&index: &usize| match holder(words, index) {
            Holds::Statements | Holds::Slots => {
                matches!(words[index - 1].kind, T::Semicolon | T::Comma) && words[index].starts_statement
            }
            Holds::List => words[index - 1].kind == T::Comma && !is_table,
            Holds::One => false,
        };
        let inside = (opener + 2..closer).filter(|&index| words[index].within == Some(opener));
        inside.filter(starts_element).chain([opener + 1, closer]).collect()
    }

    /// Fills lines greedily, breaking only after `marks`. Continuation lines are indented to `level`.
    fn fill(&self, marks: Vec<usize>, level: usize) -> Vec<usize> {
        let Line { words: range, level: first_level } = self.line;
        let ends = marks.into_iter().map(|mark| mark + 1).filter(|&end| end < range.end).chain([range.end]);
        let (mut breaks, mut start, mut column) = (Vec::new(), range.start, INDENT * first_level);
        for end in ends {
            let part = width(self.words, start..end);
            column += part;
            if column > WIDTH && start > range.start {
                breaks.push(start);
                column = INDENT * level + part - usize::from(self.words[start].spaced);
            }
            start = end;
        }
        breaks
    }
}
