//! The server that the benchmarks check, over HTTP and TLS 1.3.

use std::path::PathBuf;

use crate::observe::client;
use crate::support::binary::Folder;
use crate::support::lab::{Process, free_port};
use crate::support::openssl::openssl;
use crate::support::{nginx, runtime};

const MODULES: &str = "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;";
const SERVERS: &str = "
  server {
    listen 127.0.0.1:PLAIN backlog=4096;
    listen 127.0.0.1:SECURE ssl backlog=4096;
    ssl_protocols TLSv1.3;
    ssl_certificate leaf.pem;
    ssl_certificate_key leaf.key;
    location / { return 200 ok; }
    location /slow { echo_sleep 0.05; echo ok; }
    location /held { echo_sleep 12; echo ok; }
    location /switched { root .; if (-f $document_root/off) { return 503; } return 200 ok; }
    location = /status { stub_status; }
  }";

const MAKE_CERTIFICATES: [&str; 2] = [
    "-subj /CN=root -keyout root.key -out root.pem",
    "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA root.pem -CAkey root.key
     -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:*.shop.test",
];

/// The key of its certificates.
pub enum Key {
    Rsa2048,
    /// It costs the server less and the client more. With RSA, nginx would be the limit at scale.
    P256,
}

pub struct Nginx {
    pub process: Process,
    folder: Folder,
    pub plain_port: u16,
    pub secure_port: u16,
}

/// nginx's own counts, less the connections that asked for them.
pub struct Connections {
    pub open: usize,
    pub accepted: usize,
}

impl Nginx {
    pub fn start() -> Nginx {
        Nginx::with_key(Key::Rsa2048)
    }

    pub fn with_key(key: Key) -> Nginx {
        let key = match key {
            Key::Rsa2048 => "rsa:2048",
            Key::P256 => "ec -pkeyopt ec_paramgen_curve:P-256",
        };
        let (folder, plain_port, secure_port) = (Folder::new(), free_port(), free_port());
        for arguments in MAKE_CERTIFICATES {
            let request = format!("req -x509 -newkey {key} -noenc -days 90 {arguments}");
            openssl(&folder, &request).expect("install openssl");
        }
        let servers = SERVERS
            .replace("PLAIN", &plain_port.to_string())
            .replace("SECURE", &secure_port.to_string());
        let process =
            nginx::start(&folder, MODULES, &servers, secure_port).expect("install nginx-light");
        Nginx {
            process,
            folder,
            plain_port,
            secure_port,
        }
    }

    pub fn url(&self, scheme: &str, path: &str) -> String {
        let port = if scheme == "https" {
            self.secure_port
        } else {
            self.plain_port
        };
        format!("{scheme}://127.0.0.1:{port}{path}")
    }

    /// While it is off, every path under `/switched` answers 503.
    pub fn set_switched_off(&self, is_off: bool) {
        match is_off {
            true => drop(self.folder.write("off", "")),
            false => std::fs::remove_file(self.folder.path("off")).unwrap(),
        }
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path("root.pem")
    }

    /// Microseconds of CPU, by the clock `cpu_seconds`, for each connection that is opened during `work`.
    pub fn cost_of_connection(&self, cpu_seconds: impl Fn() -> f64, work: impl FnOnce()) -> f64 {
        let (connections, seconds) = (self.connections().accepted, cpu_seconds());
        work();
        let seconds = cpu_seconds() - seconds;
        seconds * 1e6 / (self.connections().accepted - connections) as f64
    }

    pub fn connections(&self) -> Connections {
        let request = client().get(self.url("http", "/status"));
        let text = runtime()
            .block_on(async { request.send().await?.text().await })
            .unwrap();
        let words = text.split_whitespace();
        let numbers: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
        Connections {
            open: numbers[0] - 1,
            accepted: numbers[1] - 1,
        }
    }
}
