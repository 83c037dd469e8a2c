//! All that a search has learned, and with `--state` the file that keeps it.
//!
//! A search's choices follow from its seed and its results alone. So resuming is running it again,
//! with the results looked up here.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use passdag::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::job::{Compiled, Outcome};

const FORMAT: &str = "passdag-search";
const VERSION: u32 = 1;

/// The file's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    #[serde(default)]
    subject: Subject,
}

/// What is being searched.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub compiler: String,
    /// The hash of each input file.
    pub inputs: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "lowercase")]
enum Record {
    Result {
        key: u64,
        seconds: f64,
        outcome: Outcome,
    },
    Verdict {
        key: u64,
        cost: Option<f64>,
    },
    Best {
        order: String,
    },
}

pub(crate) struct Journal {
    file: Option<(PathBuf, File)>,
    results: FxHashMap<u64, Outcome>,
    verdicts: FxHashMap<u64, Option<f64>>,
    best: Option<String>,
    /// How long the earlier runs took.
    earlier: Duration,
    start: Instant,
}

impl Journal {
    /// Opens or starts the journal in `folder`. Without one, it is kept in memory.
    pub(crate) fn open(folder: Option<&Path>, subject: &Subject, start: Instant) -> Result<Self> {
        let mut journal = Self {
            file: None,
            results: FxHashMap::default(),
            verdicts: FxHashMap::default(),
            best: None,
            earlier: Duration::ZERO,
            start,
        };
        if let Some(folder) = folder {
            let path = folder.join("journal.jsonl");
            let opened = journal.attach(folder, &path, subject);
            let file = opened.map_err(|error| format!("{}: {error}", path.display()))?;
            journal.file = Some((path, file));
        }
        Ok(journal)
    }

    fn attach(&mut self, folder: &Path, path: &Path, subject: &Subject) -> Result<File> {
        fs::create_dir_all(folder)?;
        let mut file = (File::options().read(true).append(true).create(true)).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::new("another search is using this state"),
            TryLockError::Error(error) => error.into(),
        })?;
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            subject: subject.clone(),
        };
        let header = serde_json::to_string(&header).map_err(Error::new)? + "\n";

        let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            // A kill or a full disk may have cut the last line short.
            let is_torn = !line.ends_with(b"\n");
            if is_torn && (number > 1 || header.as_bytes().starts_with(&line)) {
                break;
            }
            whole += line.len() as u64;
            if number == 1 {
                check(&line, subject)?;
            } else if !line.trim_ascii().is_empty() {
                let record = serde_json::from_slice(&line);
                self.learn(record.map_err(|_| format!("line {number} is damaged"))?);
            }
        }
        file.set_len(whole)?;
        if whole == 0 {
            file.write_all(header.as_bytes())?;
        }
        Ok(file)
    }

    /// The time of this run and the earlier ones.
    pub(crate) fn elapsed(&self) -> Duration {
        self.earlier + self.start.elapsed()
    }

    pub(crate) fn len(&self) -> usize {
        self.results.len()
    }

    pub(crate) fn result(&self, key: u64) -> Option<&Outcome> {
        self.results.get(&key)
    }

    pub(crate) fn verdict(&self, key: u64) -> Option<Option<f64>> {
        self.verdicts.get(&key).copied()
    }

    pub(crate) fn best(&self) -> Option<&str> {
        self.best.as_deref()
    }

    /// Every object that has been generated.
    pub(crate) fn compiled(&self) -> impl Iterator<Item = Compiled> {
        self.results.values().flat_map(|outcome| match outcome {
            Outcome::Measured(measure) => measure.objects.clone(),
            _ => Vec::new(),
        })
    }

    pub(crate) fn add_result(&mut self, key: u64, outcome: Outcome) -> Result<()> {
        let seconds = self.elapsed().as_millis() as f64 / 1000.0;
        let record = Record::Result {
            key,
            seconds,
            outcome,
        };
        self.write(&record)?;
        if let Record::Result { outcome, .. } = record {
            self.results.insert(key, outcome);
        }
        Ok(())
    }

    pub(crate) fn add_verdict(&mut self, key: u64, cost: Option<f64>) -> Result<()> {
        self.verdicts.insert(key, cost);
        self.write(&Record::Verdict { key, cost })
    }

    pub(crate) fn add_best(&mut self, order: &str) -> Result<()> {
        self.best = Some(order.into());
        self.write(&Record::Best {
            order: order.into(),
        })
    }

    fn learn(&mut self, record: Record) {
        match record {
            Record::Result {
                key,
                seconds,
                outcome,
            } => {
                self.earlier = Duration::try_from_secs_f64(seconds).unwrap_or(self.earlier);
                self.results.insert(key, outcome);
            }
            Record::Verdict { key, cost } => drop(self.verdicts.insert(key, cost)),
            Record::Best { order } => self.best = Some(order),
        }
    }

    fn write(&mut self, record: &Record) -> Result<()> {
        let Some((path, file)) = &mut self.file else {
            return Ok(());
        };
        let line = serde_json::to_string(record).map_err(Error::new)? + "\n";
        let Err(error) = file.write_all(line.as_bytes()) else {
            return Ok(());
        };
        let message = format!("cannot write `{}`: {error}", path.display());
        // Nothing may follow a line that was cut short.
        self.file = None;
        Err(message.into())
    }
}

fn check(line: &[u8], subject: &Subject) -> Result<()> {
    let header = serde_json::from_slice::<Header>(line).ok();
    let header = header.filter(|header| header.format == FORMAT);
    let header = header.ok_or("this is not the state of a search")?;
    let problem = if header.version > VERSION {
        let version = header.version;
        format!("it has version {version}, and this passdag reads up to {VERSION}")
    } else if header.subject.compiler != subject.compiler {
        format!(
            "it belongs to a search with --compiler {}",
            header.subject.compiler
        )
    } else if header.subject != *subject {
        "it belongs to other inputs, or they have changed; give another --state".into()
    } else {
        return Ok(());
    };
    Err(problem.into())
}
