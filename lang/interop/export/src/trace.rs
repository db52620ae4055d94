//! From a graph to its ranked core, for any format.

use cg_check::{Analysis, OpenEntry, Signature};
use cg_ir::{Function, Op, Primitive, Program};
use cg_kernels::Context;
use cg_source::{Code, Diagnostic, Span};
use cg_transform::flatten::{Value, flatten};
use cg_transform::net::{Core, Net, Target, Wire};
use cg_transform::specialise;
use cg_types::{DType, Storage};
use rustc_hash::FxHashSet;

use crate::data::Data;
use crate::expand::Basis;
use crate::{Compatibility, Options, ports};

/// All that stands in the way of an export.
pub type Traced<T> = Result<T, Vec<Diagnostic>>;

pub fn net(target: impl Target + 'static, has_guards: bool, span: Span) -> Net {
    let context = Context::new(1);
    let evaluate = move |primitive: &Primitive, inputs: Vec<_>, dtype| {
        cg_kernels::run(&context, primitive, inputs.into_iter().collect(), dtype).ok()
    };
    Net::new(target, evaluate, has_guards, span)
}

pub fn entry(analysis: &Analysis, graph: &Signature, options: Options) -> Traced<OpenEntry> {
    let unfit = ports::unfit(graph);
    if unfit.is_empty() { analysis.open_entry(graph, options.sizes) } else { Err(unfit) }
}

/// Adds a graph to the net, and gives its outputs with their names.
pub fn graph(
    net: &impl Basis,
    data: &mut Data,
    graph: &Signature,
    entry: &OpenEntry,
) -> Traced<(Vec<String>, Vec<Wire>)> {
    let (function, arguments) = (specialised(&entry.function, data.analysis)?, ports::inputs(net, entry));
    let results = flatten(net, &function, arguments, &entry.defaults, &mut |source, ty| data.read(net, source, ty));
    Ok(ports::outputs(net, graph, &entry.output, &results[0]).into_iter().unzip())
}

pub fn specialised(function: &Function, program: &dyn Program) -> Traced<Function> {
    specialise(function, program).map(decoded).map_err(|problem| vec![*problem])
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

/// Fails with one refusal for each place that has any. `obstacles` finds those that only the whole core shows.
pub fn finish(net: Net, outputs: &[Wire], obstacles: impl Fn(&Core) -> Vec<Diagnostic>) -> Traced<Core> {
    let ((core, mut refusals), mut seen) = (net.finish(outputs), FxHashSet::default());
    refusals.extend(obstacles(&core));
    refusals.retain(|refusal| seen.insert(refusal.at));
    if refusals.is_empty() { Ok(core) } else { Err(refusals) }
}

/// Refuses a core that reads a stand-in.
pub fn runnable(core: Core) -> Traced<Core> {
    let mut stand_in = None;
    core.function.body.walk(&mut |node| stand_in = stand_in.or(matches!(node.op, Op::Unbound).then_some(node.span)));
    let message = "this cannot be exported: it reads a value that has no rank, or an element of an empty list";
    stand_in.map_or(Ok(core), |span| Err(vec![Diagnostic::new(Code::Unsupported, span, message)]))
}

/// `function` is a statement, or has no generics. Nothing is run, and no file read.
pub fn compatibility(
    program: &dyn Program,
    function: &Function,
    target: impl Target + 'static,
    obstacles: impl Fn(&Core) -> Vec<Diagnostic>,
) -> Compatibility {
    let function = match specialised(function, program) {
        Ok(function) => function,
        Err(refusals) => return Compatibility { operations: 1, refusals },
    };
    let net = net(target, false, function.body.nodes.first().map(|node| node.span).unwrap_or_default());
    let arguments = function.body.parameters.iter().map(|&it| Value::stand_in(&net, function.type_of(it))).collect();
    let results = flatten(&net, &function, arguments, &[], &mut |_, _| None);
    let refusals =
        finish(net, &Vec::from_iter(results.iter().flat_map(Value::wires)), obstacles).err().unwrap_or_default();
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
