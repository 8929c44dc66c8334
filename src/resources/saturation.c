#include "resources/saturation.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

enum {
    PROBE_OUTPUT_MAX = 4096,
};

int64_t busy_period_end(struct busy_period *period)
{
    const bool much_longer = period->busy_ms >= period->reported_ms + SATURATION_BREAK_MS;
    const int64_t length = period->reported_ms > 0 && much_longer ? period->busy_ms : 0;

    *period = (struct busy_period){0};
    return length;
}

int64_t busy_period_add(struct busy_period *period, int64_t percent, int64_t elapsed_ms)
{
    if (percent < SATURATION_PERCENT) {
        period->quiet_ms += elapsed_ms;
        return period->quiet_ms >= SATURATION_BREAK_MS ? busy_period_end(period) : 0;
    }
    period->busy_ms += elapsed_ms;
    period->quiet_ms = 0;
    if (period->reported_ms > 0 || period->busy_ms < SATURATION_MS)
        return 0;
    period->reported_ms = period->busy_ms;
    return period->busy_ms;
}

static void ask(struct gpu_probe *probe)
{
    struct error ignored;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    const struct process_options options = {
        .argv = WORDS("nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"),
        .env = WORDS("LC_ALL=C"),
        .fds = (const int[]){-1, ends[1]},
        .fd_count = 2,
    };
    const pid_t child = process_start(&options, &ignored);
    fd_close(&ends[1]);
    if (child > 0)
        *probe = (struct gpu_probe){.child = child, .output = ends[0]};
    else
        fd_close(&ends[0]);
}

static int64_t read_answer(struct gpu_probe *probe)
{
    AUTO_BUF struct buf text = {.max = PROBE_OUTPUT_MAX};
    AUTO_STRV struct strv loads = {0};
    int64_t highest = -1;

    if (fd_read_all(probe->output, &text) == 0)
        strv_split(&loads, buf_text(&text), " \r\n");
    STRV_FOREACH(load, &loads) {
        int64_t percent;
        if (units_parse_count(load, 100, &percent) && percent > highest)
            highest = percent;
    }
    fd_close(&probe->output);
    probe->child = 0;
    return highest;
}

int64_t gpu_probe_poll(struct gpu_probe *probe)
{
    if (probe->child > 0 && waitpid(probe->child, NULL, WNOHANG) == 0)
        return -1;
    const int64_t percent = probe->child > 0 ? read_answer(probe) : -1;
    ask(probe);
    return percent;
}

void gpu_probe_stop(struct gpu_probe *probe)
{
    if (probe->child <= 0)
        return;
    /* A stuck driver can keep it from dying, and must not keep us from exiting. */
    kill(probe->child, SIGKILL);
    waitpid(probe->child, NULL, WNOHANG);
    fd_close(&probe->output);
    probe->child = 0;
}
