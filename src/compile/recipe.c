/* What the planner of each compiler notes in a plan: the words and the programs that decide the
 * result. */
#include "base/fs.h"
#include "base/path.h"
#include "compile/inputs.h"
#include "compile/plan.h"
#include "engine/path_map.h"
#include "toolchain/loaded.h"

#include <string.h>

void plan_note_words(struct arena *a, const struct session *session, struct strbuf *recipe,
                     const struct strlist *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = path_map_hide(a, &session->paths, words->items[i]);
        strbuf_add_bytes(a, recipe, word, strlen(word) + 1);
    }
}

const char *plan_variable(const struct plan *plan, const char *name) {
    for (size_t i = plan->env.count; i--;) {
        const char *rest = str_after(plan->env.items[i], name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return os_env(name);
}

const char *plan_find_tool(struct arena *a, const struct plan *plan, const char *program) {
    bool is_path = path_base(program) != program && fs_is_file(program);
    return is_path ? program : os_find_program(a, program, plan_variable(plan, "PATH"));
}

bool plan_note_tool(struct arena *a, struct plan *plan, const char *program) {
    const char *path = plan_find_tool(a, plan, program);
    const char *state = path ? file_state(a, plan->snapshot, path) : NULL;
    if (state)
        strbuf_addf(a, &plan->tools, "%s\n", state);
    return state != NULL;
}

const char *plan_libraries(struct arena *a, const struct plan *plan, const char *program) {
    return loaded_libraries(a, plan_find_tool(a, plan, program),
                            plan_variable(plan, "LD_LIBRARY_PATH"), WATCH_FILE);
}
