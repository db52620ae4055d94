//! What stops a gradient.

use std::fmt;

use cg_ir::{Function, Node, Op, Primitive, ValueId};
use cg_source::{ItemId, Name, Role, Span};
use cg_types::{Class, Type};
use rustc_hash::FxHashMap;

use crate::db::{self, Db};

/// A `fixed` or `aux` port or slot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Barrier {
    pub kind: BarrierKind,
    pub role: Role,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BarrierKind {
    Port,
    Output,
    Slot,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Barrier(Barrier),
    /// As a message names it.
    Operation(&'static str),
    /// The graph of this name, which a host has written.
    Component(Name),
}

/// A cause, and its rank among the function's nodes with that cause. Unlike a span, that survives most edits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Obstacle {
    pub cause: Cause,
    pub function: ItemId,
    ordinal: usize,
}

/// The obstacles of one function, by a node's output and the position of the input that is cut off from it.
pub(super) struct Obstacles(FxHashMap<(ValueId, usize), (Obstacle, Span)>);

impl Barrier {
    pub fn new(kind: BarrierKind, role: Option<Role>, name: &Name) -> Option<Barrier> {
        role.filter(|&role| role != Role::Diff).map(|role| Barrier { kind, role, name: name.clone() })
    }
}

impl Obstacle {
    pub fn is_fatal(&self) -> bool {
        matches!(self.cause, Cause::Component(_))
    }
}

impl Obstacles {
    pub fn of(db: &dyn Db, id: ItemId, function: &Function) -> Obstacles {
        let (mut found, mut counts) = (FxHashMap::default(), FxHashMap::<Cause, usize>::default());
        function.body.walk(&mut |node| {
            let [output] = node.outputs[..] else { return };
            for input in 0..node.inputs.len() {
                let Some(cause) = cause(db, function, node, input) else { continue };
                let ordinal = *counts.entry(cause.clone()).and_modify(|count| *count += 1).or_default();
                found.insert((output, input), (Obstacle { cause, function: id, ordinal }, node.span));
            }
        });
        Obstacles(found)
    }

    pub fn between(&self, node: &Node, input: usize) -> Option<&Obstacle> {
        self.0.get(&(*node.outputs.first()?, input)).map(|(obstacle, _)| obstacle)
    }

    pub fn span(&self, obstacle: &Obstacle) -> Option<Span> {
        self.0.values().find(|(found, _)| found == obstacle).map(|(_, span)| *span)
    }
}

/// Why a node with one output passes no gradient to the input at this position.
fn cause(db: &dyn Db, function: &Function, node: &Node, input: usize) -> Option<Cause> {
    let (from, to) = (function.type_of(node.inputs[input]), function.type_of(node.outputs[0]));
    let slot = |whole: &Type, index: usize| match whole {
        Type::Record(record) => {
            Barrier::new(BarrierKind::Slot, record.slots.get(index)?.role, &record.key(index).into())
                .map(Cause::Barrier)
        }
        _ => None,
    };
    match &node.op {
        Op::Slot(index) => slot(from, *index),
        Op::SetSlot(index) if input == 1 => slot(to, *index),
        Op::Pack => slot(to, input),
        Op::Detach => {
            let barriers = &db::checked(db, db.item(node.span.item)).gradients.barriers;
            let barrier = barriers.iter().find(|(span, _)| *span == node.span);
            Some(barrier.map_or(Cause::Operation("`stop_gradient`"), |(_, barrier)| Cause::Barrier(barrier.clone())))
        }
        Op::Host(graph) => Some(Cause::Component(graph.name.clone())),
        Op::Primitive(primitive) if from.may_hold_float() || is_complex(from) => {
            flat(primitive, to.may_hold_float() || is_complex(to)).map(Cause::Operation)
        }
        _ => None,
    }
}

fn is_complex(ty: &Type) -> bool {
    ty.as_tensor().is_some_and(|tensor| tensor.storage.is(Class::Complex))
}

/// The name of an operation on floats, if its derivative is zero or it has none.
fn flat(primitive: &Primitive, gives_floats: bool) -> Option<&'static str> {
    primitive.gradient_barrier().or(match primitive {
        _ if gives_floats => None,
        Primitive::Cast => Some("a `cast` to integers or `bool`s"),
        _ => Some("an operation that gives no floats"),
    })
}

impl fmt::Display for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            BarrierKind::Port => "port",
            BarrierKind::Output => "output",
            BarrierKind::Slot => "slot",
        };
        write!(f, "the `{}` {kind} `{}`", self.role.word(), self.name)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Barrier(barrier) => barrier.fmt(f),
            Cause::Operation(name) => f.write_str(name),
            Cause::Component(graph) => write!(f, "`{graph}`, which a Rust component implements"),
        }
    }
}
