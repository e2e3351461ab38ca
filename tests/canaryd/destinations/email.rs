//! Mail, against a real SMTP server.

use super::{assert_hides, assert_says, notify};
use crate::support::mail::{MailServer, PASSWORD};
use crate::support::services::notifier;

#[test]
fn a_mail_goes_encrypted_and_after_a_login() {
    for security in ["starttls", "implicit"] {
        let Some(server) = MailServer::start(security) else {
            return;
        };
        let destination = (server.yaml().replace(" tls: starttls,", "")).replace(
            "[ops@example.com]",
            "['Öps <ops@example.com>, a@example.com', b@example.com]",
        );
        let spec = notifier("mail", &destination);
        assert_says(&notify(&spec, &[]), "mail", "the certificate");
        assert_eq!(server.logins(), 0);

        let output = notify(&spec, &["--ca-file", &server.ca_file]);
        assert_says(&output, "mail", "accepted by the mail server");
        let mail = &server.await_mails(1)[0];
        assert!(mail.is_encrypted && mail.is_logged_in, "{mail:?}");
        assert_eq!(mail.sender, "canaryd@example.com");
        assert_eq!(
            mail.recipients,
            ["ops@example.com", "a@example.com", "b@example.com"]
        );
        assert!(mail.header("To").starts_with("Öps <"), "{mail:?}");
        assert!(
            mail.header("Subject").starts_with("[TEST] 🔴 Down: "),
            "{mail:?}"
        );
        assert!(
            mail.header("Message-ID").ends_with("@example.com>"),
            "{mail:?}"
        );
        assert!(mail.body.contains("not a real incident"), "{mail:?}");
    }
}

#[test]
fn nothing_goes_in_the_clear_unless_the_spec_says_so() {
    let Some(server) = MailServer::start("none") else {
        return;
    };
    let login = format!("username: canaryd, password: {PASSWORD}");
    let spec = notifier("usual", &server.yaml().replace("tls: none", &login))
        + &notifier(
            "implicit",
            &server
                .yaml()
                .replace("tls: none", &format!("tls: implicit, {login}")),
        )
        + &notifier("relay", &server.yaml());
    let output = notify(&spec, &[]);
    assert_says(&output, "usual", "the server refused STARTTLS");
    assert_says(
        &output,
        "implicit",
        "on this port; it may want `tls: starttls`",
    );
    assert_says(&output, "relay", "accepted by the mail server");
    assert_eq!((server.logins(), server.mails().len()), (0, 1));
    assert!(!server.mails()[0].is_encrypted);
}

#[test]
fn a_refusal_says_what_was_refused_and_one_bad_recipient_stops_no_other() {
    const WRONG: &str = "a-wrong-password-to-hide";
    let Some(server) = MailServer::start("starttls") else {
        return;
    };
    let changed = |name, old: &str, new| notifier(name, &server.yaml().replace(old, new));
    let spec = [
        changed("password", PASSWORD, WRONG),
        changed(
            "anonymous",
            &format!(", username: canaryd, password: {PASSWORD}"),
            "",
        ),
        changed("nobody", "ops@", "nobody@"),
        changed("busy", "ops@", "nobody@example.com, busy@"),
        changed("some", "ops@", "nobody@example.com, ops@"),
    ];
    let output = notify(&spec.concat(), &["--ca-file", &server.ca_file]);
    assert_says(
        &output,
        "password",
        "the server refused the login: 535 5.7.8 wrong",
    );
    assert_says(&output, "anonymous", "the server refused the sender: 530");
    assert_says(
        &output,
        "nobody",
        "the recipient nobody@example.com: 550 5.1.1 no such user",
    );
    assert_says(&output, "busy", "the recipient busy@example.com: 451");
    assert_says(&output, "some", "accepted for 1 of 2 recipients");
    let recipients = Vec::from_iter(server.mails().into_iter().map(|mail| mail.recipients));
    assert_eq!(recipients, [["ops@example.com"]]);
    let printed = output.stdout + &output.stderr;
    assert_hides(&printed, WRONG);
    assert_hides(&printed, PASSWORD);
}
