//! NumPy's format for named arrays: a zip archive of npy files, stored or deflated.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};

use cg_tensor::Tensor;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::data::Data;
use crate::elements::{self, Layout};
use crate::error::{Outcome, Reason};
use crate::input::Input;
use crate::npy;

/// Deflate cannot shrink anything by more than this.
const GREATEST_RATIO: u64 = 1032;

pub struct Archive(ZipArchive<Input>);

impl Archive {
    pub fn open(input: &Input) -> Outcome<Archive> {
        ZipArchive::new(input.at(0)).map(Archive).map_err(|error| match input.signature().starts_with(b"PK") {
            true => format!("it is cut short, as by an unfinished download, or damaged ({error})").into(),
            false => "it is not an npz file: it is not a zip archive".into(),
        })
    }

    pub fn layouts(&mut self) -> Outcome<BTreeMap<String, Layout>> {
        let mut layouts = BTreeMap::new();
        for index in 0..self.0.len() {
            let mut entry = self.0.by_index(index)?;
            let Some(name) = entry.name()?.strip_suffix(".npy").map(str::to_owned) else { continue };
            let (size, packed) = (entry.size(), entry.compressed_size());
            let layout = layout(&mut entry, size, packed).map_err(|reason| reason.within(&name))?;
            layouts.insert(name, layout);
        }
        if layouts.is_empty() && !self.0.is_empty() {
            return Err("it is a zip archive with no .npy file in it".into());
        }
        Ok(layouts)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.index_for_name(&format!("{name}.npy"))
    }

    pub fn read(&self, name: &str, layout: &Layout) -> Outcome<Tensor> {
        let mut archive = self.0.clone();
        let mut entry = archive.by_name(&format!("{name}.npy"))?;
        io::copy(&mut entry.by_ref().take(layout.start as u64), &mut io::sink())?;
        let tensor = elements::read(&mut entry, layout)?;
        // Reaching the end is also what verifies the checksum.
        match entry.read(&mut [0]) {
            Ok(0) => Ok(tensor),
            Ok(_) => Err("it inflates past the size that its header gives".into()),
            Err(error) => Err(elements::damaged(error)),
        }
    }
}

fn layout(entry: &mut impl Read, size: u64, packed: u64) -> Outcome<Layout> {
    if size / GREATEST_RATIO > packed {
        return Err(Reason::damaged(format!("it claims {size} bytes, which {packed} cannot inflate to")));
    }
    let layout = npy::read_layout(entry, size as usize)?;
    match layout.end()? {
        Some(end) if end < size.into() => {
            Err(format!("it inflates to {size} bytes, past the {end} that its header gives").into())
        }
        _ => Ok(layout),
    }
}

/// Stored, as `numpy.savez` does: weights hardly compress.
pub fn write(out: &mut (impl Write + Seek), parts: &[(String, Data)]) -> Outcome<()> {
    let mut archive = ZipWriter::new(out);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, data) in parts {
        archive.start_file(format!("{name}.npy"), options)?;
        npy::write(&mut archive, data).map_err(|reason| reason.within(name))?;
    }
    archive.finish()?;
    Ok(())
}

impl From<ZipError> for Reason {
    fn from(error: ZipError) -> Reason {
        match error {
            ZipError::Io(error) => error.into(),
            other => other.to_string().into(),
        }
    }
}
