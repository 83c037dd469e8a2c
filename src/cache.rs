//! Results that outlive the process: their keys, and the way to where they are kept.

use std::borrow::Cow;
use std::sync::Arc;

/// A strong hash (BLAKE3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The hash of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }
}

/// All that some work on one unit reads. Equal keys stand for equal results.
///
/// Each input has a name, such as "the function", with which a miss says what differed.
#[derive(Clone, Debug, Default)]
pub struct Key {
    subject: String,
    inputs: Vec<(Cow<'static, str>, Digest)>,
}

impl Key {
    /// Adds an input.
    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, digest: Digest) -> &mut Self {
        self.inputs.push((name.into(), digest));
        self
    }

    /// Which work it is, and on which unit. A miss is compared with the last key of this subject.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// The inputs, in the order in which they were added.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.inputs.iter().map(|(name, digest)| (&**name, *digest))
    }

    /// The hash of all inputs and of their names. The subject is no part of it.
    pub fn digest(&self) -> Digest {
        let mut bytes = Vec::with_capacity(80 * self.inputs.len());
        for (name, digest) in self.inputs() {
            bytes.extend((name.len() as u64).to_le_bytes());
            bytes.extend(name.as_bytes());
            bytes.extend(digest.0);
        }
        Digest::of(bytes)
    }
}

/// Keeps results under their keys. It may forget any of them, but never gives other bytes than were
/// put. The driver's is on disk.
pub trait Storage: Send + Sync + 'static {
    /// What was put under an equal key, if it is still there.
    fn get(&self, key: &Key) -> Option<Vec<u8>>;

    /// Keeps `result`, if it can.
    fn put(&self, key: &Key, result: &[u8]);

    /// Why `key` was not found, as in "the function differs". It is asked before the `put`.
    fn explain(&self, _key: &Key) -> String {
        "nothing is stored for it".into()
    }
}

/// A storage, with the inputs that all its keys have. [Share](crate::Manager::share) one with a
/// manager to make its runs incremental.
#[derive(Clone)]
pub struct Cache {
    storage: Arc<dyn Storage>,
    common: Key,
}

impl Cache {
    /// A cache in `storage`. `program` tells this build of the passes from any other.
    pub fn new(storage: Arc<dyn Storage>, program: Digest) -> Self {
        let common = Key::default();
        Self { storage, common }.with("the program", program)
    }

    /// Adds an input to every key, such as a flag that passes read.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, digest: Digest) -> Self {
        self.common.add(name, digest);
        self
    }

    /// The start of a key for the work that `subject` names.
    pub fn key(&self, subject: String) -> Key {
        let inputs = self.common.inputs.clone();
        Key { subject, inputs }
    }

    /// Where results are kept.
    pub fn storage(&self) -> &dyn Storage {
        &*self.storage
    }
}
