//! Talking to a runner: the requests, the replies, and the client's side of both.

mod client;
mod protocol;
pub mod status;

pub use client::{Connection, Control};
pub use protocol::{Reply, Request, SOCKET_NAME, with_socket_path};
