//! Quantised weights. Each becomes its codes and scales, and the steps that decode them to `f32`.

use cg_ir::{Primitive, ops};
use cg_tensor::blocks::{self, Format, GROUP, Group};
use cg_tensor::{Tensor, with_format};
use cg_transform::net::Wire;
use cg_types::{BlockFormat, DType, Dim};

use super::Basis;

#[derive(Clone, Copy)]
pub struct Coded {
    /// `u8[rows, blocks, bytes]`, around a zero point of half their range.
    pub codes: Wire,
    /// `f32[rows, blocks]`, as are the offsets.
    pub scales: Wire,
    pub offsets: Option<Wire>,
    pub bits: usize,
    pub block: usize,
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

pub trait Decoding: Basis {
    /// The `f32` values of a quantised tensor.
    fn quantised_weight(&self, name: &str, tensor: &Tensor) -> Option<Wire> {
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
        self.note_coded(values, coded);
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
}

impl<T: Basis> Decoding for T {}
