//! `references`, `callers`, `callees` and `call_tree`.

use std::collections::HashSet;

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;

use super::{Question, listed};
use crate::Direction;
use crate::facts::{Kind, Qualifier, Role};
use crate::graph::{Graph, Symbol, Use};
use crate::report::Report;
use crate::resolve::Meaning;

/// Where a tree stops growing.
const MAX_TREE_LINES: usize = 2000;
/// Each tree weighs every call of the name against every definition of it.
const MAX_TREES: usize = 20;
const BY_NAME: &str = "[by name] marks a call that only its name links to the definition.";

fn is_callable(kind: Kind) -> bool {
    !matches!(kind, Kind::Module | Kind::Constructor)
}

/// ` in Type.name`, unless the use is at the top of its file.
fn inside<'a>(graph: &Graph<'a>, found: &Use<'a>) -> Result<String> {
    Ok(graph
        .around(found)?
        .first()
        .map(|outer| format!(" in {}", outer.title()))
        .unwrap_or_default())
}

/// How sure it is that a call means one of `subjects`, as a remark; none if it does not.
fn link<'a>(
    graph: &Graph<'a>,
    call: &Use<'a>,
    subjects: &[Symbol<'a>],
    report: &mut Report,
) -> Result<Option<String>> {
    let Meaning { candidates, is_guess, aliases } = graph.meaning(call)?;
    if aliases.iter().any(|alias| subjects.contains(alias)) {
        return Ok(Some(String::new()));
    }
    if !candidates.iter().any(|candidate| subjects.contains(candidate)) {
        // A call of a base's method can run the method that overrides it.
        for subject in subjects.iter().filter(|subject| {
            subject.kind.is_member() && call.site.qualifier != Qualifier::Inherited
        }) {
            let ancestors = graph.ancestors_of(&subject.container, subject.file)?;
            if let Some(base) =
                candidates.iter().find(|candidate| ancestors.contains(&candidate.container))
            {
                return Ok(Some(format!(" [through {}]", base.title())));
            }
            for base in candidates.iter().filter(|base| base.is_declaration) {
                if let Some(interface) = graph.enclosing(base.file, base.parent)?.first()
                    && graph.satisfies(&subject.container, subject.file, interface)?
                {
                    return Ok(Some(format!(" [through {}]", base.title())));
                }
            }
        }
        return Ok(None);
    }
    Ok(Some(match &candidates[..] {
        [_] if is_guess => {
            report.note(BY_NAME);
            " [by name]".to_owned()
        }
        [only] if subjects.len() > 1 => format!(" -> {}", only.cite()),
        [_] => String::new(),
        several => format!(" [ambiguous: one of {}]", several.len()),
    }))
}

/// The uses of the definitions under any name, or those of `name` if it has no definition.
fn uses<'a>(
    graph: &Graph<'a>,
    name: &str,
    subjects: &[Symbol<'a>],
    roles: u8,
) -> Result<Vec<Use<'a>>> {
    if subjects.is_empty() {
        Ok(graph.uses_of(name, roles)?.to_vec())
    } else {
        graph.uses_as(subjects, roles)
    }
}

pub fn references(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let (qualifier, name) = question.split();
    let subjects = question.subjects(graph, is_callable, report)?;
    let is_narrowed = !subjects.is_empty() && (!qualifier.is_empty() || question.focus.is_some());
    for definition in question.narrow(&graph.named(name)?) {
        report.quote(
            definition.file,
            definition.line,
            if definition.is_declaration { " declaration" } else { " definition" },
        );
    }
    let uses = uses(graph, name, &subjects, Role::ANY)?;
    for line in uses.chunk_by(|a, b| (a.file.id, a.site.line) == (b.file.id, b.site.line)) {
        let mut kept = None;
        for found in line {
            let is_meant = match found.site.role {
                Role::Mention if *found.name != *name => {
                    graph.is_known_as(found.file, &found.name, &subjects)?
                }
                _ if *found.name != *name => link(graph, found, &subjects, report)?.is_some(),
                Role::Call if is_narrowed => link(graph, found, &subjects, report)?.is_some(),
                _ => is_narrowed || question.is_in_focus(found.file),
            };
            kept = kept.or(Some(found).filter(|_| is_meant));
        }
        if let Some(found) = kept {
            report.quote(found.file, found.site.line, &inside(graph, found)?);
        }
    }
    if !report.has_results {
        question.not_defined("reference to", graph, report)?;
    }
    Ok(())
}

