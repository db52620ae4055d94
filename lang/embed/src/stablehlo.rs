//! A call as StableHLO, for a host that runs it on XLA.

use cg_driver::with_deep_stack;
use cg_source::{Code, Diagnostic};
use cg_types::{Storage, Type};

use crate::exchange::lift;
use crate::fit::port_type;
use crate::{Error, Program, Value};

/// A module for one call, at the sizes of its arguments.
///
/// Its function `main` takes the `weights`, and then the tensors of the arguments in the order in which they were given.
/// It gives the tensors of `output` in order, and then an `i32`: 0, or one more than a position in `failures`.
#[derive(Debug)]
#[non_exhaustive]
pub struct StableHlo {
    /// In MLIR's syntax.
    pub text: String,
    /// The large constants that the graph reads.
    pub weights: Vec<Value>,
    /// Like the call's output. Its tensors have the right types and shapes, and hold zeros.
    pub output: Value,
    /// The error that each check stands for.
    pub failures: Vec<Error>,
}

impl Program {
    /// Checks a call as [`check`](Program::check) does, and gives it as StableHLO. Of a tensor among the arguments, only
    /// the type counts, unless its port is a `dim`. Each is [fitted](Program::fit), and one of 32 bits may stand for a
    /// port's type of 64, as it does in JAX.
    ///
    /// Each of `pullbacks` makes the function one that also takes a cotangent for each float that it gave, and gives a
    /// tuple with a cotangent for each float that it took.
    pub fn to_stablehlo(&self, graph: &str, arguments: &[(&str, Value)], pullbacks: usize) -> Result<StableHlo, Error> {
        with_deep_stack(|| {
            let mut compiler = self.compiler();
            let signature = compiler.graph(graph)?;
            let fitted = |(name, value): &(&str, Value)| value.fitted(port_type(&signature, name), true);
            let arguments = Vec::from_iter(arguments.iter().map(|argument| (argument.0, fitted(argument))));
            let (function, parameters) = compiler.call(graph, &arguments)?;
            let analysis = compiler.analysis();
            let error = |all: Vec<Diagnostic>| {
                let located = all.into_iter().map(|it| analysis.locate_diagnostic(it)).collect();
                Error::of_driver(cg_driver::Error::Diagnostics(located))
            };
            let call =
                cg_export::stablehlo::call(analysis, &signature, &function, &parameters, pullbacks).map_err(error)?;
            let weight = |(_, tensor): &(String, cg_tensor::Tensor)| {
                lift(tensor.clone().into(), &Type::scalar(Storage::Element(tensor.dtype())), self.id())
            };
            let failure = |(check, span): &(String, _)| error(vec![Diagnostic::new(Code::FailedCheck, *span, check)]);
            Ok(StableHlo {
                text: call.module.text(None),
                weights: call.module.weights.iter().map(weight).collect(),
                output: lift(call.output, &call.ty, self.id()),
                failures: call.module.checks.iter().map(failure).collect(),
            })
        })
    }

    /// The names of a graph's input ports in order, each with whether it is a `dim`.
    pub fn ports(&self, graph: &str) -> Result<Vec<(String, bool)>, Error> {
        Ok(self.compiler().graph(graph)?.ports.iter().map(|port| (port.name.to_string(), port.dim.is_some())).collect())
    }
}
