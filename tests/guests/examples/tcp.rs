//! Connects a socket to the address `to`.
use guests::*;

guest!(|params| done(std::net::TcpStream::connect(text(&params, "to"))?));
