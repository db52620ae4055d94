//! The functions that a run would be made of, for people to read.

use std::collections::VecDeque;
use std::sync::Arc;

use cg_ir::{Function, Program, with_stack};
use cg_source::{Diagnostic, ItemId};
use cg_types::Storage;
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::cache::SIZED_PLANS;
use crate::plan::{Action, Block, Call, Planner};
use crate::prepare::{Prepared, Use};

/// What a listing starts from.
#[derive(Clone, Copy)]
pub enum Listed<'a> {
    /// For all sizes.
    Graph(ItemId),
    Statements(&'a [ItemId]),
}

impl Machine {
    /// Each function as this machine would run it, followed by those of the calls that are left. Nothing is run.
    pub fn functions(&self, program: &dyn Program, listed: Listed) -> Result<Vec<(ItemId, Arc<Function>)>, Diagnostic> {
        let mut pending: VecDeque<(ItemId, Vec<Storage>, Use)> = match listed {
            Listed::Graph(graph) => [(graph, Vec::new(), Use::Called(Vec::new()))].into(),
            Listed::Statements(statements) => statements.iter().map(|&it| (it, Vec::new(), Use::Outermost)).collect(),
        };
        let (mut functions, mut seen) = (Vec::new(), FxHashMap::<_, Vec<Use>>::default());
        while let Some((item, storages, used)) = pending.pop_front() {
            let Some(function) = program.function(item) else { continue };
            let function = self.prepared(program, &function, &storages, &used).map_err(|error| *error)?;
            visit_calls(&Planner::new(&self.context, &function, &storages).plan(&[]).body, &mut |call| {
                let uses = seen.entry((call.callee, call.storages.clone())).or_default();
                let used = match program.function(call.callee) {
                    Some(callee) if self.cache.optimises && uses.len() < SIZED_PLANS => {
                        Use::called(&callee, &call.known)
                    }
                    _ => Use::Called(Vec::new()),
                };
                if !uses.contains(&used) {
                    uses.push(used.clone());
                    pending.push_back((call.callee, call.storages.clone(), used));
                }
            });
            functions.push((item, function));
        }
        Ok(functions)
    }

    /// A function as it will run, for one that is not worth keeping.
    pub(crate) fn prepared(
        &self,
        program: &dyn Program,
        function: &Arc<Function>,
        storages: &[Storage],
        used: &Use,
    ) -> Result<Arc<Function>, Box<Diagnostic>> {
        let expansion = Prepared::expanded(function, storages, program)?;
        let function = expansion.as_ref().map_or(function, |expansion| &expansion.function);
        let used = if self.cache.optimises { used } else { &Use::AsWritten };
        Ok(Prepared::to_run(function, storages, used, program, &self.context).function)
    }
}

fn visit_calls(block: &Block, visit: &mut impl FnMut(&Call)) {
    for step in &block.steps {
        match &step.action {
            Action::Call(call) => visit(call),
            Action::For(body) => with_stack(|| visit_calls(body, visit)),
            Action::If { then: first, otherwise: second } | Action::While { condition: first, body: second } => {
                with_stack(|| [first, second].into_iter().for_each(|inner| visit_calls(inner, visit)));
            }
            Action::Compute(_) | Action::Effect(_) | Action::Global(_) => {}
        }
    }
}
