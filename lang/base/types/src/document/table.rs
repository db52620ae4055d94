//! The columns of a CSV file, and the types that they load as.

use cg_source::wording::{listed, nearest};
use cg_source::{Name, quoted};

use super::{Fit, strings, tensor};
use crate::{DType, Record, Type};

/// The most names that a message lists.
const NAMES_SHOWN: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Not counting a row of names.
    pub rows: usize,
    pub columns: Vec<Column>,
    /// The line of a first row `0, 1, 2…`. pandas writes such names, but they may be data.
    pub doubtful_names: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// `None` in a table with no row of names.
    pub name: Option<Name>,
    pub cells: Cells,
}

/// What a column holds. Each text is a clause that shows a cell, such as `line 7 has "n/a"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cells {
    Bools,
    Integers,
    /// With the first cell that is no integer.
    Floats(String),
    /// Digits that a number would spoil, as in a postcode. They are text unless numbers are asked for.
    Digits,
    /// With the first cell that is no number.
    Text(String),
    /// Numbers that cannot all be read for certain, and why. They load only if text is asked for.
    Ambiguous(String),
}

impl Table {
    pub(super) fn ty(&self, wanted: Option<&Type>) -> Fit {
        let rows = self.rows + usize::from(self.starts_with_data(wanted)?);
        match wanted {
            Some(Type::Record(record)) => {
                let columns = self.chosen(record)?.into_iter().zip(&record.slots);
                let slot =
                    |(at, slot): (usize, &crate::Slot)| Ok((slot.name.clone(), self.column(at, rows, Some(&slot.ty))?));
                Ok(Type::tuple_of(columns.map(slot).collect::<Fit<Vec<_>>>()?))
            }
            Some(Type::List(..)) if self.columns.len() == 1 => Ok(strings(rows)),
            Some(Type::Tensor(matrix)) if !matrix.shape.is_scalar() => {
                let dtype = matrix.storage.dtype().unwrap_or(DType::F64);
                (0..self.columns.len()).try_for_each(|at| self.require_numbers(at, dtype))?;
                let is_vector = matrix.shape.rank() == Some(1) && self.columns.len() == 1;
                Ok(tensor(dtype, &[rows, self.columns.len()][..if is_vector { 1 } else { 2 }]))
            }
            _ => {
                let slot = |(at, column): (usize, &Column)| Ok((column.name.clone(), self.column(at, rows, None)?));
                Ok(Type::tuple_of(self.columns.iter().enumerate().map(slot).collect::<Fit<Vec<_>>>()?))
            }
        }
    }

    /// Whether doubtful names are data, by the names or the number of rows in `wanted`.
    pub fn starts_with_data(&self, wanted: Option<&Type>) -> Fit<bool> {
        let Some(line) = self.doubtful_names else { return Ok(false) };
        let rows = || usize::try_from(wanted?.as_tensor()?.shape.0.first()?.as_dim()?.as_constant()?).ok();
        match wanted {
            Some(Type::Record(record)) => Ok(record.slots.iter().all(|slot| slot.name.is_none())),
            _ if let Some(rows) = rows() => Ok(rows != self.rows),
            _ => {
                let (rows, columns) = (self.rows, self.columns.len());
                Err(format!(
                    "line {line} counts from 0, so it may be names or data; load it as `f64[{rows}, {columns}]` to leave \
                     that line out, or as `f64[{}, {columns}]` to keep it",
                    rows + 1
                ))
            }
        }
    }

    /// The position of the column for each slot: by name, or in order where either side has no names.
    pub fn chosen(&self, record: &Record) -> Fit<Vec<usize>> {
        let own = Type::tuple_of(self.columns.iter().map(|column| (column.name.clone(), Type::None)));
        let names = || self.columns.iter().filter_map(|column| column.name.as_deref());
        let by_name = |name: &Name| match &own {
            Type::Record(own) if let Some(at) = own.slots.named(name) => Ok(at),
            _ => Err(match nearest(name, names()) {
                Some(near) => format!("it has no column `{name}`; did you mean `{near}`?"),
                None if self.columns.len() > NAMES_SHOWN => format!("it has no column `{name}`"),
                None => format!("it has no column `{name}`, but {}", listed(names())),
            }),
        };
        match record.slots.iter().map(|slot| slot.name.as_ref()).collect::<Option<Vec<_>>>() {
            Some(wanted) if names().next().is_some() => wanted.into_iter().map(by_name).collect(),
            _ if record.slots.len() == self.columns.len() => Ok((0..self.columns.len()).collect()),
            _ => Err(format!(
                "it has {} columns, and they are taken in order, not {}",
                self.columns.len(),
                record.slots.len()
            )),
        }
    }

    fn column(&self, at: usize, rows: usize, wanted: Option<&Type>) -> Fit {
        let asked = wanted.and_then(Type::as_tensor).and_then(|tensor| tensor.storage.dtype());
        let dtype = match (&self.columns[at].cells, asked) {
            _ if matches!(wanted, Some(Type::List(..))) => return Ok(strings(rows)),
            (_, Some(asked)) => asked,
            (Cells::Bools, None) => DType::Bool,
            (Cells::Integers, None) => DType::I64,
            (Cells::Floats(_) | Cells::Ambiguous(_), None) => DType::F64,
            (Cells::Digits | Cells::Text(_), None) => return Ok(strings(rows)),
        };
        self.require_numbers(at, dtype).map(|()| tensor(dtype, &[rows]))
    }

    fn require_numbers(&self, at: usize, dtype: DType) -> Fit<()> {
        let Column { name, cells } = &self.columns[at];
        let column = name.as_ref().map_or(format!("column {}", at + 1), |name| format!("column `{name}`"));
        match cells {
            Cells::Text(cell) => Err(format!("{column} cannot be `{dtype}`, as {cell}")),
            Cells::Floats(cell) if dtype.int_range().is_some() => {
                Err(format!("{column} cannot be `{dtype}`, as {cell}"))
            }
            Cells::Ambiguous(reason) => {
                let slot = name.as_ref().map_or(String::new(), |name| format!("{}: ", quoted(name)));
                Err(format!("in {column}, {reason}; mend the file, or ask for its text with `({slot}[string; ?], …)`"))
            }
            _ => Ok(()),
        }
    }
}
