//! `cg export`.

mod mlir;

use cg_check::{Requirement, Signature};
use cg_driver::{Error, Graphs, Sources};
use cg_export::{Options, onnx, stablehlo};
use cg_source::Diagnostic;
use cg_source::wording::listed;
use cg_types::Relation;

use super::sources::leak;
use crate::arguments::Export;
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub fn export(export: &Export) -> Outcome {
    let Export { file: path, output, keep, free, dim: sizes, .. } = export;
    let ends_in = |wanted: &str| output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
    if !ends_in("onnx") && !ends_in("mlir") {
        return Err(Stop::misuse(format!("the output {} must end in .onnx or .mlir", output.display())));
    }
    let sources = leak(Sources::for_running());
    let (file, original) = match cg_onnx::is_model(path) {
        true => sources
            .open_edited(&cg_formats::hub::normalised(path), keep, free)
            .map(|(file, it)| (file, Some(it.model)))?,
        false if keep.is_empty() && free.is_empty() => (sources.open(path)?, None),
        false => return Err(Stop::misuse("`--keep` and `--free` are for ONNX models; in source, change the graph")),
    };
    Reporter::default().checked(sources.check(file))?;
    let (analysis, has_guards) = (sources.analysis(), !export.no_checks);
    let graph = Graphs::of(analysis, file).find(export.graph.as_deref())?;
    super::require_dims(&graph, sizes)?;
    free.iter().try_for_each(|freed| require_free(&graph, &freed.name))?;
    let options = Options { has_guards, sizes };
    let refused = |refusals: Vec<Diagnostic>| {
        let mut refusals: Vec<_> = refusals.into_iter().map(|it| analysis.locate_diagnostic(it)).collect();
        refusals.sort_by_key(|refusal| (refusal.at.source.path.clone(), refusal.at.range.start));
        Error::Diagnostics(refusals)
    };
    if ends_in("mlir") {
        return mlir::save(analysis, stablehlo::export(analysis, &graph, options).map_err(refused)?, output);
    }
    let model = onnx::export(analysis, &graph, options, export.opset, original.as_ref()).map_err(refused)?;
    let requirements = (!has_guards && !model.requirements.is_empty())
        .then(|| listed(model.requirements.iter().map(|it| it.to_string())));
    super::spare_inputs(output)?;
    model.save(output).map_err(Stop::failure)?;
    if let Some(requirements) = requirements {
        remark(format!("`{}` requires {requirements}, which the model does not check", graph.name));
    }
    Ok(())
}

/// Refuses a dim that the model still holds to one size.
fn require_free(graph: &Signature, name: &str) -> Outcome {
    for requirement in &graph.requirements {
        if let Requirement::Holds(condition) = requirement
            && condition.relation == Relation::Eq
            && matches!(&condition.vars()[..], [only] if only.name.as_deref() == Some(name))
            && !condition.to_string().contains('%')
        {
            return Err(Stop::failure(format!("`{name}` cannot be freed: the model still requires {condition}")));
        }
    }
    Ok(())
}
