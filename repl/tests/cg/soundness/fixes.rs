//! The examples with one token mistyped: each fix that is then offered must check.

use std::path::Path;

use cg_check::Workspace;
use cg_formats::Disk;
use cg_source::{Code, Diagnostic, Location};
use fastrand::Rng;

use super::editing::{Example, examples};
use super::fault_in;
use crate::support::{assert_faultless, rounds};

/// What may take a token's place, with `$` for the token.
const SLIPS: &[&str] = &["$s", "$_", "transpose($)", "cast($, f16)", "cast($, i64)", "($ / 2)", "$.T", "sum($, 0)"];

#[test]
fn every_offered_fix_checks() {
    assert_faultless(&examples(), |_, Example { path, text }| {
        let names: Vec<_> = cg_syntax::lex(text).filter(|(kind, _)| kind.is_name()).map(|(_, range)| range).collect();
        let (mut workspace, mut tried) = (Workspace::for_checking(Disk), 0);
        let faults = (0..30 * rounds() as u64).filter_map(|seed| {
            let (mut random, mut text) = (Rng::with_seed(seed), text.clone());
            let range = names[random.usize(..names.len())].clone();
            let slip = SLIPS[random.usize(..SLIPS.len())].replace('$', &text[range.clone()]);
            text.replace_range(range, &slip);
            fault_in(&text, || apply_each(&mut workspace, path, &text).map(|count| tried += count))
        });
        let mut faults: Vec<String> = faults.take(1).collect();
        faults.extend((tried == 0).then(|| "no fix was offered".to_owned()));
        faults
    });
}

/// Gives how many fixes there are.
fn apply_each(workspace: &mut Workspace, path: &Path, text: &str) -> Result<usize, String> {
    let mut check = |text: &str| {
        let file = workspace.set_text(path, text.to_owned());
        workspace.analysis().diagnostics(file)
    };
    let key = |it: &Diagnostic<Location>| -> (Code, String) { (it.code, it.message.clone()) };
    let count = |all: &[Diagnostic<Location>], one| all.iter().filter(|other| key(other) == one).count();
    let before = check(text);
    for diagnostic in &before {
        let (Some(mut edits), mut fixed) = (diagnostic.fix.clone(), text.to_owned()) else { continue };
        edits.sort_by_key(|(at, _)| std::cmp::Reverse(at.range.start));
        edits.iter().for_each(|(at, edit)| fixed.replace_range(at.range.clone(), &edit.apply(at.text())));
        let after = check(&fixed);
        let is_new = |it: &&Diagnostic<Location>| it.is_error() && count(&after, key(it)) > count(&before, key(it));
        if let Some(error) = after.iter().find(is_new) {
            return Err(format!("the fix of \"{}\" brings \"{}\"", diagnostic.message, error.message));
        }
        if count(&after, key(diagnostic)) >= count(&before, key(diagnostic)) {
            return Err(format!("the fix of \"{}\" leaves it", diagnostic.message));
        }
    }
    Ok(before.iter().filter(|it| it.fix.is_some()).count())
}
