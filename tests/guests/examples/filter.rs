//! A WASI command. It writes `stdout` as many `times` as it is told, and exits with `status`.

use std::io::Write;

fn main() {
    let params: guests::Value = neo_sdk::serde_json::from_reader(std::io::stdin().lock()).unwrap();
    eprintln!("a line of log");
    let output = guests::text(&params, "stdout").repeat(guests::number(&params, "times").max(1));
    std::io::stdout().write_all(output.as_bytes()).unwrap();
    std::process::exit(guests::number(&params, "status") as i32);
}
