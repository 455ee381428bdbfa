//! Changes the manifest's text, keeping the user's comments, order and line endings.

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::Entry;
use crate::base::text;
use crate::content::rules::Replace;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct ManifestText {
    original: String,
    /// The comments on top that a blank line sets apart. They stay there, whatever comes first.
    pub(super) heading: String,
    pub(super) document: DocumentMut,
}

impl ManifestText {
    pub fn new(original: &str) -> Result<Self> {
        let whole = text::to_lf(text::without_bom(original));
        let (heading, body) = split_heading(&whole);
        // The blank line goes along with the first table, for when another is put before that.
        let gap = if body.is_empty() { "" } else { "\n" };
        let document = format!("{gap}{body}").parse();
        let document =
            document.map_err(|error: toml_edit::TomlError| Error::failed(error.message()))?;
        Ok(Self {
            original: original.to_owned(),
            heading: heading.to_owned(),
            document,
        })
    }

    pub fn render(&self) -> String {
        let body = self.document.to_string();
        let body = body.trim_start_matches('\n');
        let last_line = self.heading.lines().last().unwrap_or_default();
        let whole = if body.is_empty() || last_line.trim().is_empty() {
            format!("{}{body}", self.heading)
        } else {
            format!("{}\n\n{body}", self.heading.trim_end())
        };
        let bom = if self.original.starts_with(text::BOM) {
            "\u{feff}"
        } else {
            ""
        };
        let original = text::without_bom(&self.original);
        format!("{bom}{}", text::with_endings_of(&whole, original))
    }

    pub fn add_entry(&mut self, name: &str, entry: &Entry) -> Result<()> {
        let fields = to_value(entry)?
            .as_inline_table()
            .cloned()
            .unwrap_or_default();
        self.table(&["skills"])?
            .insert(name, Item::Table(fields.into_table()));
        self.order_new_entries();
        Ok(())
    }

    /// Puts each new entry after the one whose name comes before it, so that two people's new
    /// entries seldom meet in git. A table that was read from the file keeps its position.
    pub(super) fn order_new_entries(&mut self) {
        let Some(skills) = self.document.get_mut("skills").and_then(Item::as_table_mut) else {
            return;
        };
        skills.sort_values_by(|a_name, a, b_name, b| match (a.is_table(), b.is_table()) {
            (true, true) => a_name.get().cmp(b_name.get()),
            (a_is_table, b_is_table) => a_is_table.cmp(&b_is_table),
        });
        // An entry that comes first of all takes the position of the `skills` table.
        let tables = skills.iter().filter_map(|(_, item)| item.as_table());
        let first = tables.filter_map(Table::position).min();
        if skills.is_implicit() {
            skills.set_position(first);
        }
    }

    /// Makes a replace rule apply to these entries: in the table that has the rule, or in a new one.
    pub fn add_replace(&mut self, rule: &Replace, names: &[&str], reason: &str) -> Result<()> {
        let mut fields = to_value(rule)?
            .as_inline_table()
            .cloned()
            .unwrap_or_default()
            .into_table();
        fields.entry("with").or_insert(toml_edit::value(""));
        let tables = self.document.entry("replace").or_insert(toml_edit::array());
        if let Ok(converted) = tables.clone().into_array_of_tables() {
            *tables = Item::ArrayOfTables(converted);
        }
        let tables = tables
            .as_array_of_tables_mut()
            .ok_or_else(|| Error::failed("`replace` is not a list of tables"))?;
        let spelled = |table: &Table, key| Some(table.get(key)?.to_string().trim().to_owned());
        let is_same = |table: &&mut Table| {
            let keys = ["find", "with", "regex", "files"];
            keys.into_iter()
                .all(|key| spelled(table, key) == spelled(&fields, key))
        };
        let listed = tables
            .iter_mut()
            .filter(is_same)
            .find_map(|it| it.get_mut("skills")?.as_array_mut());
        if let Some(listed) = listed {
            listed.extend(names.iter().copied());
            return Ok(());
        }
        let mut table = Table::new();
        table.insert("skills", Item::Value(to_value(&names)?));
        table.extend(fields);
        table.insert("reason", toml_edit::value(reason));
        tables.push(table);
        Ok(())
    }

