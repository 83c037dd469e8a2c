//! Says how a key differs from the last one that was stored for its subject.

use std::collections::{HashMap, HashSet};

use crate::{Digest, Key};

/// How many of the differences a miss names.
const MAX_NAMED: usize = 3;

/// The name of the entry that lists the inputs of the subject's last key.
pub(super) fn record_name(key: &Key) -> Digest {
    Digest::of(format!("inputs of {}", key.subject()))
}

/// That entry for `key`: the start of each input's hash and its name, each ending in a zero byte.
pub(super) fn record(key: &Key) -> (Digest, Vec<u8>) {
    let inputs = key.inputs();
    let inputs = inputs.map(|(name, digest)| format!("{} {name}\0", short(digest)));
    (record_name(key), String::from_iter(inputs).into())
}

pub(super) fn difference(record: Option<&[u8]>, key: &Key) -> String {
    let Some(record) = record.map(String::from_utf8_lossy) else {
        return "nothing is stored for it".into();
    };
    let earlier = || record.split('\0').filter_map(|line| line.split_once(' '));
    let digests: HashMap<&str, &str> = earlier().map(|(digest, name)| (name, digest)).collect();
    let (mut changed, mut others) = (Vec::new(), Vec::new());
    for (name, digest) in key.inputs() {
        match digests.get(name) {
            Some(old) if *old == short(digest) => {}
            Some(_) => changed.push(format!("{name} differs")),
            None => others.push(format!("{name} is new")),
        }
    }
    let names: HashSet<&str> = key.inputs().map(|(name, _)| name).collect();
    let gone = earlier().filter(|(_, name)| !names.contains(name));
    changed.extend(others);
    changed.extend(gone.map(|(_, name)| format!("{name} is gone")));
    match changed.len() {
        0 => "its entry was evicted or damaged".into(),
        1..=MAX_NAMED => changed.join(", "),
        all => format!(
            "{}, and {} more",
            changed[..MAX_NAMED].join(", "),
            all - MAX_NAMED
        ),
    }
}

fn short(Digest([a, b, c, d, e, f, ..]): Digest) -> String {
    format!("{:x}", u64::from_le_bytes([a, b, c, d, e, f, 0, 0]))
}
