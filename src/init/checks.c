/* Engines ignore fields that they do not know, so each protection is looked at from inside. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "init/init.h"

enum {
    CAPABILITY_BITS = 64
};

static int check_capabilities(uint64_t asked, struct error *error)
{
    cap_t held = cap_get_proc();
    int extra = -1;

    if (!held)
        return error_errno(error, "init cannot read its capabilities");
    for (cap_value_t each = 0; each < cap_max_bits() && each < CAPABILITY_BITS; each++) {
        cap_flag_value_t permitted = CAP_SET;
        cap_get_flag(held, each, CAP_PERMITTED, &permitted);
        if (!(asked >> each & 1) && (permitted == CAP_SET || cap_get_bound(each) != 0))
            extra = each;
    }
    cap_free(held);
    if (extra < 0)
        return 0;
    char *name = cap_to_name(extra);
    error_set(error, "the engine left the sandbox a capability, %s", name ? name : "unnamed");
    cap_free(name);
    return -1;
}

/* Some kernels give every namespace a few tunnel devices, which are down and have no address. */
static int check_network(struct error *error)
{
    struct ifreq addresses[4];
    struct ifconf list = {.ifc_len = sizeof addresses, .ifc_req = addresses};
    AUTO_CLOSE int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (probe < 0 || ioctl(probe, SIOCGIFCONF, &list) < 0)
        return error_errno(error, "init cannot list the network interfaces");
    if (list.ifc_len != sizeof *addresses || ioctl(probe, SIOCGIFFLAGS, addresses) < 0 ||
        !(addresses[0].ifr_flags & IFF_LOOPBACK))
        return error_set(error, "the engine did not give the sandbox a network of loopback alone");
    return 0;
}

static int check_tracing(struct error *error)
{
    AUTO_CLOSE int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char scope;

    if (fd >= 0 && read(fd, &scope, 1) == 1 && scope >= '2')
        return error_set(error,
                         "kernel.yama.ptrace_scope is %c, so no command's arguments could be "
                         "recorded; set it to 1",
                         scope);
    return 0;
}

static int check_access(struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *home = getenv("HOME");
    const char *closed = access(".", R_OK | X_OK) < 0 ? here : NULL;

    if (!closed && home && access(home, W_OK | X_OK) < 0 && errno == EACCES)
        closed = home;
    if (!closed)
        return 0;
    return error_set(error,
                     "the sandbox's user may not use %s; check who owns the folder that is mounted "
                     "there or, under SELinux, label it (`chcon -R -t container_file_t FOLDER`)",
                     closed);
}

int checks_run(const struct init *init, uint64_t capabilities, struct error *error)
{
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
        return error_set(error, "the engine did not apply no-new-privileges");
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != SECCOMP_MODE_FILTER)
        return error_set(error, "the engine did not apply the seccomp profile");
    if (check_capabilities(capabilities, error) < 0 || check_network(error) < 0 ||
        check_tracing(error) < 0)
        return -1;
    return init->flags & SETUP_NEEDS_ACCESS ? check_access(error) : 0;
}
