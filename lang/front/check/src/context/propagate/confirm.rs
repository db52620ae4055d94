//! A size in a float or an `i32` is propagated as if it never rounded or wrapped. Types may come to rest on the outcome,
//! so the run confirms it once it is an `i64` or a constant again. A size that stays a float is never refused.

use cg_ir::{BinaryOp, Primitive, Subscript, ValueId, ops};
use cg_source::Code;
use cg_types::{Condition, DType, Dim, Relation, Shape, Storage};

use super::Entry;
use crate::context::{Context, Inferred, Value};

fn is_exact(storage: &Storage) -> bool {
    matches!(storage.dtype(), Some(DType::I64 | DType::Bool))
}

fn is_of_sizes(entry: &Entry) -> bool {
    *entry != Entry::Unknown && !entry.is_constant()
}

/// Whether `value` is known to hold a size in an element type that may not hold it.
pub(super) fn may_be_rounded(cx: &Context, value: ValueId) -> bool {
    cx.emitter.type_of(value).as_tensor().is_some_and(|tensor| !is_exact(&tensor.storage))
        && cx.constants.get(&value).is_some_and(|entries| entries.iter().any(is_of_sizes))
}

/// The entries of a node's output that no longer show what they assume, by position.
pub(super) fn assumed(cx: &Context, op: &Primitive, inputs: &[ValueId], output: &Value) -> Option<Vec<(usize, Dim)>> {
    let is_mapped = matches!(op, Primitive::Cast | Primitive::Unary(_));
    let computes = is_mapped || matches!(op, Primitive::Binary(_) | Primitive::Reduce { .. });
    let sources = &cx.constants[inputs.iter().find(|&&input| computes && may_be_rounded(cx, input))?];
    let (entries, is_exact) = (cx.constants.get(&output.ir?)?, is_exact(output.storage()?));
    let assumed = |(at, entry): (usize, &Entry)| match entry {
        _ if is_mapped && !sources.get(at).is_some_and(is_of_sizes) => None,
        Entry::Bool(truth) => Some((at, i64::from(*truth).into())),
        Entry::Whole(dim) if is_exact || dim.as_constant().is_some() => Some((at, dim.clone())),
        _ => None,
    };
    Some(entries.iter().enumerate().filter_map(assumed).collect())
}

impl Context<'_> {
    /// Has the run check that the element of `x` at a row-major position is `expected`.
    pub fn confirm(&mut self, x: &Value, at: usize, expected: &Dim) -> Inferred<()> {
        let x = self.operand(x)?;
        let flat = Shape::of([x.shape.count()]);
        let inputs = vec![x.ir, self.shape_ir(&flat)?];
        let flat = self.primitive(Primitive::Reshape, inputs, x.storage.clone(), flat)?;
        let inputs = vec![self.ir(&flat)?, self.dim_ir(&Dim::from(at as i64))];
        let found = self.scalar_ir(Primitive::Index(ops::Index(vec![Subscript::At])), inputs, x.storage.clone())?;
        let mut wanted = self.dim_ir(expected);
        if x.storage != Storage::I64 {
            wanted = self.scalar_ir(Primitive::Cast, vec![wanted], x.storage)?;
        }
        let agrees = self.scalar_ir(Primitive::Binary(BinaryOp::Eq), vec![found, wanted], Storage::BOOL)?;
        let agrees = self.primitive(Primitive::Cast, vec![agrees], Storage::I64, Shape::default())?;
        let condition = Condition::new(self.integer(&agrees)?, Relation::Eq, Dim::from(1));
        let message = format!(
            "`{}` does not give {expected}, as the types assume: a size is too large for the float or `i32` that held it",
            self.operation
        );
        self.check_in_run(condition, Code::ShapeMismatch, &message);
        Ok(())
    }
}
