//! Control flow: the values of a `switch`, and the calls that can follow a jump.

use serde_json::json;

use super::Bench;
use crate::harness::assert_has;

impl Bench {
    /// Assembles code that needs no linking into the file `raw`.
    fn assemble(&self, triple: &str, source: &str) {
        self.sandbox.write("a.s", source);
        self.tool("llvm-mc", &["-triple", triple, "-filetype=obj", "a.s", "-o", "a.o"]);
        self.tool("llvm-objcopy", &["-O", "binary", "--only-section=.text", "a.o", "raw"]);
    }
}

/// The labels of the cases in a listing, in order of address.
fn labels(listing: &str) -> Vec<&str> {
    listing
        .split("; case ")
        .skip(1)
        .filter_map(|rest| rest.lines().next()?.split("  ").next())
        .collect()
}

#[test]
fn compiled_switches_have_their_real_values() {
    let mut bench = Bench::new();
    let switches = [
        ("int", 107),
        ("int", 1),
        ("int", -3),
        ("long", 70_000),
        ("char", 107),
        ("unsigned char", 200),
        ("short", -2),
    ];
    let mut source = String::from("volatile int sink;\nint main(void) { return 0; }\n");
    (0..6).for_each(|case| {
        source += &format!("__attribute__((noipa)) void f{case}(void) {{ sink = {case}; }}\n")
    });
    for (number, (kind, first)) in switches.iter().enumerate() {
        let cases: String =
            (0..6).map(|case| format!("case {}: f{case}(); break; ", first + case)).collect();
        source += &format!("void s{number}({kind} *value) {{ switch (*value) {{ {cases} }} }}\n");
    }
    bench.sandbox.write("a.c", source);
    for flags in [
        &["-O0"][..],
        &["-O2"],
        &["-Os"],
        &["-O0", "-no-pie", "-fno-pie"],
        &["-O2", "-no-pie", "-fno-pie"],
    ] {
        bench.tool("gcc", &[&["a.c", "-o", "a"], flags].concat());
        for (number, (_, first)) in switches.iter().enumerate() {
            let listing =
                bench.run("disassemble", "a", json!({"va": format!("s{number}"), "count": 45}));
            for case in 0..6 {
                let after =
                    listing.split_once(&format!("; case {}", first + case)).map(|(_, after)| after);
                let callee = after.and_then(|after| after.split_once("; f")?.1.get(..1));
                assert_eq!(callee, Some(&*case.to_string()), "{flags:?}\n{listing}");
            }
        }
    }
}

