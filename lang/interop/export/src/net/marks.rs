//! Taking back a composite's body, once one operator is found to do its work.

use cg_source::Code;
use cg_types::{Dim, VarKind};

use super::{Net, Wire};

/// How far the net had got.
#[derive(Clone, Copy)]
pub struct Mark {
    wires: usize,
    nodes: usize,
    refusals: usize,
    token: Option<Wire>,
}

impl Net {
    pub fn mark(&self) -> Mark {
        let state = self.state.borrow();
        let token = state.blocks[state.innermost().0].token;
        Mark { wires: state.wires.len(), nodes: state.nodes.len(), refusals: state.refusals.len(), token }
    }

    /// Forgets what could not be written since `mark`, and the guards. Its nodes stay only if something reads them.
    pub fn abandon(&self, mark: Mark) {
        let state = &mut *self.state.borrow_mut();
        state.refusals.extract_if(mark.refusals.., |refusal| refusal.code == Code::Unsupported).for_each(drop);
        state.nodes[mark.nodes..].iter_mut().for_each(|node| node.site.is_kept = false);
        let block = state.innermost();
        state.blocks[block.0].token = mark.token;
    }

    /// Whether a size is better read from a tensor: it needs the nodes since `mark`, or is a formula of data.
    pub fn is_costly(&self, size: &Dim, mark: Mark) -> bool {
        let is_of_data = size.as_var().is_none() && size.has_var(|var| var.kind == VarKind::Integer);
        is_of_data || self.state.borrow().needs_wire_from(size, mark.wires)
    }
}
