<?php
// Usage: php consumer.php COUNT FILE [PORT]
//
// Handles COUNT messages, and writes to FILE the nanoseconds from the first to the last. With PORT
// it pops them from Redis itself, over a bare socket; without, it is a `feed: lines` handler.

[, $count, $file] = $argv;
$redis = isset($argv[3]) ? stream_socket_client("tcp://127.0.0.1:$argv[3]") : null;

for ($handled = 0; $handled < $count; $handled++) {
    if ($redis) {
        fwrite($redis, "*2\r\n$4\r\nLPOP\r\n$4\r\nwork\r\n");
        fgets($redis);
    }
    json_decode(fgets($redis ?? STDIN), flags: JSON_THROW_ON_ERROR);
    $began ??= hrtime(true);
    if (!$redis) {
        echo "ok\n";
    }
}
file_put_contents($file, hrtime(true) - $began);

while (!$redis && fgets(STDIN) !== false) {
    echo "later\n";
}