pub fn callers(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let (qualifier, name) = question.split();
    let subjects = question.subjects(graph, is_callable, report)?;
    let calls = uses(graph, name, &subjects, Role::Call.bit())?;
    match &subjects[..] {
        [] if calls.is_empty() => {
            return question.not_defined("definition or call of", graph, report);
        }
        [] => report.note(format!(
            "`{}` is not defined here, so these calls match by name.",
            question.name
        )),
        [only] => report.note(format!("Callers of {}:", only.cite())),
        _ => {}
    }
    let (mut others, mut last) = (0, None);
    for call in calls.iter() {
        let remark = match &call.site.qualifier {
            _ if !subjects.is_empty() => link(graph, call, &subjects, report)?,
            _ if !question.is_in_focus(call.file) => None,
            _ if qualifier.is_empty() => Some(String::new()),
            Qualifier::Module(path) | Qualifier::Path(path) | Qualifier::Typed(path) => {
                (crate::paths::shared_end(path, &qualifier) > 0).then(String::new)
            }
            _ => None,
        };
        others += usize::from(remark.is_none() && *call.name == *name);
        if let Some(remark) = remark
            && last.replace((call.file.id, call.site.line, remark.clone())) != last
        {
            report.quote(call.file, call.site.line, &(inside(graph, call)? + &remark));
        }
    }
    if !report.has_results {
        report.heading(
            "No calls were found. One through a value, a macro or reflection would not show.",
        );
        let mentions = graph.uses_of(name, Role::Mention.bit())?.len();
        if mentions > 0 {
            report.heading(format!(
                "[`references` lists {} of the name.]",
                counted(mentions, "other use")
            ));
        }
    }
    if others > 0 {
        report.heading(format!(
            "[Left out: {}, probably of another `{name}`.]",
            counted(others, "call")
        ));
    }
    Ok(())
}

/// One name that a function calls, with the same meaning each time.
struct Callee<'a> {
    name: String,
    lines: Vec<u32>,
    meaning: Meaning<'a>,
}

impl Callee<'_> {
    fn describe(&self, report: &mut Report) -> String {
        match &self.meaning.candidates[..] {
            [] => format!("{} [not defined here]", self.name),
            [only] if self.meaning.is_guess => {
                report.note(BY_NAME);
                format!("{} [by name]", only.cite())
            }
            [only] => only.cite(),
            several @ [_, _, _, _, ..] => {
                format!("{} [ambiguous: one of {}]", self.name, several.len())
            }
            several => {
                format!("{} [ambiguous: {}]", self.name, listed(several.iter().map(Symbol::cite)))
            }
        }
    }
}

fn callees_of<'a>(graph: &Graph<'a>, caller: &Symbol<'a>) -> Result<Vec<Callee<'a>>> {
    let mut callees: Vec<Callee> = Vec::new();
    for call in graph.uses_in(caller, Role::Call)? {
        let meaning = graph.meaning(&call)?;
        let name = format!(
            "{}{}",
            call.name,
            if call.site.qualifier == Qualifier::Macro { "!" } else { "" }
        );
        match callees
            .iter_mut()
            .find(|known| known.name == name && known.meaning.candidates == meaning.candidates)
        {
            Some(known) => {
                known.lines.push(call.site.line);
                known.lines.dedup();
                known.meaning.is_guess &= meaning.is_guess;
            }
            None => callees.push(Callee { name, lines: vec![call.site.line], meaning }),
        }
    }
    Ok(callees)
}

pub fn callees(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let subjects = question.subjects(graph, is_callable, report)?;
    if subjects.is_empty() {
        return question.not_defined("definition of", graph, report);
    }
    for subject in &subjects {
        let callees = callees_of(graph, subject)?;
        report.push(format!(
            "{} calls{}",
            subject.cite(),
            if callees.is_empty() { " nothing." } else { ":" }
        ));
        for callee in callees {
            let line = format!(
                "  {}: {}",
                listed(callee.lines.iter().map(u32::to_string)),
                callee.describe(report)
            );
            report.push(line);
        }
    }
    Ok(())
}

