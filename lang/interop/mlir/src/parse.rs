//! The grammar of types. It reads characters and not tokens, since the tokens of `4x0xf32` depend on its context.

mod attribute;
mod cursor;
mod layout;
mod symbol;

use std::fmt;

use cg_source::Code;
use cursor::Cursor;

use crate::ty::{Family, Shaped, Signedness, Size, Type};

const WIDEST_INTEGER: u32 = (1 << 24) - 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// [`Code::InvalidType`] or [`Code::LimitExceeded`].
    pub code: Code,
    /// The character at fault, counted from 1.
    pub column: usize,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at character {} of this MLIR type", self.message, self.column)
    }
}

type Parsed<T> = Result<T, Error>;

/// The type that is all of `text`.
pub fn parse(text: &str) -> Result<Type, Error> {
    let mut cursor = Cursor::new(text);
    let ty = cursor.ty()?;
    if cursor.peek().is_some() { Err(cursor.expected("the end")) } else { Ok(ty) }
}

impl Cursor<'_> {
    fn ty(&mut self) -> Parsed<Type> {
        self.nested(|this| match this.peek() {
            Some('(') => this.function(),
            Some('!') => this.symbol().map(Type::Dialect),
            _ => this.named(),
        })
    }

    fn function(&mut self) -> Parsed<Type> {
        let inputs = self.list("(", ")", Cursor::ty)?;
        self.expect("->")?;
        let results = if self.peek() == Some('(') { self.list("(", ")", Cursor::ty)? } else { vec![self.ty()?] };
        Ok(Type::Function { inputs, results })
    }

    fn named(&mut self) -> Parsed<Type> {
        let start = self.mark();
        let word = self.word().ok_or_else(|| self.expected("a type"))?;
        match word {
            "index" => Ok(Type::Index),
            "none" => Ok(Type::None),
            "tuple" => self.list("<", ">", Cursor::ty).map(Type::Tuple),
            "complex" => self.complex(),
            _ if let Some(family) = Family::ALL.into_iter().find(|family| family.name() == word) => self.shaped(family),
            _ if let Some((signedness, digits)) = integer_name(word) => {
                let bits = digits.parse().ok().filter(|&bits| bits <= WIDEST_INTEGER);
                let too_wide = || self.error_at(start, format!("an integer has at most {WIDEST_INTEGER} bits"));
                Ok(Type::Integer(signedness, bits.ok_or_else(too_wide)?))
            }
            _ => Type::float(word).ok_or_else(|| self.error_at(start, format!("MLIR has no type `{word}`"))),
        }
    }

    fn complex(&mut self) -> Parsed<Type> {
        self.expect("<")?;
        let (start, part) = (self.mark(), self.ty()?);
        if !matches!(part, Type::Integer(..) | Type::Float(..)) {
            return Err(self.error_at(start, format!("a complex number has integer or float parts, and not `{part}`")));
        }
        self.expect(">").map(|()| Type::Complex(part.into()))
    }

    fn shaped(&mut self, family: Family) -> Parsed<Type> {
        self.expect("<")?;
        let sizes = match family != Family::Vector && self.eat("*") {
            true => self.expect("x").map(|()| None)?,
            false => Some(self.sizes(family)?),
        };
        let (start, element) = (self.mark(), self.ty()?);
        if !holds(family, &element) {
            return Err(self.error_at(start, format!("`{element}` cannot be the element of a {}", family.name())));
        }
        let rank = sizes.as_ref().map(Vec::len);
        let attributes = match family {
            Family::Tensor => self.encoding(rank)?.into_iter().collect(),
            Family::Memref => self.layout_and_space(rank)?,
            Family::Vector => Vec::new(),
        };
        self.expect(">").map(|()| Type::Shaped(Shaped { family, sizes, element: element.into(), attributes }))
    }

    fn sizes(&mut self, family: Family) -> Parsed<Vec<Size>> {
        let mut sizes = Vec::new();
        loop {
            let start = self.mark();
            let size = match self.peek() {
                Some('0'..='9') => Size::Fixed(self.size()?),
                _ if self.eat("?") => Size::Dynamic,
                _ if family == Family::Vector && self.eat("[") => {
                    let size = self.size()?;
                    self.expect("]").map(|()| Size::Scalable(size))?
                }
                _ => return Ok(sizes),
            };
            if family == Family::Vector && !matches!(size, Size::Fixed(1..) | Size::Scalable(1..)) {
                return Err(self.error_at(start, "a vector's sizes are constants above 0"));
            }
            self.count_node()?;
            self.expect("x")?;
            sizes.push(size);
        }
    }

    fn size(&mut self) -> Parsed<i64> {
        let start = self.mark();
        match self.take_while(|it| it.is_ascii_digit()) {
            "" => Err(self.expected("a size")),
            digits => digits.parse().map_err(|_| self.error_at(start, "this size overflows `i64`")),
        }
    }

    fn encoding(&mut self, rank: Option<usize>) -> Parsed<Option<String>> {
        if !self.eat(",") || self.peek() == Some('>') {
            return Ok(None);
        }
        let start = self.mark();
        if rank.is_none() {
            return Err(self.error_at(start, "an unranked tensor has no encoding"));
        }
        if let Some(word @ ("strided" | "array" | "distinct")) = self.clone().word() {
            return Err(self.error_at(start, format!("`{word}` cannot be a tensor's encoding")));
        }
        Ok(Some(self.attribute()?.text))
    }
}

/// The signedness and the digits of a name such as `ui8`.
fn integer_name(word: &str) -> Option<(Signedness, &str)> {
    let (signedness, digits) =
        Signedness::ALL.into_iter().find_map(|it| Some((it, word.strip_prefix(it.prefix())?)))?;
    (!digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())).then_some((signedness, digits))
}

fn holds(family: Family, element: &Type) -> bool {
    match element {
        Type::Integer(..) | Type::Index | Type::Float(..) => true,
        Type::Complex(_) => family != Family::Vector,
        Type::Shaped(inner) => matches!(
            (family, inner.family),
            (Family::Tensor | Family::Memref, Family::Vector) | (Family::Memref, Family::Memref)
        ),
        // A dialect's type has to opt in to the other two, and of MLIR's own only the pointers do.
        Type::Dialect(symbol) => matches!(
            (family, symbol.dialect.as_str(), symbol.mnemonic()),
            (Family::Tensor, ..) | (_, "ptr", "ptr") | (Family::Vector, "llvm", "ptr")
        ),
        Type::Tuple(_) | Type::Function { .. } | Type::None => false,
    }
}
