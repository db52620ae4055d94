//! Text files, which are UTF-8, or UTF-16 with a byte order mark.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::path::Path;

use cg_types::{Document, Type};

use crate::data::Data;
use crate::error::{Error, Outcome};
use crate::format::impostor;
use crate::hub;
use crate::input::Input;

/// The text, with each line ending in `\n` however it ends in the file.
pub fn read(input: &Input) -> Outcome<String> {
    if !cg_tensor::could_hold(input.length.saturating_mul(3)) {
        return Err(format!("its {} bytes do not fit in memory", input.length).into());
    }
    let mut bytes = Vec::with_capacity(input.length);
    input.at(0).read_to_end(&mut bytes)?;
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(impostor(&bytes, None).unwrap_or_default().into());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        return Err(format!("line {line} is not UTF-8 text; save the file as UTF-8").into());
    }
    Ok(match text {
        text if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n"),
        Cow::Borrowed(all) if all.len() == bytes.len() => {
            String::from_utf8(bytes).map_err(|error| error.to_string())?
        }
        text => text.into_owned(),
    })
}

/// The text of any file, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, Error> {
    let text = hub::find(path).and_then(|found| match found.filter(|found| found.exists()) {
        Some(found) => Input::open(&found).and_then(|input| input.unchanged(read(&input))).map(Some),
        None => Ok(None),
    });
    text.map_err(|reason| Error::reading(path, reason))
}

pub fn load(input: &Input, ty: &Type) -> Outcome<(Document, Data)> {
    let text = read(input)?;
    let document = Document::Text { lines: text.lines().count() };
    Ok(match ty {
        Type::List(..) => (document, Data::Lines(text.lines().map(Into::into).collect())),
        _ => (document, Data::Text(text.into())),
    })
}

/// A string as it is, or a list of them as lines.
pub fn write(out: &mut impl Write, data: &Data) -> Outcome<()> {
    let refusal = "a text file holds a string, or a list of them as lines";
    match data {
        Data::Text(text) => Ok(out.write_all(text.as_bytes())?),
        Data::Parts(lines) => lines.iter().try_for_each(|line| match line {
            Data::Text(line) => Ok(writeln!(out, "{line}")?),
            _ => Err(refusal.into()),
        }),
        _ => Err(refusal.into()),
    }
}
