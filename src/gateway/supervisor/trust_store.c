#include "gateway/supervisor/trust_store.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define BUNDLE "ca-bundle.pem"
#define EXTRA_ROOTS "ca.pem"
#define JAVA_STORE "ca.jks"
#define USUAL_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define PEM_START "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define JKS_MAGIC 0xfeedfeedU

enum {
    ROOTS_FILE_MAX = 8 << 20,
    JKS_VERSION = 2,
    JKS_TRUSTED_CERTIFICATE = 2,
    JKS_DIGEST_SIZE = 20,
};

/* Copies certificates and nothing else, since a PEM file may hold a private key beside them. */
static int add_roots(struct buf *roots, const char *path, struct error *error)
{
    AUTO_BUF struct buf file = {.max = ROOTS_FILE_MAX};
    const size_t before = roots->length;

    if (file_read(path, &file, error) < 0)
        return -1;
    for (const char *at = buf_text(&file); (at = strstr(at, PEM_START));) {
        const char *end = strchr(at + strlen(PEM_START), '-');

        if (!end || !text_starts(end, PEM_END))
            return error_set(error, "%s holds a certificate that is cut short", path);
        end += strlen(PEM_END);
        buf_add(roots, at, (size_t)(end - at));
        buf_add_char(roots, '\n');
        at = end;
    }
    return roots->length > before ? 0 : error_set(error, "%s holds no PEM certificate", path);
}

static int read_roots(struct gateway_state *gateway, struct error *error)
{
    const char *const *usual = WORDS(USUAL_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt",
                                     "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem");
    const char *chosen = getenv("SSL_CERT_FILE");
    const char *added = gateway->session->config->network.ca_file;

    while (*usual && !file_exists(*usual))
        usual++;
    if (!text_is_empty(chosen)) {
        if (add_roots(&gateway->roots, chosen, error) < 0)
            return error_prefix(error, "SSL_CERT_FILE");
    } else if (*usual) {
        if (add_roots(&gateway->roots, *usual, error) < 0)
            return -1;
        gateway->private_roots_at = gateway->roots.length;
    }
    if (added && add_roots(&gateway->roots, added, error) < 0)
        return error_prefix(error, "network.ca_file");
    return 0;
}

/* A mount inside another would fail if the file is missing there; a writable root may update it. */
static bool may_cover_usual_bundle(const struct spec *spec)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        if (path_below(USUAL_BUNDLE, spec->mounts[i].target))
            return false;
    }
    return !spec->writable_root;
}

int trust_store_open(struct gateway_state *gateway, struct error *error)
{
    static const char *const variables[] = {
        "SSL_CERT_FILE",
        "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
        "CARGO_HTTP_CAINFO",
        "AWS_CA_BUNDLE",
        "DENO_CERT",
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
        NULL,
    };
    struct session *session = gateway->session;
    struct spec *spec = &session->spec;
    AUTO_FREE char *bundle = path_join(session->shared_folder, BUNDLE);
    const char *java = spec_env(spec, "JAVA_TOOL_OPTIONS");
    AUTO_FREE char *java_options =
        xasprintf("-Djavax.net.ssl.trustStore=" INSIDE_SHARED "/" JAVA_STORE "%s%s",
                  java ? " " : "", java ? java : "");

    for (const char *const *name = variables; *name; name++)
        spec_set_env(spec, *name, INSIDE_SHARED "/" BUNDLE);
    /* Node has the public roots built in, and would parse them again at every start. */
    spec_set_env(spec, "NODE_EXTRA_CA_CERTS", INSIDE_SHARED "/" EXTRA_ROOTS);
    spec_set_env(spec, "JAVA_TOOL_OPTIONS", java_options);
    if (may_cover_usual_bundle(spec))
        spec_mount(spec, MOUNT_BIND, bundle, USUAL_BUNDLE, true);
    /* The engine wants a mount's source to exist before we know what goes in it. */
    if (session_share_file(session, BUNDLE, "", 0, 0644, error) < 0)
        return -1;
    return read_roots(gateway, error);
}

static void add_java_text(struct buf *out, const char *text)
{
    buf_add_u16(out, (uint16_t)strlen(text));
    buf_add_text(out, text);
}

/* Java reads no PEM. Given no password, it does not check the store's closing digest. */
static void write_java_store(struct buf *out, const struct buf *bundle)
{
    BIO *source = BIO_new_mem_buf(buf_text(bundle), (int)bundle->length);
    AUTO_BUF struct buf entries = {0};
    uint32_t count = 0;
    unsigned char *der;
    long length;

    if (!source)
        alloc_fail();
    while (PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, source, NULL, NULL)) {
        AUTO_FREE char *alias = xasprintf("root-%u", count++);

        buf_add_u32(&entries, JKS_TRUSTED_CERTIFICATE);
        add_java_text(&entries, alias);
        buf_add(&entries, &(uint64_t){0}, sizeof(uint64_t)); /* when it was added */
        add_java_text(&entries, "X.509");
        buf_add_u32(&entries, (uint32_t)length);
        buf_add(&entries, der, (size_t)length);
        OPENSSL_free(der);
    }
    BIO_free(source);
    buf_add_u32(out, JKS_MAGIC);
    buf_add_u32(out, JKS_VERSION);
    buf_add_u32(out, count);
    buf_add(out, entries.data, entries.length);
    buf_add(out, (const char[JKS_DIGEST_SIZE]){0}, JKS_DIGEST_SIZE);
}

int trust_store_share(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    struct buf *bundle = &gateway->roots;
    AUTO_BUF struct buf java = {0};

    buf_add(bundle, gateway->certificate.data, gateway->certificate.length);
    write_java_store(&java, bundle);
    const size_t extra = gateway->private_roots_at;
    const bool shared =
        session_share_file(session, BUNDLE, bundle->data, bundle->length, 0644, error) == 0 &&
        session_share_file(session, EXTRA_ROOTS, bundle->data + extra, bundle->length - extra, 0644,
                           error) == 0 &&
        session_share_file(session, JAVA_STORE, java.data, java.length, 0644, error) == 0;

    buf_free(bundle);
    return shared ? 0 : -1;
}