#[test]
fn every_way_to_make_an_index_is_seen_on_every_architecture() {
    const X64: &str = ".intel_syntax noprefix\nMAKE\nja 9f\nlea rdx, [rip + table]\nmovsxd rax, dword ptr [rdx + 4*rax]\n\
        add rax, rdx\njmp rax\nc0: ret\nc1: ret\nc2: ret\n9: ret\ntable: .long c0 - table, c1 - table, c2 - table";
    const AARCH64: &str = "MAKE\ncmp w0, 2\nb.hi 9f\nadr x1, table\nldrb w1, [x1, w0, uxtw]\nadr x2, c0\n\
        add x1, x2, w1, sxtb 2\nbr x1\nc0: ret\nret\nret\n9: ret\ntable: .byte 0, 1, 2, 0";
    const ARM: &str = "MAKE\ncmp r3, #2\naddls pc, pc, r3, lsl #2\nb 9f\nb 1f\nb 2f\nb 3f\n1: bx lr\n2: bx lr\n3: bx lr\n9: bx lr";
    const THUMB: &str = ".syntax unified\nMAKE\ncmp r3, #2\nbhi 9f\ntbb [pc, r3]\n.byte 2, 3, 4, 0\nbx lr\nbx lr\nbx lr\n9: bx lr";
    const RISCV: &str = "MAKE\nli a5, 2\nbltu a5, a0, 9f\nslli a0, a0, 32\nsrli a0, a0, 30\nlla a4, table\nadd a0, a0, a4\nlw a0, 0(a0)\n\
        add a0, a0, a4\njr a0\nret\nret\nret\n9: ret\ntable: .word -16, -12, -8";
    let compressed = format!(
        ".option rvc\n{}",
        RISCV.replace("\nret", "\n.word 0x8067").replace("9: ret", "9: .word 0x8067")
    );
    let x64 = ("x86_64", "x86_64", X64);
    let (aarch64, riscv) = (("aarch64", "aarch64", AARCH64), ("riscv64", "riscv64", RISCV));
    let riscv_compressed = ("riscv64", "riscv64", compressed.as_str());
    let (arm, thumb) = (("armv7", "arm", ARM), ("thumbv7", "thumb", THUMB));
    let mut bench = Bench::new();
    for ((triple, architecture, frame), make, first, step) in [
        (x64, "sub eax, 0x6b\ncmp eax, 2", 107, 1),
        (x64, "add edi, -107\nmov eax, edi\ncmp edi, 2", 107, 1),
        (x64, "lea eax, [rdi + 5]\ncmp eax, 2", -5, 1),
        (x64, "dec eax\ncmp eax, 2", 1, 1),
        (x64, "inc eax\ncmp eax, 2", -1, 1),
        (x64, "add al, 56\ncmp al, 2\nmovzx eax, al", 200, 1),
        (x64, "sub ecx, 107\nmov [rsp], rcx\nsub rcx, 2\nmov rax, [rsp]", 107, 1),
        (x64, "sub eax, 16\nrol eax, 29\ncmp eax, 2", 16, 8),
        // What was subtracted from an earlier value, or on only one path, does not count.
        (x64, "sub eax, 107\nmov eax, [rdi]\ncmp eax, 2", 0, 1),
        (x64, "test esi, esi\nje 8f\nsub eax, 107\n8: cmp eax, 2", 0, 1),
        (aarch64, "sub w0, w0, 107", 107, 1),
        (aarch64, "add w8, w0, 3\nmov w0, w8", -3, 1),
        (aarch64, "sub x0, x0, 1, lsl 12\nsub x0, x0, 4", 4100, 1),
        (aarch64, "mov w8, -10000\nadd w0, w0, w8", 10_000, 1),
        (aarch64, "add w0, w0, 56\nand w0, w0, 255", 200, 1),
        (aarch64, "sub w0, w0, 8\nror w0, w0, 2", 8, 4),
        (arm, "sub r3, r0, #107", 107, 1),
        (arm, "add r0, r0, #56\nuxtb r3, r0", 200, 1),
        (arm, "movw r1, #1001\nsub r3, r0, r1", 1001, 1),
        (thumb, "subs r3, #107", 107, 1),
        (thumb, "subs r3, r0, #1", 1, 1),
        (thumb, "sub.w r3, r0, #1024", 1024, 1),
        (thumb, "subw r3, r0, #1001", 1001, 1),
        (thumb, "adds r0, #56\nuxtb r3, r0", 200, 1),
        (riscv, "addiw a0, a0, -107", 107, 1),
        (riscv, "addi a0, a1, 56\nandi a0, a0, 255", 200, 1),
        (riscv, "li a1, -10000\naddw a0, a0, a1", 10_000, 1),
        (riscv, "addiw a0, a0, -7\nsrliw a1, a0, 4\nslliw a0, a0, 28\nor a0, a0, a1", 7, 16),
        (riscv, "srli a1, a0, 3\nslli a0, a0, 61\nor a0, a0, a1", 0, 8),
        (
            riscv,
            "addi a0, a0, -7\nslli a1, a0, 4\nslli a0, a0, 56\nsrli a0, a0, 60\nor a0, a1, a0\nandi a0, a0, 255",
            7,
            16,
        ),
        // This is `roriw a0, a0, 2`.
        (riscv, "addiw a0, a0, -8\n.word 0x6025551b", 8, 4),
        // A shift without its other half is the program's own, so the `switch` tests its result.
        (riscv, "addi a0, a0, -16\nsrli a0, a0, 1", 0, 1),
        (riscv_compressed, "addiw a0, a0, -7", 7, 1),
        (
            riscv_compressed,
            "addi a0, a0, -16\nmv a1, a0\nsrli a1, a1, 4\nslli a0, a0, 60\nor a0, a0, a1",
            16,
            16,
        ),
    ] {
        bench.assemble(triple, &frame.replace("MAKE", make));
        let listing =
            bench.run("disassemble", "raw", json!({"architecture": architecture, "va": "0"}));
        assert_eq!(
            labels(&listing),
            [0, 1, 2].map(|index| (first + index * step).to_string()),
            "{listing}"
        );
    }
}

