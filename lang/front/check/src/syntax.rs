//! An item's tokens, and what follows from them alone.

use std::sync::{Arc, OnceLock};

use cg_resolve::Resolution;
use cg_syntax::ast::Node;
use cg_syntax::{Parsed, Token};

use crate::names::Mentions;

/// Each part is computed on first use. They are not salsa queries, which would be revalidated after every edit.
pub(crate) struct Syntax {
    pub tokens: Arc<[Token]>,
    parsed: OnceLock<Box<Parsed>>,
    resolution: OnceLock<Arc<Resolution>>,
    mentions: OnceLock<Box<Mentions>>,
}

impl Syntax {
    pub fn new(tokens: Arc<[Token]>) -> Syntax {
        Syntax { tokens, parsed: OnceLock::new(), resolution: OnceLock::new(), mentions: OnceLock::new() }
    }

    pub fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| Box::new(cg_syntax::parse(&self.tokens)))
    }

    pub fn is_parsed(&self) -> bool {
        self.parsed.get().is_some()
    }

    pub fn resolution(&self) -> &Arc<Resolution> {
        self.resolution.get_or_init(|| Arc::new(Resolution::of(Node::Item(&self.parsed().item))))
    }

    pub fn mentions(&self) -> &Mentions {
        self.mentions.get_or_init(|| Box::new(Mentions::of(&self.parsed().item, self.resolution())))
    }
}
