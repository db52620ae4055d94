//! Guards. ONNX has no operator that stops a run, but a `Gather` outside its tensor is an error in every runtime.
//!
//! Each guard gathers from the output of the one before, a *token* of zeros. A block gives its last token to the block
//! around it, and an output of the model waits for the last of all, so no optimiser can drop a guard.

use cg_types::DType;

use super::{BlockId, Layout, Net, Site, Wire};

/// A position that no token has.
const OUTSIDE: i64 = i32::MAX as i64;

impl Layout {
    pub(super) fn token() -> Layout {
        Layout { dtype: DType::I64, shape: vec![None], is_sequence: false }
    }
}

impl Net {
    pub(super) fn token(&self, block: BlockId) -> Option<Wire> {
        self.state.borrow().blocks[block.0].token
    }

    pub(super) fn token_or_start(&self, block: BlockId) -> Wire {
        self.token(block).unwrap_or_else(|| self.integers(&[0]))
    }

    /// Has the block's token wait for these positions, and fail unless they are zeros.
    pub(super) fn pass(&self, positions: Wire) {
        let (block, site) = (self.state.borrow().innermost(), self.site());
        self.move_to(Site { is_kept: true, ..site.clone() });
        let token = self.node("Gather", &[self.token_or_start(block), positions], &[], vec![Layout::token()])[0];
        self.move_to(site);
        self.state.borrow_mut().blocks[block.0].token = Some(token);
    }

    /// Stops the run unless every element of a `bool` scalar or a short vector is true. The node is named for `check`.
    pub fn stop_unless(&self, holds: Wire, check: &str) {
        let choices = [holds, self.integers(&[0]), self.integers(&[OUTSIDE])];
        let (positions, site) = (self.node("Where", &choices, &[], vec![Layout::token()])[0], self.site());
        self.move_to(Site { check: Some(check.into()), ..site.clone() });
        self.pass(positions);
        self.move_to(site);
    }

    /// The same tensor, once the guards have passed. In a shape, each 0 stands for the size that is there.
    pub fn after_guards(&self, output: Wire) -> Wire {
        let Some(token) = self.token(BlockId::MAIN) else { return output };
        let zeros = self.gather(token, 0, self.integers(&vec![0; output.rank]));
        self.op("Reshape", &[output, zeros], &[], self.shape(output))
    }
}
