//! Hands each message from a worker to the call or the attempt that it is for.

use std::collections::HashMap;
use std::sync::Arc;

use async_nats::Message;
use neo_protocol::{Failure, limits, random_hex};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::broker::ASKS;

#[derive(Clone)]
pub struct Routes {
    pub prefix: String,
    open: Arc<Mutex<HashMap<String, mpsc::Sender<Message>>>>,
}

/// A subject that nobody can guess. Once it is dropped, whoever writes to it is told that the call is gone.
pub struct Route {
    pub subject: String,
    messages: mpsc::Receiver<Message>,
    routes: Routes,
}

impl Routes {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self {
            prefix: format!("{ASKS}.{}", random_hex::<8>()?),
            open: Arc::default(),
        })
    }

    pub fn open(&self) -> Result<Route, Failure> {
        let subject = format!("{}.{}", self.prefix, random_hex::<16>()?);
        let (sender, messages) = mpsc::channel(limits::HANDLES);
        self.open.lock().insert(subject.clone(), sender);
        Ok(Route {
            subject,
            messages,
            routes: self.clone(),
        })
    }

    /// Gives back one that nothing takes.
    pub fn deliver(&self, message: Message) -> Option<Message> {
        match self.open.lock().get(message.subject.as_str()) {
            Some(route) => route
                .try_send(message)
                .err()
                .map(mpsc::error::TrySendError::into_inner),
            None => Some(message),
        }
    }
}

impl Route {
    pub async fn next(&mut self) -> Message {
        match self.messages.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }

    /// Closes it, and gives what nobody has read.
    pub fn close(&mut self) -> Vec<Message> {
        self.messages.close();
        std::iter::from_fn(|| self.messages.try_recv().ok()).collect()
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.routes.open.lock().remove(&self.subject);
    }
}
