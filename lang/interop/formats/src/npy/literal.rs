//! The Python literals of an npy header, as Python 2 or 3 writes them.
//!
//! Values stay text until they are asked for, so the fields of a structured array are passed over at any depth.

/// The keys, each with the text of its value.
pub fn dictionary(text: &str) -> Option<Vec<(&str, &str)>> {
    let entries = items(text.trim().strip_prefix('{')?.strip_suffix('}')?)?;
    let entries = entries.into_iter().map(|entry| match split(entry, b':')?[..] {
        [key, value] => Some((string(key)?, value)),
        _ => None,
    });
    entries.collect()
}

pub fn tuple(text: &str) -> Option<Vec<&str>> {
    items(text.strip_prefix('(')?.strip_suffix(')')?)
}

/// Escapes are left as they are, since no key or element type has one.
pub fn string(text: &str) -> Option<&str> {
    let text = text.strip_prefix('u').unwrap_or(text);
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

/// Python 2 ends a long integer in `L`.
pub fn size(text: &str) -> Option<usize> {
    text.strip_suffix('L').unwrap_or(text).parse().ok()
}

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "True" => Some(true),
        "False" => Some(false),
        _ => None,
    }
}

/// What commas separate. The last may have one after it.
fn items(text: &str) -> Option<Vec<&str>> {
    let mut items = split(text, b',')?;
    items.pop_if(|last| last.is_empty());
    Some(items)
}

/// Cuts at each `separator` outside brackets and strings. `None` if those are not all closed.
fn split(text: &str, separator: u8) -> Option<Vec<&str>> {
    let (mut pieces, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
            (None, _) if byte == separator && depth == 0 => {
                pieces.push(text[start..at].trim());
                start = at + 1;
            }
            (None, _) => {}
        }
    }
    pieces.push(text[start..].trim());
    (depth == 0 && quote.is_none()).then_some(pieces)
}
