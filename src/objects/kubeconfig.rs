//! Reads kubeconfig files as kubectl does, and picks one context's cluster and user.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Kubeconfig};

/// The files that kubectl would read. Of those that nobody named, the absent ones are passed over.
pub(super) fn files(named: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = named {
        return vec![path.to_owned()];
    }
    let mut paths = match std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty()) {
        Some(listed) => Vec::from_iter(std::env::split_paths(&listed)),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    paths.retain(|path| path.exists());
    paths
}

pub(super) struct Context {
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
    pub(super) namespace: Option<String>,
}

impl Context {
    /// The first file to define a name, or a current context, wins.
    pub(super) fn read(files: &[PathBuf], name: Option<&str>) -> Result<Context, String> {
        let read = |path| Kubeconfig::read_from(path).map_err(|error| first_line(&error));
        let configs = files.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let current = || (configs.iter()).find_map(|it| given(&it.current_context));
        let name = name.or_else(current);
        let name = name.ok_or("the kubeconfig has no current context: give --context")?;
        let context = (configs.iter().flat_map(|it| &it.contexts)).find(|it| it.name == name);
        let context = (context.and_then(|it| it.context.as_ref()))
            .ok_or_else(|| format!("the kubeconfig has no context {name:?}"))?;
        let mut cluster = (configs.iter().flat_map(|it| &it.clusters))
            .find(|it| it.name == context.cluster)
            .and_then(|it| it.cluster.clone())
            .ok_or_else(|| format!("the kubeconfig has no cluster {:?}", context.cluster))?;
        let user = (configs.iter().flat_map(|it| &it.auth_infos))
            .find(|it| context.user.as_ref() == Some(&it.name))
            .and_then(|it| it.auth_info.clone());
        let mut user = user.unwrap_or_default();
        for path in [
            &mut cluster.certificate_authority,
            &mut user.client_certificate,
            &mut user.client_key,
            &mut user.token_file,
        ] {
            // kube resolves an empty path to the kubeconfig's folder.
            path.take_if(|it| it.is_empty() || it.ends_with('/'));
        }
        Ok(Context {
            cluster,
            user,
            namespace: given(&context.namespace).map(String::from),
        })
    }
}

pub(super) fn has_certificate(user: &AuthInfo) -> bool {
    (given(&user.client_certificate).or(given(&user.client_certificate_data))).is_some()
}

/// kubectl writes a field that is not set as `""`.
pub(super) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|it| !it.is_empty())
}

/// Further lines quote the kubeconfig, credentials and all.
pub(super) fn first_line(error: &dyn std::error::Error) -> String {
    let text = error.to_string();
    text.lines().next().unwrap_or_default().to_owned()
}
