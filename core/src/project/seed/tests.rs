use proptest::prelude::*;
use serde_json::json;

use super::chunks::CHUNK_ROWS;
use super::*;
use crate::adapter::IdentifierCase;
use crate::testing::seeded;

const CLEAN: &str = "id,city,day\n1,Zürich,2024-01-31\n2,\"São\nPaulo\",\n";
const COLUMNS: &str = "id INT; city TEXT; day DATE";

#[derive(Debug)]
struct Loaded {
    inspection: Inspection,
    rows: Vec<Row>,
}

impl Loaded {
    /// Cells with `|` between them, rows with `/` between them, and `∅` for NULL.
    fn text(&self) -> String {
        let row = |row: &Row| row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect::<Vec<_>>().join("|");
        self.rows.iter().map(row).collect::<Vec<_>>().join(" / ")
    }

    fn columns(&self) -> String {
        let columns = self.inspection.columns.iter().map(|column| format!("{} {}", column.name, column.data_type));
        columns.collect::<Vec<_>>().join("; ")
    }

    fn warnings(&self) -> String {
        self.inspection.warnings.iter().map(Error::to_string).collect()
    }
}

fn load_in(dialect: &Dialect, bytes: &[u8], columns: &str, settings: Value) -> Result<Loaded> {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("a.csv"), bytes).unwrap();
    let declared = columns.split("; ").filter_map(|column| column.split_once(' '));
    let declared: Vec<_> = declared.map(|(name, data_type)| Column::new(name, data_type)).collect();
    let settings = serde_json::from_value(settings).unwrap();
    let inspection = inspect(root.path(), "a.csv", &settings, &declared, dialect)?;
    let seed = Seed { path: "a.csv".into(), settings, content: inspection.content.clone(), ..Seed::default() };
    let mut rows = Vec::new();
    let mut sink = |chunk: &[Row]| {
        assert!((1..=CHUNK_ROWS).contains(&chunk.len()));
        rows.extend_from_slice(chunk);
        Ok(())
    };
    read(root.path(), &seed, &inspection.columns, dialect, &mut sink).expect("what passes inspection can be read");
    Ok(Loaded { inspection, rows })
}

fn load_with(bytes: impl AsRef<[u8]>, columns: &str, settings: Value) -> Result<Loaded> {
    load_in(&Dialect::default(), bytes.as_ref(), columns, settings)
}

fn load(bytes: impl AsRef<[u8]>, columns: &str) -> Result<Loaded> {
    load_with(bytes, columns, json!({}))
}

/// One column of a type, from cells with `|` between them.
fn cells(data_type: &str, cells: &str, settings: Value) -> Result<String> {
    let file = format!("x\n\"{}\"\n", cells.replace('|', "\"\n\""));
    Ok(load_with(file, &format!("x {data_type}"), settings)?.text().replace(" / ", "|"))
}

#[test]
fn the_hash_is_frozen() {
    let spelt = b"id\xfecity\xfeday\xfe\xff1\xfeZ\xc3\xbcrich\xfe2024-01-31\xfe2\xfeS\xc3\xa3o\nPaulo\xfe\xff";
    let content = load(CLEAN, COLUMNS).unwrap().inspection.content;
    assert_eq!(content, blake3::hash(spelt).to_hex().as_str());
    assert_eq!(content, "49b12c19bafa357c65af598d8a55b3f7489fef055968321df046eace0fafb62c");
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let saved: [Vec<u8>; 14] = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ";").into(),
        format!("sep=|\n{}", CLEAN.replace(',', "|")).into(),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t"))),
        utf16(CLEAN),
        format!("\n  \n{CLEAN},,\n\n").into(),
        format!("Cities by day\n{CLEAN}").into(),
        format!("Cities,,\n,,\n{CLEAN}").into(),
        format!("Cities, by day\n\n{}", CLEAN.replace(',', ";")).into(),
        CLEAN.replace("id,city,day", "ID, City ,DAY").into(),
        CLEAN.replace("day\n", "day,,\n").replace("31\n", "31,,\n").into(),
    ];
    for columns in [COLUMNS, ""] {
        let clean = load(CLEAN, columns).unwrap();
        assert_eq!((clean.text().as_str(), clean.warnings().as_str()), ("1|Zürich|2024-01-31 / 2|São\nPaulo|∅", ""));
        for bytes in &saved {
            let loaded = load(bytes, columns).unwrap();
            assert_eq!((loaded.text(), loaded.columns()), (clean.text(), clean.columns()));
            assert_eq!(loaded.inspection.content, clean.inspection.content);
        }
    }
}

