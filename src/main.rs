use std::process::ExitCode;

/// The shell parser recurses, and Windows gives the main thread only 1 MiB.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    let run = || krm_teardown::cli::run(std::env::args_os(), &krm_teardown::cli::NativeHost);
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
    ExitCode::from(thread.map_or_else(|_| run(), |thread| thread.join().unwrap_or(2)))
}
