/* The only door to the operating system. Paths are UTF-8 with `/`. */
#ifndef WARPWHEEL_BASE_OS_OS_H
#define WARPWHEEL_BASE_OS_OS_H

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/sync.h"
#include "base/os/system.h"

#endif
