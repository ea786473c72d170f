//! The answer to a request that is not served.

use axum::http::StatusCode;

pub type Refusal = (StatusCode, &'static str);

pub const NO_SUCH_PAGE: Refusal = (StatusCode::NOT_FOUND, "no such page; try / or /metrics\n");
