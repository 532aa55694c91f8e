//! Programming languages: their files, comments and strings.

use toolcell_sdk::fs;

/// What is needed to tell comments from code.
pub struct Syntax {
    pub line_comments: &'static [&'static str],
    pub block_comments: &'static [(&'static str, &'static str)],
    pub comments_nest: bool,
    /// Tried in order, so a longer opening comes first.
    pub strings: &'static [Quote],
}

/// One way to write a string.
pub struct Quote {
    pub open: &'static str,
    pub close: &'static str,
    pub has_escapes: bool,
    pub spans_lines: bool,
}

const fn short(mark: &'static str) -> Quote {
    Quote { open: mark, close: mark, has_escapes: true, spans_lines: false }
}

const fn long(mark: &'static str) -> Quote {
    Quote { spans_lines: true, ..short(mark) }
}

const fn raw(open: &'static str, close: &'static str) -> Quote {
    Quote { open, close, has_escapes: false, spans_lines: true }
}

/// Text that is passed over whole, so that a quote in it opens nothing.
const fn token(text: &'static str) -> Quote {
    Quote { spans_lines: false, ..raw(text, "") }
}

const PLAIN: Syntax =
    Syntax { line_comments: &[], block_comments: &[], comments_nest: false, strings: &[] };
const QUOTED: Syntax = Syntax { strings: &[short("\""), short("'")], ..PLAIN };
const TRIPLE: &[Quote] = &[long("\"\"\""), long("'''"), short("\""), short("'")];
const CSS: Syntax = Syntax { block_comments: &[("/*", "*/")], ..QUOTED };
const C: Syntax = Syntax { line_comments: &["//"], ..CSS };
const CPP: Syntax = Syntax { strings: &[raw("R\"(", ")\""), short("\""), short("'")], ..C };
const JAVA: Syntax = Syntax { strings: TRIPLE, ..C };
const KOTLIN: Syntax = Syntax { comments_nest: true, ..JAVA };
const GO: Syntax = Syntax { strings: &[raw("`", "`"), short("\""), short("'")], ..C };
const JAVASCRIPT: Syntax = Syntax { strings: &[long("`"), short("\""), short("'")], ..C };
/// A lone `'` starts a lifetime, so only the character literals that hold a `"` are listed.
const RUST: Syntax = Syntax {
    strings: &[
        raw("r##\"", "\"##"),
        raw("r#\"", "\"#"),
        raw("r\"", "\""),
        token("'\"'"),
        token("'\\\"'"),
        long("\""),
    ],
    ..KOTLIN
};
const HASH: Syntax = Syntax { line_comments: &["#"], ..QUOTED };
const PYTHON: Syntax = Syntax { strings: TRIPLE, ..HASH };
const RUBY: Syntax = Syntax { block_comments: &[("=begin", "=end")], ..HASH };
const POWERSHELL: Syntax = Syntax { block_comments: &[("<#", "#>")], ..HASH };
const JULIA: Syntax = Syntax { block_comments: &[("#=", "=#")], ..PYTHON };
const NIX: Syntax = Syntax { line_comments: &["#"], ..CSS };
const PHP: Syntax = Syntax { line_comments: &["//", "#"], ..C };
const SQL: Syntax = Syntax { line_comments: &["--"], ..CSS };
const LUA: Syntax = Syntax { block_comments: &[("--[[", "]]")], ..SQL };
const LISP: Syntax = Syntax { line_comments: &[";"], strings: &[long("\"")], ..PLAIN };
const ML: Syntax = Syntax {
    block_comments: &[("(*", "*)")],
    comments_nest: true,
    strings: &[short("\"")],
    ..PLAIN
};
const HASKELL: Syntax = Syntax { line_comments: &["--"], block_comments: &[("{-", "-}")], ..ML };
const FSHARP: Syntax = Syntax { line_comments: &["//"], ..ML };
const PERCENT: Syntax = Syntax { line_comments: &["%"], ..PLAIN };
const INI: Syntax = Syntax { line_comments: &[";", "#"], ..PLAIN };
const BATCH: Syntax = Syntax { line_comments: &["::", "REM ", "rem "], ..PLAIN };
const MARKUP: Syntax = Syntax { block_comments: &[("<!--", "-->")], ..PLAIN };
const COMPONENT: Syntax = Syntax { block_comments: &[("<!--", "-->"), ("/*", "*/")], ..C };

pub struct Language {
    pub name: &'static str,
    pub syntax: &'static Syntax,
}

