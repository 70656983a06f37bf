# Saving this file reloads it. See `rota check`, and `rota add --help` for the keys.
jobs:
  # backup:
  #   cron: "30 2 * * *"
  #   run: rsync -a /srv/ /mnt/usb/srv/
