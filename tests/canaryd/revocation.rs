//! `revocation: true`, with lists and stapled answers that OpenSSL made.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use http::{StatusCode, Uri};
use parking_lot::Mutex;
use rustls::sign::SingleCertAndKey;

use crate::support::binary::{Folder, Report, canary, run};
use crate::support::daemon::Daemon;
use crate::support::openssl::{OpenSsl, openssl};
use crate::support::pki::Issued;
use crate::support::web::{Web, answering, tls_config};

const NEW_KEY: &str = "-newkey ec -pkeyopt group:P-256 -noenc";

/// A root, an issuing CA below it, and the web server that has their lists.
struct Authority {
    folder: Folder,
    web: Web,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Authority {
    /// It has issued `good`, `revoked`, `unlisted` (which names no list) and `responder`.
    fn new() -> Option<Authority> {
        let files = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let served = files.clone();
        let web = Web::http(Router::new().fallback(async move |uri: Uri| {
            served
                .lock()
                .get(&uri.path()[1..])
                .cloned()
                .ok_or(StatusCode::NOT_FOUND)
        }));
        let (folder, url) = (Folder::new(), web.url(""));
        let ca = |name| {
            format!(
                "[{name}]\ndatabase={name}.index\ncertificate={name}\nprivate_key={name}.key\ndefault_md=sha256\ndefault_crl_days=7\nunique_subject=no\n"
            )
        };
        folder.write("config", format!("{}{}{}
[req]\ndistinguished_name=req
[of_root]\nbasicConstraints=critical,CA:TRUE
[of_issuing]\nbasicConstraints=critical,CA:TRUE\ncrlDistributionPoints=URI:{url}/root.crl
[of_leaf]\nsubjectAltName=IP:127.0.0.1\ncrlDistributionPoints=URI:ldap://directory.test/,URI:{url}/issuing.crl
[of_unlisted]\nsubjectAltName=IP:127.0.0.1
[of_responder]\nextendedKeyUsage=OCSPSigning
[own_part]\nissuingDistributionPoint=critical,@own\n[own]\nfullname=URI:{url}/issuing.crl\nonlyuser=TRUE
[other_part]\nissuingDistributionPoint=critical,@other\n[other]\nfullname=URI:{url}/2.crl
", ca("root"), ca("issuing"), ca("impostor")));
        for (name, subject, kind, issuer) in [
            ("root", "root", "root", ""),
            ("impostor", "issuing", "root", ""),
            ("issuing", "issuing", "issuing", "root"),
            ("good", "good", "leaf", "issuing"),
            ("revoked", "revoked", "leaf", "issuing"),
            ("unlisted", "unlisted", "unlisted", "issuing"),
            ("responder", "responder", "responder", "issuing"),
        ] {
            folder.write(&format!("{name}.index"), "");
            let signer = if issuer.is_empty() {
                String::new()
            } else {
                format!("-CA {issuer} -CAkey {issuer}.key")
            };
            openssl(
                &folder,
                &format!(
                    "req -x509 -config config -extensions of_{kind} {NEW_KEY} -subj /CN={subject} -out {name} -keyout {name}.key {signer}"
                ),
            )?;
        }
        let authority = Authority { folder, web, files };
        for action in [
            "-valid good",
            "-valid unlisted",
            "-revoke revoked -crl_reason keyCompromise",
        ] {
            authority.ca("issuing", action);
        }
        authority.publish("root.crl", "root", "");
        authority.publish("issuing.crl", "issuing", "");
        Some(authority)
    }

    fn ca(&self, name: &str, action: &str) {
        openssl(
            &self.folder,
            &format!("ca -config config -name {name} {action}"),
        );
    }

    fn publish(&self, file: &str, signer: &str, options: &str) {
        self.ca(signer, &format!("-gencrl -out list.pem {options}"));
        openssl(&self.folder, "crl -in list.pem -outform DER -out list.der");
        self.serve(file, std::fs::read(self.folder.path("list.der")).unwrap());
    }

    fn serve(&self, file: &str, bytes: impl Into<Vec<u8>>) {
        self.files.lock().insert(file.into(), bytes.into());
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path(name)).unwrap()
    }

    /// Writes the file `answer`: what `signer` says by OCSP of the certificate `about`.
    fn answer(&self, about: &str, signer: &str) -> PathBuf {
        let signing =
            format!("-index issuing.index -CA issuing -rsigner {signer} -rkey {signer}.key");
        openssl(
            &self.folder,
            &format!("ocsp -issuer issuing -cert {about} -no_nonce -reqout question"),
        );
        openssl(
            &self.folder,
            &format!("ocsp {signing} -ndays 1 -reqin question -respout answer"),
        );
        self.folder.path("answer")
    }

    fn server(&self, leaf: &str, options: &[&str]) -> OpenSsl {
        let chain = self.folder.path("issuing");
        let options = [&["-www", "-cert_chain", chain.to_str().unwrap()], options].concat();
        OpenSsl::serving(
            &(self.read(leaf) + &self.read(&format!("{leaf}.key"))),
            &options,
        )
        .unwrap()
    }

    fn steps(&self, address: impl std::fmt::Display) -> String {
        let tls = format!("revocation: true, ca: {:?}", self.read("root"));
        format!(
            "
  - {{name: tls, tls: {{address: '{address}', {tls}}}}}
  - {{name: http, http: {{url: 'https://{address}', tls: {{{tls}}}}}}}"
        )
    }

    fn check(&self, leaf: &str) -> Report {
        run(&canary(&self.steps(&self.server(leaf, &[]).address)))
    }

    /// OpenSSL's server would not staple an answer that is about another certificate.
    fn check_stapling(&self, leaf: &str, about: &str, signer: &str) -> Report {
        let own = Issued {
            chain: self.read(leaf) + &self.read("issuing"),
            key: self.read(&format!("{leaf}.key")),
            ..Issued::root("Unused")
        };
        let (mut config, mut stapled) = (tls_config(&own, None), own.certified());
        Arc::make_mut(&mut stapled).ocsp = std::fs::read(self.answer(about, signer)).ok();
        config.cert_resolver = Arc::new(SingleCertAndKey::from(stapled));
        let server = Web::at("127.0.0.1:0", answering(200, ""), Some(config));
        run(&canary(&self.steps(server.address)))
    }
}

#[track_caller]
fn assert_state(report: &Report, state: &str, words: &str) {
    for result in [report.result("tls"), report.result("http")] {
        let message = result["message"].as_str().unwrap_or_default();
        assert!(
            result["state"] == state && message.contains(words),
            "{result:#}"
        );
        assert_eq!(
            result["reason"] == "certificate",
            state == "down",
            "{result:#}"
        );
    }
}

#[test]
fn a_list_tells_the_revoked_from_the_good() {
    let Some(authority) = Authority::new() else {
        return;
    };
    assert_state(&authority.check("good"), "up", "");
    assert_state(
        &authority.check("revoked"),
        "down",
        "the certificate was revoked at 20",
    );
    authority.publish("issuing.crl", "issuing", "-crlexts own_part");
    assert_state(&authority.check("good"), "up", "");
    authority.serve("issuing.crl", authority.read("list.pem"));
    assert_state(&authority.check("revoked"), "down", "/issuing.crl");

    let (server, asked) = (
        authority.server("revoked", &[]),
        authority.web.requests().len(),
    );
    run(&canary(
        &authority
            .steps(&server.address)
            .replace("revocation: true, ", ""),
    ))
    .assert_ok();
    assert_eq!(authority.web.requests().len(), asked);

    authority.ca("root", "-revoke issuing");
    authority.publish("root.crl", "root", "");
    assert_state(
        &authority.check("good"),
        "down",
        r#"the issuer "CN=issuing" was revoked"#,
    );
}

#[test]
fn a_list_that_cannot_be_had_or_believed_degrades() {
    let Some(authority) = Authority::new() else {
        return;
    };
    assert_state(
        &authority.check("unlisted"),
        "degraded",
        "staples no OCSP answer, and it names no CRL",
    );
    let overdue = "-crl_lastupdate 20200101000000Z -crl_nextupdate 20200108000000Z";
    for (signer, options, words) in [
        ("impostor", "", "has no signature of the issuer"),
        ("root", "", "is that of another issuer"),
        (
            "issuing",
            "-crlexts other_part",
            "does not cover this certificate",
        ),
        ("issuing", overdue, "is out of date since 2020-01-08"),
    ] {
        authority.publish("issuing.crl", signer, options);
        assert_state(&authority.check("good"), "degraded", words);
    }
    assert_state(&authority.check("revoked"), "down", "was revoked");
    for (bytes, words) in [
        (b"<html>".to_vec(), "is not a CRL"),
        (vec![0; 33 << 20], "limit of 32 MiB"),
    ] {
        authority.serve("issuing.crl", bytes);
        assert_state(&authority.check("good"), "degraded", words);
    }
    authority.files.lock().remove("issuing.crl");
    assert_state(
        &authority.check("good"),
        "degraded",
        "cannot be fetched: status 404",
    );
}

#[test]
fn a_stapled_answer_counts_only_if_its_issuer_stands_behind_it() {
    let Some(authority) = Authority::new() else {
        return;
    };
    authority.files.lock().remove("issuing.crl");
    for (signer, version) in [("issuing", "-tls1_2"), ("responder", "-tls1_3")] {
        for (leaf, state, words) in [
            ("unlisted", "up", ""),
            ("revoked", "down", "says the stapled OCSP answer"),
        ] {
            let answer = authority.answer(leaf, signer);
            let server =
                authority.server(leaf, &[version, "-status_file", answer.to_str().unwrap()]);
            assert_state(
                &run(&canary(&authority.steps(&server.address))),
                state,
                words,
            );
        }
    }
    assert!(
        authority
            .web
            .requests()
            .iter()
            .all(|it| it.uri == "/root.crl")
    );
    for (about, signer, words) in [
        ("good", "issuing", "is about another certificate"),
        ("unlisted", "unlisted", "has no signature of the issuer"),
        ("unlisted", "impostor", "has no signature of the issuer"),
    ] {
        assert_state(
            &authority.check_stapling("unlisted", about, signer),
            "degraded",
            words,
        );
    }
    authority.publish("issuing.crl", "issuing", "");
    assert_state(
        &authority.check_stapling("revoked", "good", "issuing"),
        "down",
        "says the CRL",
    );
}

#[test]
fn a_daemon_keeps_a_list_until_it_is_due() {
    let Some(authority) = Authority::new() else {
        return;
    };
    let server = authority.server("good", &[]);
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'\nsteps:{}",
        authority.steps(&server.address)
    )));
    authority.publish("issuing.crl", "issuing", "-crlsec 8");
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a pass", Report::ok);
    authority.ca("issuing", "-revoke good");
    authority.publish("issuing.crl", "issuing", "");
    daemon.await_report("the revocation", |report| {
        report.result("http")["reason"] == "certificate"
    });
    let mut asked = Vec::from_iter(authority.web.requests().into_iter().map(|it| it.uri));
    asked.sort();
    assert_eq!(asked, ["/issuing.crl", "/issuing.crl", "/root.crl"]);
}
