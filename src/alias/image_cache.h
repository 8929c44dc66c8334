/*
 * An image's files, read before its container is made. An image's id stands for its content, and so
 * what was read is kept in the state folder: only an image's first run pays for this. The
 * folder, image-files, can be removed at any time.
 */
#ifndef ALIAS_IMAGE_CACHE_H
#define ALIAS_IMAGE_CACHE_H

#include "engine/image_files.h"

/* As container_content_archive(). `files` is opened on the image once it is needed. */
int image_cache_get(struct image_files *files, const char *image_id, const char *path,
                    struct buf *tar, struct error *error);

#endif
