//! A gradient with respect to a `var` starts after the latest loop or branch that assigns it.
//!
//! The `var` got its value earlier: inside, or before if no assignment ran. A gradient would leave out whatever else was
//! computed from that value in between, so one whose result uses any such thing is refused.

use cg_ir::{Block, Function, Global, Node, Op, ValueId, with_stack};
use cg_source::{Code, Diagnostic, ItemId, Span};

use super::demand::{Demand, Passage};
use super::site::Site;
use super::walk::Walk;
use super::{Request, asked_of, through_statements};
use crate::db::Db;
use crate::instances;

/// Where a `var` may have got the value that it has at some point.
#[derive(Clone, Copy)]
enum Origin {
    /// In an assignment that has been passed.
    Assigned,
    /// Further back, where this value holds it.
    Local(ValueId),
    Global(Global),
}

/// Goes back from a gradient through every value that its `var` may still hold.
struct Search<'a> {
    walk: Walk<'a>,
    function: &'a Function,
    /// The first loop or branch that was passed.
    join: Option<Span>,
    /// What the result asks of those values, other than through the `var`.
    bypass: Demand,
}

pub(super) fn refusal(db: &dyn Db, id: ItemId, request: &Request, site: &Site) -> Option<Diagnostic> {
    let mut search = Search::new(db, id, request.function.as_ref()?, [(request.y, Demand::Whole(Passage::Open))]);
    let mut origin = Origin::Local(request.x);
    for (depth, &(block, position)) in site.path[..=site.home].iter().enumerate().rev() {
        origin = search.back(block, position + usize::from(depth == site.home), origin)?;
    }
    let (mut join, mut bypass, mut total) = (search.join, search.bypass, search.walk.into_activity());
    while let Origin::Global(global) = origin
        && !request.is_reached_by(&bypass)
    {
        let function = instances::function(db, global.statement)?;
        let held = *function.body.results.get(global.index as usize)?;
        if join.is_none() && function.body.nodes.iter().any(|node| is_assignment(node, held)) {
            return None;
        }
        let arrived = through_statements(db, &mut total, global)?;
        if join.is_some() {
            bypass.add(&arrived);
        }
        if db.item(global.statement).is_past(db) {
            break;
        }
        let others = function.body.results.iter().copied().zip(asked_of(&total, global.statement));
        total.globals.retain(|read, _| read.statement != global.statement);
        let mut search = Search { join, bypass, ..Search::new(db, global.statement, &function, others) };
        origin = search.through(&function.body, held)?;
        (join, bypass) = (search.join, search.bypass);
        total.add(&search.walk.into_activity());
    }

    let (name, join) = (&request.name, join.filter(|_| request.is_reached_by(&bypass))?);
    let message =
        format!("the result was partly computed from `{name}` before the end of a loop or branch that assigns it");
    let help = "compute the whole result afterwards, or pass the earlier part through `stop_gradient`";
    let problem = Diagnostic::new(Code::InvalidGradient, request.at, message);
    Some(problem.label(join, format!("a gradient with respect to `{name}` starts after this")).help(help))
}

/// The globals whose values a statement may hand on, as those of `var`s that it need not have assigned.
pub(crate) fn kept_from(statement: &Function) -> impl Iterator<Item = Global> {
    let results = statement.body.results.split_last().map_or(&[][..], |(_shown, bindings)| bindings);
    results.iter().filter(|&&result| statement.type_of(result).may_hold_float()).filter_map(|&result| {
        let held = kept(statement, &statement.body, result)?;
        statement.body.nodes.iter().find_map(|node| match node.op {
            Op::Global(global) if node.outputs == [held] => Some(global),
            _ => None,
        })
    })
}

/// The value from before a block that a `var` may still have at its end, where it is `held`.
fn kept(function: &Function, block: &Block, mut held: ValueId) -> Option<ValueId> {
    for node in block.nodes.iter().rev() {
        let Some(position) = node.outputs.iter().position(|&output| output == held) else { continue };
        let kept_by = |inner: &Block| with_stack(|| kept(function, inner, inner.results[position]));
        held = match &node.op {
            Op::Global(_) => break,
            Op::If { then, otherwise } => kept_by(then).or_else(|| kept_by(otherwise))?,
            Op::For { body } | Op::While { body, .. } if !surely_steps(function, node) || kept_by(body).is_some() => {
                node.inputs[node.inputs.len() - node.outputs.len() + position]
            }
            _ => return None,
        };
    }
    Some(held)
}

