/* Usage: mock-runtime SOCKET FILE
 * Answers each request on a UNIX socket with what FILE then holds: over HTTP/1 as it is, and over HTTP/2 as a gRPC
 * message. While there is no FILE, it accepts requests and never answers. Prints a line for each request. */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fileio.h"

enum {
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_SETTINGS = 4,
    END_STREAM = 1,
    END_HEADERS = 4,
};

static void put_frame(FILE *f, uint8_t type, uint8_t flags, const void *body, size_t size) {
    const uint8_t header[9] = { 0, (uint8_t) (size >> 8), (uint8_t) size, type, flags, [8] = type != FRAME_SETTINGS };

    fwrite(header, 1, sizeof(header), f);
    fwrite(body, 1, size, f);
}

static void put_grpc(FILE *f, const char *message, size_t size) {
    static const char status_200[] = "\x88", trailer[] = "\0\013grpc-status\0010";
    uint32_t length = htobe32((uint32_t) size);

    put_frame(f, FRAME_SETTINGS, 0, "", 0);
    put_frame(f, FRAME_HEADERS, END_HEADERS, status_200, 1);
    put_frame(f, FRAME_DATA, 0, "", 1);
    put_frame(f, FRAME_DATA, 0, &length, sizeof(length));
    for (size_t done = 0; done < size; done += 16 * KIB)
        put_frame(f, FRAME_DATA, 0, message + done, MIN(size - done, 16 * KIB));
    put_frame(f, FRAME_HEADERS, END_HEADERS | END_STREAM, trailer, sizeof(trailer) - 1);
}

static void serve(int fd, const char *file) {
    _cleanup_(fclosep) FILE *f = allocated(fdopen(fd, "w"));
    _cleanup_free_ char *body = NULL;
    char request[4096] = "";
    size_t size;

    if (read(fd, request, sizeof(request) - 1) <= 0)
        return;
    printf("%.*s\n", (int) strcspn(request, "\r"), request);
    fflush(stdout);

    if (read_file_at(AT_FDCWD, file, GIB, &body, &size) >= 0) {
        if (startswith(request, "PRI ")) {
            /* The stream must be open before it is answered. */
            while (!memmem(request, sizeof(request), "\0\0\5\0", 4) && read(fd, request, sizeof(request)) > 0)
                ;
            put_grpc(f, body, size);
        } else {
            fprintf(f, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
            fwrite(body, 1, size, f);
        }
        fflush(f);
    }
    while (read(fd, request, sizeof(request)) > 0)
        ;
}

int main(int argc, char **argv) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    if (argc != 3 || strlen(argv[1]) >= sizeof(address.sun_path))
        errx(2, "usage: mock-runtime SOCKET FILE");
    memcpy(address.sun_path, argv[1], strlen(argv[1]));
    if (bind(fd, (struct sockaddr *) &address, sizeof(address)) < 0 || listen(fd, 16) < 0)
        err(1, "%s", argv[1]);

    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(fd, NULL, NULL)) >= 0;)
        serve(client, argv[2]);
    err(1, "accept");
}
