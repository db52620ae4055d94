//! Following symbolic links one at a time.

use std::path::{Path, PathBuf};
use std::{fs, iter};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// `path`, and then the target of each link in turn. The last need not exist, and is a link only if they form a loop.
pub fn chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    iter::successors(Some(path.to_owned()), target).take(1 + MOST_LINKS)
}
