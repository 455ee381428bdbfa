//! The part of the check that looks at tables. Each function returns the rows in doubt.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Three;
use super::blocks::{self, Block, LineKind};

/// Each run of rows. None is empty.
fn tables(text: &str) -> Vec<Vec<Block<'_>>> {
    let blocks = blocks::of_markdown(text);
    blocks
        .split(|block| block.kind != LineKind::Row)
        .filter(|rows| !rows.is_empty())
        .map(<[_]>::to_vec)
        .collect()
}

/// Rows with another number of cells than the row before.
pub(super) fn ragged_rows(text: &str) -> Vec<&str> {
    let cells = |row: &Block| row.text.matches('|').count() - row.text.matches("\\|").count();
    let tables = tables(text);
    let rows = tables.iter().flat_map(|rows| rows.windows(2));
    rows.filter(|pair| cells(&pair[0]) != cells(&pair[1]))
        .map(|pair| pair[1].text)
        .collect()
}

/// The first row of each table that has no head.
pub(super) fn headless_rows(text: &str) -> Vec<&str> {
    tables(text)
        .iter()
        .filter(|rows| !rows.iter().any(Block::is_table_rule))
        .map(|rows| rows[0].text)
        .collect()
}

/// Rows that one side wrote while the other put the table's columns in another order.
pub(super) fn rows_in_an_old_order<'a>(texts: Three<&'a str>, merged: &'a str) -> Vec<&'a str> {
    let heads = |rows: &[Block<'a>]| rows[0].text.split('|').map(str::trim).collect::<Vec<_>>();
    let mut orders: HashMap<BTreeSet<&str>, HashSet<Vec<&str>>> = HashMap::new();
    for rows in tables(texts.base) {
        orders
            .entry(heads(&rows).into_iter().collect())
            .or_default()
            .insert(heads(&rows));
    }
    let sides = [texts.ours, texts.theirs]
        .map(|side| tables(side).into_iter().flatten().collect::<HashSet<_>>());
    let mut found = Vec::new();
    for rows in tables(merged) {
        let order = heads(&rows);
        if orders
            .get(&order.iter().copied().collect())
            .is_some_and(|known| !known.contains(&order))
        {
            let reordered_by = |side: &&HashSet<Block>| side.contains(&rows[0]);
            let is_foreign = |row: &&Block| {
                !sides
                    .iter()
                    .filter(reordered_by)
                    .any(|side| side.contains(row))
            };
            found.extend(rows.iter().filter(is_foreign).map(|row| row.text));
        }
    }
    found
}