fn is_assignment(node: &Node, held: ValueId) -> bool {
    node.outputs.contains(&held)
        && !matches!(node.op, Op::If { .. } | Op::For { .. } | Op::While { .. } | Op::Global(_))
}

impl<'a> Search<'a> {
    fn new(
        db: &'a dyn Db,
        id: ItemId,
        function: &'a Function,
        start: impl IntoIterator<Item = (ValueId, Demand)>,
    ) -> Search<'a> {
        Search { walk: Walk::new(db, id, function, start), function, join: None, bypass: Demand::NOTHING }
    }

    /// Goes back through a whole block, at whose end the `var` is `held`.
    fn through(&mut self, block: &Block, held: ValueId) -> Option<Origin> {
        with_stack(|| self.back(block, block.nodes.len(), Origin::Local(held)))
    }

    /// Goes back through the nodes before `end`, and through the block's parameters.
    fn back(&mut self, block: &Block, end: usize, mut origin: Origin) -> Option<Origin> {
        for node in block.nodes[..end].iter().rev() {
            match origin {
                Origin::Assigned => break,
                Origin::Local(held) if let Some(position) = node.outputs.iter().position(|&it| it == held) => {
                    self.arrive(held);
                    origin = self.definition(node, position)?;
                }
                _ => self.walk.node(node)?,
            }
        }
        if let Origin::Local(held) = origin
            && block.parameters.contains(&held)
        {
            self.arrive(held);
        }
        Some(origin)
    }

    /// The gradient ends at a value that the `var` may hold. Only the one that it is taken with respect to may be used.
    fn arrive(&mut self, held: ValueId) {
        let asked = self.walk.take(held);
        if self.join.is_some() {
            self.bypass.add(&asked);
        }
    }

    /// Goes back through the node whose output at `position` is the `var`'s value.
    fn definition(&mut self, node: &Node, position: usize) -> Option<Origin> {
        match &node.op {
            Op::Global(global) => Some(Origin::Global(*global)),
            Op::If { then, otherwise } => {
                self.join.get_or_insert(node.span);
                let arms = [self.arm(node, then, position)?, self.arm(node, otherwise, position)?];
                Some(arms.into_iter().flatten().next().map_or(Origin::Assigned, Origin::Local))
            }
            Op::For { body } | Op::While { body, .. } => {
                self.join.get_or_insert(node.span);
                let count = node.outputs.len();
                let initial = &node.inputs[node.inputs.len() - count..];
                let carried = &body.parameters[body.parameters.len() - count..];
                if self.arm(node, body, position)?.is_some() {
                    // A step may keep the value, so earlier steps may have used it too.
                    while self.walk.pass(carried, &body.results) {
                        self.through(body, body.results[position])?;
                    }
                    self.walk.pass(carried, initial);
                } else if surely_steps(self.function, node) {
                    return Some(Origin::Assigned);
                }
                self.walk.pass(&node.outputs, initial);
                Some(Origin::Local(initial[position]))
            }
            _ => Some(Origin::Assigned),
        }
    }

    /// Goes back through one block of `node`, and gives the earlier value that the `var` may keep through it. If there
    /// is none, the block's demands on earlier values are dropped.
    fn arm(&mut self, node: &Node, block: &Block, position: usize) -> Option<Option<ValueId>> {
        let start = block.results.iter().zip(&node.outputs).map(|(&result, &it)| (result, self.walk.at(it).clone()));
        let outside = self.walk.set_aside(start.collect());
        let origin = self.through(block, *block.results.get(position)?)?;
        let kept = if let Origin::Local(held) = origin { Some(held) } else { None };
        self.walk.resume(outside, kept.is_some());
        Some(kept)
    }
}

fn surely_steps(function: &Function, node: &Node) -> bool {
    let Op::For { .. } = node.op else { return false };
    let mut range = [None; 3];
    function.body.walk(&mut |other| {
        if let Op::Dim(dim) = &other.op {
            let bounds = range.iter_mut().zip(&node.inputs).filter(|(_, input)| **input == other.outputs[0]);
            bounds.for_each(|(bound, _)| *bound = dim.as_constant());
        }
    });
    matches!(range, [Some(start), Some(stop), Some(step)] if start != stop && (start < stop) == (step > 0))
}
