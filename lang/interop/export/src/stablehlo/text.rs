//! MLIR's text for types, constants and strings.

use std::fmt::{self, Display, Write};

use cg_ir::{Function, ValueId};
use cg_tensor::Number;
use cg_types::{DType, Dim, Type};

use super::capacity::Capacities;

/// A tensor's type. `None` is a dynamic size.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub dtype: DType,
    pub sizes: Vec<Option<i64>>,
}

impl Tensor {
    pub fn scalar(dtype: DType) -> Tensor {
        Tensor { dtype, sizes: Vec::new() }
    }

    /// `None` for a guard's message. A list has a first axis for its elements.
    pub fn of(core: &Function, value: ValueId, capacities: &Capacities) -> Option<Tensor> {
        let (tensor, rows) = match core.type_of(value) {
            Type::List(element, _) => (element.as_tensor()?, Some(capacities.get(&value).copied())),
            ty => (ty.as_tensor()?, None),
        };
        let sizes = rows.into_iter().chain(tensor.shape.dims()?.iter().map(Dim::as_constant)).collect();
        Some(Tensor { dtype: tensor.storage.dtype()?, sizes })
    }
}

impl Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.sizes.iter().try_for_each(|size| match size {
            Some(size) => write!(f, "{size}x"),
            None => f.write_str("?x"),
        })?;
        match (self.dtype, self.dtype.name()) {
            (DType::Bool, _) => f.write_str("i1>"),
            (_, name) if let Some(bits) = name.strip_prefix('u') => write!(f, "ui{bits}>"),
            (_, name) => write!(f, "{name}>"),
        }
    }
}

pub fn joined(all: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(all.into_iter().map(|it| it.to_string())).join(", ")
}

/// An attribute of integers.
pub fn array(all: impl IntoIterator<Item = impl Display>) -> String {
    let all = joined(all);
    if all.is_empty() { "array<i64>".to_owned() } else { format!("array<i64: {all}>") }
}

pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character.is_control() || matches!(character, '"' | '\\') {
            true => character.to_string().bytes().for_each(|byte| _ = write!(quoted, "\\{byte:02X}")),
            false => quoted.push(character),
        }
    }
    quoted + "\""
}

/// A constant's elements. A few are legible, and more are their bytes.
pub fn dense(tensor: &cg_tensor::Tensor) -> String {
    const LEGIBLE: usize = 16;
    let bytes = tensor.to_le_bytes().expect("a constant is small").into_owned();
    let hex =
        |bytes: &mut dyn Iterator<Item = &u8>| bytes.fold("0x".to_owned(), |all, byte| all + &format!("{byte:02X}"));
    let element = |(number, bytes): (Number, &[u8])| match number {
        Number::Bool(truth) => truth.to_string(),
        Number::Int(value) => value.to_string(),
        // MLIR's floats need a point, and it has no words for those that are not finite.
        _ if number.to_f64().is_finite() => {
            let digits = number.spelled(tensor.dtype().wide());
            if digits.contains('.') { digits } else { digits.replacen('e', ".0e", 1) }
        }
        _ => hex(&mut bytes.iter().rev()),
    };
    if tensor.len() > LEGIBLE && tensor.dtype() != DType::Bool {
        return format!("dense<\"{}\">", hex(&mut bytes.iter()));
    }
    let mut parts = Vec::from_iter(tensor.numbers().zip(bytes.chunks(tensor.dtype().size())).map(element));
    for &size in tensor.shape().iter().rev().filter(|_| !tensor.is_empty()) {
        parts = parts.chunks(size).map(|row| format!("[{}]", row.join(", "))).collect();
    }
    format!("dense<{}>", parts.concat())
}

/// The region of a reduction or a scatter that joins two elements by `op`, or with `None` takes the second.
pub fn combiner(op: Option<&str>, dtype: DType) -> String {
    let ty = Tensor::scalar(dtype);
    let step = op.map(|op| format!("%r = stablehlo.{op} %a, %b : {ty}\n")).unwrap_or_default();
    format!("^bb0(%a: {ty}, %b: {ty}):\n{step}stablehlo.return %{} : {ty}", if op.is_some() { "r" } else { "b" })
}

/// For values of this `rank`, whose first `outer` axes are those of the points, which address an operand's first `axes`.
pub fn scatter_numbers(axes: usize, outer: usize, rank: usize) -> String {
    let (axes, inner) = (joined(0..axes), joined(outer..rank));
    format!(
        "#stablehlo.scatter<update_window_dims = [{inner}], inserted_window_dims = [{axes}], \
         scatter_dims_to_operand_dims = [{axes}], index_vector_dim = {outer}>"
    )
}
