/*
 * The effective settings. Later layers win: built-in defaults, the user's file, the repository's
 * file, flags. Lists add up across layers. Every key is described in settings.c.
 */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/error.h"
#include "base/json.h"
#include "base/record.h"
#include "base/strv.h"
#include "config/service.h"

#define CONFIG_REPOSITORY_FILE ".claude-sandbox.json"
#define CONFIG_PROJECT_FILE "config.json" /* in the project's state folder */
#define AUTO_CONFIG __attribute__((cleanup(config_free_at)))

enum config_layer {
    LAYER_DEFAULT,
    LAYER_USER,
    LAYER_REPOSITORY,
    LAYER_PROJECT, /* the user's own file for one project */
    LAYER_FLAG,
};

/* The choices of each setting run from loosest to tightest. */
enum profile {
    PROFILE_OPEN,
    PROFILE_DEFAULT,
    PROFILE_STRICT,
};

enum push_mode {
    PUSH_ALLOW,
    PUSH_ASK,
    PUSH_DENY,
};

/* Each response includes the journal entry and, from RESPONSE_NOTIFY on, a notification. */
enum alert_response {
    RESPONSE_LOG,
    RESPONSE_NOTIFY,
    RESPONSE_PAUSE,
    RESPONSE_STOP,
};

enum sign_in_scope {
    SIGN_IN_SHARED,
    SIGN_IN_PROJECT,
};

enum setup_scope {
    SETUP_ALL,
    SETUP_GIT,
    SETUP_NONE,
};

enum stream_mode {
    STREAM_AUTO,
    STREAM_ALWAYS,
};

/* Where a secret comes from. At most one of value, env, file and command is set. */
struct secret_source {
    char *value; /* never from our config: an MCP server's, from the user's Claude Code */
    char *env;
    char *file;
    struct strv command;
    int64_t lifetime; /* seconds for which a command's output holds; 0 is the whole session */
};

struct credential {
    char *host; /* a host rule */
    struct secret_source source;
    char *header;     /* default "Authorization" */
    char *prefix;     /* before the secret; default "Bearer " in Authorization, else "" */
    char *basic_user; /* if set, Basic authentication with the secret as the password */
    char *variable;   /* if set, holds this session's placeholder inside the sandbox */
    bool writes;
};

struct credential_list {
    struct credential *items;
    size_t count;
};

