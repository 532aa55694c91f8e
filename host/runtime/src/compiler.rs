//! Compiling a component, in a process of its own.
//!
//! A stranger's component can make the compiler crash or use any amount of time and memory, and a
//! compiler's heap never shrinks again. In a child, none of that touches the server.

use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::engine::Engines;
use crate::os;

/// The argument with which the binary must run [`serve`].
pub const ARGUMENT: &str = "__compile";

const TIMEOUT: Duration = Duration::from_secs(900);
const MEMORY_BYTES: u64 = 8 << 30;
/// A component over this size takes long to compile, and leaves the cores to running calls.
const LONG_BYTES: usize = 4 << 20;

/// Gives the native code of a component, or why there is none.
pub(crate) async fn compile(component: &[u8]) -> Result<Vec<u8>, String> {
    let run = async {
        let mut command = Command::new(os::own_binary()?);
        command.arg(ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.env_remove("RUST_BACKTRACE").kill_on_drop(true).spawn()?;
        // The input stays open to the end: the child exits when it closes, so it dies with the server.
        let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&(component.len() as u64).to_le_bytes()).await?;
        input.write_all(component).await?;
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIMEOUT, run)
        .await
        .map_err(|_| format!("compiling took more than {} s", TIMEOUT.as_secs()))?
        .map_err(|error| format!("cannot run the compiler: {error}"))?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        _ => Err(format!("the compiler crashed or ran out of memory ({})", output.status)),
    }
}

/// The child's side: a length and a component on standard input, native code on standard output.
pub fn serve() -> ExitCode {
    let run = || {
        let mut length = [0; 8];
        io::stdin().read_exact(&mut length)?;
        let mut component = Vec::new();
        io::stdin().take(u64::from_le_bytes(length)).read_to_end(&mut component)?;
        std::thread::spawn(|| {
            let _ = io::stdin().read(&mut [0]);
            std::process::exit(2);
        });
        os::limit_own_memory(MEMORY_BYTES);
        if component.len() > LONG_BYTES {
            os::lower_own_priority();
        }
        let code = Engines::new(&[]).on_demand()?.wasm.precompile_component(&component).map_err(
            |error| {
                wasmtime::format_err!(
                    "it is not a valid component, or is not all written yet: {error:#}"
                )
            },
        )?;
        io::stdout().write_all(&code)?;
        io::stdout().flush().map_err(wasmtime::Error::from)
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
