/* Python packages that hold headers. */
#ifndef WARPWHEEL_TOOLCHAIN_PACKAGES_H
#define WARPWHEEL_TOOLCHAIN_PACKAGES_H

#include "toolchain/sdk.h"

/* The folder with `pybind11Config.cmake`, for `pybind11_DIR`; NULL if there is none. */
const char *sdk_pybind11_cmake_dir(struct sdk *sdk);

#endif
