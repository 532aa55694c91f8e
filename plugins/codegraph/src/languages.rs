//! The languages. Each module says what the nodes of one tree-sitter grammar mean.

mod c;
mod conditionals;
mod csharp;
mod decorations;
mod go;
mod java;
mod javascript;
mod python;
mod rust;

use toolcell_sdk::native::Node;

use self::conditionals::Readings;
use crate::collector::Collector;
use crate::facts::Arity;

/// Languages that can name each other's definitions count as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    C,
    CSharp,
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
}

pub const NAMES: &str = "Rust, Python, Go, JavaScript, TypeScript, C, C++, Java and C#";

/// The language, the grammar and the language's name for a file.
fn by_extension(path: &str) -> Option<(Language, &'static str, &'static str)> {
    let extension = path.rsplit_once('.')?.1;
    // Case matters only in `.C`, which is C++.
    let extension =
        if extension == "C" { "cpp".to_owned() } else { extension.to_ascii_lowercase() };
    Some(match &*extension {
        "c" | "h" => (Language::C, "c", "C"),
        "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "inl" | "ipp" | "tcc" => {
            (Language::C, "cpp", "C++")
        }
        "cs" => (Language::CSharp, "csharp", "C#"),
        "go" => (Language::Go, "go", "Go"),
        "java" => (Language::Java, "java", "Java"),
        "js" | "jsx" | "mjs" | "cjs" => (Language::JavaScript, "javascript", "JavaScript"),
        "ts" | "mts" | "cts" => (Language::JavaScript, "typescript", "TypeScript"),
        "tsx" => (Language::JavaScript, "tsx", "TypeScript"),
        "py" | "pyi" | "pyw" => (Language::Python, "python", "Python"),
        "rs" => (Language::Rust, "rust", "Rust"),
        _ => return None,
    })
}

/// Whether a file is in no language that is read, but can use the definitions of one.
pub fn is_foreign(path: &str) -> bool {
    const EXTENSIONS: [&str; 18] = [
        "astro", "cshtml", "cu", "cuh", "fs", "groovy", "ino", "ipynb", "kt", "m", "mdx", "mm",
        "pyx", "razor", "scala", "svelte", "vb", "vue",
    ];
    path.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// The name of a file's language.
pub fn name(path: &str) -> Option<&'static str> {
    by_extension(path).map(|(.., name)| name)
}

/// The grammar for a file. A `.h` file is C unless it shows otherwise.
pub fn grammar(path: &str, source: &str) -> Option<&'static str> {
    let is_cpp = |line: &str| {
        let starts = [
            "class ",
            "namespace ",
            "template <",
            "template<",
            "public:",
            "using ",
            "extern \"C++\"",
        ];
        starts.iter().any(|start| line.trim_start().starts_with(start))
    };
    match by_extension(path)?.1 {
        "c" if path.ends_with(['h', 'H']) && source.lines().any(is_cpp) => Some("cpp"),
        grammar => Some(grammar),
    }
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        by_extension(path).map(|(language, ..)| language)
    }

    /// The texts to parse, in which everything keeps its place.
    pub fn readings(self, source: &str) -> Readings {
        let text = if self == Self::C { decorations::blank(source) } else { source.to_owned() };
        Readings::new(text, matches!(self, Self::C | Self::CSharp))
    }

    pub fn visit<'a>(self, collector: &mut Collector<'a>, node: Node<'a>) {
        match self {
            Self::C => c::visit(collector, node),
            Self::CSharp => csharp::visit(collector, node),
            Self::Go => go::visit(collector, node),
            Self::Java => java::visit(collector, node),
            Self::JavaScript => javascript::visit(collector, node),
            Self::Python => python::visit(collector, node),
            Self::Rust => rust::visit(collector, node),
        }
    }

    pub fn arity(self, function: Node) -> Arity {
        match (self, function.field("parameters")) {
            (Self::Java, Some(parameters)) => java::arity(parameters),
            (Self::Rust, Some(parameters)) => rust::arity(parameters),
            _ => Arity::Any,
        }
    }

    /// Whether a method can call another of its type by the bare name.
    pub fn has_implicit_this(self) -> bool {
        matches!(self, Self::C | Self::CSharp | Self::Java)
    }

    /// Whether names are followed through imports, exports and aliases.
    pub fn has_links(self) -> bool {
        matches!(self, Self::Go | Self::JavaScript | Self::Python | Self::Rust)
    }

    /// Whether the files of a folder see each other's names.
    pub fn shares_folders(self) -> bool {
        matches!(self, Self::Go | Self::Java | Self::CSharp)
    }

    /// Whether another file's name can be used without an import that spells it out.
    pub fn has_open_names(self) -> bool {
        matches!(self, Self::C | Self::CSharp | Self::Java)
    }
}
