//! Several projects that share a state.

use crate::support::Project;

const BOTH: [&str; 4] = ["-p", "rides", "-p", "money"];
const RIDES: [&str; 2] = ["-p", "rides"];
const MONEY: [&str; 2] = ["-p", "money"];

fn configure(project: &Project, folder: &str, extra: &str) {
    project.configure(extra);
    let config = std::fs::read_to_string(project.path("config.yaml")).unwrap();
    project.write(&format!("{folder}/config.yaml"), config.replace("town.duckdb", "../town.duckdb"));
}

fn relocate(project: &Project, model: &str, from: &str, to: &str) {
    let file = project.path(&format!("{from}/models/{model}.sql"));
    project.write(&format!("{to}/models/{model}.sql"), std::fs::read(&file).unwrap());
    std::fs::remove_file(file).unwrap();
}

/// `rides` has the trips, and `money` has what reads them.
pub(crate) fn split(project: &mut Project) {
    project.with_trips();
    for (model, folder) in [("trips", "rides"), ("fares", "money"), ("board", "money")] {
        relocate(project, model, ".", folder);
        configure(project, folder, &format!("project: {folder}"));
    }
}

fn double_fares(project: &Project) {
    project.replace("rides/models/trips.sql", "zone, fare,", "zone, 2 * fare AS fare,");
}

