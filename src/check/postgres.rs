//! The `postgres` check: a login, and one query in a read-only transaction.
//!
//! postgres-protocol reads and writes the messages. tokio-postgres is not used here: it buffers a
//! message of any length, and asks for values in binary, which can be read only for known types.

use bytes::{BufMut, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message};
use postgres_protocol::message::frontend;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{lacks_tls, too_long};
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::budget::off_the_runtime;
use crate::net::{Address, Closer, Dial, broken, excerpt, start_tls};
use crate::resolve::is_template;
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Trace, Type,
};
use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, StartTls, TlsOptions};
use crate::value::{Map, Value};

const PORT: u16 = 5432;
const MOST_ROWS: usize = 1_000;
const LONGEST_ANSWER: Size = Size(1 << 20);

/// Logs in to PostgreSQL, and runs one query in a read-only transaction.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Postgres {
    /// `host[:port]`. The port is 5432 by default.
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// Default: the user's name.
    database: Option<String>,
    /// The role to log in as.
    username: String,
    /// Best read from a param that is kept in a Secret.
    password: Option<String>,
    /// How to set up TLS; `{}` takes the defaults. Without it the connection is plaintext.
    tls: Option<TlsOptions>,
    /// One statement. It takes no template: write `$1`, `$2` and give `args`. Default `select 1`.
    query: Option<String>,
    /// The values of `$1`, `$2` and so on.
    #[serde(default)]
    args: Vec<Value>,
    /// What the exchange must give, beside no error.
    #[serde(default)]
    expect: PostgresExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PostgresExpect {
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    valid_for: Option<Duration>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    ROWS = Field::new("rows", Type::List(&Type::Map(&Type::Any))).on_demand();
}

impl Action for Postgres {
    const NAME: &str = "postgres";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host), ("tls", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, Some(PORT)));
        fields.optional_tls();
        match fields.value["query"].as_str() {
            Some(query) if is_template(query) => {
                let why = "a query takes no template, so that no value can become SQL: write $1, and put the value in args";
                fields.refuse_value("query", why);
            }
            Some(query) if query.trim().is_empty() => fields.refuse("query", "the query is empty"),
            _ => {}
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written)
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        let address = target::text(&shown["address"])?;
        Some(match shown["database"].scalar_text() {
            Some(database) => format!("{address}/{database}"),
            None => address,
        })
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        found.hide(self.password.as_deref().unwrap_or_default());
        let dial = dial(self)?;
        let host = dial.to.host.clone();
        let mut socket = context.connect(dial, found).await?;
        if self.tls.is_some() {
            found.phases.enter(Phase::Wait);
            let names = start_tls::Names::default();
            start_tls::negotiate(StartTls::Postgres, &mut socket, names, &mut found.trace).await?;
        }
        let (tls, valid_for) = (self.tls.as_ref(), self.expect.valid_for);
        let (mut stream, lasting) = context.secure(socket, &host, tls, valid_for, found).await?;
        found.phases.enter(Phase::Wait);
        let patience = context.deadline.timeout;
        let rows = converse(&mut stream, self, patience, &mut found.trace).await;
        context.hang_up(stream, Closer::Server, found).await;
        let rows = rows?;
        found.trace.answer("", || excerpt(&rows.to_string()));
        if context.demand.wants(ROWS) {
            let size = crate::budget::owned_size(&rows);
            context.keep_answer(found, size, Size(size)).await;
            found.set(ROWS, rows);
        }
        lasting
    }
}

fn dial(spec: &Postgres) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, Some(PORT)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

/// Gives the rows. The server itself ends a query that takes longer than `patience`.
pub(crate) async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    spec: &Postgres,
    patience: std::time::Duration,
    trace: &mut Trace,
) -> Result<Value, Failure> {
    let mut session = Session {
        stream: BufReader::new(stream),
        outgoing: BytesMut::new(),
        bytes_read: 0,
        uses_tls: spec.tls.is_some(),
    };
    trace.sent(|| format!("log in as {}", spec.username));
    session.log_in(spec, trace).await?;
    let query = spec.query.as_deref().unwrap_or("select 1");
    trace.sent(|| query.to_owned());
    let rows = session.query(query, &spec.args, patience).await;
    // A pooler gives up a server's connection that was left in a transaction.
    if session
        .send(|out| frontend::query("ROLLBACK", out))
        .await
        .is_ok()
        && rows.is_ok()
    {
        session.await_ready().await?;
    }
    frontend::terminate(&mut session.outgoing);
    session.send(|_| Ok(())).await.ok();
    rows
}

