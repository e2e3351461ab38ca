//! The plain-text negotiation after which a server begins TLS.

use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Socket, broken, excerpt};
use crate::results::{Failure, Reason, Trace};
use crate::spec::{Size, StartTls};

const MAX_PLAINTEXT_SIZE: Size = Size(64 << 10);
/// A length of 8, then the code 80877103.
const POSTGRES_SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// Message 1, an extended request with the OID of StartTLS (RFC 4511, section 4.14).
const LDAP_REQUEST: &[u8] = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037";
const MYSQL_CLIENT_SSL: u16 = 0x0800;

/// The names that some protocols ask for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'a> {
    /// The name for EHLO and LHLO. The default is the connection's own address.
    pub(crate) client: Option<&'a str>,
    /// The domain that an XMPP server is asked to serve.
    pub(crate) server: &'a str,
}

pub(crate) fn usual_port(protocol: StartTls) -> u16 {
    match protocol {
        StartTls::Ftp => 21,
        StartTls::Lmtp => 24,
        StartTls::Smtp => 25,
        StartTls::Pop3 => 110,
        StartTls::Nntp => 119,
        StartTls::Imap => 143,
        StartTls::Ldap => 389,
        StartTls::Mysql => 3306,
        StartTls::Sieve => 4190,
        StartTls::Xmpp => 5222,
        StartTls::XmppServer => 5269,
        StartTls::Postgres => 5432,
        StartTls::Irc => 6667,
    }
}

/// When this returns, the server waits for a handshake.
pub(crate) async fn negotiate(
    protocol: StartTls,
    socket: &mut Socket,
    names: Names<'_>,
    trace: &mut Trace,
) -> Result<(), Failure> {
    // Servers refuse a name that is not a domain, such as a Pod's. An address is always allowed.
    let literal = match socket.local_address().map_err(|it| broken(&it))?.ip() {
        IpAddr::V4(ip) => format!("[{ip}]"),
        IpAddr::V6(ip) => format!("[IPv6:{ip}]"),
    };
    let client = names.client.unwrap_or(&literal);
    converse(protocol, socket, client, names.server, trace).await
}

pub(crate) async fn converse(
    protocol: StartTls,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    client: &str,
    server: &str,
    trace: &mut Trace,
) -> Result<(), Failure> {
    let mut negotiation = Negotiation {
        stream,
        trace,
        bytes_read: 0,
    };
    match protocol {
        StartTls::Smtp => negotiation.mail("SMTP", "EHLO", client).await,
        StartTls::Lmtp => negotiation.mail("LMTP", "LHLO", client).await,
        StartTls::Imap => negotiation.imap().await,
        StartTls::Pop3 => negotiation.pop3().await,
        StartTls::Ftp => negotiation.ftp().await,
        StartTls::Nntp => negotiation.nntp().await,
        StartTls::Sieve => negotiation.sieve().await,
        StartTls::Irc => negotiation.irc().await,
        StartTls::Xmpp => negotiation.xmpp("jabber:client", server).await,
        StartTls::XmppServer => negotiation.xmpp("jabber:server", server).await,
        StartTls::Ldap => negotiation.ldap().await,
        StartTls::Mysql => negotiation.mysql().await,
        StartTls::Postgres => negotiation.postgres().await,
    }
}

