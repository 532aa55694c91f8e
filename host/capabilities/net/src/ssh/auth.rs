//! Logging in, with only the identities that the grant lends.

use std::path::{Path, PathBuf};

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Prompting};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use toolcell_policy::Refusal;
use toolcell_policy::net::Identity;

use super::link::Client;
use super::route::Hop;
use crate::dial::Stream;
use crate::{Error, Gate, Result, os};

const MAX_PROMPT_ROUNDS: usize = 4;

struct KeyFile {
    path: PathBuf,
    data: Vec<u8>,
    /// If it can be had without the passphrase.
    public: Option<PublicKey>,
    /// What had to be lent for it; none for a profile's own key.
    identity: Option<Identity>,
}

struct Login<'a> {
    gate: &'a Gate,
    hop: &'a Hop,
    handle: &'a mut Handle<Client>,
    /// The methods that the server still takes.
    methods: Vec<MethodKind>,
    /// What the server accepted, in whole or as one of several factors.
    accepted: Vec<Identity>,
    is_in: bool,
    /// Keys that the server has been offered.
    offered: Vec<PublicKey>,
    /// What became of each attempt.
    report: Vec<String>,
    /// The first identity that might have worked and is not lent.
    withheld: Option<Refusal>,
}

/// Gives the identities that let it in.
pub(super) async fn log_in(
    gate: &Gate,
    hop: &Hop,
    handle: &mut Handle<Client>,
) -> Result<Vec<Identity>> {
    let mut login = Login {
        gate,
        hop,
        handle,
        methods: Vec::new(),
        accepted: Vec::new(),
        is_in: false,
        offered: Vec::new(),
        report: Vec::new(),
        withheld: None,
    };
    let files = login.key_files()?;
    let outcome = login.try_everything(&files).await;
    if login.is_in {
        return Ok(login.accepted);
    }
    let Login { mut report, methods, withheld, offered, .. } = login;
    match withheld {
        Some(refusal) if offered.is_empty() && hop.password.is_none() => return Err(refusal.into()),
        Some(refusal) => {
            report.push(format!("net.ssh_identities does not let the tool {}", refusal.wanted()))
        }
        None if report.is_empty() => {
            report.push("there is no key, agent or `password` to try".to_owned())
        }
        None => {}
    }
    report.dedup();
    let methods: Vec<&str> = methods.iter().map(<&str>::from).collect();
    let end = match outcome {
        Ok(()) if !methods.is_empty() => format!("The server takes: {}", methods.join(", ")),
        _ => {
            "Then the server hung up, perhaps after too many attempts: name one key with `key_file`"
                .to_owned()
        }
    };
    Err(Error::Failed(format!("cannot log in as {}: {}. {end}", hop.label(), report.join("; "))))
}

