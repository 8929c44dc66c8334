#include "init/addrconfig.h"

#include <errno.h>
#include <time.h>

#include "init/proc.h"

enum {
    /* For a caller that was kept waiting between reading the clock and sending. */
    SEQUENCE_AGE_MAX_S = 3600
};

/* glibc numbers its requests by the clock, where other programs count from one. */
static bool is_glibcs_address_list(const struct addrconfig_request *request)
{
    const uint32_t age = (uint32_t)time(NULL) - request->header.nlmsg_seq;

    return request->header.nlmsg_type == RTM_GETADDR &&
           request->header.nlmsg_flags == (NLM_F_REQUEST | NLM_F_DUMP) &&
           request->body.rtgen_family == AF_UNSPEC && age <= SEQUENCE_AGE_MAX_S;
}

static int option_of(int fd, int name)
{
    int value = -1;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/*
 * getifaddrs() sends the very same request, and must succeed, but it asks for the links first. That
 * is noted on its socket, in an option that means nothing to netlink.
 */
int addrconfig_handle(const struct observed_call *call)
{
    struct addrconfig_request request;

    if (!proc_read_memory((pid_t)call->notice.pid, call->notice.data.args[1], &request,
                          sizeof request))
        return CALL_CONTINUE;

    AUTO_CLOSE int fd = call_take_socket(call);
    if (option_of(fd, SO_DOMAIN) != AF_NETLINK)
        return CALL_CONTINUE;
    if (request.header.nlmsg_type == RTM_GETLINK)
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return is_glibcs_address_list(&request) && option_of(fd, SO_KEEPALIVE) == 0 ? EOPNOTSUPP
                                                                                : CALL_CONTINUE;
}
