//! A model's message without the elements of its large tensors, which become external data in the model's own file.
//!
//! This follows only the fields that lead to tensors, and copies the rest. What is malformed is copied too, so that
//! only the decoder reports it.

use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;

use prost::Message;

use crate::proto::{DataLocation, Entry, Tensor};

/// The location that stands for the model's own file. No real file can have this name.
pub const OWN_FILE: &str = "\0";

/// A shorter field is copied whole.
const LARGE_BYTES: usize = 4096;
/// The decoder refuses a message that is nested more deeply.
const DEPTH: usize = 100;
const RAW_DATA: u64 = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
}

impl Kind {
    /// The message in a field, by the numbers in [`crate::proto`].
    fn of_field(self, number: u64) -> Option<Kind> {
        match (self, number) {
            (Kind::Model, 7) | (Kind::Attribute, 6) => Some(Kind::Graph),
            (Kind::Model, 25) => Some(Kind::Function),
            (Kind::Graph, 1) | (Kind::Function, 7) => Some(Kind::Node),
            (Kind::Node, 5) => Some(Kind::Attribute),
            (Kind::Graph | Kind::Attribute, 5) => Some(Kind::Tensor),
            _ => None,
        }
    }
}

/// `file` holds a model of `length` bytes.
pub fn outline(file: impl Read + Seek, length: usize) -> io::Result<Vec<u8>> {
    Skimmer { reader: BufReader::new(file), position: 0 }.message(Kind::Model, length, 0)
}

struct Skimmer<R> {
    reader: BufReader<R>,
    position: usize,
}

impl<R: Read + Seek> Skimmer<R> {
    fn message(&mut self, kind: Kind, end: usize, depth: usize) -> io::Result<Vec<u8>> {
        let (mut out, mut elements) = (Vec::new(), None);
        while self.position < end {
            let field = out.len();
            let Some(key) = self.varint(end, &mut out)? else { break };
            let after_key = out.len();
            // By the wire type: a number, 8 bytes, a length, or 4 bytes. The others are groups, which ONNX never has.
            let length = match key & 7 {
                0 => self.varint(end, &mut out)?.map(|_| 0),
                1 => Some(8),
                2 => self.varint(end, &mut out)?,
                3 => Some((end - self.position) as u64),
                5 => Some(4),
                _ => None,
            };
            let Some(length) = length.filter(|&length| length <= (end - self.position) as u64) else { break };
            let range = self.position..self.position + length as usize;
            let is_large = key & 7 == 2 && range.len() >= LARGE_BYTES && depth < DEPTH;
            let is_elements = kind == Kind::Tensor && key >> 3 == RAW_DATA;
            if is_elements {
                elements = is_large.then(|| range.clone());
            }
            match kind.of_field(key >> 3) {
                Some(inner) if is_large => {
                    let inner = self.message(inner, range.end, depth + 1)?;
                    out.truncate(after_key);
                    prost::encode_length_delimiter(inner.len(), &mut out)?;
                    out.extend(inner);
                }
                _ if is_large && is_elements => out.truncate(field),
                _ => self.copy(range.len(), &mut out)?,
            }
            self.reader.seek_relative((range.end - self.position) as i64)?;
            self.position = range.end;
        }
        Ok(elements.and_then(|range| made_external(&out, range)).unwrap_or(out))
    }

    /// Reads a varint and copies it to `out`. `None` if it runs past `end`.
    fn varint(&mut self, end: usize, out: &mut Vec<u8>) -> io::Result<Option<u64>> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7).take(end - self.position) {
            self.copy(1, out)?;
            let byte = out[out.len() - 1];
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    fn copy(&mut self, count: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.try_reserve(count)?;
        out.resize(start + count, 0);
        self.position += count;
        self.reader.read_exact(&mut out[start..])
    }
}

/// `None` for a tensor that is malformed, or whose data is in another file anyway.
fn made_external(tensor: &[u8], elements: Range<usize>) -> Option<Vec<u8>> {
    let tensor = Tensor::decode(tensor).ok().filter(|tensor| tensor.data_location() != DataLocation::External)?;
    let entries = [
        ("location", OWN_FILE.to_owned()),
        ("offset", elements.start.to_string()),
        ("length", elements.len().to_string()),
    ];
    let external_data = entries.map(|(key, value)| Entry { key: key.to_owned(), value }).into();
    Some(Tensor { external_data, data_location: DataLocation::External.into(), ..tensor }.encode_to_vec())
}
