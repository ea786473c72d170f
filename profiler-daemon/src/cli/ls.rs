//! `iolens ls`: lists and prints metric sets, with the flags and the output of `ldms_ls`.

use std::{
    env,
    io::{self, BufWriter, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use clap::{ArgAction, ValueEnum};
use jiff::tz::TimeZone;
use profiler_net::munge::Munge;
use regex_lite::Regex;

use crate::ldms::{
    self, Auth, Secret,
    client::Client,
    image,
    print::{self, Failure, Listing, Reading},
    wire::{LinkError, directory::Entry},
};

const LDMSD_PORT: u16 = 10444;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Tab,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    None,
    Ovis,
    Munge,
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The host to ask
    #[arg(short = 'h', default_value = "localhost")]
    host: String,

    /// Its LDMS port [default: 9477, which is iolens's; if nothing listens there, 10444, which is ldmsd's]
    #[arg(short = 'p', value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,

    /// The transport
    #[arg(short = 'x', default_value = "sock", value_parser = ["sock"])]
    transport: String,

    /// Show the values of each set's metrics
    #[arg(short = 'l')]
    long: bool,

    /// Show each set's schema, sizes, owner and time; twice, its digest too
    #[arg(short = 'v', action = ArgAction::Count)]
    verbosity: u8,

    /// Each NAME is a regular expression that may match anywhere
    #[arg(short = 'E')]
    patterns: bool,

    /// Each NAME is a schema's
    #[arg(short = 'S', overrides_with = "instances")]
    schemas: bool,

    /// Each NAME is a set's (the default)
    #[arg(short = 'I', overrides_with = "schemas")]
    instances: bool,

    /// Print for programs
    #[arg(short = 'f')]
    format: Option<Format>,

    /// As -l, but have the server push each set's next sample
    #[arg(short = 'P')]
    push: bool,

    /// How to authenticate
    #[arg(short = 'a', default_value = "none")]
    auth: Method,

    /// conf=FILE with the secret for ovis, or socket=PATH of munged
    #[arg(short = 'A', value_name = "KEY=VALUE", value_parser = auth_option)]
    auth_options: Vec<(String, PathBuf)>,

    /// How long to wait for each answer
    #[arg(short = 'w', value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    wait: u32,

    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,

    /// Only these sets; a regular expression must match the whole name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut out = BufWriter::new(io::stdout().lock());
    runtime.block_on(show(&args, &mut out))?;
    Ok(out.flush()?)
}

async fn show(args: &Args, out: &mut impl Write) -> anyhow::Result<()> {
    let (auth, patterns) = (auth(args)?, patterns(args)?);
    let patience = Duration::from_secs(args.wait.into());
    let mut port = args.port.unwrap_or(ldms::DEFAULT_PORT);
    let mut connected = Client::connect(&args.host, port, &auth, patience).await;
    if args.port.is_none() && matches!(connected, Err(LinkError::Io(_) | LinkError::Timeout(_))) {
        port = LDMSD_PORT;
        connected = Client::connect(&args.host, port, &auth, patience).await;
    }
    let explain = |error| explain(args, port, error);
    let mut client = connected.map_err(explain)?;
    let address = client.address().map_err(|error| explain(error.into()))?;
    let mut entries = client.list().await.map_err(explain)?;
    let (filtered, long) = (!args.names.is_empty(), args.long || args.push);
    entries.retain(|Entry { name, schema, .. }| {
        let name = if args.schemas { schema } else { name };
        !filtered || args.names.contains(name) || patterns.iter().any(|it| it.is_match(name))
    });

    let format: &mut dyn print::Format = match args.format {
        None => &mut print::Text,
        Some(Format::Tab) => &mut print::Tab,
        Some(Format::Json) => &mut print::Json::default(),
    };
    let (host, verbosity) = (&args.host, args.verbosity);
    format
        .listing(out, &Listing { host, address, entries: &entries, verbosity, long, filtered })?;
    let zone = TimeZone::system();
    // `ldms_ls` reads the sets in the reverse of the listed order.
    for entry in entries.iter().rev().filter(|_| long) {
        match fetch(&mut client, &entry.name, args.push).await.map_err(explain)? {
            Err(failure) => format.failure(out, entry, failure)?,
            Ok(bytes) => {
                let set = image::decode(&bytes);
                let set = set.with_context(|| format!("cannot read {:?}", entry.name))?;
                format.set(out, entry, &Reading { set: &set, pushed: args.push, zone: &zone })?;
            }
        }
    }
    Ok(format.end(out)?)
}

async fn fetch(
    client: &mut Client,
    name: &str,
    push: bool,
) -> Result<Result<Vec<u8>, Failure>, LinkError> {
    let image = match client.look_up(name).await? {
        Err(errno) => return Ok(Err(Failure::Lookup { errno })),
        Ok(region) if push => client.await_push(region).await?,
        Ok(region) => client.read(region).await?,
    };
    Ok(image.map_err(|status| Failure::Read { status }))
}

/// `ldms_ls` takes a name as a pattern even without `-E`, and scripts rely on that.
fn patterns(args: &Args) -> anyhow::Result<Vec<Regex>> {
    let names = args.names.iter();
    if !args.patterns {
        return Ok(names.filter_map(|name| Regex::new(&format!("^{name}$")).ok()).collect());
    }
    names
        .map(|it| Regex::new(it).with_context(|| format!("{it:?} is not a regular expression")))
        .collect()
}

fn auth_option(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((key @ ("conf" | "socket"), path)) => Ok((key.into(), path.into())),
        _ => Err("expected conf=FILE or socket=PATH"),
    }
}