struct Session<S> {
    stream: BufReader<S>,
    outgoing: BytesMut,
    bytes_read: usize,
    uses_tls: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Session<S> {
    async fn log_in(&mut self, spec: &Postgres, trace: &mut Trace) -> Result<(), Failure> {
        let user = spec.username.as_str();
        let parameters = [
            ("user", user),
            ("database", spec.database.as_deref().unwrap_or(user)),
            ("application_name", "canaryd"),
            ("client_encoding", "UTF8"),
        ];
        self.send(|out| frontend::startup_message(parameters, out))
            .await?;
        let no_password = || Failure::new(Reason::Status, "the server wants a password");
        let password = || {
            spec.password
                .as_deref()
                .map(str::as_bytes)
                .ok_or_else(no_password)
        };
        loop {
            match self.receive().await? {
                Message::AuthenticationCleartextPassword => {
                    let password = password()?;
                    self.send(|out| frontend::password_message(password, out))
                        .await?;
                }
                Message::AuthenticationMd5Password(asked) => {
                    let hash = md5_hash(user.as_bytes(), password()?, asked.salt());
                    self.send(|out| frontend::password_message(hash.as_bytes(), out))
                        .await?;
                }
                Message::AuthenticationSasl(_) => self.scram(password()?).await?,
                Message::AuthenticationOk | Message::BackendKeyData(_) => {}
                Message::ParameterStatus(status) => {
                    if let (Ok("server_version"), Ok(version)) = (status.name(), status.value()) {
                        trace.answer("logged in to version ", || version.to_owned());
                    }
                }
                Message::ReadyForQuery(_) => return Ok(()),
                Message::AuthenticationGss
                | Message::AuthenticationKerberosV5
                | Message::AuthenticationSspi
                | Message::AuthenticationScmCredential => {
                    let message = "the server wants a login by Kerberos, which canaryd cannot give";
                    return Err(Failure::new(Reason::Protocol, message));
                }
                _ => return Err(stranger()),
            }
        }
    }

    async fn scram(&mut self, password: &[u8]) -> Result<(), Failure> {
        let failed =
            |error| Failure::new(Reason::Protocol, format!("the SCRAM login failed: {error}"));
        let mut scram = ScramSha256::new(password, ChannelBinding::unsupported());
        let first = scram.message();
        self.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, first, out))
            .await?;
        let Message::AuthenticationSaslContinue(challenge) = self.receive().await? else {
            return Err(stranger());
        };
        // It hashes the password as many times as the server asks.
        off_the_runtime(|| scram.update(challenge.data())).map_err(failed)?;
        self.send(|out| frontend::sasl_response(scram.message(), out))
            .await?;
        match self.receive().await? {
            Message::AuthenticationSaslFinal(proof) => scram.finish(proof.data()).map_err(failed),
            _ => Err(stranger()),
        }
    }

    /// The extended protocol takes only one statement, so the query cannot end the transaction
    /// and go on outside it.
    async fn query(
        &mut self,
        query: &str,
        args: &[Value],
        patience: std::time::Duration,
    ) -> Result<Value, Failure> {
        let millis = patience.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {millis}");
        self.send(|out| frontend::query(&begin, out)).await?;
        self.await_ready().await?;
        self.send(|out| {
            frontend::parse("", query, [], out)?;
            frontend::bind("", "", [], args, write_argument, [], out)
                .map_err(|_| std::io::Error::other("there are too many args"))?;
            frontend::describe(b'P', "", out)?;
            frontend::execute("", MOST_ROWS as i32 + 1, out)?;
            frontend::sync(out);
            Ok(())
        })
        .await?;
        let (mut columns, mut rows) = (Vec::new(), Vec::new());
        loop {
            match self.receive().await? {
                Message::RowDescription(description) => {
                    let named =
                        (description.fields()).map(|it| Ok((it.name().into(), it.type_oid())));
                    columns = named.collect().map_err(|_| stranger())?;
                }
                Message::DataRow(_) if rows.len() == MOST_ROWS => {
                    let message = "the query gives more rows than the limit of 1,000";
                    return Err(Failure::new(Reason::Limit, message));
                }
                Message::DataRow(row) => rows.push(read_row(&row, &columns).ok_or_else(stranger)?),
                Message::EmptyQueryResponse => return Err(unusable("the query has no statement")),
                Message::CopyOutResponse(_) | Message::CopyInResponse(_) => {
                    return Err(unusable("the query cannot be a COPY"));
                }
                Message::ReadyForQuery(_) => return Ok(rows.into()),
                _ => {}
            }
        }
    }

    async fn await_ready(&mut self) -> Result<(), Failure> {
        while !matches!(self.receive().await?, Message::ReadyForQuery(_)) {}
        Ok(())
    }

    async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<(), Failure> {
        let written = write(&mut self.outgoing);
        let bytes = self.outgoing.split();
        written.map_err(|error| unusable(format!("a field cannot be sent: {error}")))?;
        let sent = self.stream.write_all(&bytes).await;
        sent.and(self.stream.flush().await)
            .map_err(|it| broken(&it))
    }

    /// The next message but for notices. The server's error is a failure.
    async fn receive(&mut self) -> Result<Message, Failure> {
        loop {
            let is_first = self.bytes_read == 0;
            let kind = self.stream.read_u8().await.map_err(|it| broken(&it))?;
            if is_first && !b"RE".contains(&kind) {
                return Err(stranger());
            }
            let length = self.stream.read_u32().await.map_err(|it| broken(&it))?;
            self.bytes_read = self.bytes_read.saturating_add(length as usize);
            match self.bytes_read > LONGEST_ANSWER.0 {
                _ if length < 4 => return Err(stranger()),
                true if is_first => return Err(stranger()),
                true => return Err(too_long("answer", LONGEST_ANSWER)),
                false => {}
            }
            let mut frame = BytesMut::with_capacity(1 + length as usize);
            frame.put_u8(kind);
            frame.put_u32(length);
            frame.resize(1 + length as usize, 0);
            (self.stream.read_exact(&mut frame[5..]).await).map_err(|it| broken(&it))?;
            match Message::parse(&mut frame) {
                Ok(Some(Message::NoticeResponse(_))) => {}
                Ok(Some(Message::ErrorResponse(error))) => {
                    return Err(refusal(&error, self.uses_tls));
                }
                Ok(Some(message)) => return Ok(message),
                Ok(None) | Err(_) => return Err(stranger()),
            }
        }
    }
}

