//! OpenSSL's command line: as a CA, and as a server that does what rustls will not.

use std::io::Write;
use std::process::{Command, Stdio};

use super::binary::{Folder, Output};
use super::eventually;
use super::lab::{Process, free_port, program};

/// Runs it in `folder`, with `arguments` split at spaces. None when it is not installed.
#[track_caller]
pub fn openssl(folder: &Folder, arguments: &str) -> Option<()> {
    let mut command = Command::new(program("openssl")?);
    let output = Output::of(
        command
            .args(arguments.split_whitespace())
            .current_dir(folder.path("")),
    );
    assert_eq!(output.code, 0, "openssl {arguments}: {}", output.stderr);
    Some(())
}

/// `openssl s_server`
pub struct OpenSsl {
    pub address: String,
    process: Process,
    folder: Folder,
}

impl OpenSsl {
    /// `own` is a certificate and its key.
    pub fn serving(own: &str, options: &[&str]) -> Option<OpenSsl> {
        let folder = Folder::new();
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(program("openssl")?);
        command
            .args(["s_server", "-accept", &address, "-cert"])
            .arg(folder.write("both.pem", own))
            .args(options)
            .stdin(Stdio::piped())
            .stdout(std::fs::File::create(folder.path("log")).unwrap())
            .stderr(Stdio::null());
        let process = Process::start(&mut command);
        let server = OpenSsl {
            address,
            process,
            folder,
        };
        server.await_output("ACCEPT");
        Some(server)
    }

    /// Gives it one of its commands, such as `r` to renegotiate.
    pub fn tell(&mut self, command: &str) {
        // In one write, since openssl sends a command that it reads without its line feed as data.
        let stdin = self.process.0.stdin.as_mut().unwrap();
        stdin.write_all(format!("{command}\n").as_bytes()).unwrap();
    }

    pub fn await_output(&self, words: &str) {
        eventually(words, || {
            match std::fs::read_to_string(self.folder.path("log")).unwrap() {
                log if log.contains(words) => Ok(()),
                log => Err(log),
            }
        });
    }
}
