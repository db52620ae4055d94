//! The form of each of ONNX's operators in each opset, from `schemas.txt`, whose head describes it.

use std::sync::LazyLock;

use cg_ir::{Attribute, Scalar};
use cg_onnx::proto::{self, AttributeKind as Kind};
use cg_onnx::{Bytes, element_code};
use cg_source::Name;
use cg_types::DType;
use rustc_hash::FxHashMap;

type Text = &'static str;

/// An input or an output.
pub struct Formal {
    pub name: Text,
    /// Those with one variable have one element type.
    pub variable: Text,
    pub dtypes: Vec<DType>,
    pub is_optional: bool,
    pub is_variadic: bool,
    pub is_vector: bool,
}

pub struct Setting {
    pub name: Text,
    pub kind: Text,
    default: Option<Text>,
}

impl Setting {
    /// `None` unless the value is of its kind.
    pub fn message(&self, value: &Attribute) -> Option<proto::Attribute> {
        let int = |number: &Scalar| if let Scalar::Int(value) = *number { i64::try_from(value).ok() } else { None };
        let float =
            |number: &Scalar| if let Scalar::Float(it) = *number { Some(it as f32) } else { Some(int(number)? as f32) };
        let bytes = |text: &Name| Bytes::copy_from_slice(text.as_bytes());
        let mut it = proto::Attribute { name: self.name.to_owned(), ..Default::default() };
        let kind;
        match (self.kind, value) {
            ("int", Attribute::Numbers(all)) if let [only] = &all[..] => (kind, it.i) = (Kind::Int, Some(int(only)?)),
            ("int", Attribute::Storage(to)) => (kind, it.i) = (Kind::Int, Some(element_code(to.dtype()?).into())),
            ("ints", Attribute::Numbers(all)) => {
                (kind, it.ints) = (Kind::Ints, all.iter().map(int).collect::<Option<_>>()?)
            }
            ("float", Attribute::Numbers(all)) if let [only] = &all[..] => {
                (kind, it.f) = (Kind::Float, Some(float(only)?))
            }
            ("floats", Attribute::Numbers(all)) => {
                (kind, it.floats) = (Kind::Floats, all.iter().map(float).collect::<Option<_>>()?);
            }
            ("string", Attribute::Texts(all)) if let [only] = &all[..] => {
                (kind, it.s) = (Kind::String, Some(bytes(only)))
            }
            ("strings", Attribute::Texts(all)) => (kind, it.strings) = (Kind::Strings, all.iter().map(bytes).collect()),
            _ => return None,
        }
        Some(proto::Attribute { kind: kind.into(), ..it })
    }

    pub fn is_default(&self, value: &proto::Attribute) -> bool {
        self.default.is_some_and(|default| match (value.i, value.f) {
            (Some(int), _) => default.parse() == Ok(int),
            (_, Some(float)) => default.parse() == Ok(float),
            _ => value.s.as_deref() == Some(default.as_bytes()),
        })
    }
}

/// The formal for each position, of which the last may take any number.
pub fn formals(all: &[Formal]) -> impl Iterator<Item = &Formal> {
    all.iter().chain(all.last().filter(|last| last.is_variadic).into_iter().cycle())
}

pub struct Schema {
    pub name: Text,
    since: i64,
    pub inputs: Vec<Formal>,
    /// There are none where the opset lacks the operator.
    pub outputs: Vec<Formal>,
    pub attributes: Vec<Setting>,
}

static SCHEMAS: LazyLock<FxHashMap<Text, Vec<Schema>>> = LazyLock::new(|| {
    let mut all = FxHashMap::<_, Vec<_>>::default();
    for line in include_str!("schemas.txt").lines().filter(|line| !line.starts_with('#')) {
        let schema = Schema::parse(line).expect("the table is generated");
        all.entry(schema.name).or_default().push(schema);
    }
    all
});

impl Schema {
    pub fn at(name: &str, opset: i64) -> Option<&'static Schema> {
        SCHEMAS.get(name)?.iter().rfind(|schema| schema.since <= opset)
    }

    pub fn attribute(&self, name: &str) -> Option<&Setting> {
        self.attributes.iter().find(|setting| setting.name == name)
    }

    /// `None` unless it has each of these attributes.
    pub fn messages(&self, attributes: &[(Name, Attribute)]) -> Option<Vec<proto::Attribute>> {
        attributes.iter().map(|(name, value)| self.attribute(name)?.message(value)).collect()
    }

    fn parse(line: Text) -> Option<Schema> {
        let [head, inputs, outputs, attributes, types] = line.split('|').collect::<Vec<_>>()[..] else { return None };
        let formal = |word: Text| {
            let (name, variable) = word.trim_end_matches(['?', '*', '#']).split_once(':')?;
            let listed = types.split_whitespace().find_map(|it| it.strip_prefix(variable)?.strip_prefix('='));
            let is_listed = |dtype: &DType| listed.unwrap_or(variable).split(',').any(|it| it == dtype.name());
            let dtypes = DType::ALL.into_iter().filter(is_listed).collect();
            let [is_optional, is_variadic, is_vector] = ['?', '*', '#'].map(|mark| word.contains(mark));
            Some(Formal { name, variable, dtypes, is_optional, is_variadic, is_vector })
        };
        let setting = |word: Text| {
            let (name, rest) = word.split_once(':')?;
            let (kind, default) = rest.split_once('=').map_or((rest, None), |(kind, default)| (kind, Some(default)));
            Some(Setting { name, kind, default })
        };
        let (name, since) = head.trim().split_once(' ')?;
        Some(Schema {
            name,
            since: since.parse().ok()?,
            inputs: inputs.split_whitespace().map(formal).collect::<Option<_>>()?,
            outputs: outputs.split_whitespace().map(formal).collect::<Option<_>>()?,
            attributes: attributes.split_whitespace().map(setting).collect::<Option<_>>()?,
        })
    }
}
