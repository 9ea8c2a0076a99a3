//! What a day's work needs: a model that knows what it did, file tools, documents, and a terminal that shows the work.

mod context;
mod documents;
mod files;
mod messages;
mod pictures;

use crate::harness::*;

fn document(name: &str) -> Vec<u8> {
    std::fs::read(
        guests::repository()
            .join("tests/fixtures/documents")
            .join(name),
    )
    .unwrap()
}