    /// Also takes the name out of rules, and drops a rule that applied to nothing else.
    pub fn remove_entry(&mut self, name: &str) -> Result<()> {
        let removed = self.table(&["skills"])?.remove(name);
        if let Some(Item::Table(table)) = removed {
            self.keep_heading(&table);
        }
        if let Some(rules) = self
            .document
            .get_mut("replace")
            .and_then(Item::as_array_of_tables_mut)
        {
            let is_name = |value: &Value| value.as_str() == Some(name);
            rules.retain(|rule| {
                !rule
                    .get("skills")
                    .and_then(Item::as_array)
                    .is_some_and(|names| names.len() == 1 && names.iter().all(is_name))
            });
            for names in rules
                .iter_mut()
                .filter_map(|rule| rule.get_mut("skills")?.as_array_mut())
            {
                if names.iter().any(is_name) {
                    names.retain(|value| !is_name(value));
                    names.fmt();
                }
            }
        }
        Ok(())
    }

    /// Sets the key at the end of `keys`, such as `["skills", "tidy", "frontmatter", "model"]`.
    pub fn set(&mut self, keys: &[&str], value: &impl Serialize) -> Result<()> {
        let Some((key, tables)) = keys.split_last() else {
            return Ok(());
        };
        let mut value = to_value(value)?;
        let table = self.table(tables)?;
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => {
                table.insert(key, Item::Value(value));
                let is_bare = |(key, item): (&str, &Item)| {
                    let above = table
                        .key(key)
                        .and_then(|it| it.leaf_decor().prefix()?.as_str());
                    !above.is_some_and(|it| it.contains('#'))
                        && item.as_value().is_some_and(has_no_comment)
                };
                if tables.len() > 2 && table.iter().all(is_bare) {
                    table.fmt();
                }
            }
        }
        Ok(())
    }

    /// Adds a comment above the line that holds the key at the end of `keys`.
    pub fn comment(&mut self, keys: &[&str], comment: &str) {
        let words = comment.split(|c: char| c.is_whitespace() || c.is_control());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let line = format!("# {}\n", words.join(" "));
        let mut table = self.document.as_table_mut();
        for name in keys {
            let Some((mut key, item)) = table.get_key_value_mut(name) else {
                return;
            };
            if let Item::Table(inner) = item {
                table = inner;
                continue;
            }
            let above = key.leaf_decor().prefix().and_then(|it| it.as_str());
            let above = above.unwrap_or_default().to_owned();
            if !words.is_empty() && !above.contains(&line) {
                key.leaf_decor_mut().set_prefix(above + &line);
            }
            return;
        }
    }

    pub fn unset(&mut self, keys: &[&str]) -> Result<()> {
        let Some((key, tables)) = keys.split_last() else {
            return Ok(());
        };
        let table = self.table(tables)?;
        table.remove(key);
        if table.is_empty() {
            self.unset(tables)
        } else {
            Ok(())
        }
    }

    /// Takes back the change from `before` to `after`, key by key, leaving later changes in place.
    pub fn revert(&mut self, before: &Self, after: &Self) {
        revert_table(
            self.document.as_table_mut(),
            before.document.as_table(),
            after.document.as_table(),
        );
    }

    fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, key) in keys.iter().enumerate() {
            let mut section = Table::new();
            section.set_implicit(true);
            let new = if depth < 2 {
                Item::Table(section)
            } else {
                Item::Value(toml_edit::InlineTable::new().into())
            };
            let item = table.entry(key).or_insert(new);
            table = item
                .as_table_like_mut()
                .ok_or_else(|| Error::failed(format!("`{key}` is not a table")))?;
        }
        Ok(table)
    }

    /// Comments that a blank line sets apart from a removed entry were not about it.
    fn keep_heading(&mut self, removed: &Table) {
        let above = removed
            .decor()
            .prefix()
            .and_then(|prefix| prefix.as_str())
            .unwrap_or_default();
        let Some((heading, _)) = above
            .rsplit_once("\n\n")
            .filter(|(heading, _)| heading.contains('#'))
        else {
            return;
        };
        let tables = self
            .document
            .get_mut("skills")
            .and_then(Item::as_table_mut)
            .into_iter()
            .flat_map(|skills| skills.iter_mut());
        let next = tables
            .filter_map(|(_, item)| item.as_table_mut())
            .find(|table| table.position() > removed.position());
        match next {
            Some(table) => {
                let own = table
                    .decor()
                    .prefix()
                    .and_then(|prefix| prefix.as_str())
                    .unwrap_or("\n")
                    .to_owned();
                table.decor_mut().set_prefix(format!("{heading}\n{own}"));
            }
            None => {
                let trailing = self
                    .document
                    .trailing()
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
                self.document.set_trailing(format!("{heading}\n{trailing}"));
            }
        }
    }
}

