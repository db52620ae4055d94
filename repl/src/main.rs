//! The `cg` command.

fn main() -> std::process::ExitCode {
    cg::main(std::env::args_os()).into()
}
