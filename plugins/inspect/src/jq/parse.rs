//! Reading a filter. This file has its operators, and `terms` has what stands between them.

mod names;
mod patterns;
mod terms;
mod tokens;

use toolcell_sdk::prelude::*;

use super::expr::{Code, Expr, Program, bind, literal, native};
use super::{Stop, operators};
use names::{Name, Names};

/// How deep brackets and bindings may be inside one another, since the parser recurses on them.
const MAX_NESTING: usize = 256;

pub fn program(code: &str) -> Result<Program> {
    let rest = tokens::skip_blanks(include_str!("prelude.jq"));
    let mut parser =
        Parser { rest, line: 1, names: Names::default(), functions: Vec::new(), nesting: 0 };
    parser.definitions()?;
    parser.line = 1;
    parser.rest = code;
    parser.advance(0);
    parser.definitions()?;
    let main = if parser.rest.is_empty() { Expr::Identity.code() } else { parser.pipe()? };
    match parser.rest {
        "" => Ok(Program { main, functions: parser.functions }),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    /// The text from the next token on.
    rest: &'a str,
    line: usize,
    names: Names<'a>,
    functions: Vec<Code>,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        tokens::first(self.rest)
    }

    /// Passes so many bytes, and the blanks after them.
    fn advance(&mut self, length: usize) {
        let rest = tokens::skip_blanks(&self.rest[length..]);
        self.line += self.rest[..self.rest.len() - rest.len()].matches('\n').count();
        self.rest = rest;
    }

    fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.advance(token.len());
        token
    }

    /// Takes the next token if it is this one.
    fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, wanted: &str) -> Error {
        invalid(match &self.rest[..self.rest.floor_char_boundary(40)] {
            "" => format!("expected {wanted} at its end"),
            found => format!("expected {wanted} at `{found}`"),
        })
    }

    /// Reads something that may hold more of its kind.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(Error::Limit(format!(
                "`query` nests over the limit of {MAX_NESTING} levels"
            )));
        }
        self.nesting += 1;
        let found = read(self);
        self.nesting -= 1;
        found
    }

    /// One or more of something, with `separator` between them.
    fn list<T>(
        &mut self,
        separator: &str,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![read(self)?];
        while self.accept(separator) {
            items.push(read(self)?);
        }
        Ok(items)
    }

    /// A whole filter.
    fn pipe(&mut self) -> Result<Code> {
        self.nested(|parser| {
            let stages =
                parser.list("|", |it| Ok(chain(it.list(",", Self::binding)?, Expr::Comma)));
            Ok(chain(stages?, Expr::Pipe))
        })
    }

    /// A filter, and the token that ends it.
    fn pipe_until(&mut self, end: &str) -> Result<Code> {
        let code = self.pipe()?;
        self.expect(end).map(|()| code)
    }

    /// An operation, or something that makes a name for the rest of the filter.
    fn binding(&mut self) -> Result<Code> {
        let outer = self.names.mark();
        let code = if self.peek() == "def" {
            self.definitions()?;
            self.pipe()?
        } else if self.accept("label") {
            self.label()?
        } else {
            let source = self.operation(0)?;
            if !self.accept("as") {
                return Ok(source);
            }
            let sources = self.patterns(source)?;
            self.expect("|")?;
            bind(&sources, self.pipe()?, false)
        };
        self.names.forget_since(outer);
        Ok(code)
    }

    /// As in jq, `break` throws the label's value, and the label catches that.
    fn label(&mut self) -> Result<Code> {
        let name = self.variable_name()?;
        self.expect("|")?;
        self.names.push(Name::Label(name));
        let pass_on = native(
            |error, label| if error == label[0] { Ok(error) } else { Err(Stop::Thrown(error)) },
            [Expr::Variable(0).code()],
        );
        let handler = Expr::Pipe(pass_on, Expr::Empty.code()).code();
        Ok(bind(&[Expr::NewLabel.code()], Expr::Try(self.pipe()?, handler).code(), false))
    }

    fn variable_name(&mut self) -> Result<&'a str> {
        let name =
            tokens::name_after('$', self.peek()).ok_or_else(|| self.expected("a variable"))?;
        self.take();
        Ok(name)
    }

    fn definitions(&mut self) -> Result<()> {
        while self.accept("def") {
            let name = self.definition_name(false)?;
            let mut parameters = Vec::new();
            if self.accept("(") {
                parameters = self.list(";", |parser| parser.definition_name(true))?;
                self.expect(")")?;
            }
            self.expect(":")?;
            let function = self.functions.len();
            self.functions.push(Expr::Empty.code());
            self.names.push(Name::Function { name, arity: parameters.len(), function });
            let outer = self.names.mark();
            for parameter in &parameters {
                self.names.push(Name::Parameter(parameter.trim_start_matches('$')));
            }
            // `$x` is the parameter `x`, and `x as $x` before the body.
            let mut sources = Vec::new();
            for (position, parameter) in parameters.iter().enumerate() {
                if let Some(name) = parameter.strip_prefix('$') {
                    let distance = parameters.len() - 1 - position + sources.len();
                    sources.push(Expr::Argument(distance).code());
                    self.names.push(Name::Variable(name));
                }
            }
            self.functions[function] = bind(&sources, self.pipe_until(";")?, false);
            self.names.forget_since(outer);
        }
        Ok(())
    }

    fn definition_name(&mut self, may_be_variable: bool) -> Result<&'a str> {
        let is_variable = tokens::name_after('$', self.peek()).is_some();
        let is_name = tokens::is_word(self.peek()) || (may_be_variable && is_variable);
        if is_name { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// Terms, joined by operators that bind more tightly than `floor`.
    fn operation(&mut self, floor: u8) -> Result<Code> {
        let mut left = self.term()?;
        while let Some(strength) = strength(self.peek()).filter(|strength| *strength > floor) {
            let operator = self.take();
            let right = self.operation(strength)?;
            let can_chain = !matches!(strength, ASSIGNMENT | COMPARISON);
            if !can_chain && self::strength(self.peek()) == Some(strength) {
                return Err(self.expected("parentheses round one side"));
            }
            left = combine(left, operator, right);
        }
        Ok(left)
    }
}

