//! The `disassemble` operation.

use std::collections::BTreeMap;

use toolcell_notes::Notes;
use toolcell_sdk::prelude::*;

use crate::arguments::{Request, bounded};
use crate::code::{Flow, Instruction, print, sweep};
use crate::program::Program;
use crate::{listing, text};

const MAX_COUNT: u64 = 10_000;
const CASES_SHOWN: usize = 24;

pub fn disassemble(request: &Request) -> Result<String> {
    let count = bounded("count", request.count, 50, MAX_COUNT)? as usize;
    let mut program = request.code()?;
    let first_code = program.image.layout.code().first().map(|code| code.address);
    let start = request.address(&program)?.or(program.image.header.entry).or(first_code);
    let start =
        start.ok_or_else(|| request.missing("`va` or `rva`: the file has no code section"))?;
    let start = program.image.enter(start)?;
    let (image, stored) = (&program.image, program.require_stored(start)?);
    if !image.layout.is_code(start) {
        image.source.warn(format!("{start:#x} is not in executable code"));
    }
    let stops = |instruction: &Instruction| {
        request.stop_at_ret == Some(true) && instruction.flow == Flow::Return
    };
    let mut instructions = Vec::new();
    for instruction in
        sweep::instructions(image, start..start + (stored.end - stored.start)).take(count)
    {
        instructions.push(instruction);
        if instructions.last().is_some_and(stops) {
            break;
        }
    }
    let notes =
        Notes::read(&request.file_path, image.file_offset(), request.annotations_path.as_deref());
    let notes = image
        .source
        .salvage("the notes", notes.map_err(|error| error.message().to_owned()))
        .unwrap_or_default();
    let (mut page, mut next, mut cases) = (listing::page(), start, case_labels(&instructions));
    for (instruction, assembly) in instructions.iter().zip(print::texts(image, &instructions)?) {
        let address = instruction.address;
        // Padding belongs to no function, which only a search of all the code could tell.
        let label = if instruction.flow == Flow::Padding {
            program.symbol_at(address)
        } else {
            program.label(address)
        };
        let mut line = match label {
            Some(label) => format!("; {label}:\n"),
            None if address == start => format!("; {}:\n", program.place(address)),
            None => String::new(),
        };
        line += &format!("{address:#x}  ");
        if request.show_bytes == Some(true) {
            line += &format!(
                "{:20}  ",
                text::hex(&print::bytes(image, address, instruction.length.into()), " ")
            );
        }
        line += &assembly;
        let own_cases = cases.remove(&address).map(|(word, numbers)| {
            format!("{word} {}", some_of(numbers.iter().map(i64::to_string)))
        });
        for remark in own_cases
            .into_iter()
            .chain(remarks(&program, instruction))
            .chain(user_notes(&notes, instruction))
        {
            line += &format!("  ; {remark}");
        }
        if !page.push(&line) {
            break;
        }
        next = instruction.end();
    }
    let function = program
        .known_function_around(next.saturating_sub(1))
        .filter(|function| function.range().end > next);
    Ok(page.finish(&match function {
        Some(function) => {
            format!("[next: va={next:#x}; this function ends at {:#x}]", function.range().end)
        }
        None if image.layout.file_range(next).is_none() => {
            "[end of the segment's bytes]".to_owned()
        }
        None => format!("[next: va={next:#x}]"),
    }))
}

/// For each target of a jump table, what its numbers are and the numbers that lead to it.
fn case_labels(instructions: &[Instruction]) -> BTreeMap<u64, (&'static str, Vec<i64>)> {
    let mut labels = BTreeMap::new();
    for instruction in instructions {
        let mut label = |word, (number, target): (i64, u64)| {
            labels.entry(target).or_insert((word, Vec::new())).1.push(number)
        };
        match &instruction.case_values[..] {
            [] => (0..)
                .zip(instruction.cases.iter().copied())
                .for_each(|entry| label("table entry", entry)),
            values => values.iter().for_each(|&case| label("case", case)),
        }
    }
    labels
}

/// The names of what an instruction refers to.
fn remarks(program: &Program, instruction: &Instruction) -> Vec<String> {
    let mut remarks: Vec<String> =
        instruction.references().filter_map(|(address, _)| program.describe(address)).collect();
    remarks.dedup();
    if !instruction.cases.is_empty() {
        let targets = some_of(instruction.cases.iter().map(|case| format!("{case:#x}")));
        remarks = vec![format!("jump table of {}: {targets}", instruction.cases.len())];
    }
    remarks
}

/// The notes on an instruction, and the labels that the user gave to what it refers to.
fn user_notes(notes: &Notes, instruction: &Instruction) -> Vec<String> {
    let own =
        notes.within(instruction.address..=instruction.end() - 1).iter().map(|note| note.inline());
    let targets = instruction.references().flat_map(|(address, _)| notes.at(address));
    let labelled = targets.filter(|note| {
        !note.label.is_empty() && note.subject.is_empty() && note.status != "rejected"
    });
    let labels = labelled
        .map(|note| format!("user label of the target: {}", text::shorten(&note.label, 100)));
    own.chain(labels).map(|line| text::escape(&line)).collect()
}

fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = if items.len() > CASES_SHOWN { ", …" } else { "" };
    items.take(CASES_SHOWN).collect::<Vec<_>>().join(", ") + more
}
