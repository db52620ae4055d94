//! The form of each of ONNX's operators in each opset, from `schemas.txt`, whose head describes it.

use std::sync::LazyLock;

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
    pub default: Option<Text>,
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

/// Whether two equal nodes, or two runs of one, may give different numbers.
pub fn is_random(name: &str) -> bool {
    Schema::at(name, i64::MAX).is_some_and(|schema| schema.attribute("seed").is_some())
}
