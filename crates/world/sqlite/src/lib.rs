//! Copies of the SQLite database in which kine keeps a cluster: made on the server, and verified where they are kept.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use refit_model::{
    etcd::SnapshotSummary,
    holdings::{AUTHORITY_KEY, Holdings, fingerprints},
    text::printable,
};
use rusqlite::{
    Connection, OpenFlags,
    backup::{Backup, StepResult},
};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
/// A reader has to wait only while the write-ahead log is being recovered or reset.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum SqliteError {
    #[error("cannot copy {} by way of {}: {cause}", database.display(), scratch.display())]
    Copy { database: PathBuf, scratch: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("{} is no sound database of a cluster: {problem}; do not rely on it", path.display())]
    Unsound { path: PathBuf, problem: String },
}

/// Writes the database as of one instant to `out`, while the server goes on writing. A copy of the file would miss
/// what is still in its log. `scratch` needs room for one copy.
pub fn copy(database: &Path, scratch: &Path, out: &mut impl Write) -> Result<(), SqliteError> {
    let mut attempt = || {
        let folder = tempfile::Builder::new().prefix("database-").tempdir_in(scratch)?;
        let path = folder.path().join("copy");
        back_up(database, &path)?;
        let mut copy = File::open(path)?;
        // Before the slow part, so that a broken connection leaves no secrets behind.
        folder.close()?;
        io::copy(&mut copy, out)?;
        Ok(out.flush()?)
    };
    attempt().map_err(|cause| SqliteError::Copy { database: database.to_owned(), scratch: scratch.to_owned(), cause })
}

fn back_up(database: &Path, copy: &Path) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.busy_timeout(LOCK_PATIENCE)?;
    let mut target = Connection::open(copy)?;
    // In one step: between two, each write of the server would start it anew.
    if Backup::new(&source, &mut target)?.step(-1)? != StepResult::Done {
        return Err(format!("it stayed locked for {} s", LOCK_PATIENCE.as_secs()).into());
    }
    // Then the copy is one file, and reading it makes no other. kine turns its log on again.
    target.pragma_update(None, "journal_mode", "DELETE")?;
    Ok(target.close().map_err(|(_, error)| error)?)
}

pub fn is_database(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
}

