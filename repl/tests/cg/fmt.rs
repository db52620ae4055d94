//! `cg fmt`: what it does to files. The style itself is tested in `lang/front/syntax`.

use std::fs;

use crate::support::Sandbox;

const UNTIDY: &str = "let  a=[1,2] # two\n";
const TIDY: &str = "let a = [1, 2] # two\n";

fn text(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

#[test]
fn check_lists_what_would_change_and_writes_nothing() {
    let sandbox = Sandbox::with(&[("a.cg", UNTIDY), ("b.cg", TIDY)]);
    assert_eq!(sandbox.cg(&["fmt", "--check", "a.cg", "b.cg"]).fails(1, &[]).stdout, "a.cg\n");
    assert_eq!(text(&sandbox, "a.cg"), UNTIDY);
    assert_eq!(sandbox.cg(&["fmt", "--check", "b.cg"]).output(), "");
}

#[test]
fn a_folder_is_searched_for_sources() {
    let sandbox = Sandbox::with(&[
        ("m/a.cg", UNTIDY),
        ("m/deep/marked.cg", &format!("\u{feff}{TIDY}")),
        ("m/windows.cg", &TIDY.replace('\n', "\r\n")),
        ("m/unchecked.cg", "undefined+1"),
        ("m/.hidden/a.cg", UNTIDY),
        ("m/notes.txt", UNTIDY),
    ]);
    assert_eq!(sandbox.cg(&["fmt", "m"]).output(), "");
    assert_eq!(["m/a.cg", "m/deep/marked.cg", "m/windows.cg"].map(|name| text(&sandbox, name)), [TIDY; 3]);
    assert_eq!(text(&sandbox, "m/unchecked.cg"), "undefined + 1\n");
    assert_eq!(["m/.hidden/a.cg", "m/notes.txt"].map(|name| text(&sandbox, name)), [UNTIDY; 2]);
}

#[test]
fn a_file_with_a_syntax_error_is_left_alone_and_stops_no_other() {
    let broken = "let  a=1\nlet b = (2\n";
    let sandbox = Sandbox::with(&[("a.cg", broken), ("b.cg", UNTIDY)]);
    sandbox.cg(&["fmt", "a.cg", "absent.cg", "b.cg"]).fails(1, &["syntax-error", "a.cg:2", "cannot read absent.cg"]);
    assert_eq!([text(&sandbox, "a.cg"), text(&sandbox, "b.cg")], [broken, TIDY]);
}

#[cfg(unix)]
#[test]
fn permissions_and_links_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = Sandbox::with(&[("a.cg", UNTIDY), ("locked.cg", UNTIDY)]);
    fs::set_permissions(sandbox.path("a.cg"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(sandbox.path("locked.cg"), fs::Permissions::from_mode(0o444)).unwrap();
    symlink("a.cg", sandbox.path("link.cg")).unwrap();
    sandbox.cg(&["fmt", "locked.cg", "link.cg"]).fails(1, &["locked.cg", "read-only"]);
    assert_eq!([text(&sandbox, "a.cg"), text(&sandbox, "locked.cg")], [TIDY, UNTIDY]);
    assert_eq!(fs::metadata(sandbox.path("a.cg")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(sandbox.path("link.cg").is_symlink());
}
