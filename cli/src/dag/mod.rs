//! The page that `sqlweir dag` writes: the files of `cli/page`, and the catalogue as JSON, in one document.

mod data;
mod layout;

use std::collections::HashMap;

use sqlweir_core::{Checks, Graph, ModelRun, ObjectName, Plan, Secrets, Status, Timestamp};

const MARKUP: &str = include_str!("../../page/page.html");
const STYLES: [&str; 3] =
    [include_str!("../../page/page.css"), include_str!("../../page/graph.css"), include_str!("../../page/panel.css")];
/// They become one script, so each comes after those that it imports from, and no two declare the same name.
const MODULES: [&str; 15] = [
    include_str!("../../page/data.js"),
    include_str!("../../page/lineage.js"),
    include_str!("../../page/address.js"),
    include_str!("../../page/dom.js"),
    include_str!("../../page/arrange.js"),
    include_str!("../../page/draw.js"),
    include_str!("../../page/view.js"),
    include_str!("../../page/gestures.js"),
    include_str!("../../page/legend.js"),
    include_str!("../../page/plan.js"),
    include_str!("../../page/standing.js"),
    include_str!("../../page/panel.js"),
    include_str!("../../page/overview.js"),
    include_str!("../../page/search.js"),
    include_str!("../../page/main.js"),
];

/// All that the page shows.
pub(crate) struct Catalogue {
    pub(crate) title: String,
    pub(crate) graph: Graph,
    pub(crate) checks: Checks,
    pub(crate) plan: Option<ComparedPlan>,
    pub(crate) standing: Standing,
    pub(crate) secrets: Secrets,
}

pub(crate) struct ComparedPlan {
    pub(crate) plan: Plan,
    /// The models that the files do not define as the plan does.
    pub(crate) differing: Vec<ObjectName>,
}

/// What the warehouse says of an environment.
pub(crate) enum Standing {
    LeftOut,
    Unreadable,
    Unplanned(String),
    Read { at: Timestamp, status: Status, runs: HashMap<ObjectName, Vec<ModelRun>> },
}

pub(crate) fn page(catalogue: &Catalogue) -> String {
    // Without a `<`, no text can end its element.
    let data = catalogue.data().to_string().replace('<', "\\u003c");
    let script = MODULES.map(without_imports).concat();
    let markup = MARKUP.replacen("</head>", &format!("<style>\n{}</style>\n</head>", STYLES.concat()), 1);
    format!(
        "{markup}<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">\n{script}\n</script>\n</body>\n</html>\n"
    )
}

fn without_imports(module: &str) -> String {
    let mut parts = module.split("\nimport ");
    let first = parts.next();
    first.into_iter().chain(parts.filter_map(|part| Some(part.split_once(';')?.1))).collect()
}
