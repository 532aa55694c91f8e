//! The `functions` and `function_at` operations.

use toolcell_sdk::prelude::*;

use crate::arguments::Request;
use crate::code::functions::Function;
use crate::listing::Listing;
use crate::program::Program;

pub fn functions(request: &Request) -> Result<String> {
    let (program, filter) = (request.code()?, request.filter());
    let section =
        request.section.as_ref().map(|name| program.image.layout.addresses_of(name)).transpose()?;
    let mut listing = Listing::new(request, 200)?;
    let wanted = |start: u64| {
        section.as_ref().is_none_or(|section| section.contains(&start))
            && (filter.is_empty() || program.names_at(start).iter().any(|name| filter.keeps(name)))
    };
    let mut add = |function: &Function| {
        listing.row(|| {
            format!(
                "{:#x} {} {}",
                function.start,
                function.size,
                program.function_name(function.start)
            )
        });
    };
    if program.is_small() || filter.may_keep_unnamed() {
        program.functions().iter().filter(|function| wanted(function.start)).for_each(add);
    } else {
        for start in program.named_starts().into_iter().filter(|&start| wanted(start)) {
            program
                .function_around(start)
                .iter()
                .filter(|function| function.start == start)
                .for_each(&mut add);
        }
    }
    Ok(listing.finish("functions"))
}

/// The function around `address`, or an error that says what is there instead.
pub fn require_function(program: &Program, address: u64) -> Result<Function> {
    let address = program.image.header.architecture.code_address(address);
    program.function_around(address).ok_or_else(|| {
        let hint = match program.image.layout.is_code(address) {
            true => {
                "It may be padding, data, or code that nothing refers to; `disassemble` shows it."
            }
            false => "It is not in executable code; `xref` finds what refers to it.",
        };
        Error::NotFound(format!(
            "no function holds {address:#x} ({}). {hint}",
            program.place(address)
        ))
    })
}

pub fn function_at(request: &Request) -> Result<String> {
    let program = request.code()?;
    let address = request.required_address(&program)?;
    let function = require_function(&program, address)?;
    let (range, name) = (function.range(), program.function_name(function.start));
    let mut text = format!(
        "{:#x} {} {name}\nend: {:#x}\noffset in it: {:#x}\nfound by: {}",
        range.start,
        function.size,
        range.end,
        address - range.start,
        function.evidence
    );
    if let Some(section) = program.image.layout.section_at(range.start) {
        text += &format!("\nsection: {}", section.name);
    }
    let mut others = program.names_at(range.start);
    others.retain(|other| *other != name);
    if !others.is_empty() {
        text += &format!("\nalso named: {}", others.join(", "));
    }
    Ok(text)
}
