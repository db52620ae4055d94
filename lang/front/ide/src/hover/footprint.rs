//! How many numbers a schema holds, and in how many bytes; and what a graph costs.

use cg_check::Cost;
use cg_source::Role;
use cg_types::{Dim, Type};

/// Tensors of one element type: the element count, the bytes per element if known, and whether they are `diff`.
struct Part {
    count: Dim,
    width: Option<usize>,
    is_diff: bool,
}

/// `# 72 parameters (64 diff), 288 bytes`, in terms of any dims. `None` if a size is known only at run time.
pub(super) fn footprint(ty: &Type) -> Option<String> {
    let mut parts = Vec::new();
    gather(ty, &Dim::from(1), true, &mut parts)?;
    let count = total(parts.iter().map(|part| part.count.clone()))?;
    let diff = total(parts.iter().filter(|part| part.is_diff).map(|part| part.count.clone()))?;
    let bytes: Option<Vec<Dim>> = parts.iter().map(|part| Some(&part.count * &Dim::from(part.width? as i64))).collect();

    let mut text = format!("# {} parameter{}", grouped(&count), if count == Dim::from(1) { "" } else { "s" });
    text.extend((diff != count).then(|| format!(" ({} diff)", grouped(&diff))));
    if let Some(bytes) = bytes.and_then(total) {
        text += &format!(", {} byte{}", grouped(&bytes), if bytes == Dim::from(1) { "" } else { "s" });
        text.extend(bytes.as_constant().and_then(rounded).map(|size| format!(" ({size})")));
    }
    Some(text)
}

/// As the first row of `cg info`. `None` if it computes nothing, or if only the run knows how much.
pub(super) fn cost(cost: &Cost) -> Option<String> {
    Cost::known(&cost.flops).filter(|flops| **flops != Dim::from(0))?;
    let figures = [
        (&cost.parameters, "parameters"),
        (&cost.bytes, "bytes"),
        (&cost.flops, "FLOPs"),
        (&cost.peak_bytes, "bytes at the peak"),
    ];
    let shown = figures.into_iter().filter(|(figure, _)| Cost::known(figure).is_some_and(|it| *it != Dim::from(0)));
    Some(format!("# {}", Vec::from_iter(shown.map(|(figure, unit)| format!("{} {unit}", grouped(figure)))).join(", ")))
}

fn gather(ty: &Type, copies: &Dim, is_diff: bool, parts: &mut Vec<Part>) -> Option<()> {
    match ty {
        Type::Tensor(tensor) if tensor.storage.element().is(cg_types::Class::Tensor) => parts.push(Part {
            count: copies * &tensor.shape.count(),
            width: tensor.storage.dtype().map(|dtype| dtype.size()),
            is_diff: is_diff && ty.may_hold_float(),
        }),
        Type::List(element, length) => gather(element, &(copies * length), is_diff, parts)?,
        Type::Record(record) => {
            for slot in &record.slots {
                gather(&slot.ty, copies, is_diff && slot.role.is_none_or(|role| role == Role::Diff), parts)?;
            }
        }
        Type::Error | Type::Abstract(_) => return None,
        _ => {}
    }
    Some(())
}

fn total(terms: impl IntoIterator<Item = Dim>) -> Option<Dim> {
    let sum = terms.into_iter().fold(Dim::from(0), |sum, term| &sum + &term);
    (sum.fault().is_none() && sum.vars().iter().all(|var| var.name.is_some())).then_some(sum)
}

/// With thousands separators, if it is a constant.
fn grouped(number: &Dim) -> String {
    let mut text = number.to_string();
    if number.as_constant().is_some() {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|position| text.insert(position, ','));
    }
    text
}

fn rounded(bytes: i64) -> Option<String> {
    let (unit, shift) = [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|(_, shift)| bytes >> shift > 0)?;
    Some(format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)))
}
