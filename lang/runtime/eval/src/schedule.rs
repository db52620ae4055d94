//! Which statements read which globals: what has to run first, and when a value can go.

use cg_ir::{Function, Global, Op, Program};
use cg_source::ItemId;
use cg_transform::derivative::History;
use rustc_hash::FxHashSet;

/// One statement of a script, with the globals that no later one reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheduled {
    pub statement: ItemId,
    /// Only the statement itself reads these, so it may change them in place.
    pub(crate) handed_over: Vec<Global>,
    pub(crate) dropped: Vec<Global>,
}

/// For running statements once each, in this order, with nothing to read their globals afterwards.
pub fn schedule(program: &dyn Program, statements: &[ItemId]) -> Vec<Scheduled> {
    let mut read_later = FxHashSet::default();
    // The script's own statements run in order anyway, so their reads do not count as those of later statements.
    let mut visited: FxHashSet<ItemId> = statements.iter().copied().collect();
    let mut scheduled = Vec::with_capacity(statements.len());
    let mut history = History::new(program);
    for &statement in statements.iter().rev() {
        let function = program.function(statement);
        let defined = function.as_ref().map_or(0, |function| function.body.results.len().saturating_sub(1) as u32);
        let defined = (0..defined).map(|index| Global { statement, index });
        let mut dropped: Vec<Global> = defined.filter(|global| !read_later.contains(global)).collect();

        let own = function.map(|function| Uses::of(&function)).unwrap_or_default();
        let mut pending: Vec<ItemId> = own.items().collect();
        while let Some(item) = pending.pop() {
            if visited.insert(item)
                && let Some(function) = program.function(item)
            {
                let uses = Uses::of(&function);
                pending.extend(uses.items());
                dropped.extend(uses.globals.into_iter().filter(|&global| read_later.insert(global)));
            }
        }
        dropped.extend(history.replay_inputs(statement).into_iter().filter(|&global| read_later.insert(global)));
        let handed_over = own.globals.into_iter().filter(|&global| read_later.insert(global)).collect();
        scheduled.push(Scheduled { statement, handed_over, dropped });
    }
    scheduled.reverse();
    scheduled
}

/// The statements to run so that `wanted` exists, each after those that it reads.
pub(crate) fn prerequisites(program: &dyn Program, wanted: Global, exists: impl Fn(&Global) -> bool) -> Vec<ItemId> {
    enum Task {
        Statement(ItemId),
        Graph(ItemId),
        Run(ItemId),
    }
    let (mut order, mut visited) = (Vec::new(), FxHashSet::default());
    let mut tasks = vec![Task::Statement(wanted.statement)];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Run(statement) => order.push(statement),
            Task::Statement(item) | Task::Graph(item) if visited.insert(item) => {
                if matches!(task, Task::Statement(_)) {
                    tasks.push(Task::Run(item));
                }
                let uses = program.function(item).map(|function| Uses::of(&function)).unwrap_or_default();
                tasks.extend(uses.callees.into_iter().rev().map(Task::Graph));
                let missing = uses.globals.into_iter().rev().filter(|global| !exists(global));
                tasks.extend(missing.map(|global| Task::Statement(global.statement)));
            }
            _ => {}
        }
    }
    order
}

/// What a function names directly, with repeats.
#[derive(Default)]
struct Uses {
    globals: Vec<Global>,
    callees: Vec<ItemId>,
}

impl Uses {
    fn of(function: &Function) -> Uses {
        let mut uses = Uses::default();
        function.body.walk(&mut |node| match node.op {
            Op::Global(global) => uses.globals.push(global),
            Op::Call { callee, .. } => uses.callees.push(callee),
            _ => {}
        });
        uses
    }

    fn items(&self) -> impl Iterator<Item = ItemId> {
        self.callees.iter().copied().chain(self.globals.iter().map(|global| global.statement))
    }
}
