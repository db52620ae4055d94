//! The plans made so far, for each function, its element types and its sizes.

use std::sync::Arc;

use cg_ir::derivative::{self, Expansion};
use cg_ir::{Function, Program, ValueId};
use cg_kernels::Context;
use cg_source::Diagnostic;
use cg_types::Storage;
use rustc_hash::FxHashMap;

use crate::held::Held;
use crate::plan::{Argument, Known, Plan, Planner};

/// Once an instance has this many plans, other sizes share one that assumes nothing. So sizes that never repeat cost
/// neither memory nor planning.
const SIZED_PLANS: usize = 16;

/// A function is known by its address, so one that is edited is simply another.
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
    expansion: Option<Expansion>,
    constants: FxHashMap<ValueId, Held>,
    plans: Vec<(Vec<Option<Known>>, Arc<Plan>)>,
}

impl Instance {
    fn is_current(&self, program: &dyn Program) -> bool {
        let mut consulted = self.expansion.iter().flat_map(|expansion| &expansion.consulted);
        consulted.all(|(item, then)| program.function(*item).is_some_and(|now| Arc::ptr_eq(&now, then)))
    }
}

impl Cache {
    pub fn new(optimises: bool) -> Cache {
        Cache { optimises, functions: FxHashMap::default(), survivors: 0 }
    }

    /// `known` has an entry for each parameter.
    pub fn plan(
        &mut self,
        context: &Context,
        program: &dyn Program,
        function: &Arc<Function>,
        storages: &[Storage],
        known: &[Option<Known>],
    ) -> Result<Arc<Plan>, Box<Diagnostic>> {
        self.sweep();
        let entry = (self.functions.entry(Arc::as_ptr(function).addr()))
            .or_insert_with(|| Entry { function: function.clone(), instances: FxHashMap::default() });
        if !entry.instances.get(storages).is_some_and(|instance| instance.is_current(program)) {
            let expansion = derivative::expand(function, storages, program)?;
            entry
                .instances
                .insert(storages.to_vec(), Instance { expansion, constants: FxHashMap::default(), plans: Vec::new() });
        }
        let instance = entry.instances.get_mut(storages).expect("just seen to");
        let function = instance.expansion.as_ref().map_or(&**function, |expansion| &expansion.function);
        let is_full = instance.plans.len() >= SIZED_PLANS;
        let fits = |assumed: &[Option<Known>]| assumed == known || (is_full && assumed.iter().all(Option::is_none));
        if let Some((_, plan)) = instance.plans.iter().find(|(assumed, _)| fits(assumed)) {
            return Ok(plan.clone());
        }
        let assumed = if is_full { vec![None; known.len()] } else { known.to_vec() };
        let arguments = assumed.iter().map(|known| Argument::Parameter(known.as_ref().and_then(Known::to_held)));
        let plan = Arc::new(
            Planner::new(context, self.optimises, function, storages, &mut instance.constants).plan(arguments),
        );
        instance.plans.push((assumed, plan.clone()));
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
