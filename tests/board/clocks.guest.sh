# shellcheck shell=sh disable=SC2016
# On the board: one function a boot, named by PART.

# shellcheck source=tests/board/helpers.sh
. /bin/helpers.sh

set_both_clocks() {
    set_clock "$1"
    hwclock -u -w
}

a_job_reboots_the_board() {
    cat >rota.yml <<'END'
jobs:
  nightly:
    cron: "30 4 * * *"
    catch_up: 1d
    run: echo $ROTA_SCHEDULED >>reboots; sync reboots; reboot -f
    on_failure: echo $ROTA_OUTCOME >>/tmp/alarms
  tick:
    cron: "* * * * * *"
    run: echo $ROTA_SCHEDULED >>/tmp/ticks
END
    set_both_clocks "2027-03-01 04:00:00"
    start_runner
    # Only now, or a slow start would miss the slot.
    set_clock "2027-03-01 04:29:58"
    await "the job reboots the board" false
}

# The reboot job has had its one run, and now could have had another.
check_one_reboot() {
    await "the clock is trusted" shows nightly '"state":"idle"'
    await "the ticks go on" has_lines $(($(lines_in /tmp/ticks) + 2)) /tmp/ticks
    same "one reboot" 1 "$(lines_in reboots)"
    check "next is tomorrow" shows nightly '"next":"2027-03-02T04:30:00Z"'
}

a_scheduled_reboot_does_not_loop() {
    set_both_clocks "2027-03-01 04:29:55"
    start_runner
    await "04:30 has passed" grep -qs '^18038754[0-9][1-9]' /tmp/ticks
    check_one_reboot
    check "a hardware clock" shows nightly '"clock":"hardware"'
    await "the alarm is raised" has_lines 1 /tmp/alarms
    same "for the interrupted run" interrupted "$(cat /tmp/alarms)"
    echo "found: a job rebooted the board, which came back before its slot: no second run"
}

a_1970_boot_waits_for_ntpd() {
    cp .rota/last-run /tmp/before
    start_runner
    await "a frequent job runs" has_lines 2 /tmp/ticks
    check "it is 1970" shows nightly '"time":"1970-01-01T.*"clock":"doubtful"'
    check "the job says why it waits" shows nightly '"reason":"theclockisnottrusted'
    check "the record is kept" cmp .rota/last-run /tmp/before
    rota add upload --start boot --needs clock -- 'date -u +%F >>/tmp/uploads' >/dev/null
    await "the need shows" shows upload '"reason":"itneedsclock"'

    time-server "$(date -u -d "2027-03-01 09:00:00" +%s)" &
    await "the time server listens" serves_time
    ntpd -n -d -p 127.0.0.1 >/tmp/ntpd 2>&1 &
    await "the job that needs the clock runs" has_lines 1 /tmp/uploads
    check "the status says so" shows upload '"clock":"synchronised"'
    same "the job saw the right date" 2027-03-01 "$(cat /tmp/uploads)"
    check_one_reboot
    echo "found: after a 1970 boot calendar jobs waited; ntpd was recognised at $(seconds_up) s of uptime"
}

# As a Raspberry Pi 5 with no battery: the clock chip starts from zero, and the system then restores
# the time of the last shutdown.
a_flat_hardware_clock_is_not_trusted() {
    echo 'jobs: {noon: {cron: "0 12 * * *", run: "true"}}' >rota.yml
    check "the kernel read the chip" [ "$(cat /sys/class/rtc/rtc0/hctosys)" = 1 ]
    start_runner
    check "a doubtful clock" shows noon '"time":"2027-03-01T.*"clock":"doubtful"'
    echo "found: a stale time on top of a flat hardware clock is not trusted"
}

# step_to TIME: the jobs go on at their own pace.
step_to() {
    began=$(seconds_up) before=$(cat /tmp/cron /tmp/every | wc -l)
    set_clock "$1"
    await "the cron job runs" has_lines $(($(lines_in /tmp/cron) + 3)) /tmp/cron
    await "the interval job runs" has_lines $(($(lines_in /tmp/every) + 1)) /tmp/every
    runs=$(($(cat /tmp/cron /tmp/every | wc -l) - before))
    check "no burst" [ "$runs" -le $((2 * ($(seconds_up) - began + 3))) ]
}