#[test]
fn a_table_of_bytes_may_choose_the_case_and_an_unseen_index_has_no_values() {
    let mut bench = Bench::new();
    let jump = "lea rdx, [rip + table]\nmovsxd rax, dword ptr [rdx + 4*rax]\nadd rax, rdx\njmp rax\nc0: ret\nc1: ret\n";
    let table = "table: .long c0 - table, c1 - table\n";
    let mut listing = |source: String| {
        bench.assemble("x86_64", &format!(".intel_syntax noprefix\n{source}"));
        bench.run("disassemble", "raw", json!({"architecture": "x86_64", "va": "0"}))
    };
    let chosen = listing(format!(
        "sub eax, 10\ncmp eax, 3\nja c1\nlea rcx, [rip + bytes]\nmovzx eax, byte ptr [rcx + rax]\n{jump}{table}bytes: .byte 0, 1, 1, 0"
    ));
    assert_eq!(labels(&chosen), ["10, 13", "11, 12"], "{chosen}");
    let unseen =
        listing(format!("jmp 2f\n1: {jump}2: sub eax, 10\ncmp eax, 1\njbe 1b\nret\n{table}"));
    assert!(labels(&unseen).is_empty(), "{unseen}");
    assert_has(&unseen, &["; table entry 0", "; table entry 1"]);
}

#[test]
fn a_jump_into_a_function_leads_only_to_the_calls_that_can_follow() {
    let function = |name: &str, body: &str| {
        format!(".type {name}, @function\n{name}: {body}\n.size {name}, . - {name}\n")
    };
    let mut source = String::from(".globl main\n");
    source += &function(
        "main",
        "call before\n.Lloop: call looped\njs .Lcold\n.Lepilogue: jo .Lguard\njp .Lfatal\njc .Lagain\nret\n\
         .Lguard: call __stack_chk_fail@PLT\ncall behind_guard\n.Lfatal: call die\ncall behind_die\nret\n\
         call elsewhere\njmp .Lepilogue\n.Lagain: call later\njmp .Lloop",
    );
    source += &function("main.cold", "ud2\n.Lcold: call rare\njmp .Lepilogue");
    source += &function("die", "call abort@PLT");
    for name in ["before", "looped", "behind_guard", "behind_die", "elsewhere", "later", "rare"] {
        source += &function(name, "ret");
    }
    let mut bench = Bench::new();
    bench.sandbox.write("a.s", source);
    bench.tool("gcc", &["a.s", "-o", "a", "-Wa,--noexecstack"]);
    let graph = bench.run("call_graph", "a", json!({"va": "main.cold"}));
    let names: Vec<_> = graph
        .lines()
        .filter(|line| line.starts_with("    0x"))
        .filter_map(|line| line.split_whitespace().nth(1))
        .collect();
    assert_eq!(
        names,
        ["looped", "main.cold+0x2", "__stack_chk_fail@plt", "die", "later"],
        "{graph}"
    );
    let callers = bench.run("call_graph", "a", json!({"va": "rare", "direction": "callers"}));
    assert_has(&callers, &[" main.cold\n", " main (by a jump)"]);
}
