# `rota check` explains this file. A runner reloads it when it is saved.
jobs:
  hello:
    every: 10s
    run: echo "hello from $ROTA_JOB"

  # backup:
  #   cron: "30 2 * * *"       # minute hour day month weekday, in quotes
  #   run: rsync -a /srv/ /mnt/usb/srv/
  #   needs: [mount:/mnt/usb]
  #   catch_up: 1d             # still run if the device was off at 02:30
  #   timeout: 1h

  # bridge:
  #   start: always            # restarted whenever it exits
  #   run: [./bridge, --quiet] # a list is executed without a shell
