//! A credential that is written out in a file reaches no error, warning, log, status or page.

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::operator::{Release, path};

const SECRET: &str = "hunter2";

/// Each is an `http` action with a fault on, or about, a line that holds the secret.
const ACTIONS: [&str; 14] = [
    "{url: 'http://me:hunter2@127.0.0.1:1', timout: 1s}",
    "{url: 'ftp://me:hunter2@127.0.0.1:1'}",
    "{url: 'http://me:a$(hunter2)@127.0.0.1:1'}",
    "{url: 'http://127.0.0.1:1/?api_key=hunter2', version: 9}",
    "{url: a, proxy: 'socks4://me:hunter2@127.0.0.1:1'}",
    "{url: a, 'http://me:hunter2@127.0.0.1:1'}",
    "{url: a, basicAuth: {username: me, pasword: hunter2}}",
    "{url: a, basicAuth: 'me:hunter2'}",
    "{url: a, basicAuth: {username: me, password: a,hunter2}}",
    "{url: a, basicAuth: {username: me, password: 'a$(hunter2)'}}",
    "{url: a, oauth2: {clientId: me, clientSecret: hunter2}}",
    "{url: a, headers: {Cookie: \"id=hunter2\\n\"}}",
    "{url: a, headers: {X-Api-Key: hunter2}, version: 'Authorization: hunter2'}",
    "{url: a, tls: {key: hunter2}}",
];

fn steps() -> String {
    let step = |(number, action)| format!("- {{name: s{number}, http: {action}}}\n");
    ACTIONS.iter().enumerate().map(step).collect()
}

#[track_caller]
fn refusal(name: &str, content: impl AsRef<[u8]>, arguments: &[&str]) -> String {
    let folder = Folder::with_spec(&canary("- {name: a, config: {value: 1}}"));
    folder.write(name, content);
    let output = folder.canaryd(&[arguments, &[name]].concat());
    assert!(
        output.code == 2 && output.stderr.starts_with(name),
        "{output:?}"
    );
    assert!(!output.stderr.contains(SECRET), "{}", output.stderr);
    output.stderr
}

#[test]
fn an_error_gives_the_place_of_a_line_with_a_credential_and_not_its_text() {
    let spec = canary(&(steps() + "- {name: plain, timout: 1s, config: {value: 1}}"));
    let printed = refusal("bad.yaml", spec, &["validate"]);
    for line in 4..4 + ACTIONS.len() {
        assert!(printed.contains(&format!("bad.yaml:{line}:")), "{printed}");
    }
    assert!(printed.contains(r#"unknown field "pasword", did you mean "password"?"#));
    assert!(printed.contains(r#"unknown field "http://***@127.0.0.1:1""#));
    assert!(
        printed.contains("|   - {name: plain, timout: 1s"),
        "{printed}"
    );
}

#[test]
fn neither_does_an_error_of_syntax_or_encoding_or_one_in_another_kind_of_file() {
    let head = "kind: Canary\nmetadata: {name: a}\nspec:\n- name: a\n  http:\n    ";
    for rest in [
        "basicAuth:\n      password: @hunter2",
        "basicAuth:\n      password: \"hunter2",
        "basicAuth:\n      password: !hunter2",
        "headers:\n      Authorization: Bearer hunter2\n      Authorization: hunter2",
        "tls:\n      key: |\n        -----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
    ] {
        refusal("bad.yaml", head.to_owned() + rest, &["validate"]);
    }
    let latin1 = [head.as_bytes(), b"basicAuth: {password: hunter2\xe9}"].concat();
    refusal("bad.yaml", latin1, &["validate"]);
    let json = r#"{"kind":"Canary","spec":{"params":[{"value":"hunter2","name":"token"}]}}"#;
    refusal("bad.json", json, &["validate"]);
    let theirs = "{kind: Canary, metadata: {name: a}, spec: {postgres: [{url: 'postgres://me:hunter2@db'}]}}";
    refusal("theirs.yaml", theirs, &["import"]);
    let pod = "kind: Pod\nenv:\n- name: DB_PASSWORD\n  value: a: hunter2";
    refusal("pod.yaml", pod, &["run", "spec.yaml", "--objects"]);
}

#[test]
fn no_line_of_a_file_that_is_no_spec_is_shown() {
    for (name, content) in [
        (".env", "DATABASE=hunter2\nKIND=x\n"),
        (
            "commented.env",
            "# Keep: private\nexport A=\"hunter2: b\" c\n",
        ),
        ("token", "hunter2\n"),
        (".netrc", "machine a login b password hunter2\n"),
        ("credentials", "[default]\nid = hunter2\n"),
        ("values.yaml", "db: hunter2\n"),
        ("account.json", r#"{"d": "hunter2"}"#),
    ] {
        for arguments in [&["validate"][..], &["run", "spec.yaml", "--objects"]] {
            let printed = refusal(name, content, arguments);
            assert!(!printed.contains(" | "), "{printed}");
        }
    }
}

#[test]
fn a_daemon_shows_none_in_its_log_its_api_or_its_page() {
    let folder = Folder::new();
    folder.write("specs/spec.yaml", canary("- {name: a, config: {value: 1}}"));
    folder.write("specs/values.yaml", "db: hunter2");
    let daemon = Daemon::start(folder.command(&["serve", "specs"]));
    let first = format!("- {{name: a, http: {}}}\n", ACTIONS[5]);
    folder.write("specs/spec.yaml", canary(&(first + &steps())));
    daemon.await_report("the error", |report| report.0["error"].is_string());
    let shown = ["/", "/?canary=test", "/api/v1/canaries"].map(|route| daemon.get(route).1);
    for text in shown.into_iter().chain([daemon.log()]) {
        assert!(!text.contains(SECRET), "{text}");
    }
}

#[test]
fn the_operator_writes_none_into_a_status() {
    let Some(release) = Release::shared("written-credentials", &[]) else {
        return;
    };
    let operator = release.operator(&[]);
    let chosen = [2, 5, 8, 9, 12].map(|at| format!("- {{name: s{at}, http: {}}}\n", ACTIONS[at]));
    release.apply_canary(
        &release.name,
        "bad",
        &format!("steps:\n{}", chosen.concat()),
    );
    let status = release.await_state(&release.name, "bad", "invalid");
    let events =
        release.get(&path("configmaps", &release.name, "").replace("configmaps", "events"));
    for text in [status.to_string(), events.to_string(), operator.log()] {
        assert!(!text.contains(SECRET), "{text}");
    }
}
