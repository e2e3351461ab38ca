//! tonic-health's server on loopback. It stops when it is dropped.
//!
//! ```text
//! let server = Grpc::plain();          // the server as a whole, "", starts out SERVING
//! server.set("shop.Cart", false);      // NOT_SERVING
//! format!("grpc: {{address: '{}'}}", server.web.address)
//! ```

use axum::Router;
use rustls::ServerConfig;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

use super::runtime;
use super::web::Web;

pub struct Grpc {
    pub web: Web,
    reporter: HealthReporter,
}

impl Grpc {
    pub fn plain() -> Grpc {
        Grpc::at("127.0.0.1:0", None)
    }

    /// `web::tls_config` makes `tls`.
    pub fn at(address: &str, tls: Option<ServerConfig>) -> Grpc {
        let (reporter, service) = health_reporter();
        let web = Web::at(address, Router::new().fallback_service(service), tls);
        Grpc { web, reporter }
    }

    pub fn set(&self, service: &str, is_serving: bool) {
        let status = match is_serving {
            true => ServingStatus::Serving,
            false => ServingStatus::NotServing,
        };
        runtime().block_on(self.reporter.set_service_status(service, status));
    }
}