#[test]
fn a_line_ending_or_a_character_may_straddle_two_blocks() {
    for padding in 0..5 {
        let file = format!("{}\r\n{}", "x".repeat(padding + 1), "é\r\n".repeat(30_000));
        let loaded = load(format!("{file}a,b"), "").unwrap_err();
        assert_eq!(loaded.location().unwrap().line, 30_002);
    }
    assert_eq!(load(format!("x\n{}", "1\n".repeat(25_000)), "").unwrap().rows.len(), 25_000);
}

#[test]
fn one_column_is_not_mistaken_for_a_title() {
    assert_eq!(load("tags\na;b\nc;d\ne;f\n\"\"\n", "").unwrap().text(), "a;b / c;d / e;f / ∅");
    assert!(load("a,b\nx,y,z\nx,y,z\nx,y,z\n", "").unwrap_err().message().contains("has 3 cells"));
}

#[test]
fn inference_loses_nothing() {
    let file = "zip,land,big,huge,n,x,flag,day,tel,mixed,none\n\
                01234,NA,9007199254740993,99999999999999999999,1,1.50,TRUE,2024-01-31,+4912345678,9007199254740993,\n\
                99501,NULL,,1,NA,2e3,,2024-02-01,1,0.5,\n";
    let loaded = load(file, "").unwrap();
    assert_eq!(
        loaded.columns(),
        "zip TEXT; land TEXT; big BIGINT; huge DECIMAL(38,0); n BIGINT; x DOUBLE PRECISION; flag BOOLEAN; day TEXT; \
         tel TEXT; mixed TEXT; none DOUBLE PRECISION"
    );
    assert_eq!(
        loaded.text(),
        "01234|NA|9007199254740993|99999999999999999999|1|1.5|true|2024-01-31|+4912345678|9007199254740993|∅ / \
         99501|∅|∅|1|∅|2000|∅|2024-02-01|1|0.5|∅"
    );
}

#[test]
fn inference_says_what_it_will_not_guess() {
    let file = "a;b;c\n1,234;03/04/2024;1.234\n";
    let loaded = load(file, "").unwrap();
    assert_eq!((loaded.columns().as_str(), loaded.inspection.warnings.len()), ("a TEXT; b TEXT; c TEXT", 3));
    assert_eq!(load_with(file, "", json!({"decimal": ","})).unwrap().text(), "1.234|03/04/2024|1234");
}

#[test]
fn semicolons_allow_a_decimal_comma() {
    let loaded = load("a;b\n1.234;192.168.100.200\n2,5;1\n", "").unwrap();
    assert_eq!(loaded.text(), "1234|192.168.100.200 / 2.5|1");
}

#[test]
fn likely_slips_get_a_warning() {
    for (file, warning) in [
        ("a\n1\n2\nTotal\n", "a.csv:4:1: a column of numbers is loaded as text, since it holds `Total`"),
        ("a, b\n1, x\n", "a.csv:1:3: a space follows each delimiter"),
        ("a,,c\n1,2,3\n", "a.csv:1:3: the column has no name"),
        ("Cities\na,b\n1,x\n", "a.csv:2:1: this row is taken as the header"),
    ] {
        assert!(load(file, "").unwrap().warnings().starts_with(warning), "{file}");
    }
    assert!(load("name\nSmith, Jo\nNg\n", "").unwrap_err().message().contains("has 2 cells"));
}

#[test]
fn names_follow_the_dialect() {
    let names = |identifier_case| {
        let loaded =
            load_in(&Dialect { identifier_case, ..Dialect::default() }, b",Id,First Name\n0,1,2", "", json!({}));
        loaded.unwrap().inspection.columns.into_iter().map(|column| column.name).collect::<Vec<_>>()
    };
    assert_eq!(names(IdentifierCase::Lower), ["Unnamed: 0", "id", "First Name"]);
    assert_eq!(names(IdentifierCase::Upper), ["Unnamed: 0", "ID", "First Name"]);
    assert_eq!(names(IdentifierCase::ExactTables), ["unnamed: 0", "id", "first name"]);
    assert!(load("a,A\n1,2", "").unwrap_err().message().contains("two columns"));
}

