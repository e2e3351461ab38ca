//! A real PostgreSQL on loopback, with one user who logs in by password.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::binary::{Folder, Output};
use super::eventually;
use super::lab::{Process, free_port, program};
use super::pki::Issued;

pub const PASSWORD: &str = "p@ss/word-of-the-store";
const ENCODED_PASSWORD: &str = "p%40ss%2Fword-of-the-store";

pub struct Postgres {
    pub port: u16,
    process: Option<Process>,
    folder: Folder,
    /// `initdb`, `postgres` and `psql`.
    programs: [PathBuf; 3],
    /// Set for root, whom PostgreSQL refuses to run for.
    unshare: Option<PathBuf>,
}

impl Postgres {
    /// With a certificate, it takes only connections over TLS. None when it is not installed.
    pub fn start(certificate: Option<&Issued>) -> Option<Postgres> {
        let folder = Folder::new();
        let is_root = std::fs::metadata(folder.write("password", PASSWORD))
            .unwrap()
            .uid()
            == 0;
        let mut server = Postgres {
            port: free_port(),
            process: None,
            programs: [program("initdb")?, program("postgres")?, program("psql")?],
            unshare: if is_root {
                Some(program("unshare")?)
            } else {
                None
            },
            folder,
        };
        let arguments = "--pgdata=data --username=canaryd --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync";
        let made = Output::of(server.command(0).args(arguments.split(' ')));
        assert_eq!(made.code, 0, "{}", made.stderr);
        let mut settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nfsync = off\nshared_buffers = 16MB\n",
            server.port
        );
        if let Some(certificate) = certificate {
            server.folder.write("data/server.crt", &certificate.chain);
            let key = server.folder.write("data/server.key", &certificate.key);
            std::fs::set_permissions(key, Permissions::from_mode(0o600)).unwrap();
            server.folder.write(
                "data/pg_hba.conf",
                "hostssl all all 127.0.0.1/32 scram-sha-256\n",
            );
            settings += "ssl = on\n";
        }
        server.folder.write("data/postgresql.conf", settings);
        server.resume();
        Some(server)
    }

    pub fn url(&self) -> String {
        format!(
            "postgres://canaryd:{ENCODED_PASSWORD}@127.0.0.1:{}/postgres",
            self.port
        )
    }

    /// Replaces who may log in and how. Each rule is a user and a method.
    pub fn allow(&mut self, rules: &[&str]) {
        let line = |rule: &&str| format!("host all {}\n", rule.replace(' ', " 127.0.0.1/32 "));
        self.folder.write(
            "data/pg_hba.conf",
            rules.iter().map(line).collect::<String>(),
        );
        self.stop();
        self.resume();
    }

    /// Ends it and every connection. What is stored stays.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal("INT");
            process.0.wait().unwrap();
        }
    }

    /// Starts it on the same port as before, and waits until it answers.
    pub fn resume(&mut self) {
        let log = std::fs::File::create(self.folder.path("log")).unwrap();
        self.process = Some(Process::start(
            self.command(1).args(["-D", "data"]).stderr(log),
        ));
        eventually("PostgreSQL answering", || match self.try_sql("SELECT 1") {
            Output { code: 0, .. } => Ok(()),
            other => Err(other.stderr + &std::fs::read_to_string(self.folder.path("log")).unwrap()),
        });
    }

    /// Gives a line for each row.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        let output = self.try_sql(statement);
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout.trim().to_owned()
    }

    fn try_sql(&self, statement: &str) -> Output {
        Output::of(self.command(2).args([
            &self.url(),
            "--no-psqlrc",
            "--no-align",
            "--tuples-only",
            "--command",
            statement,
        ]))
    }

    fn command(&self, program: usize) -> Command {
        let mut command = Command::new(self.unshare.as_ref().unwrap_or(&self.programs[program]));
        if self.unshare.is_some() {
            command
                .args(["--map-user=nobody", "--map-group=65534"])
                .arg(&self.programs[program]);
        }
        command
            .current_dir(self.folder.path(""))
            .env_clear()
            .stdin(Stdio::null());
        command
    }
}

/// A kill would leave its shared memory behind.
impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
