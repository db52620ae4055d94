//! The versions of ONNX that can be written, and the operators and element types that each one has.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use cg_types::DType::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opset(pub(crate) i64);

impl Opset {
    const VERSIONS: RangeInclusive<i64> = 11..=29;

    /// That of the first release of ONNX with this opset, so that runtimes as old as that can read the model.
    pub(crate) fn ir_version(self) -> i64 {
        const FIRST_OPSETS: [i64; 8] = [12, 15, 19, 21, 23, 24, 25, 28];
        6 + FIRST_OPSETS.iter().filter(|&&first| first <= self.0).count() as i64
    }
}

/// The first with `Gelu`.
impl Default for Opset {
    fn default() -> Opset {
        Opset(20)
    }
}

impl FromStr for Opset {
    type Err = String;

    fn from_str(text: &str) -> Result<Opset, String> {
        let version = text.parse().ok().filter(|version| Opset::VERSIONS.contains(version));
        let (first, last) = Opset::VERSIONS.into_inner();
        version.map(Opset).ok_or_else(|| format!("cg writes opsets {first} to {last}"))
    }
}

impl fmt::Display for Opset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An operator, with the element types that both the standard and onnxruntime's CPU provider give it.
pub struct Operator {
    /// The positions of the inputs that have its element type.
    pub operands: &'static [usize],
    /// Each group has the opset that brought it.
    types: &'static [(i64, &'static [DType])],
    /// Whether it does to the bits of a `u64` what it does to those of an `i64`.
    ignores_sign: bool,
}

const FIRST: &[usize] = &[0];
const BOTH: &[usize] = &[0, 1];
const THREE: &[usize] = &[0, 1, 2];
const ENDS: &[usize] = &[0, 2];

const FLOATS: &[DType] = &[F16, F32, F64];
const SINGLES: &[DType] = &[F16, F32];
const INTEGERS: &[DType] = &[I8, I16, I32, I64, U8, U16, U32, U64];
const LONG: &[DType] = &[I32, I64];
const MOVABLE: &[DType] = &[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64];

impl Operator {
    pub fn named(name: &str) -> Operator {
        let signed = |operands, types| Operator { operands, types, ignores_sign: false };
        let bitwise = |operands, types| Operator { operands, types, ignores_sign: true };
        match name {
            "Cast" | "Concat" | "Gather" | "GatherElements" | "GatherND" | "Identity" | "Reshape" | "Shape"
            | "Slice" | "Squeeze" | "Transpose" | "Unsqueeze" => signed(FIRST, &[(1, MOVABLE), (13, &[BF16])]),
            "Expand" => signed(FIRST, &[(1, MOVABLE)]),
            "ScatterND" => signed(ENDS, &[(1, MOVABLE)]),
            "ScatterElements" => bitwise(ENDS, &[(1, &[I32, I64, F32, F64])]),
            "Pad" => signed(ENDS, &[(1, FLOATS), (1, &[I8, I32, I64, U8, U32, U64]), (13, &[Bool])]),
            "Where" => bitwise(&[1, 2], &[(1, FLOATS), (1, &[U8, I32, I64])]),
            "NonZero" => signed(FIRST, &[(1, &[Bool])]),
            "Range" => signed(THREE, &[(1, &[I64])]),
            "BitCast" => signed(FIRST, &[(26, MOVABLE), (26, &[BF16])]),

            "Not" => signed(FIRST, &[(1, &[Bool])]),
            "And" | "Or" | "Xor" => signed(BOTH, &[(1, &[Bool])]),
            "BitwiseNot" => signed(FIRST, &[(18, INTEGERS)]),
            "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" => signed(BOTH, &[(18, INTEGERS)]),
            "BitShift" => signed(BOTH, &[(1, &[U64])]),
            "Add" | "Sub" | "Mul" | "Div" => {
                signed(BOTH, &[(1, FLOATS), (1, &[I32, I64, U32, U64]), (14, &[I8, I16, U8, U16])])
            }
            "Mod" | "Less" | "Greater" => signed(BOTH, &[(1, FLOATS), (1, INTEGERS)]),
            "LessOrEqual" | "GreaterOrEqual" => signed(BOTH, &[(12, FLOATS), (12, INTEGERS)]),
            "Equal" => signed(BOTH, &[(1, MOVABLE)]),
            "Min" | "Max" => signed(BOTH, &[(1, FLOATS), (12, &[I8, I32, I64, U8, U32, U64])]),
            "Pow" => signed(BOTH, &[(1, FLOATS)]),
            "Neg" => bitwise(FIRST, &[(1, FLOATS), (1, &[I8, I16, I32, I64])]),
            "Abs" => signed(FIRST, &[(1, FLOATS), (1, INTEGERS)]),
            "Sign" => signed(FIRST, &[(1, &[F32, F64]), (1, INTEGERS)]),
            "Ceil" | "Cos" | "Exp" | "Floor" | "IsNaN" | "Log" | "LogSoftmax" | "Reciprocal" | "ReduceMean"
            | "Relu" | "Round" | "Sigmoid" | "Sin" | "Softmax" | "Sqrt" | "Tanh" => signed(FIRST, &[(1, FLOATS)]),
            "IsInf" => signed(FIRST, &[(1, &[F32, F64])]),
            "Atan" | "AveragePool" | "Erf" | "GlobalAveragePool" => signed(FIRST, &[(1, SINGLES)]),
            "Gelu" => signed(FIRST, &[(20, SINGLES)]),
            "Clip" => signed(THREE, &[(1, SINGLES)]),

            "ReduceSum" | "ReduceProd" => signed(FIRST, &[(1, FLOATS), (1, &[I64])]),
            "ReduceMax" | "ReduceMin" | "ArgMax" | "ArgMin" | "TopK" => signed(FIRST, &[(1, FLOATS), (1, LONG)]),
            "CumSum" => bitwise(FIRST, &[(1, &[I32, I64, F32, F64])]),
            "MatMul" => bitwise(BOTH, &[(1, FLOATS), (1, LONG)]),
            "Gemm" => signed(THREE, &[(1, FLOATS)]),
            "Conv" | "ConvTranspose" => signed(THREE, &[(1, SINGLES)]),
            "MaxPool" => signed(FIRST, &[(1, FLOATS), (12, &[I8, U8])]),
            "BatchNormalization" => signed(&[0, 1, 2, 3, 4], &[(1, FLOATS)]),
            "LayerNormalization" => signed(THREE, &[(17, SINGLES)]),
            "RMSNormalization" => signed(BOTH, &[(23, SINGLES)]),
            _ => unreachable!("the export does not use `{name}`"),
        }
    }

    /// The type to compute in: `dtype` itself, or else one that holds all its values.
    pub fn carrier(&self, dtype: DType, opset: Opset) -> Option<DType> {
        let has = |dtype: &DType| self.types.iter().any(|(since, types)| *since <= opset.0 && types.contains(dtype));
        let wider = [U8, I32, I64, U64, F32, F64].into_iter().filter(|&wider| dtype.promotes_to(wider));
        let same_bits = (dtype == U64 && self.ignores_sign).then_some(I64);
        [dtype].into_iter().chain(wider).chain(same_bits).find(has)
    }

    /// The first opset that has it for this type.
    pub fn since(&self, dtype: DType) -> Option<i64> {
        Opset::VERSIONS.into_iter().find(|&version| self.carrier(dtype, Opset(version)).is_some())
    }
}
