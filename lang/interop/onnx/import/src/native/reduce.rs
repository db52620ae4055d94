//! Reductions. cg's own promise more than ONNX's: integers add up exactly, and NaN wins among floats. An export takes
//! several nodes to keep those promises, so such a node stays an `onnx.` operator.

use cg_types::{Dim, Relation};

use crate::call::Call;
use crate::term::Term;

pub fn rule(call: Call) -> Option<Term> {
    let shape = call.known.shape(call.input(0)?)?;
    let (name, keeps) = (call.operator.name.as_str(), call.int("keepdims", 1) != 0);
    let is_int = call.known.dtype(call.input(0)?)?.is_int();
    let takes_first = is_int && call.int("select_last_index", 0) == 0;
    let function = match name {
        "ReduceSum" if call.is_float() => "sum",
        "ReduceProd" if call.is_float() => "prod",
        // `mean` may be exported as a pool, which a runtime quantises differently.
        "ReduceMean" if call.known.made_by(call.input(0)?, "DequantizeLinear").is_some() => return None,
        "ReduceMean" | "GlobalAveragePool" if call.is_float() => "mean",
        "ReduceMax" if is_int => "max",
        "ReduceMin" if is_int => "min",
        "ArgMax" if takes_first => "argmax",
        "ArgMin" if takes_first => "argmin",
        _ => return None,
    };
    let all = || (0..shape.len() as i64).collect::<Vec<_>>();
    let axes = match &name[..3] {
        "Glo" => all().split_off(shape.len().min(2)),
        "Arg" => vec![call.int("axis", 0)],
        _ => match call.constants("axes", 1)? {
            axes if axes.is_empty() && call.int("noop_with_empty_axes", 0) == 0 => all(),
            axes => axes,
        },
    };
    // To ONNX the greatest of nothing is the least value, and to cg it is an error.
    let has_some = |&at: &usize| call.known.proves(&shape[at], Relation::Gt, &Dim::from(0));
    let positions = call.positions(&axes)?;
    if axes.is_empty() || (matches!(function, "max" | "min") && !positions.iter().all(has_some)) {
        return None;
    }
    let axis = (keeps || axes.len() < shape.len()).then(|| Term::named("axis", Term::integers(&axes)));
    let arguments = [call.operand(0), axis, keeps.then(|| Term::named("keepdims", "true"))];
    Some(Term::call(function, arguments.into_iter().flatten()))
}
