//! `toolcell:plugin/process`.

use std::sync::Arc;
use std::time::Duration;

use toolcell_policy::ProcessRules;
use toolcell_process::{Child, Owner, Session};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::process::{self, Command, Exit, Output};
use super::Answer;
use super::types::Error;
use crate::call::Call;
use crate::instance::Instance;
use crate::os;

super::bindings!(
    "import toolcell:plugin/process@1.0.0;",
    { default: async | trappable },
    {
        "toolcell:plugin/process.child": ChildHandle,
        "toolcell:plugin/process.session": toolcell_process::Session,
    }
);

const MAX_CHILDREN: usize = 32;

pub struct ChildHandle {
    child: Child,
    _counted: Arc<()>,
}

pub(super) fn link(linker: &mut Linker<Instance>) -> Result<()> {
    process::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl Call {
    fn process_rules(&self) -> ProcessRules {
        ProcessRules(self.invocation.rules.clone())
    }

    fn owner(&self) -> Owner {
        let plugin = &self.invocation.plugin;
        Owner {
            client: self.invocation.client.0.clone(),
            plugin: plugin.name().to_owned(),
            is_custom: plugin.is_custom(),
        }
    }

    fn process_error(&self, error: toolcell_process::Error) -> Error {
        use toolcell_process::Error as Process;
        match error {
            Process::Refused(refusal) => self.refuse(&refusal),
            Process::NotFound(message) => Error::NotFound(message),
            Process::Invalid(message) => Error::Invalid(message),
            Process::Limit(message) => Error::Limit(message),
            Process::System(message) => Error::Other(message),
        }
    }

    async fn spawn(&self, command: Command) -> Result<ChildHandle, Error> {
        let Command { program, arguments, directory, environment, has_input, merges_output } =
            command;
        let counted = self.children.clone();
        if Arc::strong_count(&counted) > MAX_CHILDREN + 1 {
            return Err(Error::Limit(format!("a call may hold {MAX_CHILDREN} programs at once")));
        }
        let directory = directory
            .map(|path| self.files.readable(&path))
            .transpose()
            .map_err(|error| self.file_error(error))?;
        let command = toolcell_process::Command {
            program,
            arguments,
            directory,
            environment,
            has_input,
            merges_output,
        };
        let launch = toolcell_process::admit(&self.process_rules(), command)
            .map_err(|error| self.process_error(error))?;
        self.leave_transaction("run a program")?;
        self.monitor().reached(&launch.summary());
        let spawned = async { Child::spawn(launch, &os::own_binary()?).await };
        Ok(ChildHandle {
            child: spawned.await.map_err(|error| self.process_error(error))?,
            _counted: counted,
        })
    }
}

impl Instance {
    fn process_answer<T>(&self, result: toolcell_process::Result<T>) -> Answer<T> {
        let call = self.call()?;
        Ok(result.map_err(|error| call.process_error(error)))
    }
}

impl process::Host for Instance {
    async fn screen(&mut self, program: String, arguments: Vec<String>) -> Answer<()> {
        self.process_answer(toolcell_process::screen(
            &self.call()?.process_rules(),
            &program,
            &arguments,
        ))
    }

    async fn obstacle(&mut self, output: String) -> Result<Option<String>> {
        Ok(toolcell_process::obstacle(&self.call()?.process_rules(), &output))
    }
}

impl process::HostChild for Instance {
    async fn spawn(&mut self, command: Command) -> Answer<Resource<ChildHandle>> {
        let call = self.call()?.clone();
        Ok(call.spawn(command).await.and_then(|child| self.lend(child)))
    }

    async fn write(&mut self, handle: Resource<ChildHandle>, data: Vec<u8>) -> Answer<()> {
        let queued = self.table.get_mut(&handle)?.child.write(&data);
        self.process_answer(queued)
    }

    async fn close_input(&mut self, handle: Resource<ChildHandle>) -> Result<()> {
        self.table.get_mut(&handle)?.child.close_input();
        Ok(())
    }

    async fn read(&mut self, handle: Resource<ChildHandle>, wait_ms: u64) -> Answer<Output> {
        let output = self.table.get_mut(&handle)?.child.read(Duration::from_millis(wait_ms)).await;
        self.process_answer(output.map(|toolcell_process::Output { stdout, stderr, exit }| {
            Output {
                stdout,
                stderr,
                exit: exit.map(|exit| Exit { code: exit.code, signal: exit.signal }),
            }
        }))
    }

    async fn kill(&mut self, handle: Resource<ChildHandle>) -> Result<()> {
        self.table.get_mut(&handle)?.child.kill().await;
        Ok(())
    }

    async fn drop(&mut self, handle: Resource<ChildHandle>) -> Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}

impl process::HostSession for Instance {
    async fn open(&mut self, name: String, wait_ms: u64) -> Answer<Option<Resource<Session>>> {
        let call = self.call()?.clone();
        if let Err(error) = call.leave_transaction("use a shell") {
            return Ok(Err(error));
        }
        let session = call
            .runtime
            .shells
            .open(call.owner(), &name, &call.process_rules(), Duration::from_millis(wait_ms))
            .await;
        Ok(self
            .process_answer(session)?
            .and_then(|session| session.map(|session| self.lend(session)).transpose()))
    }

    async fn memo(&mut self, name: String) -> Answer<Option<String>> {
        let call = self.call()?;
        self.process_answer(call.runtime.shells.memo(&call.owner(), &name, &call.process_rules()))
    }

    async fn end(&mut self, name: String) -> Answer<bool> {
        let call = self.call()?.clone();
        if let Err(error) = call.leave_transaction("end a shell") {
            return Ok(Err(error));
        }
        let ended = call.runtime.shells.end(call.owner(), &name, &call.process_rules()).await;
        self.process_answer(ended)
    }

    async fn resume(
        &mut self,
        session: Resource<Session>,
    ) -> Answer<Option<Resource<ChildHandle>>> {
        let Some(child) = self.table.get_mut(&session)?.resume().await else { return Ok(Ok(None)) };
        let call = self.call()?;
        call.monitor().reached("a shell that an earlier call started");
        let handle = ChildHandle { child, _counted: call.children.clone() };
        Ok(self.lend(handle).map(Some))
    }

    async fn keep(
        &mut self,
        session: Resource<Session>,
        handle: Resource<ChildHandle>,
        memo: String,
    ) -> Answer<()> {
        let child = self.table.delete(handle)?.child;
        let kept = self.table.get_mut(&session)?.keep(child, memo);
        self.process_answer(kept)
    }

    async fn drop(&mut self, session: Resource<Session>) -> Result<()> {
        Ok(self.table.delete(session).map(drop)?)
    }
}
