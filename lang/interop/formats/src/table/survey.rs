//! The type of each column, from all its cells.

use std::collections::HashSet;

use cg_source::Name;
use cg_types::{Cells, Column, DType, Table};

use super::Layout;
use super::cell::{self, Kind};
use super::rows::{self, Row};
use super::values::Values;
use crate::error::Outcome;
use crate::format::Format;

/// The most characters of a cell that a message shows.
const SHOWN: usize = 40;

pub struct Survey {
    pub table: Table,
    pub(super) layout: Layout,
    /// For each column, its position in a row and its decimal mark.
    pub(super) sources: Vec<(usize, u8)>,
    /// Each column, if it has been read as the first rows suggest and that has turned out right.
    pub(super) values: Vec<Option<Values>>,
}

/// The kinds of cell in one column.
#[derive(Clone, Default)]
struct Tally {
    counts: [usize; Kind::COUNT],
    /// The first cell of each kind that occurs, with its line.
    firsts: Vec<(Kind, usize, String)>,
    has_several_texts: bool,
    /// The cells so far, with their supposed decimal mark.
    guess: Option<(Values, u8)>,
}

#[derive(Clone, Default)]
struct Tallies {
    columns: Vec<Tally>,
    rows: usize,
    /// Where the last row starts in its part.
    last: rows::Position,
}

