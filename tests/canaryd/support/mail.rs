//! A real SMTP server, aiosmtpd, which `mail_server.py` sets up.
//!
//! ```text
//! let Some(server) = MailServer::start("starttls") else { return };
//! let spec = notifier("mail", &server.yaml());   // and pass `--ca-file`, &server.ca_file
//! server.await_mails(1)[0].header("Subject");
//! ```

use serde::Deserialize;
use serde_json::Value;

use super::binary::Folder;
use super::eventually;
use super::lab::{Process, logged, program};
use super::pki::Issued;
use super::project::project_path;

pub const PASSWORD: &str = "correct-horse-battery";

pub struct MailServer {
    /// `127.0.0.1:PORT`
    pub address: String,
    /// The root of its certificate, which is for `127.0.0.1` and `mail.test`.
    pub ca_file: String,
    security: &'static str,
    _process: Process,
    folder: Folder,
}

#[derive(Debug, Deserialize)]
pub struct Mail {
    pub sender: String,
    pub recipients: Vec<String>,
    /// Decoded, as the body is.
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub is_encrypted: bool,
    pub is_logged_in: bool,
}

impl MailServer {
    /// `security` is `starttls`, `implicit` or `none`. None where aiosmtpd is not installed.
    pub fn start(security: &'static str) -> Option<MailServer> {
        let (folder, root) = (Folder::new(), Issued::root("Mail Root"));
        let certificate = root.issue(&["127.0.0.1", "mail.test"]);
        folder.write("cert.pem", &certificate.chain);
        folder.write("key.pem", &certificate.key);
        let mut command = logged(&program("lab-python")?, &folder, "log");
        command
            .arg(project_path("tests/canaryd/support/mail_server.py"))
            .args([security, PASSWORD]);
        let mut server = MailServer {
            address: String::new(),
            ca_file: folder.write("ca.pem", &root.pem).display().to_string(),
            security,
            _process: Process::start(&mut command),
            folder,
        };
        let port = eventually("a mail server", || {
            server.reports("port").pop().ok_or_else(|| server.log())
        });
        server.address = format!("127.0.0.1:{}", port["port"]);
        Some(server)
    }

    /// A Notifier's destination that it accepts.
    pub fn yaml(&self) -> String {
        let login = match self.security {
            "none" => String::new(),
            _ => format!(", username: canaryd, password: {PASSWORD}"),
        };
        format!(
            "email: {{server: '{}', tls: {}, from: canaryd@example.com, to: [ops@example.com]{login}}}",
            self.address, self.security
        )
    }

    pub fn mails(&self) -> Vec<Mail> {
        let reports = self.reports("sender").into_iter();
        (reports.map(|mail| serde_json::from_value(mail).unwrap())).collect()
    }

    #[track_caller]
    pub fn await_mails(&self, at_least: usize) -> Vec<Mail> {
        eventually(&format!("{at_least} mails"), || match self.mails() {
            mails if mails.len() >= at_least => Ok(mails),
            _ => Err(self.log()),
        })
    }

    /// How many times it was sent a password, right or wrong.
    pub fn logins(&self) -> usize {
        self.reports("login").len()
    }

    fn reports(&self, with_field: &str) -> Vec<Value> {
        let log = self.log();
        let reports = log.lines().filter_map(|line| line.parse::<Value>().ok());
        reports.filter(|it| it.get(with_field).is_some()).collect()
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path("log")).unwrap()
    }
}

impl Mail {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let found = self.headers.iter().find(|header| header.0 == name);
        &found.unwrap_or_else(|| panic!("no {name}: {self:?}")).1
    }
}
