// The `iolens` binary. packaging/binary.rs includes this file.

fn main() -> std::process::ExitCode {
    iolens::cli::main()
}
