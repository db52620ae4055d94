//! NumPy's format for one array: a Python dictionary, then the elements.

mod literal;

use std::io::{Read, Write};

use cg_source::Name;
use cg_tensor::Tensor;
use cg_types::{DType, Holding, TensorInfo, Type, nesting};

use crate::data::Data;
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
    let mut info = TensorInfo::new(dtype, shape.ok_or_else(|| lacks("shape"))?);
    let column_major = field("fortran_order").and_then(literal::boolean).ok_or_else(|| lacks("fortran_order"))?;
    let characters = field("descr").and_then(literal::string).and_then(|it| it.strip_prefix("<U")?.parse().ok());
    // An empty row takes no room in the file, so it could claim any number of them.
    let rows = info.shape.iter().take_while(|&&size| size > 0).fold(1, |rows: usize, &size| rows.saturating_mul(size));
    if characters.is_some_and(|count| count > 0) && (rows <= 1 << 16 || !info.shape.contains(&0)) {
        info.holding = Holding::Text;
    }
    Ok(Layout { info, start, big_endian, column_major, characters: characters.unwrap_or(0) })
}

/// The strings of an array as `ty` nests them, from the code points of [`Layout::as_characters`].
pub fn texts(characters: &Tensor, layout: &Layout, ty: &Type) -> Outcome<Data> {
    // NumPy pads each with zeros.
    let text = |row: &[u32]| {
        let length = row.iter().rposition(|&code| code != 0).map_or(0, |last| last + 1);
        let text: Option<String> = row[..length].iter().map(|&code| char::from_u32(code)).collect();
        text.map(Name::from).ok_or("it holds a character that is not in Unicode")
    };
    let rank = layout.info.shape.len();
    let axes = (0..rank).map(|axis| if layout.column_major { rank - 1 - axis } else { axis }).chain([rank]);
    let codes = characters.clone().permuted(&Vec::from_iter(axes)).map_err(|error| error.message)?.to_vec::<u32>();
    let all = codes.chunks(layout.characters).map(text).collect::<Result<Vec<_>, _>>()?;
    Ok(nested(&all, &nesting(&layout.info.shape, Some(ty))))
}

fn nested(all: &[Name], lengths: &[usize]) -> Data {
    match lengths {
        [] => Data::Text(all[0].clone()),
        [_] => Data::Lines(all.to_vec()),
        [rows, inner @ ..] => {
            let width: usize = inner.iter().product();
            Data::Parts((0..*rows).map(|row| nested(&all[row * width..][..width], inner)).collect())
        }
    }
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

pub fn write(out: &mut impl Write, data: &Data) -> Outcome<()> {
    let (texts, shape) = match data {
        Data::Tensor(tensor) => return write_tensor(out, tensor),
        Data::Text(text) => (std::slice::from_ref(text), Vec::new()),
        Data::Lines(all) => (&all[..], vec![all.len()]),
        _ => return Err("NumPy's formats hold only tensors and strings".into()),
    };
    let width = texts.iter().map(|text| text.chars().count()).fold(1, usize::max);
    write_header(out, &format!("<U{width}"), &shape)?;
    let mut codes = texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
    Ok(codes.try_for_each(|code| out.write_all(&u32::from(code).to_le_bytes()))?)
}

fn write_tensor(out: &mut impl Write, tensor: &Tensor) -> Outcome<()> {
    let dtype = tensor.dtype();
    let Some((descriptor, _)) = DESCRIPTORS.iter().find(|(_, it)| *it == dtype) else {
        let other = if dtype == DType::Quantised { ".gguf" } else { ".safetensors" };
        return Err(format!("NumPy's formats have no {dtype}; save to {other}, or promote it to f32").into());
    };
    write_header(out, &format!("{}{descriptor}", if dtype.size() == 1 { '|' } else { '<' }), tensor.shape())?;
    elements::write(out, tensor)
}

fn write_header(out: &mut impl Write, descriptor: &str, shape: &[usize]) -> Outcome<()> {
    let shape: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let size = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    out.write_all(&[MAGIC, &[1, 0], &(size as u16).to_le_bytes()].concat())?;
    Ok(writeln!(out, "{text:0$}", size - 1)?)
}
