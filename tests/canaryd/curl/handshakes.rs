//! Odd TLS, from OpenSSL's server.

use super::{Case, compare};
use crate::support::binary::Folder;
use crate::support::openssl::{OpenSsl, openssl};

const P256: &str = "-newkey ec -pkeyopt group:P-256";
const NAMED: &str = "-addext subjectAltName=IP:127.0.0.1";

#[test]
fn the_verdict_on_an_odd_handshake_is_curls() {
    let folder = Folder::new();
    folder.write("config", "[req]\ndistinguished_name=req\n");
    let authority = "-addext basicConstraints=critical,CA:TRUE";
    let (by_root, by_issuing) = (
        "-CA root.pem -CAkey root.key",
        "-CA issuing.pem -CAkey issuing.key",
    );
    for (name, options) in [
        ("root", format!("{P256} {authority}")),
        ("issuing", format!("{P256} {authority} {by_root}")),
        ("usual", format!("{P256} {NAMED} {by_root}")),
        ("below", format!("{P256} {NAMED} {by_issuing}")),
        ("own", format!("{P256} {NAMED}")),
        ("rsa", format!("-newkey rsa:2048 {NAMED} {by_root}")),
        ("weak", format!("-newkey rsa:1024 {NAMED} {by_root}")),
        ("pss", format!("-newkey rsa-pss {NAMED} {by_root}")),
        (
            "p521",
            format!("-newkey ec -pkeyopt group:P-521 {NAMED} {by_root}"),
        ),
        ("ed25519", format!("-newkey ed25519 {NAMED} {by_root}")),
        ("ed448", format!("-newkey ed448 {NAMED} {by_root}")),
        ("sha1", format!("{P256} -sha1 {NAMED} {by_root}")),
        (
            "other",
            format!("{P256} -addext subjectAltName=DNS:other.test {by_root}"),
        ),
        (
            "client",
            format!("{P256} {NAMED} -addext extendedKeyUsage=clientAuth {by_root}"),
        ),
        (
            "critical",
            format!("{P256} {NAMED} -addext 1.2.3.4=critical,DER:05:00 {by_root}"),
        ),
        ("marked", format!("{P256} {NAMED} {authority} {by_root}")),
        (
            "127.0.0.1",
            format!("{P256} -addext keyUsage=digitalSignature {by_root}"),
        ),
    ] {
        let request = format!(
            "req -x509 -config config -noenc -subj /CN={name} -out {name}.pem -keyout {name}.key {options}"
        );
        if openssl(&folder, &request).is_none() {
            return;
        }
    }
    let read = |name: &str| std::fs::read_to_string(folder.path(name)).unwrap();
    let chain = |file: &str, names: &[&str]| {
        let pems = names.iter().map(|name| read(&format!("{name}.pem")));
        format!(
            "-cert_chain {}",
            folder.write(file, pems.collect::<String>()).display()
        )
    };
    let (in_order, jumbled) = (
        chain("in-order", &["issuing"]),
        chain("jumbled", &["root", "other", "issuing", "issuing"]),
    );
    let (passes, fails, only_curl) = ([true; 2], [false; 2], [true, false]);
    let servers = [
        ("TLS 1.3", "usual", "-tls1_3", passes),
        ("TLS 1.2", "usual", "-tls1_2", passes),
        (
            "RSA in TLS 1.2",
            "rsa",
            "-tls1_2 -sigalgs RSA+SHA256",
            passes,
        ),
        (
            "only ChaCha20",
            "usual",
            "-tls1_3 -ciphersuites TLS_CHACHA20_POLY1305_SHA256",
            passes,
        ),
        ("a second hello for P-384", "usual", "-groups P-384", passes),
        ("only P-521", "p521", "-groups P-521", passes),
        ("a key of Ed25519", "ed25519", "", passes),
        ("RSA-PSS in TLS 1.3", "pss", "-tls1_3", passes),
        ("small records", "usual", "-max_send_frag 512", passes),
        (
            "a client certificate that is optional",
            "usual",
            "-verify 1",
            passes,
        ),
        ("an intermediate", "below", &in_order, passes),
        (
            "a chain out of order, with strangers",
            "below",
            &jumbled,
            passes,
        ),
        ("a leaf that is marked as a CA", "marked", "", passes),
        ("TLS 1.0", "usual", "-tls1", fails),
        ("TLS 1.1", "usual", "-tls1_1", fails),
        (
            "no encryption",
            "usual",
            "-tls1_2 -cipher eNULL@SECLEVEL=0",
            fails,
        ),
        (
            "a client certificate that is required",
            "usual",
            "-Verify 1",
            fails,
        ),
        ("another application protocol", "usual", "-alpn imap", fails),
        ("a missing intermediate", "below", "", fails),
        ("self-signed", "own", "", fails),
        ("another name", "other", "", fails),
        ("RSA of 1024 bits", "weak", "", fails),
        ("signed with SHA-1", "sha1", "", fails),
        ("for clients only", "client", "", fails),
        ("an unknown critical extension", "critical", "", fails),
        (
            "only CBC ciphers",
            "usual",
            "-tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256",
            only_curl,
        ),
        (
            "only RSA key exchange",
            "rsa",
            "-tls1_2 -cipher AES128-GCM-SHA256",
            only_curl,
        ),
        (
            "only finite-field key exchange",
            "rsa",
            "-tls1_2 -cipher DHE-RSA-AES128-GCM-SHA256",
            only_curl,
        ),
        ("only X448", "usual", "-tls1_3 -groups X448", only_curl),
        ("a key of Ed448", "ed448", "", only_curl),
        ("an RSA-PSS key in TLS 1.2", "pss", "-tls1_2", only_curl),
        (
            "a name only in the subject's CN",
            "127.0.0.1",
            "",
            only_curl,
        ),
    ];
    let servers = servers.map(|(name, leaf, options, verdicts)| {
        let options = format!("-www -cipher ALL@SECLEVEL=0 {options}");
        let own = read(&format!("{leaf}.pem")) + &read(&format!("{leaf}.key"));
        (
            name,
            OpenSsl::serving(&own, &Vec::from_iter(options.split_whitespace())).unwrap(),
            verdicts,
        )
    });
    let cases = servers
        .each_ref()
        .map(|&(name, ref server, [curl_passes, canaryd_passes])| Case {
            name,
            url: format!("https://{}/", server.address),
            curl_passes,
            canaryd_passes,
        });
    compare(&cases, "s_server", &folder);
}
