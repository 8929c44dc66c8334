/* The only program of the lab's musl and shell-less images: it says how it was started. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *greeting = getenv("GREETING"), *host = getenv("LOOK_UP");
    struct addrinfo *found;
    char folder[256];

    for (int i = 0; i < argc; i++)
        printf("[%s]", argv[i]);
    printf(" %u:%u in %s says %s\n", getuid(), getgid(), getcwd(folder, sizeof folder),
           greeting ? greeting : "nothing");
    return host && getaddrinfo(host, NULL, NULL, &found) != 0;
}
