//! A file that is no checkpoint: text, a picture, a sound, a table, JSON or a tokenizer.
//!
//! An annotation may ask for one in another form than its own, such as `f32` columns. [`Document::ty`] decides what can
//! be had, for the checker and for the run alike.

mod json;
mod table;

use std::sync::Arc;

pub use json::Json;
pub use table::{Cells, Column, Table};

use crate::{DType, Dim, Scalar, Shape, Storage, Type};

/// What the checker knows of such a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Document {
    Text {
        lines: usize,
    },
    /// One of NumPy's arrays of strings, with its shape.
    Strings(Vec<usize>),
    Image {
        height: usize,
        width: usize,
        channels: usize,
    },
    Sound {
        channels: usize,
        samples: usize,
        rate: u32,
    },
    Table(Table),
    Json(Json),
    Tokenizer,
}

/// A clause about the file, such as "it has no column `x`".
type Fit<T = Type> = Result<T, String>;

impl Document {
    /// The type that it loads as where `wanted` is expected: the file's own sizes, in the form that `wanted` asks for. A
    /// schema comes back as a tuple of its slots.
    pub fn ty(&self, wanted: Option<&Type>) -> Fit {
        match self {
            Document::Text { lines } if matches!(wanted, Some(Type::List(..))) => Ok(strings(*lines)),
            Document::Text { .. } => Ok(Type::scalar(Storage::String)),
            Document::Strings(shape) => {
                Ok(nesting(shape, wanted).iter().rfold(Type::scalar(Storage::String), |row, &length| list(row, length)))
            }
            &Document::Image { height, width, channels } => image([height, width, channels], wanted),
            &Document::Sound { channels, samples, .. } => Ok(sound([channels, samples])),
            Document::Table(table) => table.ty(wanted),
            Document::Json(json) => json.ty(wanted),
            Document::Tokenizer => Ok(Type::named_tuple([("handle".into(), Type::scalar(Storage::Opaque))])),
        }
    }

    /// The values in it that the solver may rely on.
    pub fn known(&self) -> Option<Json> {
        match self {
            Document::Json(json) => Some(json.clone()),
            &Document::Sound { rate, .. } => {
                Some(Json::Object([("rate".into(), Json::Scalar(Scalar::Int(rate.into())))].into()))
            }
            _ => None,
        }
    }
}

/// The lengths of the lists that an array of strings loads as. One row or column is a flat list, unless more is `wanted`.
pub fn nesting(shape: &[usize], wanted: Option<&Type>) -> Vec<usize> {
    let is_nested = matches!(wanted, Some(Type::List(row, _)) if matches!(**row, Type::List(..)));
    let is_line = shape.len() > 1 && shape.iter().filter(|&&size| size != 1).count() <= 1;
    if is_line && !is_nested { vec![shape.iter().product()] } else { shape.to_vec() }
}

fn tensor(dtype: DType, shape: &[usize]) -> Type {
    Type::tensor(Storage::Element(dtype), Shape::fixed(shape))
}

fn list(element: Type, length: usize) -> Type {
    Type::List(Arc::new(element), Dim::from(length as i64))
}

fn strings(length: usize) -> Type {
    list(Type::scalar(Storage::String), length)
}

fn image([height, width, own]: [usize; 3], wanted: Option<&Type>) -> Fit {
    let wanted = wanted.and_then(Type::as_tensor).filter(|tensor| !tensor.shape.is_scalar());
    let dtype = match wanted.and_then(|tensor| tensor.storage.dtype()) {
        Some(DType::U16) => DType::U16,
        None | Some(DType::U8) => DType::U8,
        Some(other) => return Err(format!("a picture loads as `u8`, not `{other}`; convert it with `std/image`")),
    };
    match wanted.and_then(|tensor| tensor.shape.dims()).as_deref() {
        Some([_, _]) => Ok(tensor(dtype, &[height, width])),
        Some([_, _, channels]) if let Some(channels @ 1..=4) = channels.as_constant() => {
            Ok(tensor(dtype, &[height, width, channels as usize]))
        }
        _ => Ok(tensor(dtype, &[height, width, own])),
    }
}

fn sound(shape: [usize; 2]) -> Type {
    Type::named_tuple([("samples".into(), tensor(DType::F32, &shape)), ("rate".into(), Type::scalar(Storage::I64))])
}
