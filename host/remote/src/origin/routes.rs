//! Hands each message from a worker to the call or the attempt that it is for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_nats::Message;
use neo_protocol::{Failure, limits, random_hex};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::broker::ASKS;

#[derive(Default)]
pub struct Routes {
    pub prefix: String,
    open: Mutex<HashMap<String, mpsc::Sender<Message>>>,
    arrivals: AtomicU64,
    /// Each must be answered: a worker takes silence to mean that this whole process is suspended.
    unread: Mutex<Vec<Message>>,
    has_unread: Notify,
}

/// A subject that nobody can guess. Once it is dropped, whoever writes to it is told that the call is gone.
pub struct ReplySubject {
    pub subject: String,
    messages: mpsc::Receiver<Message>,
    routes: Arc<Routes>,
}

impl Routes {
    pub fn new() -> Result<Arc<Self>, Failure> {
        Ok(Arc::new(Self {
            prefix: format!("{ASKS}.{}", random_hex::<8>()?),
            ..Self::default()
        }))
    }

    pub fn open(self: &Arc<Self>) -> Result<ReplySubject, Failure> {
        let subject = format!("{}.{}", self.prefix, random_hex::<16>()?);
        let (sender, messages) = mpsc::channel(limits::HANDLES);
        self.open.lock().insert(subject.clone(), sender);
        Ok(ReplySubject {
            subject,
            messages,
            routes: self.clone(),
        })
    }

    pub fn deliver(&self, message: Message) {
        self.arrivals.fetch_add(1, Ordering::Relaxed);
        let stray = match self.open.lock().get(message.subject.as_str()) {
            Some(route) => route
                .try_send(message)
                .err()
                .map(mpsc::error::TrySendError::into_inner),
            None => Some(message),
        };
        if let Some(stray) = stray {
            self.leave_unread(stray);
        }
    }

    /// How many messages have come so far.
    pub fn arrivals(&self) -> u64 {
        self.arrivals.load(Ordering::Relaxed)
    }

    /// Waits for messages that no call will read.
    pub async fn unread(&self) -> Vec<Message> {
        self.has_unread.notified().await;
        std::mem::take(&mut self.unread.lock())
    }

    fn leave_unread(&self, message: Message) {
        self.unread.lock().push(message);
        self.has_unread.notify_one();
    }
}

impl ReplySubject {
    pub async fn next(&mut self) -> Message {
        match self.messages.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }
}

impl Drop for ReplySubject {
    fn drop(&mut self) {
        self.routes.open.lock().remove(&self.subject);
        while let Ok(message) = self.messages.try_recv() {
            self.routes.leave_unread(message);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn what_comes_just_before_or_after_a_call_ends_is_handed_back() {
        let routes = Routes::new().unwrap();
        let route = routes.open().unwrap();
        let claim = Message {
            subject: route.subject.clone().into(),
            reply: None,
            payload: Default::default(),
            headers: None,
            status: None,
            description: None,
            length: 0,
        };
        routes.deliver(claim.clone());
        assert!(routes.unread().now_or_never().is_none());
        drop(route);
        routes.deliver(claim);
        assert_eq!(routes.unread().now_or_never().unwrap().len(), 2);
    }
}
