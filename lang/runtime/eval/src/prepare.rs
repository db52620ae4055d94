//! From a function as it was checked to the function that is planned.

use std::sync::Arc;

use cg_ir::{Function, Program};
use cg_kernels::Context;
use cg_optimise::Subject;
use cg_source::{Diagnostic, ItemId};
use cg_transform::derivative;
use cg_types::Storage;

use crate::plan::Known;

/// A function with its derivatives expanded, and perhaps optimised.
pub(crate) struct Prepared {
    pub function: Arc<Function>,
    pub consulted: Consulted,
}

/// The other functions that one was made from. It is out of date once one of them has changed.
#[derive(Default)]
pub(crate) struct Consulted(Vec<(ItemId, Arc<Function>)>);

/// How a function is run, which is what it is optimised for.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Use {
    /// As a statement, a test or an entry.
    Outermost,
    /// In a call, with the sizes that are known among its leading arguments.
    Called(Vec<Option<Known>>),
    /// With no optimisation.
    AsWritten,
}

impl Use {
    /// `known` has what is known of each argument. Only sizes count, as other numbers seldom repeat.
    pub fn called(function: &Function, known: &[Option<Known>]) -> Use {
        let is_size = |parameter| function.sizes.iter().any(|(_, holder)| holder == parameter);
        let size = |(parameter, known): (_, &Option<Known>)| known.as_ref().filter(|_| is_size(parameter)).cloned();
        let mut sizes: Vec<_> = function.body.parameters.iter().zip(known).map(size).collect();
        sizes.truncate(sizes.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        Use::Called(sizes)
    }
}

impl Prepared {
    /// `None` if it takes no derivative.
    pub fn expanded(
        function: &Function,
        storages: &[Storage],
        program: &dyn Program,
    ) -> Result<Option<Prepared>, Box<Diagnostic>> {
        let expansion = derivative::expand(function, storages, program)?;
        Ok(expansion.map(|it| Prepared { function: Arc::new(it.function), consulted: Consulted(it.consulted) }))
    }

    /// `function` takes no derivative.
    pub fn to_run(
        function: &Arc<Function>,
        storages: &[Storage],
        used: &Use,
        program: &dyn Program,
        context: &Context,
    ) -> Prepared {
        let known = match used {
            Use::AsWritten => return Prepared { function: function.clone(), consulted: Consulted::default() },
            Use::Outermost => Vec::new(),
            Use::Called(known) => known.iter().map(|known| known.as_ref().and_then(Known::to_tensor)).collect(),
        };
        let subject = Subject { function, storages, known: &known, is_outermost: *used == Use::Outermost };
        let optimised = cg_optimise::optimise(subject, program, context);
        Prepared { function: Arc::new(optimised.function), consulted: Consulted(optimised.consulted) }
    }
}

impl Consulted {
    pub fn is_current(&self, program: &dyn Program) -> bool {
        self.0.iter().all(|(item, then)| program.function(*item).is_some_and(|now| Arc::ptr_eq(&now, then)))
    }
}
