//! Every capacity and default, with its unit and reason.

use crate::time::{Span, Wall};

// Tables

/// Jobs in the config and the registry together.
pub const MAX_JOBS: usize = 256;
/// Live processes started by the runner.
pub const MAX_PROCESSES: usize = 128;
/// Jobs, and those removed or known only from a record.
pub const MAX_JOB_ENTRIES: usize = 2 * MAX_JOBS + MAX_PROCESSES;
/// Runs: a job may have one to retry, one waiting and two hooks waiting, besides those that are live.
pub const MAX_RUNS: usize = 4 * MAX_JOBS + MAX_PROCESSES;
/// Bytes in a job's name.
pub const MAX_NAME_BYTES: usize = 64;

// Configuration

/// Bytes in a config, `.env`, registry or crontab.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// From this period up an `every` job is rare: it is recorded on flash and first runs after a wait.
pub const LONG_PERIOD: Span = Span::HOUR;
/// Bytes in a cron expression: twice what it takes to list every value of every field.
pub const MAX_SCHEDULE_BYTES: usize = 1024;
/// A cron job with at most this many slots a day is rare.
pub const RARE_SLOTS_PER_DAY: u32 = 24;
/// The shortest `every`; below it a small board does little but fork.
pub const MIN_PERIOD: Span = Span::from_millis(10);
/// The period of a job that gives no timing, as in Tina4's service runner.
pub const DEFAULT_INTERVAL: Span = Span::from_secs(5);
/// How long work in hand may go on after a stop; with `grace`, well inside systemd's 90 s.
pub const DEFAULT_DRAIN: Span = Span::from_secs(30);
/// Between TERM and KILL: enough to flush files on a slow card.
pub const DEFAULT_GRACE: Span = Span::from_secs(10);
/// The longest wait between tries, so that recovery is noticed within a minute.
pub const DEFAULT_BACKOFF: Span = Span::MINUTE;
/// How late a rare job may run: it covers a restart or a reboot.
pub const DEFAULT_CATCH_UP: Span = Span::from_secs(300);
/// Further tries of a message, to ride out a hiccup before it is given up as dead.
pub const DEFAULT_QUEUE_RETRIES: u32 = 3;
/// Bytes in a local queue with its dead letters, sized for a router's flash.
pub const DEFAULT_QUEUE_BYTES: u64 = 16 << 20;
/// The most `retries`, so that a count of tries fits 16 bits.
pub const MAX_RETRIES: u32 = 65_000;
/// The longest duration in a config: a century, far from any overflow.
pub const MAX_DURATION: Span = Span::DAY.times(36_525);
/// Bytes in one job with its defaults; the kernel takes no longer argument.
pub const MAX_JOB_BYTES: usize = 128 << 10;
/// Levels of nesting in YAML; a config needs four.
pub const MAX_YAML_DEPTH: usize = 8;
/// Keys and values in a YAML file: five times what 256 jobs with every key need, in a few MiB.
pub const MAX_YAML_NODES: usize = 100_000;
/// Bytes that YAML aliases may copy in all: room for a shared block in every job, not for a bomb.
pub const MAX_ALIAS_BYTES: usize = 2 << 20;
/// Syntax errors stepped over to find further problems; each costs one more reading of the file.
pub const MAX_REPAIRS: usize = 16;
/// Variables in `.env`, and in a job's `env`.
pub const MAX_VARIABLES: usize = 4096;
/// Bytes in the variables of `.env`: a quarter of what `exec` takes with the usual 8 MiB stack.
pub const MAX_ENV_BYTES: usize = 512 << 10;
/// Problems listed for one file; more would scroll the first away.
pub const MAX_PROBLEMS: usize = 100;

// Looking ahead and importing

/// Slots that `rota next` lists: enough to show a pattern.
pub const DEFAULT_LISTED_SLOTS: usize = 5;
/// The most it lists: more than a year of minutes.
pub const MAX_LISTED_SLOTS: usize = 1_000_000;
/// How far `rota plan` looks: most schedules repeat daily.
pub const DEFAULT_PLAN: Span = Span::DAY;
/// The furthest it looks; it keeps 8 bytes for each minute.
pub const MAX_PLAN: Span = Span::DAY.times(366);
/// Lines that are not blank in the crontabs of one import; Debian's cron reads no more.
pub const MAX_CRONTAB_LINES: usize = 10_000;
/// Variables in force at one line of a crontab; every job below it repeats them.
pub const MAX_CRONTAB_VARIABLES: usize = 256;

