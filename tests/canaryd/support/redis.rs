//! A real Redis on loopback, with a port for plain text and one for TLS.

use super::binary::Folder;
use super::eventually;
use super::lab::{Process, free_port, logged, program};
use super::pki::Issued;

pub struct Redis {
    pub port: u16,
    pub tls_port: u16,
    _process: Process,
    _folder: Folder,
}

impl Redis {
    /// `settings` are lines of redis.conf. None when it is not installed.
    pub fn start(certificate: &Issued, settings: &str) -> Option<Redis> {
        let (folder, port, tls_port) = (Folder::new(), free_port(), free_port());
        folder.write("own.pem", certificate.chain.clone() + &certificate.key);
        let ports = format!("bind 127.0.0.1\nport {port}\ntls-port {tls_port}\nsave \"\"");
        let tls = "tls-cert-file own.pem\ntls-key-file own.pem\ntls-auth-clients no";
        folder.write("redis.conf", [&ports, tls, settings].join("\n"));
        let mut command = logged(&program("redis-server")?, &folder, "log");
        let process = Process::start(command.arg("redis.conf"));
        eventually("Redis answering", || {
            let log = std::fs::read_to_string(folder.path("log")).unwrap();
            log.contains("Ready to accept").then_some(()).ok_or(log)
        });
        Some(Redis {
            port,
            tls_port,
            _process: process,
            _folder: folder,
        })
    }
}
