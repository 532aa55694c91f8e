//! What stands between operators.

use toolcell_sdk::prelude::*;

use super::names::Name;
use super::tokens::{self, is_word, name_after};
use super::{Parser, chain, invalid};
use crate::jq::expr::{Code, Expr, bind, index, literal, native};
use crate::jq::{Stop, builtins, formats, lacks, operators, unsupported};
use crate::value::{Number, Value};

/// The keywords that start no term.
const KEYWORDS: [&str; 10] =
    ["and", "as", "catch", "def", "elif", "else", "end", "label", "or", "then"];

impl Parser<'_> {
    /// A term, with the keys, indexes and question marks that follow it.
    pub(super) fn term(&mut self) -> Result<Code> {
        let mut target = self.primary()?;
        loop {
            let is_dotted = self.accept_dot();
            let key = if let Some(name) = name_after('.', self.peek()) {
                self.take();
                Some(literal(name))
            } else if self.accept("[") {
                self.subscript()?
            } else if is_dotted {
                Some(self.string()?)
            } else if self.accept_question_mark() {
                target = Expr::Try(target, Expr::Empty.code()).code();
                continue;
            } else {
                return Ok(target);
            };
            let is_optional = self.accept_question_mark();
            target = match key {
                Some(key) => Expr::Index { target, key, is_optional }.code(),
                None => Expr::Each { target, is_optional }.code(),
            };
        }
    }

    /// Takes a dot that a string or a bracket follows.
    fn accept_dot(&mut self) -> bool {
        self.is_at_dotted_key() && self.accept(".")
    }

    fn is_at_dotted_key(&self) -> bool {
        self.peek() == "." && tokens::skip_blanks(&self.rest[1..]).starts_with(['"', '['])
    }

    /// Outside patterns, `?//` is a question mark and an operator.
    fn accept_question_mark(&mut self) -> bool {
        let is_next = self.rest.starts_with('?');
        self.advance(is_next.into());
        is_next
    }

    /// The key in brackets, of which the first has been taken. `[]` has none.
    fn subscript(&mut self) -> Result<Option<Code>> {
        if self.accept("]") {
            return Ok(None);
        }
        let start = if self.peek() == ":" { None } else { Some(self.pipe()?) };
        if !self.accept(":") {
            return self.expect("]").map(|()| start);
        }
        let end =
            if start.is_some() && self.accept("]") { None } else { Some(self.pipe_until("]")?) };
        let [start, end] = [start, end].map(|bound| bound.unwrap_or_else(|| literal(Value::Null)));
        Ok(Some(native(operators::object, [end, literal("end"), start, literal("start")])))
    }

    fn primary(&mut self) -> Result<Code> {
        let token = self.peek();
        // The dot of a first key is left for `term` to take.
        if name_after('.', token).is_some() || self.is_at_dotted_key() {
            return Ok(Expr::Identity.code());
        }
        if token == "\"" || name_after('@', token).is_some() {
            return self.string();
        }
        if name_after('$', token).is_some() {
            return self.variable();
        }
        if let Some(number) = Number::parse(token).filter(|_| !is_word(token)) {
            self.take();
            return Ok(literal(Value::Number(number)));
        }
        let starts_term = is_word(token) || [".", "..", "-", "(", "[", "{"].contains(&token);
        if !starts_term || KEYWORDS.contains(&token) {
            return Err(self.expected("a value or a filter"));
        }
        match self.take() {
            "." => Ok(Expr::Identity.code()),
            ".." => self.resolve("recurse", Vec::new()),
            "-" => Ok(native(operators::negate, [self.nested(Self::term)?])),
            "(" => self.pipe_until(")"),
            "[" if self.accept("]") => Ok(literal(Vec::new())),
            "[" => Ok(Expr::Collect(self.pipe_until("]")?).code()),
            "{" => self.nested(Self::object),
            "if" => self.nested(Self::branches),
            "try" => self.nested(|parser| {
                let body = parser.term()?;
                let handler =
                    if parser.accept("catch") { parser.term()? } else { Expr::Empty.code() };
                Ok(Expr::Try(body, handler).code())
            }),
            "reduce" | "foreach" => self.nested(|parser| parser.fold(token == "reduce")),
            "break" => {
                let name = self.variable_name()?;
                let label = self.names.value(Name::Label(name));
                let label = label.ok_or_else(|| invalid(format!("there is no label `${name}`")))?;
                Ok(native(|_, label| Err(Stop::Thrown(label[0].clone())), [label]))
            }
            "import" | "include" | "module" => Err(unsupported(format!("`{token}`"))),
            name => {
                let mut arguments = Vec::new();
                if self.accept("(") {
                    arguments = self.list(";", Self::pipe)?;
                    self.expect(")")?;
                }
                self.resolve(name, arguments)
            }
        }
    }

    /// A call of the function of this name.
    fn resolve(&self, name: &str, arguments: Vec<Code>) -> Result<Code> {
        if let Some(call) = self.names.call(name, &arguments) {
            return Ok(call);
        }
        let call = match (name, &arguments[..]) {
            ("null", []) => Expr::Literal(Value::Null),
            ("true" | "false", []) => Expr::Literal((name == "true").into()),
            ("empty", []) => Expr::Empty,
            ("path", &[filter]) => Expr::Path(filter),
            ("getpath", &[path]) => Expr::GetPath(path),
            ("_count", []) => Expr::Count,
            ("_next_document", []) => Expr::NextDocument,
            _ => match builtins::find(name, arguments.len()) {
                Some(function) => Expr::Native(function, arguments),
                None => {
                    let arity = toolcell_sdk::counted(arguments.len(), "argument");
                    return Err(unknown(name, format!("no function `{name}` with {arity}")));
                }
            },
        };
        Ok(call.code())
    }

    fn variable(&mut self) -> Result<Code> {
        let (token, line) = (self.peek(), self.line);
        match self.variable_name()? {
            "__loc__" => {
                Ok(literal(Value::object([("file", "<top-level>".into()), ("line", line.into())])))
            }
            name => (self.names.value(Name::Variable(name)))
                .ok_or_else(|| unknown(token, format!("no variable `{token}`"))),
        }
    }

    /// A string, a format, or a format and the string to whose interpolations it applies.
    fn string(&mut self) -> Result<Code> {
        let name = name_after('@', self.peek()).inspect(|_| _ = self.take()).unwrap_or("text");
        let format = native(|input, name| formats::format(input, &name[0]), [literal(name)]);
        let Some(mut rest) = self.rest.strip_prefix('"') else { return Ok(format) };
        let (mut parts, mut text) = (Vec::new(), String::new());
        loop {
            let length = rest.find(['"', '\\']).unwrap_or(rest.len());
            text.push_str(&rest[..length]);
            self.line += rest[..length].matches('\n').count();
            self.rest = &rest[length..];
            if self.accept("\"") {
                break;
            }
            if self.rest.starts_with("\\(") {
                self.advance(2);
                let value = Expr::Pipe(self.pipe()?, format).code();
                parts.extend([literal(std::mem::take(&mut text)), value]);
                rest = self.rest.strip_prefix(')').ok_or_else(|| self.expected("`)`"))?;
            } else {
                let wanted =
                    if self.rest.is_empty() { "a closing quote" } else { "an escape of JSON" };
                let (character, after) =
                    tokens::escape(self.rest).ok_or_else(|| self.expected(wanted))?;
                text.push(character);
                rest = after;
            }
        }
        parts.push(literal(text));
        Ok(if let [whole] = parts[..] { whole } else { native(operators::concatenate, parts) })
    }

    /// The key of a member, in an object or a pattern.
    pub(super) fn key(&mut self) -> Result<Code> {
        match self.peek() {
            token if is_word(token) => Ok(literal(self.take())),
            token if token.starts_with(['"', '@']) => self.string(),
            _ if self.accept("(") => self.pipe_until(")"),
            _ => Err(self.expected("a key")),
        }
    }

    fn object(&mut self) -> Result<Code> {
        let mut parts = Vec::new();
        while !self.accept("}") {
            let variable = name_after('$', self.peek());
            let key = if variable.is_some() { self.variable()? } else { self.key()? };
            parts.extend(match variable {
                _ if self.accept(":") => {
                    [key, chain(self.list("|", |parser| parser.operation(0))?, Expr::Pipe)]
                }
                Some(name) => [literal(name), key],
                None if matches!(key, Expr::Literal(_)) => [key, index(Expr::Identity.code(), key)],
                None => return self.object_with_computed_key(parts, key),
            });
            if self.peek() != "}" {
                self.expect(",")?;
            }
        }
        parts.reverse();
        Ok(native(operators::object, parts))
    }

    /// The rest of an object in which `"\(f)"` stands for both a key and its value. `f` must run
    /// only once, so the members before it, it and those after it are made apart.
    fn object_with_computed_key(&mut self, mut before: Vec<Code>, key: Code) -> Result<Code> {
        let name = Expr::Variable(0).code();
        let member = native(operators::object, [index(Expr::Identity.code(), name), name]);
        if self.peek() != "}" {
            self.expect(",")?;
        }
        before.reverse();
        let after = self.nested(Self::object)?;
        let parts = [after, bind(&[key], member, false), native(operators::object, before)];
        Ok(native(operators::unite, parts))
    }

    /// What follows `if`.
    fn branches(&mut self) -> Result<Code> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.accept("elif") {
            branches.push((self.pipe_until("then")?, self.pipe()?));
        }
        let last = if self.accept("else") { self.pipe()? } else { Expr::Identity.code() };
        self.expect("end")?;
        Ok(branches.into_iter().rfold(last, |rest, (test, then)| Expr::If(test, then, rest).code()))
    }

    /// What follows `reduce` or `foreach`.
    fn fold(&mut self, is_reduce: bool) -> Result<Code> {
        let outer = self.names.mark();
        self.names.push(Name::Hidden);
        let source = self.operation(0)?;
        self.expect("as")?;
        let sources = self.patterns(source)?;
        self.expect("(")?;
        // The start runs before the state and the variables are bound.
        let inner = self.names.forget_since(outer);
        let start = self.pipe_until(";")?;
        inner.into_iter().for_each(|name| self.names.push(name));
        let update = self.pipe()?;
        let extract = match is_reduce {
            true => Expr::Empty.code(),
            false if self.accept(";") => self.pipe()?,
            false => Expr::Identity.code(),
        };
        self.expect(")")?;
        let step = Expr::Step { state: self.names.distance(outer), update, extract }.code();
        self.names.forget_since(outer);
        Ok(Expr::Fold { start, body: bind(&sources, step, true), is_reduce }.code())
    }
}

fn unknown(name: &str, lack: String) -> Error {
    lacks(name).unwrap_or_else(|| invalid(format!("there is {lack}")))
}
