//! Ports whose types come from a contract: a slot, and the bare ports of an impl.

use std::sync::Arc;

use cg_check::{Analysis, Interface, Signature};
use cg_source::Span;
use cg_types::Type;

/// The port that is declared at `place`, with its role and type; for a slot, the contract's graphs as it offers them.
pub(crate) fn stamped_port(analysis: &Analysis, span: Span) -> Option<String> {
    let (graphs, is_impl): (&[Arc<Signature>], bool) = match analysis.interface(span.item) {
        Interface::Graph(graph) => (std::slice::from_ref(graph), false),
        Interface::Contract(contract) => (&contract.graphs, false),
        Interface::Impl(implementation) => (&implementation.graphs, true),
        _ => return None,
    };
    let port = graphs.iter().flat_map(|graph| &graph.ports).find(|port| port.declared == span)?;
    let ty = port.ty.as_ref().filter(|ty| !ty.has_error())?;
    let role = port.role.unwrap_or(ty.default_role());
    let mut code = port.with_role(role).to_string();
    let kept = if let Type::Abstract(slot) = ty { slot.contract.as_ref().filter(|_| !slot.is_tangent) } else { None };
    if let Some(kept) = kept
        && let Interface::Contract(contract) = analysis.interface(kept.item)
    {
        code.extend(contract.stamped(kept).iter().map(|graph| format!("\n    graph {graph}")));
    }
    (is_impl || kept.is_some()).then_some(code)
}
