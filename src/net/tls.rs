//! Setting TLS up from PEM files, and putting its failures into words.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection, RootCertStore,
    ServerConfig,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::config::{Options, read_bytes};
use crate::error::{Error, ErrorKind, Result, error};

// Its successor adds post-quantum key exchange, at the price of a far larger library and build.
#[allow(deprecated)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn bad_file(path: &Path, fault: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "the TLS file {}: {fault}", path.display())
}

fn bad_setting(cause: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "TLS cannot be set up: {cause}")
}

fn read(path: &Path) -> Result<Vec<u8>> {
    // Otherwise the error for a missing file would quote the key.
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(bad_setting("give the path of a PEM file, not its text"));
    }
    let bytes = read_bytes(path).map_err(|cause| bad_file(path, cause))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes());
    Ok(text.map(Vec::from).unwrap_or(bytes))
}

// The PEM parser's own errors quote the file, which may hold a key.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(path)?)
        .map(Result::ok)
        .collect();
    let advice = "no certificate in PEM form; convert DER, PKCS #12 or JKS with openssl or keytool";
    let found = found.filter(|found| !found.is_empty());
    found.ok_or_else(|| bad_file(path, advice))
}

/// Gives `present` a certificate chain and its key, which may be in the same file.
fn with_identity<T>(
    chain: &Path,
    key: Option<&Path>,
    present: impl FnOnce(
        Vec<CertificateDer<'static>>,
        PrivateKeyDer<'static>,
    ) -> Result<T, rustls::Error>,
) -> Result<T> {
    let (certificates, key) = (certificates(chain)?, key.unwrap_or(chain));
    let advice = "no unencrypted private key in PEM form; `openssl pkey` removes a passphrase";
    let parsed = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| bad_file(key, advice))?;
    present(certificates, parsed).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => bad_file(
            key,
            format_args!(
                "not the key of the first certificate in {}",
                chain.display()
            ),
        ),
        rustls::Error::InvalidCertificate(fault) => bad_file(chain, certificate_fault(&fault)),
        cause => bad_file(key, cause),
    })
}

fn private_roots(path: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        (roots.add(certificate)).map_err(|cause| bad_file(path, cause))?;
    }
    Ok(roots)
}

fn system_roots() -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    match roots.is_empty() {
        true => Err(bad_setting(
            "the system trusts no certificate authority; install ca-certificates, or set the \
             option tls_ca_file",
        )),
        false => Ok(roots),
    }
}

/// What a client trusts and presents.
pub fn client_config(options: &Options) -> Result<ClientConfig> {
    let roots = match options.tls_ca_file() {
        Some(path) => private_roots(path.as_ref())?,
        None => system_roots()?,
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(bad_setting)?
        .with_root_certificates(roots);
    let key = options.tls_key_file().map(Path::new);
    match options.tls_certificate_file() {
        Some(chain) => with_identity(chain.as_ref(), key, |chain, key| {
            builder.with_client_auth_cert(chain, key)
        }),
        None => Ok(builder.with_no_client_auth()),
    }
}

/// A client's end. The files are read each time, so that a reconnection sees renewed certificates.
pub fn client(host: &str, options: &Options) -> Result<Connection> {
    let config = client_config(options)?;
    let name = options.tls_server_name().map_or(host, String::as_str);
    let name = ServerName::try_from(name.to_string())
        .map_err(|_| bad_setting(format_args!("no certificate can be for the name {name:?}")))?;
    let connection = ClientConnection::new(Arc::new(config), name);
    connection.map(Connection::from).map_err(bad_setting)
}

/// A server's settings. With `client_ca`, each client must show a certificate that it issued.
pub fn server(
    chain: &Path,
    key: Option<&Path>,
    client_ca: Option<&Path>,
) -> Result<Arc<ServerConfig>> {
    let verifier = match client_ca {
        Some(path) => {
            let roots = Arc::new(private_roots(path)?);
            let builder = WebPkiClientVerifier::builder_with_provider(roots, provider());
            builder.build().map_err(bad_setting)?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(bad_setting)?
        .with_client_cert_verifier(verifier);
    with_identity(chain, key, |chain, key| {
        builder.with_single_cert(chain, key)
    })
    .map(Arc::new)
}

/// The common name in the certificate that the peer has proved to own.
pub(super) fn peer_name(connection: &Connection) -> Option<String> {
    let chain = connection.peer_certificates();
    let own = chain.filter(|_| !connection.is_handshaking())?.first()?;
    let certificate = Certificate::from_der(own).ok()?;
    let name = certificate.tbs_certificate().subject().common_name();
    name.ok()?.map(String::from)
}

fn certificate_fault(fault: &CertificateError) -> String {
    match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its issuer is not a trusted certificate authority".into()
        }
        // The verifier's own type is not part of the interface of rustls.
        fault if fault.to_string().contains("CaUsedAsEndEntity") => {
            "it is a certificate authority's own (CA:TRUE), not one issued to a host".into()
        }
        fault if fault.to_string().contains("UnsupportedCertVersion") => {
            "it is not of X.509 version 3".into()
        }
        fault => fault.to_string(),
    }
}

/// What an alert says of our certificate, if no retry can change it.
fn refusal(alert: AlertDescription) -> Option<&'static str> {
    Some(match alert {
        AlertDescription::CertificateRequired => {
            "demands a client certificate; set the option tls_certificate_file"
        }
        AlertDescription::UnknownCA | AlertDescription::DecryptError => {
            "does not trust the issuer of our certificate"
        }
        AlertDescription::CertificateExpired => "refused our certificate as expired",
        AlertDescription::CertificateRevoked => "refused our certificate as revoked",
        AlertDescription::BadCertificate
        | AlertDescription::CertificateUnknown
        | AlertDescription::UnsupportedCertificate
        | AlertDescription::AccessDenied => "refused our certificate, or the lack of one",
        AlertDescription::HandshakeFailure | AlertDescription::InsufficientSecurity => {
            "demands a client certificate, or shares no cipher with us"
        }
        AlertDescription::ProtocolVersion => "speaks neither TLS 1.2 nor TLS 1.3",
        _ => return None,
    })
}

#[cold]
pub(super) fn failure(cause: rustls::Error, connection: &Connection) -> Error {
    use rustls::Error::*;
    let (kind, cause) = match cause {
        InvalidCertificate(fault) => {
            let advice = match (&fault, connection) {
                (CertificateError::UnknownIssuer, Connection::Client(_)) => {
                    "; the option tls_ca_file names a private one"
                }
                _ => "",
            };
            let fault = certificate_fault(&fault);
            let cause = format!("the peer's certificate is refused: {fault}{advice}");
            (ErrorKind::Unauthorized, cause)
        }
        AlertReceived(alert) if let Some(refusal) = refusal(alert) => {
            (ErrorKind::Unauthorized, format!("the peer {refusal}"))
        }
        NoCertificatesPresented | PeerIncompatible(_) => {
            (ErrorKind::Unauthorized, cause.to_string())
        }
        InvalidMessage(_) if connection.protocol_version().is_none() => (
            ErrorKind::Protocol,
            "the peer does not speak TLS on this port".into(),
        ),
        cause => (ErrorKind::Connection, cause.to_string()),
    };
    Error::new(kind, cause).context("TLS failed")
}
