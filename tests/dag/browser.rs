//! The page in Chromium and in Firefox. Each starts once, and goes through all the cases.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use super::pages::{HOSTILE, HOSTILE_MODEL, LONG_COLUMN, PAGES};
use crate::support::assert_has;
use crate::support::browser::Browser;

const LIT: &str = ".node:not(.unrelated) .name";
const LINK: &str = "#panel a .label";
const MATCH: &str = "#matches a .label";

const CASES: &[fn(&mut Browser)] = &[
    a_model_has_its_owner_schedule_checks_freshness_and_runs,
    search_finds_names_descriptions_and_owners,
    lineage_is_that_of_the_command,
    direct_and_indirect_lineage_look_different,
    what_was_asked_for_is_in_sight_and_long_lists_are_folded,
    a_phone_has_a_wide_panel_that_closes_and_a_graph_that_pinches,
    the_keyboard_reaches_everything,
    a_double_click_is_one_click,
    back_returns_to_the_page_as_it_was_left,
    an_address_that_leads_nowhere_says_so,
    hostile_text_stays_text,
    a_static_selection_draws_only_its_models_and_still_traces_their_columns,
    a_plan_says_what_it_computes_and_that_the_files_have_changed,
    four_thousand_models_can_be_searched_and_read,
];

#[test]
#[ignore = "needs Chromium: run `cargo xtask test`"]
fn chromium() {
    run_cases(Browser::chromium);
}

#[test]
#[ignore = "needs Firefox: run `cargo xtask test`"]
fn firefox() {
    run_cases(Browser::firefox);
}

fn run_cases(start: fn() -> Browser) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    std::sync::LazyLock::force(&PAGES);
    let mut page = start();
    let fails = |case: &&fn(&mut Browser)| {
        page.resize(1280, 720);
        catch_unwind(AssertUnwindSafe(|| case(&mut page))).is_err()
    };
    assert_eq!(CASES.iter().filter(fails).count(), 0, "the failures of the cases are above");
}

/// The selector for something in the section or folder that has this title.
fn under(title: &str, selector: &str) -> String {
    format!("[data-title='{title}'] {selector}")
}

fn names_under(page: &mut Browser, title: &str) -> Vec<String> {
    page.texts(&under(title, ".row > .label"))
}

fn facts(page: &mut Browser) -> Vec<String> {
    page.listed("#panel :is(dt, dd)").chunks(2).map(|pair| pair.join(": ")).collect()
}

fn search(page: &mut Browser, text: &str) {
    page.press("/");
    page.write(text);
}

fn a_model_has_its_owner_schedule_checks_freshness_and_runs(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    assert_eq!(page.count(LIT), 10);
    assert_eq!(page.listed(".badges .badge"), ["1 failed", "6 fresh"]);
    assert_eq!(names_under(page, "Needs attention"), [HOSTILE_MODEL]);
    assert_eq!(page.texts(".node .trouble"), ["failed"]);

    page.click(".name", "city.trips");
    let expected = [
        "Owner: dispatch",
        "Schedule: 0 5 * * * (Europe/London)",
        "Checks: 2 audits, 1 test",
        "Freshness: fresh in prod at 2024-03-05 06:00 UTC",
        "Data until: 2024-03-05 00:00 UTC",
        "Next due: 2024-03-06 05:00 UTC",
        "time_column: day",
        "lookback: 1",
    ];
    assert_has(&facts(page).join("\n"), &expected);
    assert_eq!(page.listed(&under("Audits", ".aside")), ["blocks", "warns"]);
    assert_has(&page.text(&under("Audits", ".row")), &["not_null", "columns := (id)"]);
    assert_eq!(names_under(page, "Tests"), ["test_no_trips"]);
    let runs = page.listed(&under("Recent runs", ".row"));
    assert_has(&runs[0], &["succeeded", "insert 2024-03-03 to 2024-03-04", "2 rows"]);
    assert_has(&runs[1], &["insert 2024-03-01 to 2024-03-03", "1 audit warned", "unique_values"]);
    assert!(page.text("#panel pre").starts_with("SELECT id, zone, fare"));
}

