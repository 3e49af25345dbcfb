//! The forwarder joins ports on the container's loopback to the host's sockets, its only way out.
//!
//! It is one thread however many connections there are, as threads count against the process limit.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;

use crate::channel::CHUNK_BYTES;
use crate::protocol::SOCKETS;
use crate::sys::{self, Poll};

const PORTS: [(&str, u16); 2] = [("proxy.sock", 3128), ("gateway.sock", 3129)];
/// Further connections wait.
const CONNECTIONS: usize = 256;

pub fn start() -> io::Result<()> {
    let mut routes = Vec::new();
    for (name, port) in PORTS {
        let socket = Path::new(SOCKETS).join(name);
        if socket.exists() {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            routes.push((listener, socket));
        }
    }
    if !routes.is_empty() {
        thread::Builder::new().spawn(move || forward(&routes))?;
    }
    Ok(())
}

fn forward(routes: &[(TcpListener, PathBuf)]) {
    let mut connections = Vec::<Connection>::new();
    loop {
        let mut files = Vec::new();
        for Connection {
            client,
            host,
            up,
            down,
        } in &connections
        {
            files.extend(up.awaited(client, host));
            files.extend(down.awaited(host, client));
        }
        let open = if connections.len() < CONNECTIONS {
            routes
        } else {
            &[]
        };
        files.extend(open.iter().map(|(listener, _)| Poll::readable(listener)));
        sys::poll(&mut files, None);

        for (listener, socket) in open {
            connections.extend(Connection::accept(listener, socket));
        }
        connections.retain_mut(Connection::advance);
    }
}

struct Connection {
    client: TcpStream,
    host: UnixStream,
    up: Flow,
    down: Flow,
}

impl Connection {
    fn accept(listener: &TcpListener, socket: &Path) -> io::Result<Self> {
        let (client, _) = listener.accept()?;
        let host = UnixStream::connect(socket)?;
        client.set_nodelay(true)?;
        client.set_nonblocking(true)?;
        host.set_nonblocking(true)?;
        let (up, down) = Default::default();
        Ok(Self {
            client,
            host,
            up,
            down,
        })
    }

    /// The result is false when both directions have ended.
    fn advance(&mut self) -> bool {
        if self.up.advance(&self.client, &self.host) {
            let _ = self.host.shutdown(Shutdown::Write);
        }
        if self.down.advance(&self.host, &self.client) {
            let _ = self.client.shutdown(Shutdown::Write);
        }
        !(self.up.has_ended && self.down.has_ended)
    }
}

/// A flow is one direction of a connection.
#[derive(Default)]
struct Flow {
    unsent: Vec<u8>,
    has_ended: bool,
}

impl Flow {
    fn awaited(&self, from: &impl AsRawFd, to: &impl AsRawFd) -> Option<Poll> {
        (!self.has_ended).then(|| match self.unsent.is_empty() {
            true => Poll::readable(from),
            false => Poll::writable(to),
        })
    }

    /// This moves what it can without waiting, and returns true if the flow has just ended.
    fn advance(&mut self, mut from: impl Read, mut to: impl Write) -> bool {
        if self.has_ended {
            return false;
        }
        let mut step = || {
            if self.unsent.is_empty() {
                let mut chunk = [0; CHUNK_BYTES];
                match from.read(&mut chunk)? {
                    0 => return Err(ErrorKind::UnexpectedEof.into()),
                    count => self.unsent.extend(&chunk[..count]),
                }
            }
            let count = to.write(&self.unsent)?;
            self.unsent.drain(..count);
            io::Result::Ok(())
        };
        self.has_ended = step().is_err_and(|error| error.kind() != ErrorKind::WouldBlock);
        self.has_ended
    }
}
