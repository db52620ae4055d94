//! The sizes of one run's inputs, which a model's translation for that run states.
//!
//! What some operators do depends on whether a size is 0 or 1, and no one type covers both. They are checked for the
//! case that this run has. The sizes are not facts, since those would refute the branches that the run does not take.

use cg_source::Code;
use cg_types::{Condition, Dim, Relation};

use crate::context::{Context, Inferred, Number, Value};

/// What `dim` comes to in this run, if the inputs' sizes decide it.
pub(super) fn value(cx: &Context, dim: &Dim) -> Option<i64> {
    dim.substitute(&mut |var| cx.dialect.given_size(var)).as_constant()
}

/// `value` as a dim, in the place of `dim`. Their equality is checked at run time.
pub(super) fn pinned(cx: &mut Context, dim: &Dim, value: i64) -> Dim {
    if dim.as_constant().is_none() {
        let message = format!("`{}` was checked for inputs in which {dim} is {{right}}, not {{left}}", cx.operation);
        cx.check_in_run(Condition::new(dim.clone(), Relation::Eq, value.into()), Code::ShapeMismatch, &message);
    }
    value.into()
}

pub(super) fn as_given(cx: &mut Context, sizes: &Value) -> Inferred {
    let Some(mut numbers) = sizes.numbers().map(<[_]>::to_vec) else { return Ok(sizes.clone()) };
    let mut is_changed = false;
    for number in &mut numbers {
        if let Number::Int(dim) = number
            && let Some(size) = value(cx, dim).filter(|_| dim.as_constant().is_none())
        {
            (*dim, is_changed) = (pinned(cx, dim, size), true);
        }
    }
    Ok(if is_changed { Value::vector(numbers.into(), cx.here) } else { sizes.clone() })
}
