//! Makes one list of patches out of two series that grew apart from a common one.

use super::merge::{self, Settlement};
use super::patch::Patch;
use super::stack::{Layer, Stack, words_of};
use super::tree::Tree;

/// How a branch's patch compares with the one that it came from.
enum Amending {
    /// At most, a sync has carried it to another version.
    Same,
    /// With what it would have made without the amendment, if that can be told.
    Amended(Option<Tree>),
}

/// Two series and their common one, with each patch traced to its origin.
pub struct Join<'a> {
    lead: Vec<Traced<'a>>,
    other: Vec<Traced<'a>>,
}

struct Traced<'a> {
    layer: Layer<'a>,
    /// Its place in the common series; `None` for a new patch.
    origin: Option<(usize, Amending)>,
}

impl<'a> Join<'a> {
    pub fn new(base: &Stack, lead: &'a Stack, other: &'a Stack) -> Self {
        Self {
            lead: trace(base, lead),
            other: trace(base, other),
        }
    }

    /// The lead's patches as the other side amended or dropped them, and then the other's new ones.
    /// A patch that one side dropped and the other amended stays.
    pub fn layers(&self) -> Vec<Layer<'_>> {
        let mut layers = Vec::new();
        for own in &self.lead {
            let Some((place, revision)) = &own.origin else {
                layers.push(own.layer);
                continue;
            };
            match (revision, counterpart(&self.other, *place)) {
                (Amending::Same, None) => {}
                (Amending::Same, Some((layer, Amending::Amended(_)))) => layers.push(layer),
                _ => layers.push(own.layer),
            }
        }
        for theirs in &self.other {
            match &theirs.origin {
                None => layers.push(theirs.layer),
                Some((_, Amending::Same)) => {}
                Some((place, Amending::Amended(unamended))) => {
                    match counterpart(&self.lead, *place) {
                        Some((_, Amending::Same)) => {}
                        None => layers.push(theirs.layer),
                        // Both amended it, so the other's amendment becomes a patch of its own.
                        Some(_) => layers.push(Layer {
                            before: unamended.as_ref().unwrap_or(theirs.layer.before),
                            ..theirs.layer
                        }),
                    }
                }
            }
        }
        layers
    }
}

fn counterpart<'a>(series: &'a [Traced], place: usize) -> Option<(Layer<'a>, &'a Amending)> {
    series.iter().find_map(|traced| match &traced.origin {
        Some((origin, revision)) if *origin == place => Some((traced.layer, revision)),
        _ => None,
    })
}

fn trace<'a>(base: &Stack, branch: &'a Stack) -> Vec<Traced<'a>> {
    let mut traced: Vec<Traced> = branch
        .layers()
        .map(|(patch, before, after)| Traced {
            layer: Layer {
                patch,
                before,
                after,
            },
            origin: None,
        })
        .collect();
    // An earlier merge may have renumbered a patch, so what it does counts before what it is called.
    let likenesses: [fn(&Patch, &Patch, &Amending) -> bool; 3] = [
        |_, _, revision| matches!(revision, Amending::Same),
        |old, new, _| old.file_name() == new.file_name(),
        |old, new, _| words_of(old) == words_of(new),
    ];
    for is_like in likenesses {
        for (place, (patch, before, after)) in base.layers().enumerate() {
            if counterpart(&traced, place).is_some() {
                continue;
            }
            for candidate in traced.iter_mut().filter(|it| it.origin.is_none()) {
                let revision = compare(patch, (before, after), candidate.layer);
                if is_like(patch, candidate.layer.patch, &revision) {
                    candidate.origin = Some((place, revision));
                    break;
                }
            }
        }
    }
    traced
}

fn compare(patch: &Patch, (before, after): (&Tree, &Tree), new: Layer) -> Amending {
    if patch.digest() == new.patch.digest() {
        return Amending::Same;
    }
    let carried = merge::trees(before, after, new.before, &Settlement::default());
    if !carried.conflicts.is_empty() {
        Amending::Amended(None)
    } else if carried.tree == *new.after && patch.reason() == new.patch.reason() {
        Amending::Same
    } else {
        Amending::Amended(Some(carried.tree))
    }
}
