//! ONNX's codes for element types.

use cg_types::DType::{self, *};

use crate::Narrow;

/// By code. A type that cg lacks has ONNX's name for it.
const ELEMENTS: [Result<DType, &str>; 29] = [
    Err("undefined"),
    Ok(F32),
    Ok(U8),
    Ok(I8),
    Ok(U16),
    Ok(I16),
    Ok(I32),
    Ok(I64),
    Err("string"),
    Ok(Bool),
    Ok(F16),
    Ok(F64),
    Ok(U32),
    Ok(U64),
    Ok(C64),
    Ok(C128),
    Ok(BF16),
    Err("float8e4m3fn"),
    Err("float8e4m3fnuz"),
    Err("float8e5m2"),
    Err("float8e5m2fnuz"),
    Err("uint4"),
    Err("int4"),
    Err("float4e2m1"),
    Err("float8e8m0"),
    Err("uint2"),
    Err("int2"),
    Err("float6e2m3"),
    Err("float6e3m2"),
];

/// For a type that cg lacks, the error is its name.
pub fn element_type(code: i64) -> Result<DType, String> {
    let known = usize::try_from(code).ok().and_then(|index| ELEMENTS.get(index));
    known.map_or_else(|| Err(format!("number {code}")), |element| element.map_err(str::to_owned))
}

pub fn element_code(dtype: DType) -> i32 {
    ELEMENTS.iter().position(|&element| element == Ok(dtype)).expect("ONNX has each of cg's element types") as i32
}

/// One of ONNX's element types that cg holds in another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carried {
    /// A string is its position among all those in the model, or -1 for any other.
    Text,
    Narrow(Narrow),
}

/// As [`element_type`], but for a type that cg lacks it gives the one that carries it, if there is one.
pub(crate) fn carrier(code: i64) -> Result<(DType, Option<Carried>), String> {
    match usize::try_from(code).ok().and_then(|index| ELEMENTS.get(index)) {
        Some(Err("string")) => Ok((I64, Some(Carried::Text))),
        Some(Err(name)) if let Some(narrow) = Narrow::named(name) => {
            Ok((narrow.carrier(), Some(Carried::Narrow(narrow))))
        }
        _ => element_type(code).map(|dtype| (dtype, None)),
    }
}
