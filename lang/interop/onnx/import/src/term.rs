//! An expression whose values have no names yet, and may still be written in place.

use cg_onnx::ValueId;

/// How tightly an expression holds together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Any,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    /// With the level that an expression needs to stand in its place.
    Value(ValueId, Level),
    Weight(ValueId),
    /// The port that has all the weights.
    Weights,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub pieces: Vec<Piece>,
    pub level: Level,
}

impl<T: Into<String>> From<T> for Term {
    fn from(text: T) -> Term {
        let text = text.into();
        Term { level: if text.starts_with('-') { Level::Sign } else { Level::Atom }, pieces: vec![Piece::Text(text)] }
    }
}

impl Term {
    pub fn value(id: ValueId) -> Term {
        Term { pieces: vec![Piece::Value(id, Level::Any)], level: Level::Atom }
    }

    pub fn weight(id: ValueId) -> Term {
        Term { pieces: vec![Piece::Weight(id)], level: Level::Atom }
    }

    pub fn starts_with_minus(&self) -> bool {
        matches!(self.pieces.first(), Some(Piece::Text(text)) if text.starts_with('-'))
    }

    pub fn of(level: Level, parts: impl IntoIterator<Item = Term>) -> Term {
        Term { pieces: parts.into_iter().flat_map(|part| part.pieces).collect(), level }
    }

    /// In parentheses, unless it holds together at `level`.
    pub fn at(mut self, level: Level) -> Term {
        if let [Piece::Value(_, needed)] = &mut self.pieces[..] {
            *needed = level;
        }
        if self.level >= level { self } else { Term::of(Level::Atom, ["(".into(), self, ")".into()]) }
    }

    /// Floats do not associate, so what is on the right keeps its parentheses.
    pub fn binary(self, operator: &str, other: Term) -> Term {
        let (level, left, right) = match operator {
            "or" => (Level::Or, Level::Or, Level::And),
            "and" => (Level::And, Level::And, Level::Not),
            "+" | "-" => (Level::Sum, Level::Sum, Level::Product),
            "*" | "/" | "%" | "@" => (Level::Product, Level::Product, Level::Sign),
            "**" => (Level::Power, Level::Atom, Level::Sign),
            _ => (Level::Comparison, Level::Sum, Level::Sum),
        };
        Term::of(level, [self.at(left), format!(" {operator} ").into(), other.at(right)])
    }

    pub fn enclosed(open: &str, parts: impl IntoIterator<Item = Term>, close: &str) -> Term {
        let separated = parts.into_iter().flat_map(|part| [", ".into(), part]).skip(1);
        Term::of(Level::Atom, [open.into()].into_iter().chain(separated).chain([close.into()]))
    }

    pub fn call(name: &str, arguments: impl IntoIterator<Item = Term>) -> Term {
        Term::enclosed(&format!("{name}("), arguments, ")")
    }

    pub fn list(parts: impl IntoIterator<Item = Term>) -> Term {
        Term::enclosed("[", parts, "]")
    }

    /// A tuple, or its part if it has just one.
    pub fn tuple(mut parts: Vec<Term>) -> Term {
        if parts.len() == 1 { parts.remove(0) } else { Term::enclosed("(", parts, ")") }
    }

    pub fn index(self, subscripts: impl IntoIterator<Item = Term>) -> Term {
        Term::of(Level::Atom, [self.at(Level::Atom), Term::list(subscripts)])
    }

    pub fn named(name: &str, value: impl Into<Term>) -> Term {
        Term::of(Level::Any, [format!("{name} = ").into(), value.into()])
    }

    /// One integer, or a list of several.
    pub fn integers(all: &[i64]) -> Term {
        if let [only] = all { only.to_string() } else { format!("{all:?}") }.into()
    }

    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.pieces.iter().filter_map(|piece| if let Piece::Value(id, _) = piece { Some(*id) } else { None })
    }

    pub fn weights(&self) -> impl Iterator<Item = ValueId> {
        self.pieces.iter().filter_map(|piece| if let Piece::Weight(id) = piece { Some(*id) } else { None })
    }
}
