//! Sends a datagram to the address `to`.
use guests::*;

guest!(|params| done(
    std::net::UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", text(&params, "to"))?
));
