//! A munge credential says which server it is for, and for what. Otherwise any service that a user
//! or root had sent one to could pass it on.

use std::net::IpAddr;

use super::{refusal::Refusal, tls::Certificate};
use crate::munge::Munge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    AskNode,
    AskSite,
    SendToSite,
}

impl Purpose {
    fn word(self) -> &'static str {
        match self {
            Self::AskNode => "iolens-http",
            Self::AskSite => "iolens-site",
            Self::SendToSite => "iolens-send",
        }
    }

    /// `host` is without brackets.
    pub fn payload(self, host: &str, port: u16) -> String {
        format!("{} {host}:{port}", self.word())
    }
}

/// The names by which one connection can have reached this server.
#[derive(Clone, Copy, Default)]
pub struct Audience<'a> {
    /// None on a Unix socket.
    pub port: Option<u16>,
    /// Without it, the names of loopback.
    pub certificate: Option<&'a Certificate>,
    /// The host and the port of what stands before it, such as a proxy.
    pub public: Option<(&'a str, u16)>,
}

impl Audience<'_> {
    /// The uid that made the credential.
    pub async fn user(
        self,
        munge: &Munge,
        credential: &str,
        purpose: Purpose,
    ) -> Result<u32, Refusal> {
        let decoded = munge.decode(credential).await;
        let decoded = decoded.map_err(|error| Refusal::Munge(format!("{error:#}")))?;
        match self.is_meant(&decoded.payload, purpose) {
            Some(true) => Ok(decoded.uid),
            _ => Err(Refusal::MungePayload(purpose.word())),
        }
    }

    fn is_meant(self, payload: &[u8], purpose: Purpose) -> Option<bool> {
        let address = str::from_utf8(payload).ok()?.strip_prefix(purpose.word())?;
        let (host, port) = address.strip_prefix(' ')?.rsplit_once(':')?;
        let (host, port) = (host.trim_matches(['[', ']']), port.parse().ok()?);
        let is_own = self.certificate.map_or_else(|| is_loopback(host), |it| it.names(host));
        let is_public = |(name, own): (&str, u16)| name.eq_ignore_ascii_case(host) && own == port;
        Some(is_own && self.port == Some(port) || self.public.is_some_and(is_public))
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|it| it.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_must_name_the_purpose_the_host_and_the_port() {
        let public = Some(("portal.example", 443));
        let audience = Audience { port: Some(9479), certificate: None, public };
        let is_meant = |it: &str| audience.is_meant(it.as_bytes(), Purpose::AskSite) == Some(true);
        for own in ["localhost:9479", "[::1]:9479", "::1:9479", "Portal.example:443"] {
            assert!(is_meant(&format!("iolens-site {own}")), "{own}");
        }
        for other in ["localhost:9478", "node1:9479", "portal.example:9479", "localhost", ""] {
            assert!(!is_meant(&format!("iolens-site {other}")), "{other}");
        }
        assert!(!is_meant("iolens-site") && !is_meant("iolens-send localhost:9479"));
    }
}
