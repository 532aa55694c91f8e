//! The capability as the runtime knows it, and the host side of `toolcell:plugin/process`.

use std::time::Duration;

use toolcell_lease::Owner;
use toolcell_policy::keys::{self, Key};
use toolcell_policy::{Effect, ProcessRules};
use toolcell_runtime::types::Error;
use toolcell_runtime::{
    Answer, Attempt, Capability, GuestError, Instance, Quota, Setup, Slot, own_binary,
};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::process::{self, Command, Exit, Output};
use crate::Child;
use crate::shells::{HeldShell, Shells};

toolcell_runtime::bindings!("../../../wit", "import toolcell:plugin/process@1.0.0;",
    { default: async | trappable },
    {
        "toolcell:plugin/process.child": ChildHandle,
        "toolcell:plugin/process.session": crate::shells::HeldShell,
    }
);

const CHILDREN: Quota = Quota { most: 32, what: "programs" };

/// The capability to run confined programs, and to keep shells between calls.
pub struct Processes {
    shells: Shells,
}

impl Capability for Processes {
    const KEYS: &'static [&'static Key] = keys::PROCESS;

    type Gate<'a> = ProcessRules;

    fn new(setup: &Setup<'_>) -> Self {
        Self { shells: Shells::new(setup.leases) }
    }

    fn gate(&self, attempt: &Attempt) -> ProcessRules {
        ProcessRules(attempt.invocation.rules.clone())
    }

    fn link(linker: &mut Linker<Instance>) -> Result<()> {
        process::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
    }

    async fn shut_down(&self) {
        self.shells.shut_down().await;
    }
}

impl GuestError for crate::Error {
    fn for_guest(self, attempt: &Attempt) -> Error {
        match self {
            Self::Refused(refusal) => attempt.refuse(&refusal),
            Self::NotFound(message) => Error::NotFound(message),
            Self::Invalid(message) => Error::Invalid(message),
            Self::Limit(message) => Error::Limit(message),
            Self::System(message) => Error::Other(message),
        }
    }
}

pub struct ChildHandle {
    child: Child,
    _slot: Slot,
}

/// The shells, and whose they are. A custom plugin may have the name of a built-in one.
fn shells(call: &Attempt) -> (&Shells, Owner) {
    let origin = &call.invocation.origin;
    let kind = if origin.is_custom { "custom" } else { "built-in" };
    (&call.capability::<Processes>().shells, call.owner(format!("{kind} {}", origin.name)))
}

async fn spawn(call: &Attempt, command: Command) -> Result<ChildHandle, Error> {
    let Command { program, arguments, directory, environment, has_input, merges_output } = command;
    let _slot = call.slot(CHILDREN)?;
    let directory = directory.map(|path| call.files.readable(&path)).transpose();
    let directory = directory.map_err(|error| call.error(error))?;
    let command =
        crate::Command { program, arguments, directory, environment, has_input, merges_output };
    let launch =
        crate::admit(&call.gate::<Processes>(), command).map_err(|error| call.error(error))?;
    call.leave_transaction(Effect::Runs, "run a program")?;
    call.monitor().reached(&launch.summary());
    let spawned = async { Child::spawn(launch, &own_binary()?).await };
    Ok(ChildHandle { child: spawned.await.map_err(|error| call.error(error))?, _slot })
}

impl process::Host for Instance {
    async fn screen(&mut self, program: String, arguments: Vec<String>) -> Answer<()> {
        self.answer(crate::screen(&self.call()?.gate::<Processes>(), &program, &arguments))
    }

    async fn obstacle(&mut self, output: String) -> Result<Option<String>> {
        Ok(crate::obstacle(&self.call()?.gate::<Processes>(), &output))
    }
}

impl process::HostChild for Instance {
    async fn spawn(&mut self, command: Command) -> Answer<Resource<ChildHandle>> {
        let call = self.call()?.clone();
        Ok(spawn(&call, command).await.and_then(|child| self.lend(child)))
    }

    async fn write(&mut self, handle: Resource<ChildHandle>, data: Vec<u8>) -> Answer<()> {
        let queued = self.table.get_mut(&handle)?.child.write(&data);
        self.answer(queued)
    }

    async fn close_input(&mut self, handle: Resource<ChildHandle>) -> Result<()> {
        self.table.get_mut(&handle)?.child.close_input();
        Ok(())
    }

    async fn read(&mut self, handle: Resource<ChildHandle>, wait_ms: u64) -> Answer<Output> {
        let output = self.table.get_mut(&handle)?.child.read(Duration::from_millis(wait_ms)).await;
        self.answer(output.map(|crate::Output { stdout, stderr, exit }| Output {
            stdout,
            stderr,
            exit: exit.map(|exit| Exit { code: exit.code, signal: exit.signal }),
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
    async fn open(&mut self, name: String, wait_ms: u64) -> Answer<Option<Resource<HeldShell>>> {
        let call = self.call()?.clone();
        if let Err(error) = call.leave_transaction(Effect::Runs, "use a shell") {
            return Ok(Err(error));
        }
        let (shells, owner) = shells(&call);
        let session = shells
            .open(owner, &name, &call.gate::<Processes>(), Duration::from_millis(wait_ms))
            .await;
        Ok(self
            .answer(session)?
            .and_then(|session| session.map(|session| self.lend(session)).transpose()))
    }

    async fn memo(&mut self, name: String) -> Answer<Option<String>> {
        let call = self.call()?;
        let (shells, owner) = shells(call);
        self.answer(shells.memo(&owner, &name, &call.gate::<Processes>()))
    }

    async fn end(&mut self, name: String) -> Answer<bool> {
        let call = self.call()?.clone();
        if let Err(error) = call.leave_transaction(Effect::Runs, "end a shell") {
            return Ok(Err(error));
        }
        let (shells, owner) = shells(&call);
        let ended = shells.end(owner, &name, &call.gate::<Processes>()).await;
        self.answer(ended)
    }

    async fn resume(
        &mut self,
        session: Resource<HeldShell>,
    ) -> Answer<Option<Resource<ChildHandle>>> {
        let _slot = match self.call()?.slot(CHILDREN) {
            Ok(slot) => slot,
            Err(error) => return Ok(Err(error)),
        };
        let Some(child) = self.table.get_mut(&session)?.resume().await else { return Ok(Ok(None)) };
        let call = self.call()?;
        call.monitor().reached("a shell that an earlier call started");
        let handle = ChildHandle { child, _slot };
        Ok(self.lend(handle).map(Some))
    }

    async fn keep(
        &mut self,
        session: Resource<HeldShell>,
        handle: Resource<ChildHandle>,
        memo: String,
    ) -> Answer<()> {
        let child = self.table.delete(handle)?.child;
        let kept = self.table.get_mut(&session)?.keep(child, memo);
        self.answer(kept)
    }

    async fn drop(&mut self, session: Resource<HeldShell>) -> Result<()> {
        Ok(self.table.delete(session).map(drop)?)
    }
}
