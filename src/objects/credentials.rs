//! Turns a kubeconfig's user into the fixed token or certificate that kube is given.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;

use super::kubeconfig::has_certificate;
use super::{credential_plugin, oidc};

/// A token file is read again this often, since its token may be rotated.
const FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

/// Replaces expiring credentials with their current value, and returns when to resolve them again.
/// `files` are the kubeconfig's.
pub(super) async fn resolve(
    user: &mut AuthInfo,
    files: &[PathBuf],
) -> Result<Option<Timestamp>, String> {
    let (provider, plugin) = (user.auth_provider.take(), user.exec.take());
    if let Some(path) = user.token_file.take() {
        match std::fs::read_to_string(&path) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(_) if user.token.is_some() => {}
            Err(error) => return Err(format!("cannot read its tokenFile {path}: {error}")),
        }
        return Ok(Some(Timestamp::now() + FILE_LIFETIME));
    }
    match (provider, plugin) {
        _ if user.token.is_some() || user.username.is_some() => Ok(None),
        (Some(provider), _) if provider.name == "oidc" => {
            let token = oidc::id_token(&provider.config, files).await;
            let (token, expiry) =
                token.map_err(|why| format!("its OIDC token cannot be refreshed: {why}"))?;
            user.token = Some(token.into());
            Ok(Some(expiry))
        }
        (Some(_), _) => {
            Err("its auth-provider is one that kubectl has dropped: use a credential plugin".into())
        }
        (None, Some(plugin)) if !has_certificate(user) => {
            let name = plugin.command.as_deref().unwrap_or_default();
            let expiry = credential_plugin::log_in(&plugin, user).await;
            expiry.map_err(|why| format!("its credential plugin {name} {why}"))
        }
        (None, _) => Ok(None),
    }
}
