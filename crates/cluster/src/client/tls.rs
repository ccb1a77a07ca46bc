//! TLS settings that accept the certificates which kubectl accepts. By itself rustls refuses two kinds that
//! `openssl` makes by default: a client's of X.509 version 1, and a server's that is its own authority.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube_client::{Config, client::ConfigExt};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;

pub fn settings(config: &Config) -> Result<ClientConfig> {
    let mut config = config.clone();
    let identity = config.auth_info.client_certificate_data.take().zip(config.auth_info.client_key_data.take());
    let mut tls = config.rustls_client_config()?;
    if let Some((chain, key)) = identity {
        let identity =
            client_identity(&tls, &chain, key.expose_secret()).context("cannot use the client certificate")?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    if let Some(authorities) = config.root_cert.filter(|_| !config.accept_invalid_certs) {
        let authorities: Vec<CertificateDer<'static>> = authorities.into_iter().map(CertificateDer::from).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.clone());
        let chains =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), tls.crypto_provider().clone()).build()?;
        tls.dangerous().set_certificate_verifier(Arc::new(AuthorityOrChain { authorities, chains }));
    }
    Ok(tls)
}

/// `chain` and `key` are PEM in base64.
fn client_identity(tls: &ClientConfig, chain: &str, key: &str) -> Result<CertifiedKey> {
    let decoded = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    let chain = CertificateDer::pem_slice_iter(&decoded(chain)?).collect::<Result<_, _>>()?;
    let key = tls.crypto_provider().key_provider.load_private_key(PrivateKeyDer::from_pem_slice(&decoded(key)?)?)?;
    Ok(CertifiedKey::new(chain, key))
}

/// Accepts a certificate that one of the kubeconfig's authorities has signed, or that is one of them byte for byte.
#[derive(Debug)]
struct AuthorityOrChain {
    authorities: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for AuthorityOrChain {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // The dates are checked first, and have errors of their own.
            Err(Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                if self.authorities.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
