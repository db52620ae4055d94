//! Writing a table that both cg and a spreadsheet read back as it was.

use std::borrow::Cow;
use std::io::Write;

use cg_tensor::{Number, Tensor};
use cg_types::Type;

use super::cell;
use crate::data::Data;
use crate::error::Outcome;

const REFUSAL: &str = "a table is a matrix, a vector, or a tuple or schema of vectors and lists of strings";

enum Column<'a> {
    /// A vector, or one column of a matrix.
    Numbers(&'a Tensor, Option<usize>),
    Text(Vec<&'a str>),
}

pub fn write(out: &mut impl Write, separator: u8, data: &Data, ty: &Type) -> Outcome<()> {
    let (names, columns): (Option<Vec<&str>>, Vec<Column>) = match (data, ty) {
        (Data::Tensor(matrix), _) if let &[_, width] = matrix.shape() => {
            (None, (0..width).map(|column| Column::Numbers(matrix, Some(column))).collect())
        }
        (Data::Parts(parts), Type::Record(record)) => (
            record.slots.iter().map(|slot| slot.name.as_deref()).collect(),
            parts.iter().map(Column::of).collect::<Outcome<_>>()?,
        ),
        _ => (None, vec![Column::of(data)?]),
    };
    let rows = columns.first().ok_or("a table has at least one column")?.len();
    if let Some(other) = columns.iter().position(|column| column.len() != rows) {
        return Err(
            format!("its first column has {rows} rows, but column {} has {}", other + 1, columns[other].len()).into()
        );
    }
    let texts: Vec<&[&str]> =
        columns.iter().filter_map(|it| if let Column::Text(all) = it { Some(&all[..]) } else { None }).collect();
    if names.is_none() && !texts.is_empty() {
        return Err("a table with text in it needs names for its columns, as in `(word = words)`".into());
    }
    // Without the mark, Excel reads the bytes in the system's legacy encoding.
    if !names.iter().flatten().chain(texts.into_iter().flatten()).all(|text| text.is_ascii()) {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    let mut put =
        |cells: Vec<Cow<str>>| writer.write_record(cells.iter().map(|it| it.as_bytes())).map_err(|it| it.to_string());
    names.map_or(Ok(()), |names| put(names.into_iter().map(escaped).collect()))?;
    for row in 0..rows {
        let mut cells: Vec<Cow<str>> = columns.iter().map(|column| column.cell(row)).collect();
        // An empty row would be skipped.
        if cells.iter().all(|cell| cell.is_empty()) {
            cells[0] = if matches!(columns[0], Column::Text(_)) { "'" } else { "NaN" }.into();
        }
        put(cells)?;
    }
    Ok(writer.flush()?)
}

fn escaped(text: &str) -> Cow<'_, str> {
    if cell::needs_escape(text) { format!("'{text}").into() } else { text.into() }
}

impl<'a> Column<'a> {
    fn of(data: &'a Data) -> Outcome<Column<'a>> {
        let text = |part: &'a Data| if let Data::Text(text) = part { Some(text.as_str()) } else { None };
        match data {
            Data::Tensor(vector) if vector.rank() == 1 => Ok(Column::Numbers(vector, None)),
            Data::Parts(parts) => Ok(Column::Text(parts.iter().map(text).collect::<Option<_>>().ok_or(REFUSAL)?)),
            _ => Err(REFUSAL.into()),
        }
    }

    fn len(&self) -> usize {
        match self {
            Column::Numbers(tensor, _) => tensor.shape()[0],
            Column::Text(all) => all.len(),
        }
    }

    fn cell(&self, row: usize) -> Cow<'a, str> {
        match self {
            Column::Text(all) => escaped(all[row]),
            Column::Numbers(tensor, column) => match tensor.get(&[row, column.unwrap_or(0)][..tensor.rank()]) {
                Some(Number::Float(number)) if number.is_nan() => "".into(),
                number => number.map(|number| number.spelled(tensor.dtype())).unwrap_or_default().into(),
            },
        }
    }
}
