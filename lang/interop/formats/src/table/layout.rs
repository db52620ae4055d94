//! What the first rows say of a table: its separator, where it starts, and whether it has a row of names.

use cg_source::wording::count;

use super::cell::Kind;
use super::rows::{self, Position, Row};
use crate::error::Outcome;
use crate::format::Format;

/// In order of preference: a comma may be a decimal mark, and the first two are rare in text.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLED_ROWS: usize = 100;

pub struct Layout {
    pub separator: u8,
    /// The cells in a row, without any empty ones at the end of the row of names.
    pub width: usize,
    pub names: Option<Row<'static>>,
    /// Whether the names may be data.
    pub is_doubtful: bool,
    pub names_at: Position,
    pub data_at: Position,
    /// The first rows after the first.
    pub sample: Vec<Row<'static>>,
    /// Whether a space follows each separator.
    is_padded: bool,
}

impl Layout {
    pub fn of(text: &str, format: Format) -> Outcome<Layout> {
        // Excel reads a first line such as `sep=;`.
        let hint = match text.lines().next().unwrap_or_default().trim_matches('"').as_bytes() {
            &[b's', b'e', b'p', b'=', separator] => Some(separator),
            _ => None,
        };
        let sample = |separator| sample(text, separator).into_iter().skip(usize::from(hint.is_some())).collect();
        let separator = hint.unwrap_or_else(|| separator(format, sample));
        let sample: Vec<Row<'static>> = sample(separator);
        let usual = commonest(sample.iter().map(Row::width)).0;
        let start = (0..sample.len()).find(|&at| !is_title(&sample[at..], usual));
        let [first, rest @ ..] = &sample[start.unwrap_or(0)..] else {
            rows::walk(text, separator, |_| Ok(true)).map_err(|stop| stop.explained(0))?;
            return Err("it has no rows".into());
        };
        let counts = |from| first.cells().skip(from).enumerate().all(|(at, cell)| cell.trim() == at.to_string());
        let is_doubtful = first.len() > 1 && counts(0);
        let is_indexed = first.len() > 1 && first.cell(0).is_empty() && counts(1);
        let has_names = is_doubtful || is_indexed || are_names(first, rest.first());
        let after = rest.first().map_or_else(|| end_of(first, text, separator), |row| row.at);
        let widest = sample.iter().skip(start.unwrap_or(0)).map(Row::width).max().unwrap_or(0);
        Ok(Layout {
            separator,
            width: if has_names { first.len().min(widest) } else { first.len() },
            is_padded: first.len() > 1 && first.cells().skip(1).all(|cell| cell.starts_with(' ')),
            names: has_names.then(|| first.clone()),
            is_doubtful,
            sample: rest.to_vec(),
            names_at: first.at,
            data_at: if has_names { after } else { first.at },
        })
    }

    /// False for an empty row, and for the names again where files have been joined.
    pub fn is_data(&self, row: &Row) -> Result<bool, String> {
        let (cells, used) = (row.len(), row.width());
        // A lone `""` is how an empty cell of a single column is written.
        if used == 0 && (self.width > 1 || !row.cell(0).is_empty() || cells > 1) {
            return Ok(false);
        }
        if cells < self.width || used > self.width {
            let (found, line) = (count(if cells < self.width { cells } else { used }, "cell"), self.names_at.lines + 1);
            return Err(format!("has {found}, but line {line} has {}", self.width));
        }
        Ok(self.width == 1
            || self.is_doubtful
            || self.names.as_ref().is_none_or(|names| names.cell(0) != row.cell(0) || names.cells().ne(row.cells())))
    }

    /// The library takes quotes after a space for a part of the text.
    pub fn unpadded<'a>(&self, cell: &'a str) -> &'a str {
        let Some(cell) = cell.strip_prefix(' ').filter(|_| self.is_padded) else { return cell };
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }
}

/// The first rows that are not empty.
fn sample(text: &str, separator: u8) -> Vec<Row<'static>> {
    let mut sample: Vec<Row<'static>> = Vec::new();
    // A fault is reported once the separator is known.
    _ = rows::walk(text, separator, |row| {
        sample.extend((row.width() > 0 || row.len() == 1 && row.cell(0).is_empty()).then(|| row.kept()));
        Ok(sample.len() < SAMPLED_ROWS)
    });
    sample
}

/// Where the row after `row` starts, if it is the last that [`sample`] could read.
fn end_of(row: &Row, text: &str, separator: u8) -> Position {
    let rest = &text[row.at.byte..];
    let next = match rows::walk(rest, separator, |_| Ok(true)) {
        Err(rows::Stop::OpenQuote(next)) => next,
        _ => Position { byte: rest.len(), lines: 0 },
    };
    Position { byte: row.at.byte + next.byte, lines: row.at.lines + next.lines }
}

/// The one that cuts the most rows into the same number of cells.
fn separator(format: Format, sample: impl Fn(u8) -> Vec<Row<'static>>) -> u8 {
    // A name above numbers with decimal commas is one column, and no title above two.
    if let [name, numbers @ ..] = &sample(b';')[..]
        && !name.cell(0).contains([',', '\t', '|'])
        && std::iter::once(name).chain(numbers).all(|row| row.len() == 1)
        && numbers.iter().all(|row| Kind::of(row.cell(0)) != Kind::Text)
    {
        return b';';
    }
    let own = if format == Format::Tsv { b'\t' } else { b',' };
    let score = |separator: u8| match commonest(sample(separator).iter().map(|row| row.len())) {
        (..=1, _) => None,
        _ if separator == own && format == Format::Tsv => Some((usize::MAX, separator)),
        (_, rows) => Some((rows, separator)),
    };
    SEPARATORS.into_iter().rev().filter_map(score).max_by_key(|&(rows, _)| rows).map_or(own, |(_, separator)| separator)
}

/// The greatest of the commonest, and how often it occurs.
fn commonest(widths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut widths: Vec<usize> = widths.collect();
    widths.sort_unstable();
    widths.chunk_by(usize::eq).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// Whether the first of `rows` is a title or a comment above a table that is `usual` cells wide.
fn is_title(rows: &[Row], usual: usize) -> bool {
    let [row, next, ..] = rows else { return false };
    let is_text = row.cells().map(Kind::of).find(|kind| *kind != Kind::Missing).is_none_or(|kind| kind == Kind::Text);
    let stands_apart =
        next.at.lines > row.at.lines + 1 && rows.get(2).is_none_or(|third| third.at.lines == next.at.lines + 1);
    let is_comment =
        row.cell(0).starts_with("# ") && (row.width() != usual || next.cells().all(|it| !Kind::of(it).is_number()));
    let tops_names = usual == 1
        && stands_apart
        && rows.len() > 2
        && are_names(next, rows.get(2))
        && Kind::of(rows[2].cell(0)).is_number();
    is_comment || tops_names || is_text && (2 * row.width() <= usual || row.width() < usual && stands_apart)
}

fn are_names(first: &Row, second: Option<&Row>) -> bool {
    let below = |at: usize| second.map_or("", |row| row.cell(at));
    let is_year = |cell: &str| cell.trim().parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
    let is_value = |cell: &str| Kind::of(cell).is_number() || Kind::of(cell) == Kind::Bool;
    let cells = || first.cells().enumerate();
    let mut values = cells().filter(|(_, cell)| is_value(cell));
    cells().any(|(at, cell)| Kind::of(cell) == Kind::Text && is_value(below(at)))
        || values.all(|(at, cell)| first.len() > 1 && is_year(cell) && !is_year(below(at)))
}
