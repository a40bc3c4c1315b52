/* The files below a folder that may be published, for wheels and sdists alike. A tracked file
 * always may. Others are judged by their names, and held back if they could be private. */
#ifndef WARPWHEEL_PROJECT_FILE_CHOICE_H
#define WARPWHEEL_PROJECT_FILE_CHOICE_H

#include "project/checkout.h"

struct file_choice {
    struct checkout checkout;
    const struct strlist *exclude; /* nothing is said of these */
    bool holds_nothing_back;
    /* Paths relative to the project. The first two have the folders on the way too. */
    struct map allowed, chosen, ignored, stray_links;
};

struct file_search {
    const char *pattern; /* "" for the whole project, where nothing is said of ignored files */
    bool is_guess;       /* a wildcard found this folder, so no setting names it */
    /* Which untracked files and folders are of no use, beside clutter. May be NULL. */
    bool (*is_unwanted)(const void *context, const char *path, bool is_dir);
    const void *context;
};

/* Lets a file in though git ignores it. `path` is absolute or relative to the project. */
void file_choice_allow(struct file_choice *choice, const char *path);
/* Adds the files that the pattern matches, ignored or not, and those that are chosen below the
 * folders that it matches. A folder that is ignored as a whole is taken as a whole. */
struct error *file_choice_search(struct file_choice *choice, const struct file_search *search,
                                 struct strlist *files);
/* With `holds_nothing_back`: fails if an ignored file was chosen that cannot have come with a
 * download of the tracked files. `strict` is the same choice without that, and has what settings
 * name. */
struct error *file_choice_check_download(const struct file_choice *choice,
                                         const struct file_choice *strict);
/* Says what was held back from the "wheel" or "sdist", and that `key` would bring it in. */
void file_choice_report(const struct file_choice *choice, const char *archive, const char *key);

#endif
