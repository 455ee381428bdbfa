//! The `skills` command: reads the environment, asks, prints, and leaves the rest to the library.

mod cli;

fn main() -> std::process::ExitCode {
    cli::run()
}
