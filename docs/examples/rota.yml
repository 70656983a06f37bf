# A schedule that is safe to run anywhere: it only prints.
jobs:
  clock:
    cron: "*/5 * * * * *"       # six fields: seconds come first
    run: date

  load:
    every: 2s
    run: cat /proc/loadavg

  disk-alarm:
    every: 10s
    if: df -P . | awk 'NR == 2 { exit $5 + 0 < 90 }'
    run: echo "the disk is nearly full"

  report:
    cron: "30 2 * * *"
    catch_up: 1d                # still runs if the device was off at 02:30
    timeout: 10m
    run: [uname, -a]            # a list is executed without a shell
