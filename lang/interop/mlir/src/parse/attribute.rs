//! The attributes that may stand in a type. Each is kept as the text that it prints as.

use std::collections::BTreeMap;

use super::Parsed;
use super::cursor::{Cursor, continues_word, starts_word};
use crate::float::Format;
use crate::ty::{Signedness, Type, commas};

/// The dialects of MLIR's own that have memory spaces. `mlir-opt` refuses one from a dialect that it does not know.
const DIALECTS_WITH_SPACES: [&str; 8] = ["amdgpu", "gpu", "llvm", "nvgpu", "nvvm", "ptr", "spirv", "xegpu"];

const I64: Type = Type::Integer(Signedness::Signless, 64);

pub(super) struct Attribute {
    pub text: String,
    /// Its shorter text in a list or as a memory space, where the types `i64` and `f64` are omitted.
    pub brief: Option<String>,
    pub usage: Usage,
}

/// What an attribute can be in a memref.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Layout { rank: usize, is_default: bool },
    Space { is_default: bool },
    Nothing,
}

impl Attribute {
    pub fn new(text: String, usage: Usage) -> Attribute {
        Attribute { text, brief: None, usage }
    }

    pub fn into_brief(self) -> String {
        self.brief.unwrap_or(self.text)
    }
}

impl Cursor<'_> {
    pub(super) fn attribute(&mut self) -> Parsed<Attribute> {
        let (space, nothing) = (Usage::Space { is_default: false }, Usage::Nothing);
        self.nested(|this| {
            let (text, usage) = match this.peek() {
                Some('-' | '0'..='9') => return this.number(),
                Some('"') => (quoted(&this.string()?) + &this.type_suffix()?, space),
                Some('[') => {
                    let parts = this.list("[", "]", |this| this.attribute().map(Attribute::into_brief))?;
                    (format!("[{}]", commas(parts)), nothing)
                }
                Some('{') => (this.dictionary()?, space),
                Some('@') => (this.reference()?, nothing),
                Some('#') => {
                    let symbol = this.symbol()?;
                    let is_space = DIALECTS_WITH_SPACES.contains(&symbol.dialect.as_str());
                    (format!("#{symbol}{}", this.type_suffix()?), if is_space { space } else { nothing })
                }
                _ if this.eat_word("affine_map") => return this.affine_map(),
                _ if this.eat_word("strided") => return this.strided(),
                _ if this.eat_word("true") => return Ok(boolean(true)),
                _ if this.eat_word("false") => return Ok(boolean(false)),
                _ if this.eat_word("unit") => ("unit".to_owned(), nothing),
                _ => (this.verbatim().unwrap_or_else(|| this.ty().map(|ty| ty.to_string()))?, nothing),
            };
            Ok(Attribute::new(text, usage))
        })
    }

    /// The attributes that hold data or locations, whose contents are kept verbatim.
    fn verbatim(&mut self) -> Option<Parsed<String>> {
        let (typed, untyped) = (["dense", "dense_resource", "sparse"], ["affine_set", "array", "loc"]);
        let word = typed.into_iter().chain(untyped).find(|word| self.eat_word(word))?;
        Some(self.bracketed().and_then(|inside| match typed.contains(&word) {
            true => self.expect(":").and_then(|()| self.ty()).map(|ty| format!("{word}{inside} : {ty}")),
            false => Ok(format!("{word}{inside}")),
        }))
    }

    fn annotation(&mut self) -> Parsed<Option<Type>> {
        self.eat(":").then(|| self.ty()).transpose()
    }

    fn type_suffix(&mut self) -> Parsed<String> {
        Ok(self.annotation()?.filter(|ty| *ty != Type::None).map(|ty| format!(" : {ty}")).unwrap_or_default())
    }

    fn dictionary(&mut self) -> Parsed<String> {
        let mut entries = BTreeMap::new();
        self.list("{", "}", |this| {
            this.count_node()?;
            let (start, key) = (this.mark(), this.name()?);
            let value = this.eat("=").then(|| this.attribute()).transpose()?.filter(|value| value.text != "unit");
            let entry = spelled_name(&key) + &value.map(|value| format!(" = {}", value.text)).unwrap_or_default();
            if key.is_empty() || entries.insert(key, entry).is_some() {
                return Err(this.error_at(start, "a dictionary's keys are not empty, and not repeated"));
            }
            Ok(())
        })?;
        Ok(format!("{{{}}}", commas(entries.values())))
    }

    /// `@outer::@inner`
    fn reference(&mut self) -> Parsed<String> {
        let mut names = Vec::new();
        loop {
            self.count_node()?;
            self.expect("@")?;
            if !self.rest().starts_with(|it| starts_word(it) || it == '"') {
                return Err(self.expected("a name just after `@`"));
            }
            names.push(format!("@{}", spelled_name(&self.name()?)));
            if !self.eat(":") {
                return Ok(names.join("::"));
            }
            self.expect(":")?;
        }
    }

    fn name(&mut self) -> Parsed<Vec<u8>> {
        match self.word() {
            Some(word) => Ok(word.into()),
            None if self.peek() == Some('"') => self.string(),
            None => Err(self.expected("a name")),
        }
    }

    fn number(&mut self) -> Parsed<Attribute> {
        let (start, is_negative) = (self.mark(), self.eat("-"));
        if let Some(magnitude) = self.fraction() {
            let written = self.since(start);
            let ty = self.annotation()?.unwrap_or(Type::Float("f64", 64));
            return match Format::of(&ty) {
                Some(format) => Ok(float(format.spell(if is_negative { -magnitude } else { magnitude }), &ty)),
                None if matches!(ty, Type::Float(..)) => Ok(float(written.to_owned(), &ty)),
                None => Err(self.error_at(start, format!("a fraction is no `{ty}`"))),
            };
        }
        let is_hex = self.rest().starts_with("0x");
        let (magnitude, ty) = (self.natural()?, self.annotation()?.unwrap_or(I64));
        let number = match ty {
            Type::Float(_, bits) if is_hex && !is_negative && bit_length(magnitude) <= bits => {
                let text = Format::of(&ty).map_or(format!("0x{magnitude:X}"), |it| it.spell_bits(magnitude as u64));
                Some(float(text, &ty))
            }
            Type::Integer(signedness, bits) => integer(is_negative, magnitude, signedness, bits, &ty),
            Type::Index => integer(is_negative, magnitude, Signedness::Signed, 64, &ty),
            _ => None,
        };
        number.ok_or_else(|| self.error_at(start, format!("this integer is no `{ty}`")))
    }

    /// A number with a point in it, if one is next.
    fn fraction(&mut self) -> Option<f64> {
        let (start, mut ahead) = (self.mark(), self.clone());
        let digits = |cursor: &mut Self| !cursor.take_while(|it| it.is_ascii_digit()).is_empty();
        (digits(&mut ahead) && ahead.eat_adjacent(".")).then(|| digits(&mut ahead))?;
        *self = ahead.clone();
        if ["e+", "e-", "e", "E+", "E-", "E"].into_iter().any(|it| ahead.eat_adjacent(it)) && digits(&mut ahead) {
            *self = ahead;
        }
        self.since(start).parse().ok()
    }
}

