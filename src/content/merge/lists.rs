//! Step: a frontmatter value that is a YAML list of plain values merges item by item.

use std::collections::HashSet;

use serde_json::Value;

use super::{Three, edits};
use crate::content::frontmatter::Field;

/// Upstream's list, written its way, without the items that we removed and with those that we added.
pub(super) fn merge(fields: Three<&Field>) -> Option<String> {
    let lists = fields.map(List::of).transpose()?;
    let values = lists
        .each_ref()
        .map(|list| list.values.iter().collect::<HashSet<_>>());
    let [our_new, their_new] = [&values.ours, &values.theirs].map(|side| side - &values.base);
    let both_removed = values
        .base
        .iter()
        .any(|item| !values.ours.contains(item) && !values.theirs.contains(item));
    let kept = lists
        .ours
        .values
        .iter()
        .filter(|item| values.base.contains(item));
    let reordered = !kept.eq(lists
        .base
        .values
        .iter()
        .filter(|item| values.ours.contains(item)));
    let restyled =
        lists.ours.separator != lists.theirs.separator || lists.ours.head != lists.base.head;
    // If both removed an item, what either added may stand in its place.
    if reordered || restyled || (both_removed && our_new != their_new) {
        return None;
    }

    let Three { ours, theirs, .. } = lists.each_ref();
    let items = edits::interleave(&theirs.values, &ours.values)
        .into_iter()
        .filter_map(|(side, i)| {
            let list = lists.each_ref().side(side);
            let value = &list.values[i];
            let stays = !values.base.contains(value)
                || (values.ours.contains(value) && values.theirs.contains(value));
            stays.then_some(list.items[i])
        });
    let items: Vec<&str> = items.collect();
    (!items.is_empty()).then(|| [theirs.head, &items.join(&theirs.separator), theirs.tail].concat())
}

/// `head`, the items with separators between them, and `tail` make up the field.
struct List<'a> {
    head: &'a str,
    items: Vec<&'a str>,
    separator: String,
    tail: &'a str,
    values: Vec<Value>,
}

impl<'a> List<'a> {
    /// `None` unless the field is `[a, b]` on one line or an item to a line, with no comment and no repeat.
    fn of(field: &Field<'a>) -> Option<Self> {
        let Value::Array(values) = field.strict_value()? else {
            return None;
        };
        let text = field.text.trim_end();
        let (start, end, separator, cut) = match text.split_once('\n') {
            Some((key, rest)) => {
                let marker = &rest[..rest.find("- ")? + 2];
                (
                    key.len() + 1 + marker.len(),
                    text.len(),
                    format!("\n{marker}"),
                    None,
                )
            }
            None => (
                text.find('[')? + 1,
                text.strip_suffix(']')?.len(),
                ", ".into(),
                Some(","),
            ),
        };
        let items: Vec<&str> = text
            .get(start..end)?
            .split(cut.unwrap_or(&separator))
            .map(str::trim)
            .collect();
        let is_plain = |(item, value): (&&str, &Value)| {
            let written = item.trim_matches(['"', '\'']);
            value
                .as_str()
                .map_or_else(|| value.is_number(), |value| value == written)
        };
        let distinct = values.iter().collect::<HashSet<_>>().len();
        (distinct == values.len()
            && items.len() == distinct
            && items.iter().zip(&values).all(is_plain))
        .then(|| Self {
            head: &text[..start],
            items,
            separator,
            tail: &field.text[end..],
            values,
        })
    }
}
