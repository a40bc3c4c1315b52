/* The state that the steps of a merge share. merge.c runs them in the order of this file. */
#ifndef WARPWHEEL_WHEEL_MERGE_INTERNAL_H
#define WARPWHEEL_WHEEL_MERGE_INTERNAL_H

#include "base/fs.h"
#include "format/zip_write.h"
#include "project/headers.h"
#include "wheel/contents.h"
#include "wheel/merge/merge.h"

struct merge_input {
    const char *path;
    struct wheel_name name; /* without a `.cu12` */
    struct contents contents;
    struct headers metadata, info;
    unsigned major;     /* 0 until it is known */
    bool binaries_tell; /* that major */
    bool has_variant_folder;
    struct map copies;              /* by installed path, in the archive's order */
    struct strlist moved_libraries; /* the new places of those that other wheels can link */
};

/* One input's version of a file. */
struct copy {
    const struct merge_input *input;
    const struct zip *zip;
    const struct zip_entry *entry;
    const char *text; /* if set, it replaces the entry's bytes */
    struct digest digest;
    const struct binary_facts *facts; /* or NULL */
    const struct elf_layout *layout;  /* or NULL */
    bool had_dll_hook;
    struct merge_edit *edit; /* or NULL */
};

struct merge_edit {
    struct file_edit change;
    const struct copy *copy;
    struct os_monitor *monitor; /* guards `is_done`; what follows that may be read once it is set */
    bool is_done;
    struct spliced result;
    struct error *error;
};

enum root_kind {
    ROOT_PACKAGE,
    ROOT_MODULE, /* a module outside any package, which becomes one */
    ROOT_LIBS,   /* a folder of bundled libraries */
};

/* A folder that gets a `cuN/` for each input. */
struct root {
    enum root_kind kind;
    const char *dir;              /* relative to site-packages */
    bool file_in_variant;         /* `__file__` names the variant's tree, not the shared one */
    struct strlist uses_file;     /* the modules that read it, relative to `dir` */
    struct strlist whole_folders; /* of data, that each variant has all of; relative to `dir` */
};

struct merge_file {
    const char *installed; /* relative to site-packages; `.dist-info` has the output's name */
    const char *member;    /* in the output, unless it moves */
    struct copy **copies;  /* for each input; NULL where it has none */
    struct copy *newest;
    bool is_everywhere, conflicts; /* all inputs have it; two of them have different bytes */
    struct root *root;             /* that it lies in, or NULL */
    bool is_kept, moves, is_dropped;
    bool is_mirrored; /* it stays, and each variant has a copy besides */
};
struct merge_files {
    VEC_FIELDS(struct merge_file *);
};

struct merge {
    const struct merge_options *options;
    struct merge_result *result;
    VEC(struct merge_input *) inputs; /* by major, once those are known */
    struct map files;                 /* by installed path */
    VEC(struct root *) roots;
    struct strlist dll_dirs; /* from the inputs' hooks */

    struct wheel_name name;
    struct headers metadata, info;
    struct map sources; /* Python files that are written anew: their texts, by installed path */
    struct scratch_dir scratch;
    VEC(struct splice_scratch *) splice_files; /* one for each thread */
};

/* Compares the file names, and makes the output's. */
struct error *merge_names(struct arena *a, struct merge *merge);
/* Verifies every input's members, and reads the binaries among them. */
struct error *merge_read_inputs(struct arena *a, struct merge *merge);
/* Finds each input's major, if anything tells it, and sorts the inputs. */
struct error *merge_find_majors(struct arena *a, struct merge *merge);
void merge_index_files(struct arena *a, struct merge *merge);
/* Unless the inputs are interchangeable, each must have a major of its own. */
struct error *merge_expect_majors(struct arena *a, const struct merge *merge);
struct error *merge_metadata(struct arena *a, struct merge *merge);
/* Decides which files move, and refuses those that differ and cannot. */
struct error *merge_choose_layout(struct arena *a, struct merge *merge);
/* Keeps what Python code finds through `__file__` in one tree. */
struct error *merge_follow_paths(struct arena *a, struct merge *merge, struct root *root);
/* Moves the identical binaries that load a library that moved. */
struct error *merge_move_dependents(struct arena *a, struct merge *merge);
struct error *merge_plan_search_paths(struct arena *a, struct merge *merge);
/* Sets each input's `moved_libraries`, and says what other wheels can no longer link. */
void merge_list_moved_libraries(struct arena *a, struct merge *merge);
struct error *merge_add_selectors(struct arena *a, struct merge *merge);
struct error *merge_add_dll_hooks(struct arena *a, struct merge *merge);

/* The CUDA major that a text such as `cu129torch2.8` names, or 0. `rest` (may be NULL) gets the
 * text without that part. */
unsigned cuda_label_in(struct arena *a, const char *text, const char **rest);
/* Whether `Requires-Dist` is the same in all inputs. */
bool requirements_agree(struct arena *a, const struct merge *merge);
enum requirement_scope {
    REQUIRED_ALWAYS,    /* whatever the extras */
    REQUIRED_FOR_MAJOR, /* under an extra such as `cu12` */
    REQUIRED_ON_REQUEST,
};
/* Whether a `Requires-Dist` of that scope names the package. */
bool metadata_requires(struct arena *a, const struct headers *metadata, const char *package,
                       enum requirement_scope scope);

struct merge_file *file_at(const struct merge *merge, size_t index);
bool file_differs(const struct merge_file *file);
bool file_is_source(const struct merge_file *file); /* of Python */
bool file_is_init(const struct merge_file *file);   /* an `__init__.py` */
bool file_is_extension(const struct merge_file *file);
bool file_is_loadable(const struct merge_file *file);
/* An `__init__.py` of the old kind of namespace, which belongs to other projects too. */
bool file_declares_namespace(struct arena *a, const struct merge_file *file);
/* Its path in its root's trees. */
const char *file_in_root(struct arena *a, const struct merge_file *file);
const char *file_variant_place(struct arena *a, const struct merge_file *file, unsigned major);
/* Where the copy of an input for that major lands, relative to site-packages. */
const char *file_place(struct arena *a, const struct merge_file *file, unsigned major);
struct error *copy_text(struct arena *a, const struct copy *copy, const char **text);

/* "WHAT differs", with each input's value on a line. A NULL value is shown as absent. */
struct error *difference_in(struct arena *a, const char *what, const struct merge_input *left,
                            const char *left_value, const struct merge_input *right,
                            const char *right_value);
/* The same with the first line that differs. */
struct error *difference_in_text(struct arena *a, const char *what, const struct merge_input *left,
                                 const char *left_text, const struct merge_input *right,
                                 const char *right_text);
/* Of a file that differs, with the names of `others` that do. */
struct error *difference_in_file(struct arena *a, const struct merge *merge,
                                 const struct merge_file *file, const struct strlist *others);

#endif
