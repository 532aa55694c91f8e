//! Durable notes on binaries: `annotation`.
#![forbid(unsafe_code)]

mod arguments;
mod binary;
mod list;
mod note;
mod receipts;
mod write;

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::json;

use crate::arguments::{Annotation, Change, Operation, Verb};
use crate::binary::Binary;

const PLACE: [&str; 6] =
    ["annotations_path", "architecture", "va", "rva", "annotation_kind", "subject"];
const CONTENT: [&str; 6] =
    ["label", "comment", "annotation_status", "provenance", "evidence", "annotation_patch"];
const REVISION: [&str; 2] = ["annotation_id", "expected_revision"];
const FILTERS: [&str; 5] =
    ["annotation_status", "annotation_id", "query", "max_results", "result_offset"];

plugin![
    Tool::new("annotation", annotation)
        .meaningful_zeros(&["annotation_patch"])
        .value_alias("operation", "annotation_set", "set")
        .value_alias("operation", "annotation_list", "list")
        .value_alias("operation", "annotation_delete", "delete")
        .value_alias("operation", "annotation_batch", "batch")
        .operation("set", &[&PLACE[..], &CONTENT, &REVISION].concat())
        .operation("list", &[&PLACE[..], &FILTERS].concat())
        .operation("delete", &[&PLACE[..1], &REVISION].concat())
        .operation("batch", &[PLACE[0], PLACE[1], "items"])
        .request("sqlite", json!({ toolcell_notes::LABEL: "read-write" }))
        .writes_workspace(),
];

fn annotation(mut args: Annotation) -> Result<Output> {
    let binary = Binary::open(&args.file_path, args.architecture.as_deref())?;
    let database = args.annotations_path.take();
    let alone =
        |operation, fields| write::one(&binary, database.as_deref(), Change { operation, fields });
    match (args.operation, args.items.take()) {
        (Operation::Batch, _) if args.fields != Default::default() => {
            bail!("In a `batch`, a note's fields go in each of `items`.")
        }
        (Operation::Batch, items) => {
            write::batch(&binary, database.as_deref(), items.unwrap_or_default())
        }
        (_, Some(items)) if !items.is_empty() => bail!("`items` belongs to the operation `batch`."),
        (Operation::List, _) => list::list(&binary, database.as_deref(), args),
        (Operation::Set, _) => alone(Verb::Set, args.fields),
        (Operation::Delete, _) => alone(Verb::Delete, args.fields),
    }
}
