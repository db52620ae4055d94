//! A value that is written on the command line, as in `--input rate=0.2`.

use cg_check::Port;
use cg_eval::Value;
use cg_kernels::{Number, Tensor};
use cg_types::{Class, DType, Storage};

use crate::{Error, Result};

/// What `text` gives `port`, or `None` if it names a file.
pub fn read(port: &Port, text: &str) -> Result<Option<Value>> {
    let Some(storage) =
        port.ty.as_ref().and_then(|ty| ty.as_tensor()).filter(|it| it.shape.is_scalar()).map(|it| &it.storage)
    else {
        return Ok(None);
    };
    if matches!(storage.base(), Storage::String | Storage::Address) {
        return Ok(Some(Value::text(text)));
    }
    let misfit = || Error::Misuse(format!("the port `{port}` cannot be `{text}`"));
    let (number, own) = match (text.to_ascii_lowercase().parse(), text.parse(), text.parse()) {
        (Ok(truth), ..) => (Number::Bool(truth), DType::Bool),
        (_, Ok(whole), _) if !storage.is(Class::Float) => (Number::Int(whole), DType::I64),
        (.., Ok(value)) => (Number::Float(value), DType::F32),
        _ if text.contains('.') => return Ok(None),
        _ => return Err(misfit()),
    };
    let dtype = storage.dtype().unwrap_or(own);
    let fits = match (number, dtype.int_range()) {
        (Number::Bool(_), _) => dtype == DType::Bool,
        (Number::Int(whole), Some((least, most))) => (least..=most).contains(&whole),
        (number, range) => range.is_none() && dtype.holds(number.to_f64()),
    };
    if fits { Ok(Some(Tensor::from_number(dtype, number).into())) } else { Err(misfit()) }
}