#[test]
fn declared_columns_match_by_name() {
    let loaded = load("b,extra,A\n1,2,3\n", "a INT; b INT").unwrap();
    assert_eq!(loaded.text(), "3|1");
    assert!(loaded.warnings().starts_with("a.csv:1:3: `extra` is not among"));
    assert_eq!(load("id;citty\n", "id INT; city TEXT").unwrap_err().hint(), Some("did you mean `citty`?"));
}

#[test]
fn declared_types_are_read_exactly() {
    for (data_type, written, plain) in [
        ("int", "007| +5 |-0|2.0|1e3|1 234|1,234,567|NA", "7|5|0|2|1000|1234|1234567|∅"),
        (
            "DECIMAL(38, 18)",
            "12345678901234567890.123456789012345678|.50",
            "12345678901234567890.123456789012345678|0.5",
        ),
        ("NUMERIC", "1,234|1.234,50|−15e-3", "1.234|1234.50|-0.015"),
        ("DOUBLE", "1.234|2,5", "1234|2.5"),
        ("FLOAT64", "1,234|2.5|-inf", "1234|2.5|-Infinity"),
        ("BOOL", "Yes|f|1", "true|false|true"),
        ("DATE", "2024/1/5|20240105|5 Jan 2024|January 5th, 2024|2024-01-05T00:00", &["2024-01-05"; 5].join("|")),
        ("DATE", "03/04/2024|13/04/2024", "2024-04-03|2024-04-13"),
        ("TIMESTAMP(3)", "2024-01-31T01:00:00.50+02:00|1/31/2024 6:05 PM", "2024-01-30 23:00:00.5|2024-01-31 18:05:00"),
        (
            "timestamp(3) with time zone",
            "2024-01-31 01:00-0230|2024-01-31",
            "2024-01-31 01:00:00-02:30|2024-01-31 00:00:00",
        ),
        ("TIME", "12:05 am", "00:05:00"),
        ("TEXT", " 01 |1.0|NA|null", " 01 |1.0|NA|∅"),
        ("INT[]", "[1, 2]", "[1, 2]"),
    ] {
        assert_eq!(cells(data_type, written, json!({})).unwrap(), plain);
    }
}

#[test]
fn bad_and_ambiguous_cells_are_refused() {
    for (data_type, written, problem) in [
        ("INT", "1.5", "not a valid INT"),
        ("INT", "2147483648", "does not fit"),
        ("INT", "1,234", "ambiguous"),
        ("DECIMAL(4,2)", "100", "does not fit"),
        ("DOUBLE", "1e999", "does not fit"),
        ("DOUBLE", "$5", "not a valid"),
        ("DOUBLE", "1.5|1,5", "decimal mark"),
        ("BOOLEAN", "maybe", "not a valid"),
        ("DATE", "2023-02-29", "not a valid"),
        ("DATE", "45322", "not a valid"),
        ("DATE", "03/04/2024", "ambiguous"),
        ("DATE", "31/01/24", "four digits"),
        ("DATE", "13/04/2024|04/13/2024", "day first"),
        ("TIMESTAMP", "2024-01-31 25:00:00", "not a valid"),
        ("UUID", "abc", "not a valid"),
        ("JSON", "{a", "not a valid"),
    ] {
        let error = cells(data_type, written, json!({})).unwrap_err();
        assert!(error.message().contains(problem), "{written}: {error}");
    }
    let mut unsized_integers = Dialect::default();
    unsized_integers.types.integer = "NUMBER(38,0)".into();
    assert!(load_in(&unsized_integers, b"x\n2147483648", "x INT", json!({})).is_ok());
}

#[test]
fn what_a_type_cannot_keep_is_a_warning() {
    let loaded =
        load("a,b,c,d\n1.005,abc,2024-01-31 06:00,None\n", "a DECIMAL(4,2); b CHAR(2); c DATE; d TEXT").unwrap();
    assert_eq!((loaded.text().as_str(), loaded.inspection.warnings.len()), ("1.005|abc|2024-01-31|∅", 4));
}

