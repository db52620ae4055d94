//! How many elements each list of a core needs room for. The states that a list passes through share one capacity.

use cg_ir::{Block, Function, Op, ValueId, with_stack};
use cg_transform::net::{Core, Parameter};
use cg_types::Type;
use rustc_hash::FxHashMap;

use super::lower::{APPEND, LIST, REPLACE};

/// A list that has none is a tensor that grows.
pub type Capacities = FxHashMap<ValueId, i64>;

pub fn of(Core { function: core, parameters, .. }: &Core) -> Capacities {
    let count =
        |(&value, parameter): (&ValueId, &Parameter)| Some((value, parameter.value.as_ref()?.item()?.to_f64() as i64));
    let counts = core.body.parameters.iter().zip(parameters).filter_map(count).collect();
    let mut walk = Walk { core, counts, lengths: FxHashMap::default(), leaders: FxHashMap::default() };
    walk.block(&core.body);
    let mut needs = FxHashMap::<ValueId, Option<i64>>::default();
    for (&list, &length) in &walk.lengths {
        let is_fixed = matches!(core.type_of(list), Type::List(element, _) if element.as_tensor().is_some_and(|it| it.shape.constants().is_some()));
        let need = needs.entry(walk.leader(list)).or_insert(Some(1));
        *need = need.zip(length.filter(|_| is_fixed)).map(|(a, b)| a.max(b));
    }
    walk.lengths.keys().filter_map(|&list| Some((list, needs[&walk.leader(list)]?))).collect()
}

struct Walk<'a> {
    core: &'a Function,
    /// The constant scalars.
    counts: FxHashMap<ValueId, i64>,
    /// The most elements that each list may hold; `None` for no bound.
    lengths: FxHashMap<ValueId, Option<i64>>,
    /// A union-find forest.
    leaders: FxHashMap<ValueId, ValueId>,
}

impl Walk<'_> {
    fn leader(&self, list: ValueId) -> ValueId {
        std::iter::successors(Some(list), |list| self.leaders.get(list).copied()).last().unwrap_or(list)
    }

    /// Says that `list` is a later state of `earlier`.
    fn follows(&mut self, list: ValueId, earlier: ValueId, length: Option<i64>) {
        let (own, other) = (self.leader(list), self.leader(earlier));
        self.leaders.extend((own != other).then_some((own, other)));
        self.lengths.insert(list, length);
    }

    fn block(&mut self, block: &Block) {
        for node in &block.nodes {
            match &node.op {
                Op::Composite { composite, .. } if composite.name == LIST => {
                    let rows = self.core.type_of(node.inputs[0]).as_tensor().and_then(|it| it.shape.dims());
                    self.lengths.insert(node.outputs[0], rows.and_then(|sizes| sizes[0].as_constant()));
                }
                Op::Composite { composite, .. } if composite.name == APPEND || composite.name == REPLACE => {
                    let length = self.lengths.get(&node.inputs[0]).copied().flatten();
                    self.follows(
                        node.outputs[0],
                        node.inputs[0],
                        length.map(|it| it + i64::from(composite.name == APPEND)),
                    );
                }
                Op::If { then, otherwise } => {
                    [then, otherwise].into_iter().for_each(|arm| with_stack(|| self.block(arm)));
                    for (at, &output) in node.outputs.iter().enumerate() {
                        let [a, b] = [then, otherwise].map(|arm| arm.results[at]);
                        let Some((&first, &second)) = self.lengths.get(&a).zip(self.lengths.get(&b)) else { continue };
                        [a, b]
                            .into_iter()
                            .for_each(|arm| self.follows(output, arm, first.zip(second).map(|(a, b)| a.max(b))));
                    }
                }
                Op::For { body } | Op::While { body, .. } => with_stack(|| self.repetition(node, body)),
                _ => {}
            }
        }
    }

    /// A first step fills a list that is set anew, as that for a `return` is. A second shows how much each one grows.
    /// A third, from the longest that it can then be, confirms that.
    fn repetition(&mut self, node: &cg_ir::Node, body: &Block) {
        let carried = |all: &[ValueId], at: usize| all[all.len() - node.outputs.len() + at];
        let lists =
            Vec::from_iter((0..node.outputs.len()).filter(|&at| self.lengths.contains_key(&carried(&node.inputs, at))));
        let places = |at| [&node.inputs, &body.parameters, &body.results].map(|all| carried(all, at));
        let growth = |this: &Self, at| {
            Some((this.lengths.get(&places(at)[2]).copied()?? - this.lengths[&places(at)[1]]?).max(0))
        };
        lists
            .iter()
            .map(|&at| places(at))
            .for_each(|[first, before, _]| self.follows(before, first, self.lengths[&first]));
        self.block(body);
        if lists.iter().any(|&at| growth(self, at) != Some(0)) {
            for &at in &lists {
                let before = places(at)[1];
                self.lengths
                    .insert(before, self.lengths[&before].zip(growth(self, at)).map(|(own, added)| own + added));
            }
            self.block(body);
        }
        let growths = Vec::from_iter(lists.iter().map(|&at| growth(self, at)));
        for (&at, &growth) in lists.iter().zip(&growths) {
            let before = places(at)[1];
            let added =
                growth.and_then(|it| if it == 0 { Some(0) } else { it.checked_mul((self.steps(node)? - 1).max(0)) });
            self.lengths.insert(before, self.lengths[&before].zip(added).map(|(own, added)| own + added));
        }
        if growths.iter().any(|&growth| growth != Some(0)) {
            self.block(body);
        }
        for (&at, expected) in lists.iter().zip(growths) {
            let [_, before, after] = places(at);
            let length = self.lengths[&before].filter(|_| growth(self, at).is_some_and(|it| Some(it) <= expected));
            [before, after].into_iter().for_each(|state| self.follows(node.outputs[at], state, length));
        }
    }

    fn steps(&self, node: &cg_ir::Node) -> Option<i64> {
        self.counts.get(node.inputs.get(1)?).copied().filter(|_| matches!(node.op, Op::For { .. }))
    }
}
