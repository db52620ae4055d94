//! Matching and splitting strings, as ONNX's operators do.

use regex_lite::Regex;

/// As in RE2, `\d`, `\s` and `\w` are ASCII.
pub fn full_matches(texts: &[&str], pattern: &str) -> Result<Vec<bool>, String> {
    // It is first read by itself, as `a)|(b` would be whole within the brackets.
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
    let whole = whole.map_err(|error| format!("cannot match the pattern {pattern:?}: {error}"))?;
    Ok(texts.iter().map(|text| whole.is_match(text)).collect())
}

/// Splits at most so many times. An empty separator stands for any run of whitespace, which is dropped at the ends.
pub fn pieces<'a>(text: &'a str, separator: &str, most: Option<usize>) -> Vec<&'a str> {
    let count = most.map_or(usize::MAX, |most| most.saturating_add(1));
    if !separator.is_empty() {
        return text.splitn(count, separator).collect();
    }
    let (mut pieces, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let (piece, after) =
            rest.split_once(char::is_whitespace).filter(|_| pieces.len() + 1 < count).unwrap_or((rest, ""));
        pieces.push(piece);
        rest = after.trim_start();
    }
    pieces
}