/// The rows of a file, and its warnings without their hints.
fn remarks(file: &str, columns: &str, settings: Value) -> (String, Vec<String>) {
    let loaded = load_with(file, columns, settings).unwrap();
    assert!(loaded.inspection.warnings.iter().all(|warning| warning.hint().is_some()));
    let first_line = |warning: &Error| warning.to_string().lines().next().unwrap().to_owned();
    (loaded.text(), loaded.inspection.warnings.iter().map(first_line).collect())
}

#[test]
fn a_cell_that_may_be_misread_is_named_and_loads_as_ever() {
    let thousands = "`1.000` in column `b` is read with a decimal point";
    for (file, columns, rows, line, warning) in [
        ("a\tb\nx\t1.000\ny\t250\n", "a TEXT; b INT", "x|1 / y|250", 2, thousands),
        ("b\n1.000\n", "b DECIMAL(9,2)", "1", 2, thousands),
        ("b\n250\n1.000\n", "", "250 / 1", 3, thousands),
        ("a|b\n2,5|1.000\n", "a DOUBLE; b DOUBLE", "2.5|1", 2, thousands),
        ("b\n-1.000\n2.000\n", "b BIGINT", "-1 / 2", 2, "the first of 2 such cells: `-1.000`"),
        ("b\n1E5\n12\n", "", "100000 / 12", 2, "`1E5` in column `b` is loaded as a number"),
        ("b\n0e12\n", "", "0", 2, "could be a code"),
        ("b\n12\nINF\n", "", "12 / Infinity", 3, "could be a code"),
        ("b\n12\n1.2E+11\n", "", "12 / 120000000000", 3, "a spreadsheet has shortened"),
        ("b\n+44\n1\n", "", "44 / 1", 2, "without its `+`"),
        ("b\n1.1\n1.9\n1.10\n", "", "1.1 / 1.9 / 1.1", 4, "the same number as an earlier cell"),
        ("b\n12345678901234567.89\n", "", "12345678901234567.89", 2, "more digits than DOUBLE PRECISION keeps"),
        ("b\n9007199254740993\n", "b DOUBLE", "9007199254740993", 2, "more digits than DOUBLE keeps"),
        ("b\n16777217\n", "b REAL", "16777217", 2, "more digits than REAL keeps"),
        ("b\n1e-50\n", "b REAL", &format!("0.{:0>50}", 1), 2, "more digits than REAL keeps"),
        ("b\n1e39\n", "b FLOAT4", &format!("{:0<40}", 1), 2, "is too large for FLOAT4"),
        ("a,b\nx,\"6\" nail\n", "", "x|6 nail", 2, "`\"6\" nail` in column `b` has lost its quotes"),
        ("a,b\n\"\"Al\"\",x\n", "", "Al\"\"|x", 2, "has lost its quotes"),
        ("a,b\nx,\"6\ny,8\"\n", "", "x|6\ny,8", 2, "its lines look like rows"),
    ] {
        let (loaded, warnings) = remarks(file, columns, json!({}));
        assert_eq!(loaded, rows);
        let is_named = |found: &String| found.starts_with(&format!("a.csv:{line}:")) && found.contains(warning);
        assert!(matches!(warnings.as_slice(), [found] if is_named(found)), "{file}: {warnings:?}");
    }
    assert_eq!(remarks("a;b\nx;1.234\n", "", json!({"delimiter": ";"})).1.len(), 1);
    assert!(cells("INT", "1.500", json!({})).unwrap_err().message().contains("could set off thousands"));
}

