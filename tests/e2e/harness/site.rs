//! A web server on loopback, for guests to fetch from.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::{Barrier, watch};

use super::patiently;

pub async fn listen(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes.layer(DefaultBodyLimit::disable())).into_future());
    url
}

#[derive(Debug, Clone)]
pub struct Visit {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone)]
pub struct Site {
    pub url: String,
    visits: watch::Sender<Vec<Visit>>,
    gate: watch::Sender<bool>,
    pair: Arc<Barrier>,
}

impl Site {
    pub async fn start() -> Self {
        let site = Self {
            url: String::new(),
            visits: Default::default(),
            gate: Default::default(),
            pair: Arc::new(Barrier::new(2)),
        };
        Self {
            url: listen(Router::new().fallback(answer).with_state(site.clone())).await,
            ..site
        }
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.borrow().clone()
    }

    pub async fn wait_for_visits(&self, count: usize) {
        patiently(
            self.visits
                .subscribe()
                .wait_for(|visits| visits.len() >= count),
        )
        .await
        .unwrap();
    }

    /// Lets requests for `/gate` be answered.
    pub fn open_gate(&self) {
        self.gate.send_replace(true);
    }
}

/// The query is the body, unless the path says otherwise.
async fn answer(
    State(site): State<Site>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let authorization = headers
        .get("authorization")
        .map_or("", |value| value.to_str().unwrap())
        .to_owned();
    site.visits.send_modify(|visits| {
        visits.push(Visit {
            method,
            uri: uri.clone(),
            headers,
            body,
        })
    });
    let query = uri.query().unwrap_or_default().to_owned();
    match uri.path() {
        "/gate" => drop(site.gate.subscribe().wait_for(|open| *open).await),
        // Answers only while two requests are open at once.
        "/pair" => _ = site.pair.wait().await,
        "/redirect" => return (StatusCode::FOUND, [(header::LOCATION, query)]).into_response(),
        "/mebibytes" => return vec![b'x'; query.parse::<usize>().unwrap() << 20].into_response(),
        "/compressed" => return [(header::CONTENT_ENCODING, "gzip")].into_response(),
        // A byte to a chunk.
        "/repeat" => {
            let bytes = authorization
                .clone()
                .into_bytes()
                .into_iter()
                .map(|byte| Ok::<_, std::io::Error>(vec![byte]));
            return (
                [("x-echo", authorization)],
                Body::from_stream(futures::stream::iter(bytes)),
            )
                .into_response();
        }
        "/latin1" => {
            return (
                [(header::CONTENT_TYPE, "text/plain; charset=ISO-8859-1")],
                &b"caf\xe9"[..],
            )
                .into_response();
        }
        _ => {}
    }
    query.into_response()
}
