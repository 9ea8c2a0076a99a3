//! Gives its variables, its arguments and its stdin.
use guests::*;

guest!(|_| {
    let variables: Value = std::env::vars().collect();
    Ok(
        json!({ "variables": variables, "arguments": std::env::args().count(), "stdin": std::io::read_to_string(std::io::stdin())? }),
    )
});
