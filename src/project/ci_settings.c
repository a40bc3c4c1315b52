#include "project/matrix_settings.h"

#include "base/run.h"
#include "project/requirement.h"
#include "project/settings_table.h"

#include <string.h>

enum { DEFAULT_CPUS = 4, MOST_CPUS = 65535 };
#define LEAST_MEMORY ((uint64_t)256 << 20)

/* These rows name and describe the keys. The values are read below: braces in them are text. */
const struct setting github_settings[] = {
    {"upload", SETTING_BOOL, 0, "Keep the wheels as artifacts of the run"},
    {"publish", SETTING_BOOL, 0, "Add a job that publishes the wheels"},
    {"environment", SETTING_TEXT, 0, "The environment of the publishing job"},
    {"repository-url", SETTING_TEXT, 0, "The index to publish to, in place of PyPI"},
    {"branches", SETTING_PATHS, 0, "The branches whose pushes start a run"},
    {"events", SETTING_PATHS, 0, "What starts a run"},
    {"secrets", SETTING_PATHS, 0, "The repository's secrets that builds and tests get"},
    {"sdist", SETTING_BOOL, 0, "Add a job that builds the sdist"},
    {"split-by-python", SETTING_BOOL, 0, "Give each Python of a group its own job"},
    {"test-runners", SETTING_STRUCTURE, 0,
     "The labels of the runners for tests, such as ones with a GPU"},
    {"ignore", SETTING_PATHS, 0, "Codes of findings that the workflow's check passes over"},
    {"actions", SETTING_STRUCTURE, 0, "Other commits of the actions, by their names"},
    {"before-build", SETTING_STRUCTURE, 0, "The project's own steps before each build"},
    {"after-build", SETTING_STRUCTURE, 0, "The project's own steps after each build"},
    {"before-test", SETTING_STRUCTURE, 0, "The project's own steps before the tests"},
    {"after-test", SETTING_STRUCTURE, 0, "The project's own steps after the tests"},
    {0},
};

const char *const step_places[] = {"before-build", "after-build", "before-test", "after-test",
                                   NULL};
const char *const github_events[] = {"push", "pull_request", "workflow_dispatch", "workflow_call",
                                     NULL};

const struct setting slurm_settings[] = {
    {"cpus", SETTING_TEXT, 0, "CPUs for each job"},
    {"memory", SETTING_TEXT, 0, "Memory for each job, such as 16G"},
    {"time", SETTING_TEXT, 0, "The time limit, as sbatch takes it"},
    {"partition", SETTING_TEXT, 0, "The partition to submit to"},
    {"account", SETTING_TEXT, 0, "The account to charge"},
    {"merge-options", SETTING_PATHS, 0, "More flags of sbatch, for the job that merges"},
    {"shared-dir", SETTING_TEXT, 0,
     "A folder for the cache and the toolkits, which every node sees"},
    {"options", SETTING_PATHS, 0, "More flags of sbatch, for both jobs"},
    {0},
};

struct error *install_source_check(struct arena *a, const char *source) {
    bool is_file = str_ends(source, ".whl") || str_ends(source, ".tar.gz") || str_eq(source, ".");
    if (*source != '-' && !strpbrk(source, "\r\n") && (is_file || strchr(source, '/')))
        return NULL;
    struct error *err = error_usage(a, "`%s` is not a place to install warpwheel from", source);
    return error_hint(a, err,
                      "the name is not on PyPI: give the address or path of a wheel, of a folder "
                      "of wheels (ending in `/`), or of the sources (`git+https://...`)");
}

static struct error *read_install_from(struct arena *a, const struct toml_value *value,
                                       struct ci_settings *out) {
    TRY(toml_as_text(a, "install-from", value, &out->install_from));
    return toml_locate(a, value->place, install_source_check(a, out->install_from));
}

static struct error *read_labels(struct arena *a, const char *key, const struct toml_value *value,
                                 struct strlist *out) {
    TRY(list_read_words(a, key, value, ",\n", out));
    if (!out->count || strlist_has(out, ""))
        return toml_error(a, value->place, "a runner needs a label");
    return NULL;
}

static struct error *read_runner(struct arena *a, const struct toml_value *value,
                                 struct ci_settings *out) {
    return read_labels(a, "runners", value, &out->runner_labels);
}

static struct error *read_test_runner(struct arena *a, const struct toml_value *value,
                                      struct ci_settings *out) {
    return read_labels(a, "test-runners", value, &out->github.test_runner);
}

typedef struct error *platform_reader(struct arena *a, const struct toml_value *value,
                                      struct ci_settings *out);

