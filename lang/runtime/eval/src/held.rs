//! The contents of a register: an unboxed scalar, or any value.

use cg_kernels::{Element, Number, Tensor};
use cg_types::DType;

use crate::Value;
use crate::failure::{Failure, Outcome};

/// The commonest scalars are always unboxed, so that a loop over them needs no kernel.
#[derive(Clone, Debug, Default)]
pub(crate) enum Held {
    #[default]
    Empty,
    Scalar(Bare),
    /// Boxed, so that a register is two words and a scalar moves as fast.
    Value(Box<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bare {
    Bool(bool),
    I64(i64),
    /// An integer of at most 32 bits, within its range.
    Narrow(DType, i64),
    F32(f32),
    F64(f64),
}

impl Bare {
    /// Converts as `cast` does, if `dtype` is one that registers hold unboxed.
    pub fn from_number(dtype: DType, number: Number) -> Option<Bare> {
        match dtype {
            DType::Bool => Some(Bare::Bool(bool::from_number(number))),
            DType::I64 => Some(Bare::I64(i64::from_number(number))),
            DType::I8 => Some(Bare::Narrow(dtype, i8::from_number(number).into())),
            DType::I16 => Some(Bare::Narrow(dtype, i16::from_number(number).into())),
            DType::I32 => Some(Bare::Narrow(dtype, i32::from_number(number).into())),
            DType::U8 => Some(Bare::Narrow(dtype, u8::from_number(number).into())),
            DType::U16 => Some(Bare::Narrow(dtype, u16::from_number(number).into())),
            DType::U32 => Some(Bare::Narrow(dtype, u32::from_number(number).into())),
            DType::F32 => Some(Bare::F32(f32::from_number(number))),
            DType::F64 => Some(Bare::F64(f64::from_number(number))),
            _ => None,
        }
    }

    pub fn to_number(self) -> Number {
        match self {
            Bare::Bool(value) => value.to_number(),
            Bare::I64(value) | Bare::Narrow(_, value) => value.to_number(),
            Bare::F32(value) => value.to_number(),
            Bare::F64(value) => value.to_number(),
        }
    }

    pub fn to_tensor(self) -> Tensor {
        match self {
            Bare::Bool(value) => Tensor::scalar(value),
            Bare::I64(value) => Tensor::scalar(value),
            Bare::Narrow(dtype, value) => Tensor::from_number(dtype, value.to_number()),
            Bare::F32(value) => Tensor::scalar(value),
            Bare::F64(value) => Tensor::scalar(value),
        }
    }
}

impl From<i64> for Held {
    fn from(value: i64) -> Held {
        Held::Scalar(Bare::I64(value))
    }
}

impl From<Tensor> for Held {
    fn from(tensor: Tensor) -> Held {
        let item = if tensor.rank() == 0 { tensor.item() } else { None };
        match item.and_then(|item| Bare::from_number(tensor.dtype(), item)) {
            Some(bare) => Held::Scalar(bare),
            None => Held::Value(Box::new(Value::Tensor(tensor))),
        }
    }
}

impl From<Value> for Held {
    fn from(value: Value) -> Held {
        match value {
            Value::Tensor(tensor) => tensor.into(),
            other => Held::Value(Box::new(other)),
        }
    }
}

impl Held {
    /// `None` for an unboxed scalar.
    pub fn as_value(&self) -> Option<&Value> {
        if let Held::Value(value) = self { Some(value) } else { None }
    }

    pub fn as_value_mut(&mut self) -> Option<&mut Value> {
        if let Held::Value(value) = self { Some(value) } else { None }
    }

    pub fn into_value(self) -> Value {
        match self {
            Held::Empty => Value::None,
            Held::Scalar(bare) => Value::Tensor(bare.to_tensor()),
            Held::Value(value) => *value,
        }
    }

    pub fn into_tensor(self) -> Outcome<Tensor> {
        self.into_value().into_tensor()
    }

    pub fn int(&self) -> Outcome<i64> {
        if let Held::Scalar(Bare::I64(value)) = self { Ok(*value) } else { Err(Failure::expected("an `i64`")) }
    }

    pub fn truth(&self) -> Outcome<bool> {
        if let Held::Scalar(Bare::Bool(value)) = self { Ok(*value) } else { Err(Failure::expected("a `bool`")) }
    }

    pub fn float(&self) -> Outcome<f64> {
        if let Held::Scalar(bare) = self { Ok(bare.to_number().to_f64()) } else { Err(Failure::expected("a number")) }
    }

    pub fn text(&self) -> Outcome<&str> {
        if let Some(Value::Text(text)) = self.as_value() { Ok(text) } else { Err(Failure::expected("a string")) }
    }
}
