//! Which requests `proxy: env` sends to the proxy.

use crate::support::binary::{Folder, Output, Report, canary};
use crate::support::web::{Web, answering};

fn fetch(url: &str, site: &Web, variables: &[(&str, &str)]) -> Report {
    let step = format!(
        "- {{name: it, http: {{url: '{url}', address: '{}', proxy: env}}}}",
        site.address
    );
    let folder = Folder::with_spec(&canary(&step));
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json"]);
    Output::of(command.envs(variables.iter().copied())).report()
}

#[test]
fn the_variables_are_read_as_go_reads_them() {
    let (site, refusing) = (Web::http(answering(200, "")), Web::http(answering(403, "")));
    let proxy = &*refusing.address.to_string();
    for (url, no_proxy, is_direct) in [
        ("a.corp.test", "*.corp.test", true),
        ("corp.test", "*.corp.test", false),
        ("a.corp.test:8080", "A.corp.test:8080", true),
        ("a.corp.test:8081", "a.corp.test:8080", false),
        ("127.0.0.2", "*", true),
        ("127.0.0.2", "", false),
    ] {
        // An empty variable in upper case hides none in lower case.
        let variables = [
            ("HTTP_PROXY", ""),
            ("http_proxy", proxy),
            ("NO_PROXY", ""),
            ("no_proxy", no_proxy),
        ];
        let report = fetch(url, &site, &variables);
        match is_direct {
            true => report.assert_ok(),
            false => report.assert_failed("it", "connect", "CONNECT with status 403"),
        };
    }
    fetch("a.test", &site, &[("HTTPS_PROXY", proxy)]).assert_ok();
    fetch("a.test", &site, &[("all_proxy", proxy)]).assert_failed("it", "connect", "403");
}

#[test]
fn a_proxy_that_cannot_be_read_is_not_bypassed() {
    let site = Web::http(answering(200, ""));
    let report = fetch(
        "a.test",
        &site,
        &[("HTTP_PROXY", "htp://u:hunter2@gate.test")],
    );
    report.assert_failed("it", "template", "cannot use HTTP_PROXY");
    assert!(!report.0.to_string().contains("hunter2"));
}