/// A text of comments alone is all heading.
fn split_heading(text: &str) -> (&str, &str) {
    let mut end = 0;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        offset += line.len();
        if line.trim().is_empty() {
            end = offset;
        } else if !line.trim_start().starts_with('#') {
            return text.split_at(end);
        }
    }
    (text, "")
}

/// An item without its comments and layout.
pub(super) fn meaning(item: Option<&Item>) -> Option<toml::Value> {
    let value = item?.clone().into_value().ok()?;
    toml::Value::deserialize(serde::de::IntoDeserializer::into_deserializer(value)).ok()
}

fn revert_table(now: &mut dyn TableLike, before: &dyn TableLike, after: &dyn TableLike) {
    let empty = Table::new();
    for (key, _) in before.iter().chain(after.iter()) {
        let (old, new) = (before.get(key), after.get(key));
        if meaning(old) == meaning(new) {
            continue;
        }
        let is_untouched = meaning(now.get(key)) == meaning(new);
        let is_entry = new
            .and_then(Item::as_table_like)
            .is_some_and(|table| table.contains_key("source"));
        match (now.get_mut(key).and_then(Item::as_table_like_mut), old) {
            (Some(inner), _) if old.is_some() || !(is_untouched || is_entry) => {
                let [old, new] =
                    [old, new].map(|item| item.and_then(Item::as_table_like).unwrap_or(&empty));
                revert_table(inner, old, new);
            }
            (_, Some(old)) if is_untouched => {
                now.insert(key, old.clone());
            }
            (_, None) if is_untouched => {
                now.remove(key);
            }
            _ => {}
        }
    }
}

fn has_no_comment(value: &Value) -> bool {
    !value.to_string().contains('#')
}

fn to_value(value: &impl Serialize) -> Result<Value> {
    value
        .serialize(toml_edit::ser::ValueSerializer::new())
        .map_err(|error| Error::failed(format!("TOML cannot hold this value: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_entries_go_in_order_below_the_heading() {
        let table = |name: &str| format!("[skills.{name}]\nsource = \"o/r\"\n");
        let rule = "[[replace]]\nfind = 'x'\nwith = 'y'\n";
        let original = format!(
            "# Ours\n\n# about b\n{}\n{}\n{rule}",
            table("b"),
            table("d")
        );
        let mut text = ManifestText::new(&original).unwrap();
        assert_eq!(text.render(), original);
        let entry = Entry::new(crate::model::source::Source::parse("o/r").unwrap());
        for name in ["e", "a", "c"] {
            text.add_entry(name, &entry).unwrap();
        }
        let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(table);
        let expected = format!("# Ours\n\n{a}\n# about b\n{b}\n{c}\n{d}\n{e}\n{rule}");
        assert_eq!(text.render(), expected);
    }

    #[test]
    fn comments_and_line_endings_survive_edits() {
        let original = "\u{feff}# Mine\r\n\r\n# about a\r\n[skills.a]\r\nsource = 'o/r'\r\n\r\n[skills.b]\r\nsource = 'o/r' # why\r\n";
        let mut text = ManifestText::new(original).unwrap();
        text.remove_entry("a").unwrap();
        text.set(&["skills", "b", "source"], &"o/s").unwrap();
        text.set(&["skills", "b", "frontmatter", "x"], &true)
            .unwrap();
        text.set(&["skills", "b", "frontmatter", "y"], &1).unwrap();
        let expected = "\u{feff}# Mine\r\n\r\n[skills.b]\r\nsource = \"o/s\" # why\r\nfrontmatter = { x = true, y = 1 }\r\n";
        assert_eq!(text.render(), expected);
    }
}
