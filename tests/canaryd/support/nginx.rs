//! A real nginx on loopback.

use super::binary::Folder;
use super::eventually;
use super::lab::{Process, logged, program};

/// Starts it in `folder`, with `servers` in its `http` block, and waits until `port` is open.
/// `modules` come first in its configuration. None when it is not installed.
pub fn start(folder: &Folder, modules: &str, servers: &str, port: u16) -> Option<Process> {
    let configuration = format!(
        "{modules}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  {servers}
}}"
    );
    let mut command = logged(&program("nginx")?, folder, "nginx.log");
    command.args(["-e", "stderr", "-p"]).arg(folder.path(""));
    let process = Process::start(
        command
            .arg("-c")
            .arg(folder.write("nginx.conf", configuration)),
    );
    eventually("nginx", || {
        let log = |_| std::fs::read_to_string(folder.path("nginx.log")).unwrap();
        std::net::TcpStream::connect(("127.0.0.1", port)).map_err(log)
    });
    Some(process)
}
