//! A running `canaryd demo`, whose world other specs can be run against too.

use super::binary::Folder;
use super::daemon::Daemon;
use super::eventually;

pub struct Demo {
    pub daemon: Daemon,
    /// Holds the demo's temporary files, so that they go even when it is killed.
    folder: Folder,
}

impl Demo {
    /// Waits until it has printed its first report and its addresses.
    pub fn start() -> Demo {
        let folder = Folder::new();
        let mut command = folder.command(&["demo"]);
        command.env("TMPDIR", folder.path(""));
        let daemon = Daemon::start(command);
        eventually("the demo's introduction", || match daemon.log() {
            log if log.contains("Ctrl-C") => Ok(()),
            log => Err(log),
        });
        Demo { daemon, folder }
    }

    /// What it printed beside `name`, such as the path of its `spec`.
    pub fn printed(&self, name: &str) -> String {
        let (log, label) = (self.daemon.log(), format!("{name}  "));
        let place = log.lines().find_map(|line| line.strip_prefix(&label));
        place.unwrap().trim().to_owned()
    }

    /// `canaryd run` on `spec`, with the demo's objects, name server and CA.
    pub fn command(&self, spec: &str) -> std::process::Command {
        self.folder.write("other.yaml", spec);
        let mut command = self.folder.command(&["run", "other.yaml", "-o", "json"]);
        command.args(["--objects", &self.printed("objects")]);
        command.args(["--resolver", &self.printed("name server")]);
        command.args(["--ca-file", &self.printed("CA")]);
        command
    }
}
