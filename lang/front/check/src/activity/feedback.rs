//! A gradient inside a loop sees one step of it, so it cannot reach `x` through what the loop carries.

use std::sync::Arc;

use cg_ir::{Function, Op, Program, ValueId};
use cg_source::{Code, Diagnostic, ItemId};
use cg_transform::derivative;

use super::demand::{Demand, Passage};
use super::site::Site;
use super::walk::Walk;
use super::{Request, through_statements};
use crate::db::{self, Db};
use crate::instances;

/// The error that a run would give. Expanding the gradient is exact but slow, so a walk first rules out most.
pub(super) fn refusal(db: &dyn Db, id: ItemId, request: &Request, site: &Site) -> Option<Diagnostic> {
    let has_errors = db::checked(db, db.item(request.at.item)).diagnostics.iter().any(Diagnostic::is_error);
    if has_errors || !may_feed_back(db, id, request, site)? {
        return None;
    }
    let error = *derivative::expand(request.function.as_ref()?, &[], &Checked(db)).err()?;
    (error.code == Code::Unsupported && error.at == request.at).then_some(error)
}

fn may_feed_back(db: &dyn Db, id: ItemId, request: &Request, site: &Site) -> Option<bool> {
    let (function, (home, _)) = (request.function.as_ref()?, site.path[site.home]);
    let walk_from = |start: Vec<(ValueId, Demand)>| {
        let mut walk = Walk::new(db, id, function, start);
        walk.block(home).map(|()| walk)
    };
    let mut carried = Vec::new();
    for &(block, position) in &site.path[site.home..] {
        if let Op::For { body } | Op::While { body, .. } = &block.nodes[position].op {
            carried.extend(body.parameters.iter().copied().filter(|&value| function.type_of(value).may_hold_float()));
        }
    }
    if carried.is_empty() {
        return Some(false);
    }
    let from_y = walk_from(vec![(request.y, Demand::Whole(Passage::Open))])?;
    let from_carried = walk_from(carried.into_iter().map(|value| (value, from_y.at(value).clone())).collect())?;
    let arrived = match request.global {
        None => from_carried.at(request.x).clone(),
        Some(global) => through_statements(db, &mut from_carried.into_activity(), global)?,
    };
    Some(request.is_reached_by(&arrived))
}

struct Checked<'a>(&'a dyn Db);

impl Program for Checked<'_> {
    fn function(&self, item: ItemId) -> Option<Arc<Function>> {
        let is_past = !instances::is_instance(item) && self.0.item(item).is_past(self.0);
        if is_past { None } else { instances::function(self.0, item) }
    }
}
