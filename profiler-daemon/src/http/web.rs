//! The web page's files. They hold no data: the page asks the JSON API for that, as any client does.

use axum::{
    Router,
    http::{Uri, header},
    response::IntoResponse,
    routing::get,
};

use super::refusal::{NO_SUCH_PAGE, Refusal};

/// Only these files run, they reach only this daemon, and no text can be turned into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const CSS: &str = "text/css; charset=utf-8";
const JS: &str = "text/javascript; charset=utf-8";

macro_rules! own {
    ($name:literal, $type:expr) => {
        (concat!("/assets/", $name), $type, include_str!(concat!("web/", $name)))
    };
}

/// Path, content type and content.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("web/index.html")),
    own!("icon.svg", "image/svg+xml"),
    own!("style.css", CSS),
    own!("api.js", JS),
    own!("bars.js", JS),
    own!("buckets.js", JS),
    own!("filters.js", JS),
    own!("heatmap.js", JS),
    own!("main.js", JS),
    own!("names.js", JS),
    own!("notices.js", JS),
    own!("page.js", JS),
    own!("rates.js", JS),
    own!("recording.js", JS),
    own!("summary.js", JS),
    own!("timeline.js", JS),
    own!("workloads.js", JS),
    // A link to the folder of the reports' and the portal's modules.
    own!("shared/style.css", CSS),
    own!("shared/chart.js", JS),
    own!("shared/dom.js", JS),
    own!("shared/format.js", JS),
    own!("shared/frame.js", JS),
    own!("shared/steering.js", JS),
    own!("shared/table.js", JS),
    own!("shared/view.js", JS),
];

pub fn has(path: &str) -> bool {
    FILES.iter().any(|&(known, ..)| known == path)
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(file))
        .route("/assets/{name}", get(file))
        .route("/assets/shared/{name}", get(file))
}

async fn file(uri: Uri) -> Result<impl IntoResponse, Refusal> {
    let &(_, content_type, content) =
        FILES.iter().find(|&&(path, ..)| path == uri.path()).ok_or(NO_SUCH_PAGE)?;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // Otherwise a browser could mix the files of two versions.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, content))
}
