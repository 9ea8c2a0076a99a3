//! What one call has used of the model and of its reply.

use neo_protocol::{Failure, limits};

const BYTES_PER_TOKEN: u64 = 4;

#[derive(Default)]
pub struct CallUsage {
    model_requests: u64,
    model_bytes: u64,
    reply_bytes: usize,
}

impl CallUsage {
    pub fn spend_on_model(&mut self, requests: u64, bytes: usize) -> Result<(), Failure> {
        self.model_requests += requests;
        self.model_bytes += bytes as u64;
        let requests = limits::MODEL_REQUESTS;
        let tokens = limits::MODEL_TOKENS;
        if self.model_requests > requests || self.model_bytes > tokens * BYTES_PER_TOKEN {
            return Err(Failure::quota(format!(
                "one call may use {requests} model requests and {tokens} tokens at most"
            )));
        }
        Ok(())
    }

    pub fn spend_on_reply(&mut self, bytes: usize) -> Result<(), Failure> {
        self.reply_bytes += bytes;
        if self.reply_bytes > limits::OUTPUT_BYTES {
            return Err(Failure::quota(format!(
                "a reply may have {} at most",
                limits::size(limits::OUTPUT_BYTES)
            )));
        }
        Ok(())
    }
}
