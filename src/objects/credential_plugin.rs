//! Runs a kubeconfig's credential plugin.
//!
//! kube's own handling runs it three times, tells it that it is interactive, and puts what it printed
//! in the error.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;

use super::run_blocking;
use crate::results::text;
use crate::value::{HIDDEN, Value, yaml};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Sets the plugin's token or certificate on `user`, and returns its expiry. An error is worded to
/// follow the plugin's name.
pub(super) async fn log_in(
    plugin: &ExecConfig,
    user: &mut AuthInfo,
) -> Result<Option<Timestamp>, String> {
    let output = run(plugin).await?;
    let printed = yaml::parse(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    if !output.status.success() {
        return Err(failure(&output, &printed));
    }
    let status = printed.get("status");
    let status = status.ok_or("did not print an ExecCredential")?;
    let field = |name| status[name].as_str().filter(|it| !it.is_empty());
    user.token = field("token").map(Into::into);
    if let Some((certificate, key)) = field("clientCertificateData").zip(field("clientKeyData")) {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    } else if user.token.is_none() {
        return Err("gave no token and no certificate".into());
    }
    Ok(field("expirationTimestamp").and_then(|time| time.parse().ok()))
}

async fn run(plugin: &ExecConfig) -> Result<Output, String> {
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal()
        && std::io::stderr().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err("needs a terminal, and there is none".into());
    }
    let child = command(plugin, is_interactive).spawn().map_err(|error| {
        let hint = plugin.install_hint.as_deref().unwrap_or_default();
        let message = format!("cannot be started: {error}. {hint}");
        text::message(message.trim_end_matches(['.', ' ']))
    })?;
    // A person may take their time over a prompt, and can end it themselves.
    let (limit, mut group) = match is_interactive {
        true => (Duration::MAX, ProcessGroup(None)),
        false => (TIMEOUT, ProcessGroup(Some(child.id()))),
    };
    let output = tokio::time::timeout(limit, run_blocking(move || child.wait_with_output())).await;
    let output = output.map_err(|_| format!("did not finish within {}s", limit.as_secs()))?;
    group.0 = None;
    output.map_err(|error| format!("cannot be read: {error}"))
}

/// Ends a plugin that nobody waits for any longer, with all that it has started.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

fn command(plugin: &ExecConfig, is_interactive: bool) -> Command {
    let mut info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    let mut command = Command::new(plugin.command.as_deref().unwrap_or_default());
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|it| it.get("name").zip(it.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdout(Stdio::piped());
    if !is_interactive {
        command
            .stdin(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0);
    }
    command
}

/// A script that runs with `set -x` repeats its output on standard error. That output may be cut
/// short or be a bare token, so each long word of it is hidden too.
fn failure(output: &Output, printed: &Value) -> String {
    const MIN_WORD_LENGTH: usize = 12;
    let stdout = String::from_utf8_lossy(&output.stdout).replace("\\n", "\n");
    let words = stdout.split(|letter: char| letter.is_whitespace() || "\"',:{}".contains(letter));
    let mut secrets = Vec::from_iter(words.filter(|word| word.len() >= MIN_WORD_LENGTH));
    secrets.extend(
        printed["status"]["token"]
            .as_str()
            .filter(|it| !it.is_empty()),
    );
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    let stderr = (secrets.iter()).fold(stderr, |stderr, secret| stderr.replace(secret, HIDDEN));
    let message = format!("failed with {}: {stderr}", output.status);
    text::message(message.trim_end_matches([':', ' ']))
}
