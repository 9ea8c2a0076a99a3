//! The folder of journals and earlier contents.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use neo_protocol::{Failure, FileState};

use super::blobs::Blobs;
use super::disk::{make_folder, with_descriptors};
use super::file_pool::FilePool;
use super::line::JournalLine;
use super::progress::now;

/// The folder that holds journals and earlier contents. It must be out of every guest's reach.
#[derive(Debug, Clone)]
pub struct UndoStore(pub(super) PathBuf);

impl UndoStore {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Finds the journals whose names a power cut has lost. Call it once, at the start.
    pub fn rescue(&self) {
        for (index, spare) in self.log_pool().used().enumerate() {
            // It is a log again, of no living process.
            let name = format!("lost-{:020}-{index}", now() / 1000);
            let _ = fs::rename(spare, self.journal_file(&name, "log"));
        }
        for spare in self.slots_pool().used() {
            let _ = fs::remove_file(spare);
        }
    }

    /// The names of the journals that have not been closed.
    pub fn pending(&self) -> Result<Vec<String>, Failure> {
        let entries = match with_descriptors(|| fs::read_dir(self.journals())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| self.failure(&error))?,
        };
        let name = |entry: fs::DirEntry| {
            Some(entry.file_name().to_str()?.strip_suffix(".log")?.to_owned())
        };
        Ok(entries.flatten().filter_map(name).collect())
    }

    /// Deletes a journal. Call it only once its changes are recorded elsewhere, or rolled back.
    pub fn close(&self, name: &str) {
        self.log_pool().give_back(&self.journal_file(name, "log"));
        self.slots_pool()
            .give_back(&self.journal_file(name, "slots"));
        let _ = fs::remove_file(self.journal_file(name, "sweep"));
    }

    /// Keeps other processes from undoing, recovering or collecting until the result is dropped.
    pub fn lock(&self) -> Result<File, Failure> {
        let lock = || {
            make_folder(&self.0)?;
            let file = File::create(self.0.join("lock"))?;
            file.lock().map(|()| file)
        };
        with_descriptors(lock).map_err(|error| self.failure(&error))
    }

    /// What a file held, if it is no longer than `limit`.
    pub fn content(&self, state: &FileState, limit: u64) -> Result<Option<Vec<u8>>, Failure> {
        match state {
            FileState::File { size, .. } if *size > limit => Ok(None),
            FileState::File { hash, .. } => fs::read(self.blobs().path(hash))
                .map(Some)
                .map_err(|error| self.failure(&error)),
            _ => Ok(Some(Vec::new())),
        }
    }

    /// Where the earlier contents of files are, for a backup.
    pub fn contents(&self) -> PathBuf {
        self.blobs().0
    }

    /// Whether collecting is due, as it is once an hour. Saying yes starts the next hour.
    pub fn is_due_for_collection(&self) -> bool {
        let stamp = self.0.join("collected");
        let age = stamp
            .metadata()
            .and_then(|stamp| stamp.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        age.is_none_or(|age| age > Duration::from_secs(3600)) && fs::write(stamp, "\n").is_ok()
    }

    /// Deletes every content that is not in `wanted`, was stored before `asked`, and that no open
    /// journal can need.
    pub fn collect(&self, wanted: &HashSet<String>, asked: SystemTime) {
        self.blobs().collect(wanted, asked);
    }

    /// When the oldest open journal began, or else now. Contents stored since may be in use.
    pub fn in_use_since(&self) -> Result<SystemTime, Failure> {
        let now = SystemTime::now();
        // The file system's clock lags the system's a little.
        Ok(self
            .pending()?
            .iter()
            .filter_map(|name| self.began(name))
            .fold(now, SystemTime::min)
            - Duration::from_secs(2))
    }

    /// `None` if it is closed, or has stored nothing yet. If it does not say, nothing is collected while it is open.
    fn began(&self, name: &str) -> Option<SystemTime> {
        let log = match File::open(self.journal_file(name, "log")) {
            Ok(log) => BufReader::new(log),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(_) => return Some(SystemTime::UNIX_EPOCH),
        };
        let mut lines = serde_json::Deserializer::from_reader(log).into_iter();
        let nanoseconds = match lines.next()? {
            Ok(JournalLine::Began { at: Some(at), .. }) => at,
            _ => 0,
        };
        Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds))
    }

    pub(super) fn blobs(&self) -> Blobs {
        Blobs(self.0.join("contents"))
    }

    pub(super) fn log_pool(&self) -> FilePool {
        FilePool::of_logs(self.journals())
    }

    pub(super) fn slots_pool(&self) -> FilePool {
        FilePool::of_slots(self.journals())
    }

    pub(super) fn journals(&self) -> PathBuf {
        self.0.join("journals")
    }

    pub(super) fn journal_file(&self, name: &str, kind: &str) -> PathBuf {
        self.journals().join(format!("{name}.{kind}"))
    }

    pub(super) fn failure(&self, error: &io::Error) -> Failure {
        Failure::failed(format!(
            "the undo journal in {} failed: {error}",
            self.0.display()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_are_in_use_since_the_oldest_open_journal_began() {
        let folder = tempfile::tempdir().unwrap();
        let store = UndoStore::new(folder.path().into());
        make_folder(&store.journals()).unwrap();
        let open = |name, log: &str| fs::write(store.journal_file(name, "log"), log).unwrap();
        let began = |at| format!("\n{{\"began\":{{\"workspace\":\"w\",\"title\":\"\"{at}}}}}\n");
        let seconds = || {
            let since = store.in_use_since().unwrap();
            since
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs()
        };
        open("blank", "\n\n");
        open("first", &began(",\"at\":100000000000"));
        open("second", &began(",\"at\":200000000000"));
        assert_eq!(seconds(), 98);
        store.close("first");
        assert_eq!(seconds(), 198);
        open("undated", &began(""));
        assert_eq!(seconds(), 0);
    }
}