/// Reads are not buffered, so that they never consume bytes of the handshake.
struct Negotiation<'a, S> {
    stream: S,
    trace: &'a mut Trace,
    bytes_read: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Negotiation<'_, S> {
    async fn mail(&mut self, protocol: &str, hello: &str, client: &str) -> Result<(), Failure> {
        expect_greeting(&self.multiline_reply().await?, "220", protocol)?;
        self.send_line(&format!("{hello} {client}")).await?;
        let (reply, refusal) = (self.multiline_reply().await?, format!("refused {hello}"));
        expect(&reply, "250", Reason::Protocol, &refusal)?;
        self.send_line("STARTTLS").await?;
        expect_accepted(&self.multiline_reply().await?, "220", "STARTTLS")
    }

    async fn imap(&mut self) -> Result<(), Failure> {
        expect_greeting(&self.line().await?, "* OK", "IMAP")?;
        self.send_line("a STARTTLS").await?;
        let reply = self.line_where(|line| !line.starts_with('*')).await?;
        expect_accepted(&reply, "a OK", "STARTTLS")
    }

    async fn pop3(&mut self) -> Result<(), Failure> {
        expect_greeting(&self.line().await?, "+OK", "POP3")?;
        self.send_line("STLS").await?;
        expect_accepted(&self.line().await?, "+OK", "STLS")
    }

    async fn ftp(&mut self) -> Result<(), Failure> {
        expect_greeting(&self.multiline_reply().await?, "220", "FTP")?;
        self.send_line("AUTH TLS").await?;
        expect_accepted(&self.multiline_reply().await?, "234", "AUTH TLS")
    }

    async fn nntp(&mut self) -> Result<(), Failure> {
        expect_greeting(&self.line().await?, "20", "NNTP")?;
        self.send_line("STARTTLS").await?;
        expect_accepted(&self.line().await?, "382", "STARTTLS")
    }

    async fn sieve(&mut self) -> Result<(), Failure> {
        let capabilities_end = self.line_where(|line| !line.starts_with('"')).await?;
        expect_greeting(&capabilities_end, "OK", "ManageSieve")?;
        self.send_line("STARTTLS").await?;
        expect_accepted(&self.line().await?, "OK", "STARTTLS")
    }

    /// A reply is `:SERVER CODE …`, and notices may come before it.
    async fn irc(&mut self) -> Result<(), Failure> {
        self.send_line("STARTTLS").await?;
        loop {
            let line = self.line().await?;
            let mut words = line.split(' ').skip(line.starts_with(':').into());
            match words.next().unwrap_or_default() {
                "670" => return Ok(()),
                "NOTICE" | "PING" | "020" => {}
                _ if line.starts_with(':') || line.starts_with("ERROR") => {
                    return Err(server_failure(Reason::Tls, "refused STARTTLS", &line));
                }
                _ => {
                    return Err(server_failure(
                        Reason::Protocol,
                        "did not answer as IRC",
                        &line,
                    ));
                }
            }
        }
    }

    async fn xmpp(&mut self, namespace: &str, domain: &str) -> Result<(), Failure> {
        let domain = (domain.replace('&', "&amp;")).replace('\'', "&apos;");
        let opening = format!(
            "<stream:stream xmlns='{namespace}' xmlns:stream='http://etherx.jabber.org/streams' to='{domain}' version='1.0'>"
        );
        self.send_text(&opening).await?;
        let mut offers_tls = false;
        loop {
            let tag = self.tag().await?;
            offers_tls |= tag.starts_with("<starttls");
            if tag.starts_with("<stream:error") {
                let cause = self.tag().await?;
                return Err(server_failure(
                    Reason::Protocol,
                    "refused the XMPP stream",
                    &cause,
                ));
            }
            if tag.starts_with("</stream:features") || tag == "<stream:features/>" {
                break;
            }
        }
        if !offers_tls {
            let message = "the XMPP server does not offer STARTTLS";
            return Err(Failure::new(Reason::Tls, message));
        }
        self.send_text("<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>")
            .await?;
        let reply = self.tag().await?;
        expect_accepted(&reply, "<proceed", "STARTTLS")?;
        if !reply.ends_with("/>") {
            self.tag().await?;
        }
        Ok(())
    }

    async fn ldap(&mut self) -> Result<(), Failure> {
        self.send(LDAP_REQUEST).await?;
        if self.byte().await? != 0x30 {
            return Err(wrong_protocol("LDAP"));
        }
        let length = match self.byte().await? {
            short @ ..=0x7f => short.into(),
            long @ 0x81..=0x84 => big_endian(&self.bytes(usize::from(long & 0x7f)).await?),
            _ => return Err(wrong_protocol("LDAP")),
        };
        match ldap_result_code(&self.bytes(length).await?) {
            Some(0) => Ok(()),
            Some(code) => {
                let message = format!("the server refused StartTLS, with the LDAP result {code}");
                Err(Failure::new(Reason::Tls, message))
            }
            None => Err(wrong_protocol("LDAP")),
        }
    }

    async fn mysql(&mut self) -> Result<(), Failure> {
        // The header is a little-endian length of three bytes, and the packet's number.
        let [low, high, 0, 0] = self.bytes(4).await?[..] else {
            return Err(wrong_protocol("MySQL"));
        };
        let greeting = self.bytes(big_endian(&[high, low])).await?;
        if let [0xff, _, _, words @ ..] = &greeting[..] {
            let words = String::from_utf8_lossy(words);
            return Err(server_failure(
                Reason::Protocol,
                "refused the connection",
                &words,
            ));
        }
        if mysql_capabilities(&greeting).ok_or_else(|| wrong_protocol("MySQL"))? & MYSQL_CLIENT_SSL
            == 0
        {
            let message = "the MySQL server has TLS turned off";
            return Err(Failure::new(Reason::Tls, message));
        }
        // Packet 1 of 32 bytes: protocol 4.1 with TLS, packets of up to 16 MiB, UTF-8.
        let mut request = vec![32, 0, 0, 1, 0x01, 0x8a, 0, 0, 0, 0, 0, 1, 0x21];
        request.resize(36, 0);
        self.send(&request).await
    }

    async fn postgres(&mut self) -> Result<(), Failure> {
        self.send(&POSTGRES_SSL_REQUEST).await?;
        match self.byte().await? {
            b'S' => Ok(()),
            b'N' => {
                let message = "the PostgreSQL server has TLS turned off";
                Err(Failure::new(Reason::Tls, message))
            }
            _ => Err(wrong_protocol("PostgreSQL")),
        }
    }

    /// Returns the last line of a reply. In a multi-line reply, that is the first line with a code
    /// and no hyphen after it.
    async fn multiline_reply(&mut self) -> Result<String, Failure> {
        let first = self.line().await?;
        if first.get(3..4) != Some("-") {
            return Ok(first);
        }
        let has_code = |line: &str| line.get(..3).is_some_and(|it| it.parse::<u16>().is_ok());
        self.line_where(|line| has_code(line) && line.get(3..4) != Some("-"))
            .await
    }

    async fn line_where(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<String, Failure> {
        loop {
            let line = self.line().await?;
            if is_wanted(&line) {
                return Ok(line);
            }
        }
    }

    async fn line(&mut self) -> Result<String, Failure> {
        self.text_through(b"\n").await
    }

    /// Returns the next XML tag, without any text before it.
    async fn tag(&mut self) -> Result<String, Failure> {
        let is_first = self.bytes_read == 0;
        // A line break ends the wait for a server that does not speak XML.
        let mut text = String::new();
        while !text.ends_with('>') {
            text += &self.text_through(b">\n").await?;
            if is_first && !text.is_empty() && !text.starts_with('<') {
                return Err(server_failure(
                    Reason::Protocol,
                    "did not answer as XMPP",
                    &text,
                ));
            }
        }
        Ok(text.split_off(text.find('<').unwrap_or(0)))
    }

    async fn text_through(&mut self, ends: &[u8]) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        while !bytes.last().is_some_and(|last| ends.contains(last)) {
            bytes.push(self.byte().await?);
        }
        let text = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
        self.trace.answer("", || text.clone());
        Ok(text)
    }

    async fn byte(&mut self) -> Result<u8, Failure> {
        self.count(1)?;
        self.stream.read_u8().await.map_err(|error| broken(&error))
    }

    async fn bytes(&mut self, length: usize) -> Result<Vec<u8>, Failure> {
        self.count(length)?;
        let mut bytes = vec![0; length];
        let read = self.stream.read_exact(&mut bytes).await;
        read.map_err(|error| broken(&error)).map(|_| bytes)
    }

    fn count(&mut self, more: usize) -> Result<(), Failure> {
        self.bytes_read = self.bytes_read.saturating_add(more);
        if self.bytes_read <= MAX_PLAINTEXT_SIZE.0 {
            return Ok(());
        }
        let message =
            format!("the server sent more than {MAX_PLAINTEXT_SIZE} before TLS could begin");
        Err(Failure::new(Reason::Protocol, message))
    }

    async fn send_line(&mut self, command: &str) -> Result<(), Failure> {
        self.send_text(&format!("{command}\r\n")).await
    }

    async fn send_text(&mut self, text: &str) -> Result<(), Failure> {
        self.trace.sent(|| text.trim_end().to_owned());
        self.send(text.as_bytes()).await
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let sent = self.stream.write_all(bytes).await;
        sent.map_err(|error| broken(&error))
    }
}

