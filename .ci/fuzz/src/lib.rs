//! What the targets share.

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use cg_check::{Host, Workspace};
use cg_types::Header;

/// Checking is far slower than parsing, and would take all of a fuzzer's time.
const CHECK_ONE_IN: u64 = 16;

struct NoFiles;

impl Host for NoFiles {
    fn read_source(&self, _: &Path) -> Result<String, String> {
        Err("there is no such file".into())
    }

    fn read_header(&self, _: &Path) -> Result<Header, String> {
        Err("there is no such file".into())
    }
}

thread_local! {
    /// Each input is an edit of the last, so the prelude is read only once.
    static WORKSPACE: RefCell<Workspace> = RefCell::new(Workspace::new(NoFiles));
}

/// Checks and lowers a fixed sample of all texts, and asserts that every diagnostic and type can be shown.
pub fn check_sample(path: &str, text: &str) {
    if !BuildHasherDefault::<DefaultHasher>::new().hash_one(text).is_multiple_of(CHECK_ONE_IN) {
        return;
    }
    WORKSPACE.with_borrow_mut(|workspace| {
        let file = workspace.set_text(Path::new(path), text.to_owned());
        for diagnostic in workspace.analysis().diagnostics(file) {
            diagnostic.map(|at| assert!(at.source.text.get(at.range).is_some(), "a place outside its text"));
        }
        for binding in workspace.analysis().bindings(file) {
            assert_ne!(binding.ty.to_string(), "");
        }
    });
}
