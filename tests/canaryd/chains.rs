//! Chains that OpenSSL makes, serves and judges. canaryd must agree with it, or say why it cannot.

use std::process::Command;

use crate::support::binary::{Folder, Report, canary, run};
use crate::support::lab::program;
use crate::support::openssl::OpenSsl;

const CA: &str = "basicConstraints=critical,CA:TRUE";
const LEAF: &str = "subjectAltName=DNS:*.shop.test";
const DIRECTORIES: &str = "[shop]\nO=SHOP\n[blog]\nO=Blog\n";

/// Lines of OpenSSL's configuration for the root, the intermediate and the leaf. One that begins
/// with `-` holds options of `openssl req`.
type Recipe<'a> = [&'a str; 3];

struct Chain(Folder);

impl Chain {
    fn make(recipe: Recipe<'_>) -> Chain {
        let chain = Chain(Folder::new());
        let levels = [("root", ""), ("issuing", "root"), ("leaf", "issuing")];
        for ((name, issuer), lines) in levels.into_iter().zip(recipe) {
            let (options, extensions): (Vec<_>, Vec<_>) =
                lines.lines().partition(|line| line.starts_with('-'));
            let config = format!(
                "[req]\ndistinguished_name=shop\n{DIRECTORIES}[own]\n{}",
                extensions.join("\n")
            );
            chain.0.write("config", config);
            let mut options = options.join(" ");
            if !options.contains("-newkey") {
                options += " -newkey ec -pkeyopt group:P-256";
            }
            if !issuer.is_empty() {
                options += &format!(" -CA {issuer} -CAkey {issuer}.key");
            }
            let made = chain.openssl(&format!(
                "req -x509 -config config -extensions own -noenc -subj /O=Shop/CN={name} -out {name} -keyout {name}.key {options}"
            ));
            assert!(made, "OpenSSL cannot make the {name} of {recipe:?}");
        }
        chain
    }

    fn openssl(&self, arguments: &str) -> bool {
        let mut command = Command::new(program("openssl").unwrap());
        let command = command.args(arguments.split_whitespace());
        let output = command.current_dir(self.0.path("")).output();
        output.unwrap().status.success()
    }

    /// With the settings of Debian's curl, when the file `trusted` is its `--cacert`.
    fn is_taken_by_openssl(&self, trusted: &str) -> bool {
        self.openssl(&format!(
            "verify -purpose sslserver -auth_level 2 -partial_chain -no-CApath -no-CAstore -CAfile {trusted} -untrusted issuing leaf"
        ))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path(name)).unwrap()
    }

    /// Steps called `tls`, `http` and `certificate`.
    fn check(&self, trusted: &str, server_options: &[&str]) -> Report {
        self.run(trusted, server_options, false)
    }

    /// Also with a `grpc` step, which gets no answer if the handshake succeeds.
    #[track_caller]
    fn assert_refused(&self, trusted: &str, words: &str) -> Report {
        assert!(!self.is_taken_by_openssl(trusted), "{words}");
        let report = self.run(trusted, &[], true);
        for step in ["tls", "http", "grpc"] {
            report.assert_failed(step, "certificate", words);
        }
        report
    }

    fn run(&self, trusted: &str, server_options: &[&str], with_grpc: bool) -> Report {
        let issuing = self.0.path("issuing");
        let options = [
            "-www",
            "-cipher",
            "ALL@SECLEVEL=0",
            "-cert_chain",
            issuing.to_str().unwrap(),
        ];
        let own = self.read("leaf") + &self.read("leaf.key");
        let server = OpenSsl::serving(&own, &[&options, server_options].concat()).unwrap();
        let (address, ca) = (&server.address, self.read(trusted));
        let trust = format!("serverName: www.shop.test, ca: {ca:?}");
        let stored = self.read("leaf") + &self.read("issuing");
        run(&canary(&format!(
            "
- {{name: tls, tls: {{address: '{address}', {trust}}}}}
- {{name: http, http: {{url: 'https://{address}', tls: {{{trust}}}}}}}
- {{name: grpc, when: '{with_grpc}', grpc: {{address: '{address}', tls: {{{trust}}}}}}}
- {{name: certificate, certificate: {{of: {stored:?}, ca: {ca:?}, expect: {{hosts: [www.shop.test]}}}}}}"
        )))
    }
}

