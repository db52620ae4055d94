//! A graph as an ONNX model. Internal to cg, with no stable API.
//!
//! `cg_transform` specialises the graph and flattens it to the ranked core. As it does, `lower` spells each primitive
//! in ONNX's operators, and keeps a call of one of those as itself where its `schema` in the opset allows. `write` then
//! prints the core as ONNX's messages.

mod data;
mod lower;
mod opset;
mod ports;
mod schema;
mod write;

use cg_check::{Analysis, Signature};
use cg_ir::{Function, Op, Primitive, Program};
use cg_source::{Code, Diagnostic};
use cg_transform::flatten::{Value, flatten};
use cg_transform::net::{Core, Net, Wire};
use cg_transform::specialise;
use cg_types::{DType, Storage};
use lower::Onnx;
pub use opset::Opset;
use rustc_hash::FxHashSet;
pub use write::Model;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub opset: Opset,
    /// Whether the model is to fail where cg would.
    pub has_guards: bool,
    /// The dims that are fixed.
    pub sizes: &'a [(String, i64)],
    /// The model that the graph is the translation of.
    pub original: Option<&'a cg_onnx::Model>,
}

/// The model of a graph that has no errors, or all that stands in its way. It runs the `let`s that the graph reads.
pub fn export(analysis: &Analysis, graph: &Signature, options: Options) -> Result<Model, Vec<Diagnostic>> {
    let (unfit, opset) = (ports::unfit(graph), options.opset);
    if !unfit.is_empty() {
        return Err(unfit);
    }
    let entry = analysis.open_entry(graph, options.sizes)?;
    let (function, target) =
        (decoded(specialise(&entry.function, analysis).map_err(|problem| vec![*problem])?), Onnx::new(opset));
    let (net, mut data) = (Net::new(target.clone(), options.has_guards, graph.declared), data::Data::new(analysis));
    let lowering = target.lowering(&net);
    let arguments = ports::inputs(&lowering, &entry);
    let results =
        flatten(&net, &function, arguments, &entry.defaults, &mut |source, ty| data.read(&lowering, source, ty));
    let (names, outputs): (Vec<_>, Vec<_>) =
        ports::outputs(&lowering, graph, &entry.output, &results[0]).into_iter().unzip();
    let core = finish(net, &outputs, opset)?;
    let mut stand_in = None;
    core.function.body.walk(&mut |node| stand_in = stand_in.or(matches!(node.op, Op::Unbound).then_some(node.span)));
    if let Some(span) = stand_in {
        let message = "this cannot be exported: it reads a value that has no rank, or an element of an empty list";
        return Err(vec![Diagnostic::new(Code::Unsupported, span, message)]);
    }
    let mut model = Model::new(analysis, graph, entry.requirements, &core, &names, opset);
    match options.original {
        Some(original) => model.describe_as(original),
        None => model.describe_from_source(&mut data, graph).map_err(|problem| vec![*problem])?,
    }
    Ok(model)
}

/// With `f32` for `quantised`, as a quantised weight enters a net by its decoded values.
fn decoded(mut function: Function) -> Function {
    let plain =
        |storage: &Storage| if storage.dtype() == Some(DType::Quantised) { Storage::F32 } else { storage.clone() };
    let mut is_loaded = vec![false; function.types.len()];
    function.body.walk(&mut |node| {
        node.outputs.iter().for_each(|it| is_loaded[it.0 as usize] = matches!(node.op, Op::Load { .. }));
    });
    let types = function.types.iter_mut().zip(is_loaded);
    types.filter(|(_, is_loaded)| !is_loaded).for_each(|(ty, _)| *ty = ty.map_storages(&plain));
    function
}

/// Fails with one refusal for each place that has any.
fn finish(net: Net, outputs: &[Wire], opset: Opset) -> Result<Core, Vec<Diagnostic>> {
    let ((core, mut refusals), mut seen) = (net.finish(outputs), FxHashSet::default());
    refusals.extend(write::obstacles(&core.function, opset));
    refusals.retain(|refusal| seen.insert(refusal.at));
    if refusals.is_empty() { Ok(core) } else { Err(refusals) }
}

pub struct Compatibility {
    /// The places in the source where the function, or one that it calls, computes something or has an effect.
    pub operations: usize,
    /// At most one for each of them.
    pub refusals: Vec<Diagnostic>,
}

/// How much of a function could be exported. It is a statement, or has no generics. Nothing is run, and no file read.
pub fn compatibility(program: &dyn Program, function: &Function, opset: Opset) -> Compatibility {
    let function = match specialise(function, program) {
        Ok(function) => decoded(function),
        Err(refusal) => return Compatibility { operations: 1, refusals: vec![*refusal] },
    };
    let net = Net::new(Onnx::new(opset), false, function.body.nodes.first().map(|node| node.span).unwrap_or_default());
    let arguments = function.body.parameters.iter().map(|&it| Value::stand_in(&net, function.type_of(it))).collect();
    let results = flatten(&net, &function, arguments, &[], &mut |_, _| None);
    let refusals = finish(net, &Vec::from_iter(results.iter().flat_map(Value::wires)), opset).err().unwrap_or_default();
    let mut operations: FxHashSet<_> = refusals.iter().map(|refusal| refusal.at).collect();
    function.body.walk(&mut |node| match node.op {
        Op::Primitive(Primitive::Shape(_) | Primitive::Size(_)) => {}
        Op::Primitive(_) | Op::Effect(_) | Op::If { .. } | Op::For { .. } | Op::While { .. } => {
            operations.insert(node.span);
        }
        _ => {}
    });
    Compatibility { operations: operations.len(), refusals }
}
