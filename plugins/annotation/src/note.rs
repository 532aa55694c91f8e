//! A whole note: as it is stored, changed and shown.

use serde::de::DeserializeOwned;
use toolcell_notes::{address_key, parse_address_key};
use toolcell_sdk::params;
use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::{self, Value, json};
use toolcell_sdk::sqlite::{Database, Row};

use crate::arguments::{Evidence, Fields, Kind, Patch, Status, given};
use crate::binary::Binary;

const MAX_EVIDENCE: usize = 16;

/// What [`Note::read`] takes, in order.
pub const COLUMNS: &str = "id, revision, image_offset, address, kind, subject, label, comment, status, provenance, evidence, created_ms, updated_ms";

#[derive(Default)]
pub struct Note {
    pub id: String,
    pub revision: u64,
    pub image_offset: u64,
    pub address: u64,
    pub kind: Kind,
    pub subject: String,
    label: String,
    comment: String,
    status: Status,
    provenance: String,
    evidence: Vec<Evidence>,
    created_ms: u64,
    updated_ms: u64,
}

/// An enum's value, as arguments and the database spell it.
pub fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

fn stored<T: DeserializeOwned>(parsed: serde_json::Result<Value>) -> Result<T> {
    let value = parsed.and_then(serde_json::from_value);
    value
        .map_err(|error| toolcell_sdk::sqlite::damaged(format!("a note cannot be read ({error}).")))
}

impl Note {
    /// A note that is empty, and is not stored yet.
    pub fn new(binary: &Binary) -> Result<Self> {
        let random = hex::encode(context::random(6)?);
        let (id, image_offset) = (format!("note-{random}"), binary.image_offset);
        Ok(Self { id, image_offset, created_ms: context::now_ms(), ..Self::default() })
    }

    pub fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            revision: row.take()?,
            image_offset: row.take()?,
            address: parse_address_key(&row.take::<String>()?)?,
            kind: stored(row.take::<String>().map(|word| Ok(word.into()))?)?,
            subject: row.take()?,
            label: row.take()?,
            comment: row.take()?,
            status: stored(row.take::<String>().map(|word| Ok(word.into()))?)?,
            provenance: row.take()?,
            evidence: stored(serde_json::from_str(&row.take::<String>()?))?,
            created_ms: row.take()?,
            updated_ms: row.take()?,
        })
    }

    /// Writes the note over its last revision, if it has one.
    pub fn store(&self, database: &Database, binary: &Binary) -> Result<()> {
        database.execute(
            "INSERT OR IGNORE INTO binaries VALUES (?, ?)",
            params![binary.sha256()?, binary.size()],
        )?;
        let sql = format!(
            "INSERT INTO notes (sha256, line, code_hash, anchor_text, {COLUMNS})
             VALUES (?1, 0, '', '', ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
             ON CONFLICT (id) DO UPDATE SET ({COLUMNS}) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)"
        );
        let values = params![
            binary.sha256()?,
            &*self.id,
            self.revision,
            self.image_offset,
            address_key(self.address),
            word(self.kind),
            &*self.subject,
            &*self.label,
            &*self.comment,
            word(self.status),
            &*self.provenance,
            serde_json::to_string(&self.evidence)?,
            self.created_ms,
            self.updated_ms,
        ];
        database.execute(&sql, values).map(drop)
    }

    /// Makes the next revision from the fields that are given, and checks it.
    pub fn revise(&mut self, fields: &Fields, binary: &Binary) -> Result<()> {
        let patch = patch(fields)?;
        let address = binary.address(fields)?;
        if address.is_none() && self.revision == 0 {
            bail!("A new note needs `va` or `rva`. To change a note, give its `annotation_id`.");
        }
        self.address = address.unwrap_or(self.address);
        self.kind = fields.annotation_kind.unwrap_or(self.kind);
        self.status = patch.annotation_status.unwrap_or(self.status);
        for (name, text, new, most, is_line) in [
            ("subject", &mut self.subject, patch.subject, 200, true),
            ("label", &mut self.label, patch.label, 200, true),
            ("comment", &mut self.comment, patch.comment, 8000, false),
            ("provenance", &mut self.provenance, patch.provenance, 1000, false),
        ] {
            if let Some(new) = new {
                check_length(name, &new, most)?;
                if is_line && new.trim().contains(char::is_control) {
                    bail!("`{name}` is one line of text. Longer text goes in `comment`.");
                }
                *text = if is_line { new.trim().to_owned() } else { new };
            }
        }
        if let Some(evidence) = patch.evidence {
            self.evidence = checked_evidence(evidence, binary)?;
        }
        if self.label.is_empty() && self.comment.trim().is_empty() {
            bail!("A note needs a `label` or a `comment`.");
        }
        self.revision += 1;
        self.updated_ms = context::now_ms();
        Ok(())
    }

    /// What a later change needs.
    pub fn receipt(&self) -> Value {
        json!({ "annotation_id": self.id, "revision": self.revision.to_string() })
    }

    /// Every field that is not empty, under its argument's name.
    pub fn show(&self, binary: &Binary) -> Value {
        let mut shown = self.receipt();
        let fields = [
            ("va", json!(format!("{:#x}", self.address))),
            ("rva", json!(format!("{:#x}", binary.rva(self.address)))),
            ("annotation_kind", json!(self.kind)),
            ("subject", json!(self.subject)),
            ("label", json!(self.label)),
            ("comment", json!(self.comment)),
            ("annotation_status", json!(self.status)),
            ("provenance", json!(self.provenance)),
            ("evidence", json!(self.evidence)),
            ("updated_ms", json!(self.updated_ms)),
        ];
        for (name, value) in
            fields.into_iter().filter(|(_, value)| value != "" && *value != json!([]))
        {
            shown[name] = value;
        }
        shown
    }
}

