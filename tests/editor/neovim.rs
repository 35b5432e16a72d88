//! The server under a real editor.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{assert_has, planned_city};

#[test]
#[ignore = "needs Neovim: run `cargo xtask test`"]
fn neovim_shows_fixes_completes_and_renames() {
    let mut project = planned_city();
    project.write("drive.lua", include_str!("neovim.lua"));
    let program = std::env::var_os("SQLWEIR_TEST_NEOVIM").unwrap_or_else(|| "nvim".into());
    let mut neovim = Command::new(program);
    neovim.args(["--headless", "--clean", "-n", "-c", "luafile drive.lua"]).current_dir(project.root());
    for folder in ["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
        neovim.env(folder, project.path("home"));
    }
    let output =
        neovim.env("SQLWEIR", env!("CARGO_BIN_EXE_sqlweir")).stdin(Stdio::null()).output().expect("is it installed?");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let seen: Value = serde_json::from_slice(&std::fs::read(project.path("seen.json")).unwrap()).unwrap();
    assert_eq!(seen["marked"], "totl");
    assert_eq!(seen["fixed"], "SELECT '🚕' AS cab, zone, total");
    assert_eq!(seen["completions"], json!(["zone", "total", "tick", "cab", "fares"]));
    assert_has(seen["hover"].as_str().unwrap(), &["HUGEINT"]);
    assert_has(seen["lens"].as_str().unwrap(), &["change: rebuilt"]);
    assert_eq!(seen["exit"], 0);
    project.plan(&[]);
    assert_eq!(project.rows("SELECT cab, takings FROM city.board ORDER BY zone"), ["🚕|20", "🚕|40"]);
}
