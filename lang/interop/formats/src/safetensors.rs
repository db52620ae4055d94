//! The safetensors format: a JSON table of tensors, then their elements.
//!
//! The library holds and validates the table. The framing is here, so that a cut file is told from a damaged one and
//! tensors are written one at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{Read, Write};

use cg_tensor::Tensor;
use cg_types::{DType, TensorInfo};
use safetensors::Dtype;
use safetensors::tensor::{self, Metadata};

use crate::elements::{self, Layout};
use crate::error::{Outcome, Reason};
use crate::input::Input;

/// The format's own limit.
const TABLE_BYTES: u64 = 100_000_000;
const PREFIX: usize = size_of::<u64>();
const RESERVED_NAME: &str = "__metadata__";

const DTYPES: [(Dtype, DType); 14] = [
    (Dtype::BOOL, DType::Bool),
    (Dtype::I8, DType::I8),
    (Dtype::I16, DType::I16),
    (Dtype::I32, DType::I32),
    (Dtype::I64, DType::I64),
    (Dtype::U8, DType::U8),
    (Dtype::U16, DType::U16),
    (Dtype::U32, DType::U32),
    (Dtype::U64, DType::U64),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::F32, DType::F32),
    (Dtype::F64, DType::F64),
    (Dtype::C64, DType::C64),
];

pub fn layouts(input: &Input) -> Outcome<BTreeMap<String, Layout>> {
    let size = match input.signature().split_first_chunk() {
        Some((size, [] | [b'{', ..])) => u64::from_le_bytes(*size),
        Some(_) => return Err("it is not a safetensors file: it does not start with a table of tensors".into()),
        None => return Err(Reason::cut_short(PREFIX as u128, input.length)),
    };
    if size > TABLE_BYTES {
        return Err(Reason::damaged(format!("it claims to be {size} bytes long, and the limit is {TABLE_BYTES}")));
    }
    let data = PREFIX + size as usize;
    if data > input.length {
        return Err(Reason::cut_short(data as u128, input.length));
    }
    let mut table = vec![0; size as usize];
    input.at(PREFIX).read_exact(&mut table)?;
    let table: Metadata = serde_json::from_slice(&table).map_err(Reason::damaged)?;
    let end = data as u128 + table.data_len() as u128;
    if end > input.length as u128 {
        return Err(Reason::cut_short(end, input.length));
    }
    if end < input.length as u128 {
        return Err(Reason::damaged(format!("it accounts for {end} of the file's {} bytes", input.length)));
    }
    let layout = |(name, entry): (String, &tensor::TensorInfo)| {
        let dtype = DTYPES.iter().find(|(theirs, _)| *theirs == entry.dtype).map(|&(_, ours)| ours);
        let info = TensorInfo::new(dtype.ok_or_else(|| entry.dtype.to_string()), entry.shape.clone());
        let layout =
            Layout { info, start: data + entry.data_offsets.0, big_endian: false, column_major: false, characters: 0 };
        layout.end().map_err(|reason| reason.within(&name))?;
        Ok((name, layout))
    };
    table.tensors().into_iter().map(layout).collect()
}

pub fn write(out: &mut impl Write, tensors: &[(String, Tensor)]) -> Outcome<()> {
    // The widest elements go first, which leaves every tensor aligned.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let mut entries = Vec::new();
    let mut end = 0usize;
    for (name, tensor) in &tensors {
        let (ours, other) = (tensor.dtype(), if tensor.format().is_some() { ".gguf" } else { ".npz" });
        let Some(&(dtype, _)) = DTYPES.iter().find(|(_, it)| *it == ours) else {
            return Err(Reason::from(format!("safetensors has no {ours}; save to {other}")).within(name));
        };
        if name == RESERVED_NAME {
            return Err(Reason::from("safetensors keeps that name for itself").within(name));
        }
        let start = end;
        end = tensor.len().saturating_mul(ours.size()).saturating_add(start);
        let shape = tensor.shape().to_vec();
        entries.push((name.clone(), tensor::TensorInfo { dtype, shape, data_offsets: (start, end) }));
    }
    let table = Metadata::new(None, entries).map_err(|error| error.to_string())?;
    let mut table = serde_json::to_vec(&table).map_err(|error| error.to_string())?;
    table.resize(table.len().next_multiple_of(PREFIX), b' ');
    if table.len() as u64 > TABLE_BYTES {
        return Err(format!("its table of tensors would pass the format's limit of {TABLE_BYTES} bytes").into());
    }
    out.write_all(&(table.len() as u64).to_le_bytes())?;
    out.write_all(&table)?;
    tensors.iter().try_for_each(|(_, tensor)| elements::write(out, tensor))
}
