//! What each `load` has given. A gradient at the top level runs a `load` again, and must get the same value.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use cg_ir::{Function, Op};
use cg_source::{Code, Span};
use rustc_hash::{FxHashMap, FxHasher};

use crate::Value;
use crate::failure::{Failure, Outcome};

/// A hash of the contents, as a file's length and time can both stay the same when it changes. It is `None` once a
/// `load` has given two different values.
#[derive(Default)]
pub(crate) struct Versions(FxHashMap<(Span, PathBuf), Option<u64>>);

/// Only a statement that depends on another can lie between the two ends of a gradient. So a plain
/// `let weights = load(…)` need not be hashed.
pub(crate) fn may_be_replayed(statement: &Function) -> bool {
    let mut depends = false;
    statement.body.walk(&mut |node| depends |= matches!(node.op, Op::Global(_) | Op::Call { .. }));
    depends
}

impl Versions {
    pub fn note(&mut self, span: Span, path: &Path, value: &Value, is_replay: bool) -> Outcome<()> {
        let mut hasher = FxHasher::default();
        hash(value, &mut hasher)?;
        let now = Some(hasher.finish());
        let seen = self.0.entry((span, path.to_owned())).or_insert(now);
        if *seen != now {
            *seen = None;
        }
        if is_replay && seen.is_none() {
            let message = format!(
                "a gradient has to load {} again, but it has changed; load it in a `let` of its own",
                path.display()
            );
            return Err(Failure::new(Code::InvalidGradient, message));
        }
        Ok(())
    }
}

fn hash(value: &Value, hasher: &mut FxHasher) -> Outcome<()> {
    match value {
        Value::Tensor(tensor) => {
            tensor.shape().iter().for_each(|&size| hasher.write_usize(size));
            hasher.write(&tensor.to_le_bytes()?);
        }
        Value::Parts(parts) => {
            hasher.write_usize(parts.len());
            parts.iter().try_for_each(|part| hash(part, hasher))?;
        }
        Value::Text(text) => text.hash(hasher),
        Value::Foreign(_) | Value::None => {}
    }
    Ok(())
}
