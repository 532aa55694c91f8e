//! The narrowest change to a registry that would let a refused path through.

use std::path::Path;

use super::{DENY, FsRules, READ, WRITE};
use crate::key::Side;
use crate::patterns::{self, Hit};
use crate::refusal::{AllowLine, Obstacle};
use crate::{Access, Places, Refusal};

impl FsRules {
    /// Refuses a path, with all that stands in its way, so that one change is enough.
    pub(super) fn refuse_path(&self, access: Access, path: &Path, is_dir: bool) -> Refusal {
        let purpose = self.purpose(access, path);
        let root = if purpose == Access::Write { self.first_to_make(path) } else { path };
        let entry = self.root_entry(root);
        let mut obstacles: Vec<Obstacle> = self
            .short_reaches(purpose, path)
            .map(|(layer, key)| self.grant.lacks(layer, key, &entry))
            .collect();
        let is_out_of_reach = !obstacles.is_empty();
        let hits = self.hits(purpose, path, is_dir);
        obstacles.extend(hits.map(|(layer, hit)| self.matched(layer, hit, path)));
        if !is_dir
            && obstacles.iter().all(|obstacle| obstacle.layer > 0 || obstacle.key != DENY.key())
        {
            // The file has not been opened, so nothing may be said of what it holds.
            let suspect =
                self.secret_obstacles(path, None).into_iter().filter(|one| one.layer == 0);
            obstacles.extend(suspect.map(Obstacle::foreseen));
        }
        let has_patterns = obstacles.iter().any(|obstacle| obstacle.key.side == Side::Deny);
        let command = match (is_out_of_reach && root != path, has_patterns) {
            (true, true) => None,
            (true, false) => self.allow_command(purpose, root, ""),
            (false, _) => self.allow_command(purpose, path, ""),
        };
        let refusal = self.grant.refuse(&self.wanted(access, path), obstacles, command);
        match (access, purpose) {
            (Access::Read, _) if !is_out_of_reach => refusal,
            (Access::Read, Access::Read) => self.or_to_write(refusal, path),
            (Access::Read, Access::Write) if (self.exists)(path) => {
                refusal.with_comment(&format!("Only to read it, add {entry:?} to fs.read instead."))
            }
            _ => refusal,
        }
    }

    pub(super) fn refuse(
        &self,
        wanted: &str,
        obstacles: Vec<Obstacle>,
        purpose: Access,
        path: &Path,
    ) -> Refusal {
        self.grant.refuse(wanted, obstacles, self.allow_command(purpose, path, ""))
    }

    /// What the tool is likely after. One that writes looks at a file first, and `fs.read` would only
    /// get it that far.
    pub(super) fn purpose(&self, access: Access, path: &Path) -> Access {
        let tool = &self.grant.addressee;
        let means_to_write = tool.is_writer
            && (!tool.is_reader || !(self.exists)(path))
            && self.why_never(Access::Write, path).is_none();
        if means_to_write { Access::Write } else { access }
    }

    pub(super) fn matched(&self, layer: usize, hit: Hit<'_>, path: &Path) -> Obstacle {
        Obstacle::denial(layer, hit.setting, hit.entry, &patterns::exception(&self.places, path))
    }

    /// The entry of `fs.read` or `fs.write` for a path. Where a registry cannot spell the path, it is
    /// the nearest directory above that it can.
    pub(super) fn root_entry(&self, path: &Path) -> String {
        let spellings = path.ancestors().filter(|place| place.to_str().is_some());
        let mut entries = spellings.map(|place| self.places.abbreviate(place));
        entries.find(|entry| Places::check(entry).is_ok()).unwrap_or_default()
    }

    /// The outermost directory that must be made before `path` can be, or else the path itself.
    pub(super) fn first_to_make<'a>(&self, path: &'a Path) -> &'a Path {
        path.ancestors().take_while(|place| !(self.exists)(place)).last().unwrap_or(path)
    }

    pub(super) fn allow_command(
        &self,
        purpose: Access,
        path: &Path,
        closing: &str,
    ) -> Option<AllowLine> {
        Places::check(&self.places.abbreviate(path)).ok()?;
        let shown = self.places.shorten(path).to_str()?;
        let lead = if shown.starts_with(['-', '$']) { "./" } else { "" };
        let key = if purpose == Access::Read { READ.key() } else { WRITE.key() };
        self.grant.allow_command(key, &format!("{lead}{shown}{closing}"))
    }

    /// Adds what a tool that also writes would need, in case it was about to.
    fn or_to_write(&self, refusal: Refusal, path: &Path) -> Refusal {
        if !self.grant.addressee.is_writer || self.why_never(Access::Write, path).is_some() {
            return refusal;
        }
        let mut bounds = self.write[1..].iter().filter(|reach| !reach.covers(path));
        let bound = bounds.find_map(|reach| self.grant.layer(reach.layer).setting(&WRITE));
        refusal.with_comment(&match bound {
            Some(bound) => format!("A ceiling forbids changing it ({}).", bound.source),
            None => {
                format!("To change it too, add {:?} to fs.write instead.", self.root_entry(path))
            }
        })
    }
}
