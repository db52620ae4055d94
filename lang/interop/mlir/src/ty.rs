//! The types, and how they print.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Integer(Signedness, u32),
    Index,
    /// One of [`FLOATS`].
    Float(&'static str, u32),
    Complex(Box<Type>),
    Shaped(Shaped),
    Tuple(Vec<Type>),
    Function {
        inputs: Vec<Type>,
        results: Vec<Type>,
    },
    None,
    Dialect(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

/// Each float type, with its bits.
const FLOATS: [(&str, u32); 18] = [
    ("f4E2M1FN", 4),
    ("f6E2M3FN", 6),
    ("f6E3M2FN", 6),
    ("f8E3M4", 8),
    ("f8E4M3", 8),
    ("f8E4M3B11FNUZ", 8),
    ("f8E4M3FN", 8),
    ("f8E4M3FNUZ", 8),
    ("f8E5M2", 8),
    ("f8E5M2FNUZ", 8),
    ("f8E8M0FNU", 8),
    ("bf16", 16),
    ("f16", 16),
    ("tf32", 19),
    ("f32", 32),
    ("f64", 64),
    ("f80", 80),
    ("f128", 128),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shaped {
    pub family: Family,
    /// `None` where it is unranked.
    pub sizes: Option<Vec<Size>>,
    pub element: Box<Type>,
    /// An encoding, or a layout and a memory space, as they print. Those that are the default are left out.
    pub attributes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Tensor,
    Memref,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Fixed(i64),
    Dynamic,
    Scalable(i64),
}

/// A dialect's type or attribute, without its `!` or `#`. Only the dialect knows what the body means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub dialect: String,
    pub body: String,
}

impl Type {
    pub(crate) fn float(name: &str) -> Option<Type> {
        FLOATS.into_iter().find(|(known, _)| *known == name).map(|(name, bits)| Type::Float(name, bits))
    }
}

impl Signedness {
    pub const ALL: [Signedness; 3] = [Signedness::Signless, Signedness::Signed, Signedness::Unsigned];

    pub fn prefix(self) -> &'static str {
        ["i", "si", "ui"][self as usize]
    }
}

impl Family {
    pub const ALL: [Family; 3] = [Family::Tensor, Family::Memref, Family::Vector];

    pub fn name(self) -> &'static str {
        ["tensor", "memref", "vector"][self as usize]
    }
}

impl Symbol {
    /// The `ptr` of `!llvm.ptr<1>`.
    pub fn mnemonic(&self) -> &str {
        let rest = self.body.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '.' || it == '_');
        &self.body[..self.body.len() - rest.len()]
    }
}

pub(crate) fn commas(parts: impl IntoIterator<Item = impl Display>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Integer(signedness, bits) => write!(f, "{}{bits}", signedness.prefix()),
            Type::Index => f.write_str("index"),
            Type::Float(name, _) => f.write_str(name),
            Type::Complex(part) => write!(f, "complex<{part}>"),
            Type::Shaped(shaped) => shaped.fmt(f),
            Type::Tuple(parts) => write!(f, "tuple<{}>", commas(parts)),
            Type::Function { inputs, results } => match &results[..] {
                [only] if !matches!(only, Type::Function { .. }) => write!(f, "({}) -> {only}", commas(inputs)),
                _ => write!(f, "({}) -> ({})", commas(inputs), commas(results)),
            },
            Type::None => f.write_str("none"),
            Type::Dialect(symbol) => write!(f, "!{symbol}"),
        }
    }
}

impl Display for Shaped {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}", self.family.name(), if self.sizes.is_none() { "*x" } else { "" })?;
        for size in self.sizes.iter().flatten() {
            match size {
                Size::Fixed(size) => write!(f, "{size}x")?,
                Size::Dynamic => f.write_str("?x")?,
                Size::Scalable(size) => write!(f, "[{size}]x")?,
            }
        }
        self.element.fmt(f)?;
        self.attributes.iter().try_for_each(|attribute| write!(f, ", {attribute}"))?;
        f.write_str(">")
    }
}

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Symbol { dialect, body } = self;
        let rest = &body[self.mnemonic().len()..];
        let is_enclosed = rest.is_empty() || (rest.starts_with('<') && rest.ends_with('>'));
        if is_enclosed && body.starts_with(|it: char| it.is_ascii_alphabetic()) {
            write!(f, "{dialect}.{body}")
        } else {
            write!(f, "{dialect}<{body}>")
        }
    }
}
