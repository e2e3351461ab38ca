//! `checks/certificates.yaml` on 20,000 TLS Secrets in a real API server.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::fill::{create, in_parallel};
use crate::observe::{Scrape, SingleRun, await_runs, cpu_seconds, peak_mebibytes};
use crate::report::Report;
use crate::support::binary::Folder;
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::project::project_text;

const SECRETS: usize = 20_000;
const NAMESPACES: usize = 500;
/// Making a key for each Secret would take too long. canaryd reads each anew, and keeps none.
const KEYS: usize = 16;
const MOST_MEBIBYTES: f64 = 256.0;

pub fn run(report: &mut Report) {
    let cluster = Cluster::dedicated().expect("run `make lab`");
    create_secrets(&cluster);
    let spec = project_text("checks/certificates.yaml");
    let folder = Folder::with_spec(&spec);
    let arguments = ["--kubeconfig", &cluster.kubeconfig()];

    let run = SingleRun::of(&folder, &arguments);
    assert!(run.report.ok(), "{:#}", run.report.step("stored"));
    assert_eq!(run.report.results("lasts").len(), SECRETS);
    report.note("run: time", run.seconds, "s");
    report.at_most("run: peak memory", run.mebibytes, "MiB", MOST_MEBIBYTES);

    folder.write("spec.yaml", spec.replace("@every 1h", "@every 30s"));
    let daemon = Daemon::serve(&folder, &arguments);
    await_runs(&daemon, "certificates", 1, || ());
    let before = cpu_seconds(&daemon.process);
    await_runs(&daemon, "certificates", 3, || ());
    let cpu = (cpu_seconds(&daemon.process) - before) / 2.0;
    let passes = (Scrape::of(&daemon).metrics()).values("canaryd_check_success", "step=\"lasts\"");
    assert_eq!(passes, [1.0; SECRETS]);
    report.note("serve: CPU of a later run", cpu, "s");
    let mebibytes = peak_mebibytes(&daemon.process);
    report.at_most("serve: peak memory", mebibytes, "MiB", MOST_MEBIBYTES);
}

/// As cert-manager writes them: a leaf with its intermediate, and its key, all RSA 2048.
fn create_secrets(cluster: &Cluster) {
    let key =
        || KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048).unwrap();
    let root = CertifiedIssuer::self_signed(authority("Root"), key()).unwrap();
    let issuing = CertifiedIssuer::signed_by(authority("Issuing"), key(), &root).unwrap();
    let keys = [(); KEYS].map(|()| key());
    in_parallel(0..NAMESPACES, |number| {
        let labels = json!({"team": format!("team-{}", number % 40)});
        let namespace = json!({"metadata": {"name": format!("space-{number}"), "labels": labels}});
        create(cluster, "/api/v1/namespaces", &namespace);
    });
    in_parallel(0..SECRETS, |number| {
        let (name, key) = (format!("app-{number}"), &keys[number % KEYS]);
        let hosts = [
            format!("{name}.example.test"),
            format!("www.{name}.example.test"),
        ];
        let mut leaf = params(&hosts[0], &hosts);
        leaf.serial_number = Some((number as u64 + 1).into());
        let chain = leaf.signed_by(key, &issuing).unwrap().pem() + &issuing.pem();
        let annotations = json!({
            "cert-manager.io/alt-names": hosts.join(","),
            "cert-manager.io/certificate-name": name,
            "cert-manager.io/common-name": hosts[0],
            "cert-manager.io/issuer-kind": "ClusterIssuer",
            "cert-manager.io/issuer-name": "internal",
        });
        let labels = json!({"controller.cert-manager.io/fao": "true"});
        let secret = json!({
            "metadata": {"name": name, "annotations": annotations, "labels": labels},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": chain, "tls.key": key.serialize_pem()},
        });
        let path = format!("/api/v1/namespaces/space-{}/secrets", number % NAMESPACES);
        create(cluster, &path, &secret);
    });
}

fn authority(name: &str) -> CertificateParams {
    let mut params = params(name, &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn params(subject: &str, hosts: &[String]) -> CertificateParams {
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.use_authority_key_identifier_extension = true;
    params
}
