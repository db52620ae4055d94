//! Going through the rows of a table, on several threads.

use std::io::Read;

use csv::StringRecord;

use super::Layout;
use crate::error::Outcome;
use crate::parallel;

/// A thread takes about this much text at a time.
const PART_BYTES: usize = 4 << 20;
/// It is read after the text, and is a row of its own unless a quote is still open.
const SENTINEL: &str = "\u{1}end\u{1}";

/// Where a row starts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub byte: usize,
    /// The lines above it.
    pub lines: usize,
}

#[derive(Clone, Default)]
pub struct Row {
    pub cells: StringRecord,
    pub at: Position,
}

impl Row {
    pub fn cell(&self, position: usize) -> &str {
        self.cells.get(position).unwrap_or_default()
    }

    /// The number of cells, without the empty ones at the end.
    pub fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
    }

    pub fn line(&self) -> usize {
        self.at.lines + 1
    }
}

/// Why a walk over rows stopped, with the row's position.
pub enum Stop {
    OpenQuote(Position),
    /// A clause that follows the line's number.
    Refused(Position, String),
}

/// Visits each row that is not a blank line, while `visit` says to go on. Gives the number of lines.
pub fn walk(text: &str, separator: u8, mut visit: impl FnMut(&Row) -> Result<bool, String>) -> Result<usize, Stop> {
    let ending = format!("\n{SENTINEL}\n");
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    let (mut reader, mut row) = (builder.from_reader(text.as_bytes().chain(ending.as_bytes())), Row::default());
    loop {
        let start = reader.position().clone();
        let blank = text.as_bytes().iter().skip(start.byte() as usize).take_while(|&&byte| byte == b'\n').count();
        row.at = Position { byte: start.byte() as usize + blank, lines: start.line() as usize - 1 + blank };
        reader.read_record(&mut row.cells).map_err(|error| Stop::Refused(row.at, format!("is malformed: {error}")))?;
        if reader.position().byte() as usize > text.len() + 1 {
            let has_ended = row.cells.len() == 1 && &row.cells[0] == SENTINEL;
            return if has_ended { Ok(row.at.lines) } else { Err(Stop::OpenQuote(row.at)) };
        }
        if !visit(&row).map_err(|clause| Stop::Refused(row.at, clause))? {
            return Ok(row.at.lines);
        }
    }
}

/// Folds the rows of data from `start` on, part by part. Gives the state of each part, with the lines above that part.
pub fn fold<T: Clone + Send + Sync>(
    text: &str,
    layout: &Layout,
    start: Position,
    blank: &T,
    visit: impl Fn(&mut T, &Row) -> Result<(), String> + Sync,
) -> Outcome<Vec<(usize, T)>> {
    let fold_part = |part: &str| {
        let mut state = blank.clone();
        let lines = walk(part, layout.separator, |row| match layout.is_data(row)? {
            true => visit(&mut state, row).map(|()| true),
            false => Ok(true),
        });
        lines.map(|lines| (lines, state))
    };
    let text = &text[start.byte..];
    let mut folded = parallel::map(parts(text), text.len(), fold_part);
    // A part starts at a row only if the one before it has ended outside quotes.
    if folded.len() > 1 && matches!(folded.iter().find(|part| part.is_err()), Some(Err(Stop::OpenQuote(_)))) {
        folded = vec![fold_part(text)];
    }
    let (mut above, mut states) = (start.lines, Vec::new());
    for part in folded {
        let (lines, state) = part.map_err(|stop| stop.explained(above))?;
        states.push((above, state));
        above += lines;
    }
    Ok(states)
}

/// Cuts after line ends, and where it can, after an even number of quotes.
fn parts(mut text: &str) -> Vec<&str> {
    let quotes = |text: &[u8]| text.iter().filter(|&&byte| byte == b'"').count();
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
