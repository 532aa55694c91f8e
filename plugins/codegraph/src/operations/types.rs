//! `methods` and `inherits`.

use std::collections::HashSet;

use toolcell_sdk::prelude::*;

use super::{Question, listed};
use crate::facts::{Kind, Role};
use crate::graph::{Graph, Symbol, Use};
use crate::languages::Language;
use crate::report::Report;
use crate::resolve::without_declarations;

pub fn methods(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let subjects = question.subjects(graph, Kind::is_type, report)?;
    let name = subjects.first().map_or(question.split().1, |first| &first.name);
    let is_defined = graph.named(name)?.iter().any(|symbol| symbol.kind.is_type());
    let mut methods = Vec::new();
    for member in graph
        .symbols_where("container = ?", name)?
        .into_iter()
        .filter(|member| member.kind.is_member())
    {
        // Rust and JavaScript can add methods to a type that is defined elsewhere.
        if !is_defined
            || graph.types_near(name, member.file)?.iter().any(|owner| subjects.contains(owner))
        {
            methods.push(member);
        }
    }
    without_declarations(methods).iter().for_each(|method| report.push(method.describe()));
    match &subjects[..] {
        [] if !report.has_results => return question.not_defined("type", graph, report),
        [first, ..] if !report.has_results => {
            report.note(format!("{} has no methods of its own.", first.cite()))
        }
        _ => {}
    }
    if let [only] = &subjects[..]
        && let ancestors @ [_, ..] = &*graph.ancestors_of(name, only.file)?
    {
        report.heading(format!("[It may have more from {}.]", listed(ancestors.iter().cloned())));
    }
    Ok(())
}

pub fn inherits(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let name = question.split().1;
    let subjects = question.subjects(graph, Kind::is_type, report)?;
    let hierarchy =
        || Hierarchy { graph, levels: question.levels(), seen: HashSet::new(), lines: Vec::new() };
    let mut section = |heading: String, lines: Vec<String>| {
        report.push(heading + if lines.is_empty() { " nothing." } else { ":" });
        lines.into_iter().for_each(|line| report.push(line));
    };
    for subject in &subjects {
        let (mut above, mut below) = (hierarchy(), hierarchy());
        above.bases(subject, 1)?;
        below.heirs(name, Some(subject), 1)?;
        below.implementers(subject)?;
        section(format!("{} inherits from", subject.cite()), above.lines);
        section(format!("{} is inherited by", subject.cite()), below.lines);
    }
    if subjects.is_empty() {
        let mut below = hierarchy();
        below.heirs(name, None, 1)?;
        if below.lines.is_empty() {
            return question.not_defined("type", graph, report);
        }
        section(format!("{name} [not defined here] is inherited by"), below.lines);
    }
    Ok(())
}

struct Hierarchy<'g, 'a> {
    graph: &'g Graph<'a>,
    levels: usize,
    seen: HashSet<(i64, u32)>,
    lines: Vec<String>,
}

impl<'a> Hierarchy<'_, 'a> {
    fn add(&mut self, level: usize, text: String) {
        self.lines.push("  ".repeat(level) + &text);
    }

    fn bases(&mut self, kind: &Symbol<'a>, level: usize) -> Result<()> {
        if level > self.levels || !self.seen.insert(kind.key()) {
            return Ok(());
        }
        for base in self.graph.bases(kind)? {
            match &self.graph.meaning(&base)?.candidates[..] {
                [] => self.add(level, format!("{} [not defined here]", base.name)),
                [only] => {
                    self.add(level, only.cite());
                    self.bases(only, level + 1)?;
                }
                several => self.add(
                    level,
                    format!(
                        "{} [ambiguous: {}]",
                        base.name,
                        listed(several.iter().map(Symbol::cite))
                    ),
                ),
            }
        }
        Ok(())
    }

    /// The Go types that satisfy an interface, which they do without naming it.
    fn implementers(&mut self, interface: &Symbol<'a>) -> Result<()> {
        if interface.file.language != Language::Go || interface.kind != Kind::Interface {
            return Ok(());
        }
        for file in self.graph.files.iter().filter(|file| file.language == Language::Go) {
            for kind in self.graph.outline(file)?.iter() {
                if matches!(kind.kind, Kind::Struct | Kind::Type)
                    && !self.seen.contains(&kind.key())
                    && self.graph.satisfies(&kind.name, file, interface)?
                {
                    self.add(1, format!("{} [by the names of its methods]", kind.cite()));
                }
            }
        }
        Ok(())
    }

    /// `kind` is none for a type that is defined outside the project.
    fn heirs(&mut self, name: &str, kind: Option<&Symbol<'a>>, level: usize) -> Result<()> {
        if level > self.levels || kind.is_some_and(|kind| !self.seen.insert(kind.key())) {
            return Ok(());
        }
        let uses: Vec<Use> = match kind {
            Some(kind) => self.graph.uses_as(std::slice::from_ref(kind), Role::Base.bit())?,
            None => self.graph.uses_of(name, Role::Base.bit())?.to_vec(),
        };
        for base in uses {
            let candidates = self.graph.meaning(&base)?.candidates;
            let Some(heir) = self.graph.around(&base)?.into_iter().next() else { continue };
            if kind.is_none_or(|kind| candidates.contains(kind)) {
                let remark = if candidates.len() > 1 {
                    format!(" [ambiguous: one of {}]", candidates.len())
                } else {
                    String::new()
                };
                self.add(level, heir.cite() + &remark);
                self.heirs(&heir.name, Some(&heir), level + 1)?;
            }
        }
        Ok(())
    }
}
