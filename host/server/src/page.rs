//! The web page, whose files are in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Trusted types with no policy leave no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),*) => { [("/", include_str!("../page/index.html")), $((concat!("/page/", $name), include_str!(concat!("../page/", $name)))),*] };
}

const FILES: [(&str, &str); 15] = files![
    "style.css",
    "icon.svg",
    "main.js",
    "api.js",
    "dom.js",
    "markdown.js",
    "sidebar.js",
    "chat.js",
    "turn.js",
    "graph.js",
    "approval.js",
    "changes.js",
    "neuros.js",
    "form.js"
];

/// These hold nothing of the person's, and a browser cannot send the token for them.
pub(crate) fn is_a_file(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .into_iter()
        .fold(Router::new(), |routes, (path, content)| {
            let media_type = match path.rsplit('.').next() {
                Some("css") => "text/css; charset=utf-8",
                Some("js") => "text/javascript; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/html; charset=utf-8",
            };
            routes.route(
                path,
                get((
                    [
                        (header::CONTENT_TYPE, media_type),
                        (header::CONTENT_SECURITY_POLICY, POLICY),
                        (header::REFERRER_POLICY, "no-referrer"),
                    ],
                    content,
                )),
            )
        })
}
