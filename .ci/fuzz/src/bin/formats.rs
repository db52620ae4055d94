//! Any bytes, under the name of each kind of file, are refused or give values that match their header.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cg_formats::TensorFile;
use cg_types::{Document, Header};

/// The index in the seeds names `shard.safetensors`.
const TENSOR_FILES: [&str; 7] = ["a.gguf", "a.npy", "a.npz", "a.safetensors", "index.json", "a.onnx", "a.pt"];
/// One name serves for all pictures, and one for all sounds, as their first bytes decide.
const DOCUMENTS: [&str; 4] = ["a.csv", "a.json", "a.png", "a.wav"];
const SHARD_TABLE: &[u8] = br#"{"w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}"#;
/// A sparse or deflated tensor may rightly be far larger than its file.
const MOST_ELEMENTS: usize = 1 << 20;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap().keep();
    let shard = [&(SHARD_TABLE.len() as u64).to_le_bytes()[..], SHARD_TABLE, &[1, 2]].concat();
    fs::write(folder.join("shard.safetensors"), shard).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in TENSOR_FILES.into_iter().chain(DOCUMENTS) {
        let path = FOLDER.join(name);
        fs::write(&path, bytes).unwrap();
        if DOCUMENTS.contains(&name) {
            read_document(&path)
        } else {
            read_tensors(&path)
        }
        fs::remove_file(&path).unwrap();
    }
});

fn read_document(path: &Path) {
    if let Ok(Header::Document(document)) = cg_formats::read_header(path)
        && let Ok(ty) = document.ty(None)
        && let Ok((loaded, _)) = cg_formats::load_document(path, &ty)
        // A damaged packet may decode to another length, which the run then reports.
        && !matches!(loaded, Document::Sound { .. })
    {
        assert_eq!(loaded.ty(Some(&ty)), Ok(ty));
    }
}

fn read_tensors(path: &Path) {
    let Ok(file) = TensorFile::open(path) else { return };
    let header = file.header();
    cg_formats::schema_text(&header, path);
    let entries = match &header {
        Header::Single(info) => vec![(None, info)],
        Header::Named(all) => all.iter().map(|(name, info)| (Some(name), info)).collect(),
        Header::Document(_) | Header::Pending => unreachable!("a tensor file has tensors"),
    };
    for (name, info) in entries {
        if let (Some(_), Some(ty)) = (info.document(), info.ty()) {
            _ = file.document(name.map_or("", |name| name), info, &ty);
        } else if info.shape.iter().product::<usize>() <= MOST_ELEMENTS
            && let Ok(tensor) = name.map_or_else(|| file.single(), |name| file.named(name))
        {
            assert_eq!((Ok(tensor.dtype()), tensor.shape()), (info.dtype.clone(), &info.shape[..]));
            if tensor.format().is_none() {
                assert_eq!(tensor.to_le_bytes().unwrap().len(), tensor.len() * tensor.dtype().size());
            }
        }
    }
}
