//! Static analysis of PE, ELF and Mach-O binaries: the `analyze` tool.
//!
//! `source` reads a file on demand, `image` puts one model over the three formats, `code` reads
//! instructions, `program` names places, and each of `operations` is written once on top of those.
#![forbid(unsafe_code)]

mod address;
mod arguments;
mod code;
mod demangle;
mod dwarf;
mod image;
mod listing;
mod operations;
mod program;
mod source;
mod text;

use toolcell_sdk::prelude::*;

plugin![
    operations::ALL.iter().fold(
        Tool::new("analyze", operations::analyze)
            .meaningful_zeros(&["offset", "immediate"])
            .alias("address", "va")
            .alias("op", "operation")
            .alias("limit", "max_results")
            .reads_workspace()
            .request("native", ["disassembler"])
            .request("sqlite", toolcell_sdk::serde_json::json!({ toolcell_notes::LABEL: "read" })),
        |tool, operation| tool
            .operation(operation.name, &operation.arguments().collect::<Vec<_>>()),
    )
];
