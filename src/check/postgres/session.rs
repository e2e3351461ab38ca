//! One session of PostgreSQL's wire protocol: a login and a query.
//!
//! postgres-protocol reads and writes the messages. tokio-postgres is not used here: it buffers a
//! message of any length, and asks for values in binary, which can be read only for known types.

use bytes::{BufMut, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Postgres, sqlstate};
use crate::action::unusable;
use crate::budget::block_in_place;
use crate::check::too_long;
use crate::net::broken;
use crate::results::{Failure, Reason, Trace};
use crate::spec::Size;
use crate::value::{Map, Value};

const MAX_ROWS: usize = 1_000;
const MAX_ANSWER_SIZE: Size = Size(1 << 20);

/// Logs in, runs the query and returns its rows. The server cancels a query that exceeds `timeout`.
pub(crate) async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    spec: &Postgres,
    timeout: std::time::Duration,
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
    let rows = session.query(query, &spec.args, timeout).await;
    // A pooler discards a server connection that was left in a transaction.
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
                _ => return Err(not_postgres()),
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
            return Err(not_postgres());
        };
        // The server chooses the number of hashing rounds, so this can be slow.
        block_in_place(|| scram.update(challenge.data())).map_err(failed)?;
        self.send(|out| frontend::sasl_response(scram.message(), out))
            .await?;
        match self.receive().await? {
            Message::AuthenticationSaslFinal(proof) => scram.finish(proof.data()).map_err(failed),
            _ => Err(not_postgres()),
        }
    }

    /// The extended protocol takes only one statement, so the query cannot end the transaction
    /// and go on outside it.
    async fn query(
        &mut self,
        query: &str,
        args: &[Value],
        timeout: std::time::Duration,
    ) -> Result<Value, Failure> {
        let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {millis}");
        self.send(|out| frontend::query(&begin, out)).await?;
        self.await_ready().await?;
        self.send(|out| {
            frontend::parse("", query, [], out)?;
            frontend::bind("", "", [], args, write_argument, [], out)
                .map_err(|_| std::io::Error::other("there are too many args"))?;
            frontend::describe(b'P', "", out)?;
            frontend::execute("", MAX_ROWS as i32 + 1, out)?;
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
                    columns = named.collect().map_err(|_| not_postgres())?;
                }
                Message::DataRow(_) if rows.len() == MAX_ROWS => {
                    let message = "the query gives more rows than the limit of 1,000";
                    return Err(Failure::new(Reason::Limit, message));
                }
                Message::DataRow(row) => {
                    rows.push(read_row(&row, &columns).ok_or_else(not_postgres)?)
                }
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

    /// Returns the next message that is not a notice. An error from the server becomes a failure.
    async fn receive(&mut self) -> Result<Message, Failure> {
        loop {
            let is_first = self.bytes_read == 0;
            let kind = self.stream.read_u8().await.map_err(|it| broken(&it))?;
            if is_first && !b"RE".contains(&kind) {
                return Err(not_postgres());
            }
            let length = self.stream.read_u32().await.map_err(|it| broken(&it))?;
            self.bytes_read = self.bytes_read.saturating_add(length as usize);
            match self.bytes_read > MAX_ANSWER_SIZE.0 {
                _ if length < 4 => return Err(not_postgres()),
                true if is_first => return Err(not_postgres()),
                true => return Err(too_long("answer", MAX_ANSWER_SIZE)),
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
                    return Err(
                        sqlstate::to_failure(&error, self.uses_tls).unwrap_or_else(not_postgres)
                    );
                }
                Ok(Some(message)) => return Ok(message),
                Ok(None) | Err(_) => return Err(not_postgres()),
            }
        }
    }
}

/// Writes an argument as text, which the server casts as the query needs. A list or a map is JSON.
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

/// `columns` holds each column's name and the OID of its type.
fn read_row(row: &DataRowBody, columns: &[(std::sync::Arc<str>, u32)]) -> Option<Value> {
    let ranges: Vec<_> = row.ranges().collect().ok()?;
    let cells = columns.iter().zip(ranges).map(|((name, type_oid), range)| {
        let text = range.and_then(|range| row.buffer().get(range));
        let value = text.map(|text| typed(&String::from_utf8_lossy(text), *type_oid));
        (name.clone(), value.into())
    });
    Some(Map::new(cells.collect()).into())
}

/// Converts booleans, numbers and JSON. Any other type stays the text that psql would show.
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

fn not_postgres() -> Failure {
    Failure::new(Reason::Protocol, "the server did not answer as PostgreSQL")
}
