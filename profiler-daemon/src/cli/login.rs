//! `iolens login`: a link that signs a browser in to the portal.

use std::io::{self, Write};

use profiler_records::text::terminal::inert;
use profiler_site::protocol::{LOGINS, Login};
use serde_json::json;

use super::{remark::say, source::History};

#[derive(clap::Args)]
#[command(mut_arg("local", |it| it.hide(true)), mut_arg("socket", |it| it.hide(true)))]
#[command(mut_arg("from", |it| it.value_name("URL").help("The site server [default: site.url]")))]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { json, history }: Args) -> anyhow::Result<()> {
    let site = history.require_site()?;
    let (portal, user) = site.portal()?;
    let Login { route, seconds } = site.ask("POST", LOGINS)?;
    let link = inert(portal + &route);
    if json {
        return Ok(writeln!(
            io::stdout(),
            "{}",
            json!({ "link": link, "user": user, "seconds": seconds })
        )?);
    }
    say(format_args!(
        "this link signs in as {}, once, within {} minutes",
        inert(user),
        seconds / 60
    ));
    Ok(writeln!(io::stdout(), "{link}")?)
}
