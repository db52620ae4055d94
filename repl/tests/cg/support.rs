//! Runs `cg` in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const CG: &str = env!("CARGO_BIN_EXE_cg");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// How many times its usual number of cases a seeded test tries.
pub fn rounds() -> usize {
    std::env::var("CG_ROUNDS").map_or(1, |rounds| rounds.parse().expect("CG_ROUNDS is a count"))
}

/// A temporary working folder, which also takes the REPL's history.
pub struct Sandbox {
    folder: TempDir,
    /// Shell commands that set limits for `cg` to run under.
    limits: Option<&'static str>,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox { folder: TempDir::new().unwrap(), limits: None, variables: Vec::new() }
    }

    #[cfg(target_os = "linux")]
    pub fn limited(self, limits: &'static str) -> Sandbox {
        Sandbox { limits: Some(limits), ..self }
    }

    pub fn set(&mut self, variable: &'static str, value: &str) {
        self.variables.push((variable, value.to_owned()));
    }

    /// From each file's name and text.
    pub fn with(files: &[(&str, &str)]) -> Sandbox {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(if self.limits.is_some() { "sh" } else { CG });
        if let Some(limits) = self.limits {
            command.args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), CG]);
        }
        command.args(arguments).current_dir(self.folder.path()).env("XDG_STATE_HOME", self.path("state"));
        command.env("XDG_CACHE_HOME", self.path("cache"));
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("HF_") || name.starts_with("HUGGINGFACE_"))
        {
            command.env_remove(name);
        }
        // No test may reach the real hub.
        command.env("HF_HUB_OFFLINE", "1").envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn cg(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "")
    }

    /// Runs `source` as the file `main.cg`.
    pub fn run(&self, source: &str) -> Ran {
        self.write("main.cg", source);
        self.cg(&["run", "main.cg"])
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn pipe(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // It may quit before it has read everything.
            scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    /// Asserts success, and gives the results.
    #[track_caller]
    pub fn output(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts the exit status, and that stderr holds each of `parts`.
    #[track_caller]
    pub fn fails(self, status: i32, parts: &[&str]) -> Ran {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        assert_holds(&self.stderr, parts);
        self
    }

    /// The rows of `--format json` that are of this kind.
    pub fn rows(&self, kind: &str) -> Vec<Value> {
        let rows = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
        rows.filter(|row| row["kind"] == kind).collect()
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Runs `faults` for each named subject, on every core, and fails with all that it found.
#[track_caller]
pub fn assert_faultless<T: Sync>(subjects: &[(String, T)], faults: impl Fn(&str, &T) -> Vec<String> + Sync) {
    assert!(!subjects.is_empty(), "there is nothing to test");
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let examine = |(name, subject): &(String, T)| {
        let found = faults(name, subject);
        println!("{} {name}", if found.is_empty() { "ok    " } else { "FAILED" });
        found.iter().map(|fault| format!("{name}: {fault}\n")).collect::<String>()
    };
    let report: String = std::thread::scope(|scope| {
        let share =
            |first| scope.spawn(move || subjects.iter().skip(first).step_by(threads).map(examine).collect::<String>());
        let workers: Vec<_> = (0..threads).map(share).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    assert!(report.is_empty(), "\n{report}");
}