impl Login<'_> {
    fn judge(&self, identity: &Identity) -> Result<(), Refusal> {
        self.gate.grant.judge_identity(identity, &self.gate.places, os::real_path)
    }

    fn withhold(&mut self, refusal: Refusal) {
        self.withheld.get_or_insert(refusal);
    }

    /// The key that was named, which must be usable, and those of the config, which need not be.
    fn key_files(&mut self) -> Result<Vec<KeyFile>> {
        let (hop, mut files) = (self.hop, Vec::new());
        for path in &hop.settings.identity_files {
            match self.key_file(path, false) {
                Ok(file) => files.push(file),
                Err(_) if hop.settings.has_default_identities && !path.exists() => {}
                Err(Error::Refused(refusal)) => self.withhold(refusal),
                Err(error) => self.report.push(error.to_string()),
            }
        }
        if let Some(named) = &hop.key_file {
            let file = self.key_file(&named.path, named.is_profiles)?;
            if hop.settings.has_default_identities && !named.is_fallback {
                files.clear();
            }
            files.insert(if named.is_fallback { files.len() } else { 0 }, file);
        }
        Ok(files)
    }

    fn key_file(&self, path: &Path, is_profiles: bool) -> Result<KeyFile> {
        let real = os::real_path(path);
        let identity = (!is_profiles).then(|| Identity::KeyFile(real.clone()));
        identity.iter().try_for_each(|identity| self.judge(identity))?;
        let data = os::read_file(&real).map_err(|error| {
            Error::Invalid(format!("cannot read the key {}: {error}", path.display()))
        })?;
        let data = data
            .ok_or_else(|| Error::NotFound(format!("there is no key file {}", path.display())))?;
        let public = toolcell_ssh_keys::public_part(&data).or_else(|| public_beside(path));
        Ok(KeyFile { path: path.to_owned(), data, public, identity })
    }

    fn takes(&self, method: MethodKind) -> bool {
        !self.is_in && self.methods.contains(&method)
    }

    /// Notes the server's answer, and says whether it was a plain no.
    fn is_rejected(&mut self, answer: AuthResult, identity: Option<&Identity>) -> bool {
        let is_accepted = match answer {
            AuthResult::Success => {
                self.is_in = true;
                true
            }
            AuthResult::Failure { remaining_methods, partial_success } => {
                self.methods = remaining_methods.to_vec();
                partial_success
            }
        };
        self.accepted.extend(identity.filter(|_| is_accepted).cloned());
        !is_accepted
    }

    async fn try_everything(&mut self, files: &[KeyFile]) -> Result<(), russh::Error> {
        let hop = self.hop;
        let answer = self.handle.authenticate_none(&hop.settings.user).await?;
        self.is_rejected(answer, None);
        // A server allows few attempts, so what the caller named goes before the user's other keys.
        let is_named = hop.key_file.as_ref().is_some_and(|named| !named.is_fallback);
        let (named, others) = files.split_at(is_named.into());
        self.try_keys(named, false).await?;
        let has_tried_password = self.try_password().await?;
        self.try_keys(others, !hop.settings.identities_only).await?;
        // The server may take a password only after a key.
        if !has_tried_password {
            self.try_password().await?;
        }
        Ok(())
    }

    /// As OpenSSH: these files' keys in the agent, the agent's other keys, then the files themselves.
    async fn try_keys(&mut self, files: &[KeyFile], whole_agent: bool) -> Result<(), russh::Error> {
        if self.takes(MethodKind::PublicKey)
            && (whole_agent || !files.is_empty())
            && let Some((mut agent, mut held)) = self.agent().await
        {
            let position = |held: &AgentIdentity| {
                files.iter().position(|file| is_same(&file.public, &held.public_key()))
            };
            held.retain(|held| {
                (whole_agent || position(held).is_some()) && !self.has_offered(&held.public_key())
            });
            held.sort_by_key(|held| position(held).unwrap_or(usize::MAX));
            for identity in held {
                self.try_agent_key(&mut agent, identity).await?;
            }
        }
        for file in files {
            self.try_key_file(file).await?;
        }
        Ok(())
    }

    fn has_offered(&self, key: &PublicKey) -> bool {
        self.offered.iter().any(|offered| offered.key_data() == key.key_data())
    }

    async fn agent(&mut self) -> Option<(AgentClient<Box<dyn Stream>>, Vec<AgentIdentity>)> {
        let path = self.hop.settings.agent.as_ref()?;
        self.judge(&Identity::Agent).map_err(|refusal| self.withhold(refusal)).ok()?;
        let fault = match os::connect_agent(path).await.map(AgentClient::connect) {
            Ok(mut client) => match client.request_identities().await {
                Ok(held) => return Some((client, held)),
                Err(error) => error.to_string(),
            },
            Err(error) => error.to_string(),
        };
        self.report.push(format!("the ssh agent did not answer ({fault})"));
        None
    }

    async fn hash_for(&self, key: &PublicKey) -> Result<Option<HashAlg>, russh::Error> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(self.handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)))
    }

    async fn try_agent_key(
        &mut self,
        agent: &mut AgentClient<Box<dyn Stream>>,
        identity: AgentIdentity,
    ) -> Result<(), russh::Error> {
        if !self.takes(MethodKind::PublicKey) {
            return Ok(());
        }
        let (user, key) = (&self.hop.settings.user, identity.public_key().into_owned());
        let hash = self.hash_for(&key).await?;
        let answer = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                self.handle.authenticate_publickey_with(user, key, hash, agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                self.handle.authenticate_certificate_with(user, certificate, hash, agent).await
            }
        };
        let shown = key.fingerprint(HashAlg::Sha256);
        match answer.map(|answer| self.is_rejected(answer, Some(&Identity::Agent))) {
            Ok(false) => {}
            Ok(true) => self.report.push(format!("the agent's key {shown} was rejected")),
            Err(error) => {
                self.report.push(format!("the agent did not sign with {shown} ({error})"))
            }
        }
        self.offered.push(key);
        Ok(())
    }

    async fn try_key_file(&mut self, file: &KeyFile) -> Result<(), russh::Error> {
        let certificates = self.certificates(file);
        let is_offered = file.public.as_ref().is_some_and(|key| self.has_offered(key));
        if !self.takes(MethodKind::PublicKey) || certificates.is_empty() && is_offered {
            return Ok(());
        }
        let (data, passphrase, shown) =
            (file.data.clone(), self.hop.passphrase.clone(), file.path.display());
        // Checking a passphrase is slow by design.
        let read = tokio::task::spawn_blocking(move || {
            toolcell_ssh_keys::read(&data, passphrase.as_deref())
        })
        .await;
        let key = match read.unwrap_or(Err(toolcell_ssh_keys::Error::Damaged)) {
            Ok((key, _)) => key,
            Err(toolcell_ssh_keys::Error::Encrypted) => {
                self.report.push(format!("the key {shown} is encrypted and no agent holds it: give `passphrase`, or use ssh-add"));
                return Ok(());
            }
            Err(error) => {
                self.report.push(format!("{shown}: {error}"));
                return Ok(());
            }
        };
        let (user, public) = (&self.hop.settings.user, key.public_key().clone());
        let key = PrivateKeyWithHashAlg::new(key.into(), self.hash_for(&public).await?);
        for certificate in certificates
            .into_iter()
            .filter(|certificate| certificate.public_key() == public.key_data())
        {
            let answer =
                self.handle.authenticate_openssh_cert(user, key.clone(), certificate).await?;
            if !self.is_rejected(answer, file.identity.as_ref()) {
                return Ok(());
            }
        }
        self.offered.push(public);
        let answer = self.handle.authenticate_publickey(user, key).await?;
        if self.is_rejected(answer, file.identity.as_ref()) {
            self.report.push(format!("the key {shown} was rejected"));
        }
        Ok(())
    }

    fn certificates(&self, file: &KeyFile) -> Vec<Certificate> {
        let paths = self
            .hop
            .settings
            .certificate_files
            .iter()
            .cloned()
            .chain([with_suffix(&file.path, "-cert.pub")]);
        paths
            .filter_map(|path| Certificate::from_openssh(os::read_text(&path).ok()??.trim()).ok())
            .collect()
    }

    /// Says whether the password was sent.
    async fn try_password(&mut self) -> Result<bool, russh::Error> {
        let (user, Some(password)) = (&self.hop.settings.user, &self.hop.password) else {
            return Ok(false);
        };
        let answer = if self.takes(MethodKind::Password) {
            self.handle.authenticate_password(user, password).await?
        } else if self.takes(MethodKind::KeyboardInteractive) {
            self.answer_prompts(password).await?
        } else {
            return Ok(false);
        };
        if self.is_rejected(answer, None) {
            self.report.push("the password was rejected".to_owned());
        }
        Ok(true)
    }

    /// Gives the password to the first hidden prompt. Nobody is there to answer another.
    async fn answer_prompts(&mut self, password: &str) -> Result<AuthResult, russh::Error> {
        let mut password = Some(password.to_owned());
        let mut state = self
            .handle
            .authenticate_keyboard_interactive_start(&self.hop.settings.user, None)
            .await?;
        for _ in 0..MAX_PROMPT_ROUNDS {
            match state {
                Prompting::Success => return Ok(AuthResult::Success),
                Prompting::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                Prompting::InfoRequest { prompts, .. } => {
                    let answers = prompts
                        .iter()
                        .map(|prompt| password.take_if(|_| !prompt.echo).unwrap_or_default());
                    let answers = answers.collect();
                    state = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
                }
            }
        }
        Err(russh::Error::UnsupportedAuthMethod)
    }
}

fn is_same(known: &Option<PublicKey>, key: &PublicKey) -> bool {
    known.as_ref().is_some_and(|known| known.key_data() == key.key_data())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn public_beside(path: &Path) -> Option<PublicKey> {
    toolcell_ssh_keys::public_part(&os::read_file(&with_suffix(path, ".pub")).ok()??)
}
