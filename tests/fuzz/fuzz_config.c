/* Any bytes as a config file: read it, show what it gave, and add an item to it. */
#include "config/document.h"
#include "config/jsonc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_DOCUMENT struct config_document document = {0};
    AUTO_BUF struct buf text = {0}, changed = {0};
    struct error error;

    buf_add(&text, data, size);
    if (document_parse(&document, "/config.json", &text, &error) < 0)
        return 0;
    for (const struct setting *setting = settings; setting->key; setting++)
        cJSON_Delete(setting_show(setting, document.alone));
    jsonc_insert("c", &document.text, "network", "allow", "a.example", &changed, &error);
    return 0;
}
