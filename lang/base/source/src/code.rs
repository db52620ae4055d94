//! Diagnostic codes. They are public and never change; `docs/diagnostics.md` has a page for each.

use crate::Severity;

macro_rules! codes {
    ($($variant:ident = $name:literal, $severity:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name,)*
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    $(Code::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    SyntaxError = "syntax-error", Error;
    ForeignSyntax = "foreign-syntax", Error;
    AmbiguousPipe = "ambiguous-pipe", Error;
    LimitExceeded = "limit-exceeded", Error;
    Unsupported = "unsupported", Error;
    UnknownName = "unknown-name", Error;
    UnknownSlot = "unknown-slot", Error;
    DuplicateName = "duplicate-name", Error;
    Cycle = "cycle", Error;
    ImportFailed = "import-failed", Error;
    UnavailableBinding = "unavailable-binding", Error;
    NotAssignable = "not-assignable", Error;
    BadArguments = "bad-arguments", Error;
    InvalidType = "invalid-type", Error;
    InvalidRole = "invalid-role", Error;
    UnboundVariable = "unbound-variable", Error;
    AbstractStorage = "abstract-storage", Error;
    TypeMismatch = "type-mismatch", Error;
    StorageMismatch = "storage-mismatch", Error;
    LossyPromotion = "lossy-promotion", Error;
    LiteralOutOfRange = "literal-out-of-range", Error;
    ImplMismatch = "impl-mismatch", Error;
    MissingImpl = "missing-impl", Error;
    BindingMismatch = "binding-mismatch", Error;
    ShapeMismatch = "shape-mismatch", Error;
    RankMismatch = "rank-mismatch", Error;
    InvalidAxis = "invalid-axis", Error;
    InvalidDim = "invalid-dim", Error;
    ReshapeMismatch = "reshape-mismatch", Error;
    IndexOutOfBounds = "index-out-of-bounds", Error;
    UnmetRequirement = "unmet-requirement", Error;
    NotConstant = "not-constant", Error;
    InvalidGradient = "invalid-gradient", Error;
    UnreadableFile = "unreadable-file", Error;
    CheckpointMismatch = "checkpoint-mismatch", Error;
    FailedCheck = "failed-check", Error;
    AssertionFailed = "assertion-failed", Error;
    DivisionByZero = "division-by-zero", Error;
    EmptyReduction = "empty-reduction", Error;
    SingularMatrix = "singular-matrix", Error;
    NonFinite = "non-finite", Error;
    OutOfMemory = "out-of-memory", Error;
    WriteFailed = "write-failed", Error;
    ValuesDiffer = "values-differ", Error;
    ComponentFailed = "component-failed", Error;
    Interrupted = "interrupted", Error;
    TwoWayBroadcast = "two-way-broadcast", Warning;
    ReorderingReshape = "reordering-reshape", Warning;
    PinnedSize = "pinned-size", Warning;
    StaleBinding = "stale-binding", Warning;
    UnreachedGradient = "unreached-gradient", Warning;
    Incompatible = "incompatible", Warning;
    NotPortable = "not-portable", Warning;
    Unstable = "unstable", Warning;
    NeedsPrecision = "needs-precision", Warning;
    ContradictedType = "contradicted-type", Warning;
    UnusedName = "unused-name", Hint;
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.name() == name)
    }
}