clock_steps_cause_no_burst() {
    cat >rota.yml <<'END'
jobs:
  cron: {cron: "* * * * * *", run: echo >>/tmp/cron}
  every: {every: 1s, run: echo >>/tmp/every}
  daily: {cron: "0 3 * * *", catch_up: 1d, run: echo $ROTA_SCHEDULED >>/tmp/daily}
  patient: {start: boot, timeout: 1h, run: sleep 9999}
END
    set_both_clocks "2027-03-01 12:00:00"
    start_runner
    await "the cron job runs" has_lines 1 /tmp/cron
    step_to "2028-12-01 12:00:00"
    await "the daily job catches up" has_lines 1 /tmp/daily
    step_to "2028-12-01 02:00:00"
    step_to "2028-12-01 02:59:59"
    same "a line a step" 3 "$(grep -c 'the clock stepped' /tmp/log)"
    same "one late run, not repeated" "$(date -u -d "2028-12-01 03:00:00" +%s)" "$(cat /tmp/daily)"
    check "no timeout" shows patient '"state":"running"'
    echo "found: steps of 21 months forward and 10 hours back: no burst, repeat or timeout"
}

# Prints how many sectors, and how many flushes, the flash gets while a command runs.
flash_traffic() {
    sync
    before=$(cat /sys/block/vda/stat)
    "$@" >&2
    sync
    echo "$before" "$(cat /sys/block/vda/stat)" | awk '{ half = NF / 2; print $(half + 7) - $7, $(half + 16) - $16 }'
}

write_durably() {
    echo text >probe.tmp && sync probe.tmp && mv probe.tmp probe && sync .
}

run_the_rare_job() {
    set_clock "2027-03-02 03:00:00"
    await "the rare job has run" shows daily '"outcome":"success"'
}

only_rare_runs_write_to_flash() {
    cat >rota.yml <<'END'
jobs:
  cron: {cron: "* * * * * *", expect: 1m, run: echo sample; exit 1}
  every: {every: 200ms, run: echo sample; echo >>/tmp/every}
  worker: {start: always, max_age: 1s, run: sleep 9999}
  daily: {cron: "0 3 * * *", run: sleep 1}
END
    set_both_clocks "2027-03-01 12:00:00"
    start_runner
    frequent=$(flash_traffic await "frequent jobs run" has_lines $(($(lines_in /tmp/every) + 50)) /tmp/every)
    idle=$(flash_traffic true)
    one=$(flash_traffic write_durably)
    rare=$(flash_traffic run_the_rare_job)
    echo "found: sectors and flushes at the flash: $frequent for 50 frequent runs, $rare for a rare run," \
        "$one for one durable write by hand, $idle for nothing"
    check "no write for frequent jobs" [ "${frequent% *}" = 0 ]
    check "the rare run was written" [ "${rare% *}" -gt 0 ]
    check "in two writes" [ $((${rare#* } - ${idle#* })) -le $((2 * (${one#* } - ${idle#* }))) ]
}

jobs_run_through_2038() {
    cat >rota.yml <<'END'
jobs:
  tick: {cron: "* * * * * *", run: echo tick $ROTA_SCHEDULED}
  daily: {cron: "9 14 3 * * *", run: echo daily $ROTA_SCHEDULED}
END
    set_both_clocks "2038-01-19 03:13:00"
    start_runner
    # 32-bit time ends at 03:14:07, which is 2147483647. The board's busybox cannot look at a file
    # that was changed later, so from here on only pipes and rota itself are asked.
    set_clock "2038-01-19 03:14:04"
    await "the rare job has run" shows daily '"output":\["daily2147483649"\]'
    await "the ticks go on" shows tick '"output":\["tick21474836[5-9]'
    check "add" rota add late --start manual -- true
    rota stop
    rota run 2>/dev/null &
    await "the next runner answers" rota reload
    check "the added job" shows late '"state":"idle"'
    check "no repeat" shows daily '"problems":\[\].*"next":"2038-01-20T03:14:09Z","runs":1,'
    echo "found: jobs, add and a restart work past 2038-01-19T03:14:07Z"
}

"$PART"
