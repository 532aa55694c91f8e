//! The names in a stripped Go program, from tables that are laid out as each version of Go does it.

use serde_json::json;

use super::Bench;
use crate::harness::assert_has;

/// A program of two functions, whose table is in `section`.
fn program(version: &str, section: &str) -> String {
    let offsets = "names - head, names - head, names - head, names - head, rows - head";
    let (magic, words, is_relative) = match version {
        "1.2" => ("fb", String::new(), false),
        "1.16" => ("fa", format!(", 0, {offsets}"), false),
        "1.18" => ("f0", format!(", 0, _start, {offsets}"), true),
        "1.20" => ("f1", format!(", 0, _start, {offsets}"), true),
        _ => ("f1", format!(", 0, 0, {offsets}"), true),
    };
    let (field, text) = if is_relative { (".long", "- _start") } else { (".quad", "") };
    let (records, names) = if version == "1.2" { ("head", "head") } else { ("rows", "names") };
    format!(
        ".text\nret\n.globl _start\n_start: call check\nhlt\ncheck: nop\nret\nend:\n\
         .section {section}, \"aw\"\n.balign 8\n\
         head: .long 0xffffff{magic}\n.byte 0, 0, 1, 8\n.quad 2 {words}\n\
         rows: {field} _start {text}, one - {records}, check {text}, two - {records}, end {text}, 0\n\
         one: {field} _start {text}\n.long names - {names}, 0\ntwo: {field} check {text}\n.long second - {names}, 0\n\
         names: .asciz \"main.main\"\nsecond: .asciz \"main.(*Key).check\"\n\
         .data\n.balign 8\n.quad head, names\n.fill 20, 8\n.quad _start\n"
    )
}

#[test]
fn every_version_of_the_table_is_read_wherever_it_is() {
    let mut bench = Bench::new();
    for version in ["1.2", "1.16", "1.18", "1.20", "1.26"] {
        for (section, linking) in [
            (".gopclntab", "-static"),
            (".gopclntab", "-static-pie"),
            (".data.rel.ro", "-static-pie"),
            (".rdata", "PE"),
        ] {
            bench.sandbox.write("a.s", program(version, section));
            let flag = if linking == "PE" { "-static" } else { linking };
            bench.tool("gcc", &["-nostdlib", "-s", flag, "-Wl,--build-id=none", "a.s", "-o", "a"]);
            if linking == "PE" {
                bench.tool("objcopy", &["-O", "pei-x86-64", "--image-base=0x400000", "a"]);
            }
            let listing = bench.run("functions", "a", json!({}));
            assert_has(&listing, &[" 6 main.main\n", " 2 main.(*Key).check\n"]);
            assert!(!listing.contains("warning"), "{version} {linking}: {listing}");
            assert_has(
                &bench.run("xref", "a", json!({"target_va": "main.(*Key).check"})),
                &["call in main.main"],
            );
        }
    }
}

#[test]
fn a_damaged_table_draws_a_warning() {
    let mut bench = Bench::new();
    for (sound, damaged, warning) in [
        (".quad 2 ", ".quad 1 << 60 ", "it is damaged"),
        ("two - rows", "1 << 30", "1 of the 2 entries"),
    ] {
        bench.sandbox.write("a.s", program("1.20", ".gopclntab").replace(sound, damaged));
        bench.tool("gcc", &["-nostdlib", "-s", "-static", "a.s", "-o", "a"]);
        assert_has(&bench.run("functions", "a", json!({})), &[warning]);
    }
}
