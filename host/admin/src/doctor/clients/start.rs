//! Starting the server as a client would, and comparing it with what the user has here.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};
use toolcell_core::ClientSession;

use super::{Entry, Report};
use crate::Installation;
use crate::clients::{Argument, Launch, environment};
use crate::install::entry;

const PATIENCE: Duration = Duration::from_secs(30);
/// Without one of these, the server has another registry.
const DECISIVE: [&str; 2] = ["XDG_CONFIG_HOME", entry::HOME_VARIABLE];

/// What a server with this entry and these variables says of itself.
fn capabilities(launch: &Launch, variables: &BTreeMap<String, String>) -> io::Result<Value> {
    let is_usable = |it: &&Argument| !it.is_path() || it.fixed_path().is_some();
    let mut server = Command::new(std::env::current_exe()?)
        .args(launch.arguments.iter().filter(is_usable).flat_map(Argument::words))
        .env_clear()
        .envs(variables)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(mut input), Some(output)) = (server.stdin.take(), server.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let client = json!({ "name": "doctor", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let wanted = json!({ "uri": "toolcell://capabilities" });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "resources/read", "params": wanted }),
    ] {
        // A server that has ended says why on its standard error.
        drop(writeln!(input, "{message}"));
    }
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(replies.find(|reply| reply["id"] == 2))
    });
    let reply = answer.recv_timeout(PATIENCE).ok().flatten().unwrap_or_default();
    server.kill()?;
    let said = server.wait_with_output()?.stderr;
    match reply["result"]["contents"][0]["text"].as_str() {
        Some(text) => Ok(serde_json::from_str(text)?),
        None => Err(io::Error::other(String::from_utf8_lossy(&said).trim().to_owned())),
    }
}

impl Entry<'_> {
    /// Says whether the client's server has the user's registry and history.
    pub(super) async fn check_start(
        &self,
        report: &mut Report,
        session: &ClientSession,
        installation: &Installation,
    ) -> bool {
        let (name, file) = (self.client.name(), self.registration.file.display());
        let remedy = format!("Run `{}` from this shell.", self.install);
        let variables = self.registration.variables().unwrap_or_default();
        let mut dropped = environment::wanted(Some(session));
        dropped.retain(|it| !variables.contains_key(it) && std::env::var_os(it).is_some());
        let list = Vec::from_iter(dropped.iter().map(String::as_str)).join(", ");
        if DECISIVE.iter().any(|it| dropped.contains(*it)) {
            report.fail(name, &format!("drops {list}, so your registry does not apply"), &remedy);
            return false;
        } else if !dropped.is_empty() {
            report.warn(name, &format!("keeps these variables from toolcell: {list}"), &remedy);
        }
        if self.is_of_project || !self.launch.is_reproducible() {
            return true;
        }
        let mut launch = self.launch.clone();
        launch.toolcell_home =
            launch.toolcell_home.or_else(|| std::env::var(entry::HOME_VARIABLE).ok());
        let Ok(expected) = entry::session(installation, &launch, false).await else { return true };
        let own = &expected.host.options.locations;
        let difference = match capabilities(&launch, &variables) {
            Err(error) => Some(format!("its server does not answer: {error}")),
            Ok(found) => [("registry", &own.registry), ("state", &own.state)].into_iter().find_map(
                |(key, path)| {
                    let theirs = found[key].as_str().filter(|it| *it != path.to_string_lossy())?;
                    Some(format!(
                        "its server has the {key} {theirs}, and this shell has {}",
                        path.display()
                    ))
                },
            ),
        };
        let Some(difference) = difference else { return true };
        report.fail(name, &difference, &format!("{remedy} If this stays, mend `env` in {file}."));
        false
    }
}
