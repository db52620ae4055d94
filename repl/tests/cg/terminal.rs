//! `cg` on a pseudo-terminal. Each step waits for the text that shows that the one before is done.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::{Command, Pty};

use crate::support::{CG, Sandbox};

/// Only so that a failure is not a hang.
const PATIENCE: Duration = Duration::from_secs(120);
/// The line editor asks for bracketed paste once it has the terminal.
const READY: &str = "\x1b[?2004h";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn start(sandbox: &Sandbox, arguments: &[&str], no_color: &str) -> Terminal {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(40, 100)).unwrap();
        let command = Command::new(CG).args(arguments).current_dir(sandbox.path(""));
        let command =
            command.env("XDG_STATE_HOME", sandbox.path("state")).env("TERM", "xterm").env("NO_COLOR", no_color);
        let (child, pty, (sender, output)) = (command.spawn(pts).unwrap(), Arc::new(pty), mpsc::channel());
        let reader = pty.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = (&*reader).read(&mut buffer) {
                _ = sender.send(buffer[..length].to_vec());
            }
        });
        Terminal { pty, child, output, unread: Vec::new() }
    }

    /// With no colours, so that a line reads as it was typed.
    fn repl(sandbox: &Sandbox) -> Terminal {
        let mut terminal = Terminal::start(sandbox, &[], "1");
        terminal.expect(READY);
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Terminal {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Gives all the output up to the end of `text`.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(at) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                return String::from_utf8_lossy(self.unread.drain(..at + text.len()).as_slice()).into_owned();
            }
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("expected {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    /// Presses `keys` and Enter, and gives the output up to the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(keys).press("\r").expect(READY)
    }

    #[track_caller]
    fn answers(&mut self, keys: &str, answer: &str) {
        let output = self.enter(keys);
        assert!(output.contains(answer), "expected {answer:?} in {output:?}");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn an_entry_goes_on_until_it_is_finished() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    terminal.enter("graph twice(x: f32) {\r\t2 *\rx\r}");
    terminal.answers("twice(4.0)", "f32 = 8.0");
    terminal.answers("(1\r\r", "syntax-error");
    terminal.press(CTRL_D);
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn a_block_is_indented_as_it_is_typed_and_can_gain_a_line_when_recalled() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    let shown = terminal.enter("for i in range(1) {\rif true {\rprint(6 * 7)\r}\r}");
    assert!(
        shown
            .contains("cg> for i in range(1) {\r\n...     if true {\r\n...         print(6 * 7)\r\n...     }\r\n... }")
    );
    // Back to the end of the line before the last, and then to the end.
    terminal.answers(&format!("{UP}{}\rprint(8 * 9){}", "\x1b[D".repeat(6), "\x1b[C".repeat(6)), "42\r\n72");
    let history = sandbox.read("state/cg/history");
    assert!(
        history.ends_with("{\\n    if true {\\n        print(6 * 7)\\n    }\\n    print(8 * 9)\\n}\n"),
        "{history}"
    );
}

#[test]
fn a_signature_shows_while_its_arguments_are_typed() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    terminal.enter("graph scale(x: f32[N], by: f32[N]) { x * by }; let v = ones([3])");
    terminal.press("scale(v, ").expect("# scale(x: f32[3], by: f32[3]) -> f32[3]");
}

#[test]
fn a_value_fits_the_terminal_and_print_gives_every_digit() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    let shown = terminal.enter("cast(reshape(arange(884), [442, 2]), f64) / 7");
    assert!(
        shown.contains("# 0 … 126.1, mean 63.07") && shown.contains("0.1429]") && shown.contains(" ...,"),
        "{shown}"
    );
    assert!(terminal.enter("print(_)").contains("63.142857142857146"));
}

#[test]
fn a_paste_is_taken_whole() {
    let sandbox = Sandbox::new();
    Terminal::repl(&sandbox).answers("\x1b[200~let x = [9.0]\r    |> sqrt\r:type x\rx + 1\x1b[201~", "f32[1] = [4.0]");
}

#[test]
fn lines_typed_ahead_are_not_lost() {
    let sandbox = Sandbox::new();
    Terminal::repl(&sandbox).press("let a = 20\rlet b = 22\ra + b\r").expect("i64 = 42");
}

#[test]
fn the_line_is_coloured_and_its_type_is_hinted_in_grey() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[], "");
    terminal.expect(READY);
    terminal.press("let y = zeros([2, 3]) @ ones([3])").expect("\x1b[35mlet\x1b[0m");
    terminal.expect("\x1b[90m  # y: f32[2]\x1b[0m");
    // Neither a hint nor an abandoned line defines anything.
    terminal.press(CTRL_C).expect(READY);
    terminal.answers("y", "unknown-name");
}

