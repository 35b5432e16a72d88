//! Holds `docs/cli.md` to the command line's own definition.

use clap::{Arg, CommandFactory};

use crate::arguments::Arguments;

/// What follows this line in the page is generated.
const MARKER: &str =
    "<!-- Generated from the command line's definition: UPDATE_DOCS=1 cargo test -p sqlweir --bins -->\n";

fn row(argument: &Arg) -> String {
    let values = argument.get_value_names().into_iter().flatten().filter(|_| argument.get_action().takes_values());
    let flags =
        [argument.get_short().map(|short| format!("-{short}")), argument.get_long().map(|long| format!("--{long}"))];
    let flags = flags.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let name = values.fold(flags, |name, value| format!("{name} {value}"));
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let choices: Vec<_> =
        argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    if argument.get_action().takes_values() {
        help.extend((!choices.is_empty()).then(|| format!(" ({})", choices.join(", "))));
        help.extend(argument.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    help.extend(argument.get_env().map(|variable| format!(" [variable: `{}`]", variable.display())));
    format!("| `{}` | {} |\n", name.trim(), help.trim().replace('|', "\\|"))
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments.filter(|argument| !argument.is_hide_set()).map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

#[test]
fn the_reference_is_current() {
    let root = Arguments::command();
    let mut reference = format!("\n## Global options\n{}", table(root.get_arguments()));
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        let about = command.get_about().unwrap();
        reference += &format!("\n## {name}\n\n{about}.\n{}", table(command.get_arguments()));
        for inner in command.get_subcommands() {
            let about = inner.get_about().unwrap();
            reference += &format!("\n### {name} {}\n\n{about}.\n{}", inner.get_name(), table(inner.get_arguments()));
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, current) = page.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, [introduction, MARKER, &reference].concat()).unwrap();
    } else {
        assert!(current == reference, "docs/cli.md is out of date; run: UPDATE_DOCS=1 cargo test -p sqlweir --bins");
    }
}
