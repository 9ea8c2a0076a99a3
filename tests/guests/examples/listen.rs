//! Listens on loopback.
use guests::*;

guest!(|_| done(std::net::TcpListener::bind("127.0.0.1:0")?));
