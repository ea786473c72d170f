//! Single sign-on through real nginx.

use std::{
    fs,
    process::{Child, Command},
    thread,
    time::Duration,
};

use nix::unistd::{User, getuid};

use super::{Site, job, printed};

/// It signs users in by a password, and puts the portal below `/iolens/`.
const CONFIG: &str = "daemon off; master_process off; pid nginx.pid; events {}
    http {
        access_log off;
        client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
        server {
            listen unix:@/nginx.sock;
            location /iolens/ {
                auth_basic iolens;
                auth_basic_user_file @/passwords;
                proxy_set_header X-Remote-User $remote_user;
                proxy_pass http://unix:@/proxy.sock:/;
            }
        }
    }";

struct Nginx(Child);

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn site(proxys_uid: u32) -> Site {
    let keys = format!(
        "web.proxy_socket = '@/proxy.sock'\nweb.proxy_account = '{proxys_uid}'\nweb.proxy_header = 'X-Remote-User'"
    );
    Site::new(&keys, &[])
}

/// The body, and then the status.
fn through(site: &Site, socket: &str, route: &str, args: &[&str]) -> String {
    let mut curl = Command::new("curl");
    curl.args(["-q", "-s", "--noproxy", "*", "-w", "%{http_code}", "--unix-socket"])
        .arg(site.pki.path(socket));
    printed(curl.args(args).arg(format!("http://localhost{route}")))
}

#[test]
fn the_proxys_header_names_the_user_on_its_socket_and_nowhere_else() {
    let site = site(getuid().as_raw());
    let nobody = User::from_name("nobody").unwrap().unwrap().uid.as_raw();
    site.send(&job("111", nobody, 5));
    site.send(&job("222", 7, 5));
    fs::write(site.pki.path("passwords"), "nobody:{PLAIN}word\nno-such-user:{PLAIN}word\n")
        .unwrap();
    fs::write(
        site.pki.path("nginx.conf"),
        CONFIG.replace('@', site.pki.path("").to_str().unwrap()),
    )
    .unwrap();
    let nginx = Command::new("/usr/sbin/nginx")
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(site.pki.path(""))
        .spawn();
    let mut nginx = Nginx(nginx.expect("nginx is needed; run `cargo xtask setup`"));
    while !site.pki.path("nginx.pid").exists() {
        assert_eq!(nginx.0.try_wait().unwrap(), None, "nginx ended");
        thread::sleep(Duration::from_millis(10));
    }

    let get = |route: &str, user: &str| {
        let credentials = ["-u", &format!("{user}:word"), "-H", "X-Remote-User: root"];
        through(&site, "nginx.sock", &format!("/iolens/{route}"), &credentials)
    };
    let list = get("", "nobody");
    assert!(
        list.contains("href=\"./jobs") && list.contains("111@n1") && !list.contains("222@n1"),
        "{list}"
    );
    for (route, user, status) in
        [("jobs/111", "nobody", "200"), ("jobs/222", "nobody", "404"), ("", "no-such-user", "403")]
    {
        assert!(get(route, user).ends_with(status), "{route} as {user}");
    }
    assert_eq!(site.curl("/jobs/111", &["-H", "X-Remote-User: root"]).0, 401);
    assert!(through(&site, "proxy.sock", "/jobs/111", &[]).ends_with("401"));
}

#[test]
fn only_the_proxys_account_is_heard_on_its_socket() {
    let site = site(getuid().as_raw() + 1);
    let answer = through(&site, "proxy.sock", "/", &["-H", "X-Remote-User: root"]);
    assert!(answer.contains("web.proxy_account") && answer.ends_with("403"), "{answer}");
}
