//! Rust, C++ and MSVC symbol names as their authors wrote them.

use std::fmt::{self, Write};

use crate::text;

/// Substitutions let a short name expand exponentially, so output stops here.
const MAX_LENGTH: usize = 2048;
const MAX_SHOWN: usize = 400;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_LENGTH {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// A name for a row: demangled if it can be, safe to print, and cut if it is very long.
pub fn readable(name: &str) -> String {
    text::shorten(&text::escape(demangle(name).as_deref().unwrap_or(name)), MAX_SHOWN)
}

/// The readable form of `name`, if it is mangled.
pub fn demangle(name: &str) -> Option<String> {
    if name.len() > MAX_LENGTH {
        return None;
    }
    if name.starts_with('?') {
        return msvc(name);
    }
    // Mach-O puts one more underscore in front.
    let name = name.strip_prefix('_').filter(|rest| rest.starts_with('_')).unwrap_or(name);
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    let mut text = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(name) {
        Ok(rust) => write!(text, "{rust:#}"),
        Err(_) => cpp_demangle::Symbol::new(name)
            .ok()?
            .structured_demangle(&mut text, &Default::default()),
    };
    match written {
        // As every other tool spells it.
        Ok(()) => {
            Some(match text.0.strip_prefix("{vtable(").and_then(|rest| rest.strip_suffix(")}")) {
                Some(class) => format!("vtable for {class}"),
                None => text.0,
            })
        }
        Err(_) => (text.0.len() > MAX_LENGTH / 2).then(|| text.0 + "…"),
    }
}

fn msvc(name: &str) -> Option<String> {
    use msvc_demangler::DemangleFlags as Flags;
    // This demangler has no bound of its own on depth or output.
    if name.len() > 512 || name.matches("?$").count() > 12 {
        return None;
    }
    let brief = Flags::NO_ACCESS_SPECIFIERS
        | Flags::NO_MEMBER_TYPE
        | Flags::NO_FUNCTION_RETURNS
        | Flags::NO_MS_KEYWORDS
        | Flags::NO_CLASS_TYPE
        | Flags::SPACE_AFTER_COMMA;
    msvc_demangler::demangle(name, brief).ok()
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn reads_each_scheme_and_leaves_plain_names() {
        for (mangled, plain) in [
            ("_ZN3geo4areaEii", "geo::area(int, int)"),
            ("__ZN3geo4areaEii", "geo::area(int, int)"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZTVN3geo5ShapeE", "vtable for geo::Shape"),
            ("_RNvCs1234_7mycrate3run", "mycrate::run"),
            ("?area@geo@@YAHHH@Z", "geo::area(int, int)"),
        ] {
            assert_eq!(demangle(mangled).as_deref(), Some(plain));
        }
        assert_eq!(demangle("main"), None);
        assert_eq!(demangle("_Reset"), None);
    }
}
