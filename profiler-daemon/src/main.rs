//! The `iolens` binary.

fn main() -> std::process::ExitCode {
    iolens::cli::main()
}