fn search_finds_names_descriptions_and_owners(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    let cases: [(&str, &[&str]); 6] = [
        ("FARE", &["city.fares", "src.trips.fare", "city.trips.fare"]),
        ("board.to", &["city.board.total"]),
        ("journey row", &["city.trips"]),
        ("doubloons", &["city.trips.fare"]),
        ("dispatch", &["city.trips"]),
        ("nowhere", &[]),
    ];
    for (text, found) in cases {
        search(page, text);
        assert_eq!(page.listed(MATCH), found, "{text}");
        page.press("Escape");
    }

    search(page, "identifier");
    assert_eq!(page.count(MATCH), 50);
    page.click("#matches .more", "Show 10 more");
    page.click(MATCH, &format!("city.wide.{LONG_COLUMN}_59"));
    assert_eq!(page.text("h2"), format!("{LONG_COLUMN}_59"));

    search(page, "identifier");
    page.evaluate(
        "Array.from({length: 55}, () => document.activeElement.dispatchEvent(
            new KeyboardEvent('keydown', {key: 'ArrowDown', bubbles: true})))",
    );
    page.press("Enter");
    assert_eq!(page.text("h2"), format!("{LONG_COLUMN}_55"));
}

fn lineage_is_that_of_the_command(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    for lineage in &PAGES.lineages {
        page.go_to("#city.wide");
        page.go_to(&format!("#{}", lineage.column));
        page.evaluate("document.querySelectorAll('#panel .more').forEach((more) => more.click())");
        let [direct, indirect] = match lineage.is_upstream {
            true => ["Computed from", "Its rows are decided by"],
            false => ["Goes into", "Decides the rows of"],
        };
        assert_eq!(names_under(page, direct), lineage.direct, "{}", lineage.column);
        assert_eq!(names_under(page, indirect), lineage.indirect, "{}", lineage.column);
    }
    assert!(PAGES.lineages.iter().filter(|lineage| !lineage.indirect.is_empty()).count() >= 4);
}

fn direct_and_indirect_lineage_look_different(page: &mut Browser) {
    let look = |page: &mut Browser, edge: &str| {
        let style = format!("getComputedStyle(document.querySelector('.edge.{edge}'))");
        page.evaluate(&format!("[{style}.stroke, {style}.strokeDasharray]"))
    };
    page.open(&PAGES.catalogue, "#city.report/total");
    assert_eq!(page.texts(".node.related .name"), ["city.board", "city.fares", "city.trips", "src.trips"]);
    assert_eq!(page.texts(".node.indirect .name"), ["city.copy", "src.words"]);
    assert_ne!(look(page, "direct"), look(page, "indirect"));
    assert_has(&page.text("#legend"), &["direct: values", "indirect: filters"]);
    assert_eq!(
        page.listed(&under("Computed from", ".row"))[..2],
        ["city.board.total", "city.fares.totalthrough city.board"]
    );

    page.click("#with-rows", "");
    assert_eq!(page.count(".indirect"), 0);
    page.go_to("#city.fares");
    assert_ne!(look(page, "direct"), look(page, "further"));
}

/// The parts of names between dots and underscores that are on more than one line.
fn broken_words(page: &mut Browser) -> serde_json::Value {
    page.evaluate(
        "[...document.querySelectorAll('#panel .label')].flatMap((label) => [...label.childNodes]).filter((part) => {
            const range = document.createRange();
            range.selectNodeContents(part);
            return new Set([...range.getClientRects()].map((line) => line.top)).size > 1;
        }).map((part) => part.textContent)",
    )
}

fn what_was_asked_for_is_in_sight_and_long_lists_are_folded(page: &mut Browser) {
    page.open(&PAGES.catalogue, "#city.wide");
    assert!(page.sees(&under("Reads", ".label"), "city.trips") && page.sees(".name", "city.trips"));
    assert_eq!([page.count(&under("Columns", ".row")), page.count(&under("Audits", ".row"))], [12, 5]);
    page.click(&under("Columns", ".more"), "Show 48 more");
    assert_eq!(broken_words(page), serde_json::json!([]));
    page.click(LINK, &format!("{LONG_COLUMN}_59"));
    assert!(page.sees(LINK, "city.trips.id") && page.sees(LINK, "src.trips.id"));
}

