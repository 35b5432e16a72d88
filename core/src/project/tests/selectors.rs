//! Which models a selector picks.

use std::process::Command;

use proptest::prelude::*;

use super::*;
use crate::project::select::{git_changes, select};

fn shop() -> Folder {
    Folder::new(&[
        ("external_models.yaml", "- name: raw.events"),
        ("models/cities.sql", "MODEL (name shop.cities, kind SEED (path 'cities.csv'))"),
        ("models/cities.csv", "id\n1\n"),
        ("models/orders.sql", "MODEL (name shop.orders, tags (Daily, core)); SELECT 1 FROM raw.events"),
        ("models/totals.sql", "MODEL (name shop.totals, tags daily); SELECT 1 FROM shop.orders, shop.cities"),
        ("models/report.sql", "MODEL (name lake.bi.report); SELECT 1 FROM shop.totals"),
    ])
}

fn selected(folder: &Folder, models: &[Arc<Model>], expression: &str) -> Result<String> {
    let changed =
        |branch: &str| Ok(vec![if branch == "main" { "models/cities.csv" } else { "models/totals.sql" }.into()]);
    let names = select(&[expression.to_owned()], models, folder.names(), &changed)?;
    Ok(names.iter().map(ObjectName::name).collect::<Vec<_>>().join(" "))
}

#[test]
fn selects_by_name_tag_type_and_change() {
    let folder = shop();
    let models = folder.models();
    for (expression, expected) in [
        ("Shop.Orders", "orders"),
        ("db.\"shop\".orders", "orders"),
        ("shop.*t*s", "cities totals"),
        ("db.shop.o*", "orders"),
        ("*report", "report"),
        ("+shop.orders", "events orders"),
        ("shop.orders+", "orders totals report"),
        ("+shop.orders+", "events orders totals report"),
        ("tag:DAI*", "orders totals"),
        ("tag:daily & ^tag:core", "totals"),
        ("raw.* | tag:daily & tag:core", "events orders"),
        ("^(shop.* | raw.*)", "report"),
        ("^+shop.totals", "report"),
        ("(tag:daily & ^tag:core)+", "totals report"),
        ("git:main", "cities"),
        ("git:feature/x-1+", "totals report"),
        ("resource_type:source | resource_type:seed", "events cities"),
    ] {
        assert_eq!(selected(&folder, &models, expression).unwrap(), expected, "{expression}");
    }
}

#[test]
fn a_selector_that_is_wrong_or_matches_nothing_is_an_error() {
    let folder = shop();
    let models = folder.models();
    for (expression, words) in [
        ("shop.ordrs+", "did you mean `shop.orders`?"),
        ("orders", "did you mean `shop.orders`?"),
        ("tag:dayly", "did you mean `Daily`?"),
        ("tags:daily", "did you mean `tag`?"),
        ("resource_type:modle", "did you mean `model`?"),
        ("raw.* & tag:core", "selects no model"),
        ("(shop.orders", "needs `)`"),
        ("shop.orders shop.totals", "at `shop.totals`"),
        ("", "needs a name"),
        (&"(".repeat(100_000), "nested"),
    ] {
        let error = selected(&folder, &models, expression).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn any_text_selects_something_or_is_an_error() {
    let folder = shop();
    let models = folder.models();
    proptest!(crate::testing::seeded(1000), |(expression in "([()&|^+*:.\" é]|tag:|shop){0,8}")| {
        prop_assert!(!selected(&folder, &models, &expression).is_ok_and(|names| names.is_empty()));
    });
}

#[test]
fn git_tells_committed_edited_and_new_files_of_the_project() {
    let folder = Folder::new(&[("shop/a.sql", ""), ("shop/b é.sql", ""), ("shop/same.sql", "")]);
    let git = |arguments: &str| {
        let identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"];
        let output = Command::new("git").current_dir(&folder.root).args(identity).args(arguments.split(' ')).output();
        assert!(output.unwrap().status.success(), "{arguments}");
    };
    ["init -b main", "add .", "commit -m one", "checkout -b work"].into_iter().for_each(git);
    folder.write("shop/a.sql", "committed");
    git("commit -am two");
    ["shop/b é.sql", "shop/new.sql", "outside.sql"].into_iter().for_each(|path| folder.write(path, "edited"));
    let project = folder.root.path().join("shop");
    assert_eq!(git_changes(&project, "main").unwrap(), ["a.sql", "b é.sql", "new.sql"]);
    assert!(git_changes(&project, "nowhere").unwrap_err().message().contains("`nowhere`"));
}
