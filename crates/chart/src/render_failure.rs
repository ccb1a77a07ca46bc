//! Helm's failure to render a chart, and the template lines that Helm's message names.

use std::fmt;

use super::Files;

#[derive(Debug)]
pub struct RenderFailure {
    /// The chart, as the user named it.
    pub chart: String,
    pub release: String,
    pub stderr: String,
}

impl fmt::Display for RenderFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { chart, release, stderr } = self;
        write!(f, "{chart}: helm cannot render this chart as release {release:?}:\n{}", stderr.trim_end())
    }
}

impl std::error::Error for RenderFailure {}

impl RenderFailure {
    /// Helm's message on one line, without the warnings above it and the advice below.
    pub fn cause(&self) -> String {
        let lines = self.stderr.lines().map(str::trim).filter(|line| !line.starts_with("Use --debug"));
        let start = lines.clone().position(|line| line.starts_with("Error: ")).unwrap_or(0);
        let text = lines.skip(start).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        text.strip_prefix("Error: ").unwrap_or(&text).to_owned()
    }

    /// The path within the chart and the line of each place that the message names. The outermost template is first.
    pub fn places(&self, files: &Files) -> Vec<(String, usize)> {
        let cause = self.cause();
        let mut places: Vec<(String, usize)> = Vec::new();
        for (start, _) in cause.match_indices(&format!("{}/", files.name)) {
            let mut parts = cause[start..].split([':', ')']);
            let path = parts.next().and_then(|source| files.path_of_source(source));
            // A YAML error gives its line later in the message, and counts lines of the rendered output, so it is not
            // used.
            let line = parts.next().and_then(|line| line.parse().ok()).unwrap_or(1);
            let place = path.filter(|path| files.files.contains_key(path)).map(|path| (path, line));
            places.extend(place.filter(|place| !places.contains(place)));
        }
        if places.is_empty() && cause.contains("cannot load ") {
            let read_by_helm = ["Chart.yaml", "values.yaml", "requirements.yaml"].into_iter();
            let names: Vec<&str> = read_by_helm.filter(|name| cause.contains(name)).collect();
            let charts = files.chart_folders();
            let mut paths = charts.iter().flat_map(|chart| names.iter().map(move |name| format!("{chart}{name}")));
            places.extend(paths.find_map(|path| Some((path.clone(), files.parsed(&path)?.err()?.line?))));
        }
        places
    }
}
