//! `cg export`.

use std::path::Path;

use cg_driver::{Error, Graphs};
use cg_export::{Opset, Options};
use cg_source::wording::listed;

use super::sources::open_checked;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub fn export(path: &Path, graph: Option<&str>, output: &Path, opset: Opset, has_guards: bool) -> Outcome {
    if !output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
        return Err(Stop::misuse(format!("the output {} must end in .onnx", output.display())));
    }
    let (analysis, file) = open_checked(path)?;
    let graph = Graphs::of(analysis, file).find(graph)?;
    let original = cg_onnx::is_model(path)
        .then(|| cg_formats::read_model(path, cg_formats::Weights::Unread))
        .transpose()
        .map_err(Stop::failure)?;
    let model = match cg_export::export(analysis, &graph, Options { opset, has_guards, original: original.as_ref() }) {
        Ok(model) => model,
        Err(refusals) => {
            let mut refusals: Vec<_> = refusals.into_iter().map(|it| analysis.locate_diagnostic(it)).collect();
            refusals.sort_by_key(|refusal| (refusal.at.source.path.clone(), refusal.at.range.start));
            return Err(Error::Diagnostics(refusals).into());
        }
    };
    let requirements = (!has_guards && !model.requirements.is_empty())
        .then(|| listed(model.requirements.iter().map(|it| it.to_string())));
    super::spare_inputs(output)?;
    model.save(output).map_err(Stop::failure)?;
    if let Some(requirements) = requirements {
        remark(format!("`{}` requires {requirements}, which the model does not check", graph.name));
    }
    Ok(())
}
