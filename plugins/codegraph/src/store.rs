//! The index's database: its schema, and writing files' facts to it.

use toolcell_sdk::params;
use toolcell_sdk::prelude::*;
use toolcell_sdk::sqlite::{self, Access, Database, Location, Schema, Value};

use crate::facts::Facts;

pub const LABEL: &str = "codegraph";

/// Raise this when [`Facts`] or the way to collect them changes. Each file is then parsed again.
pub const FACTS_VERSION: u32 = 3;

/// A row of `uses` holds all of one name's sites in one file, which keeps the index small and quick to write.
const SCHEMA: Schema = Schema {
    name: "code graph index",
    application_id: i32::from_be_bytes(*b"TCcg"),
    // An index of an earlier version is emptied, and the next call fills it again.
    migrations: &["", "
        DROP TABLE IF EXISTS imports;
        DROP TABLE IF EXISTS uses;
        DROP TABLE IF EXISTS definitions;
        DROP TABLE IF EXISTS files;
        CREATE TABLE toolcell_cache (unused ANY) STRICT; -- lets the host empty it once it is out of use
        CREATE TABLE files (
            id          INTEGER PRIMARY KEY,
            path        TEXT NOT NULL UNIQUE,
            version     INTEGER NOT NULL,
            size        INTEGER NOT NULL,
            modified_ns INTEGER,          -- null while it is too recent to prove that nothing has changed
            digest      INTEGER NOT NULL,
            lines       INTEGER NOT NULL,
            definitions INTEGER NOT NULL,
            has_errors  INTEGER NOT NULL,
            skipped     TEXT              -- why it has no facts
        ) STRICT;
        CREATE TABLE definitions (
            file      INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
            ordinal   INTEGER NOT NULL,
            name      TEXT NOT NULL,
            container TEXT NOT NULL,
            record    BLOB NOT NULL,
            PRIMARY KEY (file, ordinal)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX definitions_by_name ON definitions (name);
        CREATE INDEX definitions_by_container ON definitions (container);
        CREATE TABLE uses (
            file  INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
            name  TEXT NOT NULL,
            roles INTEGER NOT NULL,
            sites BLOB NOT NULL,
            PRIMARY KEY (file, name)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX uses_by_name ON uses (name, roles);
        CREATE TABLE imports (
            file   INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
            line   INTEGER NOT NULL,
            target TEXT NOT NULL,
            module TEXT NOT NULL,
            PRIMARY KEY (file, line, target)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE links (
            file    INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
            ordinal INTEGER NOT NULL,
            name    TEXT NOT NULL,
            renames TEXT,
            record  BLOB NOT NULL,
            PRIMARY KEY (file, ordinal)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX links_by_name ON links (name);
        CREATE INDEX links_by_old_name ON links (renames) WHERE renames IS NOT NULL;
    "],
};

/// Rows that cross to the host at once.
const ROWS_PER_CALL: usize = 4096;

pub fn open() -> Result<Database> {
    let database = Database::open(LABEL, &Location::Workspace, Access::ReadWrite)?;
    // A power cut may cost the newest facts, which are then collected again.
    database.execute_script("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    SCHEMA.migrate(&database)?;
    Ok(database)
}

/// A file as it was read.
pub struct Entry {
    pub path: String,
    pub size: u64,
    pub modified_ns: Option<i64>,
    pub digest: u64,
    pub contents: Contents,
}

pub enum Contents {
    /// The same as the index has.
    Unchanged,
    Parsed(Facts),
    /// With the reason.
    Skipped(&'static str),
}

/// Writes the entries in one transaction.
pub fn write(database: &Database, entries: &[Entry]) -> Result<()> {
    database.transaction(|| {
        let (mut definitions, mut uses, mut imports) = (Vec::new(), Vec::new(), Vec::new());
        let mut links = Vec::new();
        let no_facts = Facts::default();
        for Entry { path, size, modified_ns, digest, contents } in entries {
            let (facts, skipped) = match contents {
                Contents::Unchanged => {
                    let sql = "UPDATE files SET modified_ns = ? WHERE path = ? AND digest = ?";
                    database.execute(sql, params![*modified_ns, &**path, *digest])?;
                    continue;
                }
                Contents::Parsed(facts) => (facts, None),
                Contents::Skipped(reason) => (&no_facts, Some(*reason)),
            };
            let count = facts.definitions.len() as u64;
            let file: i64 = database.value(
                "REPLACE INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                params![
                    &**path,
                    FACTS_VERSION,
                    *size,
                    *modified_ns,
                    *digest,
                    facts.lines,
                    count,
                    facts.has_errors,
                    skipped
                ],
            )?;
            for (ordinal, found) in (0u32..).zip(&facts.definitions) {
                definitions.extend([
                    file.into(),
                    ordinal.into(),
                    (&*found.name).into(),
                    (&*found.container).into(),
                    pack(found)?,
                ]);
            }
            for (name, sites) in &facts.sites {
                let roles = sites.iter().fold(0, |roles, site| roles | site.role.bit());
                uses.extend([file.into(), name.as_str().into(), roles.into(), pack(sites)?]);
            }
            for import in &facts.imports {
                imports.extend([
                    Value::from(file),
                    import.line.into(),
                    import.target.as_str().into(),
                    import.module.as_str().into(),
                ]);
            }
            for (ordinal, link) in (0u32..).zip(&facts.links) {
                let (name, renames) = (link.name.as_str().into(), link.renames().into());
                links.extend([file.into(), ordinal.into(), name, renames, pack(link)?]);
            }
        }
        let insert = |sql, columns: usize, values: &[Value]| {
            values
                .chunks(columns * ROWS_PER_CALL)
                .try_for_each(|rows| database.execute(sql, rows).map(drop))
        };
        insert("INSERT INTO definitions VALUES (?, ?, ?, ?, ?)", 5, &definitions)?;
        insert("INSERT INTO uses VALUES (?, ?, ?, ?)", 4, &uses)?;
        insert("INSERT INTO links VALUES (?, ?, ?, ?, ?)", 5, &links)?;
        insert("INSERT OR IGNORE INTO imports VALUES (?, ?, ?, ?)", 4, &imports)
    })
}

pub fn forget(database: &Database, paths: &[Value]) -> Result<()> {
    database.transaction(|| database.execute("DELETE FROM files WHERE path = ?", paths).map(drop))
}

fn pack(record: &impl Serialize) -> Result<Value> {
    postcard::to_allocvec(record).map(Value::Blob).map_err(Error::other)
}

pub fn unpack<T: serde::de::DeserializeOwned>(bytes: Vec<u8>) -> Result<T> {
    postcard::from_bytes(&bytes).map_err(sqlite::damaged)
}
