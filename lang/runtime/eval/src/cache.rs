//! The plans made so far, for each function, its element types and its sizes.

use std::sync::Arc;

use cg_ir::{Function, Program};
use cg_kernels::Context;
use cg_source::Diagnostic;
use cg_types::Storage;
use rustc_hash::FxHashMap;

use crate::plan::{Plan, Planner};
use crate::prepare::{Consulted, Prepared, Use};

/// Once an instance has this many plans, other sizes share one that assumes nothing. So sizes that never repeat cost
/// neither memory nor planning.
pub(crate) const SIZED_PLANS: usize = 8;

/// Keyed by the function's address, so an edited function gets a new entry.
pub(crate) struct Cache {
    pub optimises: bool,
    functions: FxHashMap<usize, Entry>,
    /// How many functions the last sweep left.
    survivors: usize,
}

struct Entry {
    /// Keeps the address from being reused.
    function: Arc<Function>,
    instances: FxHashMap<Vec<Storage>, Instance>,
}

struct Instance {
    /// What runs in place of a function that takes derivatives.
    expansion: Option<Prepared>,
    plans: Vec<(Use, Consulted, Arc<Plan>)>,
}

impl Cache {
    pub fn new(optimises: bool) -> Cache {
        Cache { optimises, functions: FxHashMap::default(), survivors: 0 }
    }

    pub fn plan(
        &mut self,
        context: &Context,
        program: &dyn Program,
        function: &Arc<Function>,
        storages: &[Storage],
        mut used: Use,
    ) -> Result<Arc<Plan>, Box<Diagnostic>> {
        self.sweep();
        let entry = (self.functions.entry(Arc::as_ptr(function).addr()))
            .or_insert_with(|| Entry { function: function.clone(), instances: FxHashMap::default() });
        let is_current = |instance: &Instance| instance.expansion.iter().all(|it| it.consulted.is_current(program));
        if !entry.instances.get(storages).is_some_and(is_current) {
            let expansion = Prepared::expanded(function, storages, program)?;
            entry.instances.insert(storages.to_vec(), Instance { expansion, plans: Vec::new() });
        }
        let Instance { expansion, plans } = entry.instances.get_mut(storages).expect("just seen to");
        if !self.optimises {
            used = Use::AsWritten;
        } else if matches!(used, Use::Called(_)) && plans.len() >= SIZED_PLANS && plans.iter().all(|it| it.0 != used) {
            used = Use::Called(Vec::new());
        }
        match plans.iter().find(|(own, ..)| *own == used) {
            Some((_, consulted, plan)) if consulted.is_current(program) => return Ok(plan.clone()),
            Some(_) => plans.clear(),
            None => {}
        }
        let function = expansion.as_ref().map_or(function, |expansion| &expansion.function);
        let prepared = Prepared::to_run(function, storages, &used, program, context);
        let plan = Arc::new(Planner::new(context, &prepared.function, storages).plan(&[]));
        plans.push((used, prepared.consulted, plan.clone()));
        Ok(plan)
    }

    /// Forgets the functions that nothing else holds, each time that their number has doubled.
    fn sweep(&mut self) {
        if self.functions.len() > 2 * self.survivors {
            self.functions.retain(|_, entry| Arc::strong_count(&entry.function) > 1);
            self.survivors = self.functions.len();
        }
    }
}