#[test]
fn tab_completes_names_slots_commands_and_paths() {
    let sandbox = Sandbox::with(&[("my models/tiny.cg", "let loaded = 7\n")]);
    let mut terminal = Terminal::repl(&sandbox);
    terminal.enter("let network = (weights = 3, bias = 4)");
    terminal.answers("netw\t.wei\t", "i64 = 3");
    terminal.answers(":ty\tlogsume\t([1.0])", "f32\r\n");
    terminal.enter(":lo\tmy\tti\t");
    terminal.enter("import \"my\tti\t\"");
    terminal.answers("loaded + tiny.lo\t", "i64 = 14");
}

#[test]
fn the_history_outlasts_the_process() {
    let sandbox = Sandbox::new();
    Terminal::repl(&sandbox).enter("(40 +\r2)");
    Terminal::repl(&sandbox).answers(UP, "i64 = 42");
}

#[test]
fn sessions_only_add_to_the_history() {
    let sandbox = Sandbox::new();
    let earlier = b"#V2\n\xff\n1\n";
    sandbox.write("state/cg/history", earlier);
    let (mut one, mut other) = (Terminal::repl(&sandbox), Terminal::repl(&sandbox));
    one.enter("2");
    other.enter("(3 +\r4)");
    let history = std::fs::read(sandbox.path("state/cg/history")).unwrap();
    assert_eq!(history, [earlier, &b"2\n(3 +\\n    4)\n"[..]].concat());
}

#[test]
fn a_long_loop_shows_progress_and_ctrl_c_stops_it() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    terminal.enter("var n = 5");
    terminal.press("for i in range(1000000000000) { n += i }\r").expect("of 1,000,000,000,000");
    terminal.press(CTRL_C).expect("error[interrupted]");
    terminal.expect(READY);
    terminal.answers("n > 5", "bool = true");
}

impl Terminal {
    /// Starts a loop, stops it once `sign` has been shown, and gives the number of steps that it reports.
    fn interrupt(&mut self, entry: &str, sign: &str) -> u64 {
        self.press(entry).press("\r").expect(sign);
        self.press(CTRL_C).expect("interrupted after step ");
        self.expect(READY).split(|it: char| !it.is_ascii_digit()).next().unwrap().parse().unwrap()
    }
}

#[test]
fn ctrl_c_keeps_the_last_whole_step_for_gradients_and_for_save() {
    let step = "first += rate; big[0] += 1; if first == 3 { print(-first) }; work = tanh(work @ work); last += rate";
    for header in ["for i in range(9, -1000000000, -2)", "while first >= 0", "for (a, b) in [(1, 2); 100000]"] {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::repl(&sandbox);
        terminal
            .enter("let rate = 1.0; var (first, last) = (0.0, 0.0); var big = zeros([5000000]); var work = eye(200)");
        let steps = terminal.interrupt(&format!("{header} {{ {step} }}; let never = 1"), "-3.0\r\n");
        let kept = format!("{steps}.0 {steps}.0 {steps}.0 {steps}.0");
        terminal.answers("print(first, big[0], last, grad(last, rate))", &kept);
        terminal.answers("never", "unknown-name");
        terminal.enter(":save s.cg");
        assert_eq!(sandbox.cg(&["run", "s.cg"]).output().lines().last(), Some(&*kept));
    }
}

#[test]
fn ctrl_c_leaves_a_step_that_never_ends() {
    let sandbox = Sandbox::with(&[(
        "train.cg",
        "var n = [0]\nfor i in range(9) { n[0] += 1; if i == 2 { print(-7); while n[0] > 0 {} } }\nlet after = 1\ngraph f() { after }\n",
    )]);
    let mut terminal = Terminal::repl(&sandbox);
    assert_eq!(terminal.interrupt(":load train.cg", "-7\r\n"), 2);
    terminal.answers("n", "i64[1] = [2]");
}

#[test]
fn ctrl_c_ends_a_wait_for_input() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::repl(&sandbox);
    terminal.press("let line = if true { print(-7); read_line() } else { \"\" }\r").expect("-7\r\n");
    terminal.press("\x03").expect("interrupted");
}

#[test]
fn reports_are_coloured_unless_that_is_refused() {
    let sandbox = Sandbox::with(&[("a.cg", "nowhere\nelsewhere\n")]);
    assert!(Terminal::start(&sandbox, &["check", "a.cg"], "").expect("2 errors").contains("\x1b[31m"));
    assert!(!Terminal::start(&sandbox, &["check", "a.cg"], "1").expect("2 errors").contains('\x1b'));
}
