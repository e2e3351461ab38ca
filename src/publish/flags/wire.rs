//! The messages of `flagd.sync.v1`, in gRPC's frames.
//!
//! They are framed here because a gRPC server would encode and buffer a copy for every client.

use bytes::{BufMut, Bytes};
use prost::Message;
use tonic::Status;

/// `SyncFlagsRequest` and `FetchAllFlagsRequest`.
#[derive(Message)]
pub(super) struct Request {
    #[prost(string, tag = "2")]
    pub(super) selector: String,
}

/// `SyncFlagsResponse` and `FetchAllFlagsResponse`.
#[derive(Message)]
struct Flags {
    #[prost(string, tag = "1")]
    flag_configuration: String,
}

/// `GetMetadataResponse`.
#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = "2")]
    metadata: Option<()>,
}

impl Request {
    pub(super) fn read(body: &[u8]) -> Result<Request, Status> {
        match body.split_first_chunk() {
            Some((&[0, a, b, c, d], message))
                if u32::try_from(message.len()) == Ok(u32::from_be_bytes([a, b, c, d])) =>
            {
                Request::decode(message)
                    .map_err(|error| Status::invalid_argument(error.to_string()))
            }
            Some(([1, ..], _)) => Err(Status::unimplemented("requests cannot be compressed")),
            _ => Err(Status::invalid_argument(
                "the request is not one whole gRPC message",
            )),
        }
    }
}

pub(super) fn flags(flag_configuration: String) -> Bytes {
    frame(&Flags { flag_configuration })
}

/// The field is present but empty, because the Python provider's sync thread dies without it.
pub(super) fn no_metadata() -> Bytes {
    frame(&Metadata { metadata: Some(()) })
}

fn frame(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(5 + length);
    frame.put_u8(0);
    frame.put_u32(u32::try_from(length).unwrap_or(u32::MAX));
    frame.extend(message.encode_to_vec());
    frame.into()
}
