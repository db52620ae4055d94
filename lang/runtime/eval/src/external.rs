//! The functions on strings, files and tokenizers.

use cg_ir::{Extern, TextOp, TokenizerOp};
use cg_kernels::{Number, Tensor};
use cg_source::Code;
use cg_text::{Tokenizer, formatted, full_matches, padded, pieces};
use cg_types::{DType, FormatSpec};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::failure::{Failure, Outcome};
use crate::files::unreadable;
use crate::value::not_parts;
use crate::{Console, Value};

pub(crate) fn call(function: &Extern, inputs: &[Value], console: &mut dyn Console) -> Outcome<Value> {
    let unread = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::Interrupted => Failure::new(Code::Interrupted, "interrupted"),
        _ => Failure::new(Code::UnreadableFile, format!("cannot read the input: {error}")),
    };
    Ok(match function {
        Extern::Text(op) => on_text(*op, inputs)?,
        Extern::Tokenizer(op) => on_tokenizer(*op, inputs)?,
        Extern::ReadLine => Value::text(console.read_line().map_err(unread)?),
        Extern::HasLine => Tensor::scalar(console.has_line().map_err(unread)?).into(),
        Extern::Files(folder) => texts(cg_formats::files(folder, inputs[0].as_text()?).map_err(unreadable)?),
        Extern::Exists(folder) => {
            Tensor::scalar(cg_formats::exists(&cg_types::locate(folder, inputs[0].as_text()?)).map_err(unreadable)?)
                .into()
        }
    })
}

fn texts(all: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    all.into_iter().map(Value::text).collect()
}

fn texts_in(values: &[Value]) -> Outcome<Vec<&str>> {
    values.iter().map(Value::as_text).collect()
}

fn parts(value: &Value) -> Outcome<&[Value]> {
    value.as_parts().ok_or_else(not_parts)
}

/// A string that doubles in a loop would otherwise end the process.
fn require_room(bytes: usize) -> Outcome<()> {
    match bytes < 1 << 20 || cg_tensor::could_hold(bytes.saturating_mul(4)) {
        true => Ok(()),
        false => Err(Failure::new(Code::OutOfMemory, format!("a string of {bytes} bytes does not fit in memory"))),
    }
}

fn joined(pieces: &[&str], separator: &str) -> Outcome<Value> {
    require_room(pieces.iter().map(|piece| piece.len() + separator.len()).fold(0, usize::saturating_add))?;
    Ok(Value::text(pieces.join(separator)))
}

fn on_text(op: TextOp, inputs: &[Value]) -> Outcome<Value> {
    let text = |position: usize| inputs[position].as_text();
    let truth = |truth: bool| Value::from(Tensor::scalar(truth));
    Ok(match op {
        TextOp::Concat => joined(&texts_in(inputs)?, "")?,
        TextOp::Format(spec) => Value::text(format(&inputs[0], &spec)),
        TextOp::Length => Tensor::scalar(text(0)?.chars().count() as i64).into(),
        TextOp::Lines => texts(text(0)?.lines()),
        TextOp::Split if text(1)?.is_empty() => texts(text(0)?.split_whitespace()),
        TextOp::Split => texts(text(0)?.split(text(1)?)),
        TextOp::Join => joined(&texts_in(parts(&inputs[0])?)?, text(1)?)?,
        TextOp::Positions => {
            let known: FxHashMap<&str, i64> = texts_in(parts(&inputs[1])?)?.into_iter().zip(0..).collect();
            let position = |text| known.get(text).copied().unwrap_or(-1);
            let positions: Vec<i64> = texts_in(parts(&inputs[0])?)?.into_iter().map(position).collect();
            Tensor::from_slice(&[positions.len()], &positions)?.into()
        }
        TextOp::Pick => {
            let positions = inputs[0].clone().into_tensor()?.to_vec::<i64>();
            positions.into_iter().map(|position| inputs[1].part(position).cloned()).collect::<Outcome<_>>()?
        }
        TextOp::Union => {
            let mut all = texts_in(parts(&inputs[1])?)?;
            let mut seen = FxHashSet::from_iter(all.clone());
            for row in parts(&inputs[0])? {
                all.extend(texts_in(parts(row)?)?.into_iter().filter(|text| seen.insert(text)));
            }
            texts(all)
        }
        TextOp::FullMatches => {
            let matches = full_matches(&texts_in(parts(&inputs[0])?)?, text(1)?);
            let matches = matches.map_err(|message| Failure::new(Code::FailedCheck, message))?;
            Tensor::from_slice(&[matches.len()], &matches)?.into()
        }
        TextOp::PaddedPieces => {
            let (separator, most) =
                (text(1)?, usize::try_from(inputs[2].clone().into_tensor()?.to_vec::<i64>()[0]).ok());
            let rows = Vec::from_iter(texts_in(parts(&inputs[0])?)?.into_iter().map(|it| pieces(it, separator, most)));
            let (counts, width) =
                (Vec::from_iter(rows.iter().map(|row| row.len() as i64)), rows.iter().map(Vec::len).max());
            let width = width.unwrap_or(0);
            require_room(rows.len().saturating_mul(width).saturating_mul(size_of::<Value>()))?;
            let padded = rows.into_iter().flat_map(|row| row.into_iter().chain(std::iter::repeat("")).take(width));
            Value::from_iter([
                texts(padded),
                Tensor::from_slice(&[counts.len()], &counts)?.into(),
                Tensor::scalar(width as i64).into(),
            ])
        }
        TextOp::Upper => Value::text(text(0)?.to_uppercase()),
        TextOp::Trim => Value::text(text(0)?.trim()),
        TextOp::Lower => Value::text(text(0)?.to_lowercase()),
        TextOp::Replace => joined(&Vec::from_iter(text(0)?.split(text(1)?)), text(2)?)?,
        TextOp::Contains => truth(text(0)?.contains(text(1)?)),
        TextOp::StartsWith => truth(text(0)?.starts_with(text(1)?)),
        TextOp::EndsWith => truth(text(0)?.ends_with(text(1)?)),
        TextOp::Number => {
            let (text, refusal) =
                (text(0)?, |text| Failure::new(Code::FailedCheck, format!("{text:?} is not a number")));
            Tensor::scalar(text.trim().parse::<f64>().map_err(|_| refusal(text))?).into()
        }
    })
}

