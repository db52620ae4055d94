//! Types in cg's own spelling.

use std::fmt::{self, Display, Formatter};

use super::{Extent, SchemaName, Shape, Slot, TensorType, Type, TypeArgument};
use crate::Storage;

fn commas(f: &mut Formatter<'_>, open: &str, parts: &[impl Display], close: &str) -> fmt::Result {
    f.write_str(open)?;
    for (index, part) in parts.iter().enumerate() {
        write!(f, "{}{part}", if index == 0 { "" } else { ", " })?;
    }
    f.write_str(close)
}

/// A size that depends on `?` says nothing more than `?` does.
struct Size<'a>(&'a crate::Dim);

impl Display for Size<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.0.vars().iter().any(|var| var.name.is_none()) { f.write_str("?") } else { self.0.fmt(f) }
    }
}

impl Display for Extent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Extent::Dim(dim) => Size(dim).fmt(f),
            Extent::Run(run) => run.fmt(f),
        }
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        commas(f, "[", &self.0, "]")
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_unranked = matches!(&self.shape.0[..], [Extent::Run(run)] if run.name.is_none());
        match &self.storage {
            storage if self.shape.is_scalar() => storage.fmt(f),
            Storage::Contained(container, element) => write!(f, "{}<{element}{}>", container.name(), self.shape),
            storage if is_unranked && storage.container().is_some() => storage.fmt(f),
            storage => write!(f, "{storage}{}", self.shape),
        }
    }
}

impl Display for TypeArgument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            TypeArgument::Dim(dim) => Size(dim).fmt(f),
            TypeArgument::Storage(storage) => storage.fmt(f),
            TypeArgument::Type(ty) => ty.fmt(f),
        }
    }
}

impl Display for SchemaName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.is_tangent { ("Tangent<", ">") } else { ("", "") };
        write!(f, "{open}{}", cg_source::quoted(&self.name))?;
        if !self.arguments.is_empty() {
            commas(f, "<", &self.arguments, ">")?;
        }
        f.write_str(close)
    }
}

impl Display for Slot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(role) = self.role {
            write!(f, "{} ", role.word())?;
        }
        if let Some(name) = &self.name {
            write!(f, "{}: ", cg_source::quoted(name))?;
        }
        self.ty.fmt(f)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Error => f.write_str("{unknown}"),
            Type::None => f.write_str("none"),
            Type::Tensor(tensor) => tensor.fmt(f),
            Type::List(element, length) => write!(f, "[{element}; {}]", Size(length)),
            Type::Graph(graph) => {
                commas(f, "graph(", &graph.inputs, ") -> ")?;
                graph.output.fmt(f)
            }
            Type::Record(record) => match (&record.schema, &record.slots[..]) {
                (None, [only]) if only.name.is_none() => write!(f, "({only},)"),
                (None, slots) => commas(f, "(", slots, ")"),
                (Some(schema), _) => schema.fmt(f),
            },
            Type::Abstract(schema) => {
                let name = match (&schema.var.name, schema.contracts.first()) {
                    (Some(name), _) => cg_source::quoted(name),
                    (None, Some(contract)) => contract.to_string(),
                    (None, None) => "schema".to_owned(),
                };
                if schema.is_tangent { write!(f, "Tangent<{name}>") } else { f.write_str(&name) }
            }
        }
    }
}