#[test]
fn a_sound_seed_and_one_that_took_the_hint_get_no_warning() {
    for (file, columns, settings, rows) in [
        ("b\n1.000\n250\n", "b INT", json!({"thousands": "."}), "1000 / 250"),
        ("b\n1.000\n250\n", "b INT", json!({"decimal": "."}), "1 / 250"),
        ("b\n1.000\n2.0\n", "b INT", json!({}), "1 / 2"),
        ("b\n1.000\n1.000.000\n", "b INT", json!({}), "1000 / 1000000"),
        ("b\n1.000\n2.500\n", "", json!({}), "1 / 2.5"),
        ("b\n1.234\n250\n", "b DECIMAL(9,3)", json!({}), "1.234 / 250"),
        ("b\n1E5\n+44\n", "b TEXT", json!({}), "1E5 / +44"),
        ("b\n1E5\n+44\n", "b INT", json!({}), "100000 / 44"),
        ("b\n2e3\n0.5\n1.50\n1.50\n", "", json!({}), "2000 / 0.5 / 1.5 / 1.5"),
        ("b\n1.5e3\n2.5e3\n", "", json!({}), "1500 / 2500"),
        ("b\n+5\n-3\n", "", json!({}), "5 / -3"),
        ("b\n0.30000000000000004\n0.10000000000000001\n", "", json!({}), "0.30000000000000004 / 0.10000000000000001"),
        ("b\n1234.567\n0\n", "b REAL", json!({}), "1234.567 / 0"),
        ("b\n6\" nail\n\"\"\"6\"\" nail\"\n\"x\" \n", "", json!({}), "6\" nail / \"6\" nail / x "),
        ("a,b\nx,\"Main St\nParis, FR\"\n", "", json!({}), "x|Main St\nParis, FR"),
        ("a,b\n-1,x\n", "", json!({"na_values": {"A": [-1]}}), "∅|x"),
    ] {
        assert_eq!(remarks(file, columns, settings), (rows.to_owned(), Vec::new()), "{file}");
    }
}

#[test]
fn the_width_of_a_float_is_the_dialects() {
    for (double, data_type, is_single) in [
        ("DOUBLE", "FLOAT", true),
        ("DOUBLE", "FLOAT(53)", false),
        ("DOUBLE PRECISION", "FLOAT", false),
        ("DOUBLE PRECISION", "FLOAT(24)", true),
        ("FLOAT", "REAL", false),
    ] {
        let mut dialect = Dialect::default();
        dialect.types.double = double.into();
        let loaded = load_in(&dialect, b"x\n1e39\n", &format!("x {data_type}"), json!({})).unwrap();
        assert_eq!(loaded.warnings().contains("too large"), is_single, "{data_type} beside {double}");
    }
}

#[test]
fn a_wide_seed_is_refused_unless_few_columns_are_declared() {
    let wide = |columns: usize, cell: &str| {
        let names: Vec<_> = (0..columns).map(|index| format!("c{index}")).collect();
        format!("{}\n{}\n", names.join(","), vec![cell; columns].join(","))
    };
    let file = wide(10_001, "1");
    assert!(load(&file, "").unwrap_err().to_string().starts_with("a.csv:1:1: the seed has 10001 columns"));
    assert_eq!(load(&file, "c7 INT").unwrap().text(), "1");
    let warnings = load(wide(30, "1E5"), "").unwrap().inspection.warnings;
    assert_eq!(warnings[MAX_WARNINGS..], [Error::project("a.csv has 10 more warnings")]);
}

#[test]
fn problems_are_named_by_line_and_capped() {
    let file = format!("id,city,day\r\n\r\n1,\"a\r\nb\",soon\r\n2\r\n3,a,,b\r\n{}", "x,a,\n".repeat(20));
    let error = load(file, COLUMNS).unwrap_err();
    let problems: Vec<_> =
        error.to_string().lines().filter(|line| !line.starts_with("hint")).map(String::from).collect();
    assert_eq!(problems[0], "a.csv:4:4: `soon` in column `day` is not a valid DATE");
    assert_eq!(problems[1], "a.csv:5:1: the row `2` has 1 cell, and the header has 3");
    assert_eq!(problems[2], "a.csv:6:6: the row `3,a,,b` has 4 cells, and the header has 3");
    assert_eq!(problems[10..], ["a.csv has 13 more bad cells or rows"]);
}

#[test]
fn a_damaged_file_is_refused() {
    for (bytes, problem) in [
        (&b"a,b\n1,\"x\n2,y\n"[..], "a.csv:2:3: the quote is never closed"),
        (b"a,b\n1,\"x\n2,\"y\"\n", "a.csv:2:3: the quote is closed in the middle"),
        (b"a\n\xc3\xa9\n\xe9\n", "a.csv:3:1: the line is not valid UTF-8"),
        (b"a,b\n1,2\na,b\n", "a.csv:3:1: the header is repeated"),
        (b"PK\x03\x04\0", "a.csv:1:1: the seed is a workbook"),
        (b"\n", "a.csv:1:1: the seed is empty"),
        (&vec![b'a'; 17 << 20], "a.csv:1:1: the row is over the limit"),
    ] {
        let error = load(bytes, "").unwrap_err().to_string();
        assert!(error.starts_with(problem), "{error}");
    }
}

