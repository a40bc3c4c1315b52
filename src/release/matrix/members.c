/* The projects of a workspace, and the order in which they are built. */
#include "release/matrix/planning.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/requirement.h"

#include <ctype.h>
#include <string.h>

struct members {
    VEC_FIELDS(struct member *);
};

static const char *member_name(struct arena *a, const struct project *project) {
    char *name =
        str_dup(a, project->metadata.name ? project->metadata.name : path_base(project->dir));
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    name += strspn(name, "-");
    return *name ? name_normalize(a, name) : "project";
}

/* A backend of the project's own may ask for more than the file says, as it runs. */
static const char *scripts_of(struct arena *a, const struct project *project) {
    struct strlist dirs = {0};
    struct strbuf all = {0};
    strlist_add(a, &dirs, ".");
    strlist_extend(a, &dirs, &project->build_system.backend_path);
    for (size_t i = 0; !project->native && i < dirs.count; i++) {
        const char *dir = path_join(a, project->dir, dirs.items[i]);
        struct strlist scripts = fs_glob(a, dir, "*.py");
        for (size_t j = 0; j < scripts.count; j++) {
            const char *text = fs_try_read(a, path_join(a, dir, scripts.items[j]));
            strbuf_addf(a, &all, "%s\n", text ? text : "");
        }
    }
    return name_normalize(a, strbuf_text(&all));
}

static struct error *load_member(struct arena *a, const struct matrix_plan *plan, const char *dir,
                                 struct member *member) {
    const char *real = os_real_path(a, dir);
    member->matrix = *plan->root_matrix;
    if (str_eq(real, plan->root->dir)) {
        member->project = *plan->root;
    } else {
        TRY(project_load(a, real ? real : dir, NULL, &member->project));
        TRY(matrix_settings_read(a, &member->project.settings, &member->matrix));
        const struct toml_value *nested = toml_get(member->project.settings.table, "workspace");
        if (nested)
            return error_hint(a, toml_error(a, nested->key_place, "a member cannot be a workspace"),
                              "list its members in `%s/pyproject.toml`", plan->root->dir);
    }
    member->name = member_name(a, &member->project);
    member->scripts = scripts_of(a, &member->project);
    return NULL;
}

bool requirements_name(struct arena *a, const struct strlist *requirements, const char *name) {
    for (size_t i = 0; i < requirements->count; i++)
        if (requirement_names(a, requirements->items[i], name))
            return true;
    return false;
}

static bool builds_on(struct arena *a, const struct member *member, const struct member *other) {
    return requirements_name(a, &member->project.build_system.requirements, other->name);
}

static bool runs_with(struct arena *a, const struct member *member, const char *name) {
    const struct project *project = &member->project;
    const struct toml_value *extras = toml_find(project->document, "project.optional-dependencies");
    struct strlist all = {0};
    strlist_extend(a, &all, &project->metadata.dependencies);
    for (size_t i = 0; extras && i < extras->table.count; i++)
        (void)toml_as_list(a, "", extras->table.items[i].value, &all); /* the build will object */
    return requirements_name(a, &all, name);
}

/* Whether a string in its scripts starts as a requirement does: `"NAME"` or `f"NAME=={major}.*"`.
 */
static bool may_ask_for(const struct member *member, const char *name) {
    for (const char *at = member->scripts; (at = strstr(at, name)); at++) {
        char next = at[strlen(name)];
        if (at > member->scripts && strchr("\"'", at[-1]) && next && strchr("\"'[<=>~!;", next))
            return true;
    }
    return false;
}

/* Each counts the needs of those before it too. */
enum strictness { BUILD_NEEDS, RUN_TIME_NEEDS, LIKELY_NEEDS };

static bool waits_for_any(struct arena *a, const struct member *member, const struct members *rest,
                          enum strictness strictness) {
    for (size_t i = 0; i < rest->count; i++) {
        const struct member *other = rest->items[i];
        if (other != member &&
            (builds_on(a, member, other) ||
             (strictness >= RUN_TIME_NEEDS && runs_with(a, member, other->name)) ||
             (strictness >= LIKELY_NEEDS && may_ask_for(member, other->name))))
            return true;
    }
    return false;
}

/* Packages may need each other at run time, and a script may name one that it does not need, so
 * those needs give way where they form a cycle. */
static size_t next_to_build(struct arena *a, const struct members *rest) {
    for (int strictness = LIKELY_NEEDS; strictness >= BUILD_NEEDS; strictness--)
        for (size_t i = 0; i < rest->count; i++)
            if (!waits_for_any(a, rest->items[i], rest, (enum strictness)strictness))
                return i;
    return rest->count;
}

static struct error *cycle_error(struct arena *a, const struct members *rest) {
    struct strbuf needs = {0};
    for (size_t i = 0; i < rest->count; i++)
        for (size_t j = 0; j < rest->count; j++)
            if (i != j && builds_on(a, rest->items[i], rest->items[j]))
                strbuf_addf(a, &needs, "\n  `%s` needs `%s`", rest->items[i]->name,
                            rest->items[j]->name);
    return error_hint(a, error_usage(a, "no member can be built first:%s", strbuf_text(&needs)),
                      "take one of these out of `build-system.requires`");
}

static struct error *add_in_order(struct arena *a, struct members *rest, struct matrix_plan *plan) {
    while (rest->count) {
        size_t next = next_to_build(a, rest);
        if (next == rest->count)
            return cycle_error(a, rest);
        struct member *member = rest->items[next];
        memmove(rest->items + next, rest->items + next + 1,
                (--rest->count - next) * sizeof *rest->items);
        for (size_t i = 0; i < plan->members.count; i++) {
            const struct member *earlier = plan->members.items[i];
            if (str_eq(earlier->name, member->name))
                return error_usage(a, "the members `%s` and `%s` are both named `%s`",
                                   earlier->project.dir, member->project.dir, member->name);
            if (builds_on(a, member, earlier) || strstr(member->scripts, earlier->name))
                strlist_add(a, &member->requires, earlier->name);
        }
        *VEC_ADD(a, &plan->members) = member;
    }
    return NULL;
}

struct error *members_load(struct arena *a, const char *dir, struct matrix_plan *plan) {
    struct project *root = ARENA_NEW(a, struct project);
    struct matrix_settings *root_matrix = ARENA_NEW(a, struct matrix_settings);
    struct strlist dirs = {0};
    struct members members = {0};
    const char *real = os_real_path(a, dir);
    TRY(project_load(a, real ? real : dir, NULL, root));
    TRY(matrix_settings_read(a, &root->settings, root_matrix));
    TRY(workspace_members_read(a, &root->settings, &dirs));
    plan->root = root;
    plan->root_matrix = root_matrix;
    plan->is_workspace = dirs.count > 0;
    if (!plan->is_workspace || root->native || toml_get(root->document, "build-system"))
        strlist_add_unique(a, &dirs, root->dir);
    for (size_t i = 0; i < dirs.count; i++) {
        struct member *member = ARENA_NEW(a, struct member);
        TRY(load_member(a, plan, dirs.items[i], member));
        *VEC_ADD(a, &members) = member;
    }
    return add_in_order(a, &members, plan);
}
