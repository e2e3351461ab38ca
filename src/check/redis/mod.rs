//! The `redis` check: a login, and one command.

mod resp;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncWriteExt, BufReader};

pub(crate) use self::resp::read_reply;
use self::resp::{Reply, not_redis};
use super::lacks_tls;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::{Address, Closer, Dial, Stream, broken, excerpt};
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, TlsOptions};
use crate::value::Value;

const PORT: u16 = 6379;

/// Sends one command to Redis or Valkey.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Redis {
    /// `host[:port]`. The port is 6379 by default.
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// An ACL user. Default: the server's default user.
    username: Option<String>,
    /// Best read from a param that is kept in a Secret.
    password: Option<String>,
    /// The number of the database. Default 0.
    database: Option<u32>,
    /// How to set up TLS; `{}` takes the defaults. Without it the connection is plaintext.
    tls: Option<TlsOptions>,
    /// The command and its arguments, such as `[LLEN, jobs]`. Default `[PING]`.
    #[serde(default)]
    command: Vec<String>,
    /// What the exchange must give, beside a reply that is no error.
    #[serde(default)]
    expect: RedisExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RedisExpect {
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    valid_for: Option<Duration>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    REPLY = Field::new("reply", Type::Any).on_demand();
}

impl Action for Redis {
    const NAME: &str = "redis";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host), ("tls", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, Some(PORT)));
        fields.optional_tls();
        let command = &fields.value["command"];
        let name = command.items().first().unwrap_or(command).as_str();
        let name = name.filter(|name| !crate::resolve::is_template(name));
        if let Some(Err(why)) = name.map(check_command_name) {
            fields.refuse("command", why);
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written)
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        found.hide(self.password.as_deref().unwrap_or_default());
        let name = self.command.first().map(|name| check_command_name(name));
        name.transpose().map_err(unusable)?;
        let (tls, valid_for) = (self.tls.as_ref(), self.expect.valid_for);
        let (stream, lasting) = context.open(dial(self)?, tls, valid_for, found).await?;
        let mut session = Session(BufReader::new(stream));
        found.phases.enter(Phase::Wait);
        let reply = session.converse(self, context, found).await;
        (context.hang_up(session.0.into_inner(), Closer::Client, found)).await;
        let reply = reply.map_err(|mut failure| {
            // A TLS port answers plain text with an alert or by closing the connection.
            if tls.is_none() && matches!(failure.reason, Reason::Connect | Reason::Protocol) {
                failure.message += "; if it wants TLS, add `tls: {}`";
            }
            failure
        })?;
        if context.demand.wants(REPLY) {
            found.set(REPLY, reply);
        }
        lasting
    }
}

fn dial(spec: &Redis) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, Some(PORT)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

fn check_command_name(name: &str) -> Result<(), &'static str> {
    match name.to_ascii_uppercase().as_str() {
        "AUTH" | "HELLO" => Err("to log in, give `username` and `password`"),
        _ if name.contains(char::is_whitespace) => {
            Err("a command is a list of words, such as [LLEN, jobs]")
        }
        _ => Ok(()),
    }
}

struct Session(BufReader<Stream>);

