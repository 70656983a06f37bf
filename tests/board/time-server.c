/* Usage: time-server UNIX_SECONDS
 *
 * Answers NTP requests on the board's loopback with a time of its own, which starts at the one
 * given and takes no notice of the board's calendar clock. */

#include <arpa/inet.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define SECONDS_FROM_1900_TO_1970 2208988800u

struct stamp {
    uint32_t seconds, fraction;
};

struct packet {
    uint8_t mode, stratum, poll;
    int8_t precision;
    uint32_t root_delay, root_dispersion;
    char source[4];
    struct stamp reference, origin, received, sent;
};

static struct timespec uptime(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now;
}

int main(int count, char **arguments) {
    struct sockaddr_in address = {AF_INET, htons(123), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_DGRAM, 0);
    if (count != 2 || bind(server, (struct sockaddr *)&address, size) != 0)
        return 1;
    uint32_t at_boot = atoll(arguments[1]) + SECONDS_FROM_1900_TO_1970 - uptime().tv_sec;
    struct packet request;
    while (recvfrom(server, &request, sizeof request, 0, (struct sockaddr *)&address, &size) > 0) {
        struct timespec up = uptime();
        struct stamp now = {htonl(at_boot + up.tv_sec), htonl(((uint64_t)up.tv_nsec << 32) / 1000000000)};
        /* Version 4, from a server with a clock of its own that is good to a microsecond. */
        struct packet reply = {4 << 3 | 4, 1, request.poll, -20, 0, 0, "LOCL", now, request.sent, now, now};
        sendto(server, &reply, sizeof reply, 0, (struct sockaddr *)&address, size);
    }
    return 1;
}
