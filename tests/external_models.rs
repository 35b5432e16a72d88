//! `create_external_models`.

use crate::support::Project;

const COMMAND: &[&str] = &["create_external_models"];

fn listing(project: &Project) -> String {
    std::fs::read_to_string(project.path("external_models.yaml")).unwrap()
}

on_each_engine! {
    fn it_lists_the_tables_that_no_model_makes(project) {
        project.with_trips().execute(&["CREATE TABLE src.odd (\"Two Words\" DECIMAL(8,2), \"null\" INT)"]);
        project.model("odd", "kind VIEW", "SELECT * FROM src.odd");
        project.write("external_models/own.yaml", "- name: src.clock\n");
        project.succeeds(COMMAND).says(&["src.odd: added", "src.trips: added"]);
        let text = listing(project);
        let trips = "- name: src.trips\n  columns:\n    id: integer\n    zone: integer\n    fare: integer\n    day: date\n";
        assert!(text.to_lowercase().ends_with(trips) && !text.contains("clock") && !text.contains("city"), "{text}");
        project.succeeds(COMMAND).says(&["Nothing was written"]);

        project.model("starred", "kind VIEW", "SELECT @STAR(src.odd) FROM src.odd");
        project.plan(&[]);
        project.remove("fares");
        project.succeeds(COMMAND).says(&["city.fares is left out"]);
        assert_eq!(listing(project), text);
    }

    fn it_changes_only_the_columns_that_are_wrong(project) {
        project.with_trips();
        project.write("external_models.yaml", "\
# Ask the depot before changing these.
  - name: src.trips
    columns:
      id: int  # the ticket
      fare: 'TEXT'  # in cents
      gone: INT
    owner: depot
  - name: src.clock
    description: Ticks.
  - name: src.absent
    columns: {n: INT}
".replace('\n', "\r\n"));
        let before = listing(project);
        project.fails(&["create_external_models", "--strict"]).says(&["cannot describe src.absent"]);
        assert_eq!(listing(project), before);
        project.succeeds(COMMAND).says(&["cannot describe src.absent", "removed the column gone", "changed fare from TEXT"]);
        assert_eq!(listing(project).replace("INTEGER", "integer").replace("DATE", "date"), "\
# Ask the depot before changing these.
  - name: src.trips
    columns:
      id: int  # the ticket
      fare: integer  # in cents
      zone: integer
      day: date
    owner: depot
  - name: src.clock
    columns:
      n: integer
    description: Ticks.
  - name: src.absent
    columns: {n: INT}
".replace('\n', "\r\n"));
    }
}

#[test]
fn what_cannot_be_edited_safely_is_left() {
    let project = &mut Project::duckdb();
    project.with_trips();
    let text = "- {name: src.trips, columns: {id: INT}}\n- {name: src.clock, columns: {n: INT}}\n";
    project.write("external_models.yaml", text);
    project.succeeds(COMMAND).says(&["src.trips differ from the warehouse's", "external_models.yaml:1"]);
    assert_eq!(listing(project), text);

    project.succeeds(&["--gateway", "test", "create_external_models"]);
    assert!(listing(project).starts_with(&format!("{text}- name: src.clock\n  gateway: test\n")));

    project.write("external_models.yaml", "[{name: src.clock, columns: {n: INT}}]");
    project.fails(COMMAND).says(&["cannot be edited"]);
    assert_eq!(listing(project), "[{name: src.clock, columns: {n: INT}}]");
}
