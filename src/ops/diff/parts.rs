//! A review of plugins in terms of their parts.

use crate::Result;
use crate::content::plugin::MANIFEST;
use crate::content::tree::Tree;
use crate::ops::parts::Scope;
use crate::plan::Notice;
use crate::review::report::{Remark, Review, SkillReview};

/// Cuts each plugin down to the parts that were named, and says which of its parts differ.
pub fn by_part(review: &mut Review, scope: &Scope) -> Result<()> {
    for skill in &mut review.skills {
        if scope.is_partial(&skill.name) {
            narrow(skill, scope)?;
        }
        let is_parts = |remark: &Remark| matches!(remark, Remark::Plan(Notice::Parts { .. }));
        skill.notices.retain(|remark| !is_parts(remark));
        if let Some(parts) = Notice::of_parts(&skill.before, &skill.after) {
            skill.notices.insert(0, Remark::Plan(parts));
        }
    }
    let is_unchanged = |it: &SkillReview| scope.is_partial(&it.name) && it.files.is_empty();
    review.skills.retain(|skill| !is_unchanged(skill));
    Ok(())
}

fn narrow(skill: &mut SkillReview, scope: &Scope) -> Result<()> {
    let name = skill.name.clone();
    let holds = |file: &str| scope.holds(&name, file);
    let cut = |tree: &Tree| -> Tree {
        let files = tree.iter().filter(|(path, _)| holds(path));
        let mut cut: Tree = files.map(|(path, file)| (path, file.clone())).collect();
        // The same manifest on both sides names the parts, and shows as no change.
        cut.set(MANIFEST, skill.after.get(MANIFEST).cloned());
        cut
    };
    let (before, after) = (cut(&skill.before), cut(&skill.after));
    let part = SkillReview::between(&name, &skill.location, false, before, after)?;
    skill.files = part.files;
    skill.diff = part.diff;
    skill.before = part.before;
    skill.after = part.after;
    skill.tokens_before = part.tokens_before;
    skill.tokens_after = part.tokens_after;
    skill.risks.retain(|risk| holds(&risk.file));
    skill.findings.retain(|finding| holds(&finding.file));
    skill
        .notices
        .retain(|it| !matches!(it, Remark::Plan(Notice::Runs { .. })));
    Ok(())
}
