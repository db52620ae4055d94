//! A model's translation for one run, which knows what it is given and what to keep.

use std::collections::BTreeMap;

use cg_disk::ModelFile;
use cg_onnx::{Model, Options, ValueId, spelled_name};
use cg_types::Header;

use crate::arguments::{Job, Seeds};
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::wording::nearest;

pub fn source_for(job: &Job, seeds: Option<&Seeds>, reporter: &mut Reporter) -> Outcome<String> {
    let mut unreadable = |reason: String| reporter.unreadable(&job.file, &reason);
    let file = ModelFile::outline(&job.file).map_err(&mut unreadable)?;
    let keep = job.keep.iter().map(|name| kept(&file.model, name)).collect::<Outcome<_>>()?;
    let sizes = match seeds {
        Some(seeds) if job.input.is_empty() && job.inputs.is_empty() => seeded_sizes(&file, seeds),
        _ => Ok(Options::default()),
    };
    let options = Options { keep, given: Some(given_shapes(job)), ..sizes.map_err(&mut unreadable)? };
    Ok(file.translate(&options).map_err(unreadable)?.text)
}

/// `--dim` goes by the names that `cg check --types` shows, unless it uses one that those have replaced.
fn seeded_sizes(file: &ModelFile, seeds: &Seeds) -> Result<Options, String> {
    let unified = file.unified()?;
    let is_shown = |name: &str| unified.sizes.values().any(|sizes| sizes.contains(&spelled_name(name)));
    Ok(if seeds.dim.iter().all(|(name, _)| is_shown(name)) { unified } else { Options::default() })
}

fn kept(model: &Model, name: &str) -> Outcome<ValueId> {
    model.outermost_values().find(|&id| model[id].name == name).ok_or_else(|| {
        if model.values.iter().any(|value| value.name == name) {
            return Stop::misuse(format!("`{name}` is inside a branch or a loop, so it has no one value to keep"));
        }
        let near = nearest(name, model.outermost_values().map(|id| model[id].name.as_str()));
        let advice = near.map_or("`cg check --types` lists them".to_owned(), |near| format!("did you mean `{near}`?"));
        Stop::misuse(format!("the model has no value `{name}` to keep; {advice}"))
    })
}

/// A file that cannot be read gives nothing here, and is reported when the inputs are gathered.
fn given_shapes(job: &Job) -> BTreeMap<String, Vec<usize>> {
    let mut shapes = BTreeMap::new();
    for path in &job.inputs {
        if let Ok(Header::Named(tensors)) = cg_formats::read_header(path) {
            shapes.extend(tensors.into_iter().map(|(name, info)| (name, info.shape)));
        }
    }
    for (port, path) in &job.input {
        let info = match cg_formats::read_header(path) {
            Ok(Header::Single(info)) => Some(info),
            Ok(Header::Named(mut all)) => all.remove(port).or_else(|| all.into_values().next()),
            Err(_) => None,
        };
        shapes.insert(port.clone(), info.map(|info| info.shape).unwrap_or_default());
    }
    shapes
}
