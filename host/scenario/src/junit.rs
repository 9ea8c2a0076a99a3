//! Reports as JUnit XML: a suite for each file, and a case for each step.

use std::io;

use neo_protocol::text;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use crate::report::{ScenarioReport, StepReport, Verdict};

type Xml = Writer<Vec<u8>>;

pub fn junit(reports: &[ScenarioReport]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    with_totals(xml.create_element("testsuites"), reports)
        .write_inner_content(|xml| reports.iter().try_for_each(|report| suite(xml, report)))?;
    Ok(xml.into_inner())
}

fn suite(xml: &mut Xml, report: &ScenarioReport) -> io::Result<()> {
    let name = legal(&report.file);
    let element = xml
        .create_element("testsuite")
        .with_attribute(("name", name.as_str()));
    with_totals(element, std::slice::from_ref(report)).write_inner_content(|xml| {
        (1..)
            .zip(&report.steps)
            .try_for_each(|(number, step)| case(xml, &name, number, step))
    })?;
    Ok(())
}

fn with_totals<'a>(
    element: ElementWriter<'a, Vec<u8>>,
    reports: &[ScenarioReport],
) -> ElementWriter<'a, Vec<u8>> {
    let count = |verdict| {
        reports
            .iter()
            .map(|report| report.count(verdict))
            .sum::<usize>()
    };
    let steps = reports.iter().flat_map(|report| &report.steps);
    let totals = [
        ("tests", steps.clone().count().to_string()),
        ("failures", count(Verdict::Failed).to_string()),
        ("errors", "0".to_owned()),
        ("skipped", count(Verdict::Skipped).to_string()),
        (
            "time",
            format!("{:.3}", steps.map(|step| step.seconds).sum::<f64>()),
        ),
    ];
    element.with_attributes(totals.iter().map(|(key, value)| (*key, value.as_str())))
}

fn case(xml: &mut Xml, suite: &str, number: usize, step: &StepReport) -> io::Result<()> {
    let name = format!(
        "{number}. {}",
        legal(&text::shorten(&text::one_line(&step.text), 100))
    );
    let seconds = format!("{:.3}", step.seconds);
    let faults = legal(&step.faults.join("\n"));
    let attributes = [
        ("classname", suite),
        ("name", name.as_str()),
        ("time", seconds.as_str()),
    ];
    xml.create_element("testcase")
        .with_attributes(attributes)
        .write_inner_content(|xml| {
            match step.verdict {
                Verdict::Passed => {}
                Verdict::Failed => {
                    xml.create_element("failure")
                        .with_attribute(("message", text::one_line(&faults).as_str()))
                        .write_text_content(BytesText::new(&faults))?;
                }
                Verdict::Skipped => {
                    xml.create_element("skipped").write_empty()?;
                }
            }
            xml.create_element("system-out")
                .write_text_content(BytesText::new(&legal(&step.reply)))?;
            Ok(())
        })?;
    Ok(())
}

/// XML has no way to write most control characters, or these two.
fn legal(text: &str) -> String {
    text::for_terminal(text).replace(['\u{fffe}', '\u{ffff}'], "")
}
