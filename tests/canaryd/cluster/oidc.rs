//! A kubeconfig's `oidc` auth-provider.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::front::front;
use super::kubeconfigs::Workstation;
use crate::support::pki::Issued;
use crate::support::web::{Web, tls_config};

/// It takes each refresh token once, as Dex does.
struct Provider {
    web: Web,
    root: Issued,
    refreshes: Arc<AtomicUsize>,
}

impl Provider {
    /// Its ID token is that of a service account, which the API server takes as it is.
    fn start(it: &Workstation) -> Provider {
        for line in [
            "create serviceaccount ada",
            "create clusterrolebinding ada --clusterrole=cluster-admin --serviceaccount=default:ada",
        ] {
            it.cluster.kubectl_line(line);
        }
        let id_token = it
            .cluster
            .kubectl_line("create token ada")
            .trim()
            .to_owned();
        Provider::giving(id_token)
    }

    fn giving(id_token: String) -> Provider {
        let refreshes = Arc::new(AtomicUsize::new(0));
        let count = refreshes.clone();
        let refresh = move |form: String| async move {
            let expected = format!("refresh_token=swordfish-{}", count.load(Ordering::SeqCst));
            if !form.contains(&expected) {
                return (StatusCode::BAD_REQUEST, Json(json!({"error": form})));
            }
            let next = format!("swordfish-{}", count.fetch_add(1, Ordering::SeqCst) + 1);
            let tokens = json!({"access_token": "a", "id_token": id_token, "refresh_token": next});
            (StatusCode::OK, Json(tokens))
        };
        let discovery = async |uri: http::Uri, headers: HeaderMap| {
            let host = uri.authority().map(|it| it.as_str());
            let host = host.unwrap_or_else(|| headers["host"].to_str().unwrap());
            Json(json!({"token_endpoint": format!("https://{host}/dex/token")}))
        };
        let routes = Router::new()
            .route("/dex/.well-known/openid-configuration", get(discovery))
            .route("/dex/token", post(refresh));
        let root = Issued::root("Root");
        let web = Web::https(routes, &root.issue(&["127.0.0.1"]));
        Provider {
            web,
            root,
            refreshes,
        }
    }

    /// One whose ID token ran out long ago.
    fn user(&self, refresh_token: &str) -> Value {
        json!({"auth-provider": {"name": "oidc", "config": {
            "idp-issuer-url": self.web.url("/dex/"),
            "idp-certificate-authority-data": BASE64_STANDARD.encode(&self.root.pem),
            "client-id": "kubectl",
            "id-token": expired_token(),
            "refresh-token": refresh_token,
        }}})
    }
}

fn expired_token() -> String {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000}"#);
    format!("e30.{claims}.swordfish")
}

#[test]
fn a_token_is_refreshed_once_and_kubectl_stays_logged_in() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let provider = Provider::start(&it);
    it.configure(json!({}), provider.user("swordfish-0"));
    let config = || std::fs::read_to_string(it.folder.path("config")).unwrap();
    it.folder.write("config", format!("# Mine\n{}", config()));
    it.run(&[]).assert_ok();
    assert!(config().starts_with("# Mine\n") && config().contains("refresh-token: swordfish-1\n"));
    it.assert_both_connect(&[]);
    assert_eq!(provider.refreshes.load(Ordering::SeqCst), 1);
    assert!(
        provider.web.requests()[1]
            .body
            .contains("client_id=kubectl")
    );

    let mut user = provider.user("swordfish-1");
    let settings = user["auth-provider"]["config"].as_object_mut().unwrap();
    settings.remove("id-token");
    settings.insert("client-secret".into(), "trout".into());
    it.configure(json!({}), user);
    it.assert_both_connect(&[]);
    let basic = format!("Basic {}", BASE64_STANDARD.encode("kubectl:trout"));
    assert_eq!(
        provider.web.requests()[3].header("authorization"),
        Some(&*basic)
    );
}

#[test]
fn a_refusal_or_an_unknown_authority_is_named_without_the_token() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let mut provider = Provider::start(&it);
    it.configure(json!({}), provider.user("swordfish-9"));
    let report = it.run(&[]);
    report.assert_failed(
        "find",
        "unavailable",
        "answered 400 Bad Request: log in again",
    );
    assert!(!report.0.to_string().contains("swordfish"));

    provider.root = Issued::root("Other");
    it.configure(json!({}), provider.user("swordfish-0"));
    it.run(&[])
        .assert_failed("find", "unavailable", "cannot reach the provider");
    assert_eq!(provider.refreshes.load(Ordering::SeqCst), 0);
}

#[test]
fn a_rotated_token_is_remembered_when_the_kubeconfig_is_read_only() {
    let Some(it) = Workstation::start() else {
        return;
    };
    // Each request then needs a refresh, and only a server that judges no token will answer it.
    let provider = Provider::giving(expired_token());
    let tls = tls_config(&provider.root.issue(&["127.0.0.1"]), None);
    let server = front(&it.cluster, Some(tls), |_| None);
    it.folder.write("server.crt", &provider.root.pem);
    it.configure(
        json!({"server": server.url("")}),
        provider.user("swordfish-0"),
    );
    let config = it.folder.path("config");
    std::fs::set_permissions(&config, PermissionsExt::from_mode(0o400)).unwrap();
    it.run(&[]).assert_ok();
    assert!(provider.refreshes.load(Ordering::SeqCst) > 1);
    assert!(
        std::fs::read_to_string(config)
            .unwrap()
            .contains("swordfish-0")
    );
}
