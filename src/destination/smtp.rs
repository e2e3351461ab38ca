//! Hands a mail to a server. `net` connects and encrypts, so its deny list and roots hold, and
//! lettre speaks SMTP over that connection.

use std::error::Error as _;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, AsyncTokioStream};
use lettre::transport::smtp::commands;
use lettre::transport::smtp::extension::ClientId;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::timeout;

use super::redact::Redactor;
use super::{Retry, SendError, TIMEOUT};
use crate::net::{self, Address, Dial, Net, Stream, start_tls, tls};
use crate::results::{Failure, Findings};
use crate::spec::StartTls;

const MECHANISMS: &[Mechanism] = &[Mechanism::Plain, Mechanism::Login];
const QUIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Mail {
    pub(super) server: Address,
    pub(super) security: Security,
    pub(super) login: Option<Credentials>,
    pub(super) content: lettre::Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Security {
    Starttls,
    Implicit,
    None,
}

impl Mail {
    pub(super) async fn send(self, net: &Net, redactor: &Redactor) -> Result<String, SendError> {
        let attempt = async {
            let mut session = self.open(net, redactor).await?;
            let answer = self.submit(&mut session, redactor).await;
            Ok((session, answer))
        };
        let attempt = timeout(TIMEOUT, attempt).await;
        let (mut session, answer) = attempt.map_err(|_| SendError::timed_out())??;
        // The outcome is already known, so a failure to quit is ignored.
        timeout(QUIT_TIMEOUT, session.abort()).await.ok();
        answer
    }

    async fn open(&self, net: &Net, redactor: &Redactor) -> Result<AsyncSmtpConnection, SendError> {
        let connected = self.connect(net).await;
        let (connection, own_name) =
            connected.map_err(|it| SendError::from_network(it, redactor))?;
        (AsyncSmtpConnection::connect_with_transport(Box::new(connection), &own_name).await)
            .map_err(|error| to_send_error("the connection", &error, redactor))
    }

    /// A server that offers no TLS is a failure, unless the spec says `none`.
    async fn connect(&self, net: &Net) -> Result<(Connection, ClientId), Failure> {
        let dial = Dial::from(self.server.clone());
        let found = &mut Findings::default();
        let (mut socket, peer) = net.connect(&dial, found).await?;
        // A Pod's host name is not a domain, and servers refuse it. An address literal is always
        // allowed.
        let own_name = match socket.local_address().map_err(|it| net::broken(&it))?.ip() {
            IpAddr::V4(ip) => ClientId::Ipv4(ip),
            IpAddr::V6(ip) => ClientId::Ipv6(ip),
        };
        let mut greeting: &[u8] = b"";
        if self.security == Security::Starttls {
            let names = start_tls::Names::default();
            start_tls::negotiate(StartTls::Smtp, &mut socket, names, &mut found.trace).await?;
            greeting = b"220 ready\r\n";
        }
        let mut stream: Stream = Box::new(socket);
        if self.security != Security::None {
            let settings = tls::Settings {
                if_plain: Some("it may want `tls: starttls`"),
                ..tls::Settings::default()
            };
            let secured = net.secure(stream, &self.server.host, &settings, found);
            stream = secured.await?.stream;
        }
        let connection = Connection {
            stream: Mutex::new(stream),
            greeting,
            peer,
        };
        Ok((connection, own_name))
    }

    /// Sends the recipients one by one. lettre's own `send` stops at the first refused recipient,
    /// so one closed mailbox would keep the mail from everybody.
    async fn submit(
        &self,
        session: &mut AsyncSmtpConnection,
        redactor: &Redactor,
    ) -> Result<String, SendError> {
        let refused = |what: &'static str| move |error| to_send_error(what, &error, redactor);
        if let Some(login) = &self.login {
            if session
                .server_info()
                .get_auth_mechanism(MECHANISMS)
                .is_none()
            {
                let why = "the server offers no login by password (AUTH PLAIN or LOGIN)";
                return Err(SendError::refused(why.into()));
            }
            (session.auth(MECHANISMS, login).await).map_err(refused("the login"))?;
        }
        let envelope = self.content.envelope();
        let sender = commands::Mail::new(envelope.from().cloned(), Vec::new());
        (session.command(sender).await).map_err(refused("the sender"))?;
        let mut refusals = Vec::new();
        for to in envelope.to() {
            let recipient = commands::Rcpt::new(to.clone(), Vec::new());
            if let Err(error) = session.command(recipient).await {
                let what = format!("the recipient {}", redactor.scrub(to.as_ref()));
                refusals.push(to_send_error(&what, &error, redactor));
            }
        }
        let (all, accepted) = (envelope.to().len(), envelope.to().len() - refusals.len());
        // A transient refusal is preferred, so that the mail is retried if nobody has received it.
        let refusal = refusals
            .into_iter()
            .min_by_key(|it| it.retry == Retry::Refused);
        if let Some(refusal) = refusal.as_ref().filter(|_| accepted == 0) {
            return Err(refusal.clone());
        }
        (session.command(commands::Data).await).map_err(refused("the mail"))?;
        (session.message(&self.content.formatted()).await).map_err(refused("the mail"))?;
        Ok(match refusal {
            None => "accepted by the mail server".into(),
            Some(SendError { message, .. }) => {
                tracing::warn!(
                    accepted,
                    all,
                    "a mail did not go to all recipients: {message}"
                );
                format!("accepted for {accepted} of {all} recipients; {message}")
            }
        })
    }
}

/// A 5xx reply is permanent. A 4xx reply, or none at all, is retried.
fn to_send_error(what: &str, error: &Error, redactor: &Redactor) -> SendError {
    let cause = error.source();
    if let Some(cause) = cause.and_then(|cause| cause.downcast_ref::<io::Error>()) {
        return SendError::from_network(net::broken(cause), redactor);
    }
    let detail = redactor.scrub(&cause.map(ToString::to_string).unwrap_or_default());
    SendError {
        message: match error.status() {
            Some(code) => format!("the server refused {what}: {code} {detail}"),
            None => format!("the server's answer is not SMTP: {detail}"),
        },
        retry: match error.is_permanent() {
            true => Retry::Refused,
            false => Retry::Backoff,
        },
    }
}

/// Adapts a `net` stream to lettre.
struct Connection {
    /// lettre requires `Sync`. The mutex is never locked.
    stream: Mutex<Stream>,
    /// lettre begins by reading a greeting, and after STARTTLS the server sends no second one.
    greeting: &'static [u8],
    peer: SocketAddr,
}

impl Connection {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut Stream> {
        Pin::new(self.get_mut().stream.get_mut())
    }
}

impl AsyncTokioStream for Connection {
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.peer)
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.greeting.is_empty() {
            true => self.stream().poll_read(context, buffer),
            false => Pin::new(&mut self.greeting).poll_read(context, buffer),
        }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Connection to {}", self.peer)
    }
}
