//! DWARF that is compressed, or that is in an object file and so waits for its relocations.

use serde_json::json;

use super::Bench;
use crate::harness::assert_has;

const MODULE: &str = r#"
@p = global i32 0, !dbg !8
define i32 @first(i32 %x) !dbg !4 { ret i32 %x, !dbg !7 }
define i32 @second(i32 %x) !dbg !14 { ret i32 %x, !dbg !15 }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, producer: "a compiler", emissionKind: FullDebug, globals: !{!8})
!1 = !DIFile(filename: "hello.c", directory: "/src")
!2 = !{i32 7, !"Dwarf Version", i32 VERSION}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "first", file: !1, line: 3, scopeLine: 3, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !{!6})
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocation(line: 3, scope: !4)
!8 = !DIGlobalVariableExpression(var: !9, expr: !DIExpression())
!9 = distinct !DIGlobalVariable(name: "p", scope: !0, file: !1, type: !10, isDefinition: true)
!10 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "pair", size: 64, elements: !{!11, !12})
!11 = !DIDerivedType(tag: DW_TAG_member, name: "left", scope: !10, baseType: !6, size: 32)
!12 = !DIDerivedType(tag: DW_TAG_member, name: "right", scope: !10, baseType: !6, size: 32, offset: 32)
!14 = distinct !DISubprogram(name: "second", file: !1, line: 9, scopeLine: 9, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!15 = !DILocation(line: 9, scope: !14)
"#;

impl Bench {
    fn compile_module(&self, triple: &str, version: &str) {
        self.sandbox.write("a.ll", MODULE.replace("VERSION", version));
        let relax = if triple.starts_with("riscv") { "-mattr=+relax" } else { "-O2" };
        self.tool("llc", &["-mtriple", triple, relax, "-filetype=obj", "a.ll", "-o", "a.o"]);
    }
}

#[test]
fn object_files_agree_with_readelf_on_every_common_architecture() {
    let mut bench = Bench::new();
    for machine in [
        "x86_64",
        "i386",
        "aarch64",
        "aarch64_be",
        "armv7",
        "riscv32",
        "riscv64",
        "s390x",
        "powerpc",
        "powerpc64le",
        "mips",
        "mipsel",
        "mips64",
        "mips64el",
        "sparc",
        "sparcv9",
        "bpfel",
    ] {
        for version in ["4", "5"] {
            bench.compile_module(&format!("{machine}-linux"), version);
            let units = bench.run("dwarf_info", "a.o", json!({}));
            assert_has(&units, &["\"a compiler\"", &format!("\nhello.c (DWARF {version}, C99)")]);
            assert!(!units.contains("warning"), "{machine}: {units}");
            if version == "4" && machine != "bpfel" {
                assert_has(
                    &bench.tool("readelf", &["--debug-dump=info", "a.o"]),
                    &["hello.c", "right"],
                );
            }
            assert_has(
                &bench.run("type_info", "a.o", json!({"type_name": "pair"})),
                &["+0x4 4 int right"],
            );
            let line = bench.run("dwarf_info", "a.o", json!({"va": "second"}));
            assert!(line.ends_with("hello.c:9"), "{machine}: {line}");
        }
    }
}

#[test]
fn relocations_that_are_not_known_draw_a_warning() {
    let mut bench = Bench::new();
    bench.compile_module("x86_64-linux", "4");
    let mut data = bench.sandbox.bytes("a.o");
    data[18..20].copy_from_slice(&0x7777u16.to_le_bytes());
    bench.sandbox.write("a.o", data);
    assert_has(
        &bench.run("dwarf_info", "a.o", json!({})),
        &["relocations", "not known for machine 0x7777"],
    );
}

#[test]
fn compressed_sections_and_separate_type_units_are_read() {
    let mut bench = Bench::new();
    for (flags, compression) in [
        (&["-g"][..], "zstd"),
        (&["-g", "-c"], "zstd"),
        (&["-g"], "zlib-gnu"),
        (&["-gdwarf-4", "-fdebug-types-section", "-c"], "none"),
        (&["-gdwarf-5", "-fdebug-types-section", "-c"], "zlib"),
    ] {
        bench.compile("a", flags);
        bench.tool("objcopy", &[&format!("--compress-debug-sections={compression}"), "a"]);
        for (name, member) in [
            ("account", "+0x28 4 struct point corner"),
            ("point", "short int y"),
            ("mood", "ANGRY = -2"),
        ] {
            assert_has(&bench.run("type_info", "a", json!({"type_name": name})), &[member]);
        }
        assert_has(&bench.run("dwarf_info", "a", json!({})), &["sample.c (DWARF "]);
        assert_has(&bench.run("dwarf_info", "a", json!({"va": "leaf"})), &["sample.c:25"]);
    }
    bench.compile("a", &["-g", "-gsplit-dwarf"]);
    assert_has(&bench.run("type_info", "a", json!({})), &["the DWARF is split"]);
}
