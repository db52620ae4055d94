//! The values of GGUF's metadata, as they lie in a file.

use std::collections::BTreeMap;
use std::io::Read;

use cg_tensor::Number;
use cg_types::DType::{self, *};

use crate::error::{Outcome, Reason};

/// By their codes. The gaps are [`TEXT`] and [`ARRAY`].
const NUMBERS: [(u32, DType); 11] =
    [(0, U8), (1, I8), (2, U16), (3, I16), (4, U32), (5, I32), (6, F32), (7, Bool), (10, U64), (11, I64), (12, F64)];
const TEXT: u32 = 8;
const ARRAY: u32 = 9;
/// Arrays, one inside another.
const DEPTH: usize = 8;

pub type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Number(DType, Number),
    Text(String),
    /// With the code of its elements' type.
    Array(u32, Vec<Entry>),
}

impl Entry {
    pub fn integer(&self) -> Option<i128> {
        if let Entry::Number(_, Number::Int(value)) = self { Some(*value) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Entry::Number(_, number) = self { Some(number.to_f64()) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Entry::Text(text) = self { Some(text) } else { None }
    }

    pub fn elements(&self) -> &[Entry] {
        if let Entry::Array(_, all) = self { all } else { &[] }
    }

    pub(super) fn array(all: Vec<Entry>) -> Entry {
        Entry::Array(all.first().map_or(TEXT, Entry::code), all)
    }

    fn code(&self) -> u32 {
        match self {
            Entry::Number(dtype, _) => NUMBERS.iter().find(|(_, own)| own == dtype).expect("GGUF has the type").0,
            Entry::Text(_) => TEXT,
            Entry::Array(..) => ARRAY,
        }
    }

    pub(super) fn write_keyed(&self, key: &str, out: &mut Vec<u8>) {
        write_text(key, out);
        out.extend(self.code().to_le_bytes());
        self.write(out);
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Entry::Number(dtype, number) => {
                let mut bytes = [0; 8];
                number.write(*dtype, &mut bytes);
                out.extend(&bytes[..dtype.size()]);
            }
            Entry::Text(text) => write_text(text, out),
            Entry::Array(code, all) => {
                out.extend(code.to_le_bytes().into_iter().chain((all.len() as u64).to_le_bytes()));
                all.iter().for_each(|entry| entry.write(out));
            }
        }
    }
}

pub(super) fn write_text(text: &str, out: &mut Vec<u8>) {
    out.extend((text.len() as u64).to_le_bytes().into_iter().chain(text.bytes()));
}

/// It believes no length that the rest of the file could not hold.
pub(super) struct Reader<R> {
    source: R,
    pub position: usize,
    length: usize,
}

impl<R: Read> Reader<R> {
    /// A header, unlike a tensor, takes many times its size once it is read.
    const MOST_BYTES: usize = 100_000_000;

    pub fn new(source: R, length: usize) -> Self {
        Reader { source, position: 0, length }
    }

    fn require(&self, bytes: usize) -> Outcome<()> {
        match self.position as u128 + bytes as u128 {
            end if end > self.length as u128 => Err(Reason::cut_short(end, self.length)),
            end if end > Self::MOST_BYTES as u128 => {
                Err(format!("its header is past the limit of {} bytes", Self::MOST_BYTES).into())
            }
            _ => Ok(()),
        }
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Outcome<()> {
        self.require(bytes.len())?;
        self.position += bytes.len();
        Ok(self.source.read_exact(bytes)?)
    }

    pub fn bytes<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    pub fn size(&mut self) -> Outcome<usize> {
        Ok(usize::try_from(u64::from_le_bytes(self.bytes()?)).unwrap_or(usize::MAX))
    }

    /// Of things that follow, each of at least one byte.
    pub fn count(&mut self) -> Outcome<usize> {
        self.size().and_then(|count| self.require(count).map(|()| count))
    }

    pub fn text(&mut self) -> Outcome<String> {
        let mut bytes = vec![0; self.count()?];
        self.fill(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn keyed(&mut self) -> Outcome<(String, Entry)> {
        let (key, code) = (self.text()?, u32::from_le_bytes(self.bytes()?));
        Ok((key, self.entry(code, 0)?))
    }

    fn entry(&mut self, code: u32, depth: usize) -> Outcome<Entry> {
        match (code, NUMBERS.iter().find(|(own, _)| *own == code)) {
            (TEXT, _) => self.text().map(Entry::Text),
            (ARRAY, _) if depth < DEPTH => {
                let (inner, count) = (u32::from_le_bytes(self.bytes()?), self.count()?);
                Ok(Entry::Array(inner, (0..count).map(|_| self.entry(inner, depth + 1)).collect::<Outcome<_>>()?))
            }
            (_, Some(&(_, dtype))) => {
                let mut bytes = [0; 8];
                self.fill(&mut bytes[..dtype.size()]).map(|()| Entry::Number(dtype, Number::read(dtype, &bytes)))
            }
            _ => Err(Reason::damaged(format!("its metadata has a value of the unknown type {code}"))),
        }
    }
}
