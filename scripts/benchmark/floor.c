// The floor: the least that any scheduler or supervisor could do.
//
//   floor timer COPIES COMMAND...     starts COPIES of COMMAND at each slot
//   floor durable FOLDER COMMAND...   at each slot, replaces a file durably, then starts COMMAND
//   floor keep - COMMAND...           starts COMMAND again whenever it ends
//
// Slots come on stdin, as 64-bit nanoseconds of Unix time.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static long must(long result, const char *what) {
    if (result < 0) err(1, "%s", what);
    return result;
}

static void start(char **command) {
    pid_t child = vfork();
    if (child == 0) {
        execv(command[0], command);
        _exit(127);
    }
    must(child, "vfork");
}

static void reap(void) {
    while (wait(NULL) > 0) {}
}

static void sleep_until(int timer, int64_t slot) {
    struct itimerspec deadline = {.it_value = {slot / 1000000000, slot % 1000000000}};
    uint64_t expiries;
    must(timerfd_settime(timer, TFD_TIMER_ABSTIME, &deadline, NULL), "timerfd_settime");
    must(read(timer, &expiries, sizeof expiries), "read");
}

static void save(int folder, int64_t slot) {
    int file = must(openat(folder, "new", O_WRONLY | O_CREAT | O_TRUNC, 0600), "open");
    must(write(file, &slot, sizeof slot), "write");
    must(fsync(file), "fsync");
    close(file);
    must(renameat(folder, "new", folder, "slot"), "rename");
    must(fsync(folder), "fsync");
}

int main(int count, char **words) {
    if (count < 4) errx(2, "usage: floor timer|durable|keep ARGUMENT COMMAND...");
    char *mode = words[1], *argument = words[2], **command = words + 3;
    if (strcmp(mode, "keep") == 0) {
        for (;;) {
            start(command);
            wait(NULL);
        }
    }

    int is_durable = strcmp(mode, "durable") == 0;
    int folder = is_durable ? must(open(argument, O_DIRECTORY | O_CLOEXEC), argument) : -1;
    int copies = is_durable ? 1 : atoi(argument);
    int timer = must(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC), "timerfd_create");
    for (int64_t slot; read(STDIN_FILENO, &slot, sizeof slot) == sizeof slot;) {
        sleep_until(timer, slot);
        if (is_durable) save(folder, slot);
        for (int i = 0; i < copies; i++) start(command);
        reap();
    }
    return 0;
}