/// As text, which the server reads as whatever type the query needs. A list or a map is JSON.
fn write_argument(
    value: &Value,
    out: &mut BytesMut,
) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
    let value = value.revealed();
    if value.is_null() {
        return Ok(IsNull::Yes);
    }
    let text = value
        .scalar_text()
        .unwrap_or_else(|| value.to_string().into());
    out.put_slice(text.as_bytes());
    Ok(IsNull::No)
}

/// `columns` are names, and the OIDs of their types.
fn read_row(row: &DataRowBody, columns: &[(std::sync::Arc<str>, u32)]) -> Option<Value> {
    let ranges: Vec<_> = row.ranges().collect().ok()?;
    let cells = columns.iter().zip(ranges).map(|((name, type_oid), range)| {
        let text = range.and_then(|range| row.buffer().get(range));
        let value = text.map(|text| typed(&String::from_utf8_lossy(text), *type_oid));
        (name.clone(), value.into())
    });
    Some(Map::new(cells.collect()).into())
}

/// Booleans, numbers and JSON become what they are. All else stays the text that psql would show.
fn typed(text: &str, type_oid: u32) -> Value {
    const BOOL: u32 = 16;
    /// int8, int2, int4, oid, float4, float8 and numeric; json and jsonb.
    const LIKE_JSON: [u32; 9] = [20, 21, 23, 26, 700, 701, 1700, 114, 3802];
    match type_oid {
        BOOL => (text == "t").into(),
        _ if LIKE_JSON.contains(&type_oid) => serde_json::from_str(text).unwrap_or(text.into()),
        _ => text.into(),
    }
}

fn stranger() -> Failure {
    Failure::new(Reason::Protocol, "the server did not answer as PostgreSQL")
}

/// The server's own words may hold data, and are left out when the answer is sensitive. So the
/// code alone has to name the cause.
fn refusal(error: &ErrorResponseBody, uses_tls: bool) -> Failure {
    let field = |kind: u8| {
        let field = error.fields().find(|field| Ok(field.type_() == kind));
        Some(String::from_utf8_lossy(field.ok()??.value_bytes()).into_owned())
    };
    let is_code =
        |code: &String| code.len() == 5 && code.bytes().all(|it| it.is_ascii_alphanumeric());
    let Some(code) = field(b'C').filter(is_code) else {
        return stranger();
    };
    let (reason, meaning) = match (code.as_str(), &code[..2]) {
        ("28P01", _) => (
            Reason::Status,
            "the server refused the user name or password",
        ),
        ("28000", _) if !uses_tls => (
            Reason::Status,
            "the server does not let this user in from here, or not without `tls`",
        ),
        ("28000", _) => (
            Reason::Status,
            "the server does not let this user in from here",
        ),
        ("3D000", _) => (Reason::Status, "the database does not exist"),
        ("25006", _) => (
            Reason::Status,
            "the query writes, and a check may only read",
        ),
        ("42501", _) => (Reason::Status, "the user lacks a privilege"),
        ("42601", _) => (Reason::Status, "the query is not one valid statement"),
        ("42P01", _) => (Reason::Status, "a table of the query does not exist"),
        ("42703", _) => (Reason::Status, "a column of the query does not exist"),
        ("42883", _) => (
            Reason::Status,
            "a function or operator of the query does not exist",
        ),
        ("08P01", _) => (
            Reason::Status,
            "the server refused the request, or its number of args",
        ),
        ("53300", _) => (Reason::Unhealthy, "the server has too many connections"),
        ("57014", _) => (Reason::Timeout, "the query was cancelled, or took too long"),
        (_, "22") => (Reason::Status, "the query failed on a value"),
        (_, "53") => (
            Reason::Unhealthy,
            "the server is out of disk space or memory",
        ),
        (_, "57") => (
            Reason::Unhealthy,
            "the server is starting, stopping or recovering",
        ),
        (_, "58" | "XX") => (Reason::Unhealthy, "the server has an internal error"),
        _ => (Reason::Status, "the server reports an error"),
    };
    let failure = Failure::new(reason, format!("{meaning} (SQLSTATE {code})"));
    failure.quoting(format!(": {}", excerpt(&field(b'M').unwrap_or_default())))
}
