//! How many threads may work: one for each core, and under `make -j` no more than it has tokens for.

use std::num::NonZero;
use std::sync::LazyLock;

use jobserver::{Acquired, Client, FromEnvErrorKind};

enum Make {
    /// No parallel build has started this process.
    Absent,
    Serves(Client),
    /// One has, but keeps its tokens from this command.
    Withholds,
}

static MAKE: LazyLock<Make> = LazyLock::new(|| {
    // SAFETY: the descriptors are checked to be pipes, and the client works on copies of them.
    match unsafe { Client::from_env_ext(true) }.client {
        Ok(client) => Make::Serves(client),
        Err(error) => match error.kind() {
            FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver => Make::Absent,
            _ => Make::Withholds,
        },
    }
});

/// The number of threads to start, where the user has `asked` for some or not.
pub fn count(asked: Option<NonZero<usize>>) -> usize {
    let cores = || match *MAKE {
        Make::Withholds => None,
        _ => std::thread::available_parallelism().ok(),
    };
    asked.or_else(cores).map_or(1, NonZero::get)
}

/// The right of a thread other than the first to work. Dropping it gives `make` its token back.
pub struct Permit {
    _token: Option<Acquired>,
}

impl Permit {
    /// A permit, if one is free now.
    pub fn ask() -> Option<Self> {
        let _token = match &*MAKE {
            Make::Serves(client) => Some(client.try_acquire().ok()??),
            _ => None,
        };
        Some(Self { _token })
    }
}
