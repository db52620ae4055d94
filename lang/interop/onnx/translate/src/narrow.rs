//! ONNX's integers and floats of 8 bits and fewer. cg holds each in a wider type that has all its values.

use cg_tensor::Number;
use cg_types::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Narrow {
    pub name: &'static str,
    bits: usize,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Unsigned,
    Signed,
    /// With the bits of its mantissa, and the bias of its exponent.
    Float(u32, i32),
    PowerOfTwo,
}

impl Narrow {
    pub(crate) fn named(name: &'static str) -> Option<Narrow> {
        let (bits, kind) = match name {
            "uint4" => (4, Kind::Unsigned),
            "int4" => (4, Kind::Signed),
            "uint2" => (2, Kind::Unsigned),
            "int2" => (2, Kind::Signed),
            "float8e4m3fn" => (8, Kind::Float(3, 7)),
            "float8e4m3fnuz" => (8, Kind::Float(3, 8)),
            "float8e5m2" => (8, Kind::Float(2, 15)),
            "float8e5m2fnuz" => (8, Kind::Float(2, 16)),
            "float4e2m1" => (4, Kind::Float(1, 1)),
            "float8e8m0" => (8, Kind::PowerOfTwo),
            _ => return None,
        };
        Some(Narrow { name, bits, kind })
    }

    pub(crate) fn carrier(self) -> DType {
        match self.kind {
            Kind::Unsigned => DType::U8,
            Kind::Signed => DType::I8,
            Kind::Float(..) => DType::F16,
            Kind::PowerOfTwo => DType::F32,
        }
    }

    /// The bytes that so many take in a model.
    pub(crate) fn bytes(self, count: usize) -> usize {
        count.div_ceil(8 / self.bits)
    }

    /// The first `count` of `packed` in the carrier type. The lowest bits of a byte come first.
    pub fn widened(self, packed: &[u8], count: usize) -> Vec<u8> {
        let size = self.carrier().size();
        let table = Vec::from_iter((0..1 << self.bits).map(|code| {
            let mut bytes = [0; 4];
            Number::Float(self.value(code)).write(self.carrier(), &mut bytes);
            bytes
        }));
        let codes =
            packed.iter().flat_map(|&byte| (0..8).step_by(self.bits).map(move |shift| usize::from(byte >> shift)));
        codes.take(count).flat_map(|code| &table[code % table.len()][..size]).copied().collect()
    }

    fn value(self, code: u32) -> f64 {
        let top = 1 << (self.bits - 1);
        let (sign, size) = (if code < top { 1.0 } else { -1.0 }, code % top);
        match (self.kind, self.name) {
            (Kind::Unsigned, _) => code.into(),
            (Kind::Signed, _) => f64::from(size) - f64::from(code - size),
            (Kind::PowerOfTwo, _) if code < 255 => 2f64.powi(code as i32 - 127),
            (Kind::PowerOfTwo, _) => f64::NAN,
            (_, "float8e5m2") if size == 0x7c => sign * f64::INFINITY,
            (_, "float8e5m2") if size > 0x7c => f64::NAN,
            (_, "float8e4m3fn") if size == 0x7f => f64::NAN,
            (_, name) if name.ends_with("uz") && code == top => f64::NAN,
            (Kind::Float(digits, bias), _) => {
                let (exponent, fraction) =
                    ((size >> digits) as i32, f64::from(size % (1 << digits)) / f64::from(1 << digits));
                sign * (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - bias)
            }
        }
    }
}
