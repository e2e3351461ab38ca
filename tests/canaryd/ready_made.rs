//! The Canaries in `checks/`, run against the demo's world.

use std::fs;
use std::path::PathBuf;

use crate::support::binary::{Folder, Output, assert_failed};
use crate::support::demo::Demo;

fn checks() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("checks")
}

fn ready_made(name: &str) -> String {
    fs::read_to_string(checks().join(name)).unwrap()
}

#[test]
fn all_are_valid_together() {
    let output = Folder::new().canaryd(&["validate", checks().to_str().unwrap()]);
    assert_eq!((output.code, &*output.stderr), (0, ""));
}

#[test]
fn ingresses_finds_a_bad_status_and_an_expiring_certificate() {
    let demo = Demo::start();
    // A test cannot listen on port 443, so the connection alone is sent elsewhere.
    let redirected = format!("  http:\n        address: {}\n", demo.printed("gateway"));
    let spec = ready_made("ingresses.yaml").replace("  http:\n", &redirected);
    let report = Output::of(&mut demo.command(&spec)).report();
    let [blog, pay, shop] = report.results("answers") else {
        panic!("{:#}", report.0);
    };
    assert_failed(blog, "certificate", "14d");
    assert_failed(pay, "status", "503");
    assert_eq!(shop["ok"], true);
    assert_eq!(shop["labels"]["ingress"], "shop/shop");
}

#[test]
fn certificates_finds_the_one_that_expires() {
    let demo = Demo::start();
    let report = Output::of(&mut demo.command(&ready_made("certificates.yaml"))).report();
    assert_eq!(report.targets("lasts")[0], "blog/blog-tls/tls.crt");
    assert_failed(&report.results("lasts")[0], "certificate", "21d");
    assert_eq!(report.step("lasts")["message"], "1 of 3 failed");
}

#[test]
fn srv_finds_the_dead_instance() {
    let demo = Demo::start();
    let mut command = demo.command(&ready_made("srv.yaml"));
    let report = Output::of(command.args(["--param", "name=_http._tcp.api.demo.test"])).report();
    assert!(report.targets("answers")[2].starts_with("http://api-3.demo.test:"));
    assert_eq!(report.results("answers")[2]["ok"], false);
    assert_eq!(report.step("answers")["message"], "1 of 3 failed");
}

#[test]
fn login_passes_with_the_right_password_only() {
    let demo = Demo::start();
    let site = demo
        .printed("gateway")
        .replace("127.0.0.1", "site=https://shop.demo.test");
    let log_in = |password| {
        let mut command = demo.command(&ready_made("login.yaml"));
        Output::of(
            command
                .args(["--param", &site])
                .env("LOGIN_PASSWORD", password),
        )
        .report()
    };
    let passed = log_in("sesame-in-the-demo");
    assert_eq!(passed.assert_ok().step("open")["status"], "passed");
    let refused = log_in("mistyped");
    refused.assert_failed("login", "status", "401");
    assert_eq!(refused.step("open")["status"], "skipped");
}
