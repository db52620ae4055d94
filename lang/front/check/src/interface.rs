//! What checking an item gives: to other items, to the evaluator and to editors.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cg_source::{ItemId, Name, Role, Span, TokenSpan, quoted};
use cg_syntax::ast;
use cg_types::{Class, Condition, Dim, SchemaName, Storage, Substitution, Type, TypeArgument, Var, VarKind};

use crate::value::{Known, Number};

/// A requirement of one graph of an impl.
pub(crate) type Need = (Option<usize>, Requirement, RequirementOrigin);

/// All that other items may depend on. Its places are in headers, which edits to a body leave alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Interface {
    /// A test, an import, or an item whose mistake has been reported.
    Nothing,
    Dim(i64),
    Storage(Storage),
    Alias(Type),
    /// The signature of its constructor.
    Schema(Arc<Signature>),
    Graph(Arc<Signature>),
    Contract(Arc<Contract>),
    Impl(Arc<Impl>),
    Statement(Arc<Statement>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contract {
    pub name: Name,
    pub declared: Span,
    pub generics: Vec<Generic>,
    /// The generics of each are the contract's, then `Self`, then its own; its first port is `self`.
    pub graphs: Vec<Arc<Signature>>,
    pub has_default: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Impl {
    pub declared: Span,
    pub generics: Vec<Generic>,
    pub contract: SchemaName,
    pub schema: Type,
    /// Those that it writes out, as stamped.
    pub graphs: Vec<Arc<Signature>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: Name,
    pub declared: Span,
    /// Its position in a contract or an impl.
    pub member: Option<usize>,
    /// Its variables, written or implied.
    pub generics: Vec<Generic>,
    pub ports: Vec<Port>,
    pub output: Type,
    /// The `y` of `-> (y: f32[N])`.
    pub output_name: Option<Name>,
    pub output_role: Option<Role>,
    pub requirements: Vec<Requirement>,
    /// Whether it binds a schema or calls an impl's graph, itself or through calls.
    pub(crate) uses_impls: bool,
    /// The top-level statements that it reads, itself or through calls.
    pub(crate) reads: BTreeSet<ItemId>,
    /// The top-level names that its body reads, itself or through calls, each with the statement that bound it.
    pub(crate) bindings: BTreeSet<(Name, ItemId)>,
    /// A `var` that one of those depends on.
    pub(crate) var_read: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    pub var: Var,
    /// For a storage.
    pub bound: Option<Class>,
    /// For a schema, the contract that it must keep.
    pub contracts: Vec<SchemaName>,
    pub declared: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: Name,
    pub role: Option<Role>,
    /// `None` only in the prelude, where such a port takes anything.
    pub ty: Option<Type>,
    /// The variable of a port `H: dim`.
    pub dim: Option<Var>,
    pub(crate) default: Option<ast::Expr>,
    pub declared: Span,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(private_interfaces, reason = "other crates only print a requirement")]
pub enum Requirement {
    Holds(Condition),
    /// That a literal fits a storage variable, or a dim an element type.
    Fits(Number, Storage),
    /// That a storage variable is not complex, so that its values have an order.
    Real(Storage),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RequirementOrigin {
    Line(Span),
    /// Inherited from this requirement of a callee.
    Callee(ItemId, usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// The names that it binds or assigns, in the order of its function's results.
    pub exports: Vec<Export>,
    /// The type of the value that it shows; `()` for none.
    pub shown: Type,
    /// What it saves to each path that is known, in order.
    pub(crate) saves: Vec<(Name, Type)>,
    pub(crate) var_read: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    pub name: Name,
    pub ty: Type,
    pub mutable: bool,
    pub declared: Span,
    pub(crate) known: Known,
    pub(crate) adapts: bool,
}

/// What the solver found at a span of an item.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub span: TokenSpan,
    pub ty: Option<Type>,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Expression,
    /// Where a name is bound, and the span in which it can be used.
    Binding {
        name: Name,
        visible: TokenSpan,
    },
    /// A use of a name, or of a slot, that is bound or declared at this place.
    Use(Span),
    /// The name of a graph (built-in ones too), schema, storage, dim or import.
    Item(ItemId),
    /// The name of a graph of a contract or an impl.
    Graph(Arc<Signature>),
    /// A `load` of quantised tensors, with the name and the format of each.
    Blocks(Arc<[(String, cg_types::BlockFormat)]>),
    /// In a model, a binding whose elements are known; a `bool` is 0 or 1.
    Elements(Arc<[Dim]>),
    /// In a model, two sizes that must be equal, unless one stretches.
    Equality(Dim, Dim),
}

impl Contract {
    /// Its graphs, with the arguments of `applied` put in.
    pub fn stamped(&self, applied: &SchemaName) -> Vec<Signature> {
        let values = substitution(&self.generics, &applied.arguments);
        let stamp = |graph: &Arc<Signature>| Signature {
            generics: graph.generics[self.generics.len()..].to_vec(),
            ports: graph
                .ports
                .iter()
                .map(|port| Port { ty: port.ty.as_ref().map(|ty| values.ty(ty)), ..port.clone() })
                .collect(),
            output: values.ty(&graph.output),
            ..Signature::clone(graph)
        };
        self.graphs.iter().map(stamp).collect()
    }
}

impl Generic {
    /// `T: float`, if it has a bound that a header would state.
    pub fn bounded(&self) -> Option<String> {
        let name = self.var.name.as_ref().filter(|name| *name != "Self")?;
        match (self.bound, &self.contracts[..]) {
            (Some(bound), _) => Some(format!("{name}: {}", bound.name())),
            (_, all @ [_, ..]) => {
                Some(format!("{name}: {}", Vec::from_iter(all.iter().map(ToString::to_string)).join(" + ")))
            }
            _ => (self.var.kind == VarKind::Type).then(|| format!("{name}: schema")),
        }
    }
}

impl Port {
    pub fn has_default(&self) -> bool {
        self.default.is_some()
    }

    pub fn with_role(&self, role: Role) -> Port {
        Port { role: Some(role), ..self.clone() }
    }
}

impl Signature {
    /// Whether it has a function only for each binding of its schemas and graphs.
    pub(crate) fn is_template(&self) -> bool {
        self.generics.iter().any(|generic| generic.var.kind == VarKind::Type)
            || self.ports.iter().any(|port| matches!(port.ty, Some(Type::Graph(_))))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Requirement::Holds(condition) => condition.fmt(f),
            Requirement::Fits(number, storage) => write!(f, "{number} fits {storage}"),
            Requirement::Real(storage) => write!(f, "{storage} is not complex"),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(role) = self.role {
            write!(f, "{} ", role.word())?;
        }
        f.write_str(&quoted(&self.name))?;
        match &self.ty {
            _ if self.dim.is_some() => f.write_str(": dim"),
            Some(ty) => write!(f, ": {ty}"),
            None => Ok(()),
        }
    }
}

/// `name<T: float>(x: T[N]) -> T`, with no requirements.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.name))?;
        let bounds: Vec<String> = self.generics.iter().filter_map(Generic::bounded).collect();
        if !bounds.is_empty() {
            write!(f, "<{}>", bounds.join(", "))?;
        }
        let ports: Vec<String> =
            self.ports.iter().skip(usize::from(self.member.is_some())).map(Port::to_string).collect();
        write!(f, "({})", ports.join(", "))?;
        match &self.output_name {
            Some(name) => {
                let output =
                    cg_types::Slot { name: Some(name.clone()), role: self.output_role, ty: self.output.clone() };
                write!(f, " -> ({output})")
            }
            None => write!(f, " -> {}", self.output),
        }
    }
}

/// Maps each of `generics` to its argument.
pub(crate) fn substitution(generics: &[Generic], arguments: &[TypeArgument]) -> Substitution {
    let mut values = Substitution::default();
    for (Generic { var, .. }, argument) in generics.iter().zip(arguments) {
        match argument.clone() {
            TypeArgument::Dim(dim) => _ = values.dims.insert(var.clone(), dim),
            TypeArgument::Storage(storage) => _ = values.storages.insert(var.clone(), storage),
            TypeArgument::Type(ty) => _ = values.types.insert(var.clone(), ty),
        }
    }
    values
}
