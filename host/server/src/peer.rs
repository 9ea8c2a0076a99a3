//! Which user of this machine is at the other end of a connection.

use std::io;
use std::net::SocketAddr;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Peer {
    /// False where the system cannot tell.
    pub is_our_user: bool,
}

pub(crate) struct PeerListener(pub TcpListener);

impl Listener for PeerListener {
    type Io = TcpStream;
    type Addr = Peer;

    async fn accept(&mut self) -> (TcpStream, Peer) {
        let (stream, remote) = Listener::accept(&mut self.0).await;
        // Events are small, and must not wait for more to join them.
        let _ = stream.set_nodelay(true);
        let user = stream
            .local_addr()
            .ok()
            .and_then(|local| user_of(remote, local));
        (
            stream,
            Peer {
                is_our_user: user == Some(rustix::process::geteuid().as_raw()),
            },
        )
    }

    fn local_addr(&self) -> io::Result<Peer> {
        Ok(Peer { is_our_user: true })
    }
}

impl Connected<IncomingStream<'_, PeerListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, PeerListener>) -> Self {
        *stream.remote_addr()
    }
}

/// The owner of the socket that is connected from `client` to `server`, as the kernel's sock_diag tells it.
#[cfg(target_os = "linux")]
fn user_of(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
    use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
    use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

    let from = client.ip().to_canonical();
    let to = server.ip().to_canonical();
    let socket_id = SocketId {
        source_port: client.port(),
        destination_port: server.port(),
        source_address: from,
        destination_address: to,
        interface_id: 0,
        // Any socket with these addresses.
        cookie: [u8::MAX; 8],
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if from.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = [0; 4096];
    request.serialize(&mut bytes[..request.buffer_len()]);

    let family = AddressFamily::NETLINK;
    let kind = SocketType::DGRAM;
    let kernel =
        rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))
            .ok()?;
    rustix::net::send(&kernel, &bytes[..request.buffer_len()], SendFlags::empty()).ok()?;
    let (length, _) = rustix::net::recv(&kernel, &mut bytes, RecvFlags::DONTWAIT).ok()?;
    let answer = NetlinkMessage::<SockDiagMessage>::deserialize(&bytes[..length]).ok()?;
    let NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) = answer.payload else {
        return None;
    };
    // A socket that its process has closed has no inode, and reads as root's. The kernel may also
    // answer with a listener on the client's port.
    let is_the_client =
        found.header.inode != 0 && found.header.socket_id.destination_port == server.port();
    is_the_client.then_some(found.header.uid)
}

#[cfg(not(target_os = "linux"))]
fn user_of(_: SocketAddr, _: SocketAddr) -> Option<u32> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::user_of;

    #[test]
    fn a_client_has_a_user_only_while_its_socket_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let (_accepted, address) = listener.accept().unwrap();
        assert_eq!(
            user_of(address, server),
            Some(rustix::process::geteuid().as_raw())
        );
        drop(client);
        assert_eq!(user_of(address, server), None);
    }
}
