//! The pages that the browsers are given. They are written once for all of them.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{BY_DAY, Project};

pub(super) const HOSTILE: &str = "</script><!--<script><img src=x onerror=alert(1)>&amp; 50%/#";
pub(super) const HOSTILE_MODEL: &str = "city.<b>/%";
pub(super) const LONG_COLUMN: &str = "condition_occurrence_source_concept_identifier";
/// Between them they are filtered, joined, grouped, and read by a model that is not traced.
const TRACED: [&str; 4] = ["city.report.total", "city.trips.zone", "src.trips.day", "src.words.word"];

pub(super) struct Pages {
    /// `with_trips` and some more models, after a run in which one failed.
    pub(super) catalogue: String,
    /// What `sqlweir lineage` says of some of its columns.
    pub(super) lineages: Vec<Lineage>,
    /// Only `city.fares+`, with `--static`.
    pub(super) selection: String,
    /// With a plan after which `city.fares` was edited again.
    pub(super) plan: String,
    /// 4,000 models in 8 layers. `city.hub` also reads one model of each layer.
    pub(super) large: String,
}

pub(super) struct Lineage {
    pub(super) column: &'static str,
    pub(super) is_upstream: bool,
    pub(super) direct: Vec<String>,
    pub(super) indirect: Vec<String>,
}

pub(super) static PAGES: LazyLock<Pages> = LazyLock::new(|| {
    let project = &mut town();
    let lineages = TRACED.iter().flat_map(|column| [(*column, true), (*column, false)]);
    Pages {
        lineages: lineages.map(|(column, is_upstream)| lineage(project, column, is_upstream)).collect(),
        catalogue: page(project, &[]),
        selection: page(project, &["--static", "--select-model", "city.fares+"]),
        plan: outdated_plan(project),
        large: large(),
    }
});

fn page(project: &mut Project, arguments: &[&str]) -> String {
    project.succeeds(&[&["dag", "out/page.html"], arguments].concat()).says(&["page.html"]);
    fs::read_to_string(project.path("out/page.html")).unwrap()
}

fn town() -> Project {
    let mut project = Project::duckdb();
    project.with_trips().execute(&["CREATE TABLE src.words AS SELECT 1 AS zone, '1' AS word"]);
    let about = "owner dispatch, cron '0 5 * * *', cron_tz 'Europe/London', description 'One row for each journey.'";
    let audits = "audits (not_null(columns := (id)), unique_values_non_blocking(columns := (zone)))";
    let kind = BY_DAY.replace("day)", "day, lookback 1)");
    project.edit("trips", BY_DAY, &format!("{kind}, {about}, {audits}, column_descriptions (fare = 'In doubloons')"));
    project.model("copy", "kind VIEW", "SELECT * FROM src.words");
    let join = "SELECT b.total, c.word FROM city.board AS b JOIN city.copy AS c ON c.zone = b.zone";
    project.model("report", "kind VIEW", join);

    let columns: Vec<_> = (0..60).map(|n| format!("id AS {LONG_COLUMN}_{n}")).collect();
    let audits: Vec<_> = (0..12).map(|n| format!("not_null(columns := ({LONG_COLUMN}_{n}))")).collect();
    let described = format!("column_descriptions ({LONG_COLUMN}_0 = '{}')", "A long description. ".repeat(20));
    let properties = format!("kind FULL, {described}, audits ({})", audits.join(", "));
    project.model("wide", &properties, &format!("SELECT\n{}\nFROM city.trips", columns.join(",\n")));

    let about = format!("description '{HOSTILE}', owner '{HOSTILE}', tags ('{HOSTILE}')");
    let query = format!("SELECT CAST(word AS INT) AS \"{HOSTILE}\" /* {HOSTILE} */\nFROM src.words");
    project.write("models/odd.sql", format!("MODEL (name city.\"<b>/%\", kind FULL, {about});\n{query}"));
    project.plan(&[]);
    project.execute(&[&format!("UPDATE src.words SET word = '{HOSTILE}'")]);
    project.wait_days(1);
    project.fails(&["run"]);

    let test = json!({"model": "city.trips", "description": HOSTILE, "outputs": {"query": []}});
    project.write("tests/test_trips.yaml", json!({"test_no_trips": test}).to_string());
    project
}

fn lineage(project: &mut Project, column: &'static str, is_upstream: bool) -> Lineage {
    let direction = if is_upstream { "--upstream" } else { "--downstream" };
    let mut reached = |flags: &[&str]| -> BTreeSet<String> {
        let output = project.succeeds(&[&["lineage", column, direction, "--output", "json"], flags].concat());
        let document: Value = serde_json::from_str(&output.stdout).unwrap();
        // Upstream, the page names the columns that decide a model's rows, and not those rows themselves.
        let is_listed = |node: &&Value| !(is_upstream && node["rows"] == true);
        let name = |node: &Value| {
            let parts: Vec<_> = [&node["model"], &node["column"]].into_iter().filter_map(Value::as_str).collect();
            parts.join(".") + if node["rows"] == true { " " } else { "" }
        };
        document["result"]["nodes"].as_array().unwrap()[1..].iter().filter(is_listed).map(name).collect()
    };
    let direct = reached(&["--values-only"]);
    // The space kept a model's rows apart from the whole model.
    let indirect = reached(&[]).difference(&direct).map(|name| name.trim_end().to_owned()).collect();
    Lineage { column, is_upstream, direct: direct.into_iter().collect(), indirect }
}

fn outdated_plan(project: &mut Project) -> String {
    fs::remove_dir_all(project.path("tests")).unwrap();
    project.remove("odd");
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS seats,");
    project.edit("fares", "SUM(fare)", "SUM(fare) + 1");
    project.model("new", "kind FULL", "SELECT 2 AS a");
    project.succeeds(&["plan", "--out", "plan.json"]);
    project.edit("fares", "+ 1", "+ 2");
    page(project, &["--plan", "plan.json"])
}

fn large() -> String {
    const LAYER: usize = 500;
    let project = &mut Project::duckdb();
    for n in 1..8 * LAYER {
        let from = if n <= LAYER { "src.rows".into() } else { format!("city.m{}", n - LAYER) };
        let properties = format!("kind FULL, description '{HOSTILE} number{n}'");
        project.model(&format!("m{n}"), &properties, &format!("SELECT id, id AS only_{n} FROM {from}"));
    }
    let parents: Vec<_> = (0..8).map(|layer| format!("SELECT id FROM city.m{}", layer * (LAYER + 50) + 1)).collect();
    project.model("hub", "kind FULL", &parents.join(" UNION ALL "));
    page(project, &["--static"])
}
