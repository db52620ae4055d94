//! Quantised weights. Each becomes its codes and scales, and the steps that decode them to `f32`. A product reads the
//! codes with `MatMulNBits`, and the steps are then dropped unless something else needs them.

use std::cell::RefCell;

use cg_ir::{Primitive, Reduction, ops};
use cg_tensor::blocks::{self, Format, GROUP, Group};
use cg_tensor::{Tensor, with_format};
use cg_transform::net::Layout;
use cg_types::{BlockFormat, DType, Dim};
use rustc_hash::FxHashMap;

use super::{Lowering, Wire, int};

/// By the wire of their decoded values.
pub type Quantised = RefCell<FxHashMap<Wire, Coded>>;

#[derive(Clone, Copy)]
pub struct Coded {
    /// `u8[rows, blocks, bytes]`, around a zero point of half their range.
    codes: Wire,
    /// `f32[rows, blocks]`, as are the offsets.
    scales: Wire,
    offsets: Option<Wire>,
    bits: usize,
    block: usize,
}

/// The bits that its codes fit, what brings them around zero, and the elements that share a scale.
fn coding(format: BlockFormat) -> (usize, i16, usize) {
    use BlockFormat::*;
    match format {
        Q4_0 => (4, 0, GROUP),
        Q4_1 | Q4K => (4, 8, GROUP),
        Q2K | Q3K => (4, 0, GROUP / 2),
        Q5_0 | Q5_1 | Q5K | Q8_0 => (8, 0, GROUP),
        Q6K => (8, 0, GROUP / 2),
    }
}

fn groups<'a, F: Format>(rows: impl Iterator<Item = &'a [u8]>) -> Vec<Group> {
    let count = |row: &[u8]| row.len() / F::FORMAT.bytes() * F::FORMAT.elements() / GROUP;
    rows.flat_map(|row| (0..count(row)).map(|at| blocks::group_at::<F>(row, at, blocks::halves()))).collect()
}

impl Lowering<'_> {
    /// The `f32` values of a quantised tensor.
    pub fn quantised_weight(&self, name: &str, tensor: &Tensor) -> Option<Wire> {
        let format = tensor.format()?;
        let Some(rows) = tensor.block_rows() else {
            let turned = tensor.clone().transposed();
            let _ = turned.block_rows()?;
            return Some(self.apply(
                Primitive::Transpose(ops::Transpose(None)),
                &[self.quantised_weight(name, &turned)?],
                DType::F32,
            ));
        };
        let ((bits, middle, block), width) = (coding(format), *tensor.shape().last()?);
        let (mut codes, mut scales, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for group in with_format!(format, F => groups::<F>(rows)) {
            let raised = group.codes.as_flattened().iter().map(|code| (code - middle + (1 << (bits - 1))) as u8);
            let raised: Vec<u8> = raised.collect();
            codes.extend(raised.chunks(8 / bits).map(|pair| pair.iter().rev().fold(0, |byte, code| byte << 4 | code)));
            for half in 0..GROUP / block {
                scales.push(group.scale * f32::from(group.factors[half]));
                offsets.push(group.offsets[half] + f32::from(middle) * scales[scales.len() - 1]);
            }
        }
        let sizes = [tensor.len() / width.max(1), width / block];
        let part = |suffix: &str, tensor: Option<Tensor>| Some(self.weight(&format!("{name}.{suffix}"), tensor?));
        let codes = part("codes", Tensor::from_slice(&[sizes[0], sizes[1], block * bits / 8], &codes).ok())?;
        let scales = part("scales", Tensor::from_slice(&sizes, &scales).ok())?;
        let has_offsets = offsets.iter().any(|&offset| offset != 0.0);
        let offsets = has_offsets.then(|| part("offsets", Tensor::from_slice(&sizes, &offsets).ok())).flatten();
        let coded = Coded { codes, scales, offsets, bits, block };
        let values = self.decoded(coded, &Vec::from_iter(tensor.shape().iter().map(|&size| Dim::from(size as i64))));
        self.quantised.borrow_mut().extend((values.rank == 2).then_some((values, coded)));
        Some(values)
    }

    fn decoded(&self, coded: Coded, shape: &[Dim]) -> Wire {
        let (mut codes, mut sizes) = (self.convert(coded.codes, DType::F32), self.shape(coded.codes));
        if coded.bits == 4 {
            let high = self.unary(cg_ir::UnaryOp::Floor, self.mul(codes, self.number(DType::F32, 1.0 / 16.0)));
            let low = self.sub(codes, self.mul(high, self.number(DType::F32, 16.0)));
            let pairs = [low, high].map(|half| self.unsqueeze(half, 3));
            sizes[2] = Dim::from(coded.block as i64);
            codes = self.reshape(self.apply(Primitive::Concat(ops::Concat { axis: 3 }), &pairs, DType::F32), &sizes);
        }
        let centred = self.sub(codes, self.number(DType::F32, f64::from(1 << (coded.bits - 1))));
        let scaled = self.mul(centred, self.unsqueeze(coded.scales, 2));
        self.reshape(coded.offsets.map_or(scaled, |offsets| self.add(scaled, self.unsqueeze(offsets, 2))), shape)
    }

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
