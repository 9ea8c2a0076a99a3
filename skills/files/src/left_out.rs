//! What a listing or a search passed over, so that an empty answer means that there is nothing.

use std::fmt::Display;

use neo_sdk::Value;

const NAMED: usize = 30;

#[derive(Default)]
pub struct LeftOut {
    failed: Names,
    ignored: Names,
}

#[derive(Default)]
struct Names {
    first: Vec<String>,
    count: usize,
}

impl LeftOut {
    pub fn add(&mut self, path: &str, why: impl Display) {
        self.failed.add(|| format!("{path}: {why}"));
    }

    pub fn add_ignored(&mut self, path: &str) {
        self.ignored.add(|| path.to_owned());
    }

    /// How many could not be read.
    pub fn failures(&self) -> usize {
        self.failed.count
    }

    /// The output, with `left_out` and `ignored` where there are any.
    pub fn beside(self, mut output: Value) -> Value {
        for (key, Names { mut first, count }) in
            [("left_out", self.failed), ("ignored", self.ignored)]
        {
            first.extend((count > NAMED).then(|| format!("and {} more", count - NAMED)));
            if count > 0 {
                output[key] = first.into();
            }
        }
        output
    }
}

impl Names {
    fn add(&mut self, name: impl FnOnce() -> String) {
        self.count += 1;
        self.first.extend((self.count <= NAMED).then(name));
    }
}
