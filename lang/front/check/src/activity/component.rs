//! Gradients through a host's components. Only a call from the host binds one, so only that call can show them.

use std::sync::Arc;

use cg_ir::{Function, Global, Node, Op, PathStep, ValueId};
use cg_source::{Code, Diagnostic, ItemId, limits};
use cg_types::Type;
use rustc_hash::FxHashSet;

use super::demand::{Demand, Passage};
use super::obstacle::Cause;
use super::walk::Walk;
use crate::db::Db;
use crate::instances;

/// The first gradient that a run of `entry` would take through a component.
pub(crate) fn through_component(db: &dyn Db, entry: &Arc<Function>) -> Option<Diagnostic> {
    let (mut waiting, mut seen) = (vec![(None, entry.clone())], FxHashSet::default());
    while let Some((id, function)) = waiting.pop().filter(|_| seen.len() < limits::GENERIC_INSTANCES) {
        let mut found = None;
        function.body.walk(&mut |node| match (&node.op, id) {
            (&Op::Call { callee, .. }, _) if instances::is_instance(callee) || id.is_none() => {
                let new = seen.insert(callee).then(|| instances::function(db, callee)).flatten();
                waiting.extend(new.map(|function| (Some(callee), function)));
            }
            (Op::Derivative { path, .. }, Some(id)) if found.is_none() => {
                found = refusal(db, id, &function, node, path)
            }
            _ => {}
        });
        if found.is_some() {
            return found;
        }
    }
    None
}

fn refusal(db: &dyn Db, id: ItemId, function: &Function, node: &Node, path: &[PathStep]) -> Option<Diagnostic> {
    let walk = Walk::back_from(db, id, function, [(node.inputs[0], Demand::Whole(Passage::Open))])?;
    let whole = match global_of(function, node.inputs[1]) {
        Some(global) => super::through_statements(db, &mut walk.into_activity(), global)?,
        None => walk.at(node.inputs[1]).clone(),
    };
    let arrived = path.iter().fold(&whole, |whole, step| match step {
        PathStep::Slot(index) => whole.slot(*index),
        PathStep::Element => whole,
    });
    let Passage::Fatal(obstacle) = arrived.best() else { return None };
    let Cause::Component(_) = obstacle.cause else { return None };
    let message = format!("no gradient can be taken through {}", obstacle.cause);
    let problem = Diagnostic::new(Code::InvalidGradient, node.span, message);
    Some(problem.help("bind an impl that is written in cg, or pass its inputs through `stop_gradient`"))
}

/// The top-level binding that `value` is, if it is one.
fn global_of(function: &Function, value: ValueId) -> Option<Global> {
    let mut found = None;
    function.body.walk(&mut |node| match node.op {
        Op::Global(global) if node.outputs == [value] => found = Some(global),
        _ => {}
    });
    found
}

/// Whether a gradient goes on into the component that gave a value of this type: one that only asks for its integers,
/// as an index into a table does, ends there.
pub(super) fn enters(ty: &Type, asked: &Demand) -> bool {
    match (ty, asked) {
        (_, Demand::Whole(Passage::Fatal(_))) => true,
        (_, Demand::Whole(passage)) => *passage == Passage::Open && ty.may_hold_float(),
        (Type::List(element, _), _) => enters(element, asked),
        (Type::Record(record), Demand::Slots(slots)) => {
            record.slots.iter().zip(slots).any(|(slot, asked)| enters(&slot.ty, asked))
        }
        _ => true,
    }
}
