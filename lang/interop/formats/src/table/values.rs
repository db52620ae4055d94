//! The cells of a column, as they will be loaded.

use std::sync::Arc;

use cg_source::Name;
use cg_tensor::{Number, Tensor};
use cg_types::{DType, Type};

use super::cell;
use crate::data::Data;
use crate::error::Outcome;

/// The cells of one column, or those of a whole matrix row by row.
#[derive(Clone, PartialEq)]
pub enum Values {
    Numbers(DType, Vec<u8>),
    Text(Vec<Name>),
}

impl Values {
    pub fn blank(dtype: Option<DType>) -> Values {
        dtype.map_or(Values::Text(Vec::new()), |dtype| Values::Numbers(dtype, Vec::new()))
    }

    /// `None` for text.
    pub fn dtype(&self) -> Option<DType> {
        if let Values::Numbers(dtype, _) = self { Some(*dtype) } else { None }
    }

    pub fn push(&mut self, text: &str, decimal: u8) -> Result<(), String> {
        match self {
            Values::Text(all) => all.push(cell::unescaped(text).into()),
            Values::Numbers(DType::F64, bytes)
                if decimal == b'.'
                    && let Ok(number) = text.parse::<f64>()
                    && number.is_finite() =>
            {
                bytes.extend(number.to_le_bytes());
            }
            Values::Numbers(DType::I64, bytes) if let Ok(number) = text.parse::<i64>() => {
                bytes.extend(number.to_le_bytes())
            }
            Values::Numbers(DType::Bool, bytes)
                if let truth = text.eq_ignore_ascii_case("true")
                    && (truth || text.eq_ignore_ascii_case("false")) =>
            {
                bytes.push(truth.into());
            }
            Values::Numbers(dtype, bytes) => {
                let (number, start) = (cell::number(text, decimal), bytes.len());
                bytes.resize(start + dtype.size(), 0);
                let fits = match (number, dtype.int_range()) {
                    (Number::Int(number), Some((least, most))) => (least..=most).contains(&number),
                    (Number::Bool(_), _) => true,
                    (number, range) => range.is_none() && dtype.holds(number.to_f64()),
                };
                if !fits {
                    return Err(format!("has {}, which does not fit `{dtype}`", text.trim()));
                }
                number.write(*dtype, &mut bytes[start..]);
            }
        }
        Ok(())
    }

    pub fn extend(&mut self, more: Values) {
        match (self, more) {
            (Values::Numbers(_, all), Values::Numbers(_, more)) => all.extend(more),
            (Values::Text(all), Values::Text(more)) => all.extend(more),
            _ => unreachable!("each thread starts from the same blanks"),
        }
    }

    pub fn finish(self, ty: &Type) -> Outcome<Data> {
        match self {
            Values::Text(all) => Ok(Data::Lines(all)),
            Values::Numbers(dtype, bytes) => {
                let (shape, all) =
                    (ty.as_tensor().and_then(|it| it.shape.constants()).unwrap_or_default(), 0..bytes.len());
                Ok(Data::Tensor(
                    Tensor::from_foreign(dtype, &shape, Arc::new(bytes), all).map_err(|error| error.message)?,
                ))
            }
        }
    }
}
