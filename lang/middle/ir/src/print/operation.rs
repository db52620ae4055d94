//! One operation as text, under the name that the language gives it where it has one.

use std::fmt::Debug;

use cg_source::quoted;
use cg_types::{DType, Dim, Type, Var};

use super::{INLINE_ELEMENTS, Names};
use crate::rules::Operation;
use crate::{Activation, BinaryOp, Check, Constant, Effect, Epilogue, Link, Native, Op, Scalar};

/// `first` is the type of the first input, or else of the output.
pub fn spelled(op: &Op, inputs: &[String], first: Option<&Type>, names: &dyn Names) -> String {
    let slot = |index: usize| match first {
        Some(Type::Record(record)) if let Some(name) = &record.slots[index].name => quoted(name),
        _ => index.to_string(),
    };
    let applied = |name: &str| call(name, inputs, []);
    match op {
        Op::Constant(Constant::Tensor { shape, elements }) => {
            tensor(shape, elements, first.and_then(|ty| ty.as_tensor()?.storage.dtype()).is_some_and(DType::is_float))
        }
        Op::Constant(Constant::Text(text)) => format!("{text:?}"),
        Op::Constant(Constant::None) => "none".to_owned(),
        Op::Dim(dim) => over(dim, &dim.vars(), inputs).to_string(),
        Op::Global(global) => format!("global {}", names.global(*global)),
        Op::Primitive(primitive) => primitive.print(inputs),
        Op::Composite { kernel: Some(kernel), .. } => of_native(kernel, inputs),
        Op::Composite { composite, kernel: None, .. } => call(&composite.name, inputs, []),
        Op::Slot(index) => format!("{}.{}", inputs[0], slot(*index)),
        Op::SetSlot(index) => format!("{} with .{} = {}", inputs[0], slot(*index), inputs[1]),
        Op::Element => format!("{}[{}]", inputs[0], inputs[1]),
        Op::SetElement => format!("{} with [{}] = {}", inputs[0], inputs[1], inputs[2]),
        Op::Call { callee, .. } => format!("call {}", applied(&names.graph(*callee))),
        Op::Extern(function) => applied(&function.name()),
        Op::Host(graph) => format!("host {}", applied(&graph.name)),
        Op::Check(Check::Holds { condition, .. }) => {
            let side = |dim| over(dim, &condition.vars(), inputs);
            format!("check {} {} {}", side(&condition.left), condition.relation, side(&condition.right))
        }
        Op::Check(check) => format!("check {}", applied(&variant(check))),
        Op::Effect(effect) => {
            applied(&if *effect == Effect::AssertClose { "assert_close".to_owned() } else { variant(effect) })
        }
        Op::If { .. } | Op::For { .. } | Op::While { .. } => unreachable!("a node with blocks takes several lines"),
        op => applied(&variant(op)),
    }
}

