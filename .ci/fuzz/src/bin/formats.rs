//! Any bytes, under the name of each kind of tensor file, are refused or give tensors that match their header.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cg_formats::TensorFile;
use cg_types::Header;

/// The index in the seeds names `shard.safetensors`.
const NAMES: [&str; 5] = ["a.npy", "a.npz", "a.safetensors", "index.json", "a.onnx"];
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
    for name in NAMES {
        let path = FOLDER.join(name);
        fs::write(&path, bytes).unwrap();
        read(&path);
        fs::remove_file(&path).unwrap();
    }
});

fn read(path: &Path) {
    let Ok(file) = TensorFile::open(path) else { return };
    let header = file.header();
    cg_formats::schema_text(&header, path);
    let entries = match &header {
        Header::Single(info) => vec![(None, info)],
        Header::Named(all) => all.iter().map(|(name, info)| (Some(name), info)).collect(),
    };
    for (name, info) in entries {
        if info.shape.iter().product::<usize>() <= MOST_ELEMENTS
            && let Ok(tensor) = name.map_or_else(|| file.single(), |name| file.named(name))
        {
            assert_eq!((Ok(tensor.dtype()), tensor.shape()), (info.dtype.clone(), &info.shape[..]));
            assert_eq!(tensor.to_le_bytes().unwrap().len(), tensor.len() * tensor.dtype().size());
        }
    }
}
