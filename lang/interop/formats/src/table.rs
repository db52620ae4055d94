//! CSV and TSV files, as people and spreadsheets save them.
//!
//! The first rows give the [`Layout`]. A [`Survey`] of all the cells then gives the type of each column. It also reads
//! each column as the type that the first rows suggest, so a second pass is needed only where another is asked for.

mod cell;
mod layout;
mod rows;
mod survey;
mod values;
mod write;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cg_tensor::lock;
use cg_types::{Document, Type};
use layout::Layout;
use survey::Survey;
use values::Values;
pub use write::write;

use crate::data::Data;
use crate::error::Outcome;
use crate::format::Format;
use crate::input::{Input, Version};
use crate::text;

static EXPECTS_LOADS: AtomicBool = AtomicBool::new(false);
/// The table that was checked last, until it is loaded.
static CHECKED: Mutex<Option<(Version, Survey)>> = Mutex::new(None);

/// Says that this process runs what it checks, so that a table need not be read for each of the two.
pub fn expect_loads() {
    EXPECTS_LOADS.store(true, Ordering::Relaxed);
}

pub fn describe(input: &Input, format: Format) -> Outcome<Document> {
    let version = input.version().filter(|_| EXPECTS_LOADS.load(Ordering::Relaxed));
    let survey = Survey::of(&text::read(input)?, format, version.is_some())?;
    let document = Document::Table(survey.table.clone());
    *lock(&CHECKED) = version.map(|version| (version, survey));
    Ok(document)
}

pub fn load(input: &Input, format: Format, ty: &Type) -> Outcome<(Document, Data)> {
    let checked = lock(&CHECKED).take_if(|(version, _)| Some(&*version) == input.version().as_ref());
    let mut survey = checked.map_or_else(|| Survey::of(&text::read(input)?, format, true), |(_, survey)| Ok(survey))?;
    let (table, document) = (&survey.table, Document::Table(survey.table.clone()));
    let (found, starts_with_data) = (document.ty(Some(ty))?, table.starts_with_data(Some(ty))?);
    // For each value, the columns that it is made of.
    let (types, sources): (Vec<&Type>, Vec<Vec<usize>>) = match (&found, ty) {
        (Type::Record(found), Type::Record(wanted)) => {
            found.slots.iter().map(|slot| &slot.ty).zip(table.chosen(wanted)?.into_iter().map(|at| vec![at])).unzip()
        }
        (Type::Record(_), _) => return Err(format!("a table does not load as `{ty}`").into()),
        _ => (vec![&found], vec![(0..table.columns.len()).collect()]),
    };
    let (mut all, mut unread) = (Vec::new(), Vec::new());
    for (ty, columns) in types.iter().zip(sources) {
        let dtype = ty.as_tensor().and_then(|tensor| tensor.storage.dtype());
        let read =
            survey.values[columns[0]].take_if(|it| columns.len() == 1 && !starts_with_data && it.dtype() == dtype);
        unread.push(if read.is_some() { Vec::new() } else { columns });
        all.push(read.unwrap_or(Values::blank(dtype)));
    }
    if unread.iter().any(|columns| !columns.is_empty()) {
        read_again(&text::read(input)?, &survey, starts_with_data, &unread, &mut all)?;
    }
    let mut values = all.into_iter().zip(types).map(|(values, ty)| values.finish(ty)).collect::<Outcome<Vec<_>>>()?;
    Ok((document, if matches!(found, Type::Record(_)) { Data::Parts(values) } else { values.remove(0) }))
}

/// Adds to each of `all` the cells of its `sources`.
fn read_again(
    text: &str,
    survey: &Survey,
    starts_with_data: bool,
    sources: &[Vec<usize>],
    all: &mut [Values],
) -> Outcome<()> {
    let (layout, blanks) = (&survey.layout, Vec::from_iter(all.iter().map(|values| Values::blank(values.dtype()))));
    let start = if starts_with_data { layout.names_at } else { layout.data_at };
    text.is_char_boundary(start.byte).then_some(()).ok_or("it has changed while it was read")?;
    let parts = rows::fold(text, layout, start, &blanks, |values, row| {
        for (values, columns) in values.iter_mut().zip(sources) {
            for &column in columns {
                let (position, decimal) = survey.sources[column];
                values.push(layout.unpadded(row.cell(position)), decimal)?;
            }
        }
        Ok(())
    })?;
    parts.into_iter().for_each(|(_, part)| all.iter_mut().zip(part).for_each(|(all, part)| all.extend(part)));
    Ok(())
}