/* A key whose value serves all platforms, or is a table by platform. */
static struct error *read_by_platform(struct arena *a, const char *key,
                                      const struct toml_value *value, const char *platform,
                                      platform_reader *read, struct ci_settings *out) {
    if (!value || value->type != TOML_TABLE)
        return value ? read(a, value, out) : NULL;
    TRY(toml_check_keys(a, key, value, platform_names));
    for (size_t i = 0; i < value->table.count; i++) {
        const struct map_entry *entry = &value->table.items[i];
        struct ci_settings unused = {0};
        TRY(read(a, entry->value, str_eq(entry->key, platform) ? out : &unused));
    }
    return NULL;
}

static struct error *read_runners(struct arena *a, const char *key, const struct toml_value *value,
                                  const struct matrix_settings *matrix, const char *platform,
                                  platform_reader *read, struct ci_settings *out) {
    if (value && value->type != TOML_TABLE && matrix->axes[AXIS_PLATFORM].values.count > 1)
        return error_hint(a, toml_error(a, value->place, "one runner cannot serve all `platforms`"),
                          "write a table, such as `%s = { linux-64 = \"LABEL\" }`", key);
    return read_by_platform(a, key, value, platform, read, out);
}

static struct error *check_step(struct arena *a, const char *place, const struct toml_value *step) {
    const char *text = NULL;
    if (step->type != TOML_TABLE)
        return toml_as_text(a, place, step, &text);
    TRY(toml_check_keys(a, place, step,
                        ARGV("name", "id", "if", "uses", "run", "with", "env", "shell",
                             "working-directory", "continue-on-error", "timeout-minutes")));
    if (!toml_get(step, "run") == !toml_get(step, "uses"))
        return toml_error(a, step->place, "a step needs either `run` or `uses`");
    for (const char *const *key = ARGV("name", "id", "if", "uses", "run"); *key; key++)
        TRY(toml_as_text(a, *key, toml_get(step, *key), &text));
    TRY(toml_expect_table(a, "with", toml_get(step, "with")));
    return toml_expect_table(a, "env", toml_get(step, "env"));
}

static struct error *read_own_steps(struct arena *a, const struct toml_value *table,
                                    struct github_settings *out) {
    for (size_t i = 0; i < STEP_PLACES; i++) {
        out->steps[i] = toml_get(table, step_places[i]);
        for (size_t k = 0; k < toml_item_count(out->steps[i]); k++)
            TRY(check_step(a, step_places[i], toml_item(out->steps[i], k)));
    }
    return NULL;
}

static struct error *read_actions(struct arena *a, const struct toml_value *table,
                                  struct github_settings *out) {
    TRY(toml_expect_table(a, "actions", table));
    for (size_t i = 0; table && i < table->table.count; i++) {
        const struct toml_value *value = table->table.items[i].value;
        const char *commit = NULL;
        TRY(toml_as_text(a, table->table.items[i].key, value, &commit));
        if (!name_is_valid(str_replace(a, commit, "/", "-")))
            return toml_error(a, value->place, "`%s` is not a commit, tag or branch", commit);
    }
    out->actions = table;
    return NULL;
}

static struct error *read_events(struct arena *a, const struct toml_value *value,
                                 struct strlist *out) {
    TRY(list_read_words(a, "events", value, LIST_SEPARATORS, out));
    if (!value)
        strlist_add_array(a, out, github_events);
    else if (!out->count)
        return toml_error(a, value->place, "a workflow needs an event, such as `push`");
    for (size_t i = 0; value && i < out->count; i++)
        TRY(toml_locate(
            a, toml_item(value, i)->place,
            setting_choose(a, "an event of the workflow", github_events, &out->items[i])));
    return NULL;
}

static struct error *read_secrets(struct arena *a, const struct toml_value *value,
                                  struct strlist *out) {
    struct strlist names = {0};
    TRY(toml_as_list(a, "secrets", value, &names));
    for (size_t i = 0; i < names.count; i++) {
        if (!name_is_identifier(names.items[i]))
            return toml_error(a, toml_item(value, i)->place,
                              "`secrets` takes the names of a repository's secrets");
        strlist_add_unique(a, out, names.items[i]);
    }
    return NULL;
}

