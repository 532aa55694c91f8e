//! What follows `as`. A pattern becomes a row of bindings, each with an expression for its value.

use toolcell_sdk::prelude::*;

use super::names::Name;
use super::{Parser, chain, tokens};
use crate::jq::expr::{Code, Expr, bind, index, literal};
use crate::value::Value;

impl Parser<'_> {
    /// Reads a pattern for the values of `source`, or several with `?//` between them, and defines
    /// their variables.
    pub(super) fn patterns(&mut self, source: Code) -> Result<Vec<Code>> {
        let outer = self.names.mark();
        let mut choices = self.list("?//", |parser| {
            let mut sources = Vec::new();
            parser.pattern(Expr::Identity.code(), &mut sources)?;
            Ok((sources, parser.names.forget_since(outer)))
        })?;
        if let [(sources, names)] = &mut choices[..] {
            names.iter().for_each(|name| self.names.push(*name));
            sources[0] = source;
            return Ok(std::mem::take(sources));
        }

        // Each choice makes an array of the variables of all, with null for those that it lacks.
        let all = choices.iter().flat_map(|(_, names)| names);
        let variables: Vec<_> = all.filter(|name| **name != Name::Hidden).copied().collect();
        let attempts = choices.iter().map(|(sources, names)| {
            let values = variables.iter().map(|variable| {
                let distance = names.iter().rev().position(|name| name == variable);
                distance.map_or(Expr::Literal(Value::Null), Expr::Variable).code()
            });
            bind(sources, Expr::Collect(chain(values.collect(), Expr::Comma)).code(), false)
        });
        let mut sources = vec![Expr::Pipe(source, chain(attempts.collect(), Expr::Attempt)).code()];
        self.names.push(Name::Hidden);
        for (position, variable) in variables.into_iter().enumerate() {
            sources.push(index(Expr::Variable(position).code(), literal(position)));
            self.names.push(variable);
        }
        Ok(sources)
    }

    /// Reads one pattern, for the value of `source`.
    fn pattern(&mut self, source: Code, sources: &mut Vec<Code>) -> Result<()> {
        sources.push(source);
        let Some(close) = [("[", "]"), ("{", "}")].into_iter().find(|it| self.accept(it.0)) else {
            let name = self.variable_name()?;
            self.names.push(Name::Variable(name));
            return Ok(());
        };
        let whole = self.names.mark();
        self.names.push(Name::Hidden);
        let mut positions = 0_usize..;
        self.nested(|parser| {
            parser.list(",", |parser| {
                let whole = Expr::Variable(parser.names.distance(whole)).code();
                match close.1 {
                    "]" => parser
                        .pattern(index(whole, literal(positions.next().unwrap_or(0))), sources),
                    _ => parser.member_pattern(whole, sources),
                }
            })
        })?;
        self.expect(close.1)
    }

    /// Reads `$name`, `$name: pattern` or `key: pattern`.
    fn member_pattern(&mut self, object: Code, sources: &mut Vec<Code>) -> Result<()> {
        if let Some(name) = tokens::name_after('$', self.peek()) {
            self.pattern(index(object, literal(name)), sources)?;
            let is_taken_apart = self.accept(":");
            return if is_taken_apart {
                self.pattern(Expr::Variable(0).code(), sources)
            } else {
                Ok(())
            };
        }
        let member = index(Expr::Identity.code(), self.key()?);
        self.expect(":")?;
        self.pattern(Expr::Pipe(object, member).code(), sources)
    }
}