impl Survey {
    pub fn of(text: &str, format: Format, reads_values: bool) -> Outcome<Survey> {
        let layout = Layout::of(text, format)?;
        let guess = |column| Tally { guess: reads_values.then(|| guess(&layout, column)), ..Tally::default() };
        let blank = Tallies { columns: (0..layout.width).map(guess).collect(), ..Tallies::default() };
        let parts = rows::fold(text, &layout, layout.data_at, &blank, |tallies, row| {
            let cells = row.cells().map(|cell| layout.unpadded(cell));
            tallies.columns.iter_mut().zip(cells).for_each(|(tally, cell)| tally.add(cell, row.line()));
            tallies.rows += 1;
            tallies.last = row.at;
            Ok(())
        })?;
        let mut all = blank;
        for (start, Tallies { columns, rows, last }) in parts.into_iter().filter(|(_, part)| part.rows > 0) {
            all.columns.iter_mut().zip(columns).for_each(|(all, part)| all.merge(part, start.lines));
            all.rows += rows;
            all.last = rows::Position { byte: start.byte + last.byte, lines: start.lines + last.lines };
        }

        let has = |kinds: &[Kind]| all.columns.iter().any(|tally| tally.is_numeric() && tally.first(kinds).is_some());
        let marks = Marks { has_points: has(&POINTS), has_commas: has(&COMMAS), separator: layout.separator };
        let (mut columns, mut sources, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        let mut values = Vec::new();
        for (position, mut tally) in all.columns.into_iter().enumerate() {
            let written =
                layout.names.as_ref().map(|names| cell::unescaped(layout.unpadded(names.cell(position)).trim()));
            let is_blank = tally.firsts.iter().all(|(.., cell)| cell.is_empty());
            // A separator at the end of each row makes no column.
            if is_blank && written.is_none_or(str::is_empty) && position + 1 == layout.width && position > 0 {
                continue;
            }
            let decimal = tally.decimal_mark(marks);
            let name = written.map(|written| distinct_name(written, position, &mut taken));
            sources.push((position, *decimal.as_ref().unwrap_or(&b'.')));
            values.push(tally.guess.take().filter(|(_, mark)| Ok(*mark) == decimal).map(|(values, _)| values));
            columns.push(Column { name, cells: tally.cells(decimal) });
        }
        let doubtful_names = layout.is_doubtful.then_some(layout.names_at.lines + 1);
        let survey = Survey { table: Table { rows: all.rows, columns, doubtful_names }, layout, sources, values };
        let mut total = None;
        _ = rows::walk(&text[all.last.byte..], survey.layout.separator, |row| {
            total = (all.rows > 2 && row.cells().any(is_called_total)).then(|| row.kept());
            Ok(false)
        });
        total.map_or(Ok(()), |row| survey.refuse_totals(text, &row, all.last.lines + 1))?;
        Ok(survey)
    }

    /// A last row of sums would count as one more observation.
    fn refuse_totals(&self, text: &str, last: &Row, line: usize) -> Outcome<()> {
        let number = |row: &Row, &(position, decimal): &(usize, u8)| cell::number(row.cell(position), decimal).to_f64();
        let parts =
            rows::fold(text, &self.layout, self.layout.data_at, &vec![0.0; self.sources.len()], |sums, row| {
                let numbers = self.sources.iter().map(|source| number(row, source));
                sums.iter_mut().zip(numbers).filter(|(_, it)| it.is_finite()).for_each(|(sum, it)| *sum += it);
                Ok(())
            })?;
        let is_sum = |(column, source)| {
            let (all, own) =
                (parts.iter().map(|(_, sums): &(_, Vec<f64>)| sums[column]).sum::<f64>(), number(last, source));
            (all - 2.0 * own).abs() < 1e-3 * own.abs()
        };
        match self.sources.iter().enumerate().any(is_sum) {
            true => {
                let advice = "delete that line, or rename it if it is data";
                Err(format!("line {line} holds the totals of the rows above it; {advice}").into())
            }
            false => Ok(()),
        }
    }
}

/// What a column is, if the first rows are anything to go by.
fn guess(layout: &Layout, column: usize) -> (Values, u8) {
    let mut tally = Tally::default();
    layout.sample.iter().for_each(|row| tally.add(layout.unpadded(row.cell(column)), 0));
    let decimal = tally.decimal_mark(Marks { has_points: false, has_commas: false, separator: layout.separator });
    let dtype = match tally.cells(decimal.clone()) {
        Cells::Bools => Some(DType::Bool),
        Cells::Integers => Some(DType::I64),
        Cells::Floats(_) | Cells::Ambiguous(_) => Some(DType::F64),
        Cells::Digits | Cells::Text(_) => None,
    };
    (Values::blank(dtype), decimal.unwrap_or(b'.'))
}

/// pandas calls its margins `All`.
fn is_called_total(cell: &str) -> bool {
    let cell = cell.trim().trim_end_matches(':');
    let words = ["total", "totals", "totale", "totaal", "grand total", "sum", "summe", "gesamt", "all"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// NumPy writes `# ` before the first name.
fn distinct_name(written: &str, position: usize, taken: &mut HashSet<String>) -> Name {
    let written = if position == 0 { written.strip_prefix("# ").unwrap_or(written) } else { written };
    let mut name = if written.is_empty() { format!("column_{}", position + 1) } else { written.to_owned() };
    while !taken.insert(name.clone()) {
        name = format!("{name}_{}", position + 1);
    }
    name.into()
}

const POINTS: [Kind; 2] = [Kind::PointFloat, Kind::PointInteger];
const COMMAS: [Kind; 2] = [Kind::CommaFloat, Kind::CommaInteger];

/// What the whole file says of its decimal mark.
#[derive(Clone, Copy)]
struct Marks {
    has_points: bool,
    has_commas: bool,
    separator: u8,
}

impl Tally {
    fn add(&mut self, cell: &str, line: usize) {
        let kind = Kind::of(cell);
        self.counts[kind as usize] += 1;
        if self.guess.as_mut().is_some_and(|(values, decimal)| values.push(cell, *decimal).is_err()) {
            self.guess = None;
        }
        let shown = || cell.trim().chars().take(SHOWN);
        if self.counts[kind as usize] == 1 {
            self.firsts.push((kind, line, shown().collect()));
        } else if kind == Kind::Text && !self.has_several_texts {
            self.has_several_texts = self.firsts.iter().any(|first| first.0 == kind && !first.2.chars().eq(shown()));
        }
    }

    /// Adds that of the next part, which has this many lines above it.
    fn merge(&mut self, next: Tally, above: usize) {
        self.has_several_texts |= next.has_several_texts;
        self.guess = self.guess.take().zip(next.guess).map(|((mut values, decimal), (more, _))| {
            values.extend(more);
            (values, decimal)
        });
        for (kind, line, cell) in next.firsts {
            match self.firsts.iter().find(|first| first.0 == kind) {
                Some(first) => self.has_several_texts |= kind == Kind::Text && first.2 != cell,
                None => self.firsts.push((kind, above + line, cell)),
            }
            self.counts[kind as usize] += next.counts[kind as usize];
        }
    }

    /// A clause that shows the first cell of any of these kinds.
    fn first(&self, kinds: &[Kind]) -> Option<String> {
        let (_, line, cell) = self.firsts.iter().find(|first| kinds.contains(&first.0))?;
        Some(if cell.is_empty() {
            format!("line {line} has an empty cell")
        } else {
            format!("line {line} has {cell:?}")
        })
    }

    fn count(&self, kinds: &[Kind]) -> usize {
        kinds.iter().map(|&kind| self.counts[kind as usize]).sum()
    }

    fn is_numeric(&self) -> bool {
        self.count(&[Kind::Text, Kind::Bool]) == 0
    }

    fn decimal_mark(&self, file: Marks) -> Result<u8, String> {
        let doubt = |cell: String| Err(format!("{cell}, whose mark may be decimal or may stand between thousands"));
        match [&POINTS[..], &COMMAS, &[Kind::EitherPoint], &[Kind::EitherComma]].map(|kinds| self.first(kinds)) {
            [Some(point), Some(comma), ..] => Err(format!("the decimal mark changes: {point}, and {comma}")),
            [None, Some(_), ..] => Ok(b','),
            [Some(_), None, ..] | [.., None, None] => Ok(b'.'),
            [.., Some(point), None] if file.has_commas || file.separator == b';' && !file.has_points => doubt(point),
            [.., Some(_), None] => Ok(b'.'),
            [.., None, Some(comma)] => match (file.has_points, file.has_commas, file.separator) {
                (false, true, _) | (false, false, b';') => Ok(b','),
                (true, false, _) | (false, false, b',') => Ok(b'.'),
                _ => doubt(comma),
            },
            [.., Some(_), Some(comma)] => doubt(comma),
        }
    }

    fn cells(&self, decimal: Result<u8, String>) -> Cells {
        let (all, missing) = (self.counts.iter().sum::<usize>(), self.count(&[Kind::Missing]));
        let others = self.count(&[Kind::Text, Kind::Bool]);
        if all > 0 && self.count(&[Kind::Bool]) == all {
            return Cells::Bools;
        }
        if let Some(gap) =
            self.first(&[Kind::Missing]).filter(|_| missing < all && missing + self.count(&[Kind::Bool]) == all)
        {
            return Cells::Text(gap);
        }
        if let Some(other) = self.first(&[Kind::Text, Kind::Bool]) {
            // One stray word, or a very few, is a slip in a column of numbers.
            let is_stray = all - missing - others >= others * if self.has_several_texts { 100 } else { 2 };
            return match is_stray && self.count(&[Kind::Digits]) == 0 {
                true => Cells::Ambiguous(format!("{other} among numbers")),
                false => Cells::Text(other),
            };
        }
        let either = if decimal == Ok(b'.') { Kind::EitherPoint } else { Kind::EitherComma };
        let fractions = [Kind::Float, Kind::PointFloat, Kind::CommaFloat, either];
        let would_be_spoilt = self.count(&[Kind::Digits]) > 0 || self.count(&[Kind::Long]) > 0 && missing > 0;
        match (decimal, self.first(&[&fractions[..], &[Kind::Missing]].concat())) {
            (Err(doubt), _) => Cells::Ambiguous(doubt),
            _ if would_be_spoilt && self.count(&fractions) == 0 => Cells::Digits,
            (_, Some(cell)) => Cells::Floats(cell),
            (_, None) => Cells::Integers,
        }
    }
}