const ASSIGNMENT: u8 = 2;
const COMPARISON: u8 = 5;

/// How tightly an operator binds.
fn strength(operator: &str) -> Option<u8> {
    Some(match operator {
        "//" => 1,
        "=" | "|=" | "+=" | "-=" | "*=" | "/=" | "%=" | "//=" => ASSIGNMENT,
        "or" => 3,
        "and" => 4,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
        "+" | "-" => 6,
        "*" | "/" | "%" => 7,
        _ => return None,
    })
}

fn combine(left: Code, operator: &str, right: Code) -> Code {
    let truth = |code| Expr::If(code, literal(true), literal(false)).code();
    let paths = || Expr::Collect(Expr::Path(left).code()).code();
    match (operator, operators::binary(operator), operators::assignment(operator)) {
        (_, Some(function), _) => native(function, [left, right]),
        (_, _, Some(function)) => native(function, [paths(), right]),
        ("or", ..) => Expr::If(left, literal(true), truth(right)).code(),
        ("and", ..) => Expr::If(left, truth(right), literal(false)).code(),
        ("|=", ..) => Expr::Update { paths: paths(), update: right }.code(),
        _ => Expr::Otherwise(left, right).code(),
    }
}

/// The parts, joined from the right. With none, it gives no value.
fn chain(parts: Vec<Code>, join: fn(Code, Code) -> Expr) -> Code {
    let joined = parts.into_iter().rev().reduce(|rest, part| join(part, rest).code());
    joined.unwrap_or_else(|| Expr::Empty.code())
}

fn invalid(reason: String) -> Error {
    Error::Invalid(format!("`query` is neither a path nor a jq filter: {reason}"))
}