fn with<'a>(paths: &[&'a str], more: &[&'a str]) -> Vec<&'a str> {
    [more, paths].concat()
}

on_each_engine! {
    fn one_project_rebuilds_runs_restates_and_undoes_the_others_models(project) {
        split(project);
        project.plan(&BOTH);
        project.plan(&RIDES).says(&["No changes"]);
        project.plan(&MONEY).says(&["No changes"]);
        double_fares(project);
        project.succeeds(&with(&RIDES, &["plan", "--out", "saved.plan"]));
        project.succeeds(&with(&RIDES, &["apply", "saved.plan"]));
        assert_eq!(project.board("city"), ["40", "80"]);
        project.plan(&BOTH).says(&["No changes"]);

        project.succeeds(&with(&RIDES, &["undo", "--auto-apply"]));
        assert_eq!(project.board("city"), ["20", "40"]);
        project.wait_days(1);
        project.run(&MONEY);
        assert_eq!(project.board("city"), ["60", "40"]);
        project.execute(&["UPDATE src.trips SET fare = 11 WHERE id = 1"]);
        project.plan(&with(&MONEY, &["--restate-model", "city.trips"]));
        assert_eq!(project.board("city"), ["60", "41"]);
    }
}

#[test]
fn a_dev_environment_keeps_a_projects_changes_and_otherwise_follows_prod() {
    let project = &mut Project::duckdb();
    split(project);
    project.plan(&BOTH);
    double_fares(project);
    project.plan(&with(&RIDES, &["dev"]));
    project.replace("money/models/fares.sql", "SUM(fare)", "SUM(fare) + 1");
    project.plan(&MONEY);
    project.plan(&with(&RIDES, &["dev"]));
    assert_eq!(project.board("city__dev"), ["41", "81"]);

    project.replace("money/models/fares.sql", "+ 1", "+ 2");
    project.plan(&with(&MONEY, &["dev"]));
    assert_eq!(project.board("city__dev"), ["42", "82"]);
    assert_eq!(project.board("city"), ["21", "41"]);
}

#[test]
fn a_model_moves_and_a_project_gets_a_name_without_a_rebuild() {
    let project = &mut Project::duckdb();
    split(project);
    relocate(project, "fares", "money", "rides");
    configure(project, "rides", "");
    let first = project.plan(&RIDES).tick;
    project.plan(&MONEY);
    project.plan(&RIDES).says(&["No changes"]);
    configure(project, "rides", "project: rides");
    project.plan(&RIDES);

    project.write("money/models/fares.sql", std::fs::read(project.path("rides/models/fares.sql")).unwrap());
    project.plan_fails(&BOTH).says(&["money/models/fares.sql", "already defined at rides/models/fares.sql"]);
    project.plan(&MONEY).says(&["takes city.fares over from the project `rides`"]);
    std::fs::remove_file(project.path("rides/models/fares.sql")).unwrap();
    project.plan(&RIDES).says(&["No changes"]);
    assert_eq!(project.ticks("city.fares"), [first]);

    std::fs::remove_file(project.path("rides/models/trips.sql")).unwrap();
    project.plan_fails(&RIDES).says(&["city.fares reads city.trips, which this plan removes"]);
}

#[test]
fn the_statements_of_an_absent_project_run_and_its_secrets_are_not_stored() {
    let project = &mut Project::duckdb();
    split(project);
    project.execute(&["CREATE TABLE src.log (said TEXT)"]);
    let statement = "INSERT INTO src.log VALUES (@word || '{{ env_var(\"MONEY_TOKEN\") }}')";
    configure(project, "money", &format!("project: money\nvariables: {{word: paid}}\nafter_all:\n  - {statement}"));
    project.variables.push(("MONEY_TOKEN", "s3cr3t-value".into()));
    project.plan(&BOTH);
    let history = project.rows("SELECT * FROM sqlweir.sqlweir_history").concat();
    assert!(history.contains("src.log") && !history.contains("s3cr3t"), "{history}");

    double_fares(project);
    project.variables.clear();
    project.plan_fails(&RIDES).says(&["the project `money`", "needs the environment variable `MONEY_TOKEN`"]);
    project.variables.push(("MONEY_TOKEN", "another-value".into()));
    project.plan(&RIDES);
    assert_eq!(project.rows("SELECT said FROM src.log ORDER BY 1"), ["paidanother-value", "paids3cr3t-value"]);
}

#[test]
fn a_seed_of_an_absent_project_is_read_and_cannot_be_loaded() {
    let project = &mut Project::duckdb();
    split(project);
    project.write("money/seeds/rates.csv", "rate\n3\n");
    project.write("money/models/rates.sql", "MODEL (name city.rates, kind SEED (path '../seeds/rates.csv'));");
    project.write("rides/seeds/rates.csv", "rate\n4\n");
    project.plan(&BOTH);
    project.write("rides/models/rated.sql", "MODEL (name city.rated, kind FULL); SELECT rate FROM city.rates");
    project.plan(&RIDES);
    assert_eq!(project.rows("SELECT rate FROM city.rated"), ["3"]);

    let table = project.succeeds(&with(&RIDES, &["table_name", "city.rates"])).stdout;
    project.execute(&[&format!("DROP TABLE {table}")]);
    project.plan_fails(&RIDES).says(&["city.rates", "seeds/rates.csv, which is in the project `money`"]);
    project.plan(&BOTH);
}

#[test]
fn each_project_has_its_own_variables_rules_and_tests_and_sees_the_others_models() {
    let project = &mut Project::duckdb();
    split(project);
    let linter = "linter: {enabled: true, rules: [nomissingexternalmodels], warn_rules: [noselectstar]}";
    configure(project, "rides", "project: rides\nvariables: {n: 1}");
    configure(project, "money", &format!("project: money\nvariables: {{n: 2}}\n{linter}"));
    project.write("rides/models/one.sql", "MODEL (name city.one, kind EMBEDDED); SELECT @n AS n");
    project.write("money/models/two.sql", "MODEL (name city.two); SELECT *, @n AS m FROM city.one");
    project.write("money/tests/test_two.yaml", "two: {model: city.two, outputs: {query: [{n: 1, m: 2}]}}");
    project.replace("money/models/fares.sql", &format!(", {}", crate::support::TICK), "");
    project.plan(&BOTH).says(&["money/models/two.sql", "noselectstar"]);
    assert_eq!(project.rows("SELECT * FROM city.two"), ["1|2"]);

    project.succeeds(&with(&MONEY, &["lint"]));
    project.succeeds(&with(&MONEY, &["render", "city.two"])).says(&["SELECT 1 AS n"]);
    project.succeeds(&with(&MONEY, &["test"])).says(&["1 unit test passed"]);
    project.succeeds(&with(&BOTH, &["test", "money/tests/test_two.yaml"])).says(&["1 unit test passed"]);
    project.succeeds(&with(&RIDES, &["lineage", "city.board"])).says(&["city.trips"]);
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn the_python_of_an_absent_project_does_not_read_another_projects_files() {
    let project = &mut Project::duckdb();
    split(project);
    project.variables.push(("SQLWEIR_PYTHON", crate::python::interpreter()));
    let code = "import pathlib\nfrom sqlmesh import macro\n\n@macro()\ndef rate(evaluator):\n    \
                try:\n        return pathlib.Path('rate.txt').read_text()\n    except Exception:\n        return '1'\n";
    project.write("money/macros/rate.py", code);
    project.write("money/models/rate.sql", "MODEL (name city.rate, kind FULL); SELECT @rate() AS rate");
    project.write("money/rate.txt", "3");
    project.write("rides/rate.txt", "4");
    project.plan(&BOTH);
    project.wait_days(1);
    project.fails(&with(&RIDES, &["run"])).says(&["reads `rate.txt`", "its project `money`", "`-p`"]);
    project.run(&BOTH);
    assert_eq!(project.rows("SELECT rate FROM city.rate"), ["3"]);
}

#[test]
fn a_command_says_when_it_cannot_see_the_other_projects() {
    let project = &mut Project::duckdb();
    split(project);
    let render = with(&MONEY, &["render", "city.fares"]);
    assert_eq!(project.succeeds(&render).stderr, "");
    project.plan(&BOTH);
    project.execute(&["UPDATE sqlweir.sqlweir_history SET body = '{'"]);
    project.succeeds(&with(&MONEY, &["lineage", "city.board"])).says(&["the models of other projects are left out"]);
}

#[test]
fn a_project_of_nothing_but_statements_is_kept_and_a_renamed_one_is_not() {
    let project = &mut Project::duckdb();
    split(project);
    project.execute(&["CREATE TABLE src.log (said TEXT)"]);
    let settings =
        |name: &str, said: &str| format!("project: {name}\nafter_all: [INSERT INTO src.log VALUES ('{said}')]");
    configure(project, "platform", &settings("platform", "granted"));
    configure(project, "money", &settings("money", "paid"));
    std::fs::create_dir(project.path("platform/models")).unwrap();
    project.plan(&with(&["-p", "platform"], &BOTH));
    project.plan(&RIDES).says(&["No changes"]);
    configure(project, "money", &settings("finance", "paid"));
    project.plan(&MONEY);
    project.execute(&["DELETE FROM src.log"]);
    project.wait_days(1);
    project.run(&RIDES);
    assert_eq!(project.rows("SELECT said FROM src.log ORDER BY 1"), ["granted", "paid"]);
}

#[test]
fn a_model_belongs_to_its_folders_project_whatever_it_says() {
    let project = &mut Project::duckdb();
    split(project);
    project.write("money/models/stray.sql", "MODEL (name city.stray, kind FULL, project rides); SELECT 1 AS n");
    project.plan(&BOTH);
    project.plan(&RIDES).says(&["No changes"]);
    std::fs::remove_file(project.path("money/models/stray.sql")).unwrap();
    project.plan(&MONEY);
    assert_eq!(project.relations("city"), ["board", "fares", "trips"]);
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn a_file_or_a_variable_that_only_another_project_has_gets_a_warning() {
    let project = &mut Project::duckdb();
    split(project);
    project.variables.push(("SQLWEIR_PYTHON", crate::python::interpreter()));
    let code = "import os\nfrom sqlmesh import macro\n\n@macro()\ndef tax(evaluator):\n    \
                return os.environ.get('MONEY_TAX', '0')\n";
    project.write("money/macros/tax.py", code);
    project.write("money/.env", "MONEY_TAX=2");
    let query = "SELECT rate + @tax() AS rate FROM read_csv('rates.csv')";
    project.write("money/models/rate.sql", format!("MODEL (name city.rate, kind FULL); {query}"));
    ["money", "rides"].iter().for_each(|folder| project.write(&format!("{folder}/rates.csv"), "rate\n3\n"));
    project.plan(&BOTH).says(&["`rates.csv` is looked for in the first project"]);
    project.wait_days(1);
    project.run(&RIDES).says(&["city.rate", "`rates.csv` is looked for", "`MONEY_TAX`, which is not set"]);
    project.wait_days(1);
    project.run(&with(&MONEY, &["--fail-on-warnings"]));
    assert_eq!(project.rows("SELECT rate FROM city.rate"), ["5"]);
}
