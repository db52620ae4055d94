//! `cg export`.

use std::path::Path;

use cg_export::{Opset, Options};

use super::program::{DEFAULT_GRAPH, find_graph};
use super::sources::Sources;
use crate::arguments::Format;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;
use crate::wording::listed;

pub fn export(path: &Path, graph: Option<&str>, output: &Path, opset: Opset, has_guards: bool) -> Outcome {
    if !output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
        return Err(Stop::misuse(format!("the output {} must end in .onnx", output.display())));
    }
    let mut sources = Sources::new(Format::Text);
    let file = sources.open(path)?;
    sources.check(file)?;
    let analysis = sources.analysis();
    let (_, graph) = find_graph(analysis, file, graph.unwrap_or(DEFAULT_GRAPH))?;
    let original = cg_onnx::is_model(path)
        .then(|| cg_formats::read_model(path, cg_formats::Weights::Unread))
        .transpose()
        .map_err(Stop::failure)?;
    let model = match cg_export::export(analysis, &graph, Options { opset, has_guards, original: original.as_ref() }) {
        Ok(model) => model,
        Err(refusals) => {
            let mut refusals: Vec<_> = refusals.into_iter().map(|it| analysis.locate_diagnostic(it)).collect();
            refusals.sort_by_key(|refusal| (refusal.at.source.path.clone(), refusal.at.range.start));
            return sources.reporter.report_all(&refusals).and(Err(Stop::Failed));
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