// Engine

/// The wait after a first failure; it doubles from there.
pub const FIRST_BACKOFF: Span = Span::SECOND;
/// A worker that ran this long starts its backoff afresh. An interpreter on a slow board can take
/// seconds just to reach its crash.
pub const STEADY_RUN: Span = Span::from_secs(10);
/// How long a new worker has to start up before the next of its job is recycled.
pub const RECYCLE_GAP: Span = Span::SECOND;
/// How often a worker with `max_memory` is measured.
pub const MEMORY_CHECK: Span = Span::from_secs(2);
/// The timeout of a hook, or a worker's `if`, when the job has none: a hung alarm would mute the next.
pub const HOOK_TIMEOUT: Span = Span::MINUTE.times(10);
/// A look at `needs` that takes longer has met a dead mount.
pub const PROBE_TIMEOUT: Span = Span::from_secs(5);
/// What is still there this long after KILL is stuck in the kernel, or another user's.
pub const UNKILLABLE: Span = Span::from_secs(3);
/// How often a waiting job looks at its needs or the clock, until `CLOCK_PATIENCE` after boot.
pub const LOOK_AGAIN: Span = Span::SECOND;
/// The same from then on, when the wait may well last for days.
pub const LOOK_AGAIN_LATER: Span = Span::from_secs(2);
/// A burst of changes to watched files is over after this much quiet.
pub const WATCH_QUIET: Span = Span::from_millis(250);
/// A file that never rests still gets a run this often.
pub const WATCH_LONGEST_BURST: Span = Span::from_secs(30);
/// How long before a slot its runs are begun: time to wake, to write the record and to fork.
pub const HEAD_START: Span = Span::from_millis(3);
/// What each job of the slot adds to that: about one fork.
pub const HEAD_START_PER_JOB: Span = Span::from_micros(150);
/// The most in all, and so the most by which a run that ends meanwhile seems longer than it was.
pub const LONGEST_HEAD_START: Span = Span::from_millis(25);
/// Outcomes kept per job for `status`.
pub const RECENT_OUTCOMES: usize = 10;

// Clocks

/// 2026-01-01: a clock that reads less has never been set.
pub const EARLIEST_PLAUSIBLE: Wall = Wall::from_secs(1_767_225_600);
/// The uptime after which a plausible clock is believed, for want of a better.
pub const CLOCK_PATIENCE: Span = Span::MINUTE.times(10);
/// The same for rare cron jobs when state cannot be saved: it bounds a reboot loop to one an hour.
pub const UNSAVED_PATIENCE: Span = Span::HOUR;
/// A clock that is further from the hardware clock has been set from something else.
pub const HARDWARE_CLOCK_DRIFT: Span = Span::MINUTE;
/// Wall time and uptime cannot be read at the same instant.
pub const CLOCK_READING_NOISE: Span = Span::from_millis(2);
/// A smaller change is followed, but is neither logged nor taken for someone setting the clock.
pub const SMALLEST_CLOCK_STEP: Span = Span::from_millis(500);
/// A slot that a running runner sees this late was not missed: flash can stall it for seconds.
pub const ON_TIME: Span = Span::from_secs(10);
/// A rare job refuses slots this far before a recorded one; anything earlier is a corrected clock.
pub const RARE_REPEAT_GUARD: Span = Span::HOUR.times(3);
/// The same for a frequent job, which only has to ride out a time daemon's small step.
pub const FREQUENT_REPEAT_GUARD: Span = Span::MINUTE;
/// Slots on record per job: the last, and three displaced by corrections.
pub const RECORDED_SLOTS: usize = 4;
/// How far back `reapply` looks: 29 February can be eight years ago.
pub const LONGEST_SLOT_GAP: Span = Span::DAY.times(8 * 366);
/// How long a late run may hold up the next.
pub const LATE_RUN_HEAD_START: Span = Span::from_secs(10);
/// A stored start of a wait that is off by less is not worth a write to flash.
pub const STORED_TIME_DRIFT: Span = Span::MINUTE;
/// The longest wait between tries to save state that could not be saved.
pub const SAVE_RETRY: Span = Span::HOUR;

// Runner

