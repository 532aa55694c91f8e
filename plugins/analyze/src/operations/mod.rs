//! The operations, and the arguments that each one reads.

mod bytes;
mod call_graph;
mod data;
mod diff;
mod disassemble;
mod functions;
mod headers;
mod identify;
mod instruction_search;
mod strings;
mod types;
mod windows;
mod xref;

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::{self, Map, Value};

use crate::arguments::{Arguments, Request};
use crate::source::Source;

pub struct Operation {
    pub name: &'static str,
    run: fn(&Request) -> Result<String>,
    /// Its own arguments, separated by spaces. `pages` stands for the two that page a list.
    reads: &'static str,
}

impl Operation {
    pub fn arguments(&self) -> impl Iterator<Item = &'static str> {
        let expand = |name| if name == "pages" { "max_results result_offset" } else { name };
        self.reads
            .split_whitespace()
            .flat_map(move |name| expand(name).split(' '))
            .chain(["architecture"])
    }
}

macro_rules! operations {
    ($($name:ident: $run:path, $reads:literal;)+) => {
        #[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
        #[expect(non_camel_case_types, reason = "spelt as callers spell them")]
        pub enum Name {
            $($name),+
        }

        pub const ALL: &[Operation] = &[$(Operation { name: stringify!($name), run: $run, reads: $reads }),+];
    };
}

operations! {
    info: headers::info, "";
    pe_info: headers::pe_info, "table pattern pages";
    elf_info: headers::elf_info, "table pattern pages";
    macho_info: headers::macho_info, "table pattern pages";
    dwarf_info: types::dwarf_info, "va rva pattern pages";
    resource_info: windows::resource_info, "pattern pages";
    rich_header: windows::rich_header, "pages";
    imphash: windows::imphash, "";
    overlay_detect: headers::overlay_detect, "";
    strings: strings::strings, "min_length encoding pattern section pages";
    hexdump: bytes::hexdump, "offset va rva length";
    pattern_search: bytes::pattern_search, "pattern section pages";
    entropy: bytes::entropy, "length section pages";
    bin_diff: diff::bin_diff, "file_path_b pages";
    disassemble: disassemble::disassemble, "va rva count stop_at_ret show_bytes annotations_path";
    functions: functions::functions, "pattern section pages";
    function_at: functions::function_at, "va rva";
    xref: xref::xref, "target_va target_text va rva length pages";
    call_graph: call_graph::call_graph, "va rva depth direction pages";
    instruction_search: instruction_search::instruction_search, "mnemonic register immediate va rva section pages";
    follow_ptr: data::follow_ptr, "va rva depth";
    struct_layout: data::struct_layout, "va rva length type_name pages";
    type_info: types::type_info, "type_name pattern pages";
}

impl Name {
    pub fn entry(self) -> &'static Operation {
        &ALL[self as usize]
    }
}

pub fn analyze(arguments: Arguments) -> Result<String> {
    let (operation, source) = (arguments.operation.entry(), Source::open(&arguments.file_path)?);
    let mut given: Map<String, Value> = serde_json::from_value(serde_json::to_value(arguments)?)?;
    // Models send `false` for a switch that they do not mean.
    given.retain(|_, value| !value.is_null() && *value != false);
    let reads = || operation.arguments().chain(["operation", "file_path"]);
    let unread: Vec<&str> = given
        .keys()
        .map(String::as_str)
        .filter(|name| reads().all(|known| known != *name))
        .collect();
    if !unread.is_empty() {
        let own = operation.arguments().collect::<Vec<_>>().join(", ");
        source.warn(format!("{} ignores {}; it takes {own}", operation.name, unread.join(", ")));
    }
    let arguments = serde_json::from_value(given.into())?;
    let result = (operation.run)(&Request { arguments, source });
    let warnings: String =
        source.warnings().iter().map(|warning| format!("\n[warning: {warning}]")).collect();
    match result {
        Ok(text) => Ok(text + &warnings),
        // Damage is often why an address or a symbol was not found.
        Err(Error::Invalid(cause)) => Err(Error::Invalid(cause + &warnings)),
        Err(Error::NotFound(cause)) => Err(Error::NotFound(cause + &warnings)),
        Err(other) => Err(other),
    }
}
