//! Small pieces of English that messages share.

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "`a`, `b`, `c`".
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The candidate that `word` is most likely a typo of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate));
    scored.filter(|(distance, _)| *distance <= word.chars().count().div_ceil(3)).min().map(|(_, candidate)| candidate)
}

/// With four significant digits.
pub fn rounded(number: f64) -> String {
    let short: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    match number.abs() {
        size if size < 1e9 && number.fract() == 0.0 => number.to_string(),
        1e-3..1e6 => short.to_string(),
        _ => format!("{short:e}"),
    }
}

/// "-1 … 3, mean 0.5, 2 NaN", from the least, the mean and the greatest of the finite elements.
pub fn spread(finite: Option<[f64; 3]>, nans: u64, infinities: u64) -> String {
    let range = finite.map(|[least, mean, most]| match least < most {
        true => format!("{} … {}, mean {}", rounded(least), rounded(most), rounded(mean)),
        false => rounded(least),
    });
    let others = [(nans, "NaN"), (infinities, "infinite")].into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(range.into_iter().chain(others.map(|(count, what)| format!("{count} {what}")))).join(", ")
}
