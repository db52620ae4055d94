//! Products, windows and normalisations.

use cg_onnx::Attribute;
use cg_types::{DType, Dim};

use crate::call::Call;
use crate::idioms::norm;
use crate::term::Term;

pub fn rule(call: Call) -> Option<Term> {
    let (known, name, x) = (call.known, call.operator.name.as_str(), call.operand(0)?);
    let dtype = known.dtype(call.input(0)?)?;
    let is_uniform = call.node.inputs.iter().flatten().all(|&input| known.dtype(input) == Some(dtype));
    let eps = Attribute::Float(call.float("epsilon", 1e-5)).to_string();
    match name {
        _ if !is_uniform || !dtype.is_float() => None,
        "MatMul" => product(call, x),
        "Gemm" => gemm(call, dtype),
        "Conv" | "ConvTranspose" => convolution(call),
        // `MaxPool` stays as it is, since an export of `max_pool` has to add cg's treatment of NaN.
        "AveragePool" => average_pool(call, x),
        "Gelu" => {
            let is_approximate = call.text("approximate") == Some("tanh");
            Some(Term::call("gelu", [x].into_iter().chain(is_approximate.then(|| Term::named("approximate", "true")))))
        }
        "Softmax" | "LogSoftmax" => {
            // Before opset 13, it goes over all the axes from `axis` on.
            let axis = call.int("axis", if call.operator.opset < 13 { 1 } else { -1 });
            let other = (!call.is_last(axis)).then(|| Term::named("axis", axis.to_string()));
            let function = if name == "Softmax" { "softmax" } else { "log_softmax" };
            (other.is_none() || call.operator.opset >= 13).then(|| Term::call(function, [x].into_iter().chain(other)))
        }
        "LayerNormalization" | "RMSNormalization" if call.is_last(call.int("axis", -1)) => {
            let is_centred = name == "LayerNormalization";
            let is_widened = matches!(call.operator.attribute("stash_type"), Some(Attribute::Element(DType::F64)));
            norm(call, is_centred, call.input(0)?, [call.input(1), call.input(2)], eps).filter(|_| !is_widened)
        }
        "BatchNormalization" if call.int("training_mode", 0) == 0 && call.int("spatial", 1) == 1 => {
            let inputs = call.inputs().filter(|inputs| known.rank(inputs[0]) >= Some(2))?;
            let eps = (eps != "1e-5").then(|| Term::named("eps", eps));
            Some(Term::call("batch_norm", inputs.into_iter().map(|input| known.operand(input)).chain(eps)))
        }
        _ => None,
    }
}

/// `x @ w + bias` is one step, which no line break should part.
pub fn linear(call: Call) -> Option<Term> {
    let (known, mut inputs) = (call.known, call.inputs().filter(|_| call.operator.name == "Add")?);
    inputs.sort_by_key(|&input| known.is_weight(input));
    let [rest, bias] = inputs[..] else { return None };
    let product = known.made_by(rest, "MatMul").filter(|_| known.is_weight(bias) && call.broadcasts(&inputs))?;
    Some(rule(product)?.binary("+", known.operand(bias)))
}

fn product(call: Call, x: Term) -> Option<Term> {
    let shapes = [call.known.shape(call.input(0)?)?, call.known.shape(call.input(1)?)?];
    let result = call.known.shape(call.output())?;
    let batch = &result[..shapes.iter().map(|shape| shape.len().saturating_sub(2)).max()?];
    let is_settled = shapes.iter().all(|shape| call.stretches(&shape[..shape.len().saturating_sub(2)], batch));
    is_settled.then_some(x.binary("@", call.operand(1)?))
}

