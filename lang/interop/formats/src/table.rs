//! CSV and TSV files, as people and spreadsheets save them.
//!
//! The first rows give the [`Layout`]. A [`Survey`] of all the cells then gives the type of each column, and a second
//! pass reads the columns that are asked for. Both passes share the rows among threads.

mod cell;
mod layout;
mod rows;
mod survey;
mod write;

use std::sync::Arc;

use cg_source::Name;
use cg_tensor::{Number, Tensor};
use cg_types::{DType, Document, Type};
use layout::Layout;
pub use survey::Survey;
pub use write::write;

use crate::data::Data;
use crate::error::Outcome;
use crate::format::Format;

/// The cells of one column, or those of a whole matrix row by row.
#[derive(Clone)]
enum Values {
    Numbers(DType, Vec<u8>),
    Text(Vec<Name>),
}

pub fn load(text: &str, format: Format, ty: &Type) -> Outcome<(Document, Data)> {
    let survey = Survey::of(text, format)?;
    let (table, document) = (&survey.table, Document::Table(survey.table.clone()));
    let found = document.ty(Some(ty))?;
    // For each value, the columns that it is made of.
    let (types, sources): (Vec<&Type>, Vec<Vec<usize>>) = match (&found, ty) {
        (Type::Record(found), Type::Record(wanted)) => {
            found.slots.iter().map(|slot| &slot.ty).zip(table.chosen(wanted)?.into_iter().map(|at| vec![at])).unzip()
        }
        (Type::Record(_), _) => return Err(format!("a table does not load as `{ty}`").into()),
        _ => (vec![&found], vec![(0..table.columns.len()).collect()]),
    };
    let blank = |ty: &&Type| match ty.as_tensor().and_then(|tensor| tensor.storage.dtype()) {
        Some(dtype) => Values::Numbers(dtype, Vec::new()),
        None => Values::Text(Vec::new()),
    };
    let (layout, blanks): (_, Vec<Values>) = (&survey.layout, types.iter().map(blank).collect());
    let start = if table.starts_with_data(Some(ty))? { layout.names_at } else { layout.data_at };
    let parts = rows::fold(text, layout, start, &blanks, |values, row| {
        for (values, columns) in values.iter_mut().zip(&sources) {
            for &column in columns {
                let (position, decimal) = survey.sources[column];
                values.push(row.cell(position), decimal, layout)?;
            }
        }
        Ok(())
    })?;
    let mut parts = parts.into_iter().map(|(_, values)| values);
    let mut all = parts.next().unwrap_or(blanks);
    parts.for_each(|part| all.iter_mut().zip(part).for_each(|(all, part)| all.extend(part)));
    let mut values = all.into_iter().zip(types).map(|(values, ty)| values.finish(ty)).collect::<Outcome<Vec<_>>>()?;
    Ok((document, if matches!(found, Type::Record(_)) { Data::Parts(values) } else { values.remove(0) }))
}

impl Values {
    fn push(&mut self, text: &str, decimal: u8, layout: &Layout) -> Result<(), String> {
        match self {
            Values::Text(all) => all.push(cell::unescaped(layout.unpadded(text)).into()),
            Values::Numbers(dtype, bytes) => {
                let (number, start) = (cell::number(layout.unpadded(text), decimal), bytes.len());
                bytes.resize(start + dtype.size(), 0);
                let fits = match (number, dtype.int_range()) {
                    (Number::Int(number), Some((least, most))) => (least..=most).contains(&number),
                    (Number::Bool(_), _) => true,
                    (number, range) => range.is_none() && dtype.holds(number.to_f64()),
                };
                if !fits {
                    return Err(format!("has {}, which does not fit `{dtype}`", text.trim()));
                }
                number.write(*dtype, &mut bytes[start..]);
            }
        }
        Ok(())
    }

    fn extend(&mut self, more: Values) {
        match (self, more) {
            (Values::Numbers(_, all), Values::Numbers(_, more)) => all.extend(more),
            (Values::Text(all), Values::Text(more)) => all.extend(more),
            _ => unreachable!("each thread starts from the same blanks"),
        }
    }

    fn finish(self, ty: &Type) -> Outcome<Data> {
        match self {
            Values::Text(all) => Ok(Data::Parts(all.into_iter().map(Data::Text).collect())),
            Values::Numbers(dtype, bytes) => {
                let (shape, all) =
                    (ty.as_tensor().and_then(|it| it.shape.constants()).unwrap_or_default(), 0..bytes.len());
                Ok(Data::Tensor(
                    Tensor::from_foreign(dtype, &shape, Arc::new(bytes), all).map_err(|error| error.message)?,
                ))
            }
        }
    }
}
