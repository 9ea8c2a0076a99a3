//! Reports as JUnit XML: a suite for each file, and a case for each step.

use neo_protocol::text;

use crate::report::{Report, StepReport, Verdict};

pub fn junit(reports: &[Report]) -> String {
    let suite = |report: &Report| {
        let name = escaped(&report.file);
        let cases: String =
            (1..).zip(&report.steps).map(|(number, step)| case(&name, number, step)).collect();
        format!(
            "  <testsuite name=\"{name}\" {}>\n{cases}  </testsuite>\n",
            totals(std::slice::from_ref(report))
        )
    };
    let suites: String = reports.iter().map(suite).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n{suites}</testsuites>\n",
        totals(reports)
    )
}

fn totals(reports: &[Report]) -> String {
    let count = |verdict| reports.iter().map(|report| report.count(verdict)).sum::<usize>();
    let steps = reports.iter().flat_map(|report| &report.steps);
    let (tests, seconds) = (steps.clone().count(), steps.map(|step| step.seconds).sum::<f64>());
    let (failures, skipped) = (count(Verdict::Failed), count(Verdict::Skipped));
    format!(
        "tests=\"{tests}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\" time=\"{seconds:.3}\""
    )
}

fn case(suite: &str, number: usize, step: &StepReport) -> String {
    let name = escaped(&text::shorten(&text::one_line(&step.text), 100));
    let faults = escaped(&step.faults.join("\n"));
    let inside = match step.verdict {
        Verdict::Passed => String::new(),
        Verdict::Failed => format!("<failure message=\"{}\">{faults}</failure>", text::one_line(&faults)),
        Verdict::Skipped => "<skipped/>".into(),
    };
    format!(
        "    <testcase classname=\"{suite}\" name=\"{number}. {name}\" time=\"{:.3}\">{inside}<system-out>{}</system-out></testcase>\n",
        step.seconds,
        escaped(&step.reply)
    )
}

/// XML has no way to write most control characters, or these two.
fn escaped(text: &str) -> String {
    let legal = text::for_terminal(text).replace(['\u{fffe}', '\u{ffff}'], "");
    legal.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
