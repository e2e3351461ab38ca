//! Certificates in DER, PKCS#7, PKCS#12 and JKS, in Secrets and in files.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::binary::{Folder, Report, assert_failed, canary};
use crate::support::daemon::Daemon;
use crate::support::keystores::JavaEntry::{Key, Trusted};
use crate::support::keystores::{Openssl, jks};
use crate::support::pki::{Draft, Issued};

const PASSWORD: &str = "swordfïsh";
const EXPIRY: &str = "
- {name: stored, secret: {}}
- {name: lasts, forEach: $(stored.certificates), certificate: {of: $(item)}}
";
const PROBLEMS: &str = "
- name: problems
  forEach: $(stored.problems)
  assert: [{that: not item.broken, message: $(item.message)}]
  warn: {assert: [{that: false, message: $(item.message)}]}
";

fn secret(name: &str, data: &[(&str, &[u8])]) -> Value {
    let data = data
        .iter()
        .map(|(key, it)| (*key, BASE64_STANDARD.encode(it)));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": Value::from_iter(data)})
}

fn folder(secrets: &[Value], steps: &str) -> Folder {
    let folder = Folder::with_spec(&canary(steps));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": secrets});
    folder.write("objects.yaml", list.to_string());
    folder
}

#[track_caller]
fn run_on(secrets: &[Value], steps: &str) -> Report {
    folder(secrets, steps).run(&["--objects", "objects.yaml"])
}

#[track_caller]
fn run_on_file(name: &str, bytes: &[u8], fields: &str) -> Report {
    let step = format!("- {{name: it, certificate: {{file: {name}, {fields}}}}}");
    let folder = Folder::with_spec(&canary(&step));
    folder.write(name, bytes);
    folder.run(&[])
}

/// A leaf below an intermediate.
fn leaf(days: i64) -> Issued {
    let issuing = Issued::root("Root").sign(Draft::authority("Issuing"));
    issuing.sign(Draft::leaf(&["shop.test"]).days(days))
}

/// Each with a name that does not give its format away.
fn containers(openssl: &Openssl, leaf: &Issued) -> Vec<(&'static str, Vec<u8>)> {
    let pkcs7 = "crl2pkcs7 -nocrl -certfile in.pem";
    let streamed = "cms -sign -signer in.pem -in in.pem -nodetach -stream";
    let with_key = format!("{}{}", leaf.key, leaf.pem);
    let pkcs12 = |password, options| openssl.pkcs12(leaf, password, options);
    vec![
        (
            "ber",
            openssl.convert(&with_key, &format!("{streamed} -outform DER")),
        ),
        (
            "cms",
            openssl.convert(&with_key, &format!("{streamed} -outform PEM")),
        ),
        (
            "der",
            openssl.convert(&leaf.pem, "x509 -in in.pem -outform DER"),
        ),
        ("java-key", jks(&[("shop", Key(&[leaf]))])),
        ("java-trusted", jks(&[("shop", Trusted(leaf))])),
        ("pkcs12-3des", pkcs12(PASSWORD, "-certpbe PBE-SHA1-3DES")),
        ("pkcs12-aes-128", pkcs12(PASSWORD, "-certpbe AES-128-CBC")),
        ("pkcs12-changeit", pkcs12("changeit", "")),
        ("pkcs12-empty", pkcs12("", "")),
        ("pkcs12-legacy", pkcs12(PASSWORD, "-legacy")),
        ("pkcs12-legacy-empty", pkcs12("", "-legacy")),
        ("pkcs12-modern", pkcs12(PASSWORD, "")),
        ("pkcs12-plain", pkcs12("other", "-certpbe NONE -nomac")),
        (
            "pkcs7-der",
            openssl.convert(&leaf.chain, &format!("{pkcs7} -outform DER")),
        ),
        ("pkcs7-pem", openssl.convert(&leaf.chain, pkcs7)),
    ]
}

#[track_caller]
fn assert_judged(result: &Value, leaf: &Issued, days: i64) {
    assert_eq!(
        result["details"]["certificate"]["notAfter"], leaf.not_after,
        "{result:#}"
    );
    match days < 0 {
        true => assert_failed(result, "certificate", "expired 3d ago"),
        false => assert_eq!(result["ok"], true, "{result:#}"),
    }
}

#[test]
fn every_container_is_judged_in_a_secret_and_in_a_file() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    for days in [-3, 90] {
        let leaf = leaf(days);
        let containers = containers(&openssl, &leaf);
        let secrets = (containers.iter())
            .map(|(name, it)| secret(name, &[("store", it), ("password", PASSWORD.as_bytes())]));
        let files = containers.iter().map(|(name, _)| {
            format!("- {{name: {name}, certificate: {{file: {name}, password: {PASSWORD}}}}}\n")
        });
        let folder = folder(
            &Vec::from_iter(secrets),
            &(EXPIRY.to_owned() + &String::from_iter(files)),
        );
        for (name, bytes) in &containers {
            folder.write(name, bytes);
        }
        let report = folder.run(&["--objects", "objects.yaml"]);
        assert_eq!(
            report.result("stored")["message"],
            "15 secrets, 15 certificates"
        );
        for ((name, _), stored) in containers.iter().zip(report.results("lasts")) {
            assert_judged(stored, &leaf, days);
            assert_judged(report.result(name), &leaf, days);
            assert_eq!(report.targets(name), [*name]);
        }
    }
}