#[test]
fn settings_are_honoured() {
    for (file, settings, plain) in [
        (&b"a\tb\n1\tx,y"[..], json!({"delimiter": "\\t"}), "1|x,y"),
        (b"a||b\n1||x|y", json!({"delimiter": "||"}), "1|x|y"),
        (b"a  b\n1 \t\"x y\"", json!({"delimiter": "\\s+"}), "1|x y"),
        (b"a,b\n1,  'x,''y'", json!({"quotechar": "'", "skipinitialspace": true}), "1|x,'y"),
        (b"a,b\nx\\,y,\"\\\"\"", json!({"escapechar": "\\", "doublequote": false}), "x,y|\""),
        (b"a,b~1,2~3,4", json!({"lineterminator": "~"}), "1|2 / 3|4"),
        (b"a\n\xe4", json!({"encoding": "cp1251"}), "д"),
        (b"a\n\xe4", json!({"encoding": "latin_1"}), "ä"),
        (b"a,b\n-1,-1\n2,?", json!({"na_values": {"A": [-1]}}), "∅|-1 / 2|?"),
        (b"a,b,c\nNULL,,?\nx,y,z", json!({"na_values": ["?"], "keep_default_na": false}), "NULL||∅ / x|y|z"),
        (b"a\nNA\nx", json!({"keep_default_na": true}), "∅ / x"),
    ] {
        assert_eq!(load_with(file, "", settings).unwrap().text(), plain);
    }
    assert_eq!(cells("DATE", "03/04/2024", json!({"dayfirst": false})).unwrap(), "2024-03-04");
    assert_eq!(cells("DATE", "03/04/24", json!({"date_format": "%d/%m/%y"})).unwrap(), "2024-04-03");
    assert_eq!(cells("INT", "1,234", json!({"thousands": ","})).unwrap(), "1234");
    assert_eq!(load_with("a", "", json!({"delimeter": ";"})).unwrap_err().hint(), Some("did you mean `delimiter`?"));
}