/// The specification applies to each element of a tensor or a list.
fn format(value: &Value, spec: &FormatSpec) -> String {
    fn bracketed(parts: impl Iterator<Item = String>) -> String {
        format!("[{}]", parts.collect::<Vec<_>>().join(", "))
    }
    fn nested(shape: &[usize], elements: &mut dyn Iterator<Item = String>) -> String {
        match shape {
            [] => elements.next().unwrap_or_default(),
            [length, inner @ ..] => bracketed((0..*length).map(|_| nested(inner, elements))),
        }
    }
    match value {
        Value::Tensor(tensor) => {
            nested(tensor.shape(), &mut tensor.numbers().map(|it| formatted(it, tensor.dtype(), spec)))
        }
        Value::Text(text) => {
            padded(&String::from_iter(text.chars().take(spec.precision.unwrap_or(usize::MAX))), spec, '<')
        }
        Value::Parts(parts) => bracketed(parts.iter().map(|part| format(part, spec))),
        Value::Foreign(_) | Value::None => "none".to_owned(),
    }
}

fn on_tokenizer(op: TokenizerOp, inputs: &[Value]) -> Outcome<Value> {
    let tokenizer = if let Value::Foreign(handle) = &inputs[0] { handle.downcast_ref::<Tokenizer>() } else { None };
    let tokenizer = tokenizer.ok_or_else(|| Failure::expected("a tokenizer that `load` has read"))?;
    let failed = |message: String| Failure::new(Code::FailedCheck, message);
    let numbers = |position: usize| inputs[position].clone().into_tensor().map(|tensor| tensor.to_vec::<i64>());
    let flag = |position: usize| numbers(position).map(|truth| truth == [1]);
    let encode = |text: &str| {
        let limit = usize::try_from(numbers(3)?[0]).ok().filter(|&limit| limit > 0);
        tokenizer.encode(text, flag(2)?, limit).map_err(failed)
    };
    let vector = |ids: Vec<i64>| Tensor::from_slice(&[ids.len()], &ids).map(Value::from);
    Ok(match op {
        TokenizerOp::Encode => vector(encode(inputs[1].as_text()?)?)?,
        TokenizerOp::EncodeBatch => {
            let rows = texts_in(parts(&inputs[1])?)?.into_iter().map(encode).collect::<Outcome<Vec<_>>>()?;
            let (width, padding) = (rows.iter().map(Vec::len).max().unwrap_or(0), tokenizer.padding_id());
            let (shape, id) = ([rows.len(), width], |index: usize| rows[index / width].get(index % width));
            let ids =
                Tensor::from_fn(DType::I64, &shape, &mut |at| Ok(Number::Int((*id(at).unwrap_or(&padding)).into())))?;
            let mask = Tensor::from_fn(DType::Bool, &shape, &mut |at| Ok(Number::Bool(id(at).is_some())))?;
            Value::from_iter([ids.into(), mask.into()])
        }
        TokenizerOp::Decode => Value::text(tokenizer.decode(&numbers(1)?, flag(2)?).map_err(failed)?),
        TokenizerOp::DecodeLast => Value::text(tokenizer.decode_last(&numbers(1)?).map_err(failed)?),
        TokenizerOp::Chat => {
            let message = |message| parts(message).and_then(|slots| Ok([slots[0].as_text()?, slots[1].as_text()?]));
            let messages = parts(&inputs[1])?.iter().map(message).collect::<Outcome<Vec<_>>>()?;
            // The template writes the special tokens itself.
            vector(
                tokenizer
                    .chat(&messages, flag(2)?)
                    .and_then(|prompt| tokenizer.encode(&prompt, false, None))
                    .map_err(failed)?,
            )?
        }
        TokenizerOp::TokenId => Tensor::scalar(tokenizer.token_id(inputs[1].as_text()?).map_err(failed)?).into(),
        TokenizerOp::EndId => Tensor::scalar(tokenizer.end_id().map_err(failed)?).into(),
    })
}
