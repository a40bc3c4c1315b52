/* A library's header is preprocessed once. The cache keeps a recording of its text, of the macros
 * that it left, and of each search and file that it depended on. Another pass replays the searches
 * in its own folders, so one recording serves other files, checkouts and Pythons.
 *
 * The key covers gcc, the header, and every macro but the program's own. Those count only if the
 * header looked for them. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_RECORDING_H
#define WARPWHEEL_COMPILE_PREPROCESS_RECORDING_H

#include "compile/preprocess/state.h"

/* For the file that has just been entered. If it is replayed, it is then at its end. */
void pp_recording_enter(struct preprocessor *p);
/* For the file that is about to be left. After a doubt, any file ends the recording. */
void pp_recording_leave(struct preprocessor *p);

#endif
