//! One operation as text, under the name that the language gives it where it has one.

use std::fmt::Debug;

use cg_ir::{
    Activation, Check, Constant, Effect, Epilogue, Link, Native, Op, PoolKind, Primitive, Scalar, Subscript, Window,
};
use cg_source::quoted;
use cg_types::{DType, Dim, Type, Var};

use super::{INLINE_ELEMENTS, Names};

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
        Op::Primitive(primitive) => of_primitive(primitive, inputs),
        Op::Native { kernel, .. } => of_native(kernel, inputs),
        Op::Slot(index) => format!("{}.{}", inputs[0], slot(*index)),
        Op::SetSlot(index) => format!("{} with .{} = {}", inputs[0], slot(*index), inputs[1]),
        Op::Element => format!("{}[{}]", inputs[0], inputs[1]),
        Op::SetElement => format!("{} with [{}] = {}", inputs[0], inputs[1], inputs[2]),
        Op::Call { callee, .. } => format!("call {}", applied(&names.graph(*callee))),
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
fn variant(value: &dyn Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

fn call(name: &str, inputs: &[String], settings: impl IntoIterator<Item = String>) -> String {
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

fn of_primitive(primitive: &Primitive, inputs: &[String]) -> String {
    match primitive {
        Primitive::Index(subscripts) => format!("{}[{}]", inputs[0], subscripted(subscripts, &inputs[1..])),
        Primitive::Update(subscripts) | Primitive::AddAt(subscripts) => {
            let assigns = if matches!(primitive, Primitive::Update(_)) { "=" } else { "+=" };
            format!("{} with [{}] {assigns} {}", inputs[0], subscripted(subscripts, &inputs[2..]), inputs[1])
        }
        _ => {
            let (name, settings) = name_and_settings(primitive);
            call(&name, inputs, settings)
        }
    }
}

fn name_and_settings(primitive: &Primitive) -> (String, Vec<String>) {
    use Primitive::*;
    let named = |name: &str, settings| (name.to_owned(), settings);
    let flag = |name: &str, is_set: bool| is_set.then(|| format!("{name} = true"));
    let axis = |axis: &dyn Debug| format!("axis = {axis:?}");
    match primitive {
        Unary(op) => (variant(op), Vec::new()),
        Binary(op) => (binary(*op), Vec::new()),
        Select => named("where", Vec::new()),
        Iota => named("arange", Vec::new()),
        Random(distribution) => (variant(distribution), Vec::new()),
        Reduce { kind, axes, keepdims } => {
            (variant(kind), axes.iter().map(|axes| axis(axes)).chain(flag("keepdims", *keepdims)).collect())
        }
        ArgSort { axis: it, descending } => {
            named("argsort", [axis(it)].into_iter().chain(flag("descending", *descending)).collect())
        }
        CumSum { axis: it } | Size { axis: it } | Concat { axis: it } | Stack { axis: it } => {
            (variant(primitive), vec![axis(it)])
        }
        TakeAlongAxis { axis: it } => named("take_along_axis", vec![axis(it)]),
        Shape { skip_front, skip_back } if skip_front + skip_back > 0 => {
            named("shape", vec![format!("skip = [{skip_front}, {skip_back}]")])
        }
        Transpose(Some(order)) => named("transpose", vec![format!("{order:?}")]),
        SwapAxes(first, second) => named("swapaxes", vec![first.to_string(), second.to_string()]),
        Conv { window, groups } => named("conv", of_window(window, *groups)),
        ConvTranspose { window, groups, .. } => named("conv_transpose", of_window(window, *groups)),
        Pool { kind, kernel, window, ceil_mode } => {
            let settings = [format!("kernel = {kernel:?}")].into_iter().chain(of_window(window, 1));
            named(
                if *kind == PoolKind::Max { "max_pool" } else { "avg_pool" },
                settings.chain(flag("ceil_mode", *ceil_mode)).collect(),
            )
        }
        Windowed(inner) => (name_and_settings(inner).0, Vec::new()),
        Adjoint { of, operand } => {
            let (name, settings) = name_and_settings(of);
            (format!("adjoint_{operand}_of_{name}"), settings)
        }
        OrZero(product) => {
            let (name, settings) = name_and_settings(product);
            (format!("{name}_or_zero"), settings)
        }
        Broadcast => named("broadcast_to", Vec::new()),
        StopGradient => named("stop_gradient", Vec::new()),
        SumTo => named("sum_to", Vec::new()),
        TopK => named("top_k", Vec::new()),
        _ => (variant(primitive), Vec::new()),
    }
}

fn binary(op: cg_ir::BinaryOp) -> String {
    match op {
        cg_ir::BinaryOp::MulOrZero => "mul_or_zero".to_owned(),
        cg_ir::BinaryOp::DivOrZero => "div_or_zero".to_owned(),
        _ => variant(&op),
    }
}

/// The settings that are not the defaults.
fn of_window(Window { stride, dilation, padding }: &Window, groups: usize) -> Vec<String> {
    let steps =
        |name: &str, steps: &[usize]| steps.iter().any(|&step| step != 1).then(|| format!("{name} = {steps:?}"));
    let padding = padding.iter().any(|&widths| widths != (0, 0)).then(|| format!("padding = {padding:?}"));
    let groups = (groups != 1).then(|| format!("groups = {groups}"));
    [steps("stride", stride), padding, steps("dilation", dilation), groups].into_iter().flatten().collect()
}

fn subscripted(subscripts: &[Subscript], inputs: &[String]) -> String {
    let mut inputs = inputs.iter().map(String::as_str);
    let mut next = || inputs.next().unwrap_or_default();
    let spell = |subscript: &Subscript| match subscript {
        Subscript::At | Subscript::Positions | Subscript::Mask => next().to_owned(),
        Subscript::Whole => ":".to_owned(),
        Subscript::NewAxis => "none".to_owned(),
        Subscript::Rest => "...".to_owned(),
        Subscript::Slice => match (next(), next(), next()) {
            (start, count, "1") => format!("{count} from {start}"),
            (start, count, step) => format!("{count} from {start} by {step}"),
        },
    };
    subscripts.iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn of_native(kernel: &Native, inputs: &[String]) -> String {
    match kernel {
        Native::Softmax { axis } => call("softmax", inputs, [format!("axis = {axis}")]),
        Native::LogSoftmax { axis } => call("log_softmax", inputs, [format!("axis = {axis}")]),
        Native::LayerNorm => call("layer_norm", inputs, []),
        Native::RmsNorm => call("rms_norm", inputs, []),
        Native::Gelu { approximate } => activated(Activation::Gelu { approximate: *approximate }, &inputs[0]),
        Native::Attention { causal } => call("attention", inputs, causal.then(|| "causal = true".to_owned())),
        Native::ScaledAttention => {
            let named = ["scale", "mask"].iter().zip(&inputs[3..]).map(|(name, input)| format!("{name} = {input}"));
            format!("fused {}", call("attention", &inputs[..3], named))
        }
        Native::Chain(links) => format!("fused {}", chain(links, inputs)),
        Native::Linear { swapped, or_zero, epilogue } => {
            let factors = [0, 1].map(|it| if swapped[it] { format!("{}.T", inputs[it]) } else { inputs[it].clone() });
            finished(call(if *or_zero { "matmul_or_zero" } else { "matmul" }, &factors, []), epilogue, &inputs[2..])
        }
        Native::Conv { window, groups, epilogue } => {
            finished(call("conv", &inputs[..2], of_window(window, *groups)), epilogue, &inputs[2..])
        }
        Native::Relu | Native::Sigmoid | Native::Silu => call(&variant(kernel), inputs, []),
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
            cg_ir::BinaryOp::Mul => ('*', true),
            cg_ir::BinaryOp::Div => ('/', true),
            cg_ir::BinaryOp::Sub => ('-', false),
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
            Link::Unary(op, _) => call(&variant(&op), &arguments, []),
            Link::Binary(op, ..) => call(&binary(op), &arguments, []),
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
