//! blackbox_exporter, or canaryd in its place, asked for probes over kept connections as Prometheus asks.

use std::process::{Command, Stdio};

use futures::StreamExt;

use crate::nginx::Nginx;
use crate::observe::client;
use crate::support::binary::Folder;
use crate::support::lab::{Process, free_port, program};
use crate::support::{eventually, runtime};

pub struct Blackbox {
    pub process: Process,
    address: String,
    client: reqwest::Client,
    _folder: Folder,
}

impl Blackbox {
    pub fn start(nginx: &Nginx) -> Blackbox {
        let binary = program("prometheus-blackbox-exporter");
        let mut command = Command::new(binary.expect("install prometheus-blackbox-exporter"));
        command.env_clear();
        Blackbox::launch(nginx, command, ["--web.listen-address", "--config.file"])
    }

    pub fn replacement(nginx: &Nginx) -> Blackbox {
        let mut command = Folder::new().command(&["serve"]);
        command.current_dir("/");
        Blackbox::launch(nginx, command, ["--listen", "--blackbox-config"])
    }

    fn launch(nginx: &Nginx, mut command: Command, [listen, config]: [&str; 2]) -> Blackbox {
        let (folder, address) = (Folder::new(), format!("127.0.0.1:{}", free_port()));
        let modules = format!(
            "modules: {{check: {{prober: http, timeout: 30s, http: {{preferred_ip_protocol: ip4, tls_config: {{ca_file: {:?}}}}}}}}}",
            nginx.root()
        );
        command
            .args([listen, &address, config])
            .stderr(Stdio::null());
        let process = Process::start(command.arg(folder.write("modules.yaml", modules)));
        eventually("a prober", || {
            let asked = async { client().get(format!("http://{address}/probe")).send().await };
            match runtime()
                .block_on(asked)
                .map(|answer| answer.status().as_u16())
            {
                Ok(400) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
        Blackbox {
            process,
            address,
            client: client(),
            _folder: folder,
        }
    }

    /// Probes `count` URLs that begin with `url`. All must pass.
    pub fn probe(&self, url: &str, count: usize, at_once: usize) {
        let probe = |number| async move {
            let query = format!("module=check&target={url}{number}");
            let request = self
                .client
                .get(format!("http://{}/probe?{query}", self.address));
            let answer = request.send().await.unwrap().text().await.unwrap();
            assert!(answer.contains("\nprobe_success 1"), "{answer}");
        };
        runtime().block_on(futures::stream::iter(0..count).for_each_concurrent(at_once, probe));
    }
}