/// Bytes in a command's arguments and variables together: four times the most Linux takes in one.
pub const MAX_COMMAND_BYTES: usize = 512 << 10;
/// Arguments and variables of one command.
pub const MAX_COMMAND_STRINGS: usize = 8192;
/// Processes outside a run's group that are found before any is signalled; more are signalled as found.
pub const MAX_TREE_PROCESSES: usize = 128;
/// Descriptors that no job may take, so that state can be saved and `status` answered.
pub const SPARE_DESCRIPTORS: usize = 6;
/// How often to look whether processes that are not the runner's own children have gone.
pub const LINGER_CHECK: Span = Span::from_millis(50);
/// A `stop` or `pause` file with more bytes is somebody's data.
pub const MAX_FLAG_BYTES: u64 = 1024;
/// From a saved file to its reload: an editor may take several steps.
pub const RELOAD_AFTER_SAVE: Span = Span::from_millis(50);
/// From a file's going or coming to its reload, unless it is saved first: it may be half copied.
pub const RELOAD_AFTER_RENAME: Span = Span::from_secs(2);
/// Bufferfuls of changes to files that are read before a load, so that a busy file cannot put it off.
pub const CHANGES_BEFORE_LOAD: usize = 16;
/// A child that reads the config or sets up watches and takes longer has met a dead mount.
pub const ERRAND_TIMEOUT: Span = Span::from_secs(20);
/// How long the start, and changes to files, wait for watches to be set up.
pub const WATCH_PATIENCE: Span = Span::SECOND;
/// How long a new runner waits for the lock, which a killed runner's newest child holds briefly.
pub const LOCK_PATIENCE: Span = Span::from_millis(300);

/// Before a sleep this long, pages that are not in use are handed back.
pub const LONG_SLEEP: Span = Span::from_secs(2);

// Output

/// What a pipe holds, unless a job has enlarged it.
pub const PIPE_BYTES: usize = 64 << 10;
/// Pipes being read: those of live processes, and those that what they left behind still holds.
pub const MAX_STREAMS: usize = MAX_PROCESSES + 32;
/// A longer line is logged in pieces. It is also how much is read from a pipe at a time.
pub const MAX_LINE_BYTES: usize = 2048;
/// Reads from one pipe before the loop sees to everything else.
pub const READS_PER_TURN: usize = 4;
/// The log is written out when it holds this much, and no pipe is read while it holds more.
pub const LOG_BATCH_BYTES: usize = 2048;
/// Room for the lines of one read, were they all empty and under the longest name. Untouched
/// unless the log is slow.
pub const LOG_BUFFER_BYTES: usize = 256 << 10;
/// A log, or a client following a run, that takes nothing for this long loses lines.
pub const LOG_PATIENCE: Span = Span::from_secs(2);
/// RAM for one job's recent output.
pub const JOB_LOG_BYTES: u64 = 64 << 10;
/// The least that it shrinks to when the run folder is small.
pub const SMALLEST_JOB_LOG_BYTES: u64 = 8 << 10;
/// Lines in a run's tail, as hooks and `status JOB` get it.
pub const TAIL_LINES: usize = 20;
/// Bytes after which no further line joins a tail.
pub const TAIL_BYTES: usize = 4096;
/// Lines of each tail in the status of all jobs.
pub const STATUS_TAIL_LINES: usize = 5;

// Control

/// Open control connections. When many are silent, the oldest of those makes way for a new one.
pub const MAX_CLIENTS: usize = 64;
/// Of those, how many may wait for a run or a pause, so that `status` and `stop` always get in.
pub const MAX_WAITING_CLIENTS: usize = 48;
/// How long a command waits for an answer that should come at once.
pub const RUNNER_PATIENCE: Span = Span::from_secs(30);
/// How long `stop` waits for the runner's process to go; a program that embeds it may live on.
pub const EXIT_PATIENCE: Span = Span::from_millis(200);
/// After this long with no output, `trigger --wait` says what the run is waiting for.
pub const UNEXPLAINED_WAIT: Span = Span::SECOND;
/// After this long on silent servers, `status` leaves the remaining queues uncounted.
pub const STATUS_QUEUE_BUDGET: Span = Span::from_secs(2);

// Queues

