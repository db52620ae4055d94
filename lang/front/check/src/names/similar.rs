//! Candidates for a "did you mean", found without scanning all of a module's names.

use cg_source::Name;

use super::scope;
use crate::db::{Db, Module};

/// How many names are taken on each side, in each order.
const NEIGHBOURS: usize = 32;

/// A typo leaves the start or the end of a name intact, so the intended name sorts near it forwards or backwards.
fn keys(name: &str) -> [String; 2] {
    let lower = name.to_lowercase();
    [lower.chars().rev().collect(), lower]
}

#[salsa::tracked]
fn sorted(db: &dyn Db, module: Module) -> [Vec<(String, Name)>; 2] {
    let mut orders = [Vec::new(), Vec::new()];
    for name in scope(db, module).names.keys() {
        orders.iter_mut().zip(keys(name)).for_each(|(order, key)| order.push((key, name.clone())));
    }
    orders.iter_mut().for_each(|order| order.sort());
    orders
}

/// May contain duplicates.
pub(crate) fn similar<'db>(db: &'db dyn Db, module: Module, name: &str) -> Vec<&'db Name> {
    let around = |(order, key): (&'db Vec<(String, Name)>, String)| {
        let position = order.partition_point(|(other, _)| *other < key);
        order[position.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS).map(|(_, name)| name)
    };
    sorted(db, module).iter().zip(keys(name)).flat_map(around).collect()
}
