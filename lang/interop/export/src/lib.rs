//! A graph as an ONNX model. Internal to cg, with no stable API.
//!
//! `trace` runs the IR on wires in place of tensors, which follows calls and takes records and lists apart. `lower`
//! spells each primitive in ONNX's operators, `net` holds those with a symbolic shape for every wire, and `write` makes
//! messages of the ones that are needed. A call of one of ONNX's own operators stays that operator, where its `schema`
//! in the target opset allows.

mod lower;
mod net;
mod opset;
mod ports;
mod schema;
mod trace;
mod write;

use std::sync::Arc;

use cg_check::{Analysis, Signature};
use cg_ir::{Function, Program};
use cg_source::{Code, Diagnostic};
use net::Net;
pub use opset::Opset;
use trace::Tracer;
pub use write::Model;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub opset: Opset,
    /// Whether the model is to fail where cg would.
    pub has_guards: bool,
    /// The model that the graph is the translation of.
    pub original: Option<&'a cg_onnx::Model>,
}

/// The model of a graph that has no errors, or all that stands in its way. It runs the `let`s that the graph reads.
pub fn export(analysis: &Analysis, graph: &Signature, options: Options) -> Result<Model, Vec<Diagnostic>> {
    let unfit = ports::unfit(graph);
    if !unfit.is_empty() {
        return Err(unfit);
    }
    let entry = analysis.open_entry(graph)?;
    let net = Net::new(options.opset, options.has_guards, graph.declared);
    let arguments = ports::inputs(&net, &entry);
    let mut tracer = Tracer::new(&net, analysis, Some(analysis));
    let results = tracer.entry(&entry.function, arguments, &entry.defaults);
    let outputs = ports::outputs(&net, graph, &entry.output, &tracer.at_hand(&results[0]));
    let graphs = net.finish(outputs.iter().map(|(_, wire)| *wire).collect())?;
    if let Some(span) = graphs.gap() {
        let message = "this cannot be exported: it reads a value that has no rank, or an element of an empty list";
        return Err(vec![Diagnostic::new(Code::Unsupported, span, message)]);
    }
    let mut model = Model::new(analysis, graph, &entry.requirements, &graphs, &outputs);
    match options.original {
        Some(original) => model.describe_as(original),
        None => model.describe_from_source(analysis, graph).map_err(|problem| vec![*problem])?,
    }
    Ok(model)
}

pub struct Compatibility {
    /// The places in the source where the function, or one that it calls, computes something or has an effect.
    pub operations: usize,
    /// At most one for each of them.
    pub refusals: Vec<Diagnostic>,
}

/// How much of a function could be exported. It is a statement, or has no generics. Nothing is run, and no file read.
pub fn compatibility(program: &dyn Program, function: &Arc<Function>, opset: Opset) -> Compatibility {
    let net = Net::new(opset, false, function.body.nodes.first().map(|node| node.span).unwrap_or_default());
    let mut tracer = Tracer::new(&net, program, None);
    let arguments = function.body.parameters.iter().map(|&it| tracer.stand_in(function.type_of(it))).collect();
    let results = tracer.entry(function, arguments, &[]);
    let mut operations = tracer.into_operations();
    let refusals = net.finish(results.iter().flat_map(trace::Value::wires).collect()).err().unwrap_or_default();
    operations.extend(refusals.iter().map(|refusal| refusal.at));
    Compatibility { operations: operations.len(), refusals }
}
