//! `startTls`. OpenSSL's client must get through each scripted server too, which shows that the
//! script is that of the real protocol.

use std::process::{Command, Stdio};
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{Output, Report, canary, run};
use crate::support::lab::program;
use crate::support::pki::Draft;
use crate::support::web::{Raw, tls_config};

/// A greeting, and then the reply to each request that holds certain bytes. TLS follows the last.
type Script = (&'static [u8], &'static [(&'static [u8], &'static [u8])]);

fn upgrading((greeting, replies): Script) -> Raw {
    let config = Arc::new(tls_config(&Draft::leaf(&["shop.test"]).self_signed(), None));
    Raw::start(move |mut stream| {
        let acceptor = tokio_rustls::TlsAcceptor::from(config.clone());
        async move {
            stream.write_all(greeting).await?;
            let mut heard = Vec::with_capacity(4096);
            while stream.read_buf(&mut heard).await? > 0 {
                let is_heard =
                    |(request, _): &&(&[u8], _)| memchr::memmem::find(&heard, request).is_some();
                let Some(turn) = replies.iter().find(is_heard) else {
                    continue;
                };
                stream.write_all(turn.1).await?;
                if Some(turn) == replies.last() {
                    break;
                }
                heard.clear();
            }
            acceptor.accept(stream).await?.read_u8().await
        }
    })
}

fn attempt(server: &Raw, options: &str) -> Report {
    let address = server.address;
    run(&canary(&format!(
        "- {{name: it, tls: {{address: '{address}', insecure: true, serverName: shop.test, {options}}}}}"
    )))
}

const SMTP_GREETING: &[u8] = b"220-mail\r\n220 ready\r\n";
const EXTENSIONS: &[u8] = b"250-mail\r\n250 STARTTLS\r\n";
const SSL_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
const LDAP_OID: &[u8] = b"1.3.6.1.4.1.1466.20037";
const FEATURES: &[u8] = b"<?xml version='1.0'?>\n<stream:stream\n id='1'><stream:features><starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'><required/></starttls></stream:features>";
const PROCEED: (&[u8], &[u8]) = (
    b"<starttls",
    b"<proceed xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>",
);

#[test]
fn each_protocol_is_upgraded_as_openssl_does_it() {
    let Some(openssl) = program("openssl") else {
        return;
    };
    let scripts: [(&str, Script); 12] = [
        (
            "smtp",
            (
                SMTP_GREETING,
                &[(b"EHLO ", EXTENSIONS), (b"STARTTLS\r\n", b"220 go on\r\n")],
            ),
        ),
        (
            "lmtp",
            (
                SMTP_GREETING,
                &[(b"LHLO ", EXTENSIONS), (b"STARTTLS\r\n", b"220 go on\r\n")],
            ),
        ),
        (
            "imap",
            (
                b"* OK\r\n",
                &[
                    (b"CAPABILITY", b"* CAPABILITY STARTTLS\r\n. OK\r\n"),
                    (b" STARTTLS\r\n", b"* NOTE\r\na OK\r\n"),
                ],
            ),
        ),
        (
            "pop3",
            (b"+OK ready\r\n", &[(b"STLS\r\n", b"+OK go on\r\n")]),
        ),
        (
            "ftp",
            (
                b"220-Welcome\r\n  to the files\r\n220 ready\r\n",
                &[(b"AUTH TLS\r\n", b"234 go on\r\n")],
            ),
        ),
        (
            "nntp",
            (
                b"201 no posting\r\n",
                &[
                    (b"CAPABILITIES", b"101 list\r\nSTARTTLS\r\n.\r\n"),
                    (b"STARTTLS\r\n", b"382 go on\r\n"),
                ],
            ),
        ),
        (
            "sieve",
            (
                b"\"SIEVE\" \"fileinto\"\r\n\"STARTTLS\"\r\nOK \"ready\"\r\n",
                &[(b"STARTTLS\r\n", b"OK \"go on\"\r\n")],
            ),
        ),
        ("irc", (b"", &[(b"STARTTLS\r\n", b":irc 670 * :go on\r\n")])),
        ("xmpp", (b"", &[(b"jabber:client", FEATURES), PROCEED])),
        (
            "xmpp-server",
            (b"", &[(b"jabber:server", FEATURES), PROCEED]),
        ),
        (
            "ldap",
            (
                b"",
                &[(
                    LDAP_OID,
                    b"\x30\x84\0\0\0\x10\x02\x01\x01\x78\x84\0\0\0\x07\x0a\x01\0\x04\0\x04\0",
                )],
            ),
        ),
        ("postgres", (b"", &[(SSL_REQUEST, b"S")])),
    ];
    let servers = scripts.map(|(protocol, script)| (protocol, upgrading(script)));
    for (protocol, server) in servers.iter().chain([&("mysql", mysql(0xff))]) {
        let report = attempt(server, &format!("startTls: {protocol}"));
        assert_eq!(
            report.assert_ok().result("it")["details"]["certificate"]["subject"],
            "CN=shop.test"
        );
        let mut command = Command::new(&openssl);
        command.args([
            "s_client",
            "-starttls",
            protocol,
            "-connect",
            &server.address.to_string(),
        ]);
        let output = Output::of(command.stdin(Stdio::null()));
        assert!(
            output.stdout.contains("BEGIN CERTIFICATE"),
            "{protocol}: {output:?}"
        );
    }
}

