//! The page that `sqlweir dag` writes: the files of `cli/page`, and the graph as JSON, in one document.

mod layout;

use serde_json::json;
use sqlweir_core::{Graph, Plan};

use crate::output::json;

const MARKUP: &str = include_str!("../../page/page.html");
const STYLE: &str = include_str!("../../page/page.css");
/// Each comes after those that it imports from.
const MODULES: [&str; 4] = [
    include_str!("../../page/graph.js"),
    include_str!("../../page/canvas.js"),
    include_str!("../../page/panel.js"),
    include_str!("../../page/main.js"),
];

pub(crate) fn page(title: &str, graph: &Graph, plan: Option<&Plan>) -> String {
    let plan = plan.map(|plan| json!({"environment": plan.environment, "changes": json::changes(&plan.changes)}));
    let data = json!({"title": title, "nodes": graph.nodes, "places": places(graph), "plan": plan});
    // Without a `<`, no text can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let script = MODULES.map(without_imports).concat();
    let markup = MARKUP.replacen("</head>", &format!("<style>\n{STYLE}</style>\n</head>"), 1);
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

/// A place for each selected node.
fn places(graph: &Graph) -> Vec<Option<layout::Place>> {
    let mut next = 0..;
    let drawn: Vec<_> = graph.nodes.iter().map(|node| if node.selected { next.next() } else { None }).collect();
    let selected = graph.nodes.iter().filter(|node| node.selected);
    let parents: Vec<_> = selected.map(|node| node.parents.iter().filter_map(|at| drawn[*at]).collect()).collect();
    let mut places = layout::places(&parents).into_iter();
    drawn.iter().map(|position| position.and_then(|_| places.next())).collect()
}
