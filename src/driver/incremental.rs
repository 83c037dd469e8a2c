//! `--incremental`: gives a manager the store, with the program and its flags in every key.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cache::cache_folder;
use super::console::to_stderr;
use super::error::usage;
use super::options::Options;
use crate::store::{Store, program_digest};
use crate::{Cache, Digest, Key, Manager, Result, Storage};

const LIMIT_VARIABLE: &str = "PASSDAG_CACHE_SIZE";
const DEFAULT_LIMIT: u64 = 5 << 30;
/// The flags of a command that no pass reads, besides those of the tools.
const NOT_READ: &[&str] = &["input", "output", "passes", "from", "to"];

/// The most bytes that the store may hold.
pub(super) fn limit() -> Result<u64> {
    let given = std::env::var_os(LIMIT_VARIABLE).unwrap_or_default();
    match given.to_string_lossy().trim() {
        "" => Ok(DEFAULT_LIMIT),
        text => parse_size::parse_size(text).map_err(|_| {
            usage(format!(
                "{LIMIT_VARIABLE} is `{text}`, which is no size such as 500MB or 2GiB"
            ))
        }),
    }
}

/// Shares a cache with `manager`. No flag of `tools` becomes part of the keys.
pub(super) fn attach(manager: &mut Manager, tools: &clap::Command) -> Result<Arc<Watched>> {
    let limit = limit()?;
    // The output must not depend on whether the store works, so the run stays incremental.
    let store = cache_folder().and_then(|folder| Store::open(&folder, limit));
    let store = store.inspect_err(|error| to_stderr(&format!("warning: {error}\n")));
    let watched = Arc::new(Watched {
        store: store.ok(),
        was_asked: AtomicBool::new(false),
    });
    let mut cache = Cache::new(watched.clone(), program_digest());
    let options = manager.shared::<Options>().cloned().unwrap_or_default();
    let mut ids: Vec<&str> = options.0.ids().map(|id| id.as_str()).collect();
    ids.sort_unstable();
    for id in ids {
        let is_tool = tools.get_arguments().any(|flag| flag.get_id() == id);
        // A group has the names of its flags for values.
        let is_group = options.0.try_get_one::<clap::Id>(id).is_ok();
        if !is_tool && !is_group && !NOT_READ.contains(&id) {
            let values = options.0.get_raw(id).into_iter().flatten();
            let values: Vec<_> = values
                .map(|value| (value, contents(value.as_ref())))
                .collect();
            let name = format!("the flag --{}", id.replace('_', "-"));
            cache = cache.with(name, Digest::of(format!("{values:?}")));
        }
    }
    manager.share(cache);
    Ok(watched)
}

/// A flag that names a file stands for what the file holds.
fn contents(path: &Path) -> Option<Digest> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(Digest::of(bytes))
}

/// The store, if it could be opened, and whether the run has had any use for it.
pub(super) struct Watched {
    store: Option<Store>,
    was_asked: AtomicBool,
}

impl Watched {
    pub(super) fn warn_if_unused(&self) {
        if !self.was_asked.load(Ordering::Relaxed) {
            to_stderr(
                "warning: --incremental had no effect, since no work of this run can be stored\n",
            );
        }
    }
}

impl Storage for Watched {
    fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.store.as_ref()?.get(key)
    }

    fn put(&self, key: &Key, result: &[u8]) {
        self.store.iter().for_each(|store| store.put(key, result));
    }

    fn explain(&self, key: &Key) -> String {
        let store = self.store.as_ref();
        store.map_or("the store cannot be used".into(), |store| {
            store.explain(key)
        })
    }
}
