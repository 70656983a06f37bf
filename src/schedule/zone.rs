//! Time zones, from the bytes of a zone file or from a POSIX string.

use serde::{Deserialize, Serialize};
use tz::{TimeZone, UtcDateTime};

use super::field::Field;
use crate::text::Printable;
use crate::time::{Span, Wall};

/// POSIX leaves a zone with no dates or no offset to each C library, and they disagree.
/// These are completed as the places that use them have it; any other is refused.
const COMPLETIONS: [(&str, &str); 6] = [
    ("UTC GMT UCT Etc/UTC Etc/GMT", ""),
    ("WET0WEST GMT0BST", ",M3.5.0/1,M10.5.0"),
    ("CET-1CEST MET-1MEST", ",M3.5.0,M10.5.0/3"),
    ("EET-2EEST", ",M3.5.0/3,M10.5.0/4"),
    ("AST4ADT EST5EDT CST6CDT MST7MDT PST8PDT AKST9AKDT", ",M3.2.0,M11.1.0"),
    ("AEST-10AEDT", ",M10.1.0,M4.1.0/3"),
];

/// What a [`Zone`] is built from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ZoneSource {
    File(Vec<u8>),
    Posix(String),
}

/// The offset from UTC at every instant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(TimeZone);

impl Zone {
    pub fn utc() -> Self {
        Self(TimeZone::utc())
    }

    pub fn new(source: &ZoneSource) -> Result<Self, String> {
        match source {
            ZoneSource::File(bytes) => Self::from_file(bytes)
                .ok_or_else(|| "the zone file is damaged, or is not one; reinstall tzdata".into()),
            ZoneSource::Posix(text) => Self::from_posix(text.trim_ascii()).ok_or_else(|| {
                format!(
                    "unknown time zone `{}`; use a name such as Europe/Berlin (which needs \
                     tzdata), or a POSIX string with its dates, such as CET-1CEST,M3.5.0,M10.5.0/3",
                    Printable(text.trim_ascii().as_bytes())
                )
            }),
        }
    }

    fn from_file(bytes: &[u8]) -> Option<Self> {
        let zone = TimeZone::from_tz_data(bytes).ok()?;
        let is_sane = |kind: &tz::LocalTimeType| kind.ut_offset().abs() < 26 * 3600;
        zone.as_ref().local_time_types().iter().all(is_sane).then_some(Self(zone))
    }

    /// tz-rs takes changes at hours such as -1 and 26, which OpenWrt writes for Nuuk and Jerusalem,
    /// only from the footer of a zone file. So the string becomes the footer of an empty one.
    fn from_posix(text: &str) -> Option<Self> {
        let known = COMPLETIONS.iter().find(|(zones, _)| zones.split(' ').any(|zone| zone == text));
        let dates = match known {
            Some((_, "")) => return Some(Self::utc()),
            Some((_, dates)) => dates,
            None if text.is_empty() => return None,
            None => "",
        };
        // A header that counts one kind of local time and one byte of names, and those seven bytes.
        let mut block = [0; 51];
        block[..5].copy_from_slice(b"TZif3");
        (block[39], block[43]) = (1, 1);
        let parts: [&[u8]; 6] = [&block, &block, b"\n", text.as_bytes(), dates.as_bytes(), b"\n"];
        Self::from_file(&parts.concat())
    }

    /// How far local time is ahead of UTC.
    pub fn offset_at(&self, at: Wall) -> Span {
        Span::from_secs(self.seconds_east(at.secs()))
    }

    /// Such as "Mon".
    pub fn weekday(&self, at: Wall) -> &'static str {
        let local = UtcDateTime::from_timespec((at + self.offset_at(at)).secs(), 0).ok();
        local.and_then(|local| Field::WEEKDAY.name(local.week_day().into())?.get(..3)).unwrap_or("")
    }

    pub(super) fn seconds_east(&self, instant: i64) -> i64 {
        let zone = self.0.as_ref();
        // A file with no rule for the future stays as its last change left it.
        let last =
            || zone.local_time_types().get(zone.transitions().last()?.local_time_type_index());
        let kind = zone.find_local_time_type(instant).ok().or_else(last);
        kind.map_or(0, |kind| kind.ut_offset().into())
    }
}

/// The zone of a config, and those that its jobs name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zones {
    default: Zone,
    named: Vec<(String, Zone)>,
}

impl Zones {
    pub fn new(default: Zone, named: Vec<(String, Zone)>) -> Self {
        Self { default, named }
    }

    /// The zone for a job's `timezone` key.
    pub fn get(&self, name: Option<&str>) -> &Zone {
        let found = self.named.iter().find(|(known, _)| Some(known.as_str()) == name);
        found.map_or(&self.default, |(_, zone)| zone)
    }
}

impl Default for Zones {
    fn default() -> Self {
        Self::new(Zone::utc(), Vec::new())
    }
}
