#include "compile/journal.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"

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
