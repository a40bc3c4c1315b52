#include "wheel/index/index.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/report.h"
#include "base/source_date.h"
#include "wheel/index/catalog.h"

#include <string.h>
#include <time.h>

/* A wheel on its way into the site. */
struct arrival {
    const char *path, *metadata;
    struct listing listing;
};

struct update {
    const struct index_options *options;
    struct index_result *result;
    const char *time;
    VEC(struct arrival) arrivals;
};

static bool is_skipped(void *context, const char *relative, bool is_dir) {
    const char *site_below = context;
    /* A matrix leaves the wheels of its test extensions in `tests`. */
    return *path_base(relative) == '.' ||
           (is_dir && (str_eq(relative, site_below) || str_eq(relative, "tests")));
}

static struct error *find_wheels(struct arena *a, const char *input, const char *site,
                                 struct strlist *wheels) {
    struct strlist files = {0};
    if (!fs_exists(input))
        return error_usage(a, "`%s` does not exist", input);
    if (!fs_is_dir(input)) {
        strlist_add(a, wheels, input);
        return NULL;
    }
    TRY(fs_walk(a, input, is_skipped,
                (void *)path_below(fs_absolute(a, site), fs_absolute(a, input)), &files));
    for (size_t i = 0; i < files.count; i++)
        if (str_ends(files.items[i], ".whl"))
            strlist_add(a, wheels, path_join(a, input, files.items[i]));
        else if (str_ends(files.items[i], ".tar.gz"))
            report_note("`%s` is left out: the index has only wheels", files.items[i]);
    return NULL;
}

/* Returns the time for new listings. A bad `SOURCE_DATE_EPOCH` is only a warning, since no hashed
 * file holds this time. */
static const char *upload_time(struct arena *a) {
    char text[32];
    uint64_t seconds = (uint64_t)time(NULL);
    struct error *err = source_date_read(a, UINT32_MAX, &seconds);
    if (err)
        report_warning("%s; the present time is used", error_text(a, err));
    time_t moment = (time_t)seconds;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime(&moment));
    return str_dup(a, text);
}

static const char *stored_path(struct arena *a, const char *site, const struct listing *listing) {
    return path_join(a, path_join(a, site, listing_dir(a, listing)), listing->file);
}

static const struct listing *published_as(const struct catalog *catalog, const char *file,
                                          const char *sha256) {
    for (size_t i = 0; i < catalog->wheels.count; i++)
        if (str_eq(catalog->wheels.items[i].sha256, sha256) &&
            str_eq(catalog->wheels.items[i].file, file))
            return &catalog->wheels.items[i];
    return NULL;
}

static struct error *take_name(struct arena *a, struct update *update,
                               const struct arrival *arrival) {
    struct index_result *result = update->result;
    for (size_t i = 0; i < update->arrivals.count; i++)
        if (listings_clash(&update->arrivals.items[i].listing, &arrival->listing))
            return error_hint(
                a,
                error_new(
                    a, "`%s` and `%s` differ, and would have the same name in the same sub-index",
                    update->arrivals.items[i].path, arrival->path),
                "leave one out, or build them with `--local-version`");
    size_t kept = 0, count = result->catalog.wheels.count;
    for (size_t i = 0; i < count; i++)
        if (!listings_clash(&result->catalog.wheels.items[i], &arrival->listing))
            result->catalog.wheels.items[kept++] = result->catalog.wheels.items[i];
    if (kept < count && !update->options->replace)
        return error_hint(
            a,
            error_new(a, "`%s` is already published, and `%s` has other contents",
                      arrival->listing.file, arrival->path),
            "give it a new version, or a build number with `warpwheel retag`; "
            "`--replace` takes the name over, which fails installs that pin its hash");
    result->catalog.wheels.count = kept;
    *VEC_ADD(a, &result->catalog.wheels) = arrival->listing;
    strlist_add(a, kept < count ? &result->replaced : &result->added, arrival->listing.file);
    return NULL;
}

static struct error *admit(struct arena *a, struct update *update, const char *path) {
    struct arrival arrival = {path};
    struct digest digest;
    TRY(hash_file(a, path, &digest));
    arrival.listing.sha256 = digest_hex(a, &digest);
    for (size_t i = 0; i < update->arrivals.count; i++)
        if (str_eq(update->arrivals.items[i].listing.sha256, arrival.listing.sha256) &&
            str_eq(update->arrivals.items[i].listing.file, path_base(path)))
            return NULL;
    const struct listing *known =
        published_as(&update->result->catalog, path_base(path), arrival.listing.sha256);
    if (known && fs_is_file(stored_path(a, update->options->site, known)))
        arrival.listing = *known;
    else
        TRY(listing_describe(a, path, &arrival.listing, &arrival.metadata));
    if (known) {
        strlist_add(a, &update->result->unchanged, known->file);
    } else {
        arrival.listing.added = update->time;
        TRY(take_name(a, update, &arrival));
    }
    *VEC_ADD(a, &update->arrivals) = arrival;
    return NULL;
}