/// The usual chain, with more lines for one level.
fn with(level: usize, more: &str) -> Chain {
    let mut recipe = [CA, CA, LEAF].map(str::to_owned);
    recipe[level] += &format!("\n{more}");
    Chain::make(recipe.each_ref().map(String::as_str))
}

const ROOT: usize = 0;
const ISSUING: usize = 1;
const OWN: usize = 2;

#[test]
fn a_chain_that_openssl_refuses_for_any_use_fails() {
    if program("openssl").is_none() {
        return;
    }
    let unknown = "1.2.3.4=critical,ASN1:NULL";
    let blog_only = "nameConstraints=critical,permitted;dirName:blog";
    for (chain, words) in [
        (
            with(ISSUING, "keyUsage=cRLSign"),
            r#"CN=issuing" may not sign certificates"#,
        ),
        (
            with(ROOT, "keyUsage=digitalSignature"),
            r#"CN=root" may not sign certificates"#,
        ),
        (
            Chain::make(["basicConstraints=CA:FALSE", CA, LEAF]),
            r#"CN=root" is not a CA"#,
        ),
        (Chain::make([LEAF, CA, LEAF]), r#"CN=root" is not a CA"#),
        (Chain::make([CA, "keyUsage=keyCertSign", LEAF]), "not a CA"),
        (
            Chain::make(["basicConstraints=CA:TRUE,pathlen:0", CA, LEAF]),
            "allows 0 intermediates",
        ),
        (with(ROOT, unknown), r#"CN=root" has a critical extension"#),
        (
            with(ISSUING, unknown),
            r#"CN=issuing" has a critical extension"#,
        ),
        (
            with(OWN, unknown),
            "critical extension that canaryd does not know, 1.2.3.4",
        ),
        (
            with(ROOT, blog_only),
            r#"CN=root" may not vouch for the name"#,
        ),
        (
            with(ISSUING, blog_only),
            r#"may not vouch for the name "O=Shop, CN=leaf""#,
        ),
        (
            with(ISSUING, "nameConstraints=excluded;dirName:shop"),
            "may not vouch for the name",
        ),
        (
            with(
                ISSUING,
                "nameConstraints=permitted;dirName:shop,permitted;DNS:blog.test",
            ),
            "may not vouch for",
        ),
        (
            with(OWN, "authorityKeyIdentifier=DER:30:03:80:01:07"),
            "authority key identifier differs",
        ),
        (
            with(OWN, "-newkey rsa:1024"),
            "RSA key of 1024 bits, which is too weak",
        ),
        (with(ISSUING, "-newkey rsa:1024"), "too weak"),
        (with(OWN, "-sha1"), "does not accept: SHA-1"),
    ] {
        let report = chain.assert_refused("root", words);
        report.assert_failed("certificate", "certificate", words);
    }
}

#[test]
fn a_chain_that_is_not_for_servers_fails_only_when_it_is_served() {
    if program("openssl").is_none() {
        return;
    }
    let for_clients = "extendedKeyUsage=clientAuth";
    for (chain, trusted) in [
        (with(ROOT, for_clients), "root"),
        (with(ISSUING, for_clients), "root"),
        (with(ISSUING, for_clients), "issuing"),
        (with(OWN, for_clients), "leaf"),
        (with(OWN, "nsCertType=client"), "root"),
    ] {
        let report = chain.assert_refused(trusted, "is not meant for servers");
        report.assert_passed(&["certificate"]);
    }
}

#[test]
fn a_chain_that_openssl_takes_passes() {
    if program("openssl").is_none() {
        return;
    }
    let shop_only = "nameConstraints=critical,permitted;dirName:shop,permitted;DNS:shop.test,excluded;dirName:blog";
    let policy = "certificatePolicies=critical,1.2.3.4";
    let policies = format!(
        "{policy}\npolicyConstraints=critical,inhibitPolicyMapping:0\ninhibitAnyPolicy=critical,0\npolicyMappings=critical,1.2.3.4:1.2.3.5"
    );
    let p521 = "-newkey ec -pkeyopt group:P-521";
    let pss_signed = format!("{LEAF}\n-sigopt rsa_pss_saltlen:digest");
    for (chain, trusted, options) in [
        (with(ROOT, shop_only), "root", &[][..]),
        (with(ISSUING, shop_only), "root", &[]),
        (with(ISSUING, &policies), "root", &[]),
        (with(OWN, policy), "root", &[]),
        (with(OWN, policy), "root", &["-tls1_2"]),
        (with(OWN, policy), "leaf", &[]),
        (with(OWN, "nsCertType=critical,server"), "root", &[]),
        (with(OWN, CA), "root", &[]),
        (with(OWN, "-newkey rsa-pss"), "root", &[]),
        (
            Chain::make([CA, &format!("{CA}\n-newkey rsa-pss"), &pss_signed]),
            "root",
            &[],
        ),
        (with(OWN, p521), "root", &["-tls1_2"]),
        (with(ISSUING, p521), "root", &["-groups", "P-521"]),
        (Chain::make(["keyUsage=keyCertSign", CA, LEAF]), "root", &[]),
        (
            Chain::make(["basicConstraints=CA:TRUE,pathlen:1", CA, LEAF]),
            "root",
            &[],
        ),
        (with(ROOT, "keyUsage=cRLSign"), "issuing", &[]),
    ] {
        assert!(
            chain.is_taken_by_openssl(trusted),
            "{}",
            chain.read("config")
        );
        (chain.check(trusted, options)).assert_passed(&["tls", "http", "certificate"]);
    }
}

#[test]
fn what_openssl_takes_and_canaryd_cannot_is_named() {
    if program("openssl").is_none() {
        return;
    }
    let long_salt = format!("{LEAF}\n-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max");
    let uri_constraint = format!("{CA}\nnameConstraints=permitted;URI:shop.test");
    for (chain, options, reason, words) in [
        (
            with(OWN, "-newkey rsa-pss"),
            &["-tls1_2"][..],
            "tls",
            "RSA-PSS key, which canaryd can use in TLS 1.3",
        ),
        (
            with(OWN, "-newkey ed448"),
            &[],
            "tls",
            "shares no cipher, curve or type of key",
        ),
        (
            with(ISSUING, "-newkey ed448"),
            &[],
            "certificate",
            "does not accept: Ed448",
        ),
        (
            Chain::make([CA, &format!("{CA}\n-newkey rsa:2048"), &long_salt]),
            &[],
            "certificate",
            "a salt that is not as long",
        ),
        (
            Chain::make([
                CA,
                &uri_constraint,
                &format!("{LEAF},URI:spiffe://shop.test/a"),
            ]),
            &[],
            "certificate",
            "a URI or e-mail address under a name constraint",
        ),
    ] {
        assert!(chain.is_taken_by_openssl("root"), "{words}");
        chain
            .check("root", options)
            .assert_failed("tls", reason, words);
    }
}

#[test]
fn a_forged_chain_fails_though_parts_of_it_are_hidden_from_webpki() {
    if program("openssl").is_none() {
        return;
    }
    let policy = "certificatePolicies=critical,1.2.3.4\nsubjectKeyIdentifier=none\nauthorityKeyIdentifier=none";
    let (chain, namesake) = (with(ISSUING, policy), with(ISSUING, policy));
    chain.0.write("namesake", namesake.read("root"));
    chain.assert_refused("namesake", "was not signed by the trusted issuer");
}
