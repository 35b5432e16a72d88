//! With `skip_unchanged` and `follow_late_data`, work follows what the data did: no less, and no more.

mod late_data;
mod refactoring;
mod skipping;

use serde_json::Value;

use crate::support::Project;

/// What a command's JSON says that it did.
struct Done(Value);

impl Done {
    #[track_caller]
    fn by(project: &mut Project, arguments: &[&str]) -> Self {
        Self(project.result(arguments)["execution"].take())
    }

    #[track_caller]
    fn next_day(project: &mut Project) -> Self {
        project.wait_days(1);
        Self::by(project, &["run"])
    }

    /// The models of one of its lists, without their schema.
    fn models(&self, list: &str) -> Vec<&str> {
        let entries = self.0[list].as_array().unwrap().iter();
        let names = entries.map(|entry| entry.get("model").unwrap_or(entry).as_str().unwrap());
        let mut names = Vec::from_iter(names.map(|name| name.trim_start_matches("city.")));
        names.sort_unstable();
        names
    }

    /// The days of March that it computed for a model.
    fn days(&self, model: &str) -> Vec<u32> {
        let computed = self.0["computed"].as_array().unwrap().iter();
        let ranges = computed.filter(|work| work["model"] == format!("city.{model}"));
        let day = |time: &Value| time.as_str().unwrap()[8..10].parse::<u32>().unwrap();
        let ranges = ranges.flat_map(|work| work["ranges"].as_array().unwrap());
        ranges.flat_map(|range| day(&range["start"])..day(&range["end"])).collect()
    }
}
