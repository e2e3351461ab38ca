//! A client of the flag sync service, and a dependency whose health a test decides.

use std::time::Duration;

use axum::Router;
use bytes::{Buf, BytesMut};
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use prost::Message;
use serde_json::Value;
use tokio::sync::watch;

use super::web::Web;
use super::{eventually, runtime};

/// Answers every request with the status that it was last given.
pub struct Dependency {
    pub web: Web,
    status: watch::Sender<Option<u16>>,
}

impl Dependency {
    pub fn up() -> Dependency {
        let (status, current) = watch::channel(Some(200));
        let web = Web::http(Router::new().fallback(move || async move {
            let mut current = current.clone();
            let status = current.wait_for(Option::is_some).await;
            let status = status.ok().and_then(|status| *status);
            StatusCode::from_u16(status.unwrap_or(500)).unwrap()
        }));
        Dependency { web, status }
    }

    pub fn answer(&self, status: u16) {
        self.status.send_replace(Some(status));
    }

    /// Keeps requests waiting until the next `answer`.
    pub fn hang(&self) {
        self.status.send_replace(None);
    }

    pub fn await_requests(&self, in_all: usize) {
        eventually("more requests", || match self.web.requests().len() {
            count if count >= in_all => Ok(()),
            count => Err(count.to_string()),
        });
    }

    /// A Canary that asks it every second, and then has the further `steps`.
    pub fn canary(&self, namespace: &str, name: &str, steps: &str) -> String {
        let url = self.web.url("/");
        format!(
            "---
apiVersion: canaryd.dev/v1
kind: Canary
metadata: {{namespace: {namespace}, name: {name}}}
spec:
  schedule: '@every 1s'
  steps: [{{name: get, timeout: 80s, http: {{url: '{url}'}}}}, {steps}]
"
        )
    }
}

/// A step that publishes this YAML as a flag, with a comma for the next.
pub fn flag_step(name: &str, value: &str) -> String {
    format!("{{name: {name}, config: {{flag: true, value: {value}}}}}, ")
}

#[derive(Message)]
struct Request {
    #[prost(string, tag = "1")]
    provider_id: String,
    #[prost(string, tag = "2")]
    selector: String,
}

#[derive(Message)]
struct Response {
    #[prost(string, tag = "1")]
    flag_configuration: String,
}

/// A connection of its own to the service.
pub struct Client {
    pub http: reqwest::Client,
    pub origin: String,
}

impl Client {
    pub fn to(port: u16) -> Client {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .http2_prior_knowledge()
            .http2_initial_stream_window_size(64 << 10);
        Client {
            http: http.build().unwrap(),
            origin: format!("http://127.0.0.1:{port}"),
        }
    }

    pub fn request(&self, method: &str, selector: &str) -> reqwest::RequestBuilder {
        let (provider_id, selector) = ("tests".into(), selector.into());
        let message = Request {
            provider_id,
            selector,
        };
        let length = u32::try_from(message.encoded_len()).unwrap().to_be_bytes();
        let url = format!("{}/flagd.sync.v1.FlagSyncService/{method}", self.origin);
        (self.http.post(url))
            .header("content-type", "application/grpc")
            .body([&[0], &length[..], &message.encode_to_vec()].concat())
    }

    pub fn sync(&self, selector: &str) -> Call {
        Call::start(self.request("SyncFlags", selector))
    }

    pub fn fetch(&self, selector: &str) -> Flags {
        let mut call = Call::start(self.request("FetchAllFlags", selector));
        let flags = call.receive();
        assert_eq!(call.status().code(), tonic::Code::Ok);
        flags
    }
}

pub struct Call {
    body: reqwest::Body,
    unread: BytesMut,
    /// The headers, and then the trailers.
    metadata: HeaderMap,
}

impl Call {
    pub fn start(request: reqwest::RequestBuilder) -> Call {
        let response = patiently(async { request.send().await }).unwrap();
        let (parts, body) = http::Response::from(response).into_parts();
        Call {
            body,
            unread: BytesMut::new(),
            metadata: parts.headers,
        }
    }

    /// The next message, undecoded. None at the end of the call.
    pub async fn message(&mut self) -> Option<BytesMut> {
        loop {
            if let Some(mut length) = self.unread.get(1..5) {
                let end = 5 + length.get_u32() as usize;
                if self.unread.len() >= end {
                    return Some(self.unread.split_to(end).split_off(5));
                }
            }
            match self.body.frame().await?.unwrap().into_data() {
                Ok(data) => self.unread.extend_from_slice(&data),
                Err(frame) => self.metadata = frame.into_trailers().unwrap(),
            }
        }
    }

    pub fn receive(&mut self) -> Flags {
        match patiently(self.message()) {
            Some(message) => Flags::decode(&message),
            None => panic!("the call ended: {:?}", self.metadata),
        }
    }

    /// Waits for the end of the call or of its connection.
    pub fn await_end(mut self) {
        patiently(async { while let Some(Ok(_)) = self.body.frame().await {} });
    }

    /// How it ends, which must be with no further message.
    pub fn status(mut self) -> tonic::Status {
        assert_eq!(patiently(self.message()), None);
        tonic::Status::from_header_map(&self.metadata).unwrap()
    }
}

fn patiently<T>(future: impl Future<Output = T>) -> T {
    let limited = async { tokio::time::timeout(Duration::from_secs(90), future).await };
    runtime().block_on(limited).expect("the service is silent")
}

/// The value of each flag, by its key.
#[derive(Debug)]
pub struct Flags(pub Value);

impl Flags {
    pub fn decode(message: &[u8]) -> Flags {
        let text = Response::decode(message).unwrap().flag_configuration;
        let document: Value = serde_json::from_str(&text).unwrap();
        let flags = document["flags"].as_object().unwrap().iter();
        let written = text.matches("defaultVariant").count();
        assert_eq!(written, flags.len(), "a flag is there twice");
        let values = flags.map(|(key, flag)| {
            let variant = flag["defaultVariant"].as_str().unwrap();
            (key.clone(), flag["variants"][variant].clone())
        });
        Flags(values.collect())
    }

    pub fn keys(&self) -> Vec<&str> {
        let keys = self.0.as_object().unwrap().keys();
        keys.map(String::as_str).collect()
    }
}
