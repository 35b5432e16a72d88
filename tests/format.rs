//! `format`. The layout itself is tested in core.

use std::fs;

use crate::support::Project;

const UNTIDY: &str = "model(name city.untidy);select 1 as one\n";
const TIDY: &str = "MODEL (\n  name city.untidy\n);\n\nSELECT 1 AS one\n";

fn text(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

#[test]
fn a_formatted_project_has_nothing_to_plan() {
    let mut project = Project::duckdb();
    project.add_example("shop");
    project.write("shop/models/untidy.sql", "-- About.\nmodel(name shop.untidy);select 1 as a -- First.\n,2 as b");
    project.plan(&["-p", "shop"]);
    project
        .fails(&["-p", "shop", "format", "--check"])
        .says(&["Would format models/untidy.sql", "run `sqlweir format`"]);
    for options in [&[][..], &["--leading-comma", "--max-text-width", "30", "--normalize-functions", "lower"]] {
        let format = [&["-p", "shop", "format"], options].concat();
        project.succeeds(&format).says(&["Formatted models/untidy.sql"]);
        project.succeeds(&[&format[..], &["--check"]].concat());
        project.succeeds(&["-p", "shop", "diff", "prod"]);
    }
}

#[test]
fn a_file_keeps_its_encoding_and_line_endings() {
    let mut project = Project::duckdb();
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.replace('\n', "\r").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for saved in forms {
        project.write("models/untidy.sql", saved(UNTIDY));
        project.succeeds(&["format"]);
        assert_eq!(fs::read(project.path("models/untidy.sql")).unwrap(), saved(TIDY));
    }
}

#[test]
fn only_the_chosen_files_are_written_and_a_broken_one_stops_no_other() {
    let mut project = Project::duckdb();
    let off = "model(name city.off, formatting false);select 1 as one";
    let broken = "model(name city.broken);\nselect (1";
    project.write("models/a/untidy.sql", UNTIDY);
    project.write("models/a/off.sql", off);
    project.write("models/a/broken.sql", broken);
    project.write("audits/other.sql", "audit(name other);select 1");
    project.write("notes.sql", "select  1");
    let [folder, notes] = ["models/a", "notes.sql"].map(|path| project.path(path).display().to_string());
    project.fails(&["format", &folder, &notes]).says(&[
        "models/a/broken.sql:2:8",
        "notes.sql has no SQL model or audit",
        "Formatted 1 file: 0 formatted already, 1 left out.",
    ]);
    let texts = ["models/a/untidy.sql", "models/a/off.sql", "models/a/broken.sql", "audits/other.sql", "notes.sql"];
    assert_eq!(texts.map(|path| text(&project, path)), [TIDY, off, broken, "audit(name other);select 1", "select  1"]);
    project.fails(&["format", "absent.sql"]).says(&["cannot read absent.sql"]);
}

#[test]
fn settings_that_would_rewrite_sql_are_never_passed_over() {
    let mut project = Project::duckdb();
    project.write("models/untidy.sql", UNTIDY);
    project.fails(&["format", "--transpile", "postgres"]).says(&["`--transpile` would rewrite SQL"]);
    project.configure("format: {max_width: 90}");
    project.fails(&["format"]).says(&["`format` has no key `max_width`"]);
    project.succeeds(&["ls"]);
    assert_eq!(text(&project, "models/untidy.sql"), UNTIDY);

    project.configure("format: {normalize: true, indent: 4}");
    project.succeeds(&["format", "--no-rewrite-casts"]).says(&["`format.normalize` is ignored"]);
    assert_eq!(text(&project, "models/untidy.sql"), TIDY.replace("  ", "    "));
}

#[test]
fn each_of_several_projects_has_its_own_settings() {
    let mut project = Project::duckdb();
    for (name, indent) in [("one", 2), ("two", 4)] {
        project.configure(&format!("project: {name}\nformat: {{indent: {indent}}}"));
        project.write(&format!("{name}/config.yaml"), text(&project, "config.yaml"));
        project.write(&format!("{name}/models/untidy.sql"), UNTIDY);
    }
    project.succeeds(&["-p", "one", "-p", "two", "format"]).says(&["Formatted 2 files"]);
    assert_eq!(text(&project, "one/models/untidy.sql"), TIDY);
    assert_eq!(text(&project, "two/models/untidy.sql"), TIDY.replace("  ", "    "));
}
