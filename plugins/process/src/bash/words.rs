//! The commands that a script spells out, for `process.deny`.
//!
//! This is a guard rail against mistakes. It expands nothing, so it misses whatever is computed.
//!
//! A word splitter such as `shlex` does not see where commands begin, and a full parser gives nothing
//! for a script with a syntax error, although bash runs the lines before it.

use std::iter::Peekable;
use std::str::Chars;

/// Words that may stand before a program's name.
const PREFIXES: &[&str] = &[
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "setsid",
    "sudo", "then", "time", "timeout", "until", "while", "xargs",
];
/// Each `$(` inside another takes some of the stack.
const MAX_DEPTH: usize = 64;

/// Each command's words, with their quotes removed. None is empty.
pub fn simple_commands(script: &str) -> Vec<Vec<String>> {
    let mut scanner = Scanner { rest: script.chars().peekable(), commands: Vec::new(), depth: 0 };
    scanner.list();
    scanner.commands.retain(|words| !words.is_empty());
    scanner.commands
}

struct Scanner<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Vec<String>>,
    /// How many `$(` are open.
    depth: usize,
}

impl Scanner<'_> {
    /// Reads commands up to the script's end, or the `)` that closes a `$(`.
    fn list(&mut self) {
        let (mut words, mut documents, mut subshells) = (Vec::new(), Vec::new(), 0_usize);
        while let Some(&letter) = self.rest.peek() {
            if letter == '#' {
                while self.rest.next_if(|&letter| letter != '\n').is_some() {}
                continue;
            }
            if !ends_word(letter) {
                let word = self.word();
                if !(words.is_empty() && is_prefix(&word)) {
                    words.push(word);
                }
                continue;
            }
            self.rest.next();
            match letter {
                ' ' | '\t' => continue,
                '&' if self.rest.peek() == Some(&'>') => continue,
                '<' | '>' => {
                    let is_document = letter == '<' && self.take('<') && !self.take('<');
                    self.skip(if is_document { "- \t" } else { "<>&| \t" });
                    let target = self.word();
                    documents.extend(is_document.then_some(target));
                    continue;
                }
                '(' if self.take('(') => self.skip_arithmetic(),
                '(' => subshells += 1,
                ')' if subshells == 0 && self.depth > 0 => break,
                ')' => subshells = subshells.saturating_sub(1),
                '\n' => documents.drain(..).for_each(|end| self.skip_document(&end)),
                _ => {}
            }
            self.commands.push(std::mem::take(&mut words));
        }
        self.commands.push(words);
    }

    fn word(&mut self) -> String {
        let (mut word, mut quote, mut has_escapes) = (String::new(), None, false);
        while let Some(letter) = self.rest.next_if(|&letter| quote.is_some() || !ends_word(letter))
        {
            match (letter, quote) {
                ('$', None) if self.take('\'') => (quote, has_escapes) = (Some('\''), true),
                ('\'' | '"', None) => quote = Some(letter),
                _ if Some(letter) == quote => (quote, has_escapes) = (None, false),
                ('\\', _) if quote != Some('\'') || has_escapes => {
                    word.extend(self.rest.next().filter(|&letter| letter != '\n'));
                }
                ('$', None | Some('"')) if self.depth < MAX_DEPTH && self.take('(') => {
                    self.substitution();
                    word.push('$');
                }
                ('`', None | Some('"')) => {
                    let inner = self.text_before('`');
                    self.commands.extend(simple_commands(&inner));
                    word.push('$');
                }
                _ => word.push(letter),
            }
        }
        word
    }

    /// What follows `$(`. It has quotes of its own, even inside double quotes.
    fn substitution(&mut self) {
        if self.take('(') {
            return self.skip_arithmetic();
        }
        self.depth += 1;
        self.list();
        self.depth -= 1;
    }

    /// What follows `((`, where `<<` starts no here-document.
    fn skip_arithmetic(&mut self) {
        let mut open = 2_usize;
        while open > 0
            && let Some(letter) = self.rest.next()
        {
            open = open + usize::from(letter == '(') - usize::from(letter == ')');
        }
    }

    /// A here-document is text, not commands.
    fn skip_document(&mut self, end: &str) {
        while self.rest.peek().is_some() && self.text_before('\n').trim_start_matches('\t') != end {
        }
    }

    fn text_before(&mut self, end: char) -> String {
        self.rest.by_ref().take_while(|&letter| letter != end).collect()
    }

    fn take(&mut self, letter: char) -> bool {
        self.rest.next_if_eq(&letter).is_some()
    }

    fn skip(&mut self, letters: &str) {
        while self.rest.next_if(|&letter| letters.contains(letter)).is_some() {}
    }
}

fn ends_word(letter: char) -> bool {
    " \t\n;&|()<>".contains(letter)
}

/// A keyword, a wrapper or its option, an assignment, or a number as in `timeout 5m` and `2>file`.
fn is_prefix(word: &str) -> bool {
    let digits = word.strip_suffix(['s', 'm', 'h', 'd']).unwrap_or(word);
    let is_number =
        digits.starts_with(|first: char| first.is_ascii_digit()) && digits.parse::<f64>().is_ok();
    word.trim().is_empty()
        || PREFIXES.contains(&word)
        || word.contains('=')
        || word.starts_with('-')
        || is_number
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_commands_and_leaves_text_alone() {
        for (script, expected) in [
            ("a 1 && b '2 3' | c; (d) &\ne", "a,1 b,2 3 c d e"),
            ("if X=1 sudo -E git \"push\" \\\n--force; then x; fi", "git,push,--force x fi"),
            ("echo 'a; rm x' \"b\\\"; rm y\" # rm z", "echo,a; rm x,b\"; rm y"),
            ("echo $(rm x) `rm y` \"$( (rm z) )\" end", "rm,x rm,y rm,z echo,$,$,$,end"),
            ("cat <<-'END' >f\nrm x\n\tEND\nls <<<y\nrm z", "cat ls rm,z"),
            ("git push 2>&1 &>>log --force 'open", "git,push,2,--force,open"),
            ("a \"$(cat <<E\n\"; rm x\nE\n)\" && b", "cat a,$ b"),
            ("a $((1 << (2))); ((b <<= 1))\nrm x", "a,$ rm,x"),
            ("2>log timeout 1.5m 7z $'it\\'s'; b", "7z,it's b"),
        ] {
            let commands: Vec<String> =
                super::simple_commands(script).iter().map(|words| words.join(",")).collect();
            assert_eq!(commands.join(" "), expected);
        }
    }
}