fn auth(args: &Args) -> anyhow::Result<Auth> {
    let option = |wanted: &str| {
        for (key, _) in &args.auth_options {
            ensure!(key == wanted, "-A conf= goes with -a ovis, and -A socket= with -a munge");
        }
        Ok(args.auth_options.last().map(|(_, path)| path.clone()))
    };
    Ok(match args.auth {
        Method::None => option("").map(|_| Auth::None)?,
        Method::Munge => Auth::Munge(Munge::new(option("socket")?)),
        Method::Ovis => {
            let file = option("conf")?
                .or_else(|| env::var_os("LDMS_AUTH_FILE").map(PathBuf::from))
                .or_else(|| usual_secrets().find(|it| it.exists()));
            Auth::Ovis(Secret::read(&file.context("name the secret's file with -A conf=FILE")?)?)
        }
    })
}

/// Where `ldms_ls` looks. One place is below the prefix that it was built for.
fn usual_secrets() -> impl Iterator<Item = PathBuf> {
    let programs = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let real = programs.into_iter().find_map(|it| it.join("ldms_ls").canonicalize().ok());
    let prefix = real.and_then(|it| Some(it.parent()?.parent()?.join("etc")));
    let folders = prefix.into_iter().chain(["/etc/ldmsd", "/etc"].map(PathBuf::from));
    let own = env::home_dir().map(|it| it.join(".ldmsauth.conf"));
    own.into_iter().chain(folders.map(|it| it.join("ldmsauth.conf")))
}

fn explain(args: &Args, port: u16, error: LinkError) -> anyhow::Error {
    let remedy = match error {
        LinkError::Timeout(_) => "check -h and -p, or wait longer with -w",
        LinkError::Io(_) => {
            "start `iolens daemon` there, or give its --ldms address with -h and -p"
        }
        LinkError::Rejected { .. } => "the server must be LDMS 4; name its auth method with -a",
        LinkError::Denied { .. } => "check the secret or the munged that -A names",
        LinkError::Closed if !matches!(args.auth, Method::None) => {
            "check that the server has the same secret or munge key, and see its log"
        }
        LinkError::Closed | LinkError::Unexpected { .. } | LinkError::Malformed(_) => {
            "check that this is an LDMS `sock` port, and see the server's log"
        }
    };
    anyhow!("cannot read metric sets from {} port {port}: {error}; {remedy}", args.host)
}
