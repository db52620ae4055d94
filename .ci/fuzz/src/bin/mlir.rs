//! Any text is a type or an error, and what a type prints as reads back the same, wherever it does in MLIR.

#![no_main]

use cg_mlir::parse;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let printed = match parse(text) {
        Ok(ty) => ty.to_string(),
        Err(error) => return assert!(error.column <= text.chars().count() + 1, "{error}"),
    };
    let again = parse(&printed).map(|ty| ty.to_string());
    // MLIR cannot read all the symbols that it prints: `!a.b-` becomes `!a<b->`, and `!a<b<1>x<2>>` `!a.b<1>x<2>`.
    if !printed.contains(['!', '#']) {
        let again = again.unwrap_or_else(|error| panic!("{printed}: {error}"));
        // MLIR regroups an affine sum each time that it reads it.
        assert!(again == printed || printed.contains("affine_"), "{printed} became {again}");
    }
});
