//! ONNX's broadcasting, in which a size stretches if it is 1 at run time.

use cg_source::Code;
use cg_types::{Condition, Dim, Relation, Verdict};

use super::given;
use crate::context::Context;

/// 1 where `size` is 1, and otherwise 0.
fn is_one(size: &Dim) -> Dim {
    size.minimum(&Dim::from(1)) * Dim::from(2) - size.minimum(&Dim::from(2))
}

/// Whether `size` could be 1 while `other` is not.
fn may_stretch(cx: &Context, size: &Dim, other: &Dim) -> bool {
    let is_one = |size: &Dim| Condition::new(size.clone(), Relation::Eq, Dim::from(1));
    if cx.facts().prove(&is_one(size)) == Verdict::False {
        return false;
    }
    let mut facts = cx.facts().clone();
    facts.assume(is_one(size));
    facts.prove(&is_one(other)) != Verdict::True
}

/// Requires that `size` is `target` or 1. Gives `false` where that is refuted.
pub(in crate::builtins) fn stretch_to(cx: &mut Context, size: &Dim, target: &Dim, message: &str) -> bool {
    if cx.proves(size, Relation::Eq, target) || !may_stretch(cx, size, target) {
        return cx.equate(size, target, Code::ShapeMismatch, message).is_some();
    }
    let allowed = target - (target - Dim::from(1)) * is_one(size);
    cx.check_in_run(Condition::new(size.clone(), Relation::Eq, allowed), Code::ShapeMismatch, message);
    true
}

/// What two sizes broadcast to, or `None` where they cannot. `message` is as for [`Context::require`].
pub(in crate::builtins) fn stretched_size(cx: &mut Context, a: &Dim, b: &Dim, message: &str) -> Option<Dim> {
    if cx.proves(a, Relation::Eq, b) {
        return cx.equate(a, b, Code::ShapeMismatch, message);
    }
    cx.note_equality(a, b);
    let size = match (may_stretch(cx, a, b), may_stretch(cx, b, a)) {
        (false, false) => return cx.equate(a, b, Code::ShapeMismatch, message).map(|size| cx.facts().simplify(&size)),
        (true, false) => b.clone(),
        (false, true) => a.clone(),
        (true, true) if a.vars().iter().chain(&b.vars()).all(|var| var.name.is_some()) => {
            // The result is the greater size, except for 1 against 0. The checks below refuse that unless this run has
            // it.
            match (given::value(cx, a), given::value(cx, b)) {
                (Some(0), Some(1)) => a.clone(),
                (Some(1), Some(0)) => b.clone(),
                _ => a.maximum(b),
            }
        }
        // A size from data may be 0, and a 1 then broadcasts to 0.
        (true, true) => cx.opaque_size(&(a + (b - a) * is_one(a))),
    };
    [a, b].into_iter().all(|own| stretch_to(cx, own, &size, message)).then_some(size)
}
