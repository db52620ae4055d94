//! The variables that types are written over.

use std::fmt;

use cg_source::{ItemId, Name};

/// A size, a run of sizes, a storage or a schema that is not known when checking.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var {
    /// `None` for `?` and `..`, which are known only at run time, and so are checked only then.
    pub name: Option<Name>,
    pub owner: Owner,
    pub index: u32,
    pub kind: VarKind,
}

/// The namespace of a variable's number. Variables of different owners never collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Item(ItemId),
    /// The key of a generic graph's instance, in which the caller's variables are numbered afresh.
    Instance,
    Inliner,
    Optimiser,
    Export,
    /// See [`Var::wildcard`].
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum VarKind {
    /// An integer ≥ 0.
    Size,
    /// An integer of either sign: a loop's index, or a scalar computed from data.
    Integer,
    /// Any number of sizes.
    Run,
    Storage,
    /// A whole schema.
    Type,
}

impl Var {
    /// The `?` or `..` of a type as written. It matches any size or run, independently at each occurrence.
    pub fn wildcard(kind: VarKind) -> Var {
        Var { name: None, owner: Owner::Nobody, index: 0, kind }
    }

    pub fn is_wildcard(&self) -> bool {
        self.owner == Owner::Nobody
    }

    /// The item whose checking made it, if one did.
    pub fn item(&self) -> Option<ItemId> {
        if let Owner::Item(item) = self.owner { Some(item) } else { None }
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().map(cg_source::quoted);
        match self.kind {
            VarKind::Run => write!(f, "..{}", name.unwrap_or_default()),
            _ => f.write_str(name.as_deref().unwrap_or("?")),
        }
    }
}
