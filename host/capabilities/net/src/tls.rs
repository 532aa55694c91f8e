//! TLS clients. The system's certificates are loaded on first need, which keeps start-up quick.

mod pinned;

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use toolcell_policy::net::Endpoint;

use crate::error::causes;
use crate::gate::CONNECT_TIME;
use crate::{Error, Gate, Result};

/// Where the fault of a certificate is put, when it is inspected and not relied on.
pub(crate) type Inspection = Arc<OnceLock<String>>;

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(provider);

static SYSTEM: LazyLock<Result<rustls_platform_verifier::Verifier, rustls::Error>> =
    LazyLock::new(|| rustls_platform_verifier::Verifier::new(PROVIDER.clone()));

/// Its clones share their sessions, so a second connection to a server resumes the first's.
pub(crate) static WEB: LazyLock<ClientConfig> = LazyLock::new(|| config(None, &["h2", "http/1.1"]));

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but SSH uses it and it builds anywhere"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn config(inspection: Option<Inspection>, protocols: &[&str]) -> ClientConfig {
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for TLS 1.2 and 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { inspection }))
        .with_no_client_auth();
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    config
}

impl Gate {
    /// Starts TLS on a raw connection. With an `inspection`, any certificate is accepted.
    pub(crate) async fn secure(
        &self,
        stream: TcpStream,
        endpoint: &Endpoint,
        inspection: Option<Inspection>,
    ) -> Result<TlsStream<TcpStream>> {
        let failed = |fault: String| Error::Failed(format!("TLS with {endpoint} failed: {fault}"));
        let name = ServerName::try_from(endpoint.host.bare())
            .map_err(|error| failed(error.to_string()))?;
        let connecting =
            TlsConnector::from(Arc::new(config(inspection, &[]))).connect(name, stream);
        let outcome = self.wait(CONNECT_TIME, connecting).await;
        outcome
            .map_err(|late| failed(format!("no answer {late}")))?
            .map_err(|error| failed(fault_in(&error).unwrap_or_else(|| error.to_string())))
    }
}

/// What went wrong in TLS, if that is what caused an error.
pub(crate) fn fault_in(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    causes(error).find_map(|cause| cause.downcast_ref()).map(explain)
}

fn explain(error: &rustls::Error) -> String {
    const TRUST: &str =
        "If you trust it, start toolcell with SSL_CERT_FILE naming a PEM file that holds";
    const REISSUE: &str = "Issue it again with a subjectAltName, as in `openssl req -x509 -addext \
                           subjectAltName=DNS:HOST`";
    let fault = match error {
        rustls::Error::InvalidCertificate(fault) => fault,
        rustls::Error::InvalidMessage(_) => {
            return "the server does not speak TLS on this port".to_owned();
        }
        _ => return error.to_string(),
    };
    match (fault, path_fault(fault)) {
        (CertificateError::UnknownIssuer, _) => {
            format!(
                "the certificate's issuer is not trusted on this machine. {TRUST} the issuer's certificate"
            )
        }
        (CertificateError::NotValidForNameContext { presented, .. }, _) if presented.is_empty() => {
            format!("the certificate is not valid for this name, and lists no other. {REISSUE}")
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => format!(
            "the certificate is self-signed, or is an authority's and not a server's. {TRUST} this very certificate"
        ),
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            format!("the certificate is of X.509 version 1, which cannot name its hosts. {REISSUE}")
        }
        _ => error.to_string(),
    }
}

/// A fault that rustls has no name for, and passes on from the library that checks certificates.
fn path_fault(fault: &CertificateError) -> Option<&webpki::Error> {
    match fault {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}

/// Trusts what the system does, and a self-signed certificate that is itself among the authorities.
#[derive(Debug)]
struct Verifier {
    inspection: Option<Inspection>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = SYSTEM.as_ref().map_err(Clone::clone).and_then(|system| {
            system
                .verify_server_cert(certificate, intermediates, name, ocsp, now)
                .or_else(|error| pinned::reconsider(error, certificate, name))
        });
        match (verdict, &self.inspection) {
            (Err(error), Some(inspection)) => {
                inspection.get_or_init(|| explain(&error));
                Ok(ServerCertVerified::assertion())
            }
            (verdict, _) => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
