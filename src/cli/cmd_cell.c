#include "base/fs.h"
#include "cli/actions.h"
#include "cli/build_options.h"
#include "release/matrix/worker.h"

struct cell_options {
    struct matrix_request matrix;
    struct cell_order order;
};

#define ORDER(field) offsetof(struct cell_options, order.field)

static const struct option_spec options[] = {
    MATRIX_OPTION_ROWS,
    {"only", 0, OPTION_LIST, MATRIX(only), "CELL", "The cell"},
    {"build-dir", 0, OPTION_TEXT, MATRIX(build.build_dir), "DIR", "Holds the cells' folders"},
    {"out-dir", 0, OPTION_TEXT, MATRIX(build.out_dir), "DIR", "The run's output folder"},
    {"fresh-wheel", 0, OPTION_LIST, MATRIX(build.fresh_wheels), "FILE", "Of an earlier member"},
    {"test", 0, OPTION_TEXT, ORDER(test_wheel), "FILE", "Test this wheel instead of building"},
    {"built-with-torch", 0, OPTION_TEXT, ORDER(torch), "VERSION", "The torch of that wheel"},
    {"skip-before", 0, OPTION_FLAG, ORDER(skip_before), NULL, "The `before` commands have run"},
    {0},
};

static struct error *run(struct arena *a, struct invocation *call) {
    const struct cell_options *given = call->options;
    struct matrix_request request = given->matrix;
    if (request.only.count != 1 || !request.build.build_dir || !request.build.out_dir)
        return error_hint(a, error_usage(a, "`cell` is started by `warpwheel build`"),
                          "use `warpwheel build --only CELL`");
    const char *real = os_real_path(a, request.build.out_dir);
    request.build.source = call->operands.items[0];
    strlist_add(a, &request.build.outputs, real ? real : request.build.out_dir);
    actions_disable();
    return cell_work(a, &request, &given->order);
}

const struct command command_cell = {
    .name = "cell",
    .operands = "DIR",
    .summary = "Build or test one cell for a matrix's run",
    .options = options,
    .options_size = sizeof(struct cell_options),
    .min_operands = 1,
    .max_operands = 1,
    .hidden = true,
    .run = run,
};