static struct error *read_github(struct arena *a, const struct toml_value *table,
                                 struct github_settings *out) {
    *out = (struct github_settings){.upload = true, .environment = "pypi"};
    TRY(settings_check_keys(a, "github", table, github_settings));
    TRY(toml_as_bool(a, "upload", toml_get(table, "upload"), &out->upload));
    TRY(toml_as_bool(a, "publish", toml_get(table, "publish"), &out->publish));
    TRY(toml_as_bool(a, "sdist", toml_get(table, "sdist"), &out->sdist));
    TRY(toml_as_bool(a, "split-by-python", toml_get(table, "split-by-python"),
                     &out->split_by_python));
    TRY(toml_as_text(a, "environment", toml_get(table, "environment"), &out->environment));
    TRY(toml_as_text(a, "repository-url", toml_get(table, "repository-url"), &out->repository_url));
    TRY(list_read_words(a, "branches", toml_get(table, "branches"), LIST_SEPARATORS,
                        &out->branches));
    if (!toml_get(table, "branches"))
        STRLIST_ADD(a, &out->branches, "main", "master");
    out->ignore = toml_get(table, "ignore");
    TRY(toml_as_list(a, "ignore", out->ignore, &(struct strlist){0}));
    TRY(read_events(a, toml_get(table, "events"), &out->events));
    TRY(read_own_steps(a, table, out));
    TRY(read_actions(a, toml_get(table, "actions"), out));
    return read_secrets(a, toml_get(table, "secrets"), &out->secrets);
}

static struct error *read_requests(struct arena *a, const struct toml_value *table,
                                   struct slurm_settings *out) {
    const struct toml_value *cpus = toml_get(table, "cpus"), *memory = toml_get(table, "memory");
    const char *text = NULL;
    uint64_t count = 0;
    TRY(toml_as_text(a, "cpus", cpus, &text));
    if (cpus && (!str_to_u64(text, &count) || !count || count > MOST_CPUS))
        return toml_error(a, cpus->place, "`cpus` must be a whole number from 1 up");
    out->cpus = (unsigned)count;
    TRY(toml_as_text(a, "memory", memory, &text));
    if (memory && (!str_to_size(text, &out->memory) || out->memory < LEAST_MEMORY))
        return toml_error(a, memory->place, "`memory` must be a size such as `16G`, from 256M up");
    return NULL;
}

struct error *slurm_settings_read(struct arena *a, const struct toml_value *table,
                                  struct slurm_settings *out) {
    TRY(settings_check_keys(a, "slurm", table, slurm_settings));
    TRY(read_requests(a, table, out));
    /* Unquoted, `02:00:00` is a time of day to TOML, and the same text to Slurm. */
    const struct toml_value *time = toml_get(table, "time");
    if (time && time->type == TOML_LOCAL_TIME)
        out->time = time->text;
    else
        TRY(toml_as_text(a, "time", time, &out->time));
    TRY(toml_as_text(a, "partition", toml_get(table, "partition"), &out->partition));
    TRY(toml_as_text(a, "account", toml_get(table, "account"), &out->account));
    TRY(toml_as_text(a, "shared-dir", toml_get(table, "shared-dir"), &out->shared_dir));
    TRY(toml_as_list(a, "options", toml_get(table, "options"), &out->options));
    return toml_as_list(a, "merge-options", toml_get(table, "merge-options"), &out->merge_options);
}

static void add_option(struct arena *a, struct strlist *words, const char *name,
                       const char *value) {
    if (value)
        strlist_addf(a, words, "--%s=%s", name, value);
}

void slurm_settings_add_options(struct arena *a, const struct slurm_settings *slurm,
                                struct strlist *words) {
    add_option(a, words, "time", slurm->time);
    add_option(a, words, "partition", slurm->partition);
    add_option(a, words, "account", slurm->account);
    strlist_extend(a, words, &slurm->options);
}

struct error *ci_settings_read(struct arena *a, const struct matrix_settings *matrix,
                               const char *platform, struct ci_settings *out) {
    *out = (struct ci_settings){0};
    TRY(read_runners(a, "runners", matrix->runners, matrix, platform, read_runner, out));
    TRY(read_by_platform(a, "install-from", matrix->install_from, platform, read_install_from,
                         out));
    TRY(read_github(a, matrix->github, &out->github));
    TRY(read_runners(a, "test-runners", toml_get(matrix->github, "test-runners"), matrix, platform,
                     read_test_runner, out));
    struct slurm_settings *slurm = &out->slurm;
    TRY(slurm_settings_read(a, matrix->slurm, slurm));
    slurm->cpus = slurm->cpus ? slurm->cpus : DEFAULT_CPUS;
    slurm->memory = slurm->memory ? slurm->memory : slurm->cpus * SLURM_MEMORY_PER_CPU;
    return NULL;
}
