//! Email, in plain text.

use std::str::FromStr;

use jiff::Timestamp;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Mailboxes};
use lettre::transport::smtp::authentication::Credentials;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::parsed_field;
use super::smtp::{Mail, Security};
use super::wording::compose;
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;
use crate::net::Address;

const MAX_LISTED: usize = 100;
const IMPLICIT_TLS_PORT: u16 = 465;
const NO_RECIPIENT: &str = "`to` needs at least one address";
const LOGIN_IN_THE_CLEAR: &str = "with `tls: none` the password would be sent in the clear";

/// Sends an email through an SMTP server.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Email {
    /// `host[:port]`. The default port is 587, or 465 with `tls: implicit`, or 25 with `tls: none`.
    server: String,
    /// The sender: `canaryd@example.com`, or `Name <canaryd@example.com>`.
    from: Sender,
    /// One address, or a list of them.
    to: Vec<Recipients>,
    /// For a server that wants a login.
    username: Option<String>,
    /// Best read from a param.
    password: Option<String>,
    /// How the connection is encrypted. Default: `implicit` on port 465, and otherwise `starttls`.
    /// `none` is for a local relay, and allows no login.
    tls: Option<Security>,
}

impl Destination for Email {
    const NAME: &str = "email";
    const PACE: Pace = Pace::batched(10);

    fn validate(fields: &mut Literal<'_>) {
        let written = fields.value;
        fields.parse("server", |server| Address::parse(server, Some(25)));
        fields.parse("from", str::parse::<Sender>);
        fields.parse("to", str::parse::<Recipients>);
        if written["to"] == Vec::new().into() {
            fields.refuse("to", NO_RECIPIENT);
        }
        for (one, other) in [("username", "password"), ("password", "username")] {
            fields.parse(one, |text| non_empty(one, text));
            if written.get(one).is_some() && written.get(other).is_none() {
                fields.refuse(one, needs_other(one, other));
            }
        }
        if written["tls"].as_str() == Some("none") && written.get("password").is_some() {
            fields.refuse_value("tls", LOGIN_IN_THE_CLEAR);
        }
    }

    fn check(&self) -> Result<(), String> {
        if self.to.is_empty() {
            return Err(NO_RECIPIENT.into());
        }
        self.route()?;
        self.login().map(drop)
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let ((server, security), login) = (self.route()?, self.login()?);
        let text = compose(message, now, MAX_LISTED, |_| true);
        let id = format!(
            "<{:032x}@{}>",
            fastrand::u128(..),
            self.from.0.email.domain()
        );
        // This header suppresses out-of-office replies (RFC 3834).
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let builder = lettre::Message::builder()
            .from(self.from.0)
            // A mail client would decode anything that looks like an encoded word, including line
            // breaks.
            .subject(text.title.to_string().replace("=?", "= ?"))
            .message_id(Some(id))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
            .header(ContentType::TEXT_PLAIN);
        let recipients = self.to.into_iter().flat_map(|recipients| recipients.0);
        let content = (recipients.fold(builder, |builder, to| builder.to(to)))
            .body(format!(
                "{}\n\n{}\n",
                text.title,
                text.plain_body_and_link()
            ))
            .map_err(|error| format!("cannot write the mail: {error}"))?;
        Ok(Outgoing::Mail(Mail {
            server,
            security,
            login,
            content,
        }))
    }
}

impl Email {
    fn route(&self) -> Result<(Address, Security), String> {
        let default_port = match self.tls {
            None | Some(Security::Starttls) => 587,
            Some(Security::Implicit) => IMPLICIT_TLS_PORT,
            Some(Security::None) => 25,
        };
        let server = Address::parse(&self.server, Some(default_port));
        let server = server.map_err(|why| format!("server: {why}"))?;
        let default = match server.port {
            IMPLICIT_TLS_PORT => Security::Implicit,
            _ => Security::Starttls,
        };
        Ok((server, self.tls.unwrap_or(default)))
    }

    fn login(&self) -> Result<Option<Credentials>, String> {
        match (&self.username, &self.password) {
            (None, None) => Ok(None),
            (Some(_), None) => Err(needs_other("username", "password")),
            (None, Some(_)) => Err(needs_other("password", "username")),
            _ if self.tls == Some(Security::None) => Err(LOGIN_IN_THE_CLEAR.into()),
            (Some(user), Some(password)) => {
                let user = non_empty("username", user)?;
                let password = non_empty("password", password)?;
                Ok(Some(Credentials::new(user, password)))
            }
        }
    }
}

fn needs_other(one: &str, other: &str) -> String {
    format!("{one:?} needs {other:?} beside it")
}

/// Strips the line break that a Secret often ends in, and refuses an empty value.
fn non_empty(field: &str, text: &str) -> Result<String, String> {
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("the {field} cannot be empty")),
        text => Ok(text.into()),
    }
}

struct Sender(Mailbox);

parsed_field!(Sender, "string");

impl FromStr for Sender {
    type Err = String;

    fn from_str(text: &str) -> Result<Sender, String> {
        let Recipients(mailboxes) = text.parse()?;
        let only = <[Mailbox; 1]>::try_from(mailboxes).map(|[only]| Sender(only));
        only.map_err(|_| "a mail has one sender".into())
    }
}

/// One or more addresses, separated by commas.
struct Recipients(Vec<Mailbox>);

parsed_field!(Recipients, "string");

impl FromStr for Recipients {
    type Err = String;

    fn from_str(text: &str) -> Result<Recipients, String> {
        let mailboxes = Vec::from_iter(text.trim().parse::<Mailboxes>().unwrap_or_default());
        if mailboxes.is_empty() {
            return Err("a mail address is name@example.com, or Name <name@example.com>".into());
        }
        match mailboxes.iter().all(|it| it.email.to_string().is_ascii()) {
            true => Ok(Recipients(mailboxes)),
            false => Err("a mail address must be in ASCII: write its domain as xn--…".into()),
        }
    }
}
