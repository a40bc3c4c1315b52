/* Which Macs a build is for: the flags that say so, and the tag that the binaries then earn. */
#ifndef WARPWHEEL_DRIVER_TABLE_MACOS_H
#define WARPWHEEL_DRIVER_TABLE_MACOS_H

#include "driver/cell.h"
#include "format/zip_write.h"

bool macos_is_target(const struct cell *cell);
/* For compiles and links alike. Adds nothing on other systems. */
struct error *macos_add_flags(struct arena *a, const struct cell *cell, struct strlist *argv);
/* From the Mach-O files among the members: the machines that all of them run on, and the newest
 * system that any asks for. */
struct error *macos_platform_tag(struct arena *a, const struct zip_members *members,
                                 const char **tag);

#endif
