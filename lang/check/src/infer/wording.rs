//! Small pieces of English that the solver's messages share.

/// The candidate that `name` is most likely a slip for.
pub(crate) fn near_name<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let (lower, length) = (name.to_lowercase(), name.chars().count());
    let tolerance = if length < 3 { 0 } else { (length / 3).min(3) };
    (candidates.into_iter())
        .filter(|candidate| {
            candidate.as_ref() != name && candidate.as_ref().chars().count().abs_diff(length) <= tolerance
        })
        .filter(|candidate| least_distance(&lower, candidate.as_ref()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, it)| (*distance, strsim::osa_distance(name, it.as_ref()), it.as_ref().to_owned()))
        .map(|(_, candidate)| candidate)
}

/// A quick bound on the edits between two names, from their ASCII characters in any order. A model has thousands.
fn least_distance(left: &str, right: &str) -> usize {
    let mut surplus = [0_i32; 128];
    for (name, step) in [(left, 1), (right, -1)] {
        name.bytes().filter(u8::is_ascii).for_each(|byte| surplus[usize::from(byte.to_ascii_lowercase())] += step);
    }
    surplus.iter().map(|count| count.unsigned_abs()).sum::<u32>().div_ceil(2) as usize
}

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
