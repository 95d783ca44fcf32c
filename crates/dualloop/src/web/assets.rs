//! The page's static files. They hold no secret, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "index.html",
    "icon.svg",
    "base.css",
    "charts.css",
    "parts.css",
    "review.css",
    "action.js",
    "add.js",
    "api.js",
    "call.js",
    "card.js",
    "comments.js",
    "cost.js",
    "diff.js",
    "dom.js",
    "format.js",
    "frame.js",
    "graph.js",
    "history.js",
    "keys.js",
    "lessons.js",
    "main.js",
    "needs.js",
    "offer.js",
    "packet.js",
    "packets.js",
    "parts.js",
    "question.js",
    "review.js",
    "route.js",
    "run.js",
    "store.js",
    "tasks.js",
    "timeline.js",
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(path, content)| {
        let kind = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let serve = get(move || async move { ([(header::CONTENT_TYPE, kind)], content) });
        routes.route(if path == "/index.html" { "/" } else { path }, serve)
    })
}
