//! A *tape* is a list that starts empty, and to which a loop only appends one tensor of a steady shape at each step. A
//! `Loop` gives it as a stack, which takes linear time and needs no sequence.

use cg_ir::{Function, Op, ValueId};
use cg_types::Type;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Tapes {
    /// For each tape that a loop gives, what the body appends.
    pub elements: FxHashMap<ValueId, ValueId>,
    /// The outputs of the `Pack`s and `Append`s that make them.
    pub steps: FxHashSet<ValueId>,
    /// How often each value is read other than by an `Element`.
    reads: FxHashMap<ValueId, usize>,
}

impl Tapes {
    pub fn of(function: &Function) -> Tapes {
        let (mut tapes, mut makers, mut indexed) = (Tapes::default(), FxHashMap::default(), FxHashSet::default());
        function.body.walk(&mut |node| {
            let (list, others) = node.inputs.split_at(usize::from(node.op == Op::Element));
            indexed.extend(list.iter().copied());
            let read = others.iter().chain(node.op.blocks().flat_map(|block| &block.results));
            read.for_each(|&value| *tapes.reads.entry(value).or_default() += 1);
            makers.extend(matches!(node.op, Op::Pack | Op::Append).then(|| (node.outputs[0], &node.inputs[..])));
        });
        function.body.results.iter().for_each(|&result| *tapes.reads.entry(result).or_default() += 1);
        function.body.walk(&mut |node| {
            let (Op::For { body } | Op::While { body, .. }) = &node.op else { return };
            for back in 1..=node.outputs.len() {
                let [first, parameter, next, last] =
                    [&node.inputs, &body.parameters, &body.results, &node.outputs].map(|it| it[it.len() - back]);
                if let Type::List(element, _) = function.type_of(last)
                    && element.as_tensor().is_some_and(|it| !it.shape.has_wildcard())
                    && let (Some([]), Some(&[list, element])) =
                        (makers.get(&first).copied(), makers.get(&next).copied())
                    && list == parameter
                    && [first, parameter, next]
                        .iter()
                        .all(|it| tapes.reads.get(it) == Some(&1) && !indexed.contains(it))
                {
                    tapes.elements.insert(last, element);
                    tapes.steps.extend([first, next]);
                }
            }
        });
        tapes
    }

    pub fn is_read_whole(&self, tape: ValueId) -> bool {
        self.reads.contains_key(&tape)
    }
}
