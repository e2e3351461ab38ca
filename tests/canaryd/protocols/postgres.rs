//! The `postgres` check, against the real server.

use super::run_keeping;
use crate::support::binary::{Folder, Output, canary};
use crate::support::pki::Issued;
use crate::support::postgres::{PASSWORD, Postgres};

fn login(server: &Postgres) -> String {
    let port = server.port;
    format!(
        "address: '127.0.0.1:{port}', database: postgres, username: canaryd, password: '{PASSWORD}'"
    )
}

#[test]
fn rows_have_their_types_and_args_stay_values() {
    let Some(server) = Postgres::start(None) else {
        return;
    };
    server.sql("CREATE TABLE jobs (id int, name text); INSERT INTO jobs VALUES (1, 'a'), (2, 'b')");
    let login = login(&server);
    let report = run_keeping(
        &canary(&format!(
            r#"
- {{name: default, postgres: {{{login}}}, assert: ['result.rows == [{{"?column?": 1}}]']}}
- name: types
  postgres:
    {{{login}, query: "select true as b, 7::int8 as i, 1.5 as n, 'NaN'::float8 as nan, null as none, 'é' as t,
      '{{\"a\": [1]}}'::jsonb as j, date '2030-01-02' as d, interval '90s' as span"}}
  assert:
    - 'result.rows[0] == {{"b": true, "i": 7, "n": 1.5, "nan": "NaN", "none": none, "t": "é", "j": {{"a": [1]}}, "d": "2030-01-02", "span": "00:01:30"}}'
- name: args
  postgres: {{{login}, query: 'select id, $2::text as said, $3::int as nothing from jobs where id > $1', args: [1, "'; drop table jobs; --", null]}}
  assert: ['result.rows | length == 1', 'result.rows[0].said is startingwith("''; drop")', 'result.rows[0].nothing is none']
- {{name: show, postgres: {{{login}, query: show transaction_read_only}}, assert: ['result.rows[0].transaction_read_only == "on"']}}
- {{name: full, postgres: {{{login}, query: 'select generate_series(1, 1000)'}}, assert: [result.rows | length == 1000]}}
- {{name: next, forEach: args.rows, postgres: {{{login}, query: 'select $1::int', args: [$(item.id)]}}}}"#
        )),
        &[PASSWORD],
    );
    let target = format!("127.0.0.1:{}/postgres", server.port);
    assert_eq!(report.assert_ok().targets("default"), [target]);
}

#[test]
fn a_query_cannot_write_or_run_on_and_each_fault_is_named() {
    let Some(server) = Postgres::start(None) else {
        return;
    };
    server.sql("CREATE TABLE jobs (id int)");
    let login = login(&server);
    let step = |(name, query): (&str, &str)| {
        format!("- {{name: {name}, postgres: {{{login}, query: \"{query}\"}}}}\n")
    };
    let steps = [
        ("write", "insert into jobs values (1)"),
        ("two", "commit; insert into jobs values (1)"),
        (
            "block",
            "do 'begin commit; insert into jobs values (1); end'",
        ),
        ("table", "select * from job"),
        ("args", "select $1::int"),
        ("many", "select generate_series(1, 1001)"),
        ("large", "select repeat('a', 2000000)"),
        ("comment", "-- nothing"),
    ];
    let slow = format!(
        "- {{name: slow, timeout: 2s, postgres: {{{login}, query: 'select pg_sleep(600)'}}}}"
    );
    run_keeping(&canary(&(steps.map(step).concat() + &slow)), &[PASSWORD])
        .assert_failed("write", "status", "a check may only read (SQLSTATE 25006)")
        .assert_failed("two", "status", "not one valid statement")
        .assert_failed("block", "status", "invalid transaction termination")
        .assert_failed("table", "status", r#"relation \"job\" does not exist"#)
        .assert_failed("args", "status", "number of args")
        .assert_failed("many", "limit", "more rows than the limit of 1,000")
        .assert_failed("large", "limit", "1 MiB")
        .assert_failed("comment", "template", "no statement")
        .assert_failed("slow", "timeout", "");
    assert_eq!(server.sql("SELECT count(*) FROM jobs"), "0");
    crate::support::eventually("the slow query ended", || {
        let running =
            server.sql("SELECT query FROM pg_stat_activity WHERE application_name = 'canaryd'");
        running.is_empty().then_some(()).ok_or(running)
    });
}

#[test]
fn every_kind_of_password_logs_in_and_a_wrong_one_is_named() {
    let Some(mut server) = Postgres::start(None) else {
        return;
    };
    server.sql("SET password_encryption = md5; CREATE USER old PASSWORD 'of-md5'; CREATE USER clear PASSWORD 'in-the-clear'");
    server.allow(&["old md5", "clear password", "all scram-sha-256"]);
    let at = format!("address: '127.0.0.1:{}'", server.port);
    let spec = canary(&format!(
        "
params: [{{name: password, valueFrom: {{env: PASSWORD}}}}]
steps:
  - {{name: md5, postgres: {{{at}, database: postgres, username: old, password: of-md5}}}}
  - {{name: clear, postgres: {{{at}, database: postgres, username: clear, password: in-the-clear}}}}
  - {{name: wrong, postgres: {{{at}, username: canaryd, password: mistyped-$(params.password)}}}}
  - {{name: none, postgres: {{{at}, username: canaryd}}}}
  - {{name: database, postgres: {{{at}, username: canaryd, password: $(params.password)}}}}
  - {{name: tls, postgres: {{{at}, username: canaryd, password: $(params.password), tls: {{}}}}}}"
    ));
    let folder = Folder::with_spec(&spec);
    let output = Output::of(
        folder
            .command(&["run", "spec.yaml", "-o", "json", "-v"])
            .env("PASSWORD", PASSWORD),
    );
    (output.report().assert_passed(&["md5", "clear"]))
        .assert_failed(
            "wrong",
            "status",
            "refused the user name or password (SQLSTATE 28P01)",
        )
        .assert_failed("none", "status", "wants a password")
        .assert_failed("database", "status", "the database does not exist")
        .assert_failed("tls", "tls", "has TLS turned off");
    for secret in [PASSWORD, "of-md5", "in-the-clear"] {
        assert!(!format!("{output:?}").contains(secret), "{output:#?}");
    }
}

#[test]
fn tls_is_verified_and_its_lack_is_explained() {
    let root = Issued::root("Root");
    let Some(server) = Postgres::start(Some(&root.issue(&["127.0.0.1"]))) else {
        return;
    };
    let (login, ca) = (login(&server), root.yaml());
    let report = run_keeping(&canary(&format!("
- {{name: trusted, postgres: {{{login}, tls: {{ca: {ca}}}, query: 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'}}, assert: ['result.rows[0].ssl']}}
- {{name: short, postgres: {{{login}, tls: {{ca: {ca}}}, expect: {{validFor: 100d}}}}}}
- {{name: unknown, postgres: {{{login}, tls: {{}}}}}}
- {{name: plain, postgres: {{{login}}}}}")), &[PASSWORD]);
    (report.assert_passed(&["trusted"]))
        .assert_failed("short", "certificate", "expected at least 100d")
        .assert_failed("unknown", "certificate", "issuer")
        .assert_failed("plain", "status", "or not without `tls`");
}

#[test]
fn no_template_can_make_the_query() {
    let direct =
        canary("- {name: it, postgres: {address: db, username: a, query: 'select $(now)'}}");
    let output = Folder::with_spec(&direct).canaryd(&["validate", "spec.yaml"]);
    assert!(
        output.code == 2 && output.stderr.contains("put the value in args"),
        "{output:?}"
    );
}
