//! A product with a quantised weight reads its codes with `MatMulNBits`. The steps that decode it are then dropped,
//! unless something else needs them.

use std::cell::RefCell;

use cg_ir::{Primitive, Reduction};
use cg_transform::net::Layout;
use cg_types::{DType, Dim};
use rustc_hash::FxHashMap;

use super::{Lowering, Wire, int};
use crate::expand::{Coded, Decoding};

/// By the wire of their decoded values.
pub type Quantised = RefCell<FxHashMap<Wire, Coded>>;

impl Lowering<'_> {
    /// `table[positions]` for a quantised table, of which only those rows are decoded.
    pub(super) fn quantised_rows(
        &self,
        table: Wire,
        rows: &Primitive,
        positions: &[Wire],
        shape: &[Dim],
    ) -> Option<Wire> {
        let coded = *self.quantised.borrow().get(&table)?;
        let [positions] = positions else { return None };
        let positions = self.flatten(*positions);
        let pick = |all: Wire| self.apply(rows.clone(), &[all, positions], all.dtype);
        let picked =
            Coded { codes: pick(coded.codes), scales: pick(coded.scales), offsets: coded.offsets.map(pick), ..coded };
        Some(self.decoded(picked, shape))
    }

    /// `x @ turned`, where that is the transpose of a quantised matrix.
    pub(super) fn quantised_product(&self, x: Wire, turned: Wire, shape: &[Dim]) -> Option<Wire> {
        let (swap, inputs) = self.definition(turned)?;
        let coded = *self.quantised.borrow().get(inputs.first()?)?;
        let sizes = cg_types::Shape::of(self.shape(inputs[0]));
        swap.permutation(&sizes).filter(|order| order == &[1, 0])?;
        let [columns, depth] = sizes.constants()?[..] else { return None };
        let attributes = [int("K", depth), int("N", columns), int("bits", coded.bits), int("block_size", coded.block)];
        let output = vec![Layout::tensor(DType::F32, shape.to_vec())];
        let product = self.node("com.microsoft.MatMulNBits", &[x, coded.codes, coded.scales], &attributes, output)[0];
        let Some(offsets) = coded.offsets else { return Some(product) };
        let blocks = [depth / coded.block, coded.block].map(|size| Dim::from(size as i64));
        let blocks = self.reshape(x, &[&self.shape(x)[..x.rank - 1], &blocks].concat());
        let sums = self.reduce(Reduction::Sum, blocks, &[x.rank], false);
        Some(self.add(product, self.matmul(sums, self.swap(offsets, 0, 1))))
    }
}
