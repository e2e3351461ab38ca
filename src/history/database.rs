//! The store's location and its connections. A connection that has failed is reopened at its next
//! use.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::sql::Connection;
use super::sql::postgres::Server;
use super::sql::sqlite::{self, Sqlite};
use super::{Error, schema};
use crate::net::Net;

/// After a reader has failed to connect, other reads fail immediately for this long.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const IS_A_FOLDER: &str = "it is a folder: name a file in it";

#[derive(Clone)]
pub(crate) enum Backend {
    Memory,
    File(PathBuf),
    Url(String),
    /// The file is read at each connection, so that the password can be rotated.
    UrlFile(PathBuf),
}

impl Backend {
    /// A mistyped URL must not be taken for a path, because errors show paths and it may hold a
    /// password.
    pub(crate) fn parse(text: &str) -> Result<Backend, String> {
        let text = text.trim();
        let scheme = text
            .split_once("://")
            .map(|(scheme, _)| scheme.to_ascii_lowercase());
        let has_login = text.contains("password=") || (text.contains(':') && text.contains('@'));
        match scheme.as_deref() {
            _ if text.is_empty() => Ok(Backend::Memory),
            Some("postgres" | "postgresql") => Ok(Backend::Url(text.into())),
            None if !has_login => Ok(Backend::File(text.into())),
            _ => Err("--store is the path of a file, or a URL that starts with postgres://".into()),
        }
    }

    pub(crate) fn is_memory(&self) -> bool {
        matches!(self, Backend::Memory)
    }

    pub(crate) fn is_server(&self) -> bool {
        matches!(self, Backend::Url(_) | Backend::UrlFile(_))
    }
}

/// Names the store in messages, without its URL.
impl std::fmt::Display for Backend {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Backend::Memory => write!(out, "the store in memory"),
            Backend::File(path) => write!(out, "the store {}", path.display()),
            Backend::Url(_) | Backend::UrlFile(_) => write!(out, "the PostgreSQL store"),
        }
    }
}

/// Every method blocks.
pub(crate) struct Database {
    pub(crate) backend: Backend,
    net: Net,
    /// Drives the connections to PostgreSQL.
    runtime: Handle,
    writer: Mutex<WriteState>,
    reader: Mutex<ReadState>,
}

#[derive(Default)]
struct WriteState {
    connection: Option<Box<dyn Connection>>,
    lock: Option<File>,
    is_verified: bool,
}

#[derive(Default)]
struct ReadState {
    connection: Option<Box<dyn Connection>>,
    failure: Option<(Instant, Error)>,
}

impl Database {
    pub(crate) fn new(backend: Backend, net: Net, runtime: Handle) -> Database {
        Database {
            backend,
            net,
            runtime,
            writer: Mutex::default(),
            reader: Mutex::default(),
        }
    }

    /// The first call verifies the store and migrates its schema.
    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&mut dyn Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut writer = self.writer.lock();
        let mut connection = match writer.connection.take() {
            Some(connection) => connection,
            None => self.open_to_write(&mut writer)?,
        };
        let done = work(&mut *connection);
        // An in-memory store would be lost with its connection.
        if done.is_ok() || self.backend.is_memory() {
            writer.connection = Some(connection);
        }
        done
    }

    pub(super) fn read<T>(
        &self,
        work: impl FnOnce(&mut dyn Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.backend.is_memory() {
            return self.write(work);
        }
        let mut reader = self.reader.lock();
        if let Some((_, error)) = reader
            .failure
            .as_ref()
            .filter(|(at, _)| at.elapsed() < RETRY_PAUSE)
        {
            return Err(error.clone());
        }
        let alive = reader
            .connection
            .take()
            .and_then(|mut it| it.script("SELECT 1").ok().map(|()| it));
        let connection = alive.map_or_else(|| self.open_to_read(), Ok);
        let mut connection = connection
            .inspect_err(|error| reader.failure = Some((Instant::now(), error.clone())))?;
        let value = work(&mut *connection)?;
        reader.connection = Some(connection);
        Ok(value)
    }

    fn open_to_write(&self, writer: &mut WriteState) -> Result<Box<dyn Connection>, Error> {
        let mut connection: Box<dyn Connection> = match &self.backend {
            Backend::Memory => Box::new(Sqlite::in_memory()?),
            Backend::File(path) => {
                if path.is_dir() {
                    return Err(Error::Refused(IS_A_FOLDER.into()));
                }
                if writer.lock.is_none() {
                    writer.lock = Some(sqlite::lock(path)?);
                }
                // A file that is refused must not be modified, so it is verified read-only.
                if !writer.is_verified && path.exists() {
                    let mut existing = Sqlite::open_read_only(path)?;
                    schema::version(&mut existing)?;
                    existing.verify()?;
                }
                writer.is_verified = true;
                Box::new(Sqlite::open_writable(path)?)
            }
            Backend::Url(_) | Backend::UrlFile(_) => self.connect()?,
        };
        schema::migrate(&mut *connection)?;
        Ok(connection)
    }

    fn open_to_read(&self) -> Result<Box<dyn Connection>, Error> {
        let mut connection: Box<dyn Connection> = match &self.backend {
            Backend::File(path) if path.is_dir() => return Err(Error::Refused(IS_A_FOLDER.into())),
            Backend::File(path) if !path.is_file() => {
                return Err(Error::Refused("there is no such file".into()));
            }
            Backend::File(path) => Box::new(Sqlite::open_read_only(path)?),
            _ => self.connect()?,
        };
        match schema::version(&mut *connection)? {
            schema::VERSION => Ok(connection),
            0 => Err(Error::Refused("no daemon has written to it yet".into())),
            _ => Err(Error::Refused(
                "it is from an older canaryd: start a daemon on it to migrate it".into(),
            )),
        }
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let url = match &self.backend {
            Backend::UrlFile(path) => {
                let unreadable =
                    |error| Error::Refused(format!("cannot read {}: {error}", path.display()));
                encoding_rs::UTF_8
                    .decode(&std::fs::read(path).map_err(unreadable)?)
                    .0
                    .into_owned()
            }
            Backend::Url(url) => url.clone(),
            Backend::Memory | Backend::File(_) => String::new(),
        };
        Ok(Box::new(
            Server::parse(url.trim())?.connect(&self.net, &self.runtime)?,
        ))
    }
}
