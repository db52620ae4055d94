//! One HTML page that needs no network. It holds a picture for each depth, and a script that shows one of them.

use crate::Picture;
use crate::svg::{self, escaped};

const STYLE: &str = "
body { margin: 0; font: 13px sans-serif; color: #1f2328; background: white }
header { position: fixed; z-index: 1; top: 0; left: 0; right: 0; padding: 6px; background: #f6f8fa; border-bottom: 1px solid #d0d7de }
main { position: fixed; inset: 0; overflow: hidden; cursor: grab; touch-action: none; user-select: none }
main svg { position: absolute; transform-origin: 0 0 }
.node { cursor: pointer }
.found rect { stroke: #bf8700; stroke-width: 4 }
";

/// `depth` is the one that is shown first.
pub fn write(levels: impl Iterator<Item = Picture>, title: &str, depth: usize) -> String {
    let levels: String = levels.map(|it| format!("<template>{}</template>\n", svg::write(&it))).collect();
    format!(
        r#"<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{}</title>
<style>{STYLE}</style>
<header>
<button id="close">Close modules</button> <button id="open">Open modules</button> <button id="fit">Fit</button>
<input id="search" type="search" placeholder="Search" aria-label="Search"> <span id="status" role="status"></span>
</header>
<main data-depth="{depth}"></main>
{levels}<script>
{}</script>
"#,
        escaped(title),
        include_str!("page.js"),
    )
}
