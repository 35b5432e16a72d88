//! What is deployed of a project's Python, and what counts as a change to it.

use super::{assert_settled, write};
use crate::support::Project;

/// A model whose one value reaches it through most of the ways that Python has.
fn priced(project: &Project) {
    project.write("lib/__init__.py", "");
    project.write("lib/base.py", "import os\n\nFEE = int(os.environ.get('FEE', 1))\nOTHER = 5\n");
    project.write("lib/late.py", "def later():\n    return 1000\n");
    write(
        project,
        "lib/steps.py",
        r#"
        import dataclasses, re
        from . import base

        STEPS = {}
        DIGITS = re.compile(r"\d+")
        TENS = [10]
        TENS.append(20)

        def step(function):
            STEPS[function.__name__] = function
            return function

        @step
        def tens():
            return sum(TENS)

        @dataclasses.dataclass
        class Price:
            text: str

            def total(self):
                from lib.late import later
                return int(DIGITS.search(self.text)[0]) + sum(step() for step in STEPS.values()) + base.FEE + later()

        def unused():
            return 0
    "#,
    );
    write(
        project,
        "models/priced.py",
        r#"
        import lib.steps

        @model("city.priced", owner="ann", columns={"total": "int", "tick": "int"})
        def execute(context):
            total = lib.steps.Price("£100").total()
            return context.fetchdf(f"SELECT {total} AS total, n AS tick FROM src.clock")
    "#,
    );
}