/// Bytes in a message, which a feeder holds in memory.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// How long a worker may hold messages that it has not started on, or has not acknowledged.
pub const BATCH_TIME: Span = Span::from_millis(20);
/// Messages taken at once; beyond this a round trip is no longer a large part of the cost.
pub const MAX_BATCH_MESSAGES: usize = 256;
/// Bytes after which no further message joins a batch.
pub const MAX_BATCH_BYTES: usize = 64 << 10;
/// Quick messages in a row for each one that a batch may hold, so that a short queue is not batched.
pub const QUICK_MESSAGES_PER_STEP: usize = 8;
/// How long a feeder looks for a resident handler's answer before it sleeps: about two wakeups.
pub const ANSWER_SPIN: Span = Span::from_micros(60);
/// Messages between such spins while they are in vain, so that they cost a slower handler little.
pub const MAX_SPINS_SKIPPED: u32 = 512;
/// Least time between looks for a stop within a batch; a look costs a tenth of a quick message.
pub const STOP_LOOK_PERIOD: Span = Span::from_micros(200);
/// Bytes of a resident handler's line that are gathered; a longer one is forwarded in pieces.
pub const MAX_ANSWER_LINE_BYTES: usize = 4096;
/// After this long without a first answer, the log says how a resident handler must give one.
pub const ANSWER_HINT_DELAY: Span = Span::from_secs(10);
/// Least time between measurements of a resident handler, each of which reads all of `/proc`.
pub const MEMORY_CHECK_PERIOD_OF_HANDLER: Span = Span::from_millis(250);
/// Between looks at whether what a handler left behind has ended.
pub const TREE_CHECK_PERIOD: Span = Span::from_millis(20);
/// The part of `grace` that a terminated feeder keeps for giving its message back.
pub const GIVE_BACK_TIME: Span = Span::from_millis(250);
/// Least time between reports of handled messages, each of which wakes the runner.
pub const REPORT_PERIOD: Span = Span::from_millis(100);
/// The longest wait before a queue in trouble, or an `if` that said no, is tried again.
pub const MAX_QUEUE_RECHECK: Span = Span::from_secs(10);
/// How long Redis keeps messages for a worker that it does not hear from.
pub const REDIS_LEASE: Span = Span::from_secs(30);
/// Between renewals of a lease, and between an idle worker's looks for those that ran out.
pub const LEASE_RENEWAL: Span = Span::from_secs(5);
/// How long a server may be silent; a lease outlasts two such waits and a third renewal.
pub const REDIS_PATIENCE: Span = Span::from_secs(5);
/// Bytes of a long request or reply that must pass within each such wait; a 2G link manages that.
pub const REDIS_PROGRESS_BYTES: usize = 8 << 10;
/// As `REDIS_PATIENCE`, for `status` and for a stopping worker with nothing to acknowledge.
pub const REDIS_COUNT_PATIENCE: Span = Span::from_millis(500);
/// Between looks at an empty list on a full server, which refuses to block.
pub const FULL_SERVER_RECHECK: Span = Span::SECOND;
/// Bytes after which a local queue starts a new file; handled messages linger until theirs goes.
pub const SEGMENT_BYTES: u64 = 128 << 10;
/// `push` leaves a twentieth of the disk free, but need not leave more bytes than this.
pub const MAX_DISK_RESERVE: u64 = 64 << 20;
/// Names remembered from one listing of a `dir:` queue.
pub const MAX_LISTED_NAMES: usize = 2048;
/// Files in a `dir:` queue for each push that may go by without weighing them all again.
pub const FILES_PER_UNWEIGHED_PUSH: u64 = 16;
/// Between looks at a file of a `dir:` queue that is still being written.
pub const OPEN_FILE_RECHECK: Span = Span::from_millis(250);
/// Between syncs of a busy local queue's acknowledgements: the work that a power cut repeats.
pub const ACKNOWLEDGEMENT_SYNC_PERIOD: Span = Span::SECOND;
/// The lull after which they are synced sooner; without one, a sync would delay the next of a burst.
pub const ACKNOWLEDGEMENT_SYNC_LULL: Span = Span::from_millis(100);
/// Batches of a local queue that are noted durably after a crash, in case one of them caused it.
pub const SYNCED_TAKES_AFTER_CRASH: usize = 64;
/// Bytes of `push --lines` that are made durable together.
pub const PUSH_CHUNK_BYTES: usize = 1 << 20;
