//! A site's credentials, made by `openssl`, and `curl` as the client that presents them.

use std::{
    fs::File, io::Write, net::SocketAddr, os::unix::fs::OpenOptionsExt, path::PathBuf,
    process::Command,
};

use tempfile::TempDir;

pub const TOKEN: &str = "s3cret-of-the-operators";

/// A folder with `token`, and `NAME.crt` and `NAME.key` for `ca`, which issued `server` and
/// `client`, and for `other-ca`, which issued `other-server` and `other-client`.
pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        let pki = Self(TempDir::with_prefix("iolens-test-").unwrap());
        pki.secret("token", &format!("{TOKEN}\n"));
        for site in ["", "other-"] {
            pki.issue(&format!("{site}ca"), "-addext basicConstraints=critical,CA:TRUE");
            for role in ["server", "client"] {
                let leaf = format!(
                    "-CA {site}ca.crt -CAkey {site}ca.key -addext extendedKeyUsage={role}Auth \
                     -addext subjectAltName=IP:127.0.0.1"
                );
                pki.issue(&format!("{site}{role}"), &leaf);
            }
        }
        pki
    }

    fn issue(&self, name: &str, more: &str) {
        let args = format!(
            "req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -days 1 -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        let made = Command::new("openssl").args(args.split(' ')).current_dir(&self.0).output();
        let made = made.expect("openssl is needed; run `cargo xtask setup`");
        assert!(made.status.success(), "{made:?}");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn secret(&self, name: &str, text: &str) {
        let mut options = File::options();
        let file =
            options.write(true).create(true).truncate(true).mode(0o600).open(self.path(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The status and the body, over TLS that trusts `ca`. The status is 0 if there was no answer.
    pub fn curl(&self, address: SocketAddr, route: &str, args: &[&str]) -> (u16, String) {
        let output = Command::new("curl")
            .args(["-q", "-s", "--noproxy", "*", "--cacert", "ca.crt", "-w", "%{http_code}"])
            .args(args)
            .arg(format!("https://{address}{route}"))
            .current_dir(&self.0)
            .output();
        let stdout = output.expect("curl is needed; run `cargo xtask setup`").stdout;
        let mut body = String::from_utf8(stdout).unwrap();
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }
}
