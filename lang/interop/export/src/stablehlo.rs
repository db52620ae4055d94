//! A graph as a module of StableHLO, in MLIR's text.
//!
//! `lower` spells each primitive in StableHLO's operations, and `print` writes the core out. StableHLO has no lists and
//! no way to stop a call. So a list is a tensor with room for its longest state, and the module threads the number of
//! the first check that has failed to its end, where it spoils every result.

mod capacity;
mod lower;
mod print;
mod pullback;
mod text;

use std::sync::Arc;

use cg_check::{Analysis, Signature};
use cg_ir::{Function, Program};
use cg_source::{Code, Diagnostic, Span};
use cg_tensor::Tensor;
use cg_transform::flatten::{Value, flatten};
use cg_transform::net::{Core, Net, Wire, fixed};
use cg_types::{DType, Type};
use lower::{Lowering, StableHlo};

use crate::data::Data;
use crate::expand::Basis;
use crate::trace::{self, Traced};
use crate::{Compatibility, Options, ports};

pub struct Module {
    /// The function `main`, and what it refers to.
    function: String,
    /// Its leading arguments.
    pub weights: Vec<(String, Tensor)>,
    /// What goes wrong where each check fails, and the place. They are numbered from 1.
    pub checks: Vec<(String, Span)>,
    /// The first place with a size that only the run knows, if the arguments have none.
    pub loose: Option<Span>,
}

/// A module for one call, whose sizes are all fixed. Its last result is the number of the check that failed, or 0.
pub struct Call {
    pub module: Module,
    /// The call's result, with tensors that have only their element types and shapes.
    pub output: cg_eval::Value,
    pub ty: Type,
}

impl Module {
    /// `weights` names the file that has them.
    pub fn text(&self, weights: Option<&str>) -> String {
        let attributes = weights.map(|file| format!(" attributes {{{}}}", Module::attribute_for(file)));
        format!("module{} {{\n{}}}\n", attributes.unwrap_or_default(), self.function)
    }

    pub fn attribute_for(weights: &str) -> String {
        format!("cg.weights = {}", text::quoted(weights))
    }
}

/// The module of a graph that has no errors, or all that stands in its way. It runs the `let`s that the graph reads.
pub fn export(analysis: &Analysis, graph: &Signature, options: Options) -> Traced<Module> {
    let mut entry = trace::entry(analysis, graph, options)?;
    // No argument can be left out, so a port that has a default keeps it.
    entry.defaults.clear();
    let net = trace::net(StableHlo, options.has_guards, graph.declared);
    let (names, outputs) = trace::graph(&Lowering(&net), &mut Data::new(analysis), graph, &entry)?;
    let core = trace::runnable(trace::finish(net, &outputs, |_| Vec::new())?)?;
    Ok(print::module(analysis, &core, &names, graph.declared, false))
}

/// The module of a host's call of `graph`. Its tensors are the module's arguments, and its strings are constants.
///
/// Each of `pullbacks` makes it a function that also takes a cotangent for each result that is a float, and gives one
/// for each such argument.
pub fn call(
    analysis: &Analysis,
    graph: &Signature,
    function: &Arc<Function>,
    given: &[cg_eval::Value],
    pullbacks: usize,
) -> Traced<Call> {
    let (mut function, mut given) = (Function::clone(function), given.to_vec());
    for _ in 0..pullbacks {
        let output = traced(analysis, graph, &function, &given)?.output;
        function = pullback::of(function, &output, graph.declared, &mut given);
    }
    traced(analysis, graph, &function, &given)
}

fn traced(analysis: &Analysis, graph: &Signature, function: &Function, given: &[cg_eval::Value]) -> Traced<Call> {
    let (net, mut data) = (trace::net(StableHlo, true, graph.declared), Data::new(analysis));
    let (function, lowering) = (trace::specialised(function, analysis)?, &Lowering(&net));
    let arguments = given.iter().map(|value| argument(lowering, value)).collect();
    let results = flatten(&net, &function, arguments, &[], &mut |source, ty| data.read(lowering, source, ty));
    let ty = function.type_of(function.body.results[0]).clone();
    let (names, outputs): (Vec<_>, Vec<_>) = ports::outputs(lowering, graph, &ty, &results[0]).into_iter().unzip();
    let output = placeholder(&net, &results[0]);
    let core = trace::runnable(trace::finish(net, &outputs, loose_sizes)?)?;
    Ok(Call { module: print::module(analysis, &core, &names, graph.declared, true), output, ty })
}

fn argument(net: &Lowering, value: &cg_eval::Value) -> Value {
    match value {
        cg_eval::Value::Tensor(tensor) => {
            net.require_type(tensor.dtype());
            Value::Tensor(net.input("", tensor.dtype(), fixed(tensor.shape()), None))
        }
        cg_eval::Value::Text(text) => Value::Text(text.clone()),
        cg_eval::Value::Parts(parts) => parts.iter().map(|part| argument(net, part)).collect(),
        cg_eval::Value::Foreign(_) | cg_eval::Value::None => Value::from_iter([]),
    }
}

fn placeholder(net: &Net, value: &Value) -> cg_eval::Value {
    let tensor = |wire: Wire| Tensor::placeholder(wire.dtype, &net.fixed_shape(wire)?).ok();
    match value {
        Value::Parts(parts) => parts.iter().map(|part| placeholder(net, part)).collect(),
        _ => value.wire().and_then(tensor).map_or(cg_eval::Value::None, Into::into),
    }
}

/// The first place with a size that only the run knows, if the inputs have none. XLA compiles only for fixed sizes.
fn first_loose(core: &Core) -> Option<Span> {
    let (capacities, mut first) = (capacity::of(core), None);
    let is_loose =
        |&value: &_| text::Tensor::of(&core.function, value, &capacities).is_some_and(|it| it.sizes.contains(&None));
    core.function.body.walk(&mut |node| first = first.or(node.outputs.iter().any(is_loose).then_some(node.span)));
    first.filter(|_| !core.function.body.parameters.iter().any(is_loose))
}

fn loose_sizes(core: &Core) -> Vec<Diagnostic> {
    let help =
        "keep the size fixed and mask with `where`; a loop that a gradient passes needs a constant number of steps";
    let message = "XLA needs fixed sizes, but only the run knows a size here";
    Vec::from_iter(first_loose(core).map(|span| Diagnostic::new(Code::Unsupported, span, message).help(help)))
}

pub fn compatibility(program: &dyn Program, function: &Function) -> Compatibility {
    trace::compatibility(program, function, StableHlo, |_| Vec::new())
}

fn is_signed(dtype: DType) -> bool {
    dtype.int_range().is_some_and(|(least, _)| least < 0)
}
