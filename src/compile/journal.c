#include "compile/journal.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "compile/launcher/launcher.h"
#include "compile/remote/remote.h"

#include <stdlib.h>

static const char *journal_path(struct arena *a, const struct session *session) {
    return path_join(a, session->dir, "journal.jsonl");
}

void journal_clear(struct arena *a, const struct session *session) {
    os_remove(journal_path(a, session));
}

static const char *printable(struct arena *a, const char *text) {
    return text ? str_printable(a, text) : NULL;
}

void journal_add(struct arena *a, const struct session *session,
                 const struct journal_entry *record) {
    if (!session->dir)
        return;
    json_t *row = json_pack("{ss si sf si sb ss* ss* ss* ss* sb si}", "source",
                            printable(a, record->source), "outcome", record->outcome, "seconds",
                            record->seconds, "kept", record->kept_percent, "verified",
                            record->was_verified, "why", printable(a, record->why), "blocker",
                            printable(a, record->blocker), "left-out", record->left_out, "added",
                            record->added, "loose", record->is_loose, "saved", record->saved_runs);
    const char *text = json_dump_text(a, row, JSON_COMPACT);
    struct strbuf line = {0};
    strbuf_addf(a, &line, "%s\n", text ? text : "");
    /* A lost line only shortens the summary. */
    (void)fs_append(a, journal_path(a, session), line.data, line.size);
    json_decref(row);
}

struct journal journal_read(struct arena *a, const struct session *session) {
    struct journal records = {0};
    const char *text = session->dir ? fs_try_read(a, journal_path(a, session)) : NULL;
    struct strlist lines = str_lines(a, text ? text : "");
    for (size_t i = 0; i < lines.count; i++) {
        json_t *row = json_loads(lines.items[i], 0, NULL);
        const char *source, *why = NULL, *blocker = NULL, *left_out = "", *added = "";
        int outcome, kept, verified, loose, saved;
        double seconds;
        if (row &&
            !json_unpack(row, "{ss si sF si sb s?s s?s s?s s?s sb si}", "source", &source,
                         "outcome", &outcome, "seconds", &seconds, "kept", &kept, "verified",
                         &verified, "why", &why, "blocker", &blocker, "left-out", &left_out,
                         "added", &added, "loose", &loose, "saved", &saved) &&
            outcome >= 0 && outcome <= OUTCOME_FAILED)
            *VEC_ADD(a, &records) = (struct journal_entry){str_dup(a, source),
                                                           outcome,
                                                           seconds,
                                                           (unsigned)kept,
                                                           verified,
                                                           str_dup(a, why),
                                                           str_dup(a, blocker),
                                                           str_dup(a, left_out),
                                                           str_dup(a, added),
                                                           (unsigned)saved,
                                                           loose};
        json_decref(row);
    }
    return records;
}

const char *journal_describe(struct arena *a, const struct journal_entry *record) {
    static const char *const verbs[] = {[OUTCOME_FRESH] = "is up to date",
                                        [OUTCOME_REUSED] = "came from the cache",
                                        [OUTCOME_COMPILED] = "was compiled",
                                        [OUTCOME_FAILED] = "did not compile"};
    struct strbuf line = {0};
    strbuf_addf(a, &line, "`%s` %s", record->source, verbs[record->outcome]);
    if (record->kept_percent)
        strbuf_addf(a, &line, ", narrowed to %u%% on the %s level", record->kept_percent,
                    record->is_loose ? "loose" : "tight");
    if (record->saved_runs)
        strbuf_addf(a, &line, ", with %u run%s of cicc saved", record->saved_runs,
                    str_plural(record->saved_runs));
    if (record->why && record->outcome == OUTCOME_COMPILED)
        strbuf_addf(a, &line, ", because %s", record->why);
    return line.data;
}

const char *journal_describe_fall(struct arena *a, const struct journal_entry *record) {
    return str_printf(a, "%s: %s",
                      record->is_loose ? "was narrowed only in part, as it fell to the loose level"
                                       : "could not be narrowed",
                      record->blocker);
}

