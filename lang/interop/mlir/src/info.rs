//! The facts about a type that `cg type`, `:info`, hover and the Rust API report.

use cg_types::{Class, Container, Storage, TensorType, Type as Cg};

use crate::ty::{Family, Signedness, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeInfo {
    pub cg: String,
    /// `None`, as is the dialect, if MLIR has no one type for it.
    pub mlir: Option<String>,
    pub dialect: Option<String>,
    /// The bits of one element.
    pub width: Option<u32>,
    /// How MLIR classes it, in alphabetical order.
    pub kinds: &'static [&'static str],
    /// Every other type that `promote` can give it, in cg's spelling.
    pub promotes_to: Vec<String>,
}

impl TypeInfo {
    /// `written` is the `mlir"…"` text that `ty` came from, if any. It distinguishes `si32` from `i32`.
    pub fn of(ty: &Cg, written: Option<&str>) -> TypeInfo {
        let mlir = written.map_or_else(|| Type::of(ty), |text| crate::parse(text).ok());
        TypeInfo {
            cg: ty.to_string(),
            mlir: mlir.as_ref().map(Type::to_string),
            dialect: mlir
                .as_ref()
                .map(|it| if let Type::Dialect(symbol) = it { &symbol.dialect } else { "builtin" }.to_owned()),
            width: mlir.as_ref().and_then(width),
            kinds: mlir.as_ref().map_or_else(|| kinds_of_abstract(ty), kinds),
            promotes_to: ty.as_tensor().map(promotions).unwrap_or_default(),
        }
    }

    /// A label and a text for each fact that it has.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let facts = [
            ("cg", self.cg.clone()),
            ("mlir", self.mlir.clone().unwrap_or_default()),
            ("dialect", self.dialect.clone().unwrap_or_default()),
            (
                "width",
                self.width.map(|bits| format!("{bits} bit{}", if bits == 1 { "" } else { "s" })).unwrap_or_default(),
            ),
            ("is", self.kinds.join(", ")),
            ("promotes to", self.promotes_to.join(", ")),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty())
    }

    /// The facts as lines of comment, to stand under a declaration.
    pub fn comment(&self) -> String {
        self.facts().map(|(label, text)| format!("# {label}: {text}")).collect::<Vec<_>>().join("\n")
    }
}

fn width(ty: &Type) -> Option<u32> {
    match ty {
        Type::Integer(_, bits) | Type::Float(_, bits) => Some(*bits),
        Type::Index => Some(i64::BITS),
        Type::Complex(part) => width(part).map(|bits| 2 * bits),
        Type::Shaped(shaped) => width(&shaped.element),
        Type::Tuple(_) | Type::Function { .. } | Type::None | Type::Dialect(_) => None,
    }
}

fn kinds(ty: &Type) -> &'static [&'static str] {
    match ty {
        Type::Integer(Signedness::Signless, 1) => &["bool", "integer"],
        Type::Integer(..) => &["integer"],
        Type::Index => &["index"],
        Type::Float(..) => &["float"],
        Type::Complex(_) => &["complex"],
        Type::Shaped(shaped) => kinds_of_shaped(shaped.family, shaped.sizes.is_some()),
        Type::Tuple(parts) if parts.is_empty() => &["tuple", "unit"],
        Type::Tuple(_) => &["tuple"],
        Type::Function { .. } => &["function"],
        Type::None => &["none"],
        Type::Dialect(_) => &["opaque"],
    }
}

fn kinds_of_shaped(family: Family, is_ranked: bool) -> &'static [&'static str] {
    match (family, is_ranked) {
        (Family::Tensor, true) => &["ranked_tensor", "shaped", "tensor"],
        (Family::Tensor, false) => &["shaped", "tensor", "unranked_tensor"],
        (Family::Memref, true) => &["memref", "shaped"],
        (Family::Memref, false) => &["shaped", "unranked_memref"],
        (Family::Vector, _) => &["shaped", "vector"],
    }
}

/// The kinds of a type that has no one spelling in MLIR.
fn kinds_of_abstract(ty: &Cg) -> &'static [&'static str] {
    let TensorType { storage, shape } = match ty {
        Cg::Tensor(tensor) => tensor,
        Cg::Record(_) | Cg::List(..) | Cg::Abstract(_) => return &["tuple"],
        Cg::Graph(_) => return &["function"],
        Cg::None | Cg::Error => return &[],
    };
    let is_ranked = shape.rank().is_some();
    match storage.container() {
        Some(Container::Memref) => kinds_of_shaped(Family::Memref, is_ranked),
        Some(Container::Vector) => kinds_of_shaped(Family::Vector, is_ranked),
        None if !shape.is_scalar() => kinds_of_shaped(Family::Tensor, is_ranked),
        None if storage.is(Class::Int) => &["integer"],
        None if storage.is(Class::Float) => &["float"],
        None if storage.is(Class::Complex) => &["complex"],
        None => &[],
    }
}

fn promotions(TensorType { storage, shape }: &TensorType) -> Vec<String> {
    let sources: Vec<Storage> = match storage.base() {
        Storage::Class(class) | Storage::Var(_, class) if storage.is(Class::Num) => {
            Storage::elements().filter(|it| it.is(*class)).collect()
        }
        concrete if concrete.is(Class::Tensor) => vec![concrete.clone()],
        _ => return Vec::new(),
    };
    let targets =
        Storage::elements().filter(|to| to != storage.base() && sources.iter().all(|from| from.promotes_to(to)));
    targets.map(|to| Cg::tensor(to, shape.clone()).to_string()).collect()
}
