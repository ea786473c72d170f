//! Fills the templates. Every text in them is made inert and escaped, unless it is marked as HTML.

use std::sync::LazyLock;

use anyhow::Result;
use axum::{
    extract::Request,
    http::{HeaderValue, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use minijinja::{Environment, Value, context, escape_formatter};
use profiler_records::{
    analysis::{document::Document, page},
    text::terminal::inert,
};

use crate::{access::Viewer, failure::Failure, state::Site};

const FILES: [(&str, &str); 4] = [
    ("frame.html", include_str!("web/frame.html")),
    ("list.html", include_str!("web/list.html")),
    ("document.html", include_str!("web/document.html")),
    ("message.html", include_str!("web/message.html")),
];

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut all = Environment::new();
    for (name, text) in FILES {
        all.add_template(name, text).expect("the templates are a part of the program");
    }
    all.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(out, state, &inert(text).into()),
        None => escape_formatter(out, state, value),
    });
    all
});

/// A filled template, and the nonce of its scripts.
pub struct Page(String, String);

impl Page {
    /// `depth` is the number of folders in its path.
    pub fn new(template: &str, depth: usize, viewer: Option<&Viewer>, own: Value) -> Result<Self> {
        let nonce = page::nonce()?;
        let html = TEMPLATES.get_template(template)?.render(context! {
            nonce,
            root => html(if depth == 0 { "./".into() } else { "../".repeat(depth) }),
            user => viewer.map(|it| &it.name),
            is_operator => viewer.is_some_and(|it| it.is_operator),
            style => html([page::STYLE, include_str!("web/portal.css")].concat()),
            portal_script => html(include_str!("web/portal.js").into()),
            ..own
        })?;
        Ok(Self(html, nonce))
    }

    pub fn of(document: &Document, depth: usize, viewer: &Viewer, own: Value) -> Result<Self> {
        let page::Parts { title, main, script } = page::parts(document)?;
        let content =
            context! { title => html(title), main => html(main), script => html(script), ..own };
        Self::new("document.html", depth, Some(viewer), content)
    }

    pub fn send(self, site: &Site) -> Result<Response, Failure> {
        guarded(site.answer("text/html; charset=utf-8", self.0.into())?, &self.1)
    }
}

fn html(text: String) -> Value {
    Value::from_safe_string(text)
}

fn guarded(mut response: Response, nonce: &str) -> Result<Response, Failure> {
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    let policy = HeaderValue::try_from(policy).map_err(anyhow::Error::from)?;
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
    Ok(response)
}

/// Turns a handler's [`Failure`] into a page with the same status.
pub async fn show_failure(request: Request, next: Next) -> Result<Response, Failure> {
    let depth = request.uri().path().matches('/').count().saturating_sub(1);
    let (mut head, body) = next.run(request).await.into_parts();
    let Some(Failure(status, text)) = head.extensions.remove() else {
        return Ok(Response::from_parts(head, body));
    };
    head.headers.remove(header::CONTENT_TYPE);
    let own = context! { title => status.canonical_reason(), status => status.as_u16(), text };
    let Page(html, nonce) = Page::new("message.html", depth, None, own)?;
    guarded((head, Html(html)).into_response(), &nonce)
}
