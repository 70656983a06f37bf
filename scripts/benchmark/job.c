// The job that every contender runs: it appends its start time and pid to FILE.
//
//   job               exits at once
//   job FILE          records, then exits
//   job FILE wait     records, then sleeps until it is killed
//   job FILE flood    records, then prints lines as fast as they are taken

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void flood(void) {
    static char lines[1024][64];
    memset(lines, 'x', sizeof lines);
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) lines[i][sizeof *lines - 1] = '\n';
    while (write(STDOUT_FILENO, lines, sizeof lines) > 0) {}
}

int main(int count, char **words) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (count < 2) return 0;

    int64_t record[] = {now.tv_sec * 1000000000 + now.tv_nsec, getpid()};
    int file = open(words[1], O_WRONLY | O_APPEND);
    if (write(file, record, sizeof record) != sizeof record) return 1;

    if (count > 2 && strcmp(words[2], "wait") == 0) pause();
    if (count > 2 && strcmp(words[2], "flood") == 0) flood();
    return 0;
}
