//! `mlir"…"`. Such a type is cg's own wherever cg has one like it, and otherwise *foreign*: it has no kernels.

use cg_source::{Code, TokenSpan};
use cg_types::{Dim, Storage, Type, Var, VarKind};

use super::{Checker, Inferred, Reported, Value};

pub(super) fn is_foreign(storage: &Storage) -> bool {
    matches!(storage.base(), Storage::Foreign(_))
}

impl Checker<'_> {
    pub(super) fn mlir_type(&mut self, text: &str) -> Inferred<Type> {
        let parsed = cg_mlir::parse(text).map_err(|error| self.report(self.problem(error.code, error.to_string())))?;
        let ty = parsed.to_cg(&cg_mlir::Unknowns { size: Dim::wildcard(), run: Var::wildcard(VarKind::Run) });
        let mut parts = Vec::new();
        ty.walk(&mut |part| parts.extend(part.as_tensor().map(|_| part.clone())));
        parts.into_iter().try_for_each(|tensor| self.within_limits(tensor).map(drop))?;
        Ok(ty)
    }

    /// Refuses `value` as an operand, if its type is foreign.
    pub fn refuse_foreign(&mut self, value: &Value) -> Inferred<()> {
        let foreign = value.storage().filter(|storage| is_foreign(storage));
        foreign.map_or(Ok(()), |storage| Err(self.no_kernels(storage, value.span)))
    }

    pub fn no_kernels(&mut self, storage: &Storage, span: TokenSpan) -> Reported {
        let message = format!("`{}` cannot work on `{}`, which has no kernels here", self.operation, storage.base());
        self.report(self.diagnostic(Code::Unsupported, span, message).help("a value of it only passes through ports"))
    }
}
