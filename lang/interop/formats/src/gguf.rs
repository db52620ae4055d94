//! llama.cpp's format: metadata, a table of tensors, then their blocks or elements.
//!
//! As a checkpoint it has two entries beside its tensors: `metadata`, and `tokenizer` if it has one.

mod entry;
mod metadata;

use std::collections::BTreeMap;
use std::io::{BufReader, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use cg_source::limits;
use cg_tensor::{Tensor, addressable_bytes};
use cg_types::{BlockFormat, DType, Holding, TensorInfo};
use entry::Reader;
pub use entry::{Entries, Entry};

use crate::data::Data;
use crate::error::{Outcome, Reason};
use crate::input::Input;
use crate::{elements, memory};

pub const METADATA: &str = "metadata";
pub const TOKENIZER: &str = "tokenizer";
const MAGIC: &[u8; 4] = b"GGUF";
const ALIGNMENT: i128 = 32;
const ALIGNMENT_KEY: &str = "general.alignment";

#[derive(Clone, Copy, PartialEq)]
enum Stored {
    Plain(DType),
    Blocks(BlockFormat),
}

/// By ggml's numbers. One that cg lacks has its name.
#[rustfmt::skip]
const TYPES: [Result<Stored, &str>; 40] = {
    use {BlockFormat::*, DType::*, Stored::*};
    [
        Ok(Plain(F32)), Ok(Plain(F16)), Ok(Blocks(Q4_0)), Ok(Blocks(Q4_1)), Err("Q4_2"), Err("Q4_3"), Ok(Blocks(Q5_0)),
        Ok(Blocks(Q5_1)), Ok(Blocks(Q8_0)), Err("Q8_1"), Ok(Blocks(Q2K)), Ok(Blocks(Q3K)), Ok(Blocks(Q4K)), Ok(Blocks(Q5K)),
        Ok(Blocks(Q6K)), Err("Q8_K"), Err("IQ2_XXS"), Err("IQ2_XS"), Err("IQ3_XXS"), Err("IQ1_S"), Err("IQ4_NL"),
        Err("IQ3_S"), Err("IQ2_S"), Err("IQ4_XS"), Ok(Plain(I8)), Ok(Plain(I16)), Ok(Plain(I32)), Ok(Plain(I64)),
        Ok(Plain(F64)), Err("IQ1_M"), Ok(Plain(BF16)), Err("Q4_0_4_4"), Err("Q4_0_4_8"), Err("Q4_0_8_8"), Err("TQ1_0"),
        Err("TQ2_0"), Err("IQ4_NL_4_4"), Err("IQ4_NL_4_8"), Err("IQ4_NL_8_8"), Err("MXFP4"),
    ]
};

impl Stored {
    fn bytes(self, shape: &[usize]) -> Outcome<usize> {
        let count = addressable_bytes(8, shape).ok_or_else(|| format!("no file could hold the shape {shape:?}"))? / 8;
        match self {
            Stored::Plain(dtype) => Ok(count * dtype.size()),
            Stored::Blocks(format) if shape.last().is_some_and(|width| width % format.elements() == 0) => {
                Ok(count / format.elements() * format.bytes())
            }
            Stored::Blocks(format) => Err(format!("the shape {shape:?} is not of whole {format} blocks").into()),
        }
    }
}

pub(crate) struct Table {
    /// Each with its bytes in the file.
    pub entries: BTreeMap<String, (TensorInfo, Range<usize>)>,
    vocabulary: Arc<Entries>,
}

impl Table {
    pub fn read(input: &Input) -> Outcome<Table> {
        let mut reader = Reader::new(BufReader::with_capacity(1 << 16, input.at(0)), input.length);
        if reader.bytes()? != *MAGIC {
            return Err("it is not a GGUF file: it does not start with that signature".into());
        }
        match u32::from_le_bytes(reader.bytes()?) {
            2 | 3 => {}
            version if version.swap_bytes() < 16 => return Err("it is big-endian; cg reads little-endian GGUF".into()),
            version => return Err(format!("it is in version {version} of GGUF; cg reads 2 and 3").into()),
        }
        let (tensors, keys) = (reader.count()?, reader.count()?);
        let mut all: Entries = (0..keys).map(|_| reader.keyed()).collect::<Outcome<_>>()?;
        if let Some(parts @ 2..) = all.get("split.count").and_then(Entry::integer) {
            return Err(format!("it is one of {parts} parts; join them with `llama-gguf-split --merge`").into());
        }
        let alignment = alignment(&all).map_err(Reason::damaged)?;

        let mut entries = BTreeMap::new();
        for _ in 0..tensors {
            let name = reader.text()?;
            let entry = describe(&mut reader).map_err(|reason| reason.within(&name))?;
            if matches!(&name[..], METADATA | TOKENIZER) || entries.insert(name.clone(), entry).is_some() {
                return Err(Reason::damaged(format!("the name `{name}` is used twice")));
            }
        }
        let start = reader.position.next_multiple_of(alignment);
        for (_, range) in entries.values_mut().filter(|(_, range)| !range.is_empty()) {
            let end = start as u128 + range.end as u128;
            if end > input.length as u128 {
                return Err(Reason::cut_short(end, input.length));
            }
            *range = start + range.start..start + range.end;
        }

        let vocabulary: Entries = all.extract_if(.., |key, _| key.starts_with("tokenizer.")).collect();
        let settings = (!all.is_empty()).then(|| (METADATA, Holding::Settings(metadata::nested(&all))));
        let tokenizer = vocabulary.contains_key("tokenizer.ggml.tokens").then_some((TOKENIZER, Holding::Tokenizer));
        let others = settings.into_iter().chain(tokenizer);
        entries.extend(others.map(|(name, holding)| (name.to_owned(), (TensorInfo::other(name, holding), 0..0))));
        Ok(Table { entries, vocabulary: vocabulary.into() })
    }

    pub fn load(&self, input: &Input, (info, range): &(TensorInfo, Range<usize>)) -> Outcome<Data> {
        let elements = |dtype, shape: &[usize]| {
            let bytes = memory::copy(input, if range.is_empty() { 0..0 } else { range.clone() });
            let bytes = input.unchanged(bytes.map_err(Reason::from))?;
            Tensor::from_foreign(dtype, shape, bytes, 0..range.len()).map_err(|error| Reason::from(error.message))
        };
        Ok(Data::Tensor(match (&info.holding, &info.dtype) {
            (Holding::Tokenizer, _) => return Ok(Data::Vocabulary(self.vocabulary.clone())),
            (&Holding::Blocks(format), _) => {
                let bytes = elements(DType::U8, &[range.len()])?;
                Tensor::from_blocks(format, &info.shape, bytes).map_err(|error| error.message)?
            }
            (_, Ok(dtype)) => elements(*dtype, &info.shape)?,
            (_, Err(name)) => return Err(format!("cg has no element type for {name}").into()),
        }))
    }
}

/// Of the tensors' bytes.
fn alignment(keys: &Entries) -> Result<usize, String> {
    let given = keys.get(ALIGNMENT_KEY).map_or(Some(ALIGNMENT), Entry::integer);
    let alignment = given.and_then(|it| u32::try_from(it).ok()).filter(|it| it.is_power_of_two());
    alignment.map(|it| it as usize).ok_or_else(|| format!("its `{ALIGNMENT_KEY}` is no power of two"))
}

/// A tensor, and its bytes from the start of the data.
fn describe(reader: &mut Reader<impl std::io::Read>) -> Outcome<(TensorInfo, Range<usize>)> {
    let rank = u32::from_le_bytes(reader.bytes()?) as usize;
    if rank > limits::RANK {
        return Err(Reason::damaged(format!("it claims {rank} axes")));
    }
    let mut shape = (0..rank).map(|_| reader.size()).collect::<Outcome<Vec<_>>>()?;
    shape.reverse();
    let (code, start) = (u32::from_le_bytes(reader.bytes()?), reader.size()?);
    let stored = TYPES.get(code as usize).map_or(Err(format!("ggml's type {code}")), |it| it.map_err(str::to_owned));
    let length = stored.clone().map_or(Ok(0), |stored| stored.bytes(&shape))?;
    let (dtype, holding) = match stored {
        Ok(Stored::Blocks(format)) => (Ok(DType::Quantised), Holding::Blocks(format)),
        Ok(Stored::Plain(dtype)) => (Ok(dtype), Holding::Elements),
        Err(name) => (Err(name), Holding::Elements),
    };
    Ok((
        TensorInfo { dtype, shape, holding },
        start..start.checked_add(length).ok_or("it lies past the end of any file")?,
    ))
}

pub(crate) fn write(out: &mut (impl Write + Seek), parts: &[(String, Data)]) -> Outcome<()> {
    let (mut keys, mut tensors) = (Entries::new(), Vec::new());
    for (name, data) in parts {
        match (name.strip_prefix(METADATA).and_then(|rest| rest.strip_prefix('.')), data) {
            (Some(key), _) => _ = keys.insert(key.to_owned(), metadata::entry(data).map_err(|it| it.within(name))?),
            (_, Data::Vocabulary(entries)) => keys.extend(Entries::clone(entries)),
            (_, Data::Tensor(tensor)) if !matches!(&name[..], METADATA | TOKENIZER) => tensors.push((name, tensor)),
            _ => {
                return Err(Reason::from("GGUF holds tensors, a tuple called `metadata`, and a tokenizer").within(name));
            }
        }
    }
    let alignment = alignment(&keys)?;
    let pad = |out: &mut dyn Write, len: usize| {
        std::io::copy(&mut std::io::Read::take(std::io::repeat(0), (len.next_multiple_of(alignment) - len) as u64), out)
    };
    let mut head = [&MAGIC[..], &3u32.to_le_bytes()].concat();
    head.extend([tensors.len(), keys.len()].into_iter().flat_map(|count| (count as u64).to_le_bytes()));
    keys.iter().for_each(|(key, entry)| entry.write_keyed(key, &mut head));
    let mut start = 0;
    for (name, tensor) in &tensors {
        let stored = tensor.format().map_or(Stored::Plain(tensor.dtype()), Stored::Blocks);
        let code = TYPES.iter().position(|it| *it == Ok(stored));
        let code = code.ok_or_else(|| Reason::from(format!("GGUF has no {}", tensor.dtype())).within(name))?;
        entry::write_text(name, &mut head);
        head.extend((tensor.rank() as u32).to_le_bytes());
        head.extend(tensor.shape().iter().rev().flat_map(|&size| (size as u64).to_le_bytes()));
        head.extend((code as u32).to_le_bytes().into_iter().chain((start as u64).to_le_bytes()));
        start += stored.bytes(tensor.shape()).map_err(|it| it.within(name))?.next_multiple_of(alignment);
    }
    out.write_all(&head)?;
    pad(out, head.len())?;
    for (name, tensor) in tensors {
        match (tensor.format(), tensor.block_rows()) {
            (None, _) => elements::write(out, tensor)?,
            (_, Some(mut rows)) => rows.try_for_each(|row| out.write_all(row))?,
            _ => {
                return Err(Reason::from("it is a view that cuts through its blocks, such as a transpose").within(name));
            }
        }
        let position = out.stream_position()? as usize;
        pad(out, position)?;
    }
    Ok(())
}
