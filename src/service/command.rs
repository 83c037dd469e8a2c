//! `serve`: reads requests from standard input until it ends.

use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::process::ExitCode;

use rustc_hash::FxHashMap;

use super::flags::Flags;
use super::supervisor::{Service, Texts, Totals};
use super::worker_client::WorkerClient;
use super::{rpc, streams, worker};
use crate::driver::built_in::BuiltIn;
use crate::driver::{Driver, Options};
use crate::{Error, Result};

inventory::submit!(BuiltIn {
    name: "serve",
    flags: <Flags as clap::Args>::augment_args,
    run: main,
    plans: true,
});

fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    // This comes first, since a plugin may print as it loads.
    let (input, mut output) = streams::take_standard_streams()?;
    driver.start_families(options)?;
    let setup = worker::Setup {
        driver,
        options,
        flags: &flags,
    };
    let mut service = Service {
        driver,
        flags: &flags,
        worker: WorkerClient::new(setup, input.as_raw_fd(), output.as_raw_fd())?,
        handles: FxHashMap::default(),
        last_number: 0,
        current: 0,
        has_grown: false,
        diagnostics: Vec::new(),
        texts: Texts::default(),
        totals: Totals::default(),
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
