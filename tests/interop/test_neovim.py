"""The plugin in editors/nvim, installed as docs/editors.md says, in headless Neovim; and the linters on its Lua."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conda import environment

ROOT = Path(__file__).resolve().parents[2]
PLUGIN = ROOT / "editors" / "nvim"
SCENES = Path(__file__).resolve().parent / "neovim.lua"
TOOLS = ["nvim=0.12", "lua-language-server", "selene", "stylua"]

LINE = '    print("🙂 é"); let total = left + right'
SOURCE = f"graph add(left: f32[N], right: f32[M]) {{\n{LINE}\n    total\n}}\n"
PROGRAM = """\
graph double(x: f32[N]) { x * 2 }
print("sum", sum(double([10.0, 11.0])))
test "other" { assert(false) }
test "-it's $HOME; | %" { assert(true) }
"""
LAYOUTS = """\
graph f(x: f32[N])
    -> f32[N]
    requires N > 1,
    N < 9
{
    let text = "# { ( [" # } ]
    let y = x
        |> clip(
            0,
            1,
        )
        |> tanh
    let z = y +
        1
    if N > 2 and
        N < 5 {
        z
    } else {
        y
    }
}
"""


@pytest.fixture(scope="session")
def tools() -> Path:
    return environment("neovim", TOOLS, [tool.split("=")[0] for tool in TOOLS])


@pytest.fixture
def play(tools, tmp_path):
    manual = (ROOT / "docs" / "editors.md").read_text(encoding="utf-8")
    init = manual.split("```lua\n")[1].split("```")[0].replace("/path/to/cg/editors/nvim", str(PLUGIN))
    (tmp_path / "init.lua").write_text(init, encoding="utf-8")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "cg").symlink_to(Path(os.environ["CG"]).resolve())
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ["CONFIG", "DATA", "STATE", "CACHE"]}
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def play(source, scene, *arguments, newline="\n"):
        (tmp_path / "a model.cg").write_text(source, encoding="utf-8", newline=newline)
        script = [SCENES, scene, "a model.cg", *map(str, arguments)]
        ran = subprocess.run(
            [tools / "bin" / "nvim", "--headless", "-u", "init.lua", "-l", *script],
            cwd=tmp_path,
            env={**os.environ, **homes, "PATH": path},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    return play


def byte_column(text: str) -> int:
    return len(LINE[: LINE.index(text)].encode())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_squiggle_and_hover_after_an_emoji(play, newline):
    seen = play(SOURCE, "squiggle", 2, byte_column("right"), "left", newline=newline)
    assert seen["errors"] == ["shape-mismatch"]
    assert seen["underlined"] == [[2, byte_column("left + right"), len(LINE.encode())]]
    assert "right: f32[M]" in seen["hover"]
    assert seen["hovered"] == [[2, byte_column("right"), len(LINE.encode())]]
    assert seen["errors_after_edit"] == []


def test_hint_after_an_emoji(play):
    assert [byte_column(" = left"), ": f32[N]"] in play(SOURCE.replace("[M]", "[N]"), "hints")


def test_quick_fix(play):
    assert play('print("🙂", True)\n', "quick_fix", "true") == ['print("🙂", true)']


def test_format(play):
    assert play('print( "🙂",1+2 )\n\n\n1', "format") == ['print("🙂", 1 + 2)', "", "1"]


def test_lens_runs_the_file(play):
    assert "sum 42" in play(PROGRAM, "lens", 2, "run", "sum 42")


def test_a_run_shows_values_until_an_edit_makes_them_stale(play):
    seen = play("let x = [-1.0, 4.0]\nlet y = sqrt(x)\nprint(y)\n", "values", 1, "2GA + 1<Esc>")
    assert sorted(seen["values"]) == [": f32[2] ‹-1 … 4, mean 1.5›", ": f32[2] ‹2, 1 NaN ⚠ first NaN›"]
    assert (seen["marked"], seen["after_edit"]) == (1, [": f32[2] ‹-1 … 4, mean 1.5›"])


def test_lens_runs_one_test(play):
    shown = play(PROGRAM, "lens", 4, "test", "passed")
    assert "1 passed" in shown
    assert "other" not in shown


def test_lens_draws_a_graph(play):
    picture = play(PROGRAM, "picture", 1)
    assert "<svg" in picture
    assert "f32[N]" in picture


def test_lines_and_selections_go_to_one_repl(play):
    source = "let a = 6 * 7\ngraph f(x: i64) {\n\tx + a\n}\nf(100)\n\t|> f\nprint(a * 1000)\n"
    steps = ["gs", "cg>", "jVGkgs", "184", "Gf(vi(gs", "42000"]
    assert "error" not in play(source, "repl", *steps)


def test_a_second_terminal_leaves_the_source_its_height(play):
    before, after = play(PROGRAM, "repl_and_run", 2)
    assert after == before


def test_indent_agrees_with_the_formatter(play):
    files = [*sorted(ROOT.glob("examples/*.cg")), *sorted(ROOT.glob("lang/library/*/*.cg"))]
    text = LAYOUTS + "".join(file.read_text(encoding="utf-8") for file in files)
    assert play(re.sub(r"(?m)^ +", "", text), "keys", "gg=G") == text.splitlines()


def test_indent_while_typing(play):
    keys = re.sub(r"\n *", "<CR>", LAYOUTS.rstrip().replace("<", "<lt>"))
    assert play("", "keys", f"i{keys}<Esc>") == LAYOUTS.splitlines()


def test_comments(play):
    assert play("a\n# b\n", "keys", "gccjgcc") == ["# a", "b"]


def test_colours(play):
    source = '## Doc\n@nofold\ngraph f(aux y: f32[N]) { print("# no", y @ p.in, 1e-5) } # yes\n'
    groups = {
        "## Doc": "cgDocComment",
        "@nofold": "cgAttribute",
        "graph": "cgKeyword",
        "aux": "cgRole",
        "f32": "cgType",
        "print": "cgFunction",
        "# no": "cgString",
        "@ p": "cgOperator",
        "in,": "cgMember",
        "-5": "cgNumber",
        "# yes": "cgComment",
    }
    assert play(source, "colours", *groups) == list(groups.values())


def test_health(play):
    report = play("", "health", "cg")
    assert re.search(r"OK cg \d", report)
    assert "ERROR" not in report
    assert "WARNING" not in report
    assert "cannot find `absent`: put it on your PATH" in play("", "health", "absent")


def test_lua_is_linted_and_formatted(tools):
    subprocess.run([tools / "bin" / "selene", ".", SCENES], cwd=PLUGIN, check=True)
    subprocess.run([tools / "bin" / "stylua", "--check", "-f", "stylua.toml", ".", SCENES], cwd=PLUGIN, check=True)


def test_lua_types_check(tools, tmp_path):
    checker = [tools / "bin" / "lua-language-server", "--check=.", "--checklevel=Hint"]
    scratch = [f"--logpath={tmp_path}/log", f"--metapath={tmp_path}/meta"]
    runtime = {**os.environ, "VIMRUNTIME": str(tools / "share" / "nvim" / "runtime")}
    subprocess.run([*checker, *scratch], cwd=PLUGIN, env=runtime, check=True)
