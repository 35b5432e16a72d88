use super::*;

const MACROS: &str = "{# {% macro hidden() %} #}
{% macro cents(column, by=100) -%} {{ times(column, by) }} {%- endmacro %}
Text between macros is ignored.
{% macro times(a, b) %}{{ a }} * {{ b }}{% endmacro %}
{% macro broken() %}{{ missing() }}{% endmacro %}
{% macro forever() %}{{ forever() }}{% endmacro %}";

fn block(body: &str) -> String {
    format!("JINJA_QUERY_BEGIN;\n{body}\nJINJA_END")
}

fn rendered(body: &str) -> String {
    let mut fixture = Fixture::new().with_jinja(MACROS);
    fixture.macros.blueprint.insert("shop".into(), "north".into());
    fixture.expand(&block(body)).unwrap().sql.trim().to_owned()
}

#[test]
fn blocks_see_macros_and_variables() {
    assert_eq!(rendered("SELECT {{ cents('a') }};"), "SELECT a * 100");
    assert_eq!(
        rendered("{{ var('n') }} {{ var('none', 5) }} {{ var('none', default=6) }} {{ var('none') }}"),
        "1 5 6 None"
    );
    assert_eq!(
        rendered("{{ gateway() }} {{ blueprint_var('shop') }} {{ this_model }}"),
        r#"local north "db"."shop"."net""#
    );
    assert_eq!(rendered("{% for k, v in var('sizes').items() %}{{ k.upper() }}{{ v }} {% endfor %}"), "S1 M2");
    assert_eq!(
        rendered("{{ end_ds }} {{ start_dt }} {{ start_epoch }}"),
        "2024-01-03 2024-01-02 00:00:00+00:00 1704153600.0"
    );
    assert_eq!(rendered("{{ end_date.day }} {{ end_dt.strftime('%Y%m') }} {{ start_dt < end_dt }}"), "3 202401 True");
}

#[test]
fn lists_can_grow() {
    let body = "{% set all = ['a'] -%} {% for n in [1, 2] %}{% do all.append('b' ~ n) %}{% endfor %}
        {% set _ = all.extend(var('letters')) %}{{ all | join(', ') }} {{ all[-1] }} {{ all | length }}";
    assert_eq!(rendered(body), "a, b1, b2, a, b b 5");
    let error = Fixture::new().error(&block("{% set all = [1] %}{% do all.append([{'a': all}]) %}"));
    assert!(error.message().contains("cannot hold itself"), "{error}");
}

/// Each template comes with what Jinja2 3.1 gives for it, or with nothing where that is an error.
#[test]
fn templates_give_what_jinja2_gives() {
    let cases: Vec<(String, Option<String>)> = serde_json::from_str(include_str!("jinja2.json")).unwrap();
    for (template, expected) in cases {
        let found = Fixture::new().expand(&block(&format!("$q${template}$q$"))).map(|expansion| expansion.sql);
        assert_eq!(
            found.as_ref().ok().and_then(|sql| sql.split("$q$").nth(1)),
            expected.as_deref(),
            "{template}: {found:?}"
        );
    }
}

#[test]
fn macros_can_be_imported() {
    assert_eq!(rendered("{% import 'macros/all.sql' as all with context -%} {{ all.cents('a') }}"), "a * 100");
    assert_eq!(rendered("{% from 'all.sql' import cents, times as by %}{{ by(cents('a'), 2) }}"), "a * 100 * 2");
    assert_eq!(
        rendered("{% macro m() %}{% import 'all.sql' as x %}{{ x.times(1, 2) }}{% endmacro %}{{ m() }}"),
        "1 * 2"
    );
    let file = "{% import 'b.sql' as b %}{% from 'b.sql' import get as other %}
        {% macro a() %}{{ b.get() }}{{ other() }}{% endmacro %}{% macro get() %}7{% endmacro %}";
    assert_eq!(Fixture::new().with_jinja(file).expand(&block("{{ a() }}")).unwrap().sql.trim(), "77");
}

#[test]
fn dictionaries_can_be_updated() {
    let body = "{% set all = {'z': 1} %}{% do all.update({'b': 2}, z=3) %}{% set comma = joiner(', ') -%}
        {% for name, value in all.items() %}{{ comma() }}{{ value }} AS {{ name }}{% endfor %}";
    assert_eq!(rendered(body), "3 AS z, 2 AS b");
}

#[test]
fn macros_in_the_output_are_expanded() {
    assert_eq!(rendered("@DEF(x, {{ 1 + 1 }}); SELECT @x, @{{ 'pet' }}, @start_ds"), "SELECT 2, 'cat', '2024-01-02'");
    assert_eq!(rendered("{% if false %}DROP TABLE t;{% endif %} -- nothing"), "");
}

