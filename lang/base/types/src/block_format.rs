//! GGUF's formats for quantised weights. A row is cut into blocks, each with its own scales.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BlockFormat {
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q2K,
    Q3K,
    Q4K,
    Q5K,
    Q6K,
}

use BlockFormat::*;

impl BlockFormat {
    /// Those that `quantise` makes. The others need a search for their scales.
    pub const PLAIN: [BlockFormat; 5] = [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0];

    pub fn name(self) -> &'static str {
        ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"][self as usize]
    }

    /// The elements in a block.
    #[inline]
    pub const fn elements(self) -> usize {
        if matches!(self, Q2K | Q3K | Q4K | Q5K | Q6K) { 256 } else { 32 }
    }

    /// The bytes in a block.
    #[inline]
    pub const fn bytes(self) -> usize {
        [18, 20, 22, 24, 34, 84, 110, 144, 176, 210][self as usize]
    }
}

impl fmt::Display for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
