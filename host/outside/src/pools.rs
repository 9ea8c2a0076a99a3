//! One connection pool for each address rule, so that no call reuses a connection it could not have made.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::address::AddressRule;

/// Past this many rules, the pools start afresh.
const MAX_POOLS: usize = 64;
const IDLE_PER_HOST: usize = 8;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Looks up a host's addresses.
pub trait Resolver: Send + Sync {
    fn resolve(&self, name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
}

pub struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve(&self, name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        Box::pin(async move {
            Ok(tokio::net::lookup_host((name, 0))
                .await?
                .map(|found| found.ip())
                .collect())
        })
    }
}

pub struct Pools {
    /// One permit for each byte of a request's body, over all calls.
    pub(crate) uploads: tokio::sync::Semaphore,
    resolver: Arc<dyn Resolver>,
    clients: Mutex<HashMap<(AddressRule, bool), Client>>,
}

impl Pools {
    pub fn new(resolver: impl Resolver + 'static) -> Self {
        Self {
            resolver: Arc::new(resolver),
            clients: Mutex::default(),
            uploads: tokio::sync::Semaphore::new(neo_protocol::limits::HELD_UPLOAD_BYTES),
        }
    }

    pub(crate) fn client(&self, rule: AddressRule, https: bool) -> reqwest::Result<Client> {
        let key = (rule, https);
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let client = crate::client_builder(https)
            // A proxy would resolve the name itself, unchecked.
            .no_proxy()
            .dns_resolver(Filter {
                resolver: self.resolver.clone(),
                rule: key.0.clone(),
            })
            .pool_max_idle_per_host(IDLE_PER_HOST)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build()?;
        let mut clients = self.clients.lock();
        if clients.len() >= MAX_POOLS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

/// Hands the connector only addresses that pass, so the one checked is the one dialled.
struct Filter {
    resolver: Arc<dyn Resolver>,
    rule: AddressRule,
}

impl Resolve for Filter {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.resolver.resolve(name.as_str().to_owned());
        let rule = self.rule.clone();
        Box::pin(async move {
            let (passed, barred): (Vec<_>, Vec<_>) = found
                .await?
                .into_iter()
                .partition(|address| rule.check(*address).is_ok());
            if let ([], [first, ..]) = (passed.as_slice(), barred.as_slice()) {
                rule.check(*first)?;
            }
            Ok(Box::new(
                passed
                    .into_iter()
                    .map(|address| SocketAddr::new(address, 0)),
            ) as Addrs)
        })
    }
}
