//! Looks up the name `localhost`.
use guests::*;
use std::net::ToSocketAddrs;

guest!(|_| done(("localhost", 80).to_socket_addrs()?));