fn a_phone_has_a_wide_panel_that_closes_and_a_graph_that_pinches(page: &mut Browser) {
    page.resize(390, 844);
    page.open(&PAGES.catalogue, "#city.wide");
    assert_eq!(page.measure("#panel", "", "width"), 390.0);
    assert_eq!(page.evaluate("document.documentElement.scrollWidth"), 390);
    assert!(page.sees(&under("Reads", ".label"), "city.trips") && page.sees(".name", "city.trips"));
    assert_eq!(broken_words(page), serde_json::json!([]));

    page.click("#panel-toggle", "");
    assert!(!page.sees("h2", "") && page.measure("#canvas", "", "height") > 650.0);
    let before = page.measure(".chosen .box", "", "width");
    page.touch(&[[[150.0, 600.0], [105.0, 600.0]], [[240.0, 600.0], [285.0, 600.0]]]);
    assert!((page.measure(".chosen .box", "", "width") / before - 2.0).abs() < 0.1);
    assert_eq!(page.text(".chosen .name"), "city.wide");
    page.click("#panel-toggle", "");
    assert!(page.sees("h2", ""));
}

fn the_keyboard_reaches_everything(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    let [x, y] = page.middle(".name", "city.fares");
    page.press("ArrowRight");
    page.press("ArrowUp");
    assert_eq!(page.middle(".name", "city.fares"), [x - 80.0, y + 80.0]);
    let width = page.measure(".name", "city.fares", "width");
    page.press("+");
    assert!(page.measure(".name", "city.fares", "width") > width);

    for name in ["fares", "board"] {
        search(page, name);
        page.press("Enter");
        assert_eq!(page.text("h2:focus"), format!("city.{name}"));
    }
    page.evaluate(&format!("document.querySelector(\"{}\").focus()", under("Reads", "a")));
    page.press("Enter");
    assert_eq!(page.text("h2:focus"), "city.fares");
    let [x, y] = page.middle(".name", "city.fares");
    page.press("Shift+ArrowDown");
    assert_eq!(page.middle(".name", "city.fares"), [x, y - 80.0]);

    (0..6).for_each(|_| page.press("Shift+ArrowDown"));
    assert!(!page.sees(".name", "city.fares"));
    search(page, "fares");
    page.press("Enter");
    assert!(page.sees(".name", "city.fares") && !page.sees("#matches", ""));
    page.press("Escape");
    assert_eq!(page.count(LIT), 10);
}

fn a_double_click_is_one_click(page: &mut Browser) {
    page.open(&PAGES.catalogue, "#city.trips");
    page.click("#scope-related", "");
    page.double_click(".name", "city.wide");
    assert_eq!(page.text("h2"), "city.wide");
    page.double_click(LINK, "city.trips");
    assert_eq!(page.text("h2"), "city.trips");

    let [x, y] = page.middle(".name", "city.fares");
    page.drag([x, y], [x - 30.0, y + 50.0]);
    assert_eq!(page.middle(".name", "city.fares"), [x - 30.0, y + 50.0]);
    assert_eq!(page.text("h2"), "city.trips");
    let corner = [20.0, page.measure("#canvas", "", "bottom") - 10.0];
    page.drag(corner, corner);
    assert_eq!(page.count(".node.chosen"), 0);
}

fn back_returns_to_the_page_as_it_was_left(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    page.click("summary .label", "src");
    page.press("+");
    let overview = page.middle(".name", "city.fares");
    page.click(LINK, "city.wide");
    page.click(&under("Columns", ".more"), "");
    page.click("#scope-nearest", "");
    page.press("ArrowLeft");
    let model = page.middle(".name", "city.wide");
    let column = format!("{LONG_COLUMN}_40");
    page.click(LINK, &column);

    page.back();
    assert!(page.sees("#panel a:focus .label", &column));
    assert_eq!(page.middle(".name", "city.wide"), model);
    page.back();
    assert_eq!(page.count("[data-title='src']:not([open])"), 1);
    assert_eq!(page.middle(".name", "city.fares"), overview);
}

fn an_address_that_leads_nowhere_says_so(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    let cases = [
        ("#city.gone", "10 models and tables", "no model “city.gone”"),
        ("#city.trips.fare", "fare", ""),
        ("#city.trips/tip", "city.trips", "no column “tip”"),
        ("#CITY.Trips/Fare", "fare", ""),
        ("#city.trips.tip", "city.trips", "no column “tip”"),
        ("#%E0%<img>", "10 models and tables", "no model"),
        ("#__proto__", "10 models and tables", "no model “__proto__”"),
    ];
    for (address, shown, notice) in cases {
        page.go_to(address);
        assert_eq!(page.text("h2"), shown, "{address}");
        let said = page.text("#notices p");
        assert!(said.contains(notice) && said.is_empty() == notice.is_empty(), "{address}: {said}");
    }
}

