//! What the attributes above an operator's graph say about it. `onnx/template.cg` describes them.

use std::ops::RangeInclusive;

use cg_source::limits::{self, OPSETS};
use cg_syntax::ast::{Attribute, Ident};

use crate::db::{self, Db};
use crate::interface::Signature;

pub(super) struct Declaration<'db> {
    pub graph: &'db Signature,
    attributes: &'db [Attribute],
}

fn number(ident: &Ident) -> Option<i64> {
    ident.name.parse().ok()
}

impl<'db> Declaration<'db> {
    pub fn of(db: &'db dyn Db, graph: &'db Signature) -> Self {
        Declaration { graph, attributes: &db::parsed(db, db.item(graph.declared.item)).item.attributes }
    }

    fn arguments(&self, name: &str) -> impl Iterator<Item = &'db [Ident]> {
        self.attributes.iter().filter(move |it| it.name.name == name).map(|it| &it.arguments[..])
    }

    /// The number in `@name(number, ports…)` where that lists `port`, or for `None`, where it lists no port.
    fn number_for(&self, name: &str, port: Option<&str>) -> Option<i64> {
        self.arguments(name).filter_map(<[Ident]>::split_first).find_map(|(first, ports)| {
            let applies = port.map_or(ports.is_empty(), |port| ports.iter().any(|ident| ident.name == port));
            number(first).filter(|_| applies)
        })
    }

    /// The opsets that have a port, or the operator itself.
    pub fn opsets(&self, port: Option<&str>) -> RangeInclusive<i64> {
        let first = self.number_for("since", port).unwrap_or(*OPSETS.start());
        first..=self.number_for("until", port).unwrap_or(*OPSETS.end())
    }

    /// The positions of the ports that an opset has, by how they are given.
    pub fn inputs_and_attributes(&self, opset: i64) -> (Vec<usize>, Vec<usize>) {
        let ports = &self.graph.ports;
        let inputs = self.number_for("inputs", None).map_or(ports.len(), |count| count as usize);
        let present = (0..ports.len()).filter(|&port| self.opsets(Some(&ports[port].name)).contains(&opset));
        present.partition(|&port| {
            port < inputs && self.number_for("input_since", Some(&ports[port].name)).is_none_or(|first| opset >= first)
        })
    }

    pub fn is_variadic(&self) -> bool {
        self.arguments("variadic").next().is_some()
    }

    pub fn warns_of_pins(&self) -> bool {
        self.arguments("pins").next().is_some()
    }

    pub fn has_any_outputs(&self) -> bool {
        self.arguments("outputs").flatten().any(|count| count.name == "any")
    }

    /// How many outputs are required, and how many there may be.
    pub fn outputs(&self) -> RangeInclusive<i64> {
        let counts = self.arguments("outputs").next().unwrap_or_default();
        let count = |ident: &Ident| number(ident).unwrap_or(limits::TYPE_NODES as i64 - 1);
        counts.first().map_or(1, count)..=counts.last().map_or(1, count)
    }
}
