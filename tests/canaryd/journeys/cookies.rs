//! The run's cookie jar.

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::shop::{PASSWORD, SESSION, Shop};
use crate::support::web::{Web, answering};

fn logging_in(shop: &Shop, settings: &str, more: &str) -> Folder {
    let url = shop.web.url("");
    Folder::with_spec(&canary(&format!(
        "
{settings}
steps:
  - {{name: before, http: {{url: '{url}/me', expect: {{status: 401}}}}}}
  - {{name: login, http: {{url: '{url}/session', json: {{password: {PASSWORD}}}}}}}
  - {{name: after, http: {{url: '{url}/me', headers: {{Cookie: 'theme=dark; session=old'}}}}}}
{more}"
    )))
}

#[test]
fn a_login_lasts_for_the_run_and_only_at_its_host() {
    let (shop, other) = (
        Shop::start(),
        Web::at("127.0.0.2:0", answering(200, ""), None),
    );
    let elsewhere = format!(
        "  - {{name: elsewhere, http: {{url: '{}'}}}}",
        other.url("/")
    );
    logging_in(&shop, "", "")
        .run(&[])
        .assert_failed("after", "status", "401");
    let folder = logging_in(&shop, "cookies: true\nschedule: '@every 1s'", &elsewhere);
    let daemon = Daemon::serve(&folder, &[]);
    let metrics = daemon.await_metrics("two runs", |it| {
        it.value("canaryd_check_runs_total", "elsewhere") >= Some(2.0)
    });
    assert_eq!(metrics.values("canaryd_check_failures_total", ""), [0.0; 4]);
    let cookie = format!("theme=dark; session={SESSION}");
    assert!(
        shop.web
            .requests()
            .iter()
            .any(|it| it.header("cookie") == Some(&cookie))
    );
    assert_eq!(other.requests()[0].header("cookie"), None);
}

#[test]
fn a_cookie_reaches_no_output_even_when_the_answer_may_be_shown() {
    let shop = Shop::start();
    let (url, login) = (
        shop.web.url(""),
        format!("json: {{password: {PASSWORD}}}, maxRedirects: 0"),
    );
    let more = format!("
  - {{name: echoed, http: {{url: '{url}/me'}}, assert: ['result.body == \"\"']}}
  - {{name: shown, sensitive: false, http: {{url: '{url}/me', expect: {{bodyContains: welcome}}}}}}
  - {{name: cut, sensitive: false, http: {{url: '{url}/me', headers: {{Cookie: 'a={}'}}, expect: {{bodyContains: welcome}}}}}}
  - {{name: header, sensitive: false, http: {{url: '{url}/session', {login}, expect: {{status: 303, headers: {{Set-Cookie: Secure}}}}}}}}
  - {{name: field, sensitive: false, http: {{url: '{url}/session', {login}, expect: {{status: 303}}}}}}
  - {{name: label, labels: {{it: '$(field.headers[\"set-cookie\"])'}}, assert: ['true']}}", "x".repeat(66));
    let folder = logging_in(&shop, "cookies: true", &more);
    let output = folder.canaryd(&["run", "spec.yaml", "-o", "json", "-v"]);
    (output.report())
        .assert_failed("echoed", "assert", "result.body is ***")
        .assert_failed("shown", "body", "you sent")
        .assert_failed("cut", "body", "session=***")
        .assert_failed("header", "header", "session=***; Path=/; HttpOnly");
    assert!(
        output
            .stderr
            .contains("< set-cookie: session=***; Path=/; HttpOnly\n"),
        "{}",
        output.stderr
    );
    for secret in [&SESSION[..8], PASSWORD] {
        assert!(
            !format!("{output:?}").contains(secret),
            "{}{}",
            output.stdout,
            output.stderr
        );
    }
}