/// The name of an enum's variant, in lower case.
pub fn variant(value: &dyn Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// The setting `name`, if it is set.
pub fn flag(name: &str, is_set: bool) -> Option<String> {
    is_set.then(|| format!("{name} = true"))
}

pub fn call(name: &str, inputs: &[String], settings: impl IntoIterator<Item = String>) -> String {
    format!("{name}({})", inputs.iter().cloned().chain(settings).collect::<Vec<_>>().join(", "))
}

fn tensor(shape: &[usize], elements: &[Scalar], is_float: bool) -> String {
    match (shape, elements) {
        ([], [Scalar::Bool(it)]) => it.to_string(),
        ([], [Scalar::Int(it)]) if is_float => format!("{it}.0"),
        ([], [Scalar::Int(it)]) => it.to_string(),
        ([], [Scalar::Float(it)]) if it.is_nan() => "nan".to_owned(),
        ([], [Scalar::Float(it)]) if f64::from(*it as f32) == *it => format!("{:?}", *it as f32),
        ([], [Scalar::Float(it)]) => format!("{it:?}"),
        _ if elements.len() > INLINE_ELEMENTS => {
            let first: Vec<_> = elements[..3].chunks(1).map(|element| tensor(&[], element, is_float)).collect();
            format!("constant [{}, …]", first.join(", "))
        }
        _ => {
            let rows = elements
                .chunks((elements.len() / shape[0].max(1)).max(1))
                .map(|row| tensor(&shape[1..], row, is_float));
            format!("[{}]", rows.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A dim in terms of the values that hold its variables. Markers stand in for them, as a name would be quoted.
fn over(dim: &Dim, vars: &[Var], inputs: &[String]) -> String {
    let marker = |position: usize| format!("_{position}_");
    let marked = dim.substitute(&mut |var| {
        let position = vars.iter().position(|own| own == var)?;
        let marked = |_| Dim::var(Var { name: Some(marker(position).into()), ..var.clone() });
        Some(inputs[position].parse::<i64>().map_or_else(marked, Dim::from))
    });
    let input = |(position, piece): (usize, &str)| match piece.parse::<usize>() {
        Ok(index) if position % 2 == 1 => inputs[index].clone(),
        _ => piece.to_owned(),
    };
    marked.to_string().split('_').enumerate().map(input).collect()
}

fn of_native(kernel: &Native, inputs: &[String]) -> String {
    match kernel {
        Native::Softmax { axis } | Native::LogSoftmax { axis } => {
            call(kernel.name(), inputs, [format!("axis = {axis}")])
        }
        Native::Gelu { approximate } => activated(Activation::Gelu { approximate: *approximate }, &inputs[0]),
        Native::Attention { causal } => call("attention", inputs, flag("causal", *causal)),
        Native::ScaledAttention => {
            let named = ["scale", "mask"].iter().zip(&inputs[3..]).map(|(name, input)| format!("{name} = {input}"));
            format!("fused {}", call("attention", &inputs[..3], named))
        }
        Native::Chain(links) => format!("fused {}", chain(links, inputs)),
        Native::Decoding { links, .. } => format!("kept {}", chain(links, inputs)),
        Native::Linear { swapped, or_zero, epilogue } => {
            let factors = [0, 1].map(|it| if swapped[it] { format!("{}.T", inputs[it]) } else { inputs[it].clone() });
            finished(call(if *or_zero { "matmul_or_zero" } else { "matmul" }, &factors, []), epilogue, &inputs[2..])
        }
        Native::Conv { window, groups, epilogue } => {
            finished(call("conv", &inputs[..2], window.settings(*groups)), epilogue, &inputs[2..])
        }
        Native::CodedLinear { bits, .. } => call(kernel.name(), inputs, [format!("bits = {bits}")]),
        Native::Quantised { conv, epilogue } => {
            let names = ["bias", "scale", "shift", "step", "zero"];
            let named = names.iter().zip(&inputs[4..]).map(|(name, input)| format!("{name} = {input}"));
            let settings = conv.iter().flat_map(|(window, groups)| window.settings(*groups));
            finished(call(kernel.name(), &inputs[..4], settings.chain(named)), epilogue, &inputs[9..])
        }
        _ => call(kernel.name(), inputs, []),
    }
}

fn activated(activation: Activation, x: &str) -> String {
    let setting = if activation == (Activation::Gelu { approximate: true }) { ", approximate = true" } else { "" };
    format!("{}({x}{setting})", variant(&activation))
}

fn finished(product: String, epilogue: &Epilogue, inputs: &[String]) -> String {
    let (mut sum, mut is_factor) = (product, true);
    for (op, input) in epilogue.operations().zip(inputs) {
        let (sign, multiplies) = match op {
            BinaryOp::Mul => ('*', true),
            BinaryOp::Div => ('/', true),
            BinaryOp::Sub => ('-', false),
            _ => ('+', false),
        };
        sum =
            if multiplies && !is_factor { format!("({sum}) {sign} {input}") } else { format!("{sum} {sign} {input}") };
        is_factor = multiplies;
    }
    format!("fused {}", epilogue.activation.map_or(sum.clone(), |activation| activated(activation, &sum)))
}

/// One expression, after a definition for each link that is read more than once.
fn chain(links: &[Link], inputs: &[String]) -> String {
    let operands = |link: &Link| match *link {
        Link::Unary(_, x) | Link::Activate(_, x) | Link::Cast(_, x) => vec![x],
        Link::Binary(_, a, b) => vec![a, b],
        Link::Select(condition, a, b) => vec![condition, a, b],
    };
    let (mut texts, mut shared) = (inputs.to_vec(), Vec::new());
    for link in links {
        let arguments: Vec<String> = operands(link).into_iter().map(|operand| texts[operand].clone()).collect();
        let mut text = match *link {
            Link::Unary(op, _) => op.print(&arguments),
            Link::Binary(op, ..) => op.print(&arguments),
            Link::Select(..) => call("where", &arguments, []),
            Link::Activate(activation, _) => activated(activation, &arguments[0]),
            Link::Cast(dtype, _) => call("cast", &arguments, [dtype.to_string()]),
        };
        if links.iter().flat_map(operands).filter(|&operand| operand == texts.len()).count() > 1 {
            let name = format!("${}", shared.len());
            shared.push(format!("{name} = {}; ", std::mem::replace(&mut text, name.clone())));
        }
        texts.push(text);
    }
    shared.concat() + &texts[texts.len() - 1]
}
