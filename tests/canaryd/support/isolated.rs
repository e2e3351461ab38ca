//! Namespaces in which a test may break the network, fill a disk or drop a capability.

use std::process::Command;

use super::binary::{Folder, Output};
use super::lab::{program, skip};

const NAMESPACES: [&str; 5] = [
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--kill-child",
];

/// Runs a bash script with a network, mounts and processes of its own, all of which end with it.
/// `$@` is the binary. None where this machine does not allow that.
pub fn isolated(folder: &Folder, script: &str) -> Option<Output> {
    let (unshare, ip) = (program("unshare")?, program("ip")?);
    let trial = Command::new(&unshare).args(NAMESPACES).arg("true").output();
    if !trial.unwrap().status.success() {
        let advice = "run it where `unshare --map-root-user --net true` is allowed";
        skip("user namespaces", advice);
        return None;
    }
    let script = format!("set -e; {ip:?} link set lo up\n{script}");
    let inner = folder.command_in_shell(&script, &[]);
    let mut command = Command::new(unshare);
    command.args(NAMESPACES).arg("bash").args(inner.get_args());
    command
        .current_dir(folder.path(""))
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    Some(Output::of(&mut command))
}