impl Session {
    async fn converse(
        &mut self,
        spec: &Redis,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<Value, Failure> {
        // The password goes only to a server that has shown itself to be Redis.
        let mut pong = self.ping(found).await?;
        if spec.username.is_some() || spec.password.is_some() {
            self.log_in(spec, found).await?;
            if spec.command.is_empty() {
                pong = self.ping(found).await?;
            }
        }
        if let Some(number) = spec.database {
            found.trace.sent(|| format!("SELECT {number}"));
            let selected = self.call(&["SELECT", &number.to_string()]).await?;
            selected.map_err(|error| error_to_failure("SELECT", &error))?;
        }
        let Some(name) = spec.command.first() else {
            return pong.map_err(|error| error_to_failure("PING", &error));
        };
        // Its arguments may hold a password, as those of CONFIG SET do.
        let more = if spec.command.len() > 1 { " …" } else { "" };
        found.trace.sent(|| format!("{name}{more}"));
        let reply = self.call(&spec.command).await?;
        let reply = reply.map_err(|error| error_to_failure(name, &error))?;
        found.trace.answer("", || excerpt(&reply.to_string()));
        let size = crate::budget::owned_size(&reply);
        context.keep_answer(found, size, Size(size)).await;
        Ok(reply)
    }

    async fn ping(&mut self, found: &mut Findings) -> Result<Reply, Failure> {
        found.trace.sent(|| "PING".into());
        let reply = self.call(&["PING"]).await?;
        let text = (reply.as_ref()).map_or_else(String::clone, ToString::to_string);
        found.trace.answer("", || text.clone());
        match &reply {
            Ok(value) if value.as_str() != Some("PONG") => Err(not_redis(text.as_bytes())),
            _ => Ok(reply),
        }
    }

    async fn log_in(&mut self, spec: &Redis, found: &mut Findings) -> Result<(), Failure> {
        let mut command = Vec::from_iter(["AUTH"].into_iter().chain(spec.username.as_deref()));
        found.trace.sent(|| format!("{} ***", command.join(" ")));
        command.push(spec.password.as_deref().unwrap_or_default());
        // The error is not quoted, since it may repeat the command with its password.
        let refused = |error: String| Failure {
            quote: None,
            ..error_to_failure("AUTH", &error)
        };
        self.call(&command).await?.map(drop).map_err(refused)
    }

    async fn call(&mut self, command: &[impl AsRef<str>]) -> Result<Reply, Failure> {
        let mut request = format!("*{}\r\n", command.len());
        for word in command.iter().map(AsRef::as_ref) {
            request += &format!("${}\r\n{word}\r\n", word.len());
        }
        let sent = self.0.write_all(request.as_bytes()).await;
        sent.and(self.0.flush().await).map_err(|it| broken(&it))?;
        read_reply(&mut self.0).await
    }
}

/// Maps an error by its first word. That code is safe to show even when the rest is sensitive.
fn error_to_failure(command: &str, error: &str) -> Failure {
    let code = error.split(' ').next().unwrap_or_default();
    let (reason, meaning) = match code {
        "NOAUTH" => (Reason::Status, "the server wants a password"),
        "WRONGPASS" => (
            Reason::Status,
            "the server refused the user name or password",
        ),
        "NOPERM" => (
            Reason::Status,
            "the user may not run this command, or use this key",
        ),
        "DENIED" => (Reason::Status, "the server is in protected mode"),
        "WRONGTYPE" => (Reason::Status, "the key holds another type of value"),
        "MOVED" | "ASK" => (Reason::Status, "the key is on another node of the cluster"),
        "READONLY" => (Reason::Status, "the server is a read-only replica"),
        "LOADING" => (Reason::Unhealthy, "the server is still loading its data"),
        "BUSY" => (Reason::Unhealthy, "the server is busy with a script"),
        "MASTERDOWN" => (Reason::Unhealthy, "the replica has lost its master"),
        "CLUSTERDOWN" => (Reason::Unhealthy, "the cluster is down"),
        "MISCONF" => (Reason::Unhealthy, "the server cannot save to disk"),
        "OOM" => (Reason::Unhealthy, "the server is out of memory"),
        // These two have only the generic code, so their text has to tell them apart.
        "ERR" if command == "AUTH" && error.contains("without any password") => {
            return Failure::new(Reason::Status, "the server has no password, and takes none");
        }
        "ERR" if error.starts_with("ERR max number of clients") => {
            return Failure::new(Reason::Unhealthy, "the server has too many clients");
        }
        _ => {
            let failure = Failure::new(Reason::Status, format!("the server refused {command}"));
            return failure.quoting(format!(": {}", excerpt(error)));
        }
    };
    Failure::new(reason, format!("{meaning} ({code})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_errors_with_no_code_of_their_own_are_known_by_their_text() {
        let error =
            "ERR AUTH <password> called without any password configured for the default user";
        assert_eq!(
            error_to_failure("AUTH", error).message,
            "the server has no password, and takes none"
        );
        let full = error_to_failure("PING", "ERR max number of clients reached");
        assert_eq!(full.message, "the server has too many clients");
    }
}
