//! Single elements: the Rust types that hold them, and one value of any element type.

use bytemuck::{NoUninit, Pod, bytes_of, pod_read_unaligned};
use cg_types::{DType, Scalar};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// The Rust type of an element.
pub trait Element: NoUninit + Send + Sync {
    const DTYPE: DType;

    /// Converts as `cast` does.
    fn from_number(number: Number) -> Self;

    fn to_number(self) -> Number;
}

/// An element of any type, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Float(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
}

/// Evaluates the body with `$T` as the Rust type of a [`DType`], and as `$Bool` for `bool`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident, bool as $Bool:ty => $body:expr) => {
        $crate::with_element!(@ $dtype, $T, $body;
            Bool $Bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F16 half::f16,
            BF16 half::bf16, F32 f32, F64 f64, C64 num_complex::Complex32, C128 num_complex::Complex64)
    };
    (@ $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $(cg_types::DType::$variant => {
                type $T = $type;
                $body
            })*
            cg_types::DType::Quantised => unreachable!("blocks are decoded, and have no elements of their own"),
        }
    };
}

impl Number {
    /// The nearest `f64`; of a complex number, the real part.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Bool(value) => f64::from(u8::from(value)),
            Number::Int(value) => value as f64,
            Number::Float(value) | Number::Complex(value, _) => value,
        }
    }

    /// Reads an element at any alignment.
    #[inline]
    pub fn read(dtype: DType, bytes: &[u8]) -> Number {
        with_element!(dtype, T, bool as Flag => pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).to_number())
    }

    /// Converts as `cast` does, and writes the element at any alignment.
    #[inline]
    pub fn write(self, dtype: DType, bytes: &mut [u8]) {
        with_element!(dtype, T, bool as Flag => bytes[..size_of::<T>()].copy_from_slice(bytes_of(&T::from_number(self))))
    }
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        match scalar {
            Scalar::Bool(value) => Number::Bool(value),
            Scalar::Int(value) => Number::Int(value),
            Scalar::Float(value) => Number::Float(value),
        }
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;

    #[inline(always)]
    fn from_number(number: Number) -> bool {
        match number {
            Number::Bool(value) => value,
            Number::Int(value) => value != 0,
            Number::Float(value) => value != 0.0,
            Number::Complex(real, imaginary) => real != 0.0 || imaginary != 0.0,
        }
    }

    #[inline(always)]
    fn to_number(self) -> Number {
        Number::Bool(self)
    }
}

/// A `bool` that can be viewed in place in a buffer of bytes. Tensors hold only 0 and 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Flag(pub u8);

impl From<bool> for Flag {
    #[inline(always)]
    fn from(value: bool) -> Flag {
        Flag(value.into())
    }
}

impl Element for Flag {
    const DTYPE: DType = DType::Bool;

    #[inline(always)]
    fn from_number(number: Number) -> Flag {
        bool::from_number(number).into()
    }

    #[inline(always)]
    fn to_number(self) -> Number {
        Number::Bool(self.0 != 0)
    }
}

/// Rust's `as` is `cast`: floats saturate with NaN as 0, and integers wrap.
macro_rules! primitive_elements {
    ($($type:ident $dtype:ident $variant:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_number(number: Number) -> $type {
                match number {
                    Number::Bool(value) => u8::from(value) as $type,
                    Number::Int(value) => value as $type,
                    Number::Float(value) | Number::Complex(value, _) => value as $type,
                }
            }

            #[inline(always)]
            fn to_number(self) -> Number {
                Number::$variant(self.into())
            }
        }
    )*};
}

primitive_elements!(i8 I8 Int, i16 I16 Int, i32 I32 Int, i64 I64 Int, u8 U8 Int, u16 U16 Int, u32 U32 Int, u64 U64 Int);
primitive_elements!(f32 F32 Float, f64 F64 Float);

/// Rounds to the neighbour with an odd last bit, after which rounding again to a half is as good as rounding once.
#[inline]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

macro_rules! half_elements {
    ($($type:ident $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn from_number(number: Number) -> $type {
                $type::from_f32(round_to_odd(number.to_f64()))
            }

            #[inline(always)]
            fn to_number(self) -> Number {
                Number::Float(self.to_f32().into())
            }
        }
    )*};
}

half_elements!(f16 F16, bf16 BF16);

macro_rules! complex_elements {
    ($($type:ident $part:ident $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_number(number: Number) -> $type {
                match number {
                    Number::Complex(real, imaginary) => $type::new(real as $part, imaginary as $part),
                    real => $type::new($part::from_number(real), 0.0),
                }
            }

            #[inline(always)]
            fn to_number(self) -> Number {
                Number::Complex(self.re.into(), self.im.into())
            }
        }
    )*};
}

complex_elements!(Complex32 f32 C64, Complex64 f64 C128);

#[inline(always)]
pub fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}

/// NaN wins.
#[inline(always)]
pub fn maximum<T: PartialOrd>(a: T, b: T) -> T {
    std::hint::select_unpredictable((a > b) | is_nan(&a), a, b)
}

/// NaN wins.
#[inline(always)]
pub fn minimum<T: PartialOrd>(a: T, b: T) -> T {
    std::hint::select_unpredictable((a < b) | is_nan(&a), a, b)
}