/// The plain fields that are not empty, together with `annotation_patch`.
fn patch(fields: &Fields) -> Result<Patch> {
    fn either<T: Clone + PartialEq>(
        name: &str,
        plain: Option<T>,
        patched: &Option<T>,
    ) -> Result<Option<T>> {
        match (plain, patched) {
            (Some(plain), Some(patched)) if plain != *patched => {
                bail!("`{name}` and `annotation_patch` disagree: give it in one of them.")
            }
            (plain, patched) => Ok(plain.or_else(|| patched.clone())),
        }
    }
    let none = Patch::default();
    let patch = fields.annotation_patch.as_ref().unwrap_or(&none);
    let text = |name, plain, patched| either(name, given(plain).map(str::to_owned), patched);
    Ok(Patch {
        subject: text("subject", &fields.subject, &patch.subject)?,
        label: text("label", &fields.label, &patch.label)?,
        comment: text("comment", &fields.comment, &patch.comment)?,
        provenance: text("provenance", &fields.provenance, &patch.provenance)?,
        annotation_status: either(
            "annotation_status",
            fields.annotation_status,
            &patch.annotation_status,
        )?,
        evidence: either(
            "evidence",
            fields.evidence.clone().filter(|list| !list.is_empty()),
            &patch.evidence,
        )?,
    })
}

fn check_length(name: &str, text: &str, most: usize) -> Result<()> {
    match text.chars().count() {
        length if length > most => {
            Err(Error::Limit(format!("`{name}` may have {most} characters, not {length}.")))
        }
        _ => Ok(()),
    }
}

fn checked_evidence(mut evidence: Vec<Evidence>, binary: &Binary) -> Result<Vec<Evidence>> {
    if evidence.len() > MAX_EVIDENCE {
        return Err(Error::Limit(format!(
            "`evidence` may have {MAX_EVIDENCE} entries, not {}.",
            evidence.len()
        )));
    }
    for entry in &mut evidence {
        if entry.detail.trim().is_empty() {
            bail!("Each entry of `evidence` needs a `detail`.");
        }
        check_length("evidence.detail", &entry.detail, 1000)?;
        check_length("evidence.source", entry.source.as_deref().unwrap_or_default(), 200)?;
        // Evidence from a running program may lie outside the image.
        let address = given(&entry.va).map(|text| binary.resolve(text)).transpose();
        entry.va = address
            .map_err(|error| error.within("`evidence`"))?
            .map(|address| format!("{address:#x}"));
    }
    Ok(evidence)
}
