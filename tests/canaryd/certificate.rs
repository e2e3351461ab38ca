//! The `certificate` check, on PEM text.

use crate::support::binary::{Report, canary, run};
use crate::support::pki::{Draft, Issued};

fn judge(pem: &str, options: &str) -> Report {
    let of = serde_json::to_string(pem).unwrap();
    run(&canary(&format!(
        "
params: [{{name: pem, value: {of}}}]
steps: [{{name: it, certificate: {{of: $(params.pem), {options}}}}}]"
    )))
}

fn chain_not_after(report: &Report) -> &str {
    let certificate = &report.result("it")["details"]["certificate"];
    certificate["chainNotAfter"].as_str().unwrap()
}

#[test]
fn dates_are_judged_with_no_root() {
    let root = Issued::root("Root");
    let leaf = |draft: fn(Draft) -> Draft| root.sign(draft(Draft::leaf(&["shop.test"]))).pem;
    judge(&leaf(|it| it), "expect: {validFor: 89d}").assert_ok();
    judge(&leaf(|it| it), "expect: {validFor: 91d}").assert_failed(
        "it",
        "certificate",
        "expected at least 91d",
    );
    judge(&leaf(|it| it.days(-3)), "").assert_failed("it", "certificate", "expired 3d ago");
    judge(&leaf(|it| it.starting_in(1)), "").assert_failed("it", "certificate", "not valid until");
}

#[test]
fn a_certificate_that_never_expires_passes() {
    let mut draft = Draft::leaf(&["device.test"]);
    draft.params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    let pem = draft
        .params
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap()
        .pem();
    judge(&pem, "expect: {validFor: 3650d}").assert_ok();
}

#[test]
fn a_bundle_reads_the_same_however_it_was_saved() {
    let root = Issued::root("Root");
    let issuing = root.sign(Draft::authority("Issuing").days(30));
    let leaf = issuing.issue(&["shop.test"]);
    let options = format!("ca: {}, expect: {{hosts: [shop.test]}}", root.yaml());
    for saved in [
        leaf.chain.clone(),
        format!("\u{feff}{}", leaf.chain.replace('\n', "\r\n")),
        leaf.chain.replace('\n', "\n    "),
        [&*root.pem, &issuing.pem, &leaf.pem, &leaf.pem].concat(),
        [
            &*leaf.key,
            "Bag Attributes\n",
            leaf.pem.trim(),
            &issuing.pem,
        ]
        .concat(),
    ] {
        assert_eq!(
            chain_not_after(judge(&saved, &options).assert_ok()),
            issuing.not_after
        );
    }
}

#[test]
fn roots_alone_are_judged_by_the_longest_lived() {
    let (old, new) = (
        Draft::authority("Old").days(-1).self_signed(),
        Issued::root("New"),
    );
    let report = judge(&(old.pem + &new.pem), "expect: {validFor: 365d}");
    assert_eq!(chain_not_after(report.assert_ok()), new.not_after);
}

#[test]
fn with_ca_the_chain_must_lead_to_it() {
    let (root, namesake) = (Issued::root("Root"), Issued::root("Root"));
    let mut client = Draft::leaf(&["probe"]);
    client.params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
    for draft in [client, Draft::authority("Issuing")] {
        let pem = root.sign(draft).pem;
        judge(&pem, &format!("ca: {}", root.yaml())).assert_ok();
        judge(&pem, &format!("ca: {}", namesake.yaml())).assert_failed(
            "it",
            "certificate",
            "issuer",
        );
    }
}

#[test]
fn hosts_must_all_be_covered() {
    let pem = Issued::root("Root")
        .issue(&["*.shop.test", "127.0.0.1"])
        .pem;
    judge(
        &pem,
        "expect: {hosts: [WWW.shop.test, '*.shop.test', 127.0.0.1]}",
    )
    .assert_ok();
    for host in ["shop.test", "a.b.shop.test", "127.0.0.2"] {
        let words = format!("it is for *.shop.test, 127.0.0.1, not for {host}");
        judge(&pem, &format!("expect: {{hosts: [www.shop.test, {host}]}}")).assert_failed(
            "it",
            "certificate",
            &words,
        );
    }
}

#[test]
fn what_is_not_a_certificate_names_the_cause() {
    let root = Issued::root("Root");
    for (text, words) in [
        ("", "it is empty"),
        (&*root.key, "it holds no PEM certificate"),
        (&root.pem[..200], "the PEM text is cut short"),
        (
            &root.pem.replacen("MII", "AAA", 1),
            "it is not an X.509 certificate",
        ),
    ] {
        judge(text, "").assert_failed("it", "certificate", words);
    }
}
