//! The HTTP client for all outgoing requests. It uses ring for TLS, the system certificate store and the proxy
//! environment variables.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use reqwest::{ClientBuilder, Url};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Creates a client builder for `server_url`, to which the caller may add timeouts or a redirect policy. A loopback
/// `server_url` bypasses the proxy environment variables. Fails if TLS cannot be configured.
pub fn create_client_builder(server_url: &Url) -> Result<ClientBuilder> {
    let provider = install_crypto_provider();
    let mut tls_config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(LazyPlatformVerifier { provider, verifier: OnceLock::new() }))
        .with_no_client_auth();
    // HTTP/2 multiplexes requests on one connection, so one unread response would block the others, and one connection
    // error would fail them all.
    tls_config.alpn_protocols = vec![b"http/1.1".into()];
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls_config)
        .user_agent(concat!("pathrule/", env!("CARGO_PKG_VERSION")))
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT);
    Ok(if is_loopback(server_url) { builder.no_proxy() } else { builder })
}

/// Returns whether the host of `url` is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Returns the ring provider, and installs it as the process default for libraries that build their own client.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
pub fn install_crypto_provider() -> Arc<CryptoProvider> {
    let provider = crypto::ring::default_provider();
    _ = provider.clone().install_default();
    Arc::new(provider)
}

/// The platform's certificate verifier, created at the first handshake. Reading the certificate store takes longer than
/// the rest of start-up, and plain HTTP does not need it.
#[derive(Debug)]
struct LazyPlatformVerifier {
    provider: Arc<CryptoProvider>,
    verifier: OnceLock<Result<Verifier, Error>>,
}

impl LazyPlatformVerifier {
    fn get_verifier(&self) -> Result<&Verifier, Error> {
        self.verifier.get_or_init(|| Verifier::new(self.provider.clone())).as_ref().map_err(Error::clone)
    }
}

impl ServerCertVerifier for LazyPlatformVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.get_verifier()?.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get_verifier()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get_verifier()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
