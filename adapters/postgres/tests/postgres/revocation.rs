//! Lists of revoked certificates, against a loopback server that only shakes hands.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, IsCa, KeyIdMethod, KeyPair,
    RevokedCertParams, date_time_ymd,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use sqlweir_core::ErrorKind;

use crate::scratch::{connect, fails};

const SERIAL: u64 = 7;
/// The server's answer to any login, which shows that the client has accepted its certificate.
const TURNED_AWAY: &[u8] = b"E\0\0\0\x1cSFATAL\0C28P01\0Mtrusted\0\0";

type Authority = CertifiedIssuer<'static, KeyPair>;

fn serve(authority: &Authority) -> u16 {
    let mut subject = CertificateParams::new(["other.test".to_owned()]).unwrap();
    subject.serial_number = Some(SERIAL.into());
    let key = KeyPair::generate().unwrap();
    let chain = vec![subject.signed_by(&key, authority).unwrap().der().clone()];
    #[expect(deprecated, reason = "it is the provider that the adapter has")]
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into())).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            socket.read_exact(&mut [0; 8]).and_then(|()| socket.write_all(b"S")).unwrap();
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            let _ = stream.read_exact(&mut [0; 8]).and_then(|()| stream.write_all(TURNED_AWAY));
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    port
}

fn list(authority: &Authority, revoked: u64, until: i32) -> String {
    let since = date_time_ymd(2000, 1, 1);
    let revoked = RevokedCertParams {
        serial_number: revoked.into(),
        revocation_time: since,
        reason_code: None,
        invalidity_date: None,
    };
    let list = CertificateRevocationListParams {
        this_update: since,
        next_update: date_time_ymd(until, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![revoked],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    list.signed_by(authority).unwrap().pem().unwrap()
}

#[test]
fn a_certificate_is_refused_if_it_is_revoked_or_its_list_has_expired() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let keys = json!({
        "host": "127.0.0.1", "port": serve(&authority), "user": "u", "password": "p", "database": "d",
        "sslmode": "verify-ca", "sslrootcert": write("root.crt", authority.pem()),
    });
    let keys = serde_json::from_value(keys).unwrap();
    let refused = |more: Value, words: &str| drop(fails(connect(&keys, more), ErrorKind::Connection, words));
    let others = write("others.crl", list(&authority, SERIAL + 1, 2999));
    refused(json!({ "sslcrl": others }), "trusted");
    refused(json!({ "sslcrl": others, "sslmode": "verify-full" }), "not valid for name");
    refused(json!({ "sslcrl": write("old.crl", list(&authority, SERIAL + 1, 2001)) }), "expired");
    fails(connect(&keys, json!({ "sslcrldir": folder.path() })), ErrorKind::Project, "no revocation list");
    refused(json!({ "sslcrl": write("5ed36f99.r0", list(&authority, SERIAL, 2999)) }), "evoked");
    refused(json!({ "sslcrldir": folder.path() }), "evoked");
}
