//! When a schedule runs.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use neo_protocol::{Failure, text};

pub(crate) struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    /// With no `zone`, it is the machine's.
    pub fn new(cron: &str, zone: Option<&str>) -> Result<Self, Failure> {
        // As in Vixie cron: a time that the clocks skip runs after the change, and one that they repeat runs once.
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let parsed = parser.parse(text::start_of(cron.trim(), 1_000));
        let cron = parsed.map_err(|error| {
            Failure::invalid_input(format!(
                "`{}` gives no times ({error}); write the minute, hour, day, month and weekday, as in \"0 8 * * 1-5\"",
                text::shorten(cron, 60)
            ))
        })?;
        let unknown = |_| {
            Failure::invalid_input(format!(
                "there is no time zone `{}`; write it like Europe/Oslo",
                text::shorten(zone.unwrap_or_default(), 60)
            ))
        };
        let zone = zone.map(TimeZone::get).transpose().map_err(unknown)?;
        Ok(Self {
            cron,
            zone: zone.unwrap_or_else(TimeZone::system),
        })
    }

    /// Both are in seconds since 1970. `None` if it never runs again.
    pub fn after(&self, time: i64) -> Option<i64> {
        let time = Timestamp::from_second(time)
            .ok()?
            .to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&time, false).ok()?;
        Some(next.timestamp().as_second())
    }

    pub fn zone_name(&self) -> Option<&str> {
        self.zone.iana_name()
    }

    pub fn in_words(&self) -> String {
        let zone = self.zone_name().unwrap_or("this machine's");
        let times = self.cron.describe();
        format!("{}, in {zone} time", times.trim_end_matches('.'))
    }

    pub fn show(&self, time: i64, format: &str) -> String {
        let time = Timestamp::from_second(time).unwrap_or_default();
        time.to_zoned_datetime(self.zone.clone())
            .strftime(format)
            .to_string()
    }
}
