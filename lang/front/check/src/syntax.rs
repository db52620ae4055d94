//! An item's tokens, and what follows from them alone.

use std::sync::{Arc, OnceLock};

use cg_syntax::{Parsed, Token};

use crate::names::Mentions;

/// Each part is worked out when it is first read. As queries they would have to be verified after every edit.
pub(crate) struct Syntax {
    pub tokens: Arc<[Token]>,
    parsed: OnceLock<Box<Parsed>>,
    mentions: OnceLock<Box<Mentions>>,
}

impl Syntax {
    pub fn new(tokens: Arc<[Token]>) -> Syntax {
        Syntax { tokens, parsed: OnceLock::new(), mentions: OnceLock::new() }
    }

    pub fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| Box::new(cg_syntax::parse(&self.tokens)))
    }

    pub fn mentions(&self) -> &Mentions {
        self.mentions.get_or_init(|| Box::new(Mentions::of_item(&self.parsed().item)))
    }
}
