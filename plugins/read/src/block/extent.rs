//! How far the block that starts on a line reaches.

use super::lexer::{Lexer, Marks};

pub fn heading_level(line: &str) -> Option<usize> {
    let title = line.trim_start_matches('#');
    (title.len() < line.len() && title.starts_with([' ', '\t'])).then(|| line.len() - title.len())
}

pub fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

/// The length of a Markdown section, if `lines` start with a heading.
pub fn section(lines: &[&str]) -> Option<usize> {
    let level = heading_level(lines[0])?;
    let mut fenced = false;
    let body = lines[1..].iter().take_while(|line| {
        fenced ^= is_fence(line);
        fenced || heading_level(line).is_none_or(|next| next > level)
    });
    Some(1 + body.count())
}

pub fn is_table(line: &str) -> bool {
    line.starts_with('[') && line.contains(']')
}

fn is_comment(line: &str) -> bool {
    ["//", "/*", "* ", "# ", "-- "].iter().any(|mark| line.starts_with(mark))
}

/// The length of a block of code: its first line, what is deeper or inside its brackets, and the
/// line that closes it.
pub fn code(lines: &[&str], marks: Marks) -> usize {
    measure(lines, marks, true).or_else(|| measure(lines, marks, false)).unwrap_or(lines.len())
}

/// `None` if `by_brackets` and they never close.
fn measure(lines: &[&str], marks: Marks, by_brackets: bool) -> Option<usize> {
    let (depth, mut brackets, mut length) = (depth_of(lines[0]), Lexer::new(marks), 0);
    // Whether there were only attributes or decorators so far, so that the definition is to come.
    let mut is_prelude = true;
    for (index, line) in lines.iter().enumerate() {
        let content = line.trim_start();
        if !brackets.is_open() {
            if !is_prelude && depth_of(line) <= depth {
                match role(lines[0], lines[length - 1], content) {
                    Role::Remark => continue,
                    _ if depth_of(line) < depth => return Some(length),
                    Role::Continues => {}
                    Role::Closes if length > 1 => return Some(index + 1),
                    _ => return Some(length),
                }
            }
            is_prelude &= ["@", "#[", "template"].iter().any(|start| content.starts_with(start));
        }
        if by_brackets {
            brackets.read(content, |_, _, _| {});
        }
        length = index + 1;
    }
    (!brackets.is_open()).then_some(length)
}

fn depth_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// What a line that is no deeper than a block's first has to do with the block.
enum Role {
    /// It belongs to the block only if more of the block follows.
    Remark,
    Continues,
    Closes,
    Unrelated,
}

fn role(first: &str, previous: &str, content: &str) -> Role {
    let word = content.split([' ', ';', '(', '{']).next().unwrap_or_default();
    let is_yaml_item =
        content.starts_with("- ") && first.ends_with(':') && !first.trim_start().starts_with("- ");
    // The comma after a `where` clause, unlike that after a list's item, is on a deeper line.
    let is_over = previous.ends_with(['}', ';'])
        || previous.ends_with(',') && depth_of(previous) <= depth_of(first);
    match word.trim_end_matches(':') {
        _ if content.is_empty() || is_comment(content) => Role::Remark,
        "where" | "then" | "else" | "elif" | "elsif" | "except" | "catch" | "finally"
        | "rescue" => Role::Continues,
        _ if is_yaml_item || content.starts_with(['{', ')']) && !is_over => Role::Continues,
        _ if matches!(word, "end" | "fi" | "done" | "esac") && !content.contains('=') => {
            Role::Closes
        }
        _ if content.starts_with('}') || content.starts_with("</") => Role::Closes,
        _ => Role::Unrelated,
    }
}
