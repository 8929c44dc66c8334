/* spawn COUNT: forks and executes /bin/true COUNT times, and prints the seconds that each took. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const long count = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
    const double started = now();

    for (long done = 0; done < count; done++) {
        const pid_t child = fork();
        int status = 0;

        if (child == 0) {
            execl("/bin/true", "true", (char *)NULL);
            _exit(1);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            return 1;
    }
    printf("%.9f\n", (now() - started) / (double)count);
    return 0;
}
