//! A checkpoint in several files, which an index such as `model.safetensors.index.json` lists.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use cg_types::{Header, Json, TensorInfo};

use crate::error::{Outcome, Reason};
use crate::file::Index;
use crate::format::Format;
use crate::input::Input;
use crate::json;

pub struct Shards {
    pub files: Vec<(Input, Index)>,
    /// Each with the position of its file.
    pub tensors: BTreeMap<String, (usize, TensorInfo)>,
}

/// The names of the tensors in each file.
fn weight_map(index: &Json) -> Option<BTreeMap<&str, Vec<&str>>> {
    let Json::Object(fields) = index else { return None };
    let (_, Json::Object(tensors)) = fields.iter().find(|(key, _)| key == "weight_map")? else { return None };
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (name, file) in tensors.iter() {
        let Json::Text(file) = file else { return None };
        files.entry(file.as_str()).or_default().push(name.as_str());
    }
    Some(files)
}

pub fn is_index(json: &Json) -> bool {
    weight_map(json).is_some()
}

impl Shards {
    pub fn open(index: &Input, path: &Path) -> Outcome<Shards> {
        let (json, mut shards) = (json::read(index)?, Shards { files: Vec::new(), tensors: BTreeMap::new() });
        for (file, names) in
            weight_map(&json).ok_or("it is not the index of a sharded checkpoint: it has no `weight_map`")?
        {
            let added = shards.add(path, Path::new(file), &names);
            added.map_err(|reason| Reason::from(format!("its shard `{file}`: {}", reason.0)))?;
        }
        Ok(shards)
    }

    fn add(&mut self, index: &Path, file: &Path, names: &[&str]) -> Outcome<()> {
        if !file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err("it is not under the index's own folder".into());
        }
        let path = index.with_file_name(file);
        let (input, format) =
            (Input::open(&path)?, Format::of(file).filter(|&it| it == Format::Torch).unwrap_or(Format::Safetensors));
        let shard = Index::read(&path, format, &input).map_err(|reason| input.explain(Some(format), reason))?;
        let Header::Named(mut all) = shard.header() else { return Err("it holds no tensors by name".into()) };
        for &name in names {
            let info = all.remove(name).ok_or_else(|| format!("it has no tensor `{name}`"))?;
            self.tensors.insert(name.to_owned(), (self.files.len(), info));
        }
        self.files.push((input, shard));
        Ok(())
    }
}