fn bit_length(value: u128) -> u32 {
    u128::BITS - value.leading_zeros()
}

fn boolean(value: bool) -> Attribute {
    Attribute::new(value.to_string(), Usage::Space { is_default: !value })
}

fn float(number: String, ty: &Type) -> Attribute {
    let is_implied = matches!(ty, Type::Float("f64", _)) && !number.starts_with("0x");
    Attribute { text: format!("{number} : {ty}"), brief: is_implied.then_some(number), usage: Usage::Nothing }
}

/// `None` unless it fits. A signless type takes both ranges, and prints as if it were signed.
fn integer(is_negative: bool, magnitude: u128, signedness: Signedness, bits: u32, ty: &Type) -> Option<Attribute> {
    let has_top_bit = magnitude != 0 && bit_length(magnitude) == bits;
    let fits = match (is_negative, signedness) {
        (true, Signedness::Unsigned) => false,
        (true, _) => magnitude != 0 && bit_length(magnitude - 1) < bits,
        (false, Signedness::Signed) => bit_length(magnitude) <= bits && !has_top_bit,
        (false, _) => bit_length(magnitude) <= bits,
    };
    let number = match signedness {
        _ if !fits => return None,
        Signedness::Signless if bits == 1 => return Some(boolean(magnitude != 0)),
        _ if is_negative => format!("-{magnitude}"),
        Signedness::Signless if has_top_bit => format!("-{}", magnitude.wrapping_neg() & (u128::MAX >> (128 - bits))),
        _ => magnitude.to_string(),
    };
    let usage = Usage::Space { is_default: magnitude == 0 };
    Some(Attribute { text: format!("{number} : {ty}"), brief: (*ty == I64).then_some(number), usage })
}

fn quoted(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b'\\' => r"\\".to_owned(),
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", bytes.iter().map(spell).collect::<String>())
}

fn spelled_name(name: &[u8]) -> String {
    let word = str::from_utf8(name).ok().filter(|it| it.starts_with(starts_word) && it.chars().all(continues_word));
    word.map_or_else(|| quoted(name), str::to_owned)
}
