# Written by `rota add` and `rota remove`.
jobs:
  nightly report:
    cron: "30 2 * * *"
    env: [MODE=007]
    needs: [network, mount:/mnt/usb]
    reapply: true
    run: [php, report.php, "two words", "1"]
  poll:
    timeout: 5
    run: 'echo "a" # b'
version: 1