#[track_caller]
fn assert_no_markup(page: &mut Browser) {
    assert_eq!([page.count("img, b"), page.count("script")], [0, 2]);
}

fn hostile_text_stays_text(page: &mut Browser) {
    page.open(&PAGES.catalogue, "");
    assert_has(&page.text(&under("Needs attention", ".note")), &[HOSTILE]);
    search(page, "<img");
    assert_eq!(page.listed(MATCH), [format!("{HOSTILE_MODEL}.{HOSTILE}"), HOSTILE_MODEL.into()]);
    assert_no_markup(page);

    page.click(MATCH, HOSTILE_MODEL);
    assert_eq!([page.text("h2"), page.text(".description")], [HOSTILE_MODEL, HOSTILE]);
    assert_has(&facts(page).join("\n"), &[&format!("Owner: {HOSTILE}"), &format!("tags: {HOSTILE}")]);
    for place in ["article > .cause", &under("Recent runs", ".cause"), &under("Columns", ".note"), "pre"] {
        assert_has(&page.text(place), &[HOSTILE]);
    }
    assert_no_markup(page);
    page.click(LINK, HOSTILE);
    assert_eq!([page.text("h2"), page.text(".description")], [HOSTILE, HOSTILE]);
    assert_no_markup(page);
    page.go_to("#city.trips");
    assert_has(&page.text(&under("Tests", ".note")), &[HOSTILE]);
    assert_no_markup(page);
}

fn a_static_selection_draws_only_its_models_and_still_traces_their_columns(page: &mut Browser) {
    page.open(&PAGES.selection, "");
    assert_eq!(page.texts(LIT), ["city.board", "city.fares", "city.report", "src.clock"]);
    page.click(".name", "city.board");
    assert_eq!(page.count(".badge, [data-title='Recent runs']"), 0);
    page.click(LINK, "total");
    assert_has(&page.text("#panel div.row"), &["src.trips.farenot selected"]);
    page.go_to("#city.trips");
    assert_has(&page.text("#notices"), &["city.trips is not among the models selected"]);
}

fn a_plan_says_what_it_computes_and_that_the_files_have_changed(page: &mut Browser) {
    page.open(&PAGES.plan, "");
    assert!(page.sees("#notices p", ""));
    assert_has(&page.text("#notices"), &["differ from the plan in city.fares."]);
    assert_eq!(page.texts(".node.breaking .name"), ["city.board", "city.fares", "city.report"]);
    assert_eq!(page.texts(".node.added .name"), ["city.new"]);
    assert_eq!(names_under(page, "Removed"), [HOSTILE_MODEL]);
    let trips = &page.listed(&under("Directly modified", ".row"))[0];
    assert_has(trips, &["city.trips", "non-breaking", "rebuilt", "insert 2024-03-01 to 2024-03-04"]);
    assert_has(&page.text(".node.non-breaking .caption"), &["non-breaking: rebuilt"]);
    assert_has(&page.text("#legend"), &["added", "breaking: can alter", "non-breaking: "]);

    page.click(LINK, "city.fares");
    assert_has(&page.text("#panel .warning"), &["Its file differs from the plan"]);
    assert_has(&page.text("#panel .inserted"), &["SUM(fare) + 1"]);
    assert_has(&page.text(&under("SQL", "pre")), &["SUM(fare) + 2"]);
}

fn four_thousand_models_can_be_searched_and_read(page: &mut Browser) {
    page.open(&PAGES.large, "");
    assert_eq!(page.text("h2"), "4,001 models and tables");
    search(page, "M50");
    page.press("ArrowDown");
    page.press("Enter");
    assert_eq!(page.text("h2"), "city.m500");
    assert_eq!(page.count(".node"), 8);
    page.click(".name", "city.m1000");
    assert_eq!(page.text(".description"), format!("{HOSTILE} number1000"));

    search(page, "hub");
    page.press("Enter");
    let parents = names_under(page, "Reads");
    assert_eq!(parents.len(), 8);
    for parent in parents {
        assert!(page.sees(".name", &parent), "{parent}");
    }

    search(page, "only_777");
    page.click(MATCH, "city.m777.only_777");
    assert_eq!(page.text(".chosen .caption"), "only_777");
    search(page, "onerror");
    assert_eq!(page.text("#matches p"), "3,999 matches");
    assert_no_markup(page);
}
