//! Names for the schemas of a checkpoint, taken from the slots that hold them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cg_types::{Folded, Part};

/// Built-in types that a schema should not shadow, and words that the parser takes for Python's.
const RESERVED: [&str; 7] = ["AnyTensor", "CpuTensor", "Tangent", "Self", "None", "True", "False"];

pub fn root(path: &Path) -> String {
    let name = camel_case(&path.file_prefix().unwrap_or_default().to_string_lossy());
    if name.is_empty() || RESERVED.contains(&name.as_str()) { "Checkpoint".to_owned() } else { name }
}

/// A distinct name for each of `folded.schemas`.
pub fn schemas(folded: &Folded, root: String) -> Vec<String> {
    // Outermost first, so that each schema is named before those inside it.
    let count = folded.schemas.len();
    let mut wishes = vec![Wish::default(); count];
    wishes[count - 1].name = root.clone();
    for parent in (0..count).rev() {
        if wishes[parent].shared && folded.schemas[parent].len() <= 2 {
            let contents: String = folded.schemas[parent].iter().map(|(key, _)| camel_case(key)).collect();
            if !contents.is_empty() {
                wishes[parent] = Wish { name: contents, ..Wish::default() };
            }
        }
        for (key, part) in &folded.schemas[parent] {
            let Some(child) = schema_in(part) else { continue };
            let owner = if parent + 1 == count { String::new() } else { wishes[parent].name.clone() };
            let name = match (camel_case(key), part) {
                (name, _) if name.is_empty() && owner.is_empty() => "Part".to_owned(),
                (name, _) if name.is_empty() => owner.clone() + &key.replace(|it: char| !it.is_ascii_digit(), ""),
                (name, Part::List(..)) => singular(name),
                (name, _) => name,
            };
            match &mut wishes[child] {
                wish if wish.name.is_empty() => *wish = Wish { name, owner, shared: false },
                wish => wish.shared |= wish.name != name,
            }
        }
    }

    let mut demand = HashMap::<&str, usize>::new();
    wishes.iter().map(|wish| wish.name.as_str()).chain(RESERVED).for_each(|name| *demand.entry(name).or_default() += 1);
    let mut taken: HashSet<String> = RESERVED.into_iter().map(str::to_owned).chain([root.clone()]).collect();
    let mut suffixes = HashMap::<String, usize>::new();
    let settle = |wish: &Wish| {
        let stem =
            if demand[wish.name.as_str()] > 1 { format!("{}{}", wish.owner, wish.name) } else { wish.name.clone() };
        let suffix = suffixes.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !taken.insert(name.clone()) {
            *suffix += 1;
            name = format!("{stem}{suffix}");
        }
        name
    };
    wishes[..count - 1].iter().map(settle).chain([root]).collect()
}

#[derive(Clone, Default)]
struct Wish {
    name: String,
    /// Goes before `name` where another schema wants the same one.
    owner: String,
    /// Slots of different names hold it, so that it is better named for what is in it.
    shared: bool,
}

fn schema_in(part: &Part) -> Option<usize> {
    match part {
        Part::Tensor(_) => None,
        Part::List(element, _) => schema_in(element),
        Part::Schema(index) => Some(*index),
    }
}

/// Empty where `text` has no letter.
fn camel_case(text: &str) -> String {
    let text = text.trim_start_matches(|it: char| !it.is_ascii_alphabetic());
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

fn singular(name: String) -> String {
    match name.strip_suffix('s') {
        _ if name.len() <= 2 => name + "Block",
        Some(stem) if !stem.ends_with('s') => stem.to_owned(),
        _ => name,
    }
}
