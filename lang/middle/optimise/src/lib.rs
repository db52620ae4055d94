//! Rewrites the IR so that it runs faster. Internal to cg, with no stable API.
//!
//! No pass changes a result beyond rounding, or removes a NaN, an effect or a failure, and none touches a node that is
//! marked `nofold`. Each takes time in proportion to the function, for they run whenever one is planned.

mod dead;
mod effects;
mod fuse;
mod hoist;
mod scoped;
mod shapes;
mod share;
mod simplify;
mod values;

use std::sync::Arc;

use cg_ir::{Block, Function, Program};
use cg_kernels::{Context, Tensor};
use cg_source::ItemId;
use cg_types::Storage;
pub use simplify::INLINED_DEPTH;
use values::Values;

/// A function with no derivative left in it, and what is known of how it will run.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub function: &'a Function,
    /// One for each of its storage variables.
    pub storages: &'a [Storage],
    /// The values of its leading parameters, where they are known.
    pub known: &'a [Option<Tensor>],
    /// Whether it is a statement or an entry. Those come and go, so they leave large graphs to plans that last.
    pub is_outermost: bool,
}

pub struct Optimised {
    /// It has the same parameters and results, and no storage variable.
    pub function: Function,
    /// It was made from these, and so is out of date once one of them has changed.
    pub consulted: Vec<(ItemId, Arc<Function>)>,
}

/// The result is for the kernels of `context`.
pub fn optimise(subject: Subject, program: &dyn Program, context: &Context) -> Optimised {
    let mut values = Values::new(context);
    let (mut body, consulted) = simplify::simplify(subject, program, &mut values);
    let verify = |body: &Block, values: &Values, pass| cg_ir::verify(body, values.types(), pass);
    verify(&body, &values, "simplify");
    dead::remove(&mut body, &values);
    verify(&body, &values, "dead");
    hoist::invariants(&mut body, &values);
    verify(&body, &values, "hoist");
    share::subexpressions(&mut body, &values);
    verify(&body, &values, "share");
    if !context.is_reference() {
        fuse::fuse(&mut body, &mut values);
        verify(&body, &values, "fuse");
    }
    Optimised { function: values.into_function(subject.function.name.clone(), body), consulted }
}
