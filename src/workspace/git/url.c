#include "workspace/git/url.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

bool git_url_is_network(const char *url)
{
    for (const char *const *scheme = WORDS("https://", "http://", "ssh://", "git://"); *scheme;
         scheme++) {
        const char *rest = text_after(url, *scheme);
        if (rest)
            return isalnum((unsigned char)*rest) || *rest == '[';
    }
    /* SSH's short form, HOST:PATH. A second colon or "//" would name a helper or a scheme. */
    const char *colon = url + strcspn(url, ":/ ");
    return isalnum((unsigned char)*url) && *colon == ':' && colon[1] && colon[1] != ':' &&
           !text_starts(colon, "://");
}

bool git_url_is_url(const char *url)
{
    return git_url_is_network(url) || text_starts(url, "file:///");
}

char *git_url_name(const char *url)
{
    size_t end = strlen(url);

    while (end > 0 && url[end - 1] == '/')
        end--;
    if (end >= 4 && strncmp(url + end - 4, ".git", 4) == 0)
        end -= 4;
    size_t start = end;
    while (start > 0 && !strchr("/:@", url[start - 1]))
        start--;
    AUTO_FREE char *name = xstrndup(url + start, end - start);
    return text_in(name, WORDS("", ".", "..")) ? xstrdup("repository") : TAKE(name);
}

char *git_url_without_secret(const char *url)
{
    const char *scheme_end = strstr(url, "://"), *host = scheme_end ? scheme_end + 3 : "";
    const char *at = memrchr(host, '@', strcspn(host, "/"));

    if (at && scheme_end - url >= 3 && text_starts(scheme_end - 3, "ssh") &&
        !memchr(host, ':', (size_t)(at - host)))
        at = NULL;
    return at ? xasprintf("%.*s%s", (int)(host - url), url, at + 1) : xstrdup(url);
}
