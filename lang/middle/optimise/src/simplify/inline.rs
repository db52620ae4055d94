//! Puts the body of a graph in the place of its call, within bounds: a tree of calls can be exponentially larger than
//! its source.

use std::sync::Arc;

use cg_ir::{Function, Inlined, Op, Program, ValueId, with_stack};
use cg_source::ItemId;
use cg_transform::derivative;
use cg_types::Storage;
use rustc_hash::FxHashMap;

use super::{Simplifier, Source};

/// The most values that one call may add, counting those of the calls in it.
const WEIGHT: usize = 20_000;
/// The most values that a call may add if it runs only once.
const FLEETING_WEIGHT: usize = 100;
/// No call is inlined in a function that has this many values.
const VALUES: usize = 200_000;
/// The most calls that are inlined one within another.
pub const INLINED_DEPTH: usize = 16;
/// About how many times larger a function is once its derivatives are expanded.
const DERIVATIVE_GROWTH: usize = 4;

pub struct Callees<'a> {
    program: &'a dyn Program,
    /// `None` for one that is too large or too deep, or has errors.
    weights: FxHashMap<ItemId, Option<usize>>,
    /// With their derivatives expanded. `None` if that is an error, which is for the call to report.
    bodies: FxHashMap<(ItemId, Vec<Storage>), Option<Arc<Function>>>,
    pub consulted: Vec<(ItemId, Arc<Function>)>,
}

impl<'a> Callees<'a> {
    pub fn new(program: &'a dyn Program) -> Callees<'a> {
        Callees { program, weights: FxHashMap::default(), bodies: FxHashMap::default(), consulted: Vec::new() }
    }

    fn weight(&mut self, item: ItemId, depth: usize) -> Option<usize> {
        if let Some(&weight) = self.weights.get(&item) {
            return weight;
        }
        let function = self.program.function(item).filter(|_| depth < INLINED_DEPTH)?;
        let (mut weight, mut growth) = (Some(function.types.len()), 1);
        function.body.walk(&mut |node| match node.op {
            Op::Call { callee, .. } => {
                let add = |weight: usize| Some(weight + with_stack(|| self.weight(callee, depth + 1))?);
                weight = weight.filter(|&weight| weight <= WEIGHT).and_then(add);
            }
            Op::Derivative { .. } => growth = DERIVATIVE_GROWTH,
            _ => {}
        });
        let weight = weight.map(|weight| weight * growth).filter(|&weight| weight <= WEIGHT);
        self.weights.insert(item, weight);
        weight
    }

    fn body(&mut self, item: ItemId, storages: &[Storage]) -> Option<Arc<Function>> {
        let expand = || {
            let function = self.program.function(item)?;
            self.consulted.push((item, function.clone()));
            Some(derivative::expand(&function, storages, self.program).ok()?.map_or(function, |expansion| {
                self.consulted.extend(expansion.consulted);
                Arc::new(expansion.function)
            }))
        };
        self.bodies.entry((item, storages.to_vec())).or_insert_with(expand).clone()
    }
}

impl Simplifier<'_, '_> {
    /// Gives the results of the inlined call, or `None` if it stays a call.
    pub(super) fn inline(&mut self, item: ItemId, storages: &[Storage], arguments: &[ValueId]) -> Option<Vec<ValueId>> {
        let depth = Inlined::chain(&self.inlined).count();
        let most = if self.is_fleeting { FLEETING_WEIGHT } else { WEIGHT };
        if depth >= INLINED_DEPTH || self.values.count() > VALUES || self.callees.weight(item, depth)? > most {
            return None;
        }
        let callee = self.callees.body(item, storages)?;
        let source = &mut Source::new(&callee, storages);
        for (&parameter, &argument) in callee.body.parameters.iter().zip(arguments) {
            self.bind_retyped(source, parameter, argument);
        }
        let (name, is_generic, outer) = (callee.name.clone(), !storages.is_empty(), self.inlined.clone());
        let call = Inlined { name, span: self.span, is_generic, is_backward: self.is_backward, outer };
        let outer = self.call.replace(Arc::new(call));
        let results = self.splice(source, &callee.body);
        self.call = outer;
        Some(results)
    }
}
