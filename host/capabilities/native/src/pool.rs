//! The server's side: the gate, and the helpers that wait for the next request.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use toolcell_lease::{Leased, Leases, Owner, Terms};
use toolcell_policy::{FsRules, Library};

use crate::protocol::{self, ANSWER_TIME, Fault, Request};
use crate::{ARGUMENT, Error, Grammar, Instruction, Result};

const MAX_CODE_BYTES: usize = 1 << 20;
const MAX_SOURCE_BYTES: usize = 16 << 20;
const MAX_NAME_BYTES: usize = 64;

/// The capability to use C libraries, each request in a confined helper process.
pub struct NativeLibraries {
    /// The helpers that are not in use.
    pub(crate) idle: Arc<Leases<Helper>>,
}

/// One call's use of the helpers, as far as its grant reaches.
pub struct Gate<'a> {
    pub(crate) idle: &'a Leases<Helper>,
    pub(crate) rules: &'a Arc<FsRules>,
    pub(crate) owner: Owner,
}

pub(crate) struct Helper {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl Leased for Helper {
    const TERMS: Terms =
        Terms { kept_in_all: 16, idle: Duration::from_secs(60), ..Terms::UNLIMITED };
}

impl Helper {
    fn start() -> io::Result<Self> {
        let mut command = Command::new(toolcell_runtime::own_binary()?);
        command
            .arg(ARGUMENT)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, input, output })
    }

    async fn exchange(
        &mut self,
        request: &Request,
        input: &[u8],
    ) -> io::Result<(Vec<u8>, Vec<u8>)> {
        self.input.write_all(&protocol::start(request, input)?).await?;
        self.input.write_all(input).await?;
        self.input.flush().await?;
        let mut lengths = protocol::Lengths::default();
        self.output.read_exact(&mut lengths).await?;
        let (mut head, mut body) = protocol::buffers(lengths)?;
        self.output.read_exact(&mut head).await?;
        self.output.read_exact(&mut body).await?;
        Ok((head, body))
    }

    async fn crash(mut self) -> Error {
        // If it is not dead yet, it has talked nonsense.
        let _ = self.child.start_kill();
        let status = self
            .child
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        Error::Helper(format!("crashed or ran out of memory ({status})"))
    }
}

impl Gate<'_> {
    /// An idle helper of this owner's that is still alive, or else a new one.
    fn helper(&self) -> io::Result<Helper> {
        while let Some(mut helper) = self.idle.take(&self.owner) {
            if matches!(helper.child.try_wait(), Ok(None)) {
                return Ok(helper);
            }
        }
        Helper::start()
    }

    /// Decodes all of `code`, as if it were at `address`.
    pub async fn disassemble(
        &self,
        architecture: &str,
        big_endian: bool,
        address: u64,
        code: &[u8],
    ) -> Result<Vec<Instruction>> {
        let request =
            Request::Disassemble { architecture: name(architecture), big_endian, address };
        Ok(self.ask(request, code).await?.0)
    }

    /// The names behind the numbers in a language's trees.
    pub async fn grammar(&self, language: &str) -> Result<Grammar> {
        Ok(self.ask(Request::Grammar { language: name(language) }, &[]).await?.0)
    }

    /// Whether some of `source` did not parse, and its nodes as the WIT describes them.
    pub async fn parse(&self, language: &str, source: &str) -> Result<(bool, Vec<u8>)> {
        self.ask(Request::Parse { language: name(language) }, source.as_bytes()).await
    }

    /// The one gate. Dropping this future kills the helper that it waits for.
    async fn ask<T: DeserializeOwned>(
        &self,
        request: Request,
        input: &[u8],
    ) -> Result<(T, Vec<u8>)> {
        let (library, most) = match request {
            Request::Disassemble { .. } => (Library::Disassembler, MAX_CODE_BYTES),
            Request::Grammar { .. } | Request::Parse { .. } => (Library::Syntax, MAX_SOURCE_BYTES),
        };
        self.rules.grant().require_library(library)?;
        if input.len() > most {
            return Err(Error::Limit(format!(
                "`{}` takes at most {} MiB at once",
                library.name(),
                most >> 20
            )));
        }
        let mut helper =
            self.helper().map_err(|error| Error::Helper(format!("did not start: {error}")))?;
        let Ok(answer) = tokio::time::timeout(ANSWER_TIME, helper.exchange(&request, input)).await
        else {
            return Err(Error::Helper(format!(
                "did not answer in {} s, and was ended",
                ANSWER_TIME.as_secs()
            )));
        };
        let answer =
            answer.ok().and_then(|(head, body)| Some((postcard::from_bytes(&head).ok()?, body)));
        let Some((head, body)): Option<(std::result::Result<T, Fault>, _)> = answer else {
            return Err(helper.crash().await);
        };
        match head {
            Ok(value) => {
                self.idle.add(self.owner.clone(), Some(self.rules.clone()), helper);
                Ok((value, body))
            }
            Err(Fault::Invalid(message)) => Err(Error::Invalid(message)),
            Err(Fault::Limit(message)) => Err(Error::Limit(message)),
            Err(Fault::Broken(message)) => Err(Error::Helper(message)),
        }
    }
}

/// No name that the helper knows is cut by this.
fn name(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