#[test]
fn each_entry_of_a_truststore_is_named_by_its_alias() {
    let (good, old) = (
        Issued::root("Good"),
        Draft::authority("Old").days(-3).self_signed(),
    );
    let store = jks(&[("good", Trusted(&good)), ("old", Trusted(&old))]);
    let encoded = BASE64_STANDARD.encode(&store);
    for bytes in [&store[..], encoded.as_bytes()] {
        let report = run_on(&[secret("kafka", &[("trust.jks", bytes)])], EXPIRY);
        assert_eq!(
            report.targets("lasts"),
            [
                "default/kafka/trust.jks/good",
                "default/kafka/trust.jks/old"
            ]
        );
        assert_judged(&report.results("lasts")[0], &good, 3650);
        assert_judged(&report.results("lasts")[1], &old, -3);
    }
    run_on_file("trust.jks", &store, "").assert_failed("it", "certificate", "the entry \"old\"");
}

#[test]
fn an_intermediate_that_has_expired_fails_the_key_that_it_signed() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    let issuing = Issued::root("Root").sign(Draft::authority("Issuing").days(-3));
    let leaf = issuing.issue(&["shop.test"]);
    for store in [
        openssl.pkcs12(&leaf, "", ""),
        jks(&[("shop", Key(&[&leaf, &issuing]))]),
    ] {
        run_on_file("store", &store, "").assert_failed("it", "certificate", "CN=Issuing");
    }
}

#[test]
fn a_password_comes_from_a_sibling_key_or_a_field_and_reaches_no_output() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    let leaf = leaf(-3);
    let store = |password| openssl.pkcs12(&leaf, password, "");
    let secrets = [
        secret(
            "echoed",
            &[
                ("a.p12", &store("sword-1")),
                ("KEYSTORE_PASSWORD", b"sword-1\n"),
            ],
        ),
        secret("elsewhere", &[("a.p12", &store("sword-2"))]),
        secret(
            "locked",
            &[("a.p12", &store("sword-3")), ("password", b"sword-4")],
        ),
        secret(
            "two",
            &[
                ("ca.p12", &store("sword-5")),
                ("ca.password", b"sword-5"),
                ("user.p12", &store("sword-6")),
                ("user.password", b"sword-6"),
            ],
        ),
        secret("vault", &[("word", b"sword-2")]),
        secret("written", &[("a.p12", &store("sword-7"))]),
    ];
    let fields = "password: [$(vault.data.word), sword-7]";
    let steps = [
        "- {name: vault, secret: {name: vault}}",
        &EXPIRY.replace("secret: {}", &format!("secret: {{{fields}}}")),
        PROBLEMS,
        &format!("- {{name: opened, certificate: {{file: opened.p12, {fields}}}}}\n"),
        &format!("- {{name: locked, certificate: {{file: locked.p12, {fields}}}}}\n"),
    ];
    let folder = folder(&secrets, &steps.concat());
    folder.write("opened.p12", store("sword-2"));
    folder.write("locked.p12", store("sword-3"));
    let report = folder.run(&["--objects", "objects.yaml"]);
    let opened = ["echoed/a", "elsewhere/a", "two/ca", "two/user", "written/a"];
    assert_eq!(
        report.targets("lasts"),
        opened.map(|it| format!("default/{it}.p12"))
    );
    for result in report
        .results("lasts")
        .iter()
        .chain(report.results("opened"))
    {
        assert_judged(result, &leaf, -3);
    }
    report.assert_failed(
        "locked",
        "certificate",
        "cannot be opened with any password",
    );

    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    daemon.await_report("a whole run", |it| it.results("problems").len() == 1);
    let routes = [
        "/",
        "/metrics",
        "/api/v1/canaries/default/test",
        "/api/v1/incidents",
    ];
    let text = folder.canaryd(&["run", "spec.yaml", "--objects", "objects.yaml"]);
    let outputs = [report.0.to_string(), text.stdout, text.stderr, daemon.log()];
    for output in outputs.into_iter().chain(routes.map(|it| daemon.get(it).1)) {
        assert!(!output.contains("sword-"), "{output}");
    }
}

