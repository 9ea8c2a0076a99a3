//! A component that knows nothing of Neo.

wit_bindgen::generate!({ path: "wit/foreign.wit" });

use exports::example::foreign::{counters, shapes};

struct Foreign;

impl Guest for Foreign {
    fn add_up(first: u8, second: Option<u8>) -> Result<u8, String> {
        first
            .checked_add(second.unwrap_or(1))
            .ok_or_else(|| "it overflows".into())
    }

    fn divide(a: f64, b: f64) -> f64 {
        a / b
    }

    fn save(path: String) {
        std::fs::write(path, "saved").unwrap();
    }
}

impl shapes::Guest for Foreign {
    fn reflect(value: shapes::Everything) -> shapes::Everything {
        value
    }

    fn name() -> String {
        "shapes".into()
    }
}

impl counters::Guest for Foreign {
    type Counter = Self;

    fn peek(_: counters::CounterBorrow<'_>) -> u32 {
        0
    }

    fn name() -> String {
        "counters".into()
    }
}

impl counters::GuestCounter for Foreign {
    fn new() -> Self {
        Self
    }
}

export!(Foreign);
