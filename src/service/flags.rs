//! The flags of `serve`.

use std::time::Duration;

use super::params;

/// Keep IRs and their results alive, and answer JSON-RPC requests on standard input
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The most memory for cached results and idle handles' IR; K, M and G multiply by 1024
    #[arg(long, value_name = "BYTES", default_value = "256M", value_parser = params::bytes)]
    pub(super) cache_bytes: usize,
    /// The time limit of a request that gives none
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = params::seconds)]
    pub(super) time_limit: Duration,
    /// Run a pass even where it is known to be idle
    #[arg(long)]
    pub(super) no_skip: bool,
}