fn gemm(call: Call, dtype: DType) -> Option<Term> {
    // With a `beta` of 0, not even a NaN in the bias counts.
    let bias = call.input(2).filter(|_| call.float("beta", 1.0) != 0.0);
    let is_scaled = call.float("alpha", 1.0) != 1.0 || (bias.is_some() && call.float("beta", 1.0) != 1.0);
    // The scales are `f32`, which a narrower type may not hold.
    if call.known.rank(call.input(0)?) != Some(2) || (is_scaled && dtype.wide() != dtype) {
        return None;
    }
    let factor = |position, flag| {
        let factor = call.operand(position)?;
        Some(if call.int(flag, 0) == 0 { factor } else { Term::call("transpose", [factor]) })
    };
    let scaled = |term: Term, name| match call.float(name, 1.0) {
        1.0 => term,
        scale => term.binary("*", Attribute::Float(scale).to_string().into()),
    };
    let product = scaled(factor(0, "transA")?.binary("@", factor(1, "transB")?), "alpha");
    match bias {
        Some(bias) => call.broadcasts(&[bias]).then(|| product.binary("+", scaled(call.known.operand(bias), "beta"))),
        None => Some(product),
    }
}

/// One number if it is the same for each axis.
fn each_axis(values: &[i64]) -> Term {
    Term::integers(if values.iter().all(|value| *value == values[0]) { &values[..1] } else { values })
}

/// The argument `name`, unless it is `default` for each axis.
fn setting(name: &str, values: Option<Vec<i64>>, default: i64) -> Option<Term> {
    let values = values.filter(|values| values.iter().any(|&value| value != default))?;
    Some(Term::named(name, each_axis(&values)))
}

/// What each axis is padded by, if that is the same at both its ends.
fn padding(call: Call) -> Option<Vec<i64>> {
    let pads = match call.text("auto_pad") {
        None | Some("NOTSET" | "") => call.ints("pads").unwrap_or_default(),
        Some("VALID") => Vec::new(),
        Some("SAME_UPPER" | "SAME_LOWER")
            if call.operator.name == "Conv" && setting("", call.ints("strides"), 1).is_none() =>
        {
            let kernel = call.known.shape(call.input(1)?)?;
            let dilations = call.ints("dilations").unwrap_or_default().into_iter().chain(std::iter::repeat(1));
            let half = |(size, dilation): (&Dim, i64)| {
                (size.as_constant()? - 1).checked_mul(dilation).filter(|both| both % 2 == 0).map(|both| both / 2)
            };
            return kernel.iter().skip(2).zip(dilations).map(half).collect();
        }
        Some(_) => return None,
    };
    let (low, high) = pads.split_at(pads.len() / 2);
    (low == high).then(|| low.to_vec())
}

fn convolution(call: Call) -> Option<Term> {
    let settings = [
        setting("stride", call.ints("strides"), 1),
        setting("padding", Some(padding(call)?), 0),
        setting("dilation", call.ints("dilations"), 1),
        setting("groups", Some(vec![call.int("group", 1)]), 1),
        setting("output_padding", call.ints("output_padding"), 0),
    ];
    let inputs = call.inputs().filter(|_| call.operator.attribute("output_shape").is_none())?;
    let arguments = inputs.into_iter().map(|input| call.known.operand(input)).chain(settings.into_iter().flatten());
    Some(Term::call(if call.operator.name == "Conv" { "conv" } else { "conv_transpose" }, arguments))
}

fn average_pool(call: Call, x: Term) -> Option<Term> {
    let kernel = call.ints("kernel_shape").filter(|kernel| !kernel.is_empty())?;
    let strides = call.ints("strides").filter(|all| !all.is_empty()).unwrap_or(vec![1; kernel.len()]);
    let padding = setting("padding", Some(padding(call)?), 0);
    let counts_padding = padding.is_some() && call.int("count_include_pad", 0) != 0;
    if counts_padding || call.int("ceil_mode", 0) != 0 || setting("", call.ints("dilations"), 1).is_some() {
        return None;
    }
    let stride = (strides != kernel).then(|| Term::named("stride", each_axis(&strides)));
    let arguments = [Some(x), Some(each_axis(&kernel)), stride, padding].into_iter().flatten();
    Some(Term::call("avg_pool", arguments))
}
