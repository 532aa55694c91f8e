//! `toolcell:plugin/ssh`: connections and commands.

mod sftp;

use std::sync::Arc;
use std::time::Duration;

use crate::ssh::{Command, Ending, HeldConnection, Pool, Target};
use toolcell_lease::Owner;
use toolcell_runtime::types::Error;
use toolcell_runtime::{Answer, Attempt, Instance, Monitor};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::ssh::{self, Chunk, Update};
use super::{Held, Holder, Network, hold, online};

toolcell_runtime::bindings!("../../../wit", "import toolcell:plugin/ssh@1.0.0;",
    { default: async | trappable },
    {
        "toolcell:plugin/ssh.connection": ConnectionHandle,
        "toolcell:plugin/ssh.command": HeldCommand,
        "toolcell:plugin/ssh.sftp": HeldSftp,
        "toolcell:plugin/ssh.download": HeldDownload,
        "toolcell:plugin/ssh.upload": HeldUpload,
    }
);

const MAX_TARGETS: usize = 32;

pub type ConnectionHandle = Held<HeldConnection>;
pub type HeldCommand = Held<WatchedCommand>;
pub type HeldSftp = Held<crate::ssh::sftp::Sftp>;
pub type HeldDownload = Held<crate::ssh::sftp::Download>;
pub type HeldUpload = Held<crate::ssh::sftp::Upload>;

/// Says so in the call's output if the call ends before the command.
pub struct WatchedCommand {
    command: Command,
    label: String,
    monitor: Arc<Monitor>,
}

impl Drop for WatchedCommand {
    fn drop(&mut self) {
        if self.command.is_running() {
            self.monitor.emit(&format!(
                "\n[The command on {} is being sent TERM and KILL. It may still run.]\n",
                self.label
            ));
        }
    }
}

pub(super) fn link(linker: &mut Linker<Instance>) -> Result<()> {
    ssh::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl From<ssh::Target> for Target {
    fn from(target: ssh::Target) -> Self {
        Self {
            host: target.host,
            port: target.port,
            user: target.user,
            key_file: target.key_file,
            password: target.password,
            passphrase: target.passphrase,
            jump_host: target.jump_host,
            host_key_check: target.host_key_check,
            profile: target.profile,
            connection_id: target.connection_id,
        }
    }
}

/// The connections, and whose they are.
fn pool(call: &Attempt) -> (&Pool, Owner) {
    (&call.capability::<Network>().ssh, call.owner(&*call.invocation.origin.digest))
}

async fn connect(call: &Attempt, target: ssh::Target) -> Result<ConnectionHandle, Error> {
    let (pool, owner) = pool(call);
    hold(call, |gate| pool.open(gate, owner, &call.invocation.rules, target.into())).await
}

impl ssh::Host for Instance {
    async fn disconnect(&mut self, target: ssh::Target) -> Answer<bool> {
        let call = self.call()?.clone();
        let (pool, owner) = pool(&call);
        let disconnect = |gate| pool.disconnect(gate, owner, target.into());
        Ok(online(&call, disconnect).await)
    }
}

impl ssh::HostConnection for Instance {
    async fn open(&mut self, target: ssh::Target) -> Answer<Resource<ConnectionHandle>> {
        let call = self.call()?.clone();
        Ok(connect(&call, target).await.and_then(|session| self.lend(session)))
    }

    async fn open_all(
        &mut self,
        targets: Vec<ssh::Target>,
    ) -> Result<Vec<Result<Resource<ConnectionHandle>, Error>>> {
        if targets.len() > MAX_TARGETS {
            wasmtime::bail!("it may open {MAX_TARGETS} connections at once, not {}", targets.len());
        }
        let call = self.call()?.clone();
        let sessions: Vec<_> = targets.into_iter().map(|target| connect(&call, target)).collect();
        let sessions = futures::future::join_all(sessions).await;
        Ok(sessions.into_iter().map(|session| self.lend(session?)).collect())
    }

    async fn id(&mut self, session: Resource<ConnectionHandle>) -> Result<String> {
        Ok(self.held(&session)?.id().to_owned())
    }

    async fn label(&mut self, session: Resource<ConnectionHandle>) -> Result<String> {
        Ok(self.held(&session)?.label())
    }

    async fn take_notes(&mut self, session: Resource<ConnectionHandle>) -> Result<Vec<String>> {
        Ok(self.held(&session)?.take_notes())
    }

    async fn drop(&mut self, session: Resource<ConnectionHandle>) -> Result<()> {
        Ok(self.table.delete(session).map(drop)?)
    }
}

impl ssh::HostCommand for Instance {
    async fn start(
        &mut self,
        session: Resource<ConnectionHandle>,
        line: String,
    ) -> Answer<Resource<HeldCommand>> {
        ssh::HostCommand::start_with_input(self, session, line, Vec::new()).await
    }

    async fn start_with_input(
        &mut self,
        session: Resource<ConnectionHandle>,
        line: String,
        input: Vec<u8>,
    ) -> Answer<Resource<HeldCommand>> {
        let call = self.call()?.clone();
        let (session, monitor) = (&*self.held(&session)?, call.invocation.monitor.clone());
        let start = async {
            Ok(WatchedCommand {
                command: session.start(&line, input).await?,
                label: session.label(),
                monitor,
            })
        };
        let command = hold(&call, |_| start).await;
        Ok(command.and_then(|command| self.lend(command)))
    }

    async fn read(&mut self, command: Resource<HeldCommand>, wait_ms: u32) -> Result<Update> {
        let (chunks, ending) =
            self.held(&command)?.command.read(Duration::from_millis(wait_ms.into())).await;
        Ok(Update {
            output: chunks
                .into_iter()
                .map(|chunk| Chunk { is_stderr: chunk.is_stderr, data: chunk.data.into() })
                .collect(),
            ending: ending.map(|ending| match ending {
                Ending::Exited(status) => ssh::Ending::Exited(status),
                Ending::Signalled(signal) => ssh::Ending::Signalled(signal),
                Ending::Lost => ssh::Ending::Lost,
            }),
        })
    }

    async fn stop(&mut self, command: Resource<HeldCommand>, wait_ms: u32) -> Result<bool> {
        Ok(self.held(&command)?.command.stop(Duration::from_millis(wait_ms.into())).await)
    }

    async fn drop(&mut self, command: Resource<HeldCommand>) -> Result<()> {
        Ok(self.table.delete(command).map(drop)?)
    }
}
