//! A spreadsheet's sheets, each as CSV.

use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Reader};
use neo_sdk::{Error, Result};

use crate::Part;

/// A sheet that is not wanted has no text.
pub(crate) fn read(bytes: &[u8], is_wanted: impl Fn(usize, &str) -> bool) -> Result<Vec<Part>> {
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        Error::failed("it is an archive, or a document that is locked or of an old format; Neo reads .pdf, .docx, .pptx, .xlsx, .xls and .ods")
    })?;
    let mut parts = Vec::new();
    for (number, name) in (1..).zip(book.sheet_names()) {
        let text = match is_wanted(number, &name).then(|| book.worksheet_range(&name)) {
            Some(Ok(cells)) => cells
                .rows()
                .map(|row| row.iter().map(field).collect::<Vec<_>>().join(",") + "\n")
                .collect(),
            Some(Err(error)) => format!("[This sheet cannot be read: {error}]"),
            None => String::new(),
        };
        parts.push(Part { name, text });
    }
    Ok(parts)
}

fn field(cell: &Data) -> String {
    let text = match cell {
        Data::DateTime(time) => time_of(time),
        // Excel shows 15 digits, and the rest is left over from binary fractions.
        Data::Float(number) if number.fract() != 0.0 => format!("{number:.14e}")
            .parse()
            .unwrap_or(*number)
            .to_string(),
        other => other.to_string(),
    };
    if text.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn time_of(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let (sign, seconds) = (
            if time.as_f64() < 0.0 { "-" } else { "" },
            (time.as_f64().abs() * 86_400.0).round() as u64,
        );
        return format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3_600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let date = format!("{year}-{month:02}-{day:02}");
    if (hour, minute, second) == (0, 0, 0) {
        date
    } else {
        format!("{date} {hour:02}:{minute:02}:{second:02}")
    }
}
