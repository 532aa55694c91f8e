//! Logging in, with only the identities that the grant lends.

mod agent;

use std::path::{Path, PathBuf};

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Prompting};
use russh::keys::{Algorithm, Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use toolcell_policy::Refusal;
use toolcell_policy::net::Identity;

use super::config::Algorithms;
use super::handshake::Client;
use super::route::Hop;
use crate::{Error, Gate, Result, os};

const MAX_PROMPT_ROUNDS: usize = 4;

struct KeyFile {
    path: PathBuf,
    /// None if only the public half is at hand, which can still pick a key of the agent.
    data: Option<Vec<u8>>,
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
    /// Keys that the server has been offered, each with its certificate or without one.
    offered: Vec<(PublicKey, Option<Certificate>)>,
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
    let usable = [MethodKind::PublicKey, MethodKind::Password, MethodKind::KeyboardInteractive];
    let is_off =
        |method: &&MethodKind| usable.contains(method) && !hop.settings.methods.contains(method);
    let off: Vec<_> = methods.iter().filter(is_off).map(<&str>::from).collect();
    if !off.is_empty() {
        report.push(format!(
            "the ssh config rules out {} (see PreferredAuthentications, PubkeyAuthentication, \
             PasswordAuthentication, KbdInteractiveAuthentication and NumberOfPasswordPrompts)",
            off.join(" and ")
        ));
    }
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
                Ok(file) => {
                    files.push(file);
                    continue;
                }
                Err(_) if hop.settings.has_default_identities && !path.exists() => {}
                Err(Error::Refused(refusal)) => self.withhold(refusal),
                Err(error) => self.report.push(error.to_string()),
            }
            let (path, public) = (path.clone(), public_beside(path));
            files.extend(public.is_some().then_some(KeyFile {
                path,
                data: None,
                public,
                identity: None,
            }));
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
        let public = data.as_deref().and_then(toolcell_ssh_keys::public_part);
        let public = public.or_else(|| public_beside(path));
        if data.is_none() && public.is_none() {
            return Err(Error::NotFound(format!("there is no key file {}", path.display())));
        }
        Ok(KeyFile { path: path.to_owned(), data, public, identity })
    }

    fn takes(&self, method: MethodKind) -> bool {
        !self.is_in && self.methods.contains(&method) && self.hop.settings.methods.contains(&method)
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
        self.try_agent(files, whole_agent).await?;
        for file in files {
            self.try_key_file(file).await?;
        }
        Ok(())
    }

    fn has_offered(&self, key: &PublicKey, certificate: Option<&Certificate>) -> bool {
        let signature = certificate.map(Certificate::signature);
        self.offered.iter().any(|(offered, with)| {
            offered.key_data() == key.key_data()
                && with.as_ref().map(Certificate::signature) == signature
        })
    }

    /// Notes that a key is about to be offered, and gives the hash to sign with, which only RSA has.
    /// Gives none if it is not to be offered.
    async fn begin_offer(
        &mut self,
        key: &PublicKey,
        certificate: Option<&Certificate>,
        shown: &str,
    ) -> Result<Option<Option<HashAlg>>, russh::Error> {
        if !self.takes(MethodKind::PublicKey) || self.has_offered(key, certificate) {
            return Ok(None);
        }
        self.offered.push((key.clone(), certificate.cloned()));
        let algorithms = &self.hop.settings.algorithms;
        if let Some(fault) = algorithms.shortfall(key) {
            self.report.push(format!("{shown} {fault}"));
            return Ok(None);
        }
        let allowed = Algorithms::signatures(&algorithms.user_keys, key, certificate.is_some());
        let mut wanted = key.algorithm();
        if wanted.clone().is_rsa() {
            // A server that lists no algorithms may be too old for anything but SHA-1.
            let (sha1, sha256) = (Algorithm::Rsa { hash: None }, Some(HashAlg::Sha256));
            let unlisted = if allowed.contains(&sha1) { None } else { sha256 };
            let hash = self.handle.best_supported_rsa_hash().await?.unwrap_or(unlisted);
            wanted = Algorithm::Rsa { hash };
            if hash.is_some() && !allowed.contains(&wanted) {
                wanted = allowed.first().cloned().unwrap_or(wanted);
            }
        }
        if !allowed.contains(&wanted) {
            let name = Algorithms::name(&wanted, certificate.is_some());
            self.report.push(format!(
                "{shown} needs {name}, which PubkeyAcceptedAlgorithms in the ssh config does not allow"
            ));
            return Ok(None);
        }
        Ok(Some(if let Algorithm::Rsa { hash } = wanted { hash } else { None }))
    }

    async fn try_key_file(&mut self, file: &KeyFile) -> Result<(), russh::Error> {
        let certificates = self.certificates(std::slice::from_ref(file));
        let forms = |key: &PublicKey| {
            let own = certificates.iter().filter(|named| named.public_key() == key.key_data());
            own.map(Some).chain([None]).collect::<Vec<_>>()
        };
        let is_spent = |key| forms(key).into_iter().all(|form| self.has_offered(key, form));
        if !self.takes(MethodKind::PublicKey) || file.public.as_ref().is_some_and(is_spent) {
            return Ok(());
        }
        let Some(data) = &file.data else {
            let shown = file.path.display();
            self.report.push(format!(
                "only the public half of {shown} is at hand, and no agent holds the key"
            ));
            return Ok(());
        };
        let (data, passphrase, shown) =
            (data.clone(), self.hop.passphrase.clone(), file.path.display());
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
        let key = std::sync::Arc::new(key);
        for certificate in forms(&public) {
            let what = if certificate.is_some() { "a certificate of the" } else { "the" };
            let shown = format!("{what} key {shown}");
            let Some(hash) = self.begin_offer(&public, certificate, &shown).await? else {
                continue;
            };
            let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
            let answer = match certificate.cloned() {
                Some(certificate) => {
                    self.handle.authenticate_openssh_cert(user, key, certificate).await?
                }
                None => self.handle.authenticate_publickey(user, key).await?,
            };
            if self.is_rejected(answer, file.identity.as_ref()) {
                self.report.push(format!("{shown} was rejected"));
            }
        }
        Ok(())
    }

    /// Those of `CertificateFile`, and those beside these keys.
    fn certificates(&self, files: &[KeyFile]) -> Vec<Certificate> {
        let beside = files.iter().map(|file| with_suffix(&file.path, "-cert.pub"));
        let paths = self.hop.settings.certificate_files.iter().cloned().chain(beside);
        paths.filter_map(|path| read_certificate(&path)).collect()
    }

    /// Says whether the password was sent.
    async fn try_password(&mut self) -> Result<bool, russh::Error> {
        let (user, Some(password)) = (&self.hop.settings.user, &self.hop.password) else {
            return Ok(false);
        };
        let mut allowed = self.hop.settings.methods.iter().copied();
        let answer = match allowed
            .find(|&method| method != MethodKind::PublicKey && self.takes(method))
        {
            Some(MethodKind::Password) => self.handle.authenticate_password(user, password).await?,
            Some(_) => self.answer_prompts(password).await?,
            None => return Ok(false),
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

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn read_certificate(path: &Path) -> Option<Certificate> {
    Certificate::from_openssh(os::read_text(path).ok()??.trim()).ok()
}

fn public_beside(path: &Path) -> Option<PublicKey> {
    let plain = os::read_file(&with_suffix(path, ".pub")).ok().flatten();
    let certified =
        || Some(read_certificate(&with_suffix(path, "-cert.pub"))?.public_key().clone().into());
    plain.and_then(|data| toolcell_ssh_keys::public_part(&data)).or_else(certified)
}
