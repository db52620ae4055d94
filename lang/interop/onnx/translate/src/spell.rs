//! A model's names, texts and numbers as they are written in source.

use std::fmt::{self, Display};

use cg_source::quoted;
use cg_types::{DType, spelled_type};

use crate::{Attribute, Element, Operator, Tensor};

/// The most integers that the checker propagates as a constant, and so the most that are worth writing out.
const INLINE_INTEGERS: usize = 64;
/// Enough for the scales and the region of a `Resize`.
const INLINE_FLOATS: usize = 10;

/// Words that the parser takes for a role, or for another language's, in some places.
const AMBIGUOUS: [&str; 14] =
    ["aux", "diff", "fixed", "test", "True", "False", "None", "null", "def", "fn", "struct", "elif", "mut", "mlir"];

pub fn spelled_name(name: &str) -> String {
    if cg_syntax::is_keyword(name) || AMBIGUOUS.contains(&name) { format!("`{name}`") } else { quoted(name) }
}

pub fn spelled_text(text: &str) -> String {
    // Each of Rust's escapes is one of cg's.
    format!("{text:?}")
}

pub fn spelled_texts(all: &[String]) -> String {
    match all {
        [] => "[\"\"; 0]".to_owned(),
        _ => format!("[{}]", Vec::from_iter(all.iter().map(|text| spelled_text(text))).join(", ")),
    }
}

/// A tuple, or its part if it has just one.
pub fn spelled_tuple(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().collect();
    if let [only] = &parts[..] { only.clone() } else { format!("({})", parts.join(", ")) }
}

/// An [`Op::Expression`](crate::Op::Expression) as texts, each but the first after the position of an input.
pub fn expression_pieces(expression: &str) -> impl Iterator<Item = (Option<usize>, &str)> {
    expression.split('{').map(|piece| piece.split_once('}').map_or((None, piece), |(at, text)| (at.parse().ok(), text)))
}

impl Tensor {
    /// Whether it is better written out than loaded.
    pub fn is_small(&self) -> bool {
        let most = if self.dtype.is_float() { INLINE_FLOATS } else { INLINE_INTEGERS };
        self.count() == 0 || (self.count() <= most && !self.dtype.is_complex())
    }

    pub fn ty(&self) -> String {
        spelled_type(self.dtype, &self.shape)
    }

    /// A small tensor as an expression, which has the right element type only where its context says so.
    pub fn literal(&self) -> String {
        match self.elements() {
            Some(elements) if !elements.is_empty() => nested(&elements, &self.shape, self.dtype),
            _ if self.dtype == DType::I64 && self.shape == [0] => "[]".to_owned(),
            _ => format!("zeros({:?}, dtype = {})", self.shape, self.dtype),
        }
    }
}

fn nested(elements: &[Element], shape: &[usize], dtype: DType) -> String {
    let Some((&size, inner)) = shape.split_first() else { return elements[0].spelled(dtype) };
    let rows: Vec<String> = elements.chunks(elements.len() / size).map(|row| nested(row, inner, dtype)).collect();
    format!("[{}]", rows.join(", "))
}

impl Element {
    /// The shortest literal that gives it as a `dtype`.
    pub fn spelled(self, dtype: DType) -> String {
        match self {
            Element::Bool(value) => value.to_string(),
            Element::Int(value) => value.to_string(),
            Element::Float(value) if value.is_nan() => "nan".to_owned(),
            Element::Float(value) => {
                // A literal is read as an `f64` first, and so is rounded twice.
                let short = format!("{:?}", value as f32);
                let survives = short.parse().is_ok_and(|read: f64| f64::from(read as f32) == value);
                if dtype != DType::F64 && survives { short } else { format!("{value:?}") }
            }
        }
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Attribute::Int(value) => value.fmt(f),
            Attribute::Float(value) => f.write_str(&Element::Float((*value).into()).spelled(DType::F32)),
            Attribute::Text(text) => f.write_str(&spelled_text(text)),
            Attribute::Element(dtype) => dtype.fmt(f),
            Attribute::Tensor(tensor) => write!(f, "{} as {}", tensor.literal(), tensor.ty()),
            Attribute::List(all) => write!(f, "[{}]", all.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

impl Operator {
    pub fn callee(&self) -> String {
        format!("onnx.{}", spelled_name(&self.name))
    }

    /// What follows the inputs in a call.
    pub fn named_arguments(&self) -> impl Iterator<Item = String> {
        let attributes = self.attributes.iter().map(|(name, value)| format!("{} = {value}", spelled_name(name)));
        // Only ONNX's own operators have versions here.
        attributes.chain((!self.name.contains('.')).then(|| format!("opset = {}", self.opset)))
    }
}
