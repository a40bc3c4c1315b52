/* The "simple" repository API, in both of its forms. */
#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"
#include "wheel/index/pages.h"

#include <ctype.h>
#include <string.h>

#define API_VERSION "1.1"

const char *html_escape(struct arena *a, const char *text) {
    static const char *const entities[][2] = {
        {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};
    for (size_t i = 0; i < ARRAY_LEN(entities); i++)
        text = str_replace(a, text, entities[i][0], entities[i][1]);
    return text;
}

const char *listing_url(struct arena *a, const struct listing *listing) {
    struct strbuf url = {0};
    strbuf_addf(a, &url, "%s/", listing_dir(a, listing));
    for (const unsigned char *at = (const unsigned char *)listing->file; *at; at++)
        strbuf_addf(a, &url, isalnum(*at) || strchr("-._", *at) ? "%c" : "%%%02X", *at);
    return url.data;
}

/* `document` is the JSON form without its `meta`, and is released. */
static struct error *write_pair(struct arena *a, const char *dir, const char *title,
                                const struct strbuf *links, json_t *document) {
    const char *html =
        str_printf(a,
                   "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n"
                   "<meta charset=\"utf-8\">\n"
                   "<meta name=\"pypi:repository-version\" content=\"" API_VERSION "\">\n"
                   "<title>%s</title>\n</head>\n<body>\n%s</body>\n</html>\n",
                   html_escape(a, title), strbuf_text(links));
    json_object_set_new(document, "meta", json_pack("{ss}", "api-version", API_VERSION));
    TRY(site_write_json(a, path_join(a, dir, "index.json"), document));
    return fs_write_if_changed(a, path_join(a, dir, "index.html"), html, strlen(html));
}

static void add_link(struct arena *a, struct strbuf *links, const char *url,
                     const struct listing *listing) {
    strbuf_addf(a, links, "<a href=\"%s#sha256=%s\"", url, listing->sha256);
    if (listing->requires_python)
        strbuf_addf(a, links, " data-requires-python=\"%s\"",
                    html_escape(a, listing->requires_python));
    /* The second is the first's older name. In JSON it would crash some versions of pip. */
    strbuf_addf(
        a, links,
        " data-core-metadata=\"sha256=%s\" data-dist-info-metadata=\"sha256=%s\">%s</a><br>\n",
        listing->metadata_sha256, listing->metadata_sha256, html_escape(a, listing->file));
}

static struct error *write_project(struct arena *a, const char *dir,
                                   const struct listing *const *wheels, size_t count) {
    json_t *files = json_array(), *versions = json_array();
    struct strbuf links = {0};
    for (size_t i = 0; i < count; i++) {
        const struct listing *listing = wheels[i];
        const char *url = str_printf(a, "../../%s", listing_url(a, listing));
        add_link(a, &links, url, listing);
        if (!i || !str_eq(listing->version_text, wheels[i - 1]->version_text))
            json_array_append_new(versions, json_string(listing->version_text));
        json_array_append_new(files,
                              json_pack("{ss ss s{ss} ss* s{ss} sI ss}", "filename", listing->file,
                                        "url", url, "hashes", "sha256", listing->sha256,
                                        "requires-python", listing->requires_python,
                                        "core-metadata", "sha256", listing->metadata_sha256, "size",
                                        (json_int_t)listing->size, "upload-time", listing->added));
    }
    const char *project = wheels[0]->project;
    return write_pair(
        a, path_join(a, dir, project), project, &links,
        json_pack("{ss so so}", "name", project, "versions", versions, "files", files));
}

struct error *pages_write_shelf(struct arena *a, const char *site, const struct shelf *shelf) {
    const char *dir = path_join(a, site, shelf->name);
    struct strlist names = {0};
    for (size_t first = 0, end; first < shelf->wheels.count; first = end) {
        end = shelf_project_end(shelf, first);
        TRY(write_project(a, dir, shelf->wheels.items + first, end - first));
        strlist_add(a, &names, shelf->wheels.items[first]->project);
    }
    json_t *projects = json_array();
    struct strbuf links = {0};
    for (size_t i = 0; i < names.count; i++) {
        strbuf_addf(a, &links, "<a href=\"%s/\">%s</a><br>\n", names.items[i], names.items[i]);
        json_array_append_new(projects, json_pack("{ss}", "name", names.items[i]));
    }
    return write_pair(a, dir, shelf->name, &links, json_pack("{so}", "projects", projects));
}

/* Each shelf follows its projects. */
static struct map page_dirs(struct arena *a, const struct shelves *shelves) {
    struct map dirs = {0};
    for (size_t i = 0; i < shelves->count; i++) {
        const struct shelf *shelf = &shelves->items[i];
        for (size_t j = 0; j < shelf->wheels.count; j = shelf_project_end(shelf, j))
            map_add(a, &dirs, path_join(a, shelf->name, shelf->wheels.items[j]->project));
        map_add(a, &dirs, shelf->name);
    }
    return dirs;
}

void pages_remove_stale(struct arena *a, const char *site, const struct shelves *before,
                        const struct shelves *now) {
    struct map old = page_dirs(a, before), wanted = page_dirs(a, now);
    for (size_t i = 0; i < old.count; i++) {
        const char *dir = path_join(a, site, old.items[i].key);
        if (map_has(&wanted, old.items[i].key))
            continue;
        os_remove(path_join(a, dir, "index.html"));
        os_remove(path_join(a, dir, "index.json"));
        os_remove(dir);
    }
}
