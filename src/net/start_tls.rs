//! The plain-text talk after which mail servers and PostgreSQL begin TLS.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Socket;
use super::dial::read_line;
use super::{broken, excerpt};
use crate::results::{Failure, Reason};
use crate::spec::StartTls;

/// A length of 8, then the code 80877103.
const POSTGRES_SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub(crate) fn usual_port(protocol: StartTls) -> u16 {
    match protocol {
        StartTls::Smtp => 25,
        StartTls::Imap => 143,
        StartTls::Postgres => 5432,
    }
}

/// When this returns, the server waits for a handshake.
pub(crate) async fn negotiate(protocol: StartTls, stream: &mut Socket) -> Result<(), Failure> {
    match protocol {
        StartTls::Smtp => smtp(stream).await,
        StartTls::Imap => imap(stream).await,
        StartTls::Postgres => postgres(stream).await,
    }
}

async fn smtp(stream: &mut Socket) -> Result<(), Failure> {
    let greeting = smtp_reply(stream).await?;
    expect(&greeting, "220", Reason::Protocol, "sent no SMTP greeting")?;
    send(stream, b"EHLO canaryd.invalid\r\n").await?;
    let reply = smtp_reply(stream).await?;
    expect(&reply, "250", Reason::Protocol, "refused EHLO")?;
    send(stream, b"STARTTLS\r\n").await?;
    let reply = smtp_reply(stream).await?;
    expect(&reply, "220", Reason::Tls, "refused STARTTLS")
}

/// The last line of a reply. The others have a hyphen after their code.
async fn smtp_reply(stream: &mut Socket) -> Result<String, Failure> {
    loop {
        let line = read_line(stream).await?;
        if line.get(3..4) != Some("-") {
            return Ok(line);
        }
    }
}

async fn imap(stream: &mut Socket) -> Result<(), Failure> {
    let greeting = read_line(stream).await?;
    expect(&greeting, "* OK", Reason::Protocol, "sent no IMAP greeting")?;
    send(stream, b"a STARTTLS\r\n").await?;
    loop {
        let line = read_line(stream).await?;
        if !line.starts_with('*') {
            return expect(&line, "a OK", Reason::Tls, "refused STARTTLS");
        }
    }
}

async fn postgres(stream: &mut Socket) -> Result<(), Failure> {
    send(stream, &POSTGRES_SSL_REQUEST).await?;
    let (reason, message) = match stream.read_u8().await.map_err(|error| broken(&error))? {
        b'S' => return Ok(()),
        b'N' => (Reason::Tls, "the PostgreSQL server has TLS turned off"),
        _ => (Reason::Protocol, "the server did not answer as PostgreSQL"),
    };
    Err(Failure::new(reason, message))
}

async fn send(stream: &mut Socket, bytes: &[u8]) -> Result<(), Failure> {
    let sent = stream.write_all(bytes).await;
    sent.map_err(|error| broken(&error))
}

fn expect(line: &str, start: &str, reason: Reason, otherwise: &str) -> Result<(), Failure> {
    let found = line.get(..start.len());
    if found.is_some_and(|found| found.eq_ignore_ascii_case(start)) {
        return Ok(());
    }
    let failure = Failure::new(reason, format!("the server {otherwise}"));
    Err(failure.quoting(format!(": {}", excerpt(line))))
}