/// Reads every page and index. A row's id is its revision.
pub fn verify(path: &Path) -> Result<SnapshotSummary, SqliteError> {
    let unsound = |problem: &str| SqliteError::Unsound { path: path.to_owned(), problem: printable(problem).into() };
    let read = || {
        let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let verdict: String = database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        let query = "SELECT coalesce(max(id), 0), count(*) FROM kine";
        database.query_row(query, [], |row| Ok((verdict, row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))
    };
    let bytes = path.metadata().map_err(|error| unsound(&error.to_string()))?.len();
    match read().map_err(|error| unsound(&error.to_string()))? {
        (verdict, ..) if verdict != "ok" => Err(unsound(&verdict)),
        (_, _, 0) => Err(unsound("it holds no object")),
        (_, revision, rows) => {
            Ok(SnapshotSummary { revision, entries: rows.unsigned_abs(), hash: None, bytes, cluster_version: None })
        }
    }
}

/// The last row of each name stands, unless it marks a deletion.
pub fn holdings(path: &Path) -> Result<Holdings, SqliteError> {
    let read = || {
        let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut query = database.prepare(
            "SELECT CAST(name AS TEXT), id, CASE WHEN name LIKE '%' || ?1 THEN CAST(value AS BLOB) END FROM kine
             WHERE id IN (SELECT max(id) FROM kine GROUP BY name) AND deleted = 0",
        )?;
        let (mut rows, mut holdings) = (query.query([AUTHORITY_KEY])?, Holdings::default());
        while let Some(row) = rows.next()? {
            holdings.keys.insert(row.get(0)?, row.get(1)?);
            if let Some(value) = row.get::<_, Option<Vec<u8>>>(2)? {
                holdings.authorities = fingerprints(&value);
            }
        }
        Ok(holdings)
    };
    read().map_err(|error: rusqlite::Error| SqliteError::Unsound {
        path: path.to_owned(),
        problem: printable(&error.to_string()).into(),
    })
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        sync::atomic::{AtomicBool, Ordering},
        thread,
    };

    use super::*;

    /// Whose log is never folded into the file, as under a long-running reader.
    fn server(path: &Path) -> Connection {
        let server = Connection::open(path).unwrap();
        let setup = "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; PRAGMA synchronous=OFF;
            CREATE TABLE kine(id INTEGER PRIMARY KEY AUTOINCREMENT, name INTEGER, deleted INTEGER, value BLOB);
            CREATE INDEX kine_name_index ON kine(name)";
        server.execute_batch(setup).unwrap();
        server
    }

    fn write_pair(server: &Connection) {
        server.execute("INSERT INTO kine(name, value) VALUES (random(), randomblob(900)), (random(), '')", []).unwrap();
    }

    fn copy_of(database: &Path) -> PathBuf {
        let path = database.with_file_name("backup");
        copy(database, database.parent().unwrap(), &mut File::create(&path).unwrap()).unwrap();
        path
    }

    #[test]
    fn a_copy_under_writes_holds_whole_transactions_and_all_of_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let (database, done) = (folder.path().join("state.db"), &AtomicBool::new(false));
        let server = server(&database);
        (0..500).for_each(|_| write_pair(&server));
        let copies = thread::scope(|scope| {
            let writer = scope.spawn(move || {
                (0..20_000).take_while(|_| !done.load(Ordering::Relaxed)).for_each(|_| write_pair(&server));
                server
            });
            let copies: Vec<_> = (0..3).map(|_| verify(&copy_of(&database))).collect();
            done.store(true, Ordering::Relaxed);
            writer.join().unwrap().close().unwrap();
            copies
        });
        for SnapshotSummary { entries, revision, .. } in copies.into_iter().map(Result::unwrap) {
            assert!(entries >= 1000 && entries % 2 == 0 && entries == revision.unsigned_abs(), "{entries} {revision}");
        }
        let mut left: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.retain(|name| !name.to_string_lossy().starts_with("state.db"));
        assert_eq!(left, ["backup"]);
    }

    #[test]
    fn a_cut_damaged_or_empty_copy_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let database = folder.path().join("state.db");
        let server = server(&database);
        assert!(verify(&copy_of(&database)).unwrap_err().to_string().contains("no object"));
        (0..100).for_each(|_| write_pair(&server));
        let path = copy_of(&database);
        let whole = fs::read(&path).unwrap();
        let mut zeroed = whole.clone();
        zeroed[5 * 4096..6 * 4096].fill(0);
        for content in [&whole[..whole.len() - 4096], &zeroed, b"", b"text"] {
            fs::write(&path, content).unwrap();
            assert!(verify(&path).is_err(), "{} bytes passed", content.len());
        }
    }

    #[test]
    fn the_last_row_of_each_name_stands() {
        let folder = tempfile::tempdir().unwrap();
        let (database, authority) = (folder.path().join("state.db"), format!("/registry{AUTHORITY_KEY}"));
        let server = server(&database);
        let pem = "-----BEGIN CERTIFICATE-----bmV3-----END CERTIFICATE-----";
        for row in [("/gone", 0, ""), (&*authority, 0, "old"), ("/gone", 1, ""), (&*authority, 0, pem)] {
            server.execute("INSERT INTO kine(name, deleted, value) VALUES (?1, ?2, ?3)", row).unwrap();
        }
        let found = holdings(&copy_of(&database)).unwrap();
        assert_eq!(
            (found.keys, found.authorities),
            ([(authority, 4)].into(), [refit_model::Digest::of(b"new")].into())
        );
    }

    #[test]
    fn a_database_that_is_absent_is_not_created() {
        let folder = tempfile::tempdir().unwrap();
        let error = copy(&folder.path().join("state.db"), folder.path(), &mut io::sink()).unwrap_err();
        assert!(error.to_string().contains("state.db"), "{error}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
