//! The names that can be used at a place in a filter.

use crate::jq::expr::{Code, Expr};

/// All but a function stand for a binding.
#[derive(Clone, Copy, PartialEq)]
pub enum Name<'a> {
    Variable(&'a str),
    Parameter(&'a str),
    Label(&'a str),
    /// The state of a fold, or a value that a pattern takes apart.
    Hidden,
    Function {
        name: &'a str,
        arity: usize,
        function: usize,
    },
}

/// The innermost is last.
#[derive(Default)]
pub struct Names<'a>(Vec<Name<'a>>);

impl<'a> Names<'a> {
    pub fn push(&mut self, name: Name<'a>) {
        self.0.push(name);
    }

    /// The position of the next name.
    pub fn mark(&self) -> usize {
        self.0.len()
    }

    /// Takes away the names from a mark on, and gives them.
    pub fn forget_since(&mut self, mark: usize) -> Vec<Name<'a>> {
        self.0.split_off(mark)
    }

    /// How many bindings have been made since the name at this position.
    pub fn distance(&self, position: usize) -> usize {
        self.0[position + 1..].iter().filter(|it| !matches!(it, Name::Function { .. })).count()
    }

    /// The value of a variable or label.
    pub fn value(&self, name: Name<'a>) -> Option<Code> {
        let position = self.0.iter().rposition(|it| *it == name)?;
        Some(Expr::Variable(self.distance(position)).code())
    }

    /// A call of a parameter, or of a function that `def` made.
    pub fn call(&self, wanted: &str, arguments: &[Code]) -> Option<Code> {
        let call = self.0.iter().enumerate().rev().find_map(|(position, name)| match *name {
            Name::Parameter(name) if name == wanted && arguments.is_empty() => {
                Some(Expr::Argument(self.distance(position)))
            }
            Name::Function { name, arity, function }
                if name == wanted && arity == arguments.len() =>
            {
                let (distance, arguments) = (self.distance(position), arguments.to_vec());
                Some(Expr::Call { function, distance, arguments })
            }
            _ => None,
        });
        call.map(Expr::code)
    }
}
