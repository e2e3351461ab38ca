//! The demo's fleet: a gRPC store in each region, and the presets and clusters that name them.

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic_health::ServingStatus;
use tonic_health::server::health_reporter;

use super::{ANY_PORT, Fallible, web};

const REGIONS: [(&str, ServingStatus); 3] = [
    ("asia", ServingStatus::NotServing),
    ("europe", ServingStatus::Serving),
    ("pacific", ServingStatus::Serving),
];

/// Starts the stores, and gives the documents.
pub(super) async fn start(servers: &mut JoinSet<()>) -> Fallible<String> {
    let mut documents = include_str!("fleet.yaml").to_owned();
    for (region, status) in REGIONS {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let port = listener.local_addr()?.port();
        documents += &format!(
            "---\nkind: TargetCluster\nmetadata: {{name: {region}, labels: {{runs: store, port: \"{port}\"}}}}\n"
        );
        let (reporter, service) = health_reporter();
        reporter.set_service_status("", status).await;
        servers.spawn(web::serve(
            listener,
            None,
            Router::new().fallback_service(service),
        ));
    }
    Ok(documents)
}
