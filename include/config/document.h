/* One config file, read and checked, as a list of the settings that it gives. */
#ifndef CONFIG_DOCUMENT_H
#define CONFIG_DOCUMENT_H

#include "base/buf.h"
#include "config/settings.h"

#define AUTO_DOCUMENT __attribute__((cleanup(document_free)))

/* Start from {0}, which is also what a file that does not exist reads as. */
struct config_document {
    char *path;
    char *folder;
    struct buf text;
    cJSON *tree;
    const cJSON **values; /* for each setting, its value here or NULL */
    struct config *alone; /* the defaults with only this file applied */
};

/* From `text`, which it takes. */
int document_parse(struct config_document *document, const char *path, struct buf *text,
                   struct error *error);
int document_read(struct config_document *document, const char *path, bool required,
                  struct error *error);
/* A workspace's own file. The sandbox can write there, so no link is followed. */
int document_read_repository(struct config_document *document, const char *root,
                             struct error *error);
void document_free(struct config_document *document);

const cJSON *document_value(const struct config_document *document, const struct setting *setting);
int document_apply(const struct config_document *document, const struct setting *setting,
                   struct config *config, struct error *error);

#endif
