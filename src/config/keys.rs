//! Every key of a job, declared once.
//!
//! This table serves the YAML reader and writer, the flags of `rota add`, `rota check`,
//! `defaults`, the manual page, the completions and the JSON Schema.

use crate::limits::{
    DEFAULT_BACKOFF, DEFAULT_GRACE, DEFAULT_QUEUE_BYTES, MAX_PROCESSES, MAX_RETRIES, MIN_PERIOD,
};
use crate::time::Span;
use Kind::{
    Address, Choice, Command, Duration, Flag, Line, Number, Paths, Schedule, Size, Text, Variables,
};
use class::{
    ALWAYS, ANY, BOOT, CRON, EVERY, FOLDER_QUEUE, QUEUE, RARE, REDIS_QUEUE, TASK, WATCH, WORKER,
};

/// What a key's value looks like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A string for the shell, or a list of arguments.
    Command,
    /// A cron expression.
    Schedule,
    /// A length of time, of at least so many milliseconds.
    Duration(u8),
    /// A whole number in an inclusive range.
    Number(i8, i32),
    /// Bytes, with an optional unit.
    Size,
    /// True or false.
    Flag,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// One line of text, not empty.
    Line,
    /// One path.
    Path,
    /// Any text.
    Text,
    /// One path or several.
    Paths,
    /// One precondition or several.
    Needs,
    /// Names with values.
    Variables,
    /// Where a queue is.
    Address,
}

impl Kind {
    /// Whether a flag of this kind may be given again to add an item.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Paths | Self::Needs | Self::Variables)
    }

    /// Whether its value is stored as a number.
    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Duration(_) | Self::Number(..) | Self::Size | Self::Flag | Self::Choice(_)
        )
    }

    /// What stands for the value in help.
    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Command => "COMMAND",
            Self::Schedule => "EXPR",
            Self::Duration(_) => "TIME",
            Self::Number(..) => "N",
            Self::Size => "SIZE",
            Self::Flag => "BOOL",
            Self::Choice(_) | Self::Line => "WORD",
            Self::Text => "TEXT",
            Self::Path | Self::Paths => "PATH",
            Self::Needs => "NEED",
            Self::Variables => "NAME=VALUE",
            Self::Address => "ADDRESS",
        }
    }
}

/// Sets of jobs, by what makes them due.
pub mod class {
    use crate::config::hints::one_of;

    pub const CRON: u16 = 1;
    pub const EVERY: u16 = 1 << 1;
    pub const BOOT: u16 = 1 << 2;
    pub const ALWAYS: u16 = 1 << 3;
    pub const MANUAL: u16 = 1 << 4;
    pub const WATCH: u16 = 1 << 5;
    pub const FOLDER_QUEUE: u16 = 1 << 6;
    pub const REDIS_QUEUE: u16 = 1 << 7;
    /// Beside `CRON` or `EVERY`.
    pub const RARE: u16 = 1 << 8;

    pub const QUEUE: u16 = FOLDER_QUEUE | REDIS_QUEUE;
    pub const WORKER: u16 = ALWAYS | QUEUE;
    /// Jobs that start, do their work and end.
    pub const TASK: u16 = CRON | EVERY | BOOT | MANUAL | WATCH;
    pub const ANY: u16 = TASK | WORKER;

    /// The members of a set, as a config spells them.
    pub fn in_words(set: u16) -> String {
        let (mut left, mut words) = (set, Vec::new());
        for (members, name) in [
            (CRON, "`cron`"),
            (EVERY, "`every`"),
            (RARE, "a rare schedule (at most 24 runs a day)"),
            (BOOT, "`start: boot`"),
            (ALWAYS, "`start: always`"),
            (MANUAL, "`start: manual`"),
            (WATCH, "`watch`"),
            (QUEUE, "`queue`"),
            (FOLDER_QUEUE, "a local or `dir:` queue"),
            (REDIS_QUEUE, "a Redis queue"),
        ] {
            if left & members == members {
                left &= !members;
                words.push(name);
            }
        }
        one_of(&words)
    }
}

/// One row of a table of keys.
pub struct Declaration {
    pub name: &'static str,
    pub kind: Kind,
    /// The [`class`] of jobs that the key can apply to.
    pub applies: u16,
    /// Microseconds, a count, bytes, 0 or 1 for a flag, or the index of a choice.
    pub default: Option<i64>,
    pub help: &'static str,
}

macro_rules! declare {
    ($(#[$doc:meta])* $table:ident {
        $($variant:ident $name:literal: $kind:expr, $applies:expr, $default:expr, $help:literal;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $table {
            $($variant,)*
        }

        impl $table {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const NAMES: &[&str] = &[$($name,)*];

            pub fn declaration(self) -> &'static Declaration {
                static ROWS: &[Declaration] = &[$(Declaration {
                    name: $name,
                    kind: $kind,
                    applies: $applies,
                    default: $default,
                    help: $help,
                },)*];
                &ROWS[self as usize]
            }

            pub fn name(self) -> &'static str {
                self.declaration().name
            }

            pub fn kind(self) -> Kind {
                self.declaration().kind
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|key| key.name() == name)
            }
        }
    };
}
pub(super) use declare;

pub(super) const PERIOD: Kind = Duration(MIN_PERIOD.millis() as u8);
pub(super) const FIRST_CHOICE: Option<i64> = Some(0);

