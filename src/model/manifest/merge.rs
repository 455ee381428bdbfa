//! Merges two branches' manifests key by key, with their comments.

use toml_edit::{Array, ArrayOfTables, Decor, Item, Table, TableLike, Value};

use super::edit::meaning;
use super::{Manifest, ManifestText};
use crate::Result;

/// The keys that take one string in place of a list.
const ONE_OR_MANY: [&str; 6] = ["link", "link-copies", "exclude", "files", "paths", "skip"];

impl ManifestText {
    /// Makes the change from `base` to `theirs` here too. Returns the keys that the two sides changed differently.
    pub fn merge(&mut self, base: &Self, theirs: &Self) -> Vec<String> {
        let mut merger = ManifestMerger::default();
        merger.table(
            self.document.as_table_mut(),
            base.document.as_table(),
            theirs.document.as_table(),
        );
        if self.heading == base.heading {
            self.heading.clone_from(&theirs.heading);
        }
        let trailing = |text: &Self| text.document.trailing().as_str().map(str::to_owned);
        if trailing(self) == trailing(base) {
            self.document
                .set_trailing(trailing(theirs).unwrap_or_default());
        }
        self.order_new_entries();
        merger.clashes
    }

    /// Brings back an entry as `from` has it, with the rules that name it. `parsed` is that text's meaning.
    pub fn restore_entry(&mut self, name: &str, from: &Self, parsed: &Manifest) -> Result<()> {
        self.add_entry(name, parsed.entry(name)?)?;
        if let Some(entry) = from.document["skills"].get(name) {
            self.document["skills"][name] = unplaced(entry);
        }
        self.order_new_entries();
        for rule in &parsed.replace {
            if rule.skills.is_some() && rule.applies_to(name) {
                let reason = rule.reason.as_deref().unwrap_or_default();
                self.add_replace(&rule.rule(), &[name], reason)?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct ManifestMerger {
    /// The way to the key that is being merged.
    keys: Vec<String>,
    clashes: Vec<String>,
}

impl ManifestMerger {
    fn table(&mut self, ours: &mut dyn TableLike, base: &dyn TableLike, theirs: &dyn TableLike) {
        let removed = base.iter().filter(|(key, _)| !theirs.contains_key(key));
        for (key, _) in theirs.iter().chain(removed) {
            self.keys.push(key.to_owned());
            self.key(ours, key, base.get(key), theirs.get(key));
            self.keys.pop();
            let comment = |table: &dyn TableLike| Some(table.key(key)?.leaf_decor().clone());
            if let (Some(mut own), Some(new)) = (ours.key_mut(key), comment(theirs)) {
                follow_comments(own.leaf_decor_mut(), comment(base).as_ref(), &new);
            }
        }
    }

    fn key(
        &mut self,
        table: &mut dyn TableLike,
        key: &str,
        base: Option<&Item>,
        theirs: Option<&Item>,
    ) {
        let [old, own, new] = [base, table.get(key), theirs].map(meaning);
        let is_entry = self.keys.len() == 2 && self.keys[0] == "skills";
        // A rule's value is one value, even if it is a list.
        let is_value = self.keys.len() == 4 && self.keys[2] == "frontmatter";
        let empty = Table::new();
        let as_table = |item| Option::and_then(item, Item::as_table_like).unwrap_or(&empty);
        let is_table = |item: Option<&Item>| item.is_none_or(Item::is_table_like);

        if let (Some(ours), Some(theirs)) = (table.get_mut(key), theirs) {
            let comments = decor(theirs).zip(decor_mut(ours));
            if let Some((new, own)) = comments {
                follow_comments(own, base.and_then(decor), new);
            }
            if let (Some(inner), true) = (ours.as_table_like_mut(), !is_value)
                && theirs.is_table_like()
            {
                return self.table(inner, as_table(base), as_table(Some(theirs)));
            }
        }
        if old == new || own == new {
            return;
        }
        if own == old {
            match (theirs, table.get_mut(key)) {
                (Some(theirs), Some(ours)) => *ours = unplaced(theirs),
                (Some(theirs), None) => drop(table.insert(key, unplaced(theirs))),
                (None, _) => drop(table.remove(key)),
            }
        } else if is_entry {
            // An entry that one side removed and the other changed stays.
            if let Some(theirs) = theirs {
                table.insert(key, unplaced(theirs));
            }
        } else if !is_value && is_table(table.get(key)) && is_table(theirs) {
            // One side took the table's last key out, and the table with it.
            let mut blank = theirs.map(unplaced).unwrap_or_default();
            blank
                .as_table_like_mut()
                .into_iter()
                .for_each(TableLike::clear);
            if let Some(inner) = table.entry(key).or_insert(blank).as_table_like_mut() {
                self.table(inner, as_table(base), as_table(theirs));
            }
        } else if is_value || !self.list(table, key, base, theirs) {
            // Either reason will do for a rule that both sides added.
            if key != "reason" {
                self.clash();
            }
        }
    }

    /// Merges lists as sets. Returns false if these are no lists.
    fn list(
        &mut self,
        table: &mut dyn TableLike,
        key: &str,
        base: Option<&Item>,
        theirs: Option<&Item>,
    ) -> bool {
        let items = |item| elements(item, ONE_OR_MANY.contains(&key));
        let (Some(mut ours), Some(old), Some(new)) =
            (items(table.get(key)), items(base), items(theirs))
        else {
            return false;
        };
        // A rule without `skills` or `files` applies to all, which is not the empty list.
        let is_filter = matches!(key, "skills" | "files");
        if is_filter && (table.get(key).is_none() || base.is_none() || theirs.is_none()) {
            return false;
        }
        let has_own = !missing_from(&old, &ours).is_empty();
        let mut removed = missing_from(&new, &old);
        let mut has_new = false;
        for added in missing_from(&old, &new) {
            let is_twin =
                |item: &Item| identity(item).is_some() && identity(item) == identity(added);
            let was = removed.iter().position(|item| is_twin(item));
            let was = was.map(|place| removed.remove(place));
            if position(&ours, added).is_some() {
                continue;
            }
            let twin = was.and_then(|was| position(&ours, was)).or_else(|| {
                ours.iter()
                    .position(|item| is_twin(item) && position(&old, item).is_none())
            });
            let twin = twin.and_then(|place| ours[place].as_table_like_mut());
            if let (Some(twin), Some(added)) = (twin, added.as_table_like()) {
                let empty = Table::new();
                let was = was.and_then(Item::as_table_like).unwrap_or(&empty);
                self.table(twin, was, added);
            } else {
                has_new = true;
                ours.push(unplaced(added));
            }
        }
        for item in removed {
            match position(&ours, item) {
                Some(place) => drop(ours.remove(place)),
                // Both sides rewrote one rule, and keeping both would apply it twice.
                None if item.is_table_like() && has_own && has_new => self.clash(),
                None => {}
            }
        }
        let is_tables = table
            .get(key)
            .or(theirs)
            .is_some_and(Item::is_array_of_tables);
        *table.entry(key).or_insert(Item::None) = if is_tables {
            let tables = ours.into_iter().filter_map(|item| item.into_table().ok());
            Item::ArrayOfTables(ArrayOfTables::from_iter(tables))
        } else {
            let mut array =
                Array::from_iter(ours.into_iter().filter_map(|it| it.into_value().ok()));
            if !array.to_string().contains('\n') {
                array.fmt();
            }
            toml_edit::value(array)
        };
        true
    }

    fn clash(&mut self) {
        self.clashes.push(self.keys.join("."));
    }
}

/// `None` if the item is no list. A key that is absent is an empty one.
fn elements(item: Option<&Item>, takes_one: bool) -> Option<Vec<Item>> {
    Some(match item {
        None => Vec::new(),
        Some(Item::ArrayOfTables(tables)) => tables.iter().cloned().map(Item::Table).collect(),
        Some(Item::Value(Value::Array(values))) => {
            values.iter().cloned().map(Item::Value).collect()
        }
        Some(one) if takes_one && one.is_str() => vec![one.clone()],
        Some(_) => return None,
    })
}

fn position(list: &[Item], item: &Item) -> Option<usize> {
    let wanted = meaning(Some(item));
    list.iter().position(|other| meaning(Some(other)) == wanted)
}

fn missing_from<'a>(list: &[Item], items: &'a [Item]) -> Vec<&'a Item> {
    let is_missing = |item: &&Item| position(list, item).is_none();
    items.iter().filter(is_missing).collect()
}

/// What makes a table in a list the same one, whichever names its own lists hold.
fn identity(item: &Item) -> Option<toml::Table> {
    let toml::Value::Table(mut table) = meaning(Some(item))? else {
        return None;
    };
    let has_skills = table.contains_key("skills");
    table.retain(|key, value| key == "files" || !(value.is_array() || key == "reason"));
    table.insert("skills".into(), has_skills.into());
    Some(table)
}

/// A copy without its place in the file that it came from.
fn unplaced(item: &Item) -> Item {
    fn clear(table: &mut Table) {
        table.set_position(None);
        for (_, item) in table.iter_mut() {
            *item = unplaced(item);
        }
    }
    let mut item = item.clone();
    match &mut item {
        Item::Table(table) => clear(table),
        Item::ArrayOfTables(tables) => tables.iter_mut().for_each(clear),
        _ => {}
    }
    item
}

fn decor(item: &Item) -> Option<&Decor> {
    let of_table = item.as_table().map(Table::decor);
    of_table.or_else(|| item.as_value().map(Value::decor))
}

fn decor_mut(item: &mut Item) -> Option<&mut Decor> {
    match item {
        Item::Table(table) => Some(table.decor_mut()),
        Item::Value(value) => Some(value.decor_mut()),
        _ => None,
    }
}

/// Takes the other side's comments, unless this side has changed them too.
fn follow_comments(ours: &mut Decor, base: Option<&Decor>, theirs: &Decor) {
    let comments = |decor: &Decor| {
        [decor.prefix(), decor.suffix()].map(|raw| {
            raw.and_then(|raw| raw.as_str())
                .unwrap_or("")
                .trim()
                .to_owned()
        })
    };
    let old = base.map(comments).unwrap_or_default();
    if comments(ours) == old && comments(theirs) != old {
        *ours = theirs.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, ours: &str, theirs: &str) -> (String, Vec<String>) {
        let [base, mut ours, theirs] =
            [base, ours, theirs].map(|it| ManifestText::new(it).unwrap());
        let clashes = ours.merge(&base, &theirs);
        (ours.render(), clashes)
    }

    fn entry(name: &str, keys: &str) -> String {
        format!("[skills.{name}]\nsource = 'o/r'\n{keys}\n")
    }

    #[test]
    fn entries_keys_lists_and_comments_come_from_both_sides() {
        let base = [entry("b", "exclude = 'x'\n"), entry("gone", "")].concat();
        let ours = [entry("b", "exclude = ['x', 'y']\n"), entry("d", "")].concat();
        let theirs = [
            entry("a", ""),
            "# why b\n".into(),
            entry("b", "exclude = 'z'\nhold = true\n"),
            entry("c", ""),
            entry("gone", ""),
        ];
        let (text, clashes) = merged(&base, &ours, &theirs.concat());
        let expected = [
            entry("a", ""),
            "# why b\n".into(),
            entry("b", "exclude = ['y', 'z']\nhold = true\n"),
            entry("c", ""),
            entry("d", ""),
        ];
        assert_eq!((text, clashes), (expected.concat(), Vec::new()));
    }

    #[test]
    fn a_rule_that_both_sides_extend_stays_one_rule() {
        let rule = |skills: &str, with: &str| {
            format!("[[replace]]\nskills = [{skills}]\nfind = 'npm'\nwith = '{with}'\n")
        };
        let base = rule("'a'", "pnpm");
        let (text, clashes) = merged(&base, &rule("'a', 'b'", "pnpm"), &rule("'a', 'c'", "pnpm"));
        assert_eq!((text, clashes), (rule("'a', 'b', 'c'", "pnpm"), Vec::new()));
        let (_, clashes) = merged(&base, &rule("'a'", "bun"), &rule("'a'", "yarn"));
        assert_eq!(clashes, ["replace"]);
    }

    #[test]
    fn two_values_for_one_key_clash() {
        let with = |value: &str| {
            entry(
                "a",
                &format!("ref = '{value}'\nfrontmatter = {{ tools = ['{value}'] }}\n"),
            )
        };
        let (_, clashes) = merged(&entry("a", ""), &with("x"), &with("y"));
        assert_eq!(clashes, ["skills.a.ref", "skills.a.frontmatter.tools"]);
    }

    #[test]
    fn removing_the_last_entry_spares_the_other_sides_new_one() {
        let both = [entry("a", ""), entry("b", "")].concat();
        for (ours, theirs) in [("", both.as_str()), (both.as_str(), "")] {
            let (text, clashes) = merged(&entry("a", ""), ours, theirs);
            assert_eq!((text.trim(), clashes), (entry("b", "").trim(), Vec::new()));
        }
    }
}
