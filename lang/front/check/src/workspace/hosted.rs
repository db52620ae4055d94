//! Files that a Rust host writes, to declare its storages and components.

use std::path::Path;

use cg_source::Source;
use salsa::Setter;

use super::Workspace;
use crate::analysis::FileId;
use crate::db::{Db, Module};

impl Workspace {
    /// Adds a file whose impls have their bodies in the host. It starts with one `import` for each of `imports`, which
    /// means that file whatever path it names.
    pub fn add_hosted(&mut self, path: &Path, text: String, imports: &[FileId]) -> FileId {
        let file = self.add_file(path, Module::builder(Vec::new()).is_hosted(true).new(&self.analysis.db));
        let items = self.add_items(file, Source::new(path, text));
        for (&item, &import) in items.iter().zip(imports) {
            self.linked.remove(&item);
            let module = self.analysis.module(import);
            self.analysis.db.item(item).set_imported(&mut self.analysis.db).to(Some(Ok(module)));
        }
        self.set_items(file, items);
        file
    }
}
