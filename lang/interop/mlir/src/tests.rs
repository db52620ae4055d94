//! Tests that need no `mlir-opt`. `tests/interop/test_mlir.py` compares the parser and the printer with it.

use cg_source::Code;

use crate::parse;

const PRINTED: [(&str, &str); 14] = [
    ("tensor< 0x04 x ? x si007 >", "tensor<0x4x?xsi7>"),
    ("tensor<f32,>", "tensor<f32>"),
    ("vector<[4]x2xindex>", "vector<[4]x2xindex>"),
    ("(f32)->(complex<f8E5M2>)", "(f32) -> complex<f8E5M2>"),
    ("()->(()->())", "() -> (() -> ())"),
    ("!foo<bar<(a) -> \">\">>", "!foo.bar<(a) -> \">\">"),
    ("!foo.a-b", "!foo<a-b>"),
    ("memref<4xf32, affine_map<(i)[n] -> (i + 0)>, 0>", "memref<4xf32>"),
    ("memref<4xf32, strided<[0x10], offset: 0>, 255 : i8>", "memref<4xf32, strided<[16]>, -1 : i8>"),
    (
        "memref<4xf32, affine_map<(i)[n] -> (2 - i, i - (i floordiv 4) * 4, (n + 4 * i) floordiv 2)>>",
        "memref<4xf32, affine_map<(d0)[s0] -> (-d0 + 2, d0 mod 4, d0 * 2 + s0 floordiv 2)>>",
    ),
    ("tensor<4xf32, {b = 1, \"a\" = unit}>", "tensor<4xf32, {a, b = 1 : i64}>"),
    ("tensor<4xf32, \"é\\n\">", "tensor<4xf32, \"\\C3\\A9\\0A\">"),
    ("tensor<4xf32, [0.1 : f16, 1.23456789e30]>", "tensor<4xf32, [9.997550e-02 : f16, 1.23456789E+30]>"),
    ("tensor<4xf32, 123456789.0>", "tensor<4xf32, 0x419D6F3454000000 : f64>"),
];

#[test]
fn a_type_prints_as_mlir_prints_it() {
    for (written, printed) in PRINTED {
        assert_eq!(parse(written).map(|ty| ty.to_string()).as_deref(), Ok(printed));
    }
}

#[test]
fn a_symbol_prints_as_mlir_prints_it_even_where_that_cannot_be_read() {
    assert_eq!(parse("!my<a<1>x<2>>").unwrap().to_string(), "!my.a<1>x<2>");
}

#[test]
fn an_error_has_its_cause_and_its_place() {
    for (written, column, cause) in [
        ("tensor<4xf32", 13, "expected `>`, found the end"),
        ("vector<4x?xf32>", 10, "constants above 0"),
        ("tensor<4xtensor<f32>>", 10, "cannot be the element"),
        ("memref<4xf32, strided<[1, 1]>>", 15, "layout has rank 2"),
        ("memref<4xf32, affine_map<(i) -> (i * i)>>", 36, "not affine"),
        ("tuple<!a.b<é>, u8>", 16, "no type `u8`"),
        ("i16777216", 1, "at most"),
    ] {
        let error = parse(written).unwrap_err();
        assert!(error.code == Code::InvalidType && error.column == column && error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_type_past_a_limit_is_refused() {
    let layout = |result: String| format!("memref<4xf32, affine_map<(i)[n] -> ({result})>>");
    for text in [
        "tuple<".repeat(100_000),
        "(".repeat(100_000),
        format!("tensor<f32, {}", "[".repeat(100_000)),
        format!("tuple<{}f32>", "f32, ".repeat(100_000)),
        format!("tensor<{}f32>", "1x".repeat(100_000)),
        layout("-".repeat(100_000)),
        layout("i + n + ".repeat(100_000)),
        layout("i * 9223372036854775807 * 2".to_owned()),
    ] {
        assert_eq!(parse(&text).unwrap_err().code, Code::LimitExceeded, "{}", &text[..40]);
    }
}

#[test]
fn whatever_a_damaged_type_prints_as_is_a_type() {
    for (written, _) in PRINTED {
        for (at, character) in written.char_indices() {
            let (before, after) = (&written[..at], &written[at + character.len_utf8()..]);
            let replaced =
                ["", "é", "\0", "\"", "\\", "<", ">", "-", "0", "9", ",", "."].map(|it| format!("{before}{it}{after}"));
            for ty in replaced.iter().map(String::as_str).chain([before]).flat_map(parse) {
                // MLIR too prints `!foo.a-` as `!foo<a->`, whose last bracket reads as an arrow.
                let printed = ty.to_string();
                assert!(printed.ends_with("->") || parse(&printed).is_ok(), "{printed}");
            }
        }
    }
}
