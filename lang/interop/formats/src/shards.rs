//! A checkpoint in several safetensors files, which an index such as `model.safetensors.index.json` lists.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::BufReader;
use std::path::{Component, Path};

use serde::Deserialize;

use crate::elements::Layout;
use crate::error::{Outcome, Reason};
use crate::format::Format;
use crate::input::Input;
use crate::safetensors;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
struct Index {
    /// The file of each tensor.
    weight_map: BTreeMap<String, String>,
}

/// Where each tensor that the index names is.
pub fn open(index: &Input, folder: &Path) -> Outcome<BTreeMap<String, (Input, Layout)>> {
    let start = if index.signature().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let Index { weight_map } = serde_json::from_reader(BufReader::new(index.at(start)))
        .map_err(|error| format!("it is not the index of a sharded checkpoint: {error}"))?;
    let (mut shards, mut tensors) = (BTreeMap::new(), BTreeMap::new());
    for (name, file) in &weight_map {
        let in_shard = |reason: Reason| Reason::from(format!("its shard `{file}`: {}", reason.0));
        let (input, layouts) = match shards.entry(file) {
            Entry::Occupied(shard) => shard.into_mut(),
            Entry::Vacant(shard) => shard.insert(open_shard(folder, Path::new(file)).map_err(in_shard)?),
        };
        let layout = layouts.remove(name).ok_or_else(|| in_shard(format!("it has no tensor `{name}`").into()))?;
        tensors.insert(name.clone(), (input.clone(), layout));
    }
    Ok(tensors)
}

fn open_shard(folder: &Path, file: &Path) -> Outcome<(Input, BTreeMap<String, Layout>)> {
    if !file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err("it is not under the index's own folder".into());
    }
    let input = Input::open(&folder.join(file))?;
    let layouts = safetensors::layouts(&input).map_err(|reason| input.explain(Some(Format::Safetensors), reason))?;
    Ok((input, layouts))
}
