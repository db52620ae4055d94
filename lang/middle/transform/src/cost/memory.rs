//! The bytes of values, and how many of them a block holds at each node.

use cg_ir::{Block, Node, ValueId};
use cg_types::{Class, DType, Dim, Type};
use rustc_hash::FxHashMap;

/// Formulas are compared with this for each dim.
const TYPICAL_SIZE: i64 = 100;

/// One that only the run knows is the greater.
pub(super) fn greater(a: Dim, b: Dim) -> Dim {
    let weight =
        |dim: &Dim| super::Cost::known(dim).and_then(|it| it.evaluate(&|_| TYPICAL_SIZE).ok()).unwrap_or(i64::MAX);
    if weight(&b) > weight(&a) { b } else { a }
}

pub(super) fn width(dtype: Option<DType>) -> Dim {
    dtype.filter(|&it| it != DType::Quantised).map_or_else(Dim::wildcard, |it| (it.size() as i64).into())
}

pub(super) fn bytes(ty: &Type) -> Dim {
    if ty.as_tensor().is_some_and(|it| it.shape.is_scalar()) { 0.into() } else { total(ty, &width) }
}

/// The sum of `each` over all its elements.
pub(super) fn total(ty: &Type, each: &dyn Fn(Option<DType>) -> Dim) -> Dim {
    match ty {
        Type::Tensor(tensor) if tensor.storage.element().is(Class::Tensor) => {
            &tensor.shape.count() * &each(tensor.storage.dtype())
        }
        Type::List(element, length) => &total(element, each) * length,
        Type::Record(record) => record.slots.iter().fold(0.into(), |sum, slot| sum + &total(&slot.ty, each)),
        _ => 0.into(),
    }
}

#[derive(Default)]
pub(super) struct Lifetimes {
    /// For each node: the bytes that it makes, those that it holds as it runs, and the last node that needs what it made.
    nodes: Vec<(Dim, Dim, usize)>,
    /// The nodes whose memory each value is a view of.
    owners: FxHashMap<ValueId, Vec<usize>>,
}

impl Lifetimes {
    /// A node that has `made` nothing gives views of its inputs.
    pub fn add(&mut self, node: &Node, made: Option<Dim>, held: Dim) {
        let (at, read) =
            (self.nodes.len(), node.inputs.iter().copied().chain(node.op.blocks().flat_map(Block::captured)));
        let mut owners = Vec::from_iter(read.filter_map(|value| self.owners.get(&value)).flatten().copied());
        owners.sort_unstable();
        owners.dedup();
        owners.iter().for_each(|&owner| self.nodes[owner].2 = at);
        let is_size = matches!(node.op, cg_ir::Op::Primitive(cg_ir::Primitive::Shape(_) | cg_ir::Primitive::Size(_)));
        let owners = if made.is_some() || is_size { vec![at] } else { owners };
        self.owners.extend(node.outputs.iter().map(|&output| (output, owners.clone())));
        self.nodes.push((made.unwrap_or(0.into()), held, at));
    }

    /// The bytes that are held while each node runs.
    pub fn levels(mut self, results: &[ValueId]) -> Vec<Dim> {
        let end = self.nodes.len();
        results.iter().filter_map(|it| self.owners.get(it)).flatten().for_each(|&owner| self.nodes[owner].2 = end);
        let (mut live, mut freed, mut levels) = (Dim::from(0), vec![Dim::from(0); end + 1], Vec::new());
        for (at, (made, held, last)) in self.nodes.into_iter().enumerate() {
            levels.push(&live + &greater(made.clone(), held));
            freed[last] = &freed[last] + &made;
            live = &(&live + &made) - &freed[at];
        }
        levels
    }
}
