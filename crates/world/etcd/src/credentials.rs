//! The certificates for one member: read from its host, and kept only in memory.

use refit_model::etcd::ClientFiles;
use refit_remote::WayIn;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

pub async fn read(way_in: &dyn WayIn, host: &str, files: &ClientFiles) -> Result<ClientTlsConfig, String> {
    let (ca, certificate, key) = futures::try_join!(
        read_pem::<CertificateDer>(way_in, host, &files.ca, "certificate"),
        read_pem::<CertificateDer>(way_in, host, &files.certificate, "certificate"),
        read_pem::<PrivateKeyDer>(way_in, host, &files.key, "unencrypted private key"),
    )?;
    Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)).identity(Identity::from_pem(certificate, key)))
}

/// Parses the file only to name it if it is wrong. The parser's own error is left out, since it may quote a key.
async fn read_pem<T: PemObject>(way_in: &dyn WayIn, host: &str, path: &str, kind: &str) -> Result<Vec<u8>, String> {
    let pem = way_in.read(host, path).await.map_err(|error| format!("reading {path} on {host}: {error}"))?;
    match T::from_pem_slice(&pem) {
        Ok(_) => Ok(pem),
        Err(_) => Err(format!("{path} on {host} holds no {kind} in PEM form")),
    }
}