pub(super) const fn time(default: Span) -> Option<i64> {
    Some(default.micros())
}

declare! {
    /// A key of a job. The order is that of `rota check` and of the manual.
    Key {
        Cron "cron": Schedule, CRON, None,
            "Run at the slots of a cron expression";
        Every "every": PERIOD, EVERY, None,
            "Run at a fixed rate";
        Start "start": Choice(&["boot", "always", "manual"]), BOOT | ALWAYS | class::MANUAL, None,
            "Run once per boot, always, or only when triggered";
        Watch "watch": Paths, WATCH, None,
            "Run when a file or folder changes";
        Queue "queue": Address, QUEUE, None,
            "Run per message: local, dir:PATH or redis://HOST/DB";
        Run "run": Command, ANY, None,
            "The command: a string for the shell, or a list";
        If "if": Command, ANY, None,
            "Skip the run unless this command succeeds";
        Needs "needs": Kind::Needs, ANY, None,
            "Wait for clock, network, mount:PATH or path:PATH";
        Overlap "overlap": Choice(&["skip", "queue", "allow"]), TASK, FIRST_CHOICE,
            "What to do when it is due and still running";
        Lock "lock": Line, TASK | ALWAYS, None,
            "Jobs with the same lock take turns";
        Timeout "timeout": Duration(1), TASK | QUEUE, None,
            "End a run, or a message, that takes longer";
        Grace "grace": Duration(0), ANY, time(DEFAULT_GRACE),
            "Time between TERM and KILL";
        Retries "retries": Number(0, MAX_RETRIES as i32), TASK | QUEUE, Some(0),
            "Further tries after a failure (3 for a queue)";
        Backoff "backoff": Duration(1), ANY, time(DEFAULT_BACKOFF),
            "Longest wait between tries";
        Workers "workers": Number(1, MAX_PROCESSES as i32), WORKER, Some(1),
            "Copies to run side by side";
        MaxAge "max_age": Duration(1), WORKER, None,
            "Recycle a worker after this long";
        MaxMemory "max_memory": Size, WORKER, None,
            "Recycle a worker that grows beyond this";
        MaxMessages "max_messages": Number(1, i32::MAX), QUEUE, None,
            "Recycle a worker after so many messages";
        CatchUp "catch_up": Duration(0), CRON, Some(0),
            "Run a missed slot no older than this (5m if rare)";
        Reapply "reapply": Flag, CRON, Some(0),
            "Run the latest slot again after each boot";
        Rerun "rerun": Flag, RARE | BOOT, Some(0),
            "Repeat a run cut short by a stop or a power cut";
        Clock "clock": Choice(&["trusted", "any"]), CRON, FIRST_CHOICE,
            "Whether to wait until the clock can be trusted";
        Expect "expect": Duration(1), ANY, None,
            "Fail when there is no success for this long";
        Jitter "jitter": Duration(0), CRON | EVERY | BOOT, None,
            "Delay by up to this, fixed per device and job";
        OnFailure "on_failure": Command, ANY, None,
            "Command to run after a failure";
        OnSuccess "on_success": Command, ANY, None,
            "Command to run after a success";
        List "list": Line, REDIS_QUEUE, None,
            "The Redis list that holds the messages";
        Take "take": Choice(&["left", "right"]), REDIS_QUEUE, FIRST_CHOICE,
            "The end of the list to take from";
        Feed "feed": Choice(&["once", "lines"]), QUEUE, FIRST_CHOICE,
            "A process per message, or a line per message";
        MaxSize "max_size": Size, FOLDER_QUEUE, Some(DEFAULT_QUEUE_BYTES as i64),
            "Most that the queue and its dead letters may hold";
        Env "env": Variables, ANY, None,
            "Variables to set";
        Dir "dir": Line, ANY, None,
            "Working folder, if not the config's";
        Shell "shell": Line, ANY, None,
            "The shell for commands, if not /bin/sh";
        Stdin "stdin": Text, TASK | ALWAYS, None,
            "Text to give the command as its input";
        User "user": Line, ANY, None,
            "Run as this user";
        Nice "nice": Number(-20, 19), ANY, None,
            "Priority, from -20 (highest) to 19";
        Timezone "timezone": Line, ANY, None,
            "The zone of this job's schedule";
        Enabled "enabled": Flag, ANY, Some(1),
            "Set to false to keep the job without running it";
    }
}

impl Key {
    /// Whether this is one of the keys that say when a job is due.
    pub fn is_timing(self) -> bool {
        (self as u8) < Self::Run as u8
    }

    /// Its flag in `rota add`, without the dashes.
    pub fn flag(self) -> String {
        self.name().replace('_', "-")
    }

    /// Takes `catch-up` as well as `catch_up`.
    pub fn from_flag(flag: &str) -> Option<Self> {
        Self::named(&flag.replace('-', "_"))
    }

    /// Whether a job may say `none`, to do without what `defaults` gives it.
    pub fn can_be_none(self) -> bool {
        let is_optional = self.is_option() && self.declaration().default.is_none();
        is_optional && (self.kind().is_number() || self.kind() == Command)
    }

    /// Whether it is neither a job's timing nor its command.
    pub fn is_option(self) -> bool {
        !self.is_timing() && self != Self::Run
    }
}
