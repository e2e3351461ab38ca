//! The Canaries in `checks/`. Those tested here run against the demo's world.

mod cron_job;
mod file_sd;
mod helm_gate;
mod kubelet;
mod network;
mod objects;
mod paused;
mod routes;
mod services;
mod stored_certificates;

use std::process::Command;

use crate::support::binary::{Folder, Output, assert_failed};
use crate::support::demo::Demo;
use crate::support::project::{project_files, project_path, project_text};

fn ready_made(name: &str) -> String {
    project_text(&format!("checks/{name}"))
}

/// `canaryd run` on a file of `checks/` as it is, with these objects as its cluster.
fn command(folder: &Folder, name: &str, objects: &str, params: &[&str]) -> Command {
    folder.write("objects.yaml", objects);
    let mut command = folder.command(&["run", "-o", "json"]);
    command.arg(project_path("checks").join(name));
    if !objects.is_empty() {
        command.args(["--objects", "objects.yaml"]);
    }
    command.args(params.iter().flat_map(|param| ["--param", param]));
    command
}

#[test]
fn all_are_valid_together() {
    let output = Folder::new().canaryd(&["validate", project_path("checks").to_str().unwrap()]);
    assert_eq!((output.code, &*output.stderr), (0, ""));
}

#[test]
fn each_is_run_by_a_test_and_listed() {
    let tests = project_files("tests/canaryd/ready_made").into_iter();
    let tests: String = tests
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let index = ready_made("README.md");
    for path in project_files("checks") {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(tests.contains(&format!("{name:?}")), "no test runs {name}");
        let is_listed = name == "README.md" || index.contains(&format!("({name})"));
        assert!(is_listed, "checks/README.md lacks {name}");
    }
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
    assert_failed(blog, "certificate", "at least 3d");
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
