//! Address rules with an injected resolver. The only address ever dialled is a listener on loopback.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use neo_policy::host_api::HttpHost;
use neo_policy::sandbox::CallEnv;
use neo_policy::{ConsentState, Grant, Manifest, Mode, PolicyContext, Profile};
use neo_protocol::{Failure, FailureKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::{HttpSession, Pools, Resolver};

/// Says that every name is this machine, as an attacker's name server could.
struct Rebinding(Arc<AtomicUsize>);

impl Resolver for Rebinding {
    fn resolve(&self, _: String) -> BoxFuture<'static, std::io::Result<Vec<IpAddr>>> {
        self.0.fetch_add(1, Ordering::SeqCst);
        Box::pin(async { Ok(vec![[127, 0, 0, 1].into()]) })
    }
}

struct Fixture {
    pools: Arc<Pools>,
    port: u16,
    lookups: Arc<AtomicUsize>,
    connections: Arc<AtomicUsize>,
}

impl Fixture {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let lookups = Arc::<AtomicUsize>::default();
        let connections = Arc::<AtomicUsize>::default();
        let port = listener.local_addr().unwrap().port();
        let counted = connections.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::SeqCst);
                tokio::spawn(async move {
                    while stream.read(&mut [0; 4096]).await.is_ok_and(|read| read > 0) {
                        stream
                            .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
                            .await
                            .unwrap();
                    }
                });
            }
        });
        Self {
            pools: Arc::new(Pools::new(Rebinding(lookups.clone()))),
            port,
            lookups,
            connections,
        }
    }

    /// Fetches from `site.test`, with a grant for these hosts on the listener's port.
    async fn fetch(&self, hosts: &[&str], own_ports: Vec<u16>) -> Result<(), Failure> {
        let hosts: Vec<String> = hosts
            .iter()
            .map(|host| format!("http://{host}:{}", self.port))
            .collect();
        let source = format!("name = 'n'\ndescription = ''\n[capabilities]\nhosts = {hosts:?}");
        let manifest = Arc::new(Manifest::parse(&source).unwrap());
        let consent_state = ConsentState {
            bundled: true,
            installed: false,
            replaces_bundled: false,
            consent: None,
        };
        let setting = PolicyContext::new(
            Profile::parse("p", "{}", &Default::default()).unwrap(),
            Mode::Balanced,
        );
        let grant = Arc::new(
            Grant::new(&manifest, &consent_state, &setting, &mut Default::default()).unwrap(),
        );
        let host = HttpSession::new(
            self.pools.clone(),
            grant,
            &CallEnv {
                own_ports,
                ..CallEnv::default()
            },
            None,
            Arc::default(),
        );
        let request = http::Request::get(format!("http://site.test:{}/", self.port))
            .body(stream::empty().boxed());
        Arc::new(host).send(request.unwrap()).await.map(drop)
    }

    fn counts(&self) -> (usize, usize) {
        (
            self.lookups.load(Ordering::SeqCst),
            self.connections.load(Ordering::SeqCst),
        )
    }
}

#[tokio::test]
async fn a_granted_name_that_resolves_to_a_private_address_is_never_dialled() {
    let rig = Fixture::start().await;
    for hosts in [&["site.test"][..], &["*"], &["*.test", "127.0.0.2"]] {
        let refusal = rig.fetch(hosts, Vec::new()).await.unwrap_err();
        assert_eq!(refusal.kind, FailureKind::Denied);
        assert!(
            refusal.message.contains("127.0.0.1, a private address"),
            "{refusal}"
        );
    }
    assert_eq!(rig.counts(), (3, 0));
}

#[tokio::test]
async fn the_address_that_was_checked_is_dialled_and_its_connection_stays_with_its_rule() {
    let rig = Fixture::start().await;
    rig.fetch(&["site.test", "127.0.0.1"], Vec::new())
        .await
        .unwrap();
    assert_eq!(
        rig.counts(),
        (1, 1),
        "a second look-up could give another address"
    );
    // That connection is now idle in a pool, open to the same name and port.
    assert_eq!(
        rig.fetch(&["site.test"], Vec::new())
            .await
            .unwrap_err()
            .kind,
        FailureKind::Denied
    );
    let own_port = rig
        .fetch(&["site.test", "127.0.0.1"], vec![rig.port])
        .await
        .unwrap_err();
    assert_eq!(own_port.message, "no neuro may reach Neo's own port");
    assert_eq!(rig.counts().1, 1);
}
