//! Navigation: definitions, references, renaming, outlines and semantic tokens.

mod definition;
mod folding;
mod implementations;
mod occurrences;
mod outline;
mod references;
mod rename;
mod semantic;
mod symbol;
#[cfg(test)]
mod tests;

pub use definition::definition;
pub use folding::{Fold, FoldKind, folds};
pub use implementations::implementations;
pub use outline::{Declaration, Found, outline, search};
pub use references::{Reference, highlights, references};
pub use rename::{Refusal, Replacement, prepare_rename, rename};
pub use semantic::{ClassifiedName, classify};
pub use symbol::{Access, SymbolKind};