/// `message` is an ID, and then an extended response that begins with the code.
fn ldap_result_code(message: &[u8]) -> Option<u8> {
    let [0x02, 1, _, 0x78, length, rest @ ..] = message else {
        return None;
    };
    // Active Directory writes even a short length in the long form.
    match rest.get(usize::from(length.saturating_sub(0x80))..)? {
        [0x0a, 1, code, ..] => Some(*code),
        _ => None,
    }
}

/// The capability flags follow the protocol's version, the server's version and 13 bytes of login
/// data.
fn mysql_capabilities(greeting: &[u8]) -> Option<u16> {
    let rest = greeting.strip_prefix(&[10])?;
    let rest = rest.get(memchr::memchr(0, rest)? + 14..)?;
    Some(u16::from_le_bytes(*rest.first_chunk()?))
}

fn big_endian(bytes: &[u8]) -> usize {
    (bytes.iter()).fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn expect_greeting(line: &str, start: &str, protocol: &str) -> Result<(), Failure> {
    let otherwise = format!("sent no {protocol} greeting");
    expect(line, start, Reason::Protocol, &otherwise)
}

fn expect_accepted(line: &str, start: &str, command: &str) -> Result<(), Failure> {
    expect(line, start, Reason::Tls, &format!("refused {command}"))
}

fn expect(line: &str, start: &str, reason: Reason, otherwise: &str) -> Result<(), Failure> {
    match line.get(..start.len()) {
        Some(found) if found.eq_ignore_ascii_case(start) => Ok(()),
        _ => Err(server_failure(reason, otherwise, line)),
    }
}

fn server_failure(reason: Reason, what_it_did: &str, words: &str) -> Failure {
    let failure = Failure::new(reason, format!("the server {what_it_did}"));
    failure.quoting(format!(": {}", excerpt(words)))
}

fn wrong_protocol(protocol: &str) -> Failure {
    let message = format!("the server did not answer as {protocol}");
    Failure::new(Reason::Protocol, message)
}
