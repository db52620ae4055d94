//! Questions about types.

use std::fmt;

use cg_driver::{session, with_deep_stack};

use crate::Error;

/// What `cg type` says about a type. It displays in cg's spelling, and two are equal if all that they say is.
///
/// ```
/// use cg_embed::TypeInfo;
///
/// let matrix = TypeInfo::parse("f32[?, 4]")?;
/// assert_eq!(matrix, TypeInfo::parse(r#"mlir"tensor<?x4xf32>""#)?);
/// assert_eq!(matrix.kinds(), ["ranked_tensor", "shaped", "tensor"]);
/// assert_eq!(matrix.promotes_to().collect::<Vec<_>>(), ["f64[?, 4]", "c64[?, 4]", "c128[?, 4]"]);
/// # Ok::<(), cg_embed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeInfo(cg_mlir::TypeInfo);

impl TypeInfo {
    /// Reads a type in either spelling, with `mlir"…"` around MLIR's. A new name among its sizes is a dim.
    pub fn parse(text: &str) -> Result<TypeInfo, Error> {
        with_deep_stack(|| session().describe_type(text)).map(TypeInfo).map_err(Error::located)
    }

    pub(crate) fn of(ty: &cg_types::Type) -> TypeInfo {
        TypeInfo(cg_mlir::TypeInfo::of(ty, None))
    }

    /// Its spelling in cg.
    pub fn cg(&self) -> &str {
        &self.0.cg
    }

    /// Its spelling in MLIR, which has none for an abstract storage, or for a list whose length is no constant.
    pub fn mlir(&self) -> Option<&str> {
        self.0.mlir.as_deref()
    }

    /// The dialect of its MLIR spelling, such as `builtin`.
    pub fn dialect(&self) -> Option<&str> {
        self.0.dialect.as_deref()
    }

    /// The bits of one element.
    pub fn width(&self) -> Option<u32> {
        self.0.width
    }

    /// How MLIR classes it: some of `bool`, `complex`, `float`, `function`, `index`, `integer`, `memref`, `none`,
    /// `opaque`, `ranked_tensor`, `shaped`, `tensor`, `tuple`, `unit`, `unranked_memref`, `unranked_tensor` and `vector`.
    pub fn kinds(&self) -> &[&'static str] {
        self.0.kinds
    }

    /// Whether `kind` is one of its [`kinds`](TypeInfo::kinds).
    pub fn is(&self, kind: &str) -> bool {
        self.0.kinds.contains(&kind)
    }

    /// Every other type that `promote` can give it, in cg's spelling.
    pub fn promotes_to(&self) -> impl Iterator<Item = &str> {
        self.0.promotes_to.iter().map(String::as_str)
    }
}

impl fmt::Display for TypeInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cg().fmt(f)
    }
}
