//! NumPy's format for one array: a Python dictionary, then the elements.

mod literal;

use std::io::{Read, Write};

use cg_tensor::Tensor;
use cg_types::{DType, TensorInfo};

use crate::elements::{self, Layout};
use crate::error::{Outcome, Reason};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Only a structured array's header is long, and this is room for 100,000 fields.
const HEADER_BYTES: usize = 4 << 20;
const ALIGNMENT: usize = 64;

/// Each element type's `descr`, without the byte order.
const DESCRIPTORS: [(&str, DType); 14] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
];

/// Reads up to the first element of an array that is `length` bytes long, header included.
pub fn read_layout(reader: &mut impl Read, length: usize) -> Outcome<Layout> {
    let mut start = 0;
    let mut next = |count: usize| -> Outcome<Vec<u8>> {
        start += count;
        if start > length {
            return Err(Reason::cut_short(start as u128, length));
        }
        let mut bytes = vec![0; count];
        reader.read_exact(&mut bytes)?;
        Ok(bytes)
    };
    if !MAGIC.starts_with(&next(MAGIC.len().min(length))?) {
        return Err("it is not an npy file: it does not start with NumPy's signature".into());
    }
    let size = match next(2)?[..] {
        [1, _] => next(2)?,
        [2 | 3, _] => next(4)?,
        ref version => return Err(format!("it is in version {} of the npy format; cg reads 1 to 3", version[0]).into()),
    };
    let size = size.iter().rev().fold(0, |size, &byte| size << 8 | usize::from(byte));
    if size > HEADER_BYTES {
        return Err(Reason::damaged(format!("it claims to be {size} bytes long, and the limit is {HEADER_BYTES}")));
    }
    let text = next(size)?;
    let layout = interpret(&String::from_utf8_lossy(&text), start)?;
    match layout.end()? {
        Some(end) if end > length as u128 => Err(Reason::cut_short(end, length)),
        _ => Ok(layout),
    }
}

fn interpret(header: &str, start: usize) -> Outcome<Layout> {
    let entries = literal::dictionary(header).ok_or_else(|| Reason::damaged("it is not a Python dictionary"))?;
    let field = |name: &str| entries.iter().rfind(|(key, _)| *key == name).map(|&(_, value)| value);
    let lacks = |name| Reason::damaged(format!("it has no valid `{name}`"));
    let sizes = field("shape").and_then(literal::tuple);
    let shape = sizes.and_then(|sizes| sizes.into_iter().map(literal::size).collect());
    let (dtype, big_endian) = match field("descr").map(|text| (text, literal::string(text))) {
        Some((_, Some(descriptor))) => (element_type(descriptor), descriptor.starts_with('>')),
        Some((fields, None)) if fields.starts_with(['[', '(']) => (Err("structured array".to_owned()), false),
        _ => return Err(lacks("descr")),
    };
    Ok(Layout {
        info: TensorInfo { dtype, shape: shape.ok_or_else(|| lacks("shape"))? },
        start,
        big_endian,
        column_major: field("fortran_order").and_then(literal::boolean).ok_or_else(|| lacks("fortran_order"))?,
    })
}

fn element_type(descriptor: &str) -> Result<DType, String> {
    let bare = descriptor.trim_start_matches(['<', '>', '|', '=']);
    let known = DESCRIPTORS.iter().find(|(name, _)| *name == bare);
    known.map(|&(_, dtype)| dtype).ok_or_else(|| match bare.chars().next() {
        Some('O') => "Python objects (a pickle)".to_owned(),
        Some('U' | 'S') => format!("strings ({descriptor})"),
        Some('M' | 'm') => format!("times ({descriptor})"),
        _ => descriptor.to_owned(),
    })
}

pub fn write(out: &mut impl Write, tensor: &Tensor) -> Outcome<()> {
    let dtype = tensor.dtype();
    let Some((descriptor, _)) = DESCRIPTORS.iter().find(|(_, it)| *it == dtype) else {
        return Err(format!("NumPy's formats have no {dtype}; save to .safetensors, or promote it to f32").into());
    };
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: String = tensor.shape().iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '{order}{descriptor}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let size = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    out.write_all(&[MAGIC, &[1, 0], &(size as u16).to_le_bytes()].concat())?;
    writeln!(out, "{text:0$}", size - 1)?;
    elements::write(out, tensor)
}
