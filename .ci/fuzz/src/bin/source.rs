//! Any text is cut and parsed. If it has no syntax error, it is formatted once and for all, and checked.

#![no_main]

use cg_syntax::format;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(formatted) = format(text) else { return };
    assert_eq!(format(&formatted).as_ref(), Some(&formatted), "formatting does not settle");
    cg_fuzz::check_sample("main.cg", text);
});
