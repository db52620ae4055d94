//! A graph as an ONNX model.
//!
//! `lower` spells each primitive in ONNX's operators, and keeps a call of one of those as itself where its `schema` in
//! the opset allows. `write` then prints the core as ONNX's messages.

mod lower;
mod opset;
mod schema;
mod write;

use cg_check::{Analysis, Signature};
use cg_ir::{Function, Program};
use cg_source::Diagnostic;
use lower::Onnx;
pub use opset::Opset;
pub use write::Model;

use crate::data::Data;
use crate::{Compatibility, Options, trace};

/// The model of a graph that has no errors, or all that stands in its way. It runs the `let`s that the graph reads.
/// `original` is the model that the graph is the translation of.
pub fn export(
    analysis: &Analysis,
    graph: &Signature,
    options: Options,
    opset: Opset,
    original: Option<&cg_onnx::Model>,
) -> Result<Model, Vec<Diagnostic>> {
    let (entry, target, mut data) = (trace::entry(analysis, graph, options)?, Onnx::new(opset), Data::new(analysis));
    let net = trace::net(target.clone(), options.has_guards, graph.declared);
    let (names, outputs) = trace::graph(&target.lowering(&net), &mut data, graph, &entry)?;
    let core = trace::runnable(trace::finish(net, &outputs, |core| write::obstacles(&core.function, opset))?)?;
    let mut model = Model::new(analysis, graph, entry.requirements, &core, &names, opset);
    match original {
        Some(original) => model.describe_as(original),
        None => model.describe_from_source(&mut data, graph).map_err(|problem| vec![*problem])?,
    }
    Ok(model)
}

pub fn compatibility(program: &dyn Program, function: &Function, opset: Opset) -> Compatibility {
    trace::compatibility(program, function, Onnx::new(opset), |core| write::obstacles(&core.function, opset))
}
