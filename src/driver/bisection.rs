//! How `bisect` and the jobs of a build that it has started tell each other of steps.
//!
//! They share a folder. `bisect` writes each job's limit there, and each job appends a record of the
//! steps that it came to. Both ends are the same program, and the folder lasts for one bisection.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;

/// It names the folder.
pub(super) const VARIABLE: &str = "PASSDAG_BISECTION";
pub(super) const LIMITS: &str = "limits";
pub(super) const RECORDS: &str = "records";

/// How many optional steps each job may run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Limits {
    /// By the file that the job makes.
    pub(super) by_product: BTreeMap<String, usize>,
    pub(super) otherwise: usize,
}

/// What one job did.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    /// Whether the job reads what other jobs have made.
    pub(super) is_link: bool,
    pub(super) product: String,
    pub(super) steps: usize,
    /// The pass and the unit of the step whose number is the limit.
    pub(super) last_step: Option<(String, String)>,
}

/// A job's place in a bisection.
#[derive(Clone)]
pub(super) struct Membership {
    file: PathBuf,
    record: Record,
}

impl Limits {
    pub(super) fn of(&self, product: &str) -> usize {
        *self.by_product.get(product).unwrap_or(&self.otherwise)
    }

    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(LIMITS), serde_json::to_vec(self)?)
    }
}

impl Membership {
    /// The place and the limit of the job that makes `product`, if a bisection is going on.
    pub(super) fn find(product: &Path, is_link: bool) -> Result<Option<(Self, usize)>> {
        let Some(folder) = std::env::var_os(VARIABLE).map(PathBuf::from) else {
            return Ok(None);
        };
        let read = || io::Result::Ok(serde_json::from_slice(&fs::read(folder.join(LIMITS))?)?);
        let limits: Limits =
            read().map_err(|error| format!("cannot read the limits in {VARIABLE}: {error}"))?;
        let product = std::path::absolute(product).unwrap_or_default();
        let record = Record {
            is_link,
            product: product.display().to_string(),
            steps: 0,
            last_step: None,
        };
        let (file, limit) = (folder.join(RECORDS), limits.of(&record.product));
        Ok(Some((Self { file, record }, limit)))
    }

    /// A record that cannot be written makes `bisect` say that the job did not run.
    pub(super) fn report(&self, steps: usize, last_step: Option<(String, String)>) {
        let record = Record {
            steps,
            last_step,
            ..self.record.clone()
        };
        // One write to a file that is open for appending cannot mix with another job's.
        let file = fs::File::options().append(true).open(&self.file);
        file.and_then(|mut file| file.write_all(&serde_json::to_vec(&record)?))
            .ok();
    }
}

/// Removes the records from `folder`, and gives each job's latest, with the links last.
pub(super) fn take_records(folder: &Path) -> io::Result<Vec<Record>> {
    let (file, mut latest) = (folder.join(RECORDS), BTreeMap::new());
    for record in serde_json::Deserializer::from_slice(&fs::read(&file)?).into_iter::<Record>() {
        let record = record?;
        latest.insert((record.is_link, record.product.clone()), record);
    }
    fs::write(file, "").map(|()| latest.into_values().collect())
}
