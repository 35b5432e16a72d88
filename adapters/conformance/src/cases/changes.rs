//! Where only a single statement is atomic: replacements, and the tickets by which a change is made exactly once.

use sqlweir_core::adapter::{Operation, Replace, Storage};
use sqlweir_core::{ErrorKind, ObjectName};

use super::{ITEMS, OTHER_ITEMS, cases};
use crate::outcome::{Outcome, ensure, fails_as, needs, same};
use crate::scratch::{Item, Scratch};

cases![
    tickets,
    create_filled,
    replace_all,
    replace_by_filter,
    replace_what_seems_vacant,
    replace_by_key,
    failed_replacement
];

fn tickets(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", ITEMS)?;
    let append = scratch.insert(&table, OTHER_ITEMS);
    let mut writer = scratch.connect()?;
    let finished = writer.prepare_change(&append)?;
    scratch.holds(&table, ITEMS)?;
    writer.run_prepared()?;
    ensure(scratch.session()?.settle_change(&table, &finished)?, "a change that was made counts as not made")?;

    let stalled = writer.prepare_change(&append)?;
    ensure(!scratch.session()?.settle_change(&table, &stalled)?, "a change that never started counts as made")?;
    ensure(writer.run_prepared().is_err(), "a change ran after it was settled")?;
    scratch.holds(&table, &[ITEMS, OTHER_ITEMS].concat())
}

fn create_filled(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let plain = scratch.table("plain", &[])?;
    let columns = scratch.columns_of(&plain)?;
    let name = plain.schema().object(&scratch.name("filled"));
    let [first, second] = [ITEMS, OTHER_ITEMS].map(|items| Operation::CreateFilled {
        name: name.clone(),
        columns: columns.clone(),
        query: scratch.items_query(items),
        storage: Storage::default(),
    });
    scratch.session()?.change_rows(&first)?;
    same("the columns of a table that was created with its rows", scratch.columns_of(&name)?, columns)?;
    fails_as(ErrorKind::Warehouse, "creating a table that exists", scratch.session()?.change_rows(&second))?;
    scratch.holds(&name, ITEMS)
}

fn replacement(scratch: &Scratch, table: &ObjectName, items: &[Item]) -> Replace {
    Replace::new(table.clone(), scratch.item_names(), scratch.items_query(items))
}

fn publish(scratch: &mut Scratch, replace: Replace, expected: &[Item]) -> Outcome {
    let table = replace.table.clone();
    let session = scratch.session()?;
    let ticket = session.prepare_change(&Operation::Replace(replace))?;
    session.run_prepared()?;
    ensure(session.settle_change(&table, &ticket)?, "a replacement that was made counts as not made")?;
    scratch.holds(&table, expected)
}

fn replace_all(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", ITEMS)?;
    let columns = scratch.columns_of(&table)?;
    publish(scratch, replacement(scratch, &table, OTHER_ITEMS), OTHER_ITEMS)?;
    same("the columns after a replacement", scratch.columns_of(&table)?, columns)
}

fn replace_by_filter(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", ITEMS)?;
    let mut replace = replacement(scratch, &table, OTHER_ITEMS);
    replace.filter = Some(format!("{} > 2", scratch.quoted("id")));
    for _twice in 0..2 {
        publish(scratch, replace.clone(), &[ITEMS, OTHER_ITEMS].concat())?;
    }
    replace.query = format!("SELECT * FROM ({}) AS {} WHERE 1 = 0", replace.query, scratch.quoted("none"));
    publish(scratch, replace, ITEMS)
}

fn replace_what_seems_vacant(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", ITEMS)?;
    let mut replace = replacement(scratch, &table, OTHER_ITEMS);
    replace.filter = Some(format!("{} > 2", scratch.quoted("id")));
    replace.seems_vacant = true;
    let all = [ITEMS, OTHER_ITEMS].concat();
    publish(scratch, replace.clone(), &all)?;
    let session = scratch.session()?;
    session.prepare_change(&Operation::Replace(replace))?;
    if let outcome @ Err(_) = session.run_prepared() {
        fails_as(ErrorKind::Contention, "a replacement that finds rows where it expected none", outcome)?;
    }
    scratch.holds(&table, &all)
}

fn replace_by_key(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", &[(1, "a"), (2, "a"), (3, "a"), (4, "b"), (5, "")])?;
    let mut replace = replacement(scratch, &table, &[(6, "a"), (7, "a"), (8, ""), (9, "c")]);
    replace.keys = vec![format!("NULLIF({}, '')", scratch.quoted("label"))];
    replace.filter = Some(format!("{} > 1", scratch.quoted("id")));
    publish(scratch, replace, &[(1, "a"), (4, "b"), (6, "a"), (7, "a"), (8, ""), (9, "c")])
}

fn failed_replacement(scratch: &mut Scratch) -> Outcome {
    needs!(scratch, single_statement_commits);
    let table = scratch.table("items", ITEMS)?;
    let label = scratch.quoted("label");
    let integer = scratch.dialect.types.integer.clone();
    let query = format!("SELECT CAST({label} AS {integer}), {label} FROM {}", scratch.sql(&table)?);
    let mut replace = Replace::new(table.clone(), scratch.item_names(), query);
    for filter in [None, Some(format!("{} > 0", scratch.quoted("id")))] {
        replace.filter = filter;
        let session = scratch.session()?;
        session.prepare_change(&Operation::Replace(replace.clone()))?;
        fails_as(ErrorKind::Warehouse, "a replacement whose query fails", session.run_prepared())?;
        scratch.holds(&table, ITEMS)?;
    }
    Ok(())
}
