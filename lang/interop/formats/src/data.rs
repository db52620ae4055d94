//! Reading and writing documents: the files that are no checkpoints.

use std::io::Write;
use std::path::Path;

use cg_source::Name;
use cg_tensor::Tensor;
use cg_types::{Document, Type};

use crate::error::{Error, Outcome};
use crate::format::Format;
use crate::input::Input;
use crate::{image, json, sound, table, text};

/// A value on its way to or from a document. Its type says what the parts are.
#[derive(Clone, Debug)]
pub enum Data {
    Tensor(Tensor),
    Text(Name),
    Parts(Vec<Data>),
    /// A list of strings that has been loaded.
    Lines(Vec<Name>),
    /// The entries of a GGUF file that describe its tokenizer.
    Vocabulary(std::sync::Arc<crate::gguf::Entries>),
    None,
}

pub(crate) fn describe(format: Format, input: &Input) -> Outcome<Document> {
    match format {
        Format::Csv | Format::Tsv => table::describe(input, format),
        Format::Png | Format::Jpeg | Format::WebP => image::describe(input),
        Format::Wav | Format::Flac | Format::Mp3 => sound::describe(input),
        Format::Json => Ok(Document::Json(json::read(input)?)),
        _ => Ok(Document::Text { lines: text::read(input)?.lines().count() }),
    }
}

/// Reads a document in the form that `ty` asks for, which [`Document::ty`] then tells. Its sizes are the file's own.
pub fn load_document(path: &Path, ty: &Type) -> Result<(Document, Data), Error> {
    Input::with(path, |format, input| match format {
        Format::Csv | Format::Tsv => table::load(input, format, ty),
        Format::Png | Format::Jpeg | Format::WebP => image::load(input, ty),
        Format::Wav | Format::Flac | Format::Mp3 => sound::load(input),
        Format::Json => json::load(input, ty),
        _ => text::load(input, ty),
    })
}

pub(crate) fn write(out: &mut (impl Write + std::io::Seek), format: Format, data: &Data, ty: &Type) -> Outcome<()> {
    match format {
        Format::Csv => table::write(out, b',', data, ty),
        Format::Tsv => table::write(out, b'\t', data, ty),
        Format::Png => image::write(out, data),
        Format::Wav => sound::write(out, data),
        _ => text::write(out, data),
    }
}