/* Sizes are bytes and durations seconds. Paths on the host are absolute. Unset text is NULL. */
struct config {
    enum profile profile;
    enum setup_scope setup;
    struct {
        enum stream_mode stream;
        int64_t link_timeout;
        bool send_sign_in;
    } engine;
    struct {
        char *name;
        char *base;
        char *dockerfile;
        struct strv files; /* what the Dockerfile may COPY */
        char *claude_version;
        struct strv packages;
    } image;
    struct {
        int64_t memory; /* 0, as for the next three: fitted to the machine */
        double cpus;
        int64_t pids;
        int64_t shm_size;
        int64_t tmp_size;
        int64_t var_tmp_size;
        int64_t disk;
        int64_t log_size;
        int64_t timeout;    /* 0: none */
        int64_t idle;       /* 0: none */
        int64_t max_tokens; /* 0: none */
        bool wait;
    } limits;
    char *gpus; /* "auto", "none", or as Docker's --gpus */
    struct {
        bool offline;     /* no host at all, whatever the rest says */
        bool defaults;    /* use the list's unnamed first part; `strict` turns it off */
        char *list;       /* a file in place of security/allowed-domains.txt */
        struct strv sets; /* names of the list's other parts */
        bool lock_files;  /* more sets, by the files in the user's commit */
        struct strv read; /* these four are host rules, in their one spelling */
        struct strv allow;
        struct strv deny;
        struct strv private_hosts; /* may resolve to loopback, private or own addresses */
        char *proxy;               /* default: HTTPS_PROXY */
        char *no_proxy;            /* default: NO_PROXY */
        char *ca_file;             /* trusted besides the host's own store */
        int64_t timeout;
        int64_t read_budget;
        struct strv publish;
        struct strv host_ports;
    } network;
    struct credential_list credentials;
    struct {
        enum push_mode push;
        struct strv hosts;        /* host rules: smart-HTTP hosts besides github.com */
        struct strv repositories; /* URLs, besides the workspace's remotes */
        struct strv protected_branches;
        struct strv approved; /* see push/standing.h */
        int64_t max_pack;
        int64_t approval_timeout;
        bool wait_unattended; /* hold requests even when the launcher has no terminal */
        bool graphql;
        bool sign;
        struct secret_source read_token; /* unset: the usual variables */
        struct secret_source write_token;
    } git;
    struct {
        bool clone;
        char *resume_clone;    /* a session; it implies `clone` */
        struct strv protect;   /* these five are patterns in gitignore's syntax, without `!` */
        struct strv unprotect; /* taken off the built-in list */
        struct strv hide;
        struct strv shadow;
        struct strv include; /* secret files to let in */
        bool shadow_ignored; /* also shadow untracked dependency and cache folders */
    } workspace;
    struct {
        char *context; /* CONTEXT[/NAMESPACE]; NULL or "none" for Docker */
        char *image;
        struct strv pull_secrets;
        struct strv node_selector; /* these two are NAME=VALUE */
        struct strv labels;
        struct strv tolerations; /* KEY[=VALUE][:EFFECT] */
        char *runtime_class;
        struct strv volumes; /* CLAIM[/PATH]:TARGET[:ro] */
        int64_t start_timeout;
        bool accept_policy;
    } kubernetes;
    struct strv mounts; /* SOURCE:TARGET[:ro], the source absolute or a volume's name */
    struct strv env;    /* NAME=VALUE, or NAME to pass the host's on */
    struct service_list services;
    struct strv compose; /* files that give more services */
    bool devcontainer;
    struct {
        bool permission_prompts;
        bool paste_images;
        enum sign_in_scope sign_in;
        struct strv mcp;    /* names of remote MCP servers to open */
        struct strv import; /* host paths, shown read-only in Claude Code's config folder */
    } claude;
    struct {
        struct strv cap_add; /* without "CAP_" */
        char *seccomp_profile;
        struct strv permit; /* options that open the sandbox and are refused unless named here */
        bool refuse_unreadable_exec;
        bool as_root;
    } security;
    struct {
        char *key; /* as a user reads it, such as "Ctrl-Q"; or "none" */
    } terminal;
    struct {
        enum alert_response responses[LEVEL_COUNT];
        char *rules_file; /* in place of the built-in rules */
        cJSON *rules;     /* NULL, or an array of more rules, which jsonc_line() knows */
        cJSON *levels;    /* NULL, or {"rule id": "INFO" ... "CRITICAL" or "off"} */
        bool decoys;
        bool run_ahead;
        bool bell;
        bool desktop;
        char *webhook;
        struct strv command;
        bool clipboard;
        char *log_dir; /* holds one folder per session */
    } monitor;

    struct config_origin *origins; /* one per setting */
    char *user_file;               /* the user's file, whether or not it exists */
    char *repository_file;         /* NULL if there is none */
    struct strv untrusted;         /* keys in it that were left out, since they loosen */
    struct strv lowered;           /* keys in it that were taken untrusted, in place of a default */
    struct strv compose_notes;     /* what was left out of `services` or changed, in words */
    struct strv compose_apps;      /* names of Compose services that the sandbox stands for */
};

struct config_sources {
    const char *file;         /* --config, or NULL for the usual place */
    const char *repository;   /* the workspace's root, or NULL */
    const struct strv *flags; /* pairs of a flag's long name and its value; may be NULL */
    const char *model_host;   /* the one host whose credentials `strict` keeps; may be NULL */
    const char *project;      /* the project's state folder, or NULL */
};

/* Built-in defaults alone. The caller frees either result with config_free(). */
struct config *config_new(void);
struct config *config_load(const struct config_sources *sources, struct error *error);
void config_free(struct config *config);
void config_free_at(struct config **slot);

struct setting;
/* Notes which layer set a setting, and where. Takes `words`. */
void config_set_origin(struct config *config, const struct setting *setting,
                       enum config_layer layer, char *words);
/* The last layer that set a key such as "limits.disk", and that layer in words. */
enum config_layer config_layer_of(const struct config *config, const char *key);
const char *config_origin_of(const struct config *config, const char *key);
/* Appends the host's paths that the setting `mounts` opens for writing. */
void config_list_writable_mounts(const struct config *config, struct strv *paths);

/* For an item of `env`: its value, or the host's, or NULL. The caller frees the name. */
const char *config_variable(const char *item, char **name);

/* Adds an item to a list in a config file, keeping its comments; makes the file if need be. */
int config_save_item(const char *file, const char *key, const char *item, struct error *error);

#endif
