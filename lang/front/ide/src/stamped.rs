//! Ports whose types come from a contract: a slot, and the bare ports of an impl.

use cg_check::{Analysis, Interface};
use cg_source::Span;
use cg_types::Type;

use crate::headers::signatures;

/// The port declared at `span`, with its role and type. For a slot, also the signatures of its contract's graphs.
pub(crate) fn stamped_port(analysis: &Analysis, span: Span) -> Option<String> {
    let (graphs, is_impl) =
        (signatures(analysis, span.item), matches!(analysis.interface(span.item), Interface::Impl(_)));
    let port = graphs.iter().flat_map(|graph| &graph.ports).find(|port| port.declared == span)?;
    let ty = port.ty.as_ref().filter(|ty| !ty.has_error())?;
    let role = port.role.unwrap_or(ty.default_role());
    let mut code = port.with_role(role).to_string();
    let implemented =
        if let Type::Abstract(slot) = ty { slot.contracts.first().filter(|_| !slot.is_tangent) } else { None };
    if let Some(implemented) = implemented
        && let Interface::Contract(contract) = analysis.interface(implemented.item)
    {
        code.extend(contract.stamped(implemented).iter().map(|graph| format!("\n    graph {graph}")));
    }
    (is_impl || implemented.is_some()).then_some(code)
}
