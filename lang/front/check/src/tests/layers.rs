//! The checker's layers use each other in one direction only.

use std::fs;
use std::path::Path;

/// The text of a module and of all the modules in it.
fn source(module: &Path) -> String {
    let inner = fs::read_dir(module).into_iter().flatten().map(|entry| entry.unwrap().path());
    let inner = inner.filter(|path| path.extension().is_some_and(|it| it == "rs"));
    inner.fold(fs::read_to_string(module.with_extension("rs")).unwrap(), |all, path| {
        all + &source(&path.with_extension(""))
    })
}

#[test]
fn a_layer_uses_only_those_below_it() {
    let layers = ["wording", "value", "interface", "context", "builtins"];
    for (height, layer) in layers.iter().enumerate() {
        let text = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
        for path in text.split("crate::").skip(1) {
            let is_below = layers[..=height].iter().any(|below| path.starts_with(below));
            assert!(is_below, "`{layer}` uses `crate::{}`", path.lines().next().unwrap());
        }
        // A method added from above could be called from below, with no import to show it.
        assert!(*layer == "context" || !text.contains("impl Context"), "`{layer}` extends `Context`");
    }
}
