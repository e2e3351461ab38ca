//! PostgreSQL, over a connection from `net/`.

use std::path::PathBuf;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls};

use super::{Connection, Dialect, EachRow, Param, Row};
use crate::history::Error;
use crate::net::{self, Address, Dial, Net, Stream, start_tls, tls};
use crate::results::{Failure, Findings, Reason};
use crate::spec::StartTls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// A parsed connection URL. It does not implement `Debug`, since it holds the password.
pub(in crate::history) struct Server {
    config: Config,
    address: Address,
    tls_mode: TlsMode,
    /// `sslrootcert`
    roots: Option<PathBuf>,
}

/// `sslmode`, with libpq's meanings.
#[derive(Clone, Copy, PartialEq)]
enum TlsMode {
    Disable,
    Prefer,
    Require,
    Verify,
}

impl Server {
    /// No error quotes any part of the URL.
    pub(in crate::history) fn parse(text: &str) -> Result<Server, Error> {
        let bad = |why: &str| Error::Refused(format!("its URL {why}"));
        let malformed = || {
            bad(
                "is not like postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded",
            )
        };
        let mut url = url::Url::parse(text).map_err(|_| malformed())?;
        let (mut tls_mode, mut roots, mut rest) = (TlsMode::Prefer, None, Vec::new());
        for pair in url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|it| !it.is_empty())
        {
            match pair.split_once('=').unwrap_or_default() {
                ("sslmode", "disable") => tls_mode = TlsMode::Disable,
                ("sslmode", "allow" | "prefer") => tls_mode = TlsMode::Prefer,
                ("sslmode", "require") => tls_mode = TlsMode::Require,
                ("sslmode", "verify-ca" | "verify-full") => tls_mode = TlsMode::Verify,
                ("sslmode", _) => {
                    return Err(bad(
                        "has an sslmode other than disable, prefer, require or verify-full",
                    ));
                }
                ("sslrootcert", "system") => {}
                ("sslrootcert", path) => {
                    roots = Some(PathBuf::from(
                        &*percent_encoding::percent_decode_str(path).decode_utf8_lossy(),
                    ))
                }
                _ => rest.push(pair.to_owned()),
            }
        }
        url.set_query(Some(&*rest.join("&")).filter(|it| !it.is_empty()));
        let mut config: Config = url
            .as_str()
            .parse()
            .map_err(|_| bad("has a parameter that is unknown or has a bad value"))?;
        // `dial` sets up TLS itself, so the client must not.
        config
            .ssl_mode(SslMode::Disable)
            .application_name("canaryd");
        let ([Host::Tcp(host)], Some(_)) = (config.get_hosts(), config.get_user()) else {
            return Err(bad("must name a user and one host"));
        };
        let address = Address {
            host: net::Host::parse(host).map_err(|_| malformed())?,
            port: config.get_ports().first().copied().unwrap_or(5432),
        };
        if roots.is_some() && tls_mode == TlsMode::Require {
            tls_mode = TlsMode::Verify;
        }
        Ok(Server {
            config,
            address,
            tls_mode,
            roots,
        })
    }

    pub(in crate::history) fn connect(
        &self,
        net: &Net,
        runtime: &Handle,
    ) -> Result<Postgres, Error> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path)
                .map_err(|error| Error::Refused(format!("its sslrootcert cannot be read: {error}")))
        };
        let roots = self.roots.as_ref().map(read).transpose()?;
        wait(runtime, CONNECT_TIMEOUT, async {
            let stream = self.dial(net, roots.as_deref()).await;
            let stream = stream.map_err(|failure| Error::Unavailable(failure.message))?;
            let (client, connection) = self.config.connect_raw(stream, NoTls).await?;
            Ok(Postgres {
                client,
                task: runtime.spawn(connection).abort_handle(),
                runtime: runtime.clone(),
            })
        })
    }

    async fn dial(&self, net: &Net, roots: Option<&str>) -> Result<Stream, Failure> {
        let (dial, found) = (Dial::from(self.address.clone()), &mut Findings::default());
        let (mut socket, _) = net.connect(&dial, found).await?;
        if self.tls_mode == TlsMode::Disable {
            return Ok(Box::new(socket));
        }
        let names = start_tls::Names::default();
        match start_tls::negotiate(StartTls::Postgres, &mut socket, names, &mut found.trace).await {
            Err(refusal) if refusal.reason == Reason::Tls && self.tls_mode == TlsMode::Prefer => {
                return Ok(Box::new(socket));
            }
            other => other?,
        }
        let settings = tls::Settings {
            ca: roots,
            insecure: self.tls_mode != TlsMode::Verify,
            ..tls::Settings::default()
        };
        Ok(net
            .secure(Box::new(socket), &dial.to.host, &settings, found)
            .await?
            .stream)
    }
}

pub(in crate::history) struct Postgres {
    client: Client,
    task: AbortHandle,
    runtime: Handle,
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Postgres {
    /// Statements are not prepared, so each takes one round trip and works through a connection
    /// pooler.
    fn run(&mut self, sql: &str, params: &[Param], each: &mut EachRow) -> Result<u64, Error> {
        let params = params.iter().map(|param| -> (Box<dyn ToSql + Sync>, Type) {
            match param {
                Param::Int(number) => (Box::new(*number), Type::INT8),
                // PostgreSQL cannot store a NUL.
                Param::Text(text) => (Box::new(text.replace('\0', " ")), Type::TEXT),
            }
        });
        self.wait(async {
            let mut rows = Box::pin(self.client.query_typed_raw(sql, params).await?);
            while let Some(row) = rows.try_next().await? {
                each(&row)?;
            }
            Ok(rows.rows_affected().unwrap_or_default())
        })
    }

    /// After a failure the connection is closed, so that a rollback does not wait for it again.
    fn wait<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        wait(&self.runtime, STATEMENT_TIMEOUT, work).inspect_err(|_| self.task.abort())
    }
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn script(&mut self, sql: &str) -> Result<(), Error> {
        self.wait(async { Ok(self.client.batch_execute(sql).await?) })
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64, Error> {
        self.run(sql, params, &mut |_| Ok(()))
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut EachRow) -> Result<(), Error> {
        self.run(sql, params, each).map(drop)
    }
}

fn wait<T>(
    runtime: &Handle,
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| {
        Error::Unavailable(format!(
            "PostgreSQL did not answer within {}s",
            limit.as_secs()
        ))
    };
    runtime.block_on(async { tokio::time::timeout(limit, work).await.map_err(late)? })
}

impl Row for tokio_postgres::Row {
    fn int(&self, column: usize) -> Result<i64, Error> {
        Ok(self.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<&str, Error> {
        Ok(self.try_get(column)?)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Error {
        let cause = std::error::Error::source(&error);
        Error::Unavailable(match (error.as_db_error(), cause) {
            (Some(refusal), _) => format!("PostgreSQL says: {}", refusal.message()),
            (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
            (None, None) => format!("PostgreSQL: {error}"),
        })
    }
}