with_python! {
    duckdb fn a_run_needs_none_of_the_files_and_keeps_the_planned_constants(project) {
        priced(project);
        project.variables.push(("FEE", "2".into()));
        project.plan(&[]);
        project.variables.push(("FEE", "9".into()));
        ["lib", "models"].iter().for_each(|folder| std::fs::remove_dir_all(project.path(folder)).unwrap());
        project.wait_days(1);
        let run = project.run(&[]).tick;
        assert_eq!(project.rows("FROM city.priced"), [format!("1132|{run}")]);
    }

    duckdb fn only_what_the_function_reaches_rebuilds_it(project) {
        priced(project);
        let first = project.plan(&[]).tick;
        project.replace("lib/base.py", "OTHER = 5", "OTHER = 6");
        project.replace("lib/steps.py", "return 0", "return 1");
        project.replace("lib/steps.py", "import dataclasses, re", "# Prices.\nimport json\nimport re, dataclasses");
        project.replace("models/priced.py", "(\"£100\")", "(\n        '£100',\n    )");
        std::fs::rename(project.path("models/priced.py"), project.path("models/moved.py")).unwrap();
        assert_settled(project);
        project.replace("models/moved.py", "ann", "bob");
        project.plan(&[]);
        assert_eq!(project.ticks("city.priced"), [first]);
        for (path, old, new, total) in [("late", "1000", "2000", 2131), ("steps", "append(20)", "append(30)", 2141), ("base", "1))", "3))", 2143)] {
            project.replace(&format!("lib/{path}.py"), old, new);
            let tick = project.plan(&[]).tick;
            assert_eq!(project.rows("FROM city.priced"), [format!("{total}|{tick}")]);
        }
    }

    duckdb fn a_secret_is_read_when_the_model_runs_and_is_never_stored(project) {
        project.variables.push(("FEED_TOKEN", "made-up-token".into()));
        write(project, "models/feed.py", r#"
            import os

            LOGIN = os.environ["FEED_TOKEN"]
            HEADERS = {"reversed": LOGIN[::-1]}

            @model("city.feed", columns={"n": "int"})
            def execute():
                return pd.DataFrame({"n": [len(HEADERS["reversed"])]})
        "#);
        project.succeeds(&["plan", "--out", "next.plan"]);
        project.succeeds(&["apply", "next.plan"]);
        project.variables.push(("FEED_TOKEN", "another".into()));
        assert_settled(project);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("FROM city.feed"), ["7"]);
        for file in ["next.plan", "town.duckdb", ".cache/sqlweir/python.json"] {
            let text = String::from_utf8_lossy(&std::fs::read(project.path(file)).unwrap()).into_owned();
            assert!(!text.contains("made-up") && !text.contains("pu-edam"), "{file}");
        }
    }

    duckdb fn a_file_as_windows_saves_it_is_the_same_code(project) {
        crate::python::models::tips(project);
        project.plan(&[]);
        let text = std::fs::read_to_string(project.path("models/tips.py")).unwrap();
        project.write("models/tips.py", format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_settled(project);
    }

    duckdb fn what_an_import_puts_into_a_registry_is_deployed(project) {
        project.write("lib/registry.py", "ALL = {}\ndef add(function):\n    ALL[function.__name__] = function\n");
        project.write("lib/plugins.py", "from lib.registry import add\n@add\ndef plugin(): pass\n");
        project.write("lib/starred.py", "def origin(): return 'starred'\n");
        write(project, "models/found.py", r#"
            import functools
            import lib.plugins
            from lib.registry import ALL, add

            def origin(): return "own"
            from lib.starred import *

            assigned = add(len), add(max)
            popped = ALL.pop("max")

            class Base: pass
            class Child(Base): pass

            @functools.singledispatch
            def sort(value): return "any"
            @sort.register
            def of_int(value: int): return "int"

            UNUSED = sorted([2, 1])

            @model("city.found", columns={"names": "text"})
            def execute(context):
                names = [*ALL, origin(), Base.__subclasses__()[0].__name__, sort(1)]
                return context.fetchdf(f"SELECT '{' '.join(names)}' AS names")
        "#);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT names FROM city.found"), ["plugin len starred Child int"]);
        project.replace("models/found.py", "[2, 1]", "[3]");
        assert_settled(project);
    }

    duckdb fn an_assignment_that_may_be_there_for_its_effect_is_warned_of(project) {
        write(project, "macros/all.py", r#"
            import decimal, logging, os, sys
            logger = logging.getLogger(__name__)
            region = os.environ.get("REGION")
            FOR_OTHERS = sorted({2, 1})
            seen = set()
            previous = decimal.setcontext(decimal.Context(prec=2))
            _added = sys.path.append("tools")

            @macro()
            def third(evaluator):
                return str(decimal.Decimal(1) / 3)
        "#);
        project.model("third", "kind FULL", "SELECT @third() AS n");
        let outcome = project.plan(&[]);
        assert_eq!(outcome.stderr.matches("this assignment is not deployed").count(), 2);
        outcome.says(&["macros/all.py:9", "macros/all.py:10"]);
        project.replace("macros/all.py", "previous = ", "");
        project.replace("macros/all.py", "_added = ", "");
        assert!(!project.plan(&[]).stderr.contains("not deployed"));
        assert_eq!(project.rows("FROM city.third"), ["0.33"]);
    }

    duckdb fn a_macro_that_names_another_table_rebuilds_its_model(project) {
        write(project, "macros/source.py", r#"
            @macro()
            def source(evaluator):
                return open("source.txt").read()
        "#);
        project.model("old", "kind FULL", "SELECT 'old' AS age");
        project.model("new", "kind FULL", "SELECT 'new' AS age");
        project.model("reader", "kind FULL", "SELECT age FROM @source()");
        for age in ["old", "new"] {
            project.write("source.txt", format!("city.{age}"));
            project.plan(&[]);
            assert_eq!(project.rows("SELECT age FROM city.reader"), [age]);
        }
    }

    duckdb fn a_macro_can_come_from_a_package_and_a_password_from_a_file(project) {
        write(project, "site-packages/shared.py", r#"
            @macro()
            def doubled(evaluator, value):
                return value * 2
        "#);
        project.write("login.json", r#"{"user": "ann", "password": "correct-horse"}"#);
        write(project, "macros/__init__.py", r#"
            import json, shared
            LOGIN = json.load(open("login.json"))

            @macro()
            def length(evaluator):
                return len(LOGIN["password"])
        "#);
        project.variables.push(("PYTHONPATH", project.path("site-packages").display().to_string()));
        project.model("twice", "kind FULL", "SELECT @doubled(@length()) AS n");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT n FROM city.twice"), ["26"]);
        assert!(!project.rows("SELECT * FROM sqlweir.sqlweir_definitions").concat().contains("correct-horse"));
    }
}