#[test]
fn errors_point_into_the_right_file() {
    let fixture = Fixture::new().with_jinja(MACROS);
    let place = |body| fixture.error(&block(body)).location().map(|at| format!("{}:{}", at.path, at.line)).unwrap();
    assert_eq!(place("SELECT\n{{ 1 + }}"), "m.sql:3");
    assert_eq!(place("{{ broken() }}"), "macros/all.sql:5");
    assert!(fixture.error(&block("{{ ref('a') }}")).hint().unwrap().contains("dbt"));
    let error =
        jinja_macros(&Fragment::new("macros/a.sql", "{% macro a( %}{% endmacro %}\n{% macro b() %}")).unwrap_err();
    assert_eq!(error.problems().map(|problem| problem.location().unwrap().line).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn runaway_templates_are_refused() {
    let fixture = Fixture::new().with_jinja(MACROS);
    for (body, message) in [
        ("{{ forever() }}", "recursion"),
        ("{% set l = [1] %}{% for a in range(99) %}{% do l.extend(l) %}{% endfor %}", "more than 1000000 items"),
        (
            "{% set n = namespace(x=1) %}{% for a in range(999) %}{% for b in range(999) %}{% set n.x = [n.x] %}{% endfor %}{% endfor %}",
            "Jinja",
        ),
        (&format!("{{{{ 1{} + x() }}}}", " + 1".repeat(4990)), "unknown function"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "too many steps"),
        ("{{ 'x' * 9000000 }}", "more than 8 MiB"),
        ("{{ 'x'.ljust(10 ** 12) }}", "too many steps"),
        ("{{ '%999999999999d' % 1 }}", "wider than"),
        (
            "{% set n = namespace(x=[]) %}{% set top = n.x %}{% for a in range(99) %}{% set inner = [] %}\
             {% do n.x.append(inner) %}{% set n.x = inner %}{% endfor %}",
            "nested more than 64 deep",
        ),
        (&format!("{{{{ 1{} }}}}", " + 1".repeat(50_000)), "operators"),
        (&format!("{{{{ {}1{} }}}}", "(".repeat(400), ")".repeat(400)), "Jinja"),
        (&"{% if 1 %}".repeat(5000), "Jinja"),
        (&format!("{{% if 0 %}}{}{{% endif %}}{{{{ x() }}}}", "{% elif 0 %}".repeat(20_000)), "Jinja"),
    ] {
        let error = fixture.error(&block(body));
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn values_that_grow_without_end_are_refused_at_their_tag() {
    let looped = |step: &str| {
        let start = "{% set n = namespace(x=[1]) %}{% for i in range(999) %}";
        format!("{start}\n{step}\n{{% endfor %}}{{{{ n.x }}}}")
    };
    let doubling = "{% macro f(x, y) %}{{ f([x, x], [y, y]) }}{% endmacro %}";
    let long = "'x' * 999999";
    for (body, message) in [
        (looped("{% set n.x = [n.x] %}"), "nested more than 64 deep"),
        (looped("{%- set n.x = {'a': n.x} -%}"), "nested more than 64 deep"),
        (looped("{% set n.x = n.x + [[[[[[[[[n.x[-1]]]]]]]]]] %}"), "nested more than 64 deep"),
        (looped("{% set n.x = n %}"), "nested more than 64 deep"),
        (looped(&format!("{{% set n.x = [n.x, n.x, {long}] %}}")), "more than 1000000 items"),
        (looped(&format!("{{% set n.x = n.x + n.x + [{long}] %}}")), "more than 1000000 items"),
        (looped(&format!("{{{{ [[{long}] * 999] * 999 }}}}")), "more than 1000000 items"),
        (looped("{% for x in [1] recursive %}{{ loop([[[[[x]]]]]) }}{% endfor %}"), "nested more than 64 deep"),
        (format!("\n{doubling}{{{{ f({long}, 1) }}}}"), "more than 1000000 items"),
    ] {
        let error = Fixture::new().error(&block(&body));
        assert!(error.message().contains(message) && error.hint().is_some(), "{body}: {error}");
        assert_eq!(error.location().unwrap().line, 3, "{body}");
    }
}

#[test]
fn measuring_values_changes_no_output() {
    for (body, expected) in [
        ("a {%- set x = [1] -%} b {% set y = 2 +%} {{ x }}", "ab  [1]"),
        ("'{% raw %}{% set x = 1 %}{% endraw %}'", "'{% set x = 1 %}'"),
        ("{% set x | upper -%} a {%- endset %}{% with y = x %}{{ y }}{% endwith %}", "A"),
        ("{% macro m(a='%}') -%} {{ caller(a) }} {%- endmacro %}{% call(b) m() -%} '{{ b }}' {%- endcall %}", "'%}'"),
        ("{% for a in [1, 2] %}{% set outer = loop %}{{ a }}{{ outer.last }} {% endfor %}", "1False 2True"),
        ("{% set l = [] %}{% set l = l + [1]%}{% set l = l + [2] -%} {% do l.append(3) %}{{ l }}", "[1, 2, 3]"),
        ("{% set a, b = 1, [2] | map('string') %}{{ a }}{{ b | join }}", "12"),
    ] {
        assert_eq!(rendered(body), expected);
    }
}

#[test]
fn a_long_list_can_be_gathered_and_handed_on() {
    let body = "{% macro at(list, i) %}{{ list[i] }}{% endmacro %}{% set n = namespace(all=[]) %}
        {%- for i in range(7000) %}{% set n.all = n.all + [i] %}{% endfor %}{% set all = n.all | list %}
        {%- for i in all %}{% set n.last = at(all, i) %}{% endfor %}{{ n.last }}";
    assert_eq!(rendered(body), "6999");
}

#[test]
fn a_dictionary_takes_thousands_of_updates() {
    let body = "{% set all = {} %}{% for n in range(5000) %}{% do all.update({n: n * 2}) %}{% endfor -%}
        {{ all | length }} {{ all[4999] }}";
    assert_eq!(rendered(body), "5000 9998");
}