/* Copies a wheel and its metadata into the site. The wheel is written last, so if it is there, both
 * are. */
static struct error *store(struct arena *a, const char *site, const struct arrival *arrival) {
    const char *path = stored_path(a, site, &arrival->listing);
    struct digest digest;
    TRY(fs_write_text(a, str_printf(a, "%s.metadata", path), arrival->metadata));
    if (fs_is_same_file(arrival->path, path))
        return NULL;
    TRY(fs_copy(a, arrival->path, path));
    TRY(hash_file(a, path, &digest));
    if (str_eq(digest_hex(a, &digest), arrival->listing.sha256))
        return NULL;
    os_remove(path);
    return error_new(a, "`%s` changed while it was being read", arrival->path);
}

/* Writes the site in an order that lets a reader find every file that a page names, at any moment.
 */
static struct error *publish(struct arena *a, const struct update *update,
                             const struct subindexes *before) {
    const char *site = update->options->site;
    struct index_result *result = update->result;
    for (size_t i = 0; i < update->arrivals.count; i++)
        if (update->arrivals.items[i].metadata)
            TRY(store(a, site, &update->arrivals.items[i]));
    TRY(catalog_write(a, site, &result->catalog));
    result->subindexes = subindexes_of(a, &result->catalog);
    for (size_t i = 0; i < result->subindexes.count; i++)
        TRY(pages_write_subindex(a, site, &result->subindexes.items[i]));
    pages_remove_stale(a, site, before, &result->subindexes);
    return pages_write_front(a, site, &result->catalog, &result->subindexes);
}

static struct error *update_locked(struct arena *a, const struct index_options *options,
                                   const struct strlist *wheels, struct index_result *result) {
    struct update update = {options, result, upload_time(a)};
    struct catalog *catalog = &result->catalog, old;
    TRY(catalog_read(a, options->site, &old));
    *catalog = (struct catalog){options->title ? options->title : old.title, old.base_url};
    if (options->base_url)
        catalog->base_url =
            str_printf(a, "%s%s", options->base_url, str_ends(options->base_url, "/") ? "" : "/");
    for (size_t i = 0; i < old.wheels.count; i++)
        *VEC_ADD(a, &catalog->wheels) = old.wheels.items[i];
    for (size_t i = 0; i < wheels->count; i++) {
        report_progress("Reading", i, wheels->count, path_base(wheels->items[i]));
        TRY(admit(a, &update, wheels->items[i]));
    }
    struct subindexes before = subindexes_of(a, &old);
    return publish(a, &update, &before);
}

static struct error *check_base_url(struct arena *a, const char *url) {
    const char *host = strstr(url, "://");
    if (!(str_starts(url, "https://") || str_starts(url, "http://") ||
          str_starts(url, "file://")) ||
        strpbrk(url, " ?#\n\t") || !str_eq(str_escaped(a, url), url))
        return error_hint(a, error_usage(a, "`--base-url` is not the address of a folder"),
                          "write it like `https://example.org/wheels`");
    if (memchr(host + 3, '@', strcspn(host + 3, "/")))
        return error_hint(
            a,
            error_usage(a, "`--base-url` has a user name, which the front page would show to all"),
            "leave the user and the password out of the address");
    return NULL;
}

static struct error *check_options(struct arena *a, const struct index_options *options) {
    const char *front = fs_try_read(a, path_join(a, options->site, "index.html"));
    if (options->base_url)
        TRY(check_base_url(a, options->base_url));
    if (options->title && !str_is_utf8(options->title, strlen(options->title)))
        return error_usage(a, "`--title` is not UTF-8");
    if (fs_exists(options->site) && !fs_is_dir(options->site))
        return error_usage(a, "`%s` is not a folder", options->site);
    if (front && !strstr(front, PAGE_GENERATOR))
        return error_hint(a, error_usage(a, "`%s` has a front page of its own", options->site),
                          "give the index a folder below it, as in `-o %s/wheels`", options->site);
    return NULL;
}

struct error *index_update(struct arena *a, const struct index_options *options,
                           struct index_result *result) {
    struct strlist wheels = {0};
    struct os_file lock = {0};
    *result = (struct index_result){0};
    TRY(check_options(a, options));
    for (size_t i = 0; i < options->inputs.count; i++)
        TRY(find_wheels(a, options->inputs.items[i], options->site, &wheels));
    if (!wheels.count &&
        (options->inputs.count || !fs_exists(path_join(a, options->site, CATALOG_NAME))))
        return error_hint(a, error_usage(a, "there is no wheel to publish"),
                          "name the folder that `warpwheel build` wrote to, such as `dist`");
    TRY(fs_make_dirs(a, options->site));
    TRY(os_open(a, path_join(a, options->site, ".lock"), OS_UPDATE, &lock));
    struct error *err = os_lock(a, &lock);
    if (!err)
        err = update_locked(a, options, &wheels, result);
    report_progress_end();
    os_close(&lock);
    return err;
}
