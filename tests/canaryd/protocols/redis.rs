//! The `redis` check, against the real server.

use super::run_keeping;
use crate::support::binary::{Folder, canary};
use crate::support::pki::Issued;
use crate::support::redis::Redis;

#[test]
fn a_reply_keeps_its_shape_and_an_error_fails() {
    let root = Issued::root("Root");
    let Some(server) = Redis::start(&root.issue(&["127.0.0.1"]), "") else {
        return;
    };
    let at = format!("address: '127.0.0.1:{}'", server.port);
    run_keeping(&canary(&format!(r#"
- {{name: ping, redis: {{{at}}}, assert: ['result.reply == "PONG"']}}
- {{name: push, redis: {{{at}, database: 2, command: [RPUSH, jobs, "é\r\nFLUSHALL", 7]}}, assert: [result.reply == 2]}}
- {{name: list, redis: {{{at}, database: 2, command: [lrange, jobs, 0, -1]}}, assert: ['result.reply == ["é\r\nFLUSHALL", "7"]']}}
- {{name: none, redis: {{{at}, command: [GET, jobs]}}, assert: [result.reply is none]}}
- {{name: grow, redis: {{{at}, command: [SETRANGE, large, 2000000, a]}}}}
- {{name: large, redis: {{{at}, command: [GET, large]}}}}
- {{name: type, redis: {{{at}, database: 2, command: [GET, jobs]}}}}
- {{name: unknown, redis: {{{at}, command: [PNIG]}}}}
- {{name: database, redis: {{{at}, database: 99}}}}
- {{name: needless, redis: {{{at}, password: not-needed}}}}"#)), &["not-needed"])
        .assert_passed(&["ping", "push", "list", "none", "grow"])
        .assert_failed("large", "limit", "1 MiB")
        .assert_failed("type", "status", "another type of value (WRONGTYPE)")
        .assert_failed("unknown", "status", "refused PNIG: \"ERR unknown command")
        .assert_failed("database", "status", "out of range")
        .assert_failed("needless", "status", "has no password");
}

#[test]
fn a_login_works_with_and_without_tls_and_its_refusal_is_named() {
    let (root, users) = (
        Issued::root("Root"),
        "requirepass of-the-default\nuser probe on >of-the-probe ~jobs +llen",
    );
    let Some(server) = Redis::start(&root.issue(&["127.0.0.1"]), users) else {
        return;
    };
    let [plain, secure] =
        [server.port, server.tls_port].map(|port| format!("address: '127.0.0.1:{port}'"));
    let (probe, ca) = ("username: probe, password: of-the-probe", root.yaml());
    let report = run_keeping(&canary(&format!("
- {{name: plain, redis: {{{plain}, password: of-the-default}}}}
- {{name: secure, redis: {{{secure}, password: of-the-default, tls: {{ca: {ca}}}}}}}
- {{name: user, redis: {{{secure}, {probe}, tls: {{ca: {ca}}}, command: [LLEN, jobs]}}, assert: [result.reply == 0]}}
- {{name: denied, redis: {{{plain}, {probe}}}}}
- {{name: none, redis: {{{plain}}}}}
- {{name: wrong, redis: {{{plain}, password: of-the-probe}}}}
- {{name: short, redis: {{{secure}, password: of-the-default, tls: {{ca: {ca}}}, expect: {{validFor: 100d}}}}}}
- {{name: unknown, redis: {{{secure}, tls: {{}}}}}}
- {{name: forgotten, redis: {{{secure}}}}}")), &["of-the-default", "of-the-probe"]);
    (report.assert_passed(&["plain", "secure", "user"]))
        .assert_failed("denied", "status", "may not run this command")
        .assert_failed("none", "status", "wants a password (NOAUTH)")
        .assert_failed("wrong", "status", "refused the user name or password")
        .assert_failed("short", "certificate", "expected at least 100d")
        .assert_failed("unknown", "certificate", "issuer");
    let forgotten = report.result("forgotten")["message"].as_str().unwrap();
    assert!(forgotten.contains("add `tls: {}`"), "{forgotten}");
}

#[test]
fn a_replica_without_its_master_is_unhealthy() {
    let settings = "replicaof 127.0.0.1 1\nreplica-serve-stale-data no";
    let Some(server) = Redis::start(&Issued::root("Root"), settings) else {
        return;
    };
    let spec = canary(&format!(
        "- {{name: it, redis: {{address: '127.0.0.1:{}'}}}}",
        server.port
    ));
    run_keeping(&spec, &[]).assert_failed("it", "unhealthy", "lost its master");
}

#[test]
fn a_command_that_is_one_text_or_a_login_is_refused_at_load() {
    for (command, words) in [
        ("GET key", "a list of words"),
        ("[auth, x]", "give `username` and `password`"),
    ] {
        let spec = canary(&format!(
            "- {{name: it, redis: {{address: cache, command: {command}}}}}"
        ));
        let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}
