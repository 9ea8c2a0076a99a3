//! Panics.
use guests::*;

guest!(|_| panic!("the walls came down"));
