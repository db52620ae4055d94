//! Small pieces of English that the solver's messages share.

/// `a`, `a and b`, `a, b and c`; a long list is cut short.
pub(crate) fn listed(parts: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    if parts.len() > MOST {
        let more = parts.split_off(MOST - 1).len();
        parts.push(format!("{more} more"));
    }
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `1 axis`, `2 axes`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
