//! The web page, whose files are in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Trusted types with no policy leave no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => {
        &[
            ("/", include_str!("../page/index.html")),
            ("/page/libraries.js", include_str!("../page/bundled/libraries.js")),
            ("/page/LICENSES.txt", include_str!("../page/bundled/LICENSES.txt")),
            $((concat!("/page/", $name), include_str!(concat!("../page/", $name)))),*
        ]
    };
}

const FILES: &[(&str, &str)] = files![
    "style.css" "icon.svg" "actions.js" "advice.js" "api.js" "changes.js" "chat.js" "code.js" "composer.js" "editor.js"
    "graph.js" "install.js" "jobs.js" "layout.js" "local.js" "main.js" "markdown.js" "memories.js" "messages.js"
    "neuro.js" "neuros.js" "params.js" "parts.js" "pictures.js" "question.js" "questions.js" "rights.js" "run.js"
    "setup.js" "sidebar.js" "store.js" "token.js" "turn.js" "turns.js"
];

/// These hold nothing of the person's, and a browser cannot send the token for them.
pub(crate) fn is_a_file(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .iter()
        .fold(Router::new(), |routes, &(path, content)| {
            let media_type = match path.rsplit('.').next() {
                Some("css") => "text/css; charset=utf-8",
                Some("js") => "text/javascript; charset=utf-8",
                Some("svg") => "image/svg+xml",
                Some("txt") => "text/plain; charset=utf-8",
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
