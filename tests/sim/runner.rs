//! The production engine and store, with their actions carried out on a simulated device.

use rota::config::{Command, JobSpec, Settings};
use rota::engine::{
    Action, Cause, Clock, Engine, Exit, Force, Job, Memory, Pid, Role, RunId, Setup,
};
use rota::schedule::Zones;
use rota::store::LastRun;
use rota::time::{Span, Uptime};

use crate::device::{Blow, Device};
use crate::flash::Health;
use crate::world::{DEVICE_ID, Process};

/// More in one turn is a loop that would never sleep.
const MOST_ACTIONS: usize = 20_000;

pub struct Runner {
    pub engine: Engine,
    pub last_run: LastRun,
}

impl Device {
    /// Does nothing if there is one.
    pub fn start_runner(&mut self) {
        self.respawn_at = None;
        if self.runner.is_some() {
            return;
        }
        self.note(format_args!("a runner starts"));
        let (now, world) = (self.world.now, &mut self.world);
        let fresh = || (Clock::new(now, world.has_hardware_clock), Vec::new());
        let (clock, memories) = self.ram.clone().unwrap_or_else(fresh);
        let mut engine = Engine::new(now, clock, self.rng.u64(..));
        let last_run = LastRun::restore(&mut &mut world.flash, &mut engine);
        memories.into_iter().for_each(|(name, memory)| engine.restore(&name, memory));
        world.processes.retain(|process| process.ends > now.uptime);
        for process in &mut world.processes {
            let Process { cause, worker, pid, born, .. } = *process;
            process.run = engine.adopt(&process.job, cause, worker, pid, born.uptime);
        }
        self.runner = Some(Runner { engine, last_run });
        self.oracle.runner_started(&mut self.world, last_run);
        self.wake(|device| {
            device.load();
            let (flash, runner) = (&mut device.world.flash, device.runner.as_mut().unwrap());
            if flash.health == Health::ReadOnly || !LastRun::holds(&mut &mut *flash, &runner.engine)
            {
                runner.engine.save_soon();
            }
        });
    }

    /// The processes of its jobs live on.
    pub fn kill_runner(&mut self) {
        (self.fuse, self.world.flash.fuse) = (None, None);
        if self.runner.take().is_some() {
            self.note(format_args!("the runner is gone"));
            self.oracle.runner_ended();
            // The ledger lists neither probes nor hooks.
            self.world.processes.retain(|process| process.is_work() && process.role != Role::Probe);
            for process in &mut self.world.processes {
                (process.run, process.exit, process.attempt) = (None, Exit::Unknown, 1);
                (process.had_term, process.had_kill) = (None, None);
            }
        }
    }

    pub fn load(&mut self) {
        let loaded = &self.loaded;
        let settings = Settings {
            max_parallel: loaded.max_parallel,
            drain: loaded.drain,
            ..Settings::default()
        };
        let (jobs, zones) =
            (&mut loaded.jobs.clone().into_iter(), Zones::new(loaded.zone.clone(), Vec::new()));
        self.oracle.loaded(&mut self.world, loaded);
        let engine = self.engine();
        engine.load(Setup {
            jobs,
            settings: &settings,
            zones,
            device: DEVICE_ID,
            first_registered: usize::MAX,
            is_complete: true,
        });
        self.ram = Some((*engine.clock(), engine.jobs().iter().map(cell_of).collect()));
        self.read_pauses();
    }

    pub fn read_pauses(&mut self) {
        let (world, runner) = (&self.world, self.runner.as_mut().unwrap());
        let is_paused = |job: &str| world.paused.iter().any(|paused| paused == job);
        runner.engine.set_paused(world.everything_is_paused, &is_paused);
        self.oracle.pauses_changed(&mut self.world);
    }

    pub fn wake_by_alarm(&mut self) {
        self.oracle.alarm_rang(&self.world);
        self.wake(|_| {});
    }

