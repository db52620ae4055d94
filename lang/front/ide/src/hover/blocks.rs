//! The block formats of the quantised tensors in a value that comes from a file.

use std::collections::BTreeMap;

use cg_check::{Analysis, Note, Subject};
use cg_source::Span;
use cg_types::{Storage, Type};

/// A comment on the name or the path that ends at `cursor`. `notes` are those around it, from the smallest outward.
pub fn formats(analysis: &Analysis, cursor: Span, notes: &[&Note]) -> Option<String> {
    let is_quantised = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.storage == Storage::QUANTISED);
    let ends_here = |note: &&&Note| note.span.end == cursor.tokens.end;
    let path = notes.iter().filter(ends_here).find(|note| note.ty.as_ref().is_some_and(|ty| ty.any(is_quantised)))?;
    let is_slot = |note: &&&Note| note.subject == Subject::Expression && note.ty == path.ty;
    let path = notes.iter().filter(ends_here).find(is_slot).unwrap_or(path).span;
    let declared = analysis.notes(cursor.item).iter().find_map(|note| match note.subject {
        Subject::Use(declared) if note.span.start == path.start => Some(declared.item),
        _ => None,
    });
    let all = analysis.notes(declared.unwrap_or(cursor.item)).iter().find_map(|note| match &note.subject {
        Subject::Blocks(all) => Some(all),
        _ => None,
    })?;

    let written = analysis.locate(Span { tokens: path, ..cursor });
    let steps =
        Vec::from_iter(written.text().split(['.', '[', ']']).map(str::trim).filter(|it| !it.is_empty()).skip(1));
    let is_number = |step: &str| step.parse::<usize>().is_ok();
    // An index that is computed stands for all of them.
    let is_under =
        |name: &str| name.split('.').zip(&steps).all(|(own, &step)| own == step || is_number(own) && !is_number(step));
    let mut counts = BTreeMap::new();
    all.iter().filter(|(name, _)| is_under(name)).for_each(|(_, format)| *counts.entry(format).or_insert(0) += 1);
    let shown = counts
        .iter()
        .map(|(format, count)| if *count == 1 { format.to_string() } else { format!("{count} in {format}") });
    (!counts.is_empty()).then(|| format!("# blocks: {}", shown.collect::<Vec<_>>().join(", ")))
}
