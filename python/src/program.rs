//! A checked source, and calls that Ctrl-C can stop.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::value::Value;
use crate::{Report, raised, reports};

/// How often a waiting thread lets Python handle its signals.
const PATIENCE: Duration = Duration::from_millis(20);
const STACK_BYTES: usize = 16 << 20;

/// Its text, its weights, a value like its output, and the error for each check.
type Module = (String, Vec<Value>, Value, Vec<Vec<Report>>);

#[pyclass(frozen)]
pub struct Program(cg_embed::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, path: PathBuf, text: Option<String>, threads: usize) -> PyResult<Program> {
        let program = py.detach(|| match text {
            Some(text) => cg_embed::Program::compile(path, &text),
            None => cg_embed::Program::open(path),
        });
        Ok(Program(program.map_err(raised)?.with_threads(threads)))
    }

    fn warnings(&self) -> Vec<Report> {
        reports(self.0.warnings())
    }

    fn port_type(&self, graph: &str, port: &str) -> Option<String> {
        self.0.port_type(graph, port).ok().map(|ty| ty.cg().to_owned())
    }

    fn ports(&self, graph: &str) -> PyResult<Vec<(String, bool)>> {
        self.0.ports(graph).map_err(raised)
    }

    fn to_stablehlo(
        &self,
        py: Python,
        graph: &str,
        arguments: Vec<(String, Value)>,
        pullbacks: usize,
    ) -> PyResult<Module> {
        let arguments = Vec::from_iter(arguments.iter().map(|(port, value)| (port.as_str(), value.0.clone())));
        let module = py.detach(|| self.0.to_stablehlo(graph, &arguments, pullbacks)).map_err(raised)?;
        let failures = module.failures.iter().map(|failure| reports(failure.diagnostics())).collect();
        Ok((module.text, module.weights.into_iter().map(Value).collect(), Value(module.output), failures))
    }

    /// Python sees a signal only on its main thread, so the call runs on another.
    fn call(&self, py: Python, graph: &str, arguments: Vec<(String, Value)>) -> PyResult<Value> {
        let fitted = arguments.iter().map(|(port, value)| Ok((port.as_str(), self.0.fit(graph, port, &value.0)?)));
        let arguments = fitted.collect::<Result<Vec<_>, _>>().map_err(raised)?;
        let stop = Arc::new(AtomicBool::new(false));
        let call = || {
            let (sender, receiver) = mpsc::channel();
            thread::scope(|scope| {
                let (flag, arguments) = (stop.clone(), &arguments);
                let run = move || _ = sender.send(self.0.call_until(graph, arguments, flag));
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
                loop {
                    match receiver.recv_timeout(PATIENCE) {
                        Ok(output) => return output.map(Value).map_err(raised),
                        Err(mpsc::RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals())
                                .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
                        }
                        // The scope passes the panic on.
                        Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(Value(().into())),
                    }
                }
            })
        };
        py.detach(call)
    }
}