pub fn tree(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let subjects = question.subjects(graph, is_callable, report)?;
    if subjects.is_empty() {
        return question.not_defined("definition of", graph, report);
    }
    if subjects.len() > MAX_TREES {
        report.note(format!("Only the first {MAX_TREES} have their trees here."));
    }
    let mut lines = 0;
    for subject in subjects.iter().take(MAX_TREES) {
        for (direction, heading) in
            [(Direction::Callees, "calls"), (Direction::Callers, "is called by")]
        {
            if question.direction == direction || question.direction == Direction::Both {
                report.push(format!("{} {heading}:", subject.cite()));
                let before = lines;
                let (path, expanded) = (vec![subject.key()], HashSet::new());
                Tree {
                    graph,
                    direction,
                    levels: question.levels(),
                    path,
                    expanded,
                    lines: &mut lines,
                }
                .grow(subject, report)?;
                if lines == before && lines < MAX_TREE_LINES {
                    report.push("  nothing that is defined here");
                }
            }
        }
    }
    if lines >= MAX_TREE_LINES {
        report.note(format!("The tree stops at {MAX_TREE_LINES} lines: ask for less `depth`."));
    }
    Ok(())
}

struct Tree<'g, 'a> {
    graph: &'g Graph<'a>,
    direction: Direction,
    levels: usize,
    /// From the root to the node that is being grown.
    path: Vec<(i64, u32)>,
    /// Nodes whose branches are shown, each with its level.
    expanded: HashSet<((i64, u32), usize)>,
    lines: &'g mut usize,
}

impl<'a> Tree<'_, 'a> {
    fn grow(&mut self, symbol: &Symbol<'a>, report: &mut Report) -> Result<()> {
        let level = self.path.len();
        for (text, next) in self.branches(symbol, report)? {
            if *self.lines >= MAX_TREE_LINES {
                break;
            }
            *self.lines += 1;
            let is_shown = |next: &Symbol| {
                (1..=level).any(|earlier| self.expanded.contains(&(next.key(), earlier)))
            };
            let remark = match &next {
                Some(next) if self.path.contains(&next.key()) => " [recursive]",
                Some(next) if level < self.levels && is_shown(next) => " [see above]",
                _ => "",
            };
            report.push(format!("{}{text}{remark}", "  ".repeat(level)));
            if let Some(next) = next.filter(|_| remark.is_empty() && level < self.levels) {
                self.expanded.insert((next.key(), level));
                self.path.push(next.key());
                self.grow(&next, report)?;
                self.path.pop();
            }
        }
        Ok(())
    }

    /// Each branch's text, and its definition if the tree should go on from there.
    fn branches(
        &self,
        symbol: &Symbol<'a>,
        report: &mut Report,
    ) -> Result<Vec<(String, Option<Symbol<'a>>)>> {
        let mut branches = Vec::new();
        if self.direction == Direction::Callees {
            for callee in callees_of(self.graph, symbol)? {
                match &callee.meaning.candidates[..] {
                    [] => {}
                    [only] if !only.kind.is_type() => {
                        branches.push((callee.describe(report), Some(only.clone())))
                    }
                    _ => branches.push((callee.describe(report), None)),
                }
            }
            return Ok(branches);
        }
        let mut seen = HashSet::new();
        for call in &self.graph.uses_as(std::slice::from_ref(symbol), Role::Call.bit())? {
            let Some(remark) = link(self.graph, call, std::slice::from_ref(symbol), report)? else {
                continue;
            };
            let caller = self.graph.around(call)?.into_iter().next();
            let title = caller.as_ref().map_or_else(|| "the top level".to_owned(), Symbol::title);
            if seen.insert((call.file.id, call.site.within)) {
                let next = caller.filter(|_| !remark.contains("ambiguous"));
                branches.push((
                    format!("{title} ({}:{}){remark}", call.file.path, call.site.line),
                    next,
                ));
            }
        }
        Ok(branches)
    }
}
