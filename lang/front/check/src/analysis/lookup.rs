//! What a file declares under a name, for code that an error has kept the checker from reaching.

use cg_source::{ItemId, Name};
use cg_syntax::ast::Ident;

use super::{Analysis, FileId};
use crate::db::Db;
use crate::interface::{Export, Interface};
use crate::names::{self, Kind, Namespace};

impl Analysis {
    /// The name that an item declares. An import's may be its file's stem, and an impl's is `Contract for Schema`.
    pub fn declared_name(&self, item: ItemId) -> Option<Ident> {
        names::declared_name(self.tree(item)).map(|(ident, _)| ident)
    }

    /// A graph, a dim or an import.
    pub fn value_item(&self, file: FileId, name: &Name) -> Option<ItemId> {
        names::definition(&self.db, self.module(file), name.clone(), Namespace::Values)
    }

    /// A storage, a schema or a contract.
    pub fn type_item(&self, file: FileId, name: &Name) -> Option<ItemId> {
        names::definition(&self.db, self.module(file), name.clone(), Namespace::Types)
    }

    /// The top-level binding of `file` that `reader` sees. A test, or an item of another file, sees the last one.
    pub fn top_level_binding(&self, file: FileId, name: &Name, reader: ItemId) -> Option<&Export> {
        let is_own = self.file_of(reader) == file;
        let last = names::last_binding(&self.db, self.module(file), name.clone())?;
        let above = is_own.then(|| names::binding_above(&self.db, self.db.item(reader), name.clone())).flatten();
        match self.interface(above.or((!is_own || self.kind(reader) == Kind::Test).then_some(last))?) {
            Interface::Statement(statement) => statement.exports.iter().find(|export| export.name == *name),
            _ => None,
        }
    }

    /// Whether it is the translation of an ONNX model.
    pub fn is_translation(&self, file: FileId) -> bool {
        crate::workspace::is_model(self.path(file))
    }

    /// Whether it is the prelude, a module of the standard library or a translation, whose text is in no file.
    pub fn is_library(&self, file: FileId) -> bool {
        self.is_built_in(file)
            || self.is_translation(file)
            || crate::STANDARD_LIBRARY.iter().any(|(name, _)| self.path(file).as_os_str() == *name)
    }
}
