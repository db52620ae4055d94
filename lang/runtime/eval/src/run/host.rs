//! Calls of the graphs that a host has written.

use cg_ir::HostGraph;
use cg_types::{Dim, Shape, Substitution, Type, VarKind};

use super::{Frame, Run};
use crate::HostCall;
use crate::failure::Outcome;
use crate::held::Held;
use crate::plan::Operand;

impl Run<'_> {
    /// `types` are those of the ports, and then that of the output.
    pub(super) fn host(
        &mut self,
        graph: &HostGraph,
        types: &[Type],
        inputs: &[Operand],
        frame: &mut Frame,
    ) -> Outcome<Held> {
        let (sizes, ports) = inputs.split_at(graph.sizes.len());
        let mut known = Substitution::default();
        for (var, size) in graph.sizes.iter().zip(sizes) {
            if var.kind == VarKind::Run {
                let run = frame.peek(size).clone().into_tensor()?.to_vec::<i64>();
                known.runs.insert(var.clone(), Shape::of(run.into_iter().map(Dim::from)));
            } else {
                known.dims.insert(var.clone(), Dim::from(frame.peek(size).int()?));
            }
        }
        let inputs = ports.iter().zip(types).map(|(port, ty)| (frame.read(port).into_value(), known.ty(ty))).collect();
        self.console
            .host(HostCall { graph, inputs, output: known.ty(&types[ports.len()]), sizes: known })
            .map(Held::from)
    }
}