#[test]
fn a_changed_file_is_refused_before_any_row() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("a.csv"), CLEAN.replace("Zürich", "Bern")).unwrap();
    let planned = load(CLEAN, COLUMNS).unwrap().inspection;
    let seed = Seed { path: "a.csv".into(), content: planned.content, ..Seed::default() };
    let error = read(root.path(), &seed, &planned.columns, &Dialect::default(), &mut |_| panic!("a row")).unwrap_err();
    assert_eq!(error.message(), "a.csv has changed since it was planned");
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_file_is_refused_or_can_be_read(
        file in "(a|b|é|1|234|0|\\.|,|,|;|\t|\"|\n|\n|\r| |-|e|NA|true){0,30}",
        columns in prop::sample::select(vec!["", "", "a INT", "a TEXT; b DOUBLE"]),
    ) {
        if let Ok(loaded) = load(file, columns) {
            prop_assert!(loaded.rows.iter().all(|row| row.len() == loaded.inspection.columns.len()));
        }
    }

    #[test]
    fn any_bytes_and_settings_are_refused_or_can_be_read(
        bytes in prop::collection::vec(prop::sample::select(b"ab10.,;E+\"\"'\\ \n\n\r\0\xc3\xa9\xff\xfe".as_slice()), 0..24),
        settings in prop::collection::btree_map(
            "delimiter|quotechar|escapechar|lineterminator|decimal|thousands|date_format|na_values",
            "[,.;\"'é\\\\\n]|[,a%|*]{2}",
            0..3,
        ),
        columns in prop::sample::select(vec!["", "a REAL", "a DATE; b DECIMAL(2,1)"]),
    ) {
        if let Ok(loaded) = load_with(bytes, columns, json!(settings)) {
            prop_assert!(loaded.rows.iter().all(|row| row.len() == loaded.inspection.columns.len()));
        }
    }

    #[test]
    fn a_number_is_loaded_exactly_or_named(whole in "[1-9][0-9]{0,19}", fraction in "[0-9]{0,5}[1-9]") {
        let written = format!("{whole}.{fraction}");
        let loaded = load(format!("x\n{written}\n"), "").unwrap();
        let stored = format!("{:.*}", fraction.len(), loaded.text().parse::<f64>().unwrap());
        prop_assert_eq!(loaded.warnings().starts_with("a.csv:2:1"), stored != written);
    }

    #[test]
    fn an_inferred_type_takes_every_cell(column in "((1|234|0|\\.|,| |-|\\+|e|inf|NA|99999999999){1,4};x\n){1,4}") {
        prop_assert!(load(format!("a;b\n{column}"), "").is_ok(), "{}", column);
    }

    #[test]
    fn a_plain_spelling_is_its_own(
        cell in "(2024|01|13|9|Jan|é|-|/|\\.|,|:|:00| |T|Z|\\+|e|pm){1,9}",
        data_type in prop::sample::select(vec!["BIGINT", "NUMERIC", "DOUBLE", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ"]),
    ) {
        if let Ok(plain) = cells(data_type, &cell, json!({})) && plain != "∅" {
            prop_assert_eq!(cells(data_type, &plain, json!({})).unwrap(), plain);
        }
    }

    #[test]
    fn quoted_text_comes_back_as_it_was(
        rows in prop::collection::vec(["[aé,;\t|\"\n '\\\\]{0,6}x", "[aé,;\"\n ]{1,6}"], 0..5),
        delimiter in "[,;\t|]",
    ) {
        let quote = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
        let body: String = rows.iter().map(|[a, b]| format!("{}{delimiter}{}\r\n", quote(a), quote(b))).collect();
        let expected: Vec<Row> = rows.into_iter().map(|row| row.map(Some).into()).collect();
        prop_assert_eq!(load(format!("p{delimiter}q\n{body}"), "p TEXT; q TEXT").unwrap().rows, expected);
    }
}

#[test]
fn a_cell_that_would_be_stored_as_another_value_is_named() {
    let fault = |data_type, cell, settings| cells(data_type, cell, settings).unwrap_err().to_string();
    assert!(fault("DATE", "1/2/24", json!({"date_format": "%d/%m/%Y"})).contains("no year of four digits"));
    assert!(fault("DECIMAL(4,2)", "99.995", json!({})).contains("does not fit"));
    assert_eq!(cells("DECIMAL(4,2)", "99.994|98.999", json!({})).unwrap(), "99.994|98.999");

    let mut dialect = Dialect::default();
    let warnings = |dialect: &Dialect| load_in(dialect, b"x\n1.23456\n", "x DECIMAL", json!({})).unwrap().warnings();
    assert_eq!(warnings(&dialect), "");
    dialect.types.bare_decimal = Some((18, 3));
    assert!(warnings(&dialect).contains("is rounded"));
}

#[test]
fn a_late_row_decides_a_columns_type() {
    let file = format!("a,b\n{}1.5,x\n", "1,2\n".repeat(GUESSING_ROWS));
    let loaded = load(file, "").unwrap();
    assert_eq!(loaded.columns(), format!("a {}; b TEXT", Dialect::default().types.double));
    assert!(loaded.text().ends_with("1|2 / 1.5|x"));
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Rows without quotes, and numbers and dates in their plain spelling, take short cuts.
    #[test]
    fn quotes_and_spaces_around_a_typed_cell_change_nothing(
        cells in proptest::collection::vec("-?[019]{1,3}(\\.[05]{0,3})?|[02]0[02][04]-[01][02]-[023][019]", 1..4),
        data_type in proptest::sample::select(&["TINYINT", "DOUBLE", "DECIMAL(4, 2)", "DATE"]),
    ) {
        let outcome = |spell: fn(&String) -> String| {
            let file = format!("x,y\n{}", cells.iter().map(|cell| format!("{},a\n", spell(cell))).collect::<String>());
            load(file, &format!("x {data_type}; y TEXT")).map(|loaded| (loaded.text(), loaded.inspection.content)).ok()
        };
        prop_assert_eq!(outcome(String::clone), outcome(|cell| format!("\" {cell}\"")));
    }
}
