#![doc = include_str!("../../include-docs/service.md")]

// Two processes share the work. The supervisor speaks the protocol and owns all that must survive
// a crash: each handle's input, history and checkpoints. It runs no pass. The worker holds the
// managers, and everything in it can be rebuilt.

mod cache;
mod handle;
mod link;
mod methods;
mod params;
mod process;
mod replay;
mod rpc;
mod trail;
mod wire;
mod worker;

use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::process::ExitCode;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::driver::built_in::BuiltIn;
use crate::driver::{Driver, Options};
use crate::{Error, Result};

/// It rises when a method, parameter or field is added. None is ever taken away.
const PROTOCOL: u32 = 1;
const MAX_MESSAGE: usize = 256 << 20;
const MAX_HANDLES: usize = 4096;
/// The most runs in one handle's history.
const MAX_RUNS: u32 = 1_000_000;

/// Keep IRs and their results alive, and answer JSON-RPC requests on standard input
#[derive(clap::Args)]
struct Flags {
    /// The most memory for cached results and idle handles' IR; K, M and G multiply by 1024
    #[arg(long, value_name = "BYTES", default_value = "256M", value_parser = params::bytes)]
    cache_bytes: usize,
    /// The time limit of a request that gives none
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = params::seconds)]
    time_limit: Duration,
    /// Run a pass even where it is known to be idle
    #[arg(long)]
    no_skip: bool,
}

/// What the supervisor knows.
struct Service<'d> {
    driver: &'d Driver,
    flags: &'d Flags,
    link: link::Link<'d>,
    handles: FxHashMap<u64, handle::Handle>,
    /// Handles are numbered from 1, and no number is used twice.
    last_number: u64,
    /// The handle that the worker served last. Its IR is in use, and so is no cached result.
    current: u64,
    /// Whether this request may have added to what is cached.
    has_grown: bool,
    texts: cache::Texts,
    totals: cache::Totals,
}

inventory::submit!(BuiltIn {
    name: "serve",
    flags: <Flags as clap::Args>::augment_args,
    run: main,
    plans: true,
});

fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    // This comes first, since a plugin may print as it loads.
    let (input, mut output) = process::take_standard_streams()?;
    driver.start_families(options)?;
    let setup = worker::Setup {
        driver,
        options,
        flags: &flags,
    };
    let mut service = Service {
        driver,
        flags: &flags,
        link: link::Link::new(setup, input.as_raw_fd(), output.as_raw_fd())?,
        handles: FxHashMap::default(),
        last_number: 0,
        current: 0,
        has_grown: false,
        texts: cache::Texts::default(),
        totals: cache::Totals::default(),
    };

    let mut input = BufReader::with_capacity(1 << 16, input);
    let cannot = |verb, error| Error::new(format!("cannot {verb}: {error}"));
    while let Some(line) = rpc::read_line(&mut input).map_err(|e| cannot("read a request", e))? {
        let reply = rpc::answer(line, &mut |method, params| service.call(method, params));
        match reply.map_or(Ok(()), |reply| output.write_all((reply + "\n").as_bytes())) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.map_err(|error| cannot("write a reply", error))?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The replies to `input` from methods that only read their parameters, and so touch no file.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn dry_replies(mut input: &[u8]) -> Vec<String> {
    let mut call = |method: &str, given| {
        let read = match method {
            "open" => params::read::<params::Open>(given).map(drop),
            "run" => params::read::<params::Run>(given).map(drop),
            "query" => params::read::<params::Query>(given).map(drop),
            "plan" => params::read::<params::Plan>(given).map(drop),
            "available" => params::read::<params::Available>(given).map(drop),
            "emit" => params::read::<params::Emit>(given).map(drop),
            "stats" => params::read::<params::Nothing>(given).map(drop),
            _ => params::read::<params::OnHandle>(given).map(drop),
        };
        read.map(|()| "null".to_owned())
    };
    let lines = std::iter::from_fn(|| rpc::read_line(&mut input).expect("a slice can be read"));
    lines
        .filter_map(|line| rpc::answer(line, &mut call))
        .collect()
}
