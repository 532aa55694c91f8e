//! The `ssh` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::json;
use toolcell_sdk::ssh::{self, Command, Connection, ConnectionArguments, Ending};
use toolcell_sdk::transcript::{Narrowing, Transcript};

use crate::powershell;

/// The most of a call's time that is kept for stopping its command.
const STOP_MS: u64 = 1500;

/// Run a command on another machine over SSH. Connections are reused; each command starts in the home folder.
#[derive(Deserialize, JsonSchema)]
pub struct Ssh {
    /// For the remote shell
    command: Option<String>,
    /// Run with PowerShell, in place of command
    powershell_script: Option<String>,
    /// The command's input
    stdin: Option<String>,
    #[serde(flatten)]
    connection: ConnectionArguments,
    /// Leave out the connection_id line
    #[serde(default)]
    result_only: bool,
    /// Close the connection, after any command
    #[serde(default)]
    disconnect: bool,
    #[serde(flatten)]
    narrowing: Narrowing,
}

pub fn ssh(args: Ssh) -> Result<Output> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let mut input = args.stdin.unwrap_or_default().into_bytes();
    let line = match (given(args.command), given(args.powershell_script)) {
        (Some(_), Some(_)) => bail!("give `command` or `powershell_script`, not both"),
        (None, Some(script)) => Some(powershell::command_line(&script, &mut input)?),
        (None, None) if !input.is_empty() => bail!("`stdin` needs a `command` to read it"),
        (command, None) => command,
    };
    if line.is_none() && args.disconnect {
        let was_open = ssh::disconnect(&args.connection.target())?;
        return Ok(if was_open { "Disconnected." } else { "There was no such connection." }.into());
    }
    let transcript = Transcript::new(&args.narrowing)?;
    let connection = args.connection.connect()?;
    let (id, label) = (connection.id(), connection.label());
    let Some(line) = line else {
        let text =
            format!("{}Connected to {label}.\n[connection_id: {id}]", connection.note_lines());
        return Ok(Output::new(text).with_json(&json!({ "connection_id": id })));
    };
    let outcome = run(&connection, &line, &input, transcript);
    if args.disconnect {
        ssh::disconnect(
            &ConnectionArguments { connection_id: Some(id.clone()), ..Default::default() }.target(),
        )?;
    }
    let (mut text, code) = outcome?;
    if !args.result_only && !args.disconnect {
        text += &format!("[connection_id: {id}]\n");
    }
    let fields = json!({ "connection_id": id, "exit_code": code });
    Ok(Output::new(format!("{text}[exit code: {code}]")).with_exit_code(code).with_json(&fields))
}

fn run(
    connection: &Connection,
    line: &str,
    input: &[u8],
    mut transcript: Transcript,
) -> Result<(String, i32)> {
    let command = Command::start_with_input(connection, line, input)?;
    let reserve = (context::remaining_ms() / 4).min(STOP_MS);
    let mut ending = None;
    while ending.is_none() && context::remaining_ms() > reserve {
        ending = command.pour(&mut transcript, context::remaining_ms().saturating_sub(reserve));
    }
    let is_stopped = ending.is_none() && command.stop((reserve * 2 / 3) as u32);
    let (mut text, label) = (connection.note_lines() + &transcript.finish(), connection.label());
    if let Some(Ending::Signalled(signal)) = &ending {
        text += &format!("[ended by signal {signal}]\n");
    }
    let fault = match ending.as_ref().map(Ending::exit_code) {
        Some(Some(code)) => return Ok((text, code)),
        Some(None) => format!(
            "the connection to {label} was lost; the command may still run. The next call reconnects"
        ),
        None if is_stopped => "timed out; the command was stopped".to_owned(),
        None => {
            format!("timed out; {label} did not confirm stopping the command, so it may still run")
        }
    };
    Err(Error::Other(format!("{text}[{fault}]")))
}