    /// One turn of the loop, in which `event` is taken in.
    pub fn wake(&mut self, event: impl FnOnce(&mut Self)) {
        let now = self.world.now.uptime;
        if self.runner.is_none() {
            return self.world.processes.retain(|process| process.ends > now);
        }
        self.counts.wakeups += 1;
        let is_synchronised = self.world.is_synchronised;
        let time = self.world.now;
        self.engine().set_time(time, is_synchronised);
        event(self);
        self.oracle.look(&self.world, &self.loaded);
        for _ in 0..MOST_ACTIONS {
            self.reap();
            let Some(action) = self.engine().next_action() else { return self.fall_asleep() };
            self.oracle.acted();
            if let Some(blow) = self.perform(action) {
                self.kill_runner();
                if blow == Blow::PowerCut {
                    self.power_cycle();
                }
                self.respawn_at = Some(self.world.now.uptime + Span::SECOND);
                return;
            }
        }
        panic!("the engine never runs out of actions");
    }

    fn fall_asleep(&mut self) {
        if self.engine().has_stopped() {
            assert!(self.world.processes.is_empty(), "a stop left processes behind");
            self.oracle.sleeps(&self.world, &self.loaded, Uptime::MAX);
            return self.kill_runner();
        }
        let deadline = self.engine().deadline().unwrap_or(Uptime::MAX);
        self.oracle.sleeps(&self.world, &self.loaded, deadline);
        if let Some(head_start) = self.engine().head_start() {
            self.oracle.offers_head_start(&self.world, head_start);
        }
    }

    fn reap(&mut self) {
        let now = self.world.now.uptime;
        while let Some(index) = self.world.processes.iter().position(|process| process.ends <= now)
        {
            let process = self.world.processes.remove(index);
            self.note(format_args!("{} {:?} ends: {}", process.job, process.pid, process.exit));
            self.oracle.exited(&self.world, &process);
            self.engine().exited(process.run.expect("a survivor was not adopted"), process.exit);
        }
    }

    /// Returns the blow that ends the runner here, if one does.
    fn perform(&mut self, action: Action) -> Option<Blow> {
        if self.fuse == Some(0) {
            return Some(self.blow);
        }
        self.fuse = self.fuse.map(|actions| actions - 1);
        let (engine, ram) = (&self.runner.as_ref().unwrap().engine, self.ram.as_mut().unwrap());
        match action {
            Action::Remember(job) => ram.1[job] = cell_of(&engine.jobs()[job]),
            Action::RememberClock => ram.0 = *engine.clock(),
            Action::Save => return self.save(),
            Action::Start(run, role) => return self.start(run, role),
            Action::Signal(run, force) => self.signal(run, force),
            Action::Measure(run) => self.engine().measured(run, 0),
            Action::Over { run, .. } => self.oracle.over(run),
        }
        None
    }

    fn save(&mut self) -> Option<Blow> {
        self.note(format_args!("save"));
        let (flash, runner) = (&mut self.world.flash, self.runner.as_mut().unwrap());
        let is_in_ram = flash.is_ram;
        let _ = runner.last_run.save(Ok(&mut *flash), is_in_ram, &mut runner.engine);
        if flash.fuse == Some(0) {
            self.counts.blows_within_a_write += 1;
            return Some(self.blow);
        }
        let takes = Span::from_micros(self.rng.i64(0..=self.slowest_write.micros()));
        self.pass(takes);
        let (now, is_synchronised) = (self.world.now, self.world.is_synchronised);
        self.engine().set_time(now, is_synchronised);
        self.oracle.look(&self.world, &self.loaded);
        None
    }