/* The closing summary. */

enum { SLOWEST_SHOWN = 3, BLOCKERS_SHOWN = 5 };
#define SLOW_SECONDS 2.0

static int slowest_first(const void *left, const void *right) {
    const struct journal_entry *first = left, *second = right;
    return (first->seconds < second->seconds) - (first->seconds > second->seconds);
}

static void report_narrowing(struct arena *a, const struct journal *records) {
    size_t narrowed = 0, verified = 0, percents = 0, blocked = 0;
    for (size_t i = 0; i < records->count; i++) {
        const struct journal_entry *record = &records->items[i];
        if (record->outcome != OUTCOME_COMPILED)
            continue;
        narrowed += record->kept_percent != 0;
        verified += record->was_verified;
        percents += record->kept_percent;
        if (record->blocker && (++blocked <= BLOCKERS_SHOWN || report_is_verbose()))
            report_note("`%s` %s", record->source, journal_describe_fall(a, record));
    }
    if (blocked > BLOCKERS_SHOWN && !report_is_verbose())
        report_note(
            "%zu more files could not be narrowed in full, and so took longer; `-v` lists them",
            blocked - BLOCKERS_SHOWN);
    if (narrowed)
        report_status("Narrowed", "%zu source%s to %zu%% of the text that the headers bring",
                      narrowed, str_plural(narrowed), percents / narrowed);
    if (verified)
        report_status("Verified", "%zu source%s against the untouched headers", verified,
                      str_plural(verified));
}

static void add_names(struct arena *a, const char *text, struct strlist *names) {
    struct strlist more = str_split(a, text, " ");
    strlist_extend_unique(a, names, &more);
}

static void report_architectures(struct arena *a, const struct journal *records) {
    struct strlist left_out = {0}, added = {0};
    size_t saved = 0;
    for (size_t i = 0; i < records->count; i++) {
        saved += records->items[i].saved_runs;
        add_names(a, records->items[i].left_out, &left_out);
        add_names(a, records->items[i].added, &added);
    }
    if (saved)
        report_status("Shared",
                      "the kernels of %zu run%s of cicc with another architecture or build", saved,
                      str_plural(saved));
    if (left_out.count)
        report_status("Left out", "%s of the project's own list; `--arch script` keeps them",
                      strlist_join(a, &left_out, ", "));
    if (added.count)
        report_note("compiled for %s in place of an older architecture, where the project names "
                    "nothing that runs on that GPU",
                    strlist_join(a, &added, ", "));
}

static void report_slowest(struct arena *a, struct journal *records) {
    struct strlist slowest = {0};
    qsort(records->items, records->count, sizeof *records->items, slowest_first);
    for (size_t i = 0; i < records->count && slowest.count < SLOWEST_SHOWN; i++) {
        const struct journal_entry *record = &records->items[i];
        if (record->outcome == OUTCOME_COMPILED && record->seconds >= SLOW_SECONDS)
            strlist_addf(a, &slowest, "%s (%s of CPU)", record->source,
                         str_from_seconds(a, record->seconds));
    }
    if (slowest.count)
        report_status("Slowest", "%s", strlist_join(a, &slowest, ", "));
}

void session_report_summary(struct arena *a, const struct session *session) {
    struct journal records = journal_read(a, session);
    size_t counts[OUTCOME_FAILED + 1] = {0};
    remote_end(session);
    for (size_t i = 0; i < records.count; i++) {
        counts[records.items[i].outcome]++;
        report_detail("%s", journal_describe(a, &records.items[i]));
    }
    if (!records.count || counts[OUTCOME_FRESH] == records.count)
        return;
    report_status("Objects", "%zu compiled, %zu reused from the cache, %zu up to date",
                  counts[OUTCOME_COMPILED], counts[OUTCOME_REUSED], counts[OUTCOME_FRESH]);
    launcher_report(a, session);
    remote_report(a, session);
    report_architectures(a, &records);
    report_narrowing(a, &records);
    report_slowest(a, &records);
}