impl Language {
    /// The language that a file's name or extension shows.
    pub fn of(path: &str) -> Option<Self> {
        let file = fs::split(path).1.to_ascii_lowercase();
        let key = match &*file {
            "makefile" | "gnumakefile" => "mk",
            "cmakelists.txt" => "cmake",
            "gemfile" | "rakefile" => "rb",
            "justfile" => "just",
            "dockerfile" | "containerfile" => "dockerfile",
            _ => file.rsplit_once('.')?.1,
        };
        let (name, syntax) = match key {
            "asm" | "s" => ("Assembly", &INI),
            "bat" | "cmd" => ("Batch", &BATCH),
            "c" | "h" => ("C", &C),
            "cs" => ("C#", &JAVA),
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "cu" => ("C++", &CPP),
            "clj" | "cljc" | "cljs" => ("Clojure", &LISP),
            "cmake" => ("CMake", &HASH),
            "css" => ("CSS", &CSS),
            "dart" => ("Dart", &KOTLIN),
            "dockerfile" => ("Dockerfile", &HASH),
            "ex" | "exs" => ("Elixir", &PYTHON),
            "erl" | "hrl" => ("Erlang", &PERCENT),
            "fs" | "fsx" => ("F#", &FSHARP),
            "go" => ("Go", &GO),
            "graphql" | "gql" => ("GraphQL", &PYTHON),
            "groovy" | "gradle" => ("Groovy", &JAVA),
            "hs" => ("Haskell", &HASKELL),
            "hcl" | "tf" => ("HCL", &PHP),
            "htm" | "html" => ("HTML", &MARKUP),
            "cfg" | "ini" => ("INI", &INI),
            "java" => ("Java", &JAVA),
            "cjs" | "js" | "jsx" | "mjs" => ("JavaScript", &JAVASCRIPT),
            "json" | "json5" | "jsonc" => ("JSON", &C),
            "jl" => ("Julia", &JULIA),
            "just" => ("Just", &HASH),
            "kt" | "kts" => ("Kotlin", &KOTLIN),
            "el" | "lisp" | "rkt" | "scm" => ("Lisp", &LISP),
            "lua" => ("Lua", &LUA),
            "mk" => ("Makefile", &HASH),
            "markdown" | "md" | "mdx" => ("Markdown", &MARKUP),
            "nix" => ("Nix", &NIX),
            "m" | "mm" => ("Objective-C", &C),
            "ml" | "mli" => ("OCaml", &ML),
            "pl" | "pm" => ("Perl", &HASH),
            "php" => ("PHP", &PHP),
            "ps1" | "psm1" => ("PowerShell", &POWERSHELL),
            "proto" => ("Protocol Buffers", &C),
            "py" | "pyi" | "pyx" => ("Python", &PYTHON),
            "r" => ("R", &HASH),
            "rst" => ("reStructuredText", &PLAIN),
            "rb" => ("Ruby", &RUBY),
            "rs" => ("Rust", &RUST),
            "less" | "sass" | "scss" => ("Sass/Less", &C),
            "sbt" | "scala" => ("Scala", &KOTLIN),
            "bash" | "fish" | "sh" | "zsh" => ("Shell", &HASH),
            "sol" => ("Solidity", &C),
            "sql" => ("SQL", &SQL),
            "svelte" => ("Svelte", &COMPONENT),
            "swift" => ("Swift", &KOTLIN),
            "tex" => ("TeX", &PERCENT),
            "toml" => ("TOML", &PYTHON),
            "cts" | "mts" | "ts" | "tsx" => ("TypeScript", &JAVASCRIPT),
            "vue" => ("Vue", &COMPONENT),
            "wit" => ("WIT", &C),
            "csproj" | "xaml" | "xml" | "xsd" => ("XML", &MARKUP),
            "yaml" | "yml" => ("YAML", &HASH),
            "zig" => ("Zig", &C),
            _ => return None,
        };
        Some(Self { name, syntax })
    }

    /// The language of a script, by the interpreter on its `#!` line.
    pub fn of_script(data: &[u8]) -> Option<Self> {
        let line = data.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
        let extension = str::from_utf8(line).ok()?.split(['/', ' ', '\r']).find_map(|word| {
            match word.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.') {
                "sh" | "bash" | "dash" | "zsh" | "fish" => Some(".sh"),
                "python" => Some(".py"),
                "node" => Some(".js"),
                "ruby" => Some(".rb"),
                "perl" => Some(".pl"),
                _ => None,
            }
        });
        Self::of(extension?)
    }
}
