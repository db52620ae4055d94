//! A model's translation for one run, which knows what it is given and what to keep.

use std::collections::BTreeMap;

use cg_disk::ModelFile;
use cg_onnx::Options;
use cg_types::Header;

use crate::arguments::Job;

/// An error is a clause about the model.
pub fn source_for(job: &Job) -> Result<String, String> {
    let options = Options { keep: job.keep.clone(), given: Some(given_ranks(job)), ..Options::default() };
    Ok(ModelFile::open(&job.file)?.translate(&options)?.text)
}

/// A file that cannot be read gives nothing here, and is reported when the inputs are gathered.
fn given_ranks(job: &Job) -> BTreeMap<String, usize> {
    let mut ranks = BTreeMap::new();
    for path in &job.inputs {
        if let Ok(Header::Named(tensors)) = cg_formats::read_header(path) {
            ranks.extend(tensors.into_iter().map(|(name, info)| (name, info.shape.len())));
        }
    }
    for (port, path) in &job.input {
        let info = match cg_formats::read_header(path) {
            Ok(Header::Single(info)) => Some(info),
            Ok(Header::Named(mut all)) => all.remove(port).or_else(|| all.into_values().next()),
            Err(_) => None,
        };
        ranks.insert(port.clone(), info.map_or(0, |info| info.shape.len()));
    }
    ranks
}
