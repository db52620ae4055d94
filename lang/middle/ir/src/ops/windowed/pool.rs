//! Pools. An average never counts padding. With a guide, `Max` takes from each window the first element at which the
//! guide is greatest. (x, and perhaps a guide)

use super::Window;
use crate::rules::flag;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    pub kind: PoolKind,
    pub kernel: Vec<usize>,
    /// See [`Slide::windows`](super::Slide::windows).
    pub ceil_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolKind {
    Max,
    Average,
}

impl Pool {
    pub(super) fn name(&self) -> &'static str {
        if self.kind == PoolKind::Max { "max_pool" } else { "avg_pool" }
    }

    pub(super) fn settings(&self, window: &Window) -> Vec<String> {
        let kernel = format!("kernel = {:?}", self.kernel);
        [kernel].into_iter().chain(window.settings(1)).chain(flag("ceil_mode", self.ceil_mode)).collect()
    }
}
