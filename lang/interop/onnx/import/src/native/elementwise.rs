//! Operators, and functions of each element.

use cg_onnx::{Attribute, ValueId};
use cg_types::DType;

use crate::call::Call;
use crate::term::{Level, Term};

pub fn rule(call: Call) -> Option<Term> {
    let (known, name, x) = (call.known, call.operator.name.as_str(), call.known.rounded_operand(call.input(0)?));
    let dtype = known.dtype(call.input(0)?)?;
    let function = |name: &str| Some(Term::call(name, [x.clone()]));
    let operator = |symbol| joined(call, |a, b| a.binary(symbol, b));
    match name {
        "Abs" | "Sign" | "Relu" => function(&name.to_lowercase()),
        "Exp" | "Log" | "Sqrt" | "Sin" | "Cos" | "Tanh" | "Erf" | "Floor" | "Ceil" | "Round" | "Sigmoid" | "IsNaN"
        | "Tan" | "Asin" | "Acos" | "Atan" | "Sinh" | "Cosh" | "Asinh" | "Acosh" | "Atanh" | "Softplus"
            if dtype.is_float() =>
        {
            function(&name.to_lowercase())
        }
        "LeakyRelu" | "Elu" if dtype.is_float() => {
            let alpha = call.operator.attribute("alpha").map(|alpha| Term::from(alpha.to_string()));
            Some(Term::call(if name == "Elu" { "elu" } else { "leaky_relu" }, [x].into_iter().chain(alpha)))
        }
        "Neg" => Some(Term::of(Level::Sign, ["-".into(), x.at(Level::Power)])),
        "Not" => Some(Term::of(Level::Not, ["not ".into(), x.at(Level::Not)])),
        "Reciprocal" => Some(Term::from("1").binary("/", x)),
        // From a float to an integer, `cast` saturates, which an export would have to spell out.
        "Cast" | "CastLike" => {
            let to = known.dtype(call.output()).filter(|to| !(dtype.is_float() && to.is_int()))?;
            Some(Term::call("cast", [x, to.name().into()]))
        }
        "Add" | "Sum" => operator("+"),
        "Sub" => operator("-"),
        "Mul" => operator("*"),
        "Div" if dtype.is_float() => operator("/"),
        "Mod" if dtype.is_int() && call.int("fmod", 0) == 0 => operator("%"),
        "Pow" if dtype.is_float() && known.dtype(call.input(1)?)? == dtype => operator("**"),
        "And" => operator("and"),
        "Or" => operator("or"),
        "Equal" => operator("=="),
        "Xor" => operator("!="),
        "Less" => operator("<"),
        "LessOrEqual" => operator("<="),
        "Greater" => operator(">"),
        "GreaterOrEqual" => operator(">="),
        "Min" => joined(call, |a, b| Term::call("minimum", [a, b])),
        "Max" => joined(call, |a, b| Term::call("maximum", [a, b])),
        "Where" => {
            let [_, a, b] = call.inputs().filter(|inputs| call.broadcasts(inputs))?[..] else { return None };
            Some(Term::call("where", [x, known.operand_beside(a, b), known.operand_beside(b, a)]))
        }
        "Clip" => clip(call, x, dtype),
        _ => None,
    }
}

fn joined(call: Call, join: impl Fn(Term, Term) -> Term) -> Option<Term> {
    let (known, mut inputs) = (call.known, call.inputs().filter(|inputs| call.broadcasts(inputs))?);
    // As in `x @ w + bias`.
    if matches!(call.operator.name.as_str(), "Add" | "Mul") {
        inputs.sort_by_key(|&input| known.is_weight(input));
    }
    let [a, b, rest @ ..] = &inputs[..] else { return None };
    let left = if known.literal(*b).is_some() { known.rounded_operand(*a) } else { known.operand_beside(*a, *b) };
    let first = join(left, known.operand_beside(*b, *a));
    Some(rest.iter().fold(first, |all, &next| join(all, known.operand(next))))
}

fn clip(call: Call, x: Term, dtype: DType) -> Option<Term> {
    let (known, first) = (call.known, call.input(0)?);
    let bound = |name, position| {
        let given = |bound: ValueId| (known.rank(bound) == Some(0)).then(|| known.operand_beside(bound, first));
        let written = || call.operator.attribute(name).filter(|_| dtype == DType::F32).map(Attribute::to_string);
        call.input(position).map_or_else(|| written().map(Term::from), given)
    };
    Some(Term::call("clip", [x, bound("min", 1)?, bound("max", 2)?]))
}
