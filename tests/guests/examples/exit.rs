//! Exits instead of returning.
use guests::*;

guest!(|_| std::process::exit(1));
