//! Audits on real warehouses.

/// Each built-in audit, with arguments that the rows below pass and with others that they fail.
#[rustfmt::skip]
const BUILT_IN: &[[&str; 3]] = &[
    ["forall", "criteria := (id > 0, id < 4)", "criteria := (id > 0, id < 3)"],
    ["number_of_rows", "threshold := 2", "threshold := 3"],
    ["not_null", "columns := (id, gap), condition := id < 3", "columns := (id, gap)"],
    ["at_least_one", "column := gap", "column := gap, condition := id = 3"],
    ["not_null_proportion", "column := gap, threshold := 0.6", "column := gap, threshold := 0.7"],
    ["not_constant", "column := id", "column := one"],
    ["unique_values", "columns := (id, word)", "columns := (id, one)"],
    ["unique_combination_of_columns", "columns := (id, one)", "columns := (one, verb)"],
    ["accepted_values", "column := gap, is_in := (1, 5)", "column := id, is_in := (1, 2)"],
    ["accepted_values", "column := gap, is_in := (1, 5, NULL)", "column := id, is_in := (1, 2, NULL)"],
    ["not_accepted_values", "column := word, is_in := ('z')", "column := word, is_in := ('ab', 'z')"],
    ["sequential_values", "column := id, interval := 1", "column := gap, interval := 1"],
    ["accepted_range", "column := id, min_v := 1, max_v := 3", "column := id, min_v := 1, inclusive := false"],
    ["mutually_exclusive_ranges", "lower_bound_column := id, upper_bound_column := next", "lower_bound_column := one, upper_bound_column := next"],
    ["not_empty_string", "column := verb", "column := word"],
    ["string_length_equal", "column := verb, v := 3", "column := word, v := 2"],
    ["string_length_between", "column := word, min_v := 0, max_v := 3", "column := word, min_v := 1, max_v := 3"],
    ["valid_uuid", "column := code", "column := word"],
    ["valid_email", "column := mail", "column := link"],
    ["valid_url", "column := link", "column := mail"],
    ["valid_http_method", "column := verb", "column := word"],
    ["match_regex_pattern_list", "column := verb, patterns := ('^G', 'U')", "column := verb, patterns := ('^G')"],
    ["not_match_regex_pattern_list", "column := verb, patterns := ('\\d')", "column := verb, patterns := ('\\d', 'U')"],
    ["match_like_pattern_list", "column := verb, patterns := ('%T')", "column := verb, patterns := ('G%')"],
    ["not_match_like_pattern_list", "column := verb, patterns := ('T%')", "column := verb, patterns := ('G%')"],
    ["mean_in_range", "column := id, min_v := 1.9, max_v := 2.1", "column := id, min_v := 2.1"],
    ["stddev_in_range", "column := id, min_v := 0.9, max_v := 1.1", "column := id, max_v := 0.9"],
    ["z_score", "column := id, threshold := 1", "column := id, threshold := 0.9"],
    ["kl_divergence", "column := id, target_column := id, threshold := 0.01", "column := id, target_column := one, threshold := 0.01"],
    ["chi_square", "column_a := id, column_b := word, critical_value := 5.9", "column_a := id, column_b := word, critical_value := 6.1"],
];

const ROWS: &str = "SELECT *, id + 1 AS next, 1 AS one, 'a@b.example' AS mail, 'https://b.example/c' AS link, \
    '123e4567-e89b-42d3-a456-426614174000'::UUID AS code \
    FROM (VALUES (1, 1, 'ab', 'GET'), (2, 5, 'abc', 'GET'), (3, NULL, '', 'PUT')) AS t (id, gap, word, verb)";

on_each_engine! {
    fn every_built_in_audit_passes_good_rows_and_finds_bad_ones(project) {
        let list = |call: fn(&[&str; 3]) -> String| BUILT_IN.iter().map(call).collect::<Vec<_>>().join(",\n");
        let good = list(|[name, good, _]| format!("{name}({good})"));
        project.model("good", &format!("kind FULL, audits ({good})"), ROWS);
        let bad = list(|[name, _, bad]| format!("{name}_non_blocking({bad})"));
        project.model("bad", &format!("kind VIEW, audits ({bad})"), ROWS);
        let outcome = project.plan(&[]);
        for [name, ..] in BUILT_IN {
            outcome.says(&[&format!("city.bad: the audit `{name}_non_blocking` failed")]);
        }
    }

    fn audits_read_other_models_descendants_and_external_tables_on_a_first_build(project) {
        project.with_trips().write(
            "audits/checks.sql",
            "AUDIT (name known, defaults (key = zone));\n\
             SELECT t.* FROM @this_model AS t LEFT JOIN @other AS o ON t.@key = o.@key WHERE o.@key IS NULL;\n\
             AUDIT (name rich_zones, standalone true);\nSELECT * FROM city.board WHERE total > 30;",
        );
        project.model("zones", "kind FULL", "SELECT 0 AS zone");
        project.edit("trips", "kind", "audits (known(other := city.zones), known(other := city.board)), kind");
        project.plan_fails(&[]).says(&["city.trips", "`known` failed on 2 rows", "2024-03-03"]);
        assert!(project.relations("city").is_empty());

        project.edit("zones", "zone\n", "zone UNION ALL SELECT 1\n");
        let external = |most: u32| {
            let audit = format!("{{name: accepted_range, column: fare, max_v: {most}}}");
            format!("- name: src.trips\n  columns: {{id: INT, zone: INT, fare: INT, day: DATE}}\n  audits: [{audit}]")
        };
        project.write("external_models.yaml", external(190));
        project.plan_fails(&[]).says(&["src.trips", "`accepted_range` failed on 1 row"]);

        project.write("external_models.yaml", external(200));
        project.plan(&[]).says(&["`rich_zones` failed on 1 row"]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }
}
