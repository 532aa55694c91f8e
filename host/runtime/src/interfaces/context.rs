//! `toolcell:plugin/context`.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use sha2::{Digest, Sha256};
use toolcell_lease::Lease;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::context::{self, Level};
use crate::failure::Failure;
use crate::instance::Instance;
use crate::monitor::Progress;
use crate::outputs::SavedOutput;
use crate::types::{Answer, Content, Error};

crate::bindings!("../../wit", "import toolcell:plugin/context@1.0.0;",
    { "toolcell:plugin/context.sleep": async | trappable, default: trappable },
    { "toolcell:plugin/context.saved-output": OutputHandle }
);

const MAX_RANDOM_BYTES: u32 = 1 << 20;
const MAX_PARALLELISM: usize = 16;

pub struct OutputHandle(Arc<Lease<SavedOutput>>);

pub(super) fn link(linker: &mut Linker<Instance>) -> Result<()> {
    context::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl context::Host for Instance {
    fn workspace(&mut self) -> Result<String> {
        Ok(self.call()?.invocation.rules.places().workspace.to_string_lossy().into_owned())
    }

    fn settings(&mut self) -> Result<String> {
        Ok(self.call()?.grant().tool_settings())
    }

    fn fallback_encoding(&mut self) -> Result<Option<String>> {
        Ok(self.call()?.invocation.fallback_encoding.clone())
    }

    fn locale(&mut self) -> Result<Option<String>> {
        let mut values = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().flat_map(std::env::var);
        Ok(values.find(|value| !value.is_empty()))
    }

    fn output_budget(&mut self) -> Result<u32> {
        Ok(self.call()?.invocation.limits.output_chars as u32)
    }

    fn dry_run(&mut self) -> Result<bool> {
        Ok(self.call()?.invocation.dry_run)
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        let call = self.call()?;
        let tool = call.grant().tool();
        match (level, call.monitor().log_line(&message)) {
            (Level::Debug, Some(line)) => tracing::debug!("{tool}: {line}"),
            (Level::Info, Some(line)) => tracing::info!("{tool}: {line}"),
            (Level::Warning, Some(line)) => tracing::warn!("{tool}: {line}"),
            (_, None) => {}
        }
        Ok(())
    }

    fn progress(&mut self, done: u64, total: Option<u64>, message: String) -> Result<()> {
        self.call()?.monitor().report(Progress { done, total, message });
        Ok(())
    }

    fn emit(&mut self, text: String) -> Result<()> {
        self.call()?.monitor().emit(&text);
        Ok(())
    }

    fn now_ms(&mut self) -> Result<u64> {
        Ok(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
    }

    fn remaining_ms(&mut self) -> Result<u64> {
        Ok(self.call()?.deadline.saturating_duration_since(Instant::now()).as_millis() as u64)
    }

    async fn sleep(&mut self, milliseconds: u64) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        Ok(())
    }

    fn random(&mut self, length: u32) -> Answer<Vec<u8>> {
        if length > MAX_RANDOM_BYTES {
            return Ok(Err(Error::Limit(format!(
                "`random` gives at most {MAX_RANDOM_BYTES} bytes at once"
            ))));
        }
        let mut bytes = vec![0; length as usize];
        Ok(getrandom::fill(&mut bytes)
            .map(|()| bytes)
            .map_err(|error| Error::Other(error.to_string())))
    }

    fn sha256(&mut self, data: Vec<u8>) -> Result<Vec<u8>> {
        self.call()?;
        Ok(Sha256::digest(data).to_vec())
    }

    fn parallelism(&mut self) -> Result<u32> {
        // Asking the system reads several files.
        static CORES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            std::thread::available_parallelism().map_or(1, usize::from)
        });
        Ok(if self.input.is_some() { 1 } else { CORES.min(MAX_PARALLELISM) as u32 })
    }

    fn run_instances(&mut self, inputs: Vec<String>) -> Answer<Vec<Content>> {
        let most = if self.input.is_some() { 0 } else { self.parallelism()? as usize };
        if inputs.len() > most {
            return Ok(Err(Error::Limit(format!(
                "this instance may start {most} more, not {}",
                inputs.len()
            ))));
        }
        let (call, handle) = (self.call()?, &tokio::runtime::Handle::current());
        // This waits even once the call is stopped, so that no instance outlives its supervision.
        let outcomes = std::thread::scope(|scope| {
            let start = |input| {
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    let _runtime = handle.enter();
                    call.run_instance(Some(input))
                })
            };
            let threads = inputs.into_iter().map(start).collect::<std::io::Result<Vec<_>>>()?;
            let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
                thread.join().map_err(|_| wasmtime::format_err!("an instance's thread panicked"))
            };
            threads.into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        match outcomes.into_iter().collect() {
            Ok(contents) => Ok(Ok(contents)),
            Err(Failure::Error(error)) => Ok(Err(error)),
            Err(Failure::Conflict(message)) => Ok(Err(Error::Other(message))),
            Err(Failure::Crashed(how)) => Err(wasmtime::format_err!("{how}")),
            Err(Failure::Stopped(_) | Failure::Unloadable(_)) => {
                Err(wasmtime::Trap::Interrupt.into())
            }
        }
    }

    fn instance_input(&mut self) -> Result<Option<String>> {
        Ok(self.input.clone())
    }
}

fn cannot_save(error: std::io::Error) -> Error {
    Error::Other(format!("cannot save the output: {error}"))
}

impl context::HostSavedOutput for Instance {
    fn create(&mut self) -> Answer<Resource<OutputHandle>> {
        let call = self.call()?;
        if !call.saved_outputs.take(1) {
            return Ok(Err(Error::Limit(format!(
                "a call may save {} outputs",
                call.saved_outputs.limit
            ))));
        }
        let (client, rules) = (&call.invocation.client, call.invocation.rules.clone());
        let created = call.shared.outputs.create(client, Some(rules)).map_err(cannot_save);
        Ok(created.and_then(|output| self.lend(OutputHandle(output))))
    }

    fn id(&mut self, output: Resource<OutputHandle>) -> Result<String> {
        Ok(self.table.get(&output)?.0.id.clone())
    }

    fn append(&mut self, output: Resource<OutputHandle>, text: String) -> Answer<()> {
        let allowance = &self.call()?.saved_bytes;
        if !allowance.take(text.len() as u64) {
            return Ok(Err(Error::Limit(format!(
                "a call may save {} MiB of output",
                allowance.limit >> 20
            ))));
        }
        Ok(self.table.get(&output)?.0.append(&text).map_err(cannot_save))
    }

    fn drop(&mut self, output: Resource<OutputHandle>) -> Result<()> {
        Ok(self.table.delete(output).map(drop)?)
    }
}
