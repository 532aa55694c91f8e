//! Logging in with the keys of the ssh agent.

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PublicKey};
use russh::{AgentAuthError, MethodKind, Signer};
use toolcell_policy::net::Identity;

use super::{KeyFile, Login};
use crate::dial::Stream;
use crate::os;

type Agent = AgentClient<Box<dyn Stream>>;

/// Signs with one identity of the agent, whatever is shown to the server. That may be a certificate
/// from a file, which the agent has never seen.
struct Holder<'a> {
    agent: &'a mut Agent,
    identity: &'a AgentIdentity,
}

impl Signer for Holder<'_> {
    type Error = AgentAuthError;

    async fn auth_sign(
        &mut self,
        _shown: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Ok(self.agent.sign_request(self.identity, hash, data).await?)
    }
}

impl Login<'_> {
    /// Tries the agent's copies of these files' keys, and with `whole_agent` its other keys after them.
    pub(super) async fn try_agent(
        &mut self,
        files: &[KeyFile],
        whole_agent: bool,
    ) -> Result<(), russh::Error> {
        let certificates = self.certificates(files);
        if !self.takes(MethodKind::PublicKey)
            || !whole_agent && files.is_empty() && certificates.is_empty()
        {
            return Ok(());
        }
        let Some((mut agent, mut held)) = self.agent().await else { return Ok(()) };
        let position = |held: &AgentIdentity| {
            let own = files.iter().map(|file| file.public.as_ref().map(PublicKey::key_data));
            let mut named = own.chain(certificates.iter().map(|named| Some(named.public_key())));
            named.position(|key| key == Some(held.public_key().key_data()))
        };
        held.retain(|held| whole_agent || position(held).is_some());
        held.sort_by_key(|held| position(held).unwrap_or(usize::MAX));
        for identity in &held {
            let (key, mut holder) = (identity.public_key(), Holder { agent: &mut agent, identity });
            let own = match identity {
                AgentIdentity::PublicKey { .. } => None,
                AgentIdentity::Certificate { certificate, .. } => Some(certificate),
            };
            for certificate in
                certificates.iter().filter(|named| named.public_key() == key.key_data())
            {
                self.try_held(&mut holder, &key, Some(certificate)).await?;
            }
            self.try_held(&mut holder, &key, own).await?;
        }
        Ok(())
    }

    async fn agent(&mut self) -> Option<(Agent, Vec<AgentIdentity>)> {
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

    async fn try_held(
        &mut self,
        holder: &mut Holder<'_>,
        key: &PublicKey,
        certificate: Option<&Certificate>,
    ) -> Result<(), russh::Error> {
        let what = if certificate.is_some() { "a certificate of the" } else { "the" };
        let shown = format!("{what} agent's key {}", key.fingerprint(HashAlg::Sha256));
        let Some(hash) = self.begin_offer(key, certificate, &shown).await? else { return Ok(()) };
        let user = &self.hop.settings.user;
        let answer = match certificate.cloned() {
            Some(certificate) => {
                self.handle.authenticate_certificate_with(user, certificate, hash, holder).await
            }
            None => self.handle.authenticate_publickey_with(user, key.clone(), hash, holder).await,
        };
        match answer.map(|answer| self.is_rejected(answer, Some(&Identity::Agent))) {
            Ok(false) => {}
            Ok(true) => self.report.push(format!("{shown} was rejected")),
            Err(error) => self.report.push(format!("{shown} gave no signature ({error})")),
        }
        Ok(())
    }
}
