//! Reads `Accept` and `Accept-Encoding`.

use axum::http::{HeaderMap, HeaderName, header};

/// Whether the client names OpenMetrics, and does not rank the older text format above it.
pub fn prefers_openmetrics(request: &HeaderMap) -> bool {
    let quality = |name| quality(request, header::ACCEPT, name);
    let openmetrics = quality("application/openmetrics-text");
    openmetrics > 0.0 && openmetrics >= quality("text/plain")
}

pub fn accepts_gzip(request: &HeaderMap) -> bool {
    quality(request, header::ACCEPT_ENCODING, "gzip") > 0.0
}

/// The highest `q` that `header` gives to `name`; 0 if it does not list it.
fn quality(request: &HeaderMap, header: HeaderName, name: &str) -> f32 {
    let values = request.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    values
        .flat_map(|value| value.split(','))
        .filter_map(|item| {
            let mut parts = item.split(';').map(str::trim);
            parts.next().filter(|listed| listed.eq_ignore_ascii_case(name))?;
            parts.find_map(|part| part.strip_prefix("q=")).map_or(Some(1.0), |q| q.parse().ok())
        })
        .fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(name: HeaderName, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name, value.parse().unwrap())])
    }

    #[test]
    fn openmetrics_is_served_only_when_preferred() {
        let prometheus = "application/openmetrics-text;version=1.0.0,\
            application/openmetrics-text;version=0.0.1;q=0.75,\
            text/plain;version=0.0.4;q=0.5,*/*;q=0.1";
        for (accept, expected) in [
            (prometheus, true),
            ("application/openmetrics-text", true),
            ("*/*", false),
            ("application/openmetrics-text; q=0", false),
            ("application/openmetrics-text;q=0.2, text/plain", false),
            (";;,q=,", false),
        ] {
            assert_eq!(prefers_openmetrics(&request(header::ACCEPT, accept)), expected, "{accept}");
        }
    }

    #[test]
    fn gzip_is_used_only_when_accepted() {
        for (accept, expected) in
            [("gzip", true), ("br, GZIP;q=0.5", true), ("gzip;q=0", false), ("identity", false)]
        {
            let request = request(header::ACCEPT_ENCODING, accept);
            assert_eq!(accepts_gzip(&request), expected, "{accept}");
        }
    }
}
