//! Any bytes are refused, or become source that has no syntax error, and that is then checked.

#![no_main]

use cg_onnx::Bytes;
use cg_source::Code;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = cg_onnx::source(Bytes::copy_from_slice(bytes), "model.onnx") else { return };
    for item in cg_syntax::cut(&text) {
        for diagnostic in cg_syntax::parse(&item.tokens).diagnostics {
            assert!(diagnostic.code == Code::LimitExceeded, "{}, in:\n{text}", diagnostic.message);
        }
    }
    cg_fuzz::check_sample("model.onnx", &text);
});
