//! Turns a branch, a tag or an abbreviated id into a commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use git2::ObjectFormat;

use super::objects::{Miss, Objects};
use super::request::{FetchRequest, Filter, RefListing, RefScope};
use super::{ObjectId, Repository, locked};
use crate::base::text;
use crate::{Error, Result};

const HEAD: &str = "HEAD";
const TAGS: &str = "refs/tags/";

impl Repository {
    /// The commit that `reference` names, or the remote's current HEAD. The answer holds for the
    /// whole run; offline it is the last one given.
    pub fn resolve(&self, reference: Option<&str>) -> Result<ObjectId> {
        let name = reference.unwrap_or(HEAD);
        if let Ok(id) = name.parse() {
            return Ok(id);
        }
        validate(name)?;
        let mut resolved = locked(&self.resolved);
        resolved
            .entry(name.to_owned())
            .or_insert_with(|| self.resolve_anew(name))
            .clone()
    }

    fn resolve_anew(&self, name: &str) -> Result<ObjectId> {
        let last = self.folder.last_resolved().remove(name);
        self.folder.mark_used();
        if self.transport.is_offline() {
            let tag = name.strip_prefix(TAGS).unwrap_or(name);
            return last
                .or_else(|| self.folder.last_tags()?.remove(tag))
                .or_else(|| self.expand_from_cache(name))
                .ok_or_else(|| self.transport.missing(&format!("`{name}`")));
        }
        let id = self.ask(name)?;
        if last.as_ref() != Some(&id) {
            self.folder.write()?.remember(name, &id)?;
            if last.is_some() {
                locked(&self.moved_tips).insert(id.clone());
            }
        }
        Ok(id)
    }

    fn expand_from_cache(&self, name: &str) -> Option<ObjectId> {
        if !is_abbreviation(name) {
            return None;
        }
        [ObjectFormat::Sha1, ObjectFormat::Sha256]
            .into_iter()
            .find_map(|format| self.objects(format).ok()?.expand(name))
    }

    /// Every tag by its short name, with the commit that it leads to. Offline, the tags are those
    /// that the last call saw. A tag of a tree or a blob gives that object's id.
    pub fn tags(&self) -> Result<BTreeMap<String, ObjectId>> {
        let last = self.folder.last_tags();
        self.folder.mark_used();
        if self.transport.is_offline() {
            return last.ok_or_else(|| self.transport.missing("the list of tags"));
        }
        let mut tags = BTreeMap::new();
        for (full_name, id) in &self.listing(RefScope::BranchesAndTags)?.refs {
            if let Some(name) = full_name.strip_prefix(TAGS)
                && validate(name).is_ok()
            {
                tags.insert(name.to_owned(), id.clone());
            }
        }
        if last.as_ref() != Some(&tags) {
            self.folder.write()?.remember_tags(&tags)?;
        }
        Ok(tags)
    }

    /// The remote's references, asked for again only if the run's last listing was narrower.
    fn listing(&self, scope: RefScope) -> Result<Arc<RefListing>> {
        let mut last = locked(&self.listing);
        if let Some(listing) = &*last
            && listing.scope >= scope
        {
            return Ok(Arc::clone(listing));
        }
        let listing = Arc::new(self.transport.list(scope, &self.folder)?);
        *last = Some(Arc::clone(&listing));
        Ok(listing)
    }

    fn ask(&self, name: &str) -> Result<ObjectId> {
        let scope = match name
            .strip_prefix("refs/")
            .map(|rest| rest.split('/').next())
        {
            None if name == HEAD => RefScope::Head,
            None | Some(Some("heads" | "tags")) => RefScope::BranchesAndTags,
            Some(_) => RefScope::All,
        };
        let listing = self.listing(scope)?;
        let refs = &listing.refs;
        // Git's own order: a branch cannot shadow a tag.
        if let Some(id) = ["", "refs/tags/", "refs/heads/"]
            .iter()
            .find_map(|at| refs.get(&format!("{at}{name}")))
        {
            return Ok(id.clone());
        }
        let unknown = self.unknown(name, refs);
        let tip = match refs.values().next() {
            Some(tip) if is_abbreviation(name) => tip,
            _ => return Err(unknown),
        };
        let expand = |objects: &Objects| objects.expand(name).ok_or(Miss::Absent);
        let requests = [Filter::CommitsOnly, Filter::Everything]
            .map(|filter| FetchRequest::all_refs(tip.format(), filter));
        self.try_read(tip, expand, |_| requests.to_vec())?
            .ok_or(unknown)
    }

    fn unknown(&self, name: &str, refs: &BTreeMap<String, ObjectId>) -> Error {
        let url = self.transport.shown();
        let error = if name == HEAD {
            Error::failed(format!("{url} is empty, or has no default branch"))
                .hint("name a branch as the source's `ref`")
        } else {
            let known = refs.keys().filter_map(|full| {
                full.strip_prefix("refs/heads/")
                    .or(full.strip_prefix("refs/tags/"))
            });
            Error::failed(format!(
                "{url} has no branch, tag or single commit called `{name}`"
            ))
            .suggest(name, known.filter(|known| validate(known).is_ok()))
        };
        error.hint(format!(
            "`git ls-remote {}` lists what it has",
            text::shell_word(&url)
        ))
    }
}

fn is_abbreviation(name: &str) -> bool {
    name.len() >= 4 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Names are only ever looked up in a listing, so this is for a clear message more than for safety.
fn validate(name: &str) -> Result<()> {
    let odd = |c: char| text::is_hidden(c) || c.is_whitespace() || "~^:?*[\\".contains(c);
    if name.is_empty() || name.starts_with('-') || name.contains("..") || name.contains(odd) {
        return Err(Error::failed(format!(
            "`{}` is not a valid branch, tag or commit",
            text::escape_line(name)
        )));
    }
    Ok(())
}