/// The client's handshake follows its request with no reply between them.
fn mysql(capabilities: u8) -> Raw {
    let config = Arc::new(tls_config(&Draft::leaf(&["shop.test"]).self_signed(), None));
    Raw::start(move |mut stream| {
        let acceptor = tokio_rustls::TlsAcceptor::from(config.clone());
        async move {
            let greeting = [
                &b"\x0a8.4.0\0\x01\0\0\0scramble\0\xff"[..],
                &[capabilities],
                &[0; 29],
            ]
            .concat();
            stream
                .write_all(&[&[greeting.len() as u8, 0, 0, 0], &greeting[..]].concat())
                .await?;
            let mut request = [0; 36];
            stream.read_exact(&mut request).await?;
            assert_eq!(
                (&request[..4], request[5] & 0x0a),
                (&[32, 0, 0, 1][..], 0x0a)
            );
            acceptor.accept(stream).await?.read_u8().await
        }
    })
}

#[test]
fn ehlo_gives_an_address_literal_or_the_clients_name() {
    let scripts: [(&str, Script); 2] = [
        (
            "sourceAddress: 127.0.0.9",
            (
                SMTP_GREETING,
                &[
                    (b"EHLO [127.0.0.9]\r\n", EXTENSIONS),
                    (b"STARTTLS", b"220 go on\r\n"),
                ],
            ),
        ),
        (
            "clientName: probe.test",
            (
                SMTP_GREETING,
                &[
                    (b"EHLO probe.test\r\n", EXTENSIONS),
                    (b"STARTTLS", b"220 go on\r\n"),
                ],
            ),
        ),
    ];
    for (option, script) in scripts {
        attempt(&upgrading(script), &format!("startTls: smtp, {option}")).assert_ok();
    }
    let two_commands = r#"startTls: smtp, clientName: '$("a\r\nQUIT")'"#;
    attempt(&upgrading((SMTP_GREETING, &[])), two_commands)
        .assert_failed("it", "template", "one word");
}

#[test]
fn a_refusal_is_named() {
    let refusals: [(&str, Script, &str, &str); 9] = [
        (
            "smtp",
            (b"554 go away\r\n", &[]),
            "protocol",
            r#"no SMTP greeting: "554 go away""#,
        ),
        (
            "imap",
            (b"* OK\r\n", &[(b"STARTTLS", b"a NO\r\n")]),
            "tls",
            "refused STARTTLS",
        ),
        (
            "postgres",
            (b"", &[(SSL_REQUEST, b"N")]),
            "tls",
            "has TLS turned off",
        ),
        (
            "ftp",
            (b"220 ready\r\n", &[(b"AUTH", b"530 log in\r\n")]),
            "tls",
            "refused AUTH TLS",
        ),
        (
            "irc",
            (
                b"",
                &[(
                    b"STARTTLS",
                    b":irc NOTICE * :hello\r\n:irc 421 * STARTTLS :Unknown\r\n",
                )],
            ),
            "tls",
            "refused STARTTLS",
        ),
        (
            "xmpp",
            (
                b"",
                &[(
                    b"to='shop.test'",
                    b"<stream:stream><stream:error><host-unknown/>",
                )],
            ),
            "protocol",
            "host-unknown",
        ),
        (
            "xmpp",
            (b"220 mail\r\n", &[]),
            "protocol",
            "did not answer as XMPP",
        ),
        (
            "ldap",
            (
                b"",
                &[(
                    LDAP_OID,
                    b"\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\x02\x04\0\x04\0",
                )],
            ),
            "tls",
            "LDAP result 2",
        ),
        (
            "mysql",
            (b"\x12\0\0\0\xff\x69\x04Host is blocked", &[]),
            "protocol",
            "Host is blocked",
        ),
    ];
    for (protocol, script, reason, words) in refusals {
        attempt(&upgrading(script), &format!("startTls: {protocol}"))
            .assert_failed("it", reason, words);
    }
    attempt(&mysql(0xf7), "startTls: mysql").assert_failed("it", "tls", "has TLS turned off");
}