#[test]
fn a_keystore_that_cannot_be_opened_is_a_problem_of_its_secret_alone() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    let leaf = leaf(90);
    let locked = openssl.pkcs12(&leaf, PASSWORD, "");
    let java = jks(&[("one", Trusted(&leaf)), ("two", Trusted(&leaf))]);
    let costly = openssl.pkcs12(&leaf, PASSWORD, "-iter 3000001 -nomaciter -keypbe NONE");
    let mut copied = secret(
        "managed",
        &[("keystore.p12", &locked), ("tls.crt", leaf.pem.as_bytes())],
    );
    copied["metadata"]["annotations"] = json!({"cert-manager.io/certificate-name": "shop"});
    let secrets = [
        secret("costly", &[("a.p12", &costly)]),
        secret("cut", &[("a.jks", &java[..java.len() - 100])]),
        secret(
            "exotic",
            &[(
                "a.p12",
                &openssl.pkcs12(&leaf, "", "-certpbe CAMELLIA-128-CBC"),
            )],
        ),
        secret(
            "good",
            &[("a.der", &leaf.der()), ("noise.bin", &[0x30, 0x80, 0xff])],
        ),
        secret("junk", &[("a.pfx", b"hello")]),
        secret("locked", &[("a.p12", &locked)]),
        copied,
    ];
    let report = run_on(&secrets, &format!("{EXPIRY}{PROBLEMS}"));
    assert_eq!(
        report.assert_passed(&["stored", "lasts"]).targets("lasts"),
        [
            "default/cut/a.jks/one",
            "default/good/a.der",
            "default/managed/tls.crt"
        ]
    );
    let expected = [
        (
            true,
            "costly has a.p12, which cannot be read in full, since trying its passwords",
        ),
        (false, "cut has a.jks, which is damaged"),
        (
            true,
            "exotic has a.p12, which cannot be read in full, since it uses the algorithm",
        ),
        (false, "junk has a.pfx, which is damaged"),
        (
            true,
            "locked has a.p12, which cannot be opened with any password",
        ),
    ];
    assert_eq!(
        report.results("problems").len(),
        expected.len(),
        "{:#}",
        report.0
    );
    for (result, (is_ok, words)) in report.results("problems").iter().zip(expected) {
        assert!(
            result["ok"] == is_ok && result.to_string().contains(words),
            "{result:#}"
        );
    }

    let unread = run_on(&secrets[3..5], EXPIRY);
    assert_eq!(
        unread.result("stored")["state"],
        "degraded",
        "{:#}",
        unread.0
    );
    run_on(&secrets[5..6], EXPIRY).assert_failed("stored", "empty", "cannot be opened");
}

#[test]
fn a_good_root_is_not_failed_by_its_expired_cross_certificate() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    let root = Issued::root("Root");
    let cross = Issued::root("Former").sign(root.draft.clone().days(-3));
    for [first, second] in [[&root, &cross], [&cross, &root]] {
        let pem = format!("{}{}", first.pem, second.pem);
        for store in [
            pem.clone().into_bytes(),
            openssl.convert(&pem, "crl2pkcs7 -nocrl -certfile in.pem"),
            openssl.convert(&pem, "pkcs12 -export -nokeys -in in.pem -passout pass:"),
            jks(&[("first", Trusted(first)), ("second", Trusted(second))]),
        ] {
            assert_judged(run_on_file("store", &store, "").result("it"), &root, 3650);
            let report = run_on(&[secret("trust", &[("store", &store)])], EXPIRY);
            assert_judged(report.result("lasts"), &root, 3650);
        }
    }
    let leaf = root.issue(&["shop.test"]);
    let served = [&*leaf.pem, &cross.pem, &root.pem].concat();
    run_on_file("store", served.as_bytes(), "expect: {validFor: 30d}").assert_ok();
    let alone = run_on_file("store", cross.pem.as_bytes(), "");
    assert_judged(alone.result("it"), &cross, -3);
}

#[test]
fn two_authorities_that_signed_each_other_are_still_judged() {
    let Some(openssl) = Openssl::find() else {
        return;
    };
    let [one, other] = ["One", "Other"].map(Issued::root);
    let pem = one.sign(other.draft.clone().days(-3)).pem + &other.sign(one.draft.clone()).pem;
    let store = openssl.convert(&pem, "pkcs12 -export -nokeys -in in.pem -passout pass:");
    run_on_file("store", &store, "").assert_failed("it", "certificate", "expired 3d ago");
}

#[test]
fn a_file_that_holds_no_certificate_names_the_cause() {
    let root = Issued::root("Root");
    let steps = ["absent", "folder", "key.pem", "empty.jks", "huge"].map(|name| {
        format!(
            "- {{name: {}, certificate: {{file: {name}}}}}\n",
            name.replace('.', "-")
        )
    });
    let folder = Folder::with_spec(&canary(&steps.concat()));
    folder.write("folder/root.pem", &root.pem);
    folder.write("key.pem", &root.key);
    folder.write("empty.jks", jks(&[]));
    folder.write("huge", vec![b' '; 9 << 20]);
    (folder.run(&[]))
        .assert_failed("absent", "missing", "there is no such file")
        .assert_failed("folder", "unavailable", "not a regular file")
        .assert_failed("key-pem", "certificate", "it holds no PEM certificate")
        .assert_failed("empty-jks", "certificate", "the file holds none")
        .assert_failed("huge", "limit", "8 MiB");
}