    fn start(&mut self, id: RunId, role: Role) -> Option<Blow> {
        self.counts.processes += 1;
        let (run, job) = self.runner.as_ref().unwrap().engine.run(id).unwrap();
        let (spec, cause) = (job.spec.clone(), run.cause);
        let mut process = Process {
            job: spec.name().into(),
            pid: Pid(self.counts.processes as i32),
            run: Some(id),
            role,
            cause,
            scheduled: run.scheduled,
            attempt: run.attempt,
            worker: run.worker,
            born: self.world.now,
            ends: Uptime::MAX,
            exit: Exit::SUCCESS,
            ignores_term: false,
            ignores_kill: false,
            had_term: None,
            had_kill: None,
            is_outdated: false,
        };
        let script = match (role, spec.run()) {
            (Role::Main, Command::Shell(script)) if cause != Cause::Hook => script,
            (Role::Probe, _) => "probe",
            _ => "decide",
        };
        self.act_out(script, &spec, &mut process);
        self.note(format_args!(
            "{} {:?} starts: {role:?} {cause:?}, try {}, for {}",
            process.job,
            process.pid,
            process.attempt,
            self.loaded.zone.rfc3339(process.scheduled)
        ));
        self.oracle.starts(&self.world, &self.loaded, &process);
        self.engine().started(id, process.pid);
        if let Some(history) = self.history.as_mut().filter(|_| role == Role::Main) {
            history.push((self.world.true_time(), process.clone()));
        }
        self.world.processes.push(process);
        (script == "reboot").then_some(Blow::PowerCut)
    }

    /// Decides how long a process takes and how it ends, by the words of its command.
    fn act_out(&mut self, script: &str, spec: &JobSpec, process: &mut Process) {
        let (rng, world) = (&mut self.rng, &self.world);
        let mut takes = Span::from_millis(20);
        let mut words = script.split(' ');
        while let Some(word) = words.next() {
            let mut seconds = || words.next().unwrap().parse::<i64>().unwrap();
            match word {
                "true" | "reboot" => {}
                "sleep" => takes = Span::from_secs(seconds()),
                "up-to" => takes = Span::from_millis(rng.i64(1..seconds() * 1000)),
                "forever" => takes = Span::MAX,
                "flaky" => process.exit = Exit::Code((rng.u8(..4) == 0).into()),
                "decide" => process.exit = Exit::Code((rng.u8(..8) == 0).into()),
                "stubborn" => {
                    (process.ignores_term, process.ignores_kill) = (true, rng.u8(..16) == 0)
                }
                "check-sensor" if world.is_unplugged => {
                    (process.exit, takes) = (Exit::Code(1), Span::from_millis(20));
                }
                "check-sensor" => {}
                "probe" => {
                    let unmet = spec.needs().position(|need| world.lacks(need));
                    process.exit = Exit::Code(unmet.map_or(0, |position| position as u8 + 1));
                }
                _ => panic!("no such command: {word}"),
            }
        }
        process.ends = world.now.uptime + takes;
    }

    fn signal(&mut self, run: RunId, force: Force) {
        let now = self.world.now.uptime;
        let index = self.world.processes.iter().position(|process| process.run == Some(run));
        let index = index.expect("a signal for no process");
        self.note(format_args!("{force:?} for {:?}", self.world.processes[index].pid));
        self.oracle.signals(&self.world, &self.world.processes[index], force);
        let process = &mut self.world.processes[index];
        let (wait, signal) = match force {
            Force::Finish | Force::Terminate => {
                process.had_term = Some(now);
                (if process.ignores_term { Span::MAX } else { Span::from_millis(5) }, 15)
            }
            Force::Kill => {
                process.had_kill = Some(now);
                (if process.ignores_kill { Span::MINUTE } else { Span::from_millis(1) }, 9)
            }
            Force::Abandon => (Span::ZERO, 9),
        };
        if now + wait < process.ends {
            process.ends = now + wait;
            if process.exit != Exit::Unknown {
                process.exit = Exit::Signal(signal);
            }
        }
    }
}

fn cell_of(job: &Job) -> (String, Memory) {
    (job.spec.name().into(), job.memory.clone())
}
