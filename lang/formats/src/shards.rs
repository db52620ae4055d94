//! A checkpoint in several safetensors files, which an index such as `model.safetensors.index.json` lists.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Component, Path};

use serde::Deserialize;

use crate::elements::Layout;
use crate::error::{Outcome, Reason};
use crate::file::Map;
use crate::format::{Format, impostor};
use crate::safetensors;

#[derive(Deserialize)]
struct Index {
    /// The file of each tensor.
    weight_map: BTreeMap<String, String>,
}

/// Where each tensor that the index names is.
pub fn open(index: &[u8], folder: &Path) -> Outcome<BTreeMap<String, (Map, Layout)>> {
    let Index { weight_map } = serde_json::from_slice(index.strip_prefix("\u{feff}".as_bytes()).unwrap_or(index))
        .map_err(|error| format!("it is not the index of a sharded checkpoint: {error}"))?;
    let (mut shards, mut tensors) = (BTreeMap::new(), BTreeMap::new());
    for (name, file) in &weight_map {
        let in_shard = |reason: Reason| Reason::from(format!("its shard `{file}`: {}", reason.0));
        let (map, layouts) = match shards.entry(file) {
            Entry::Occupied(shard) => shard.into_mut(),
            Entry::Vacant(shard) => shard.insert(open_shard(folder, Path::new(file)).map_err(in_shard)?),
        };
        let layout = layouts.remove(name).ok_or_else(|| in_shard(format!("it has no tensor `{name}`").into()))?;
        tensors.insert(name.clone(), (map.clone(), layout));
    }
    Ok(tensors)
}

fn open_shard(folder: &Path, file: &Path) -> Outcome<(Map, BTreeMap<String, Layout>)> {
    if !file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err("it is not under the index's own folder".into());
    }
    let map = Map::open(&folder.join(file))?;
    let layouts = safetensors::layouts(map.as_ref());
    let layouts = layouts.map_err(|reason| impostor(map.as_ref(), Some(Format::Safetensors)).map_or(reason, Reason))?;
    Ok((map, layouts))
}
