//! Matching and splitting strings, as ONNX's operators do.

use regex_automata::meta::Regex;

/// The pattern has RE2's syntax.
pub fn full_matches(texts: &[&str], pattern: &str) -> Result<Vec<bool>, String> {
    let own = from_re2(pattern);
    let compiled = |written: &str| {
        Regex::new(written).map_err(|error| {
            let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
            format!("cannot match the pattern {pattern:?}: {}", cause.rsplit("error: ").next().unwrap_or_default())
        })
    };
    // It is first read by itself, as `a)|(b` would be whole within the brackets.
    let whole = compiled(&own).and_then(|_| compiled(&format!(r"\A(?:{own})\z")))?;
    Ok(texts.iter().map(|text| whole.is_match(text)).collect())
}

/// In RE2, the classes that have a letter are ASCII, `\Q` quotes up to `\E`, and a class has no set operations.
fn from_re2(pattern: &str) -> String {
    let (mut own, mut rest) = (String::new(), pattern.chars());
    let literal = |character: char| format!(r"\x{{{:x}}}", u32::from(character));
    while let Some(character) = rest.next() {
        own += &match (character, (character == '\\').then(|| rest.next()).flatten()) {
            (plain @ ('&' | '~'), _) | (_, Some(plain @ ('<' | '>'))) => literal(plain),
            (_, Some('d')) => "[0-9]".to_owned(),
            (_, Some('D')) => "[^0-9]".to_owned(),
            (_, Some('w')) => "[0-9A-Za-z_]".to_owned(),
            (_, Some('W')) => "[^0-9A-Za-z_]".to_owned(),
            (_, Some('s')) => r"[\t\n\f\r ]".to_owned(),
            (_, Some('S')) => r"[^\t\n\f\r ]".to_owned(),
            (_, Some(boundary @ ('b' | 'B'))) => format!(r"(?-u:\{boundary})"),
            (_, Some('Q')) => {
                let (quoted, after) = rest.as_str().split_once(r"\E").unwrap_or((rest.as_str(), ""));
                rest = after.chars();
                quoted.chars().map(literal).collect()
            }
            (_, escaped) => std::iter::once(character).chain(escaped).collect(),
        };
    }
    own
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_re2() {
        for (pattern, matching, other) in [
            ("(?i)é", "É", "e"),
            (r"\p{L}+", "日é", "a1"),
            (r"\Qa.\E+", "a..", "ab"),
            (r"\d[\w-]\S", "1-é", "١-é"),
            (r"[a&&b]\<", "&<", "c<"),
            ("a|b", "b", "ab"),
        ] {
            assert_eq!(full_matches(&[matching, other], pattern).unwrap(), [true, false], "{pattern}");
        }
        assert!(full_matches(&[], "a)|(b").unwrap_err().ends_with("unopened group"));
    }
}
