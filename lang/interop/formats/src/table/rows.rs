//! Going through the rows of a table, on several threads.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr_iter, memchr2};

use super::Layout;
use crate::error::Outcome;
use crate::parallel;

/// A thread takes about this much text at a time.
const PART_BYTES: usize = 1 << 20;

/// Where a row starts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub byte: usize,
    /// The lines above it.
    pub lines: usize,
}

#[derive(Clone, Default)]
pub struct Row<'a> {
    text: Cow<'a, str>,
    cells: Cow<'a, [Range<usize>]>,
    pub at: Position,
}

impl Row<'_> {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn cell(&self, position: usize) -> &str {
        self.cells.get(position).map_or("", |range| &self.text[range.clone()])
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.cells.iter().map(|range| &self.text[range.clone()])
    }

    /// The number of cells, without the empty ones at the end.
    pub fn width(&self) -> usize {
        self.len() - self.cells().rev().take_while(|cell| trimmed(cell).is_empty()).count()
    }

    pub fn line(&self) -> usize {
        self.at.lines + 1
    }

    pub fn kept(&self) -> Row<'static> {
        Row { text: self.text.to_string().into(), cells: self.cells.to_vec().into(), at: self.at }
    }
}

/// `str::trim`, but quick where there is nothing to do.
#[inline]
pub fn trimmed(cell: &str) -> &str {
    let is_bare = [cell.bytes().next(), cell.bytes().next_back()].iter().flatten().all(u8::is_ascii_graphic);
    if is_bare { cell } else { cell.trim() }
}

/// Why a walk over rows stopped, with the row's position.
pub enum Stop {
    OpenQuote(Position),
    /// A clause that follows the line's number.
    Refused(Position, String),
}

/// Visits each row that is not a blank line, while `visit` says to go on. Gives the number of lines.
pub fn walk(text: &str, separator: u8, mut visit: impl FnMut(&Row) -> Result<bool, String>) -> Result<usize, Stop> {
    let (mut at, mut cells, mut unquoted) = (Position::default(), Vec::new(), Vec::new());
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    while at.byte < text.len() {
        let rest = &text[at.byte..];
        cells.clear();
        let (row, length, lines) = match memchr2(b'\n', b'"', rest.as_bytes()).unwrap_or(rest.len()) {
            // A line with no quote needs no parser.
            end if !rest[end..].starts_with('"') => {
                let ends = memchr_iter(separator, &rest.as_bytes()[..end]).chain([end]).filter(|_| end > 0);
                cells.extend(ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)));
                (Cow::Borrowed(&rest[..end]), end + 1, 1)
            }
            _ => {
                let length =
                    unquote(&mut reader, rest.as_bytes(), &mut unquoted, &mut cells).ok_or(Stop::OpenQuote(at))?;
                let row = String::from_utf8_lossy(&unquoted[..cells.last().map_or(0, |last| last.end)]);
                (row, length, memchr_iter(b'\n', &rest.as_bytes()[..length]).count())
            }
        };
        let row = Row { text: row, cells: Cow::Borrowed(&cells), at };
        if !cells.is_empty() && !visit(&row).map_err(|clause| Stop::Refused(at, clause))? {
            break;
        }
        at = Position { byte: at.byte + length, lines: at.lines + lines };
    }
    Ok(at.lines)
}

/// Reads the row that `text` starts with into `out`, and gives its length. `None` if it ends inside quotes.
fn unquote(
    reader: &mut csv_core::Reader,
    text: &[u8],
    out: &mut Vec<u8>,
    cells: &mut Vec<Range<usize>>,
) -> Option<usize> {
    let (mut read, mut written) = (0, 0);
    // The last line may lack its end.
    while let Some(input) = text.get(read..).map(|rest| if rest.is_empty() { b"\n" } else { rest }) {
        out.resize(out.len().max(2 * written + 256), 0);
        let (outcome, taken, given) = reader.read_field(input, &mut out[written..]);
        (read, written) = (read + taken, written + given);
        if let ReadFieldResult::Field { record_end } = outcome {
            cells.push(cells.last().map_or(0, |last| last.end)..written);
            if record_end {
                return Some(read.min(text.len()));
            }
        }
    }
    None
}

/// Folds the rows of data from `start` on, part by part. Gives the state of each part, with where that part starts.
pub fn fold<T: Clone + Send + Sync>(
    text: &str,
    layout: &Layout,
    start: Position,
    blank: &T,
    visit: impl Fn(&mut T, &Row) -> Result<(), String> + Sync,
) -> Outcome<Vec<(Position, T)>> {
    let fold_part = |part: &str| {
        let mut state = blank.clone();
        let lines = walk(part, layout.separator, |row| match layout.is_data(row)? {
            true => visit(&mut state, row).map(|()| true),
            false => Ok(true),
        });
        lines.map(|lines| (Position { byte: part.len(), lines }, state))
    };
    let text = &text[start.byte..];
    let mut folded = parallel::map(parts(text), text.len(), fold_part);
    // A part starts at a row only if the one before it has ended outside quotes.
    if folded.len() > 1 && matches!(folded.iter().find(|part| part.is_err()), Some(Err(Stop::OpenQuote(_)))) {
        folded = vec![fold_part(text)];
    }
    let (mut above, mut states) = (start, Vec::new());
    for part in folded {
        let (extent, state) = part.map_err(|stop| stop.explained(above.lines))?;
        states.push((above, state));
        above = Position { byte: above.byte + extent.byte, lines: above.lines + extent.lines };
    }
    Ok(states)
}

/// Cuts after line ends, and where it can, after an even number of quotes.
fn parts(mut text: &str) -> Vec<&str> {
    let quotes = |text: &[u8]| memchr_iter(b'"', text).count();
    let mut parts = Vec::new();
    while let Some((head, tail)) = text.as_bytes().split_at_checked(PART_BYTES) {
        let (mut end, mut count) = (PART_BYTES, quotes(head));
        for line in tail.split_inclusive(|&byte| byte == b'\n') {
            (end, count) = (end + line.len(), count + quotes(line));
            if count % 2 == 0 || end > 2 * PART_BYTES {
                break;
            }
        }
        parts.push(&text[..end]);
        text = &text[end..];
    }
    parts.push(text);
    parts
}

impl Stop {
    pub fn explained(self, lines_above: usize) -> String {
        let line = |at: Position| lines_above + at.lines + 1;
        match self {
            Stop::OpenQuote(at) => format!("a quote in the row on line {} is never closed", line(at)),
            Stop::Refused(at, clause) => format!("line {} {clause}", line(at)),
        }
    }
}
