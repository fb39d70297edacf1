//! AMQP's bytes in WebSocket messages. The library works on buffers here, never on the socket.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tungstenite::client::{ClientRequestBuilder, IntoClientRequest};
use tungstenite::error::{CapacityError, ProtocolError};
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::handshake::{HandshakeRole, MidHandshake};
use tungstenite::http::{HeaderValue, StatusCode, Uri, header};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientHandshake, HandshakeError, Message, ServerHandshake};

use crate::amqp::{MAX_FRAME_SIZE, Wire};
use crate::error::{Error, Result, error};

const SUBPROTOCOL: &str = "amqp";
const READ_BUFFER: usize = 16 << 10;
/// Some brokers put all that they have to send into one message.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Buffers {
    input: VecDeque<u8>,
    output: Vec<u8>,
}

/// Shared, because a handshake that fails drops its end with the refusal still to be sent.
#[derive(Clone, Default)]
struct Pipe(Arc<Mutex<Buffers>>);

impl Read for Pipe {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match self.0.lock().input.read(room)? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            count => Ok(count),
        }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Which web pages may connect. A browser lets any page try, from the visitor's own machine and
/// with the visitor's certificate.
#[derive(Clone, Copy)]
pub enum Origins {
    Loopback,
    SameHost,
    Any,
}

impl Origins {
    fn admit(self, request: &Request) -> bool {
        let host_in = |name| {
            let uri: Uri = request.headers().get(name)?.to_str().ok()?.parse().ok()?;
            Some(uri.host()?.trim_matches(['[', ']']).to_lowercase())
        };
        let is_loopback = |host: String| {
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        let origin = host_in(header::ORIGIN);
        match self {
            _ if !request.headers().contains_key(header::ORIGIN) => true,
            Self::Loopback => origin.is_some_and(is_loopback),
            Self::SameHost => origin.is_some() && origin == host_in(header::HOST),
            Self::Any => true,
        }
    }
}

impl Callback for Origins {
    fn on_request(
        self,
        request: &Request,
        mut answer: Response,
    ) -> Result<Response, ErrorResponse> {
        let lists = request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL);
        let lists = lists.iter().filter_map(|list| list.to_str().ok());
        let mut asked = lists.flat_map(|list| list.split(',')).map(str::trim);
        let (status, cause) = if !self.admit(request) {
            (
                StatusCode::FORBIDDEN,
                "pages of this origin may not connect",
            )
        } else if !asked.any(|name| name == SUBPROTOCOL) {
            (StatusCode::BAD_REQUEST, "the subprotocol must be amqp")
        } else {
            let chosen = HeaderValue::from_static(SUBPROTOCOL);
            (answer.headers_mut()).insert(header::SEC_WEBSOCKET_PROTOCOL, chosen);
            return Ok(answer);
        };
        let mut refusal = ErrorResponse::new(Some(cause.into()));
        *refusal.status_mut() = status;
        Err(refusal)
    }
}

enum Stage {
    Asking(MidHandshake<ClientHandshake<Pipe>>),
    Answering(MidHandshake<ServerHandshake<Pipe, Origins>>),
    Open(tungstenite::WebSocket<Pipe>),
    Failed,
}

/// One end of a WebSocket.
pub struct WebSocket {
    pipe: Pipe,
    stage: Stage,
}

fn config() -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER);
    Some(config.write_buffer_size(0))
}

impl WebSocket {
    pub fn client(url: &str) -> Result<Self> {
        let pipe = Pipe::default();
        let malformed = |cause| error!(InvalidArgument, "malformed URL: {cause}");
        let request = ClientRequestBuilder::new(url.parse().map_err(malformed)?);
        let request = request.with_sub_protocol(SUBPROTOCOL).into_client_request();
        let asking = request.and_then(|it| ClientHandshake::start(pipe.clone(), it, config()));
        let stage = resume(asking.map_err(failure)?, Stage::Asking, |(open, _)| open)?;
        Ok(Self { pipe, stage })
    }

    pub fn server(origins: Origins) -> Self {
        let pipe = Pipe::default();
        let stage = Stage::Answering(ServerHandshake::start(pipe.clone(), origins, config()));
        Self { pipe, stage }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open(_))
    }

    /// Takes bytes from the peer, and gives `wire` every message that they complete.
    pub(super) fn unwrap(&mut self, bytes: &[u8], wire: &mut Wire) -> Result<()> {
        self.pipe.0.lock().input.extend(bytes);
        if !self.is_open() {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Failed) {
                Stage::Asking(asking) => resume(asking, Stage::Asking, |(open, _)| open)?,
                Stage::Answering(answering) => resume(answering, Stage::Answering, |open| open)?,
                stage => stage,
            };
        }
        let Stage::Open(socket) = &mut self.stage else {
            return Ok(());
        };
        let limit = match wire.is_logged_in() {
            true => Some(MAX_MESSAGE_BYTES),
            false => Some(MAX_FRAME_SIZE as usize),
        };
        socket.set_config(|it| (it.max_message_size, it.max_frame_size) = (limit, limit));
        loop {
            match socket.read() {
                Ok(Message::Binary(bytes)) => wire.append(&bytes),
                Ok(Message::Text(_)) => {
                    return Err(error!(Protocol, "the peer sent WebSocket text, not AMQP"));
                }
                Ok(Message::Close(_)) => return Err(wire.ended()),
                Ok(_) => {}
                // The pipe has run dry.
                Err(tungstenite::Error::Io(_)) => return Ok(()),
                Err(cause) => return Err(failure(cause)),
            }
        }
    }

    /// Makes one message of `bytes`.
    pub(super) fn wrap(&mut self, bytes: Vec<u8>) -> Result<()> {
        match &mut self.stage {
            Stage::Open(socket) => socket.send(Message::binary(bytes)).map_err(failure),
            _ => Err(error!(Connection, "the WebSocket is not open")),
        }
    }

    pub(super) fn close(&mut self) {
        if let Stage::Open(socket) = &mut self.stage {
            // It fails only when it is closed already.
            let _ = socket.close(None);
        }
    }

    /// What is to be sent to the peer.
    pub(super) fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.pipe.0.lock().output)
    }
}

fn resume<Role: HandshakeRole>(
    handshake: MidHandshake<Role>,
    unfinished: fn(MidHandshake<Role>) -> Stage,
    socket: fn(Role::FinalResult) -> tungstenite::WebSocket<Pipe>,
) -> Result<Stage> {
    match handshake.handshake() {
        Ok(result) => Ok(Stage::Open(socket(result))),
        Err(HandshakeError::Interrupted(handshake)) => Ok(unfinished(handshake)),
        Err(HandshakeError::Failure(cause)) => Err(failure(cause)),
    }
}

#[cold]
fn failure(cause: tungstenite::Error) -> Error {
    match cause {
        tungstenite::Error::Http(answer) => {
            let cause = format!("WebSocket was refused with HTTP {}", answer.status());
            match answer.status() {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => error!(Unauthorized, "{cause}"),
                status if status.is_redirection() => {
                    error!(Connection, "{cause}, and no redirect is followed")
                }
                _ => error!(Connection, "{cause}"),
            }
        }
        tungstenite::Error::Protocol(ProtocolError::HttparseError(_)) => {
            error!(Protocol, "the peer does not speak WebSocket on this port")
        }
        tungstenite::Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) => {
            error!(
                Protocol,
                "a WebSocket message is past the limit of {max_size} bytes"
            )
        }
        cause => error!(Protocol, "WebSocket failed: {cause}"),
    }
}
